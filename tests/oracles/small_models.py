"""A small model of each family, with random weights and a tokenizer, as transformers saves it."""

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
FAMILIES = {
    "bert": ("bert", writers.bert, SIZES | {"intermediate_size": 48}),
    "gpt2": ("gpt2", writers.gpt2, SIZES),
    "llama": ("llama", writers.llama_3, SIZES | {"num_key_value_heads": 2, "intermediate_size": 48}),
    "t5": ("t5", writers.t5, T5 | {"initializer_factor": 3.0}),
    "flan-t5": ("t5", writers.t5, T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    "bart": ("bart", writers.roberta, BART),
    "mbart": ("mbart", writers.fairseq("MBartTokenizer", src_lang="en_XX", tgt_lang="de_DE"), BART),
    "m2m100": ("m2m_100", writers.m2m100, BART),
}


def write_model(family, folder, task, **changes):
    """`task` is the end of a name such as AutoModelForCausalLM, or empty for a model without a head."""
    model_type, write_tokenizer, settings = FAMILIES[family]
    folder.mkdir(exist_ok=True)
    write_tokenizer(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    if family == "mbart":
        ids["decoder_start_token_id"] = tokenizer.convert_tokens_to_ids("de_DE")
    # Some rows of the embedding matrix are padding.
    rows = max(tokenizer.get_vocab().values()) + 20
    config = transformers.AutoConfig.for_model(model_type, vocab_size=rows, **ids | settings | changes)
    torch.manual_seed(1)
    model = getattr(transformers, f"AutoModelFor{task}" if task else "AutoModel").from_config(config)
    if family in ("bart", "m2m100") and task == "Seq2SeqLM":
        model.generation_config.forced_bos_token_id = tokenizer(text_target="a").input_ids[0]
    model.save_pretrained(folder)
    return model.eval()
