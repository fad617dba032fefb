"""A small model of each family, with random weights and a tokenizer, as transformers saves it."""

import json

import sentencepiece
import small_tokenizers as writers
import torch
import transformers

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.5}
T5 = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0}
BART = {"d_model": 32, "init_std": 0.5, "forced_eos_token_id": None} | {
    f"{stack}_{name}": size
    for stack in ("encoder", "decoder")
    for name, size in {"layers": 2, "attention_heads": 4, "ffn_dim": 48}.items()
}
BERT = SIZES | {"intermediate_size": 48}
ROBERTA = BERT | {"type_vocab_size": 1, "layer_norm_eps": 1e-5}


def marian_tokenizer(folder):
    """As OPUS-MT's: a SentencePiece file for each side, and ids in an order of their own."""
    pieces = set()
    for side, kind in [("source", "unigram"), ("target", "bpe")]:
        writers.write_pieces(folder / f"{side}.spm", kind)
        cutter = sentencepiece.SentencePieceProcessor(str(folder / f"{side}.spm"))
        pieces |= {cutter.id_to_piece(id) for id in range(3, len(cutter))}
    names = ["</s>", "<unk>", *sorted(pieces - {"</s>", "<unk>", "<pad>"}), "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({name: id for id, name in enumerate(names)}))
    writers.configure(folder, "MarianTokenizer")


def nllb_tokenizer(folder):
    codes = ["deu_Latn", "eng_Latn", "fra_Latn", "ita_Latn"]
    languages = {"src_lang": "eng_Latn", "tgt_lang": "deu_Latn", "additional_special_tokens": codes}
    writers.fairseq("NllbTokenizer", "bpe", **languages)(folder)


FAMILIES = {
    "bert": ("bert", writers.bert, BERT),
    "distilbert": ("distilbert", writers.bert, SIZES | {"hidden_dim": 48}),
    "roberta": ("roberta", writers.roberta, ROBERTA),
    "xlm-roberta": ("xlm-roberta", writers.fairseq("XLMRobertaTokenizer"), ROBERTA),
    "gpt2": ("gpt2", writers.gpt2, SIZES),
    "llama": ("llama", writers.llama_3, SIZES | {"num_key_value_heads": 2, "intermediate_size": 48}),
    "t5": ("t5", writers.t5, T5 | {"initializer_factor": 3.0}),
    "flan-t5": ("t5", writers.t5, T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    "bart": ("bart", writers.roberta, BART),
    "mbart": ("mbart", writers.fairseq("MBartTokenizer", src_lang="en_XX", tgt_lang="de_DE"), BART),
    "mbart50": ("mbart", writers.fairseq("MBart50Tokenizer", src_lang="en_XX", tgt_lang="de_DE"), BART),
    "m2m100": ("m2m_100", writers.m2m100, BART),
    "nllb": ("m2m_100", nllb_tokenizer, BART),
    "marian": ("marian", marian_tokenizer, BART | {"activation_function": "swish", "scale_embedding": True}),
    "pegasus": ("pegasus", writers.t5, BART),
}


def add_noise(model, deviation):
    """Biases begin as zeros and norms as ones, which would hide a mix-up among them."""
    with torch.no_grad():
        for tensor in model.parameters():
            if tensor.requires_grad:
                tensor += deviation * torch.randn_like(tensor)


def write_model(family, folder, task, noise=0.0, **changes):
    """`task` is the end of a name such as AutoModelForCausalLM, or empty for a model without a head."""
    model_type, write_tokenizer, settings = FAMILIES[family]
    folder.mkdir(exist_ok=True)
    write_tokenizer(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    if family == "mbart":
        ids["decoder_start_token_id"] = tokenizer.convert_tokens_to_ids("de_DE")
    if family in ("mbart50", "marian"):
        ids["decoder_start_token_id"] = ids["pad_token_id" if family == "marian" else "eos_token_id"]
    # Some rows of the embedding matrix are padding.
    rows = max(tokenizer.get_vocab().values()) + (1 if family == "marian" else 20)
    config = transformers.AutoConfig.for_model(model_type, vocab_size=rows, **ids | settings | changes)
    torch.manual_seed(1)
    model = getattr(transformers, f"AutoModelFor{task}" if task else "AutoModel").from_config(config)
    if noise:
        add_noise(model, noise)
    if family in ("bart", "mbart50", "m2m100", "nllb") and task == "Seq2SeqLM":
        model.generation_config.forced_bos_token_id = tokenizer(text_target="a").input_ids[0]
    model.save_pretrained(folder)
    return model.eval()
