"""Tokenizers that are trained on the spot give the ids of transformers, and the commands read them so."""

import io
import json
import re
import shutil

import numpy
import pytest
import tokenizers
import torch
import transformers
from conftest import PROGRAM
from small_models import write_model
from small_tokenizers import (
    BYTES,
    FAIRSEQ,
    bert,
    configure,
    fairseq,
    gpt2,
    llama_2,
    llama_3,
    m2m100,
    roberta,
    t5,
    trained,
    write_whole,
)
from tokenizer_checks import Imported, as_input, random_texts, tokenized
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, processors, trainers

torch.set_num_threads(1)

TEXTS = [*random_texts(400), "a" * 5000, " " * 5000, "日本語" * 1000]


def with_added_tokens(write):
    def write_and_add(folder):
        write(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        tag = AddedToken("<tag>", lstrip=True, rstrip=True, normalized=False)
        tokenizer.add_tokens([tag, "new word", AddedToken("Whole", single_word=True)])
        tokenizer.save_pretrained(folder)

    return write_and_add


def saved_again(write):
    """With only the tokenizer.json and the tokenizer_config.json that transformers writes."""

    def write_and_save(folder):
        write(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        shutil.rmtree(folder)
        tokenizer.save_pretrained(folder)

    return write_and_save


def of_steps(normalizer, pre_tokenizer, decoder=None, byte_fallback=False):
    def write(folder):
        trainer = trainers.BpeTrainer(vocab_size=700, limit_alphabet=200, special_tokens=FAIRSEQ + BYTES)
        model = models.BPE(unk_token="<unk>", byte_fallback=byte_fallback)
        file = json.loads(trained(model, trainer, pre_tokenizer, normalizer).to_str())
        file["added_tokens"] = file["added_tokens"][: len(FAIRSEQ)]
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(file))
        tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
        tokenizer.decoder = decoder
        write_whole(folder, tokenizer, unk_token="<unk>")

    return write


def split(behavior, invert=False):
    return of_steps(None, pre_tokenizers.Split(Regex(r"[\s.]"), behavior, invert))


LANGUAGES = ["eng_Latn", "deu_Latn", "fra_Latn"]
DECODERS = {
    "GPT-2 from vocab.json": gpt2,
    "GPT-2 with added tokens": with_added_tokens(lambda folder: gpt2(folder, add_prefix_space=True)),
    "Llama 2 from SentencePiece": llama_2,
    "Llama 2 with added tokens": with_added_tokens(llama_2),
    "Llama 3": llama_3,
}
OTHERS = {
    "BERT from vocab.txt": bert,
    "cased BERT": saved_again(lambda folder: bert(folder, do_lower_case=False, tokenize_chinese_chars=False)),
    "BERT with added tokens": with_added_tokens(bert),
    "RoBERTa from vocab.json": roberta,
    "RoBERTa": saved_again(roberta),
    "T5 from SentencePiece": t5,
    "T5 with added tokens": with_added_tokens(t5),
    "XLM-R from SentencePiece": fairseq("XLMRobertaTokenizer"),
    "mBART": saved_again(fairseq("MBartTokenizer", src_lang="ro_RO", tgt_lang="de_DE")),
    "mBART-50 from SentencePiece": fairseq("MBart50Tokenizer", tgt_lang="sl_SI"),
    "NLLB": saved_again(fairseq("NllbTokenizer", "bpe", extra_special_tokens=LANGUAGES, tgt_lang="deu_Latn")),
    "M2M-100": m2m100,
    "NFKC and Whitespace": of_steps(
        normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()]), pre_tokenizers.Whitespace()
    ),
    "Strip and Digits": of_steps(
        normalizers.Sequence([normalizers.NFD(), normalizers.StripAccents(), normalizers.Strip()]),
        pre_tokenizers.Sequence([pre_tokenizers.Digits(), pre_tokenizers.Punctuation("contiguous")]),
    ),
    "Prepend and ByteFallback": of_steps(
        normalizers.Sequence([normalizers.NFC(), normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]),
        None,
        decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]),
        byte_fallback=True,
    ),
    "Split, merged with the previous": split("merged_with_previous"),
    "Split, inverted": split("merged_with_next", invert=True),
}


@pytest.mark.parametrize("name", DECODERS | OTHERS)
def test_the_ids_and_the_text_are_those_of_transformers(tmp_path, name):
    (DECODERS | OTHERS)[name](tmp_path)
    Imported(PROGRAM, tmp_path, name in DECODERS).check(TEXTS)


def test_chosen_languages_replace_the_configured_ones(tmp_path):
    fairseq("NllbTokenizer", "bpe", additional_special_tokens=LANGUAGES, tgt_lang="deu_Latn")(tmp_path)
    saved_again(lambda _: None)(tmp_path)
    Imported(PROGRAM, tmp_path, languages=["deu_Latn", "fra_Latn"]).check(TEXTS[:20])
    for wrong in ["de", "German", "deu_latn"]:
        message = Imported(PROGRAM, tmp_path, languages=["eng_Latn", wrong]).run([], status=2)
        assert f"no language '{wrong}'; the nearest is deu_Latn" in message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"normalizer": {"type": "Nmt"}}, "normalizer Nmt is not supported"),
        ({"pre_tokenizer": {"type": "UnicodeScripts"}}, "pre_tokenizer UnicodeScripts is not supported"),
        ({"decoder": {"type": "CTC"}}, "decoder CTC is not supported"),
        ({"post_processor": {"type": "Other"}}, "post_processor Other is not supported"),
        ({"model": {"type": "WordLevel", "vocab": {"a": 0}}}, "model WordLevel is not supported"),
        ({"model": {"vocab": {"a": 0}, "merges": [], "dropout": 0.1}}, "option dropout is not supported"),
        ({"model": {"vocab": {"a": 0}, "merges": ["a a"]}}, "needs a token 'aa'"),
        ({"model": {"vocab": {"a": -1}, "merges": []}}, "has the id -1"),
        ({"model": 3}, "not as transformers writes it"),
        ({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAA"}}, "charsmap is damaged"),
        (
            {"normalizer": {"type": "Replace", "pattern": {"Regex": "("}, "content": ""}},
            "expression ( is not",
        ),
    ],
)
def test_a_part_that_is_unsupported_or_damaged_is_refused_by_name(tmp_path, change, message):
    (tmp_path / "tokenizer.json").write_text(
        json.dumps({"model": {"vocab": {"a": 0}, "merges": []}} | change)
    )
    configure(tmp_path, "PreTrainedTokenizerFast", eos_token="</s>")
    assert message in Imported(PROGRAM, tmp_path, True).run([], status=2)


def test_missing_and_cut_files_and_other_classes_are_named(tmp_path):
    def refusal():
        return Imported(PROGRAM, tmp_path).run([], status=2)

    configure(tmp_path, "BertTokenizer")
    assert "no vocab.txt" in refusal()
    configure(tmp_path, "BertJapaneseTokenizer")
    assert "class BertJapaneseTokenizer is not supported" in refusal()
    (tmp_path / "tokenizer.json").write_text('{"model": {"voc')
    assert "tokenizer.json is damaged or cut short" in refusal()


LINES = ["the cat Sat, nai\u0308ve 日本語", "", " it's  2024\t</s> [SEP] ", "ﬁ"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def tiny_model(folder, write, model_class, **settings):
    write(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    torch.manual_seed(1)
    model = model_class(model_class.config_class(vocab_size=len(tokenizer) + 3, **settings)).eval()
    model.save_pretrained(folder)
    return model, tokenizer


@pytest.mark.parametrize(
    ("write", "model_class"),
    [(bert, transformers.BertForMaskedLM), (roberta, transformers.RobertaForMaskedLM)],
)
def test_an_encoder_reads_its_special_tokens(heddle, tmp_path, write, model_class):
    model, tokenizer = tiny_model(tmp_path, write, model_class, initializer_range=0.5, **SIZES)
    assert tokenized(heddle, LINES, tmp_path) == tokenizer(LINES)["input_ids"]
    pair = tokenizer("the cat", "it's\t2024")["input_ids"]
    assert tokenized(heddle, ["the cat\tit's\t2024"], tmp_path, "--pairs", "true") == [pair]
    heddle("import", tmp_path, "--out", tmp_path / "model.h5")
    assert tokenized(heddle, LINES, tmp_path / "model.h5") == tokenizer(LINES)["input_ids"]
    vectors = numpy.loadtxt(io.StringIO(heddle("embed", tmp_path, input=as_input(LINES))))
    with torch.no_grad():
        for line, ours in zip(LINES, vectors, strict=True):
            states = model.base_model(**tokenizer(line, return_tensors="pt")).last_hidden_state
            assert ours == pytest.approx(states[0].mean(0).numpy(), abs=1e-4)
        ids = tokenizer(f"the {tokenizer.mask_token} sat", split_special_tokens=False)["input_ids"]
        expected = model(torch.tensor([ids])).logits[0, ids.index(tokenizer.mask_token_id)].softmax(0)
    filled = heddle("fill", tmp_path, "--top-k", 9999, input="the <mask> sat\nthe [MASK] sat\n")
    rows = [line.split("\t") for line in filled.split("\n")[:-1]]
    the = tokenizer("a the", add_special_tokens=False)["input_ids"][-1]
    ours = [float(row[2]) for row in rows if row[3] == "the"]
    assert ours == pytest.approx([expected[the].item()] * 2, rel=1e-3)


def test_an_encoder_decoder_reads_its_special_tokens_and_a_prefix(heddle, tmp_path):
    sizes = {f"{side}_{name}": 2 for side in ["encoder", "decoder"] for name in ["layers", "attention_heads"]}
    sizes |= {"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "init_std": 0.3}
    model, tokenizer = tiny_model(tmp_path, roberta, transformers.BartForConditionalGeneration, **sizes)
    sources = [f"cat: {line}" for line in LINES]
    assert tokenized(heddle, LINES, tmp_path, "--prefix", "cat:") == tokenizer(sources)["input_ids"]
    assert tokenized(heddle, sources, tmp_path, "--prefix", "cat:") == tokenizer(sources)["input_ids"]
    (tmp_path / "lines").write_text(as_input(LINES))
    scores = heddle(
        "score", tmp_path, "--prefix", "cat:", "--src", tmp_path / "lines", "--tgt", tmp_path / "lines"
    )
    for source, target, ours in zip(sources, LINES, scores.split(), strict=True):
        batch = tokenizer(source, text_target=target, return_tensors="pt")
        assert float(ours) == pytest.approx(-model(**batch).loss.item() * batch["labels"].numel(), abs=1e-3)


@pytest.mark.parametrize("family", ["bart", "t5", "mbart"])
def test_the_attention_page_has_the_tokens_and_weights_of_transformers(heddle, tmp_path, family):
    write_model(family, tmp_path, "Seq2SeqLM")
    model = transformers.AutoModel.from_pretrained(tmp_path, attn_implementation="eager")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    line = "the cat Sat"
    heddle("translate", tmp_path, "--beam", 1, "--attention", tmp_path / "page.html", input=line)
    figures = re.findall('application/json">(.*?)</script>', (tmp_path / "page.html").read_text())
    encoder, decoder, _ = map(json.loads, figures)
    names = [name.replace("Ġ", "▁") for name in tokenizer.tokenize(line, add_special_tokens=True)]
    assert encoder["rows"] == [*names[:-1], "(end)"]
    assert decoder["rows"].count("<s>") == (family == "bart")
    weights = model.encoder(**tokenizer(line, return_tensors="pt"), output_attentions=True).attentions
    assert encoder["layers"][1][2] == pytest.approx((1000 * weights[1][0, 2]).flatten().tolist(), abs=1)


@pytest.mark.parametrize("write", [gpt2, llama_3])
def test_tokenize_gives_a_decoder_its_prompts(heddle, tmp_path, write):
    write(tmp_path)
    names = transformers.AutoTokenizer.from_pretrained(tmp_path)
    ends = {"bos_token_id": names.bos_token_id, "eos_token_id": names.eos_token_id}
    _, tokenizer = tiny_model(tmp_path, lambda _: None, transformers.LlamaForCausalLM, **ends, **SIZES)
    assert tokenized(heddle, LINES, tmp_path) == tokenizer(LINES)["input_ids"]
    assert tokenized(heddle, ['"a\\nb"'], tmp_path, "--jsonl") == [tokenizer("a\nb")["input_ids"]]


def test_tokenize_and_an_exported_tokenizer_agree_on_a_model_of_heddle(heddle, tmp_path):
    (tmp_path / "text").write_text(as_input(["the cat sat on the mat", "a dog ran in the park"] * 9))
    heddle("prepare", "--train-text", tmp_path / "text", "--vocab-size", 280, "--out", tmp_path / "data")
    options = "--model.layers 1 --model.d-model 8 --model.heads 2 --model.d-ff 8 --train.steps 1 --threads 1"
    heddle(
        "train",
        "--config",
        "gpt2-small",
        "--train.batch-tokens",
        64,
        *options.split(),
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "run",
    )
    heddle("export", tmp_path / "run", "--out", tmp_path / "export")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "export", split_special_tokens=True)
    assert tokenized(heddle, LINES, tmp_path / "run") == tokenizer(LINES)["input_ids"]
    Imported(PROGRAM, tmp_path / "export", True).check(TEXTS)
