"""Each family's tokenizer files, trained on the spot."""

import json

import sentencepiece
import tokenizers
import transformers
from tokenizer_checks import random_texts
from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers, processors, trainers

CORPUS = random_texts(400, seed=3)
FAIRSEQ = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)


def configure(folder, tokenizer_class, **settings):
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": tokenizer_class, **settings})
    )


def trained(model, trainer, pre_tokenizer, normalizer=None):
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def byte_level(specials, pre_tokenizer=None, **options):
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=600, special_tokens=specials, initial_alphabet=alphabet)
    tokenizer = trained(models.BPE(**options), trainer, pre_tokenizer or pre_tokenizers.ByteLevel(False))
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def write_pieces(path, kind, **options):
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(text.replace("\0", "") for text in CORPUS),
            model_writer=file,
            model_type=kind,
            vocab_size=1200,
            hard_vocab_limit=False,
            character_coverage=0.98,
            minloglevel=2,
            num_threads=1,
            **options,
        )


def bert(folder, **settings):
    trainer = trainers.WordPieceTrainer(
        vocab_size=700, limit_alphabet=200, special_tokens=["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    )
    normalizer = normalizers.BertNormalizer(lowercase=settings.get("do_lower_case", True))
    model = models.WordPiece(unk_token="[UNK]")
    trained(model, trainer, pre_tokenizers.BertPreTokenizer(), normalizer).model.save(str(folder))
    configure(folder, "BertTokenizer", **settings)


def gpt2(folder, **settings):
    byte_level(["<|endoftext|>"]).model.save(str(folder))
    configure(folder, "GPT2Tokenizer", **settings)


def roberta(folder):
    byte_level(FAIRSEQ).model.save(str(folder))
    mask = {"__type": "AddedToken", "content": "<mask>", "lstrip": True, "normalized": True}
    configure(folder, "RobertaTokenizer", mask_token=mask)


def t5(folder):
    write_pieces(folder / "spiece.model", "unigram", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    configure(folder, "T5Tokenizer", extra_ids=4, clean_up_tokenization_spaces=True)


def fairseq(tokenizer_class, kind="unigram", **settings):
    def write(folder):
        write_pieces(folder / "sentencepiece.bpe.model", kind)
        configure(folder, tokenizer_class, **settings)

    return write


def m2m100(folder):
    fairseq("M2M100Tokenizer", "bpe", tgt_lang="de")(folder)
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "sentencepiece.bpe.model"))
    names = [*FAIRSEQ[:4], *(pieces.id_to_piece(id) for id in range(len(pieces) - 9, 2, -1))]
    (folder / "vocab.json").write_text(json.dumps({name: id for id, name in enumerate(names)}))
    languages = transformers.models.m2m_100.tokenization_m2m_100.FAIRSEQ_LANGUAGE_CODES["m2m100"]
    added = {"additional_special_tokens": [f"__{code}__" for code in languages]}
    configure(folder, "M2M100Tokenizer", tgt_lang="de", **added)


def llama_2(folder):
    options = {
        "byte_fallback": True,
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
    }
    write_pieces(folder / "tokenizer.model", "bpe", **options)
    configure(folder, "LlamaTokenizer", add_bos_token=True)


def write_whole(folder, tokenizer, **settings):
    tokenizer.save(str(folder / "tokenizer.json"))
    configure(folder, "PreTrainedTokenizerFast", **{"bos_token": "<s>", "eos_token": "</s>", **settings})


def llama_3(folder):
    steps = [
        pre_tokenizers.Split(Regex(LLAMA_3), "isolated"),
        pre_tokenizers.ByteLevel(False, use_regex=False),
    ]
    tokenizer = byte_level([], pre_tokenizers.Sequence(steps), ignore_merges=True)
    tokenizer.add_special_tokens(["<s>", "</s>"])
    start = processors.TemplateProcessing("<s> $A", "<s> $A <s> $B", [("<s>", tokenizer.token_to_id("<s>"))])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), start])
    write_whole(folder, tokenizer)
