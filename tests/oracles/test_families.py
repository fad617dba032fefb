"""Small models of each family are the same in heddle as in transformers, on their way in and out."""

import functools
import json
import re
import shutil

import pytest
import torch
from conftest import ROOT
from exchange_checks import (
    SOURCES,
    TARGETS,
    TOLERANCE,
    Folder,
    Ours,
    as_lines,
    expect_round_trip,
    expect_same_classes,
    expect_same_embeddings,
    expect_same_outputs,
    expect_same_scores,
    peak_bytes,
)
from safetensors.torch import load_file, save_file
from small_models import FAMILIES, write_model

ENCODERS = ["bert", "distilbert", "roberta", "xlm-roberta"]
DECODERS = ["gpt2", "llama"]
LABELS = {"id2label": {0: "no", 1: "peut-être", 2: "yes"}}
# With larger weights, rounding alone moves a score by more than the tolerance.
SCALES = {"initializer_range": 0.2, "init_std": 0.2, "initializer_factor": 1.0}
SMALL = ["--model.layers=2", "--model.d-model=24", "--model.heads=6", "--model.d-ff=32"]
FEW_STEPS = ["--train.steps=6", "--train.warmup=2", "--train.batch-tokens=200", "--train.learning-rate=0.02"]
FEW_STEPS += ["--checkpoint.average=1", "--train.precision=fp32", "--device=cpu", "--threads=1"]


def language_task(family):
    return "MaskedLM" if family in ENCODERS else "CausalLM" if family in DECODERS else "Seq2SeqLM"


def build(family, folder, task=None, **changes):
    scales = {key: value for key, value in SCALES.items() if key in FAMILIES[family][2]}
    task = language_task(family) if task is None else task
    return write_model(family, folder, task, noise=0.1, **scales | changes)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def folder_of(family):
        folder = tmp_path_factory.mktemp(family)
        build(family, folder)
        return folder

    return folder_of


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_the_same_whole_on_tensor_2_and_exported_again(heddle, built, tmp_path, family):
    theirs = Folder(built(family))
    expect_same_outputs(Ours(heddle, expect_round_trip(heddle, theirs, tmp_path)), theirs)
    expect_same_outputs(Ours(heddle, theirs.path, ranks=2), theirs)


LLAMA_3 = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "original_max_position_embeddings": 16}
LLAMA_3 |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}


@pytest.mark.parametrize(
    ("family", "task", "changes"),
    [
        ("bert", "", {}),
        ("bert", "TokenClassification", {}),
        ("bert", "SequenceClassification", {"num_labels": 1}),
        ("roberta", "QuestionAnswering", {}),
        *((family, "SequenceClassification", LABELS) for family in [*ENCODERS, *DECODERS, "t5", "bart"]),
        ("gpt2", None, {"tie_word_embeddings": False, "n_inner": 40, "scale_attn_weights": False}),
        ("llama", None, {"rope_parameters": LLAMA_3, "head_dim": 12, "tie_word_embeddings": True}),
        ("llama", None, {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 1}),
        ("t5", None, {"num_decoder_layers": 1, "d_kv": 6, "relative_attention_num_buckets": 8}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else value,
)
def test_other_heads_and_settings_are_the_same(heddle, tmp_path, family, task, changes):
    build(family, tmp_path / "theirs", task, **changes)
    theirs = Folder(tmp_path / "theirs")
    expect_same_outputs(Ours(heddle, expect_round_trip(heddle, theirs, tmp_path)), theirs)


def test_a_base_model_whose_output_is_tied_is_a_language_model(heddle, built, tmp_path):
    whole = Folder(built("gpt2"))
    shutil.copytree(whole.path, tmp_path / "base")
    whole.model.transformer.save_pretrained(tmp_path / "base")
    expect_same_scores(Ours(heddle, expect_round_trip(heddle, Folder(tmp_path / "base"), tmp_path)), whole)


def test_a_head_for_several_labels_at_once_is_kept_but_not_used(heddle, tmp_path):
    build("bert", tmp_path / "theirs", "SequenceClassification", problem_type="multi_label_classification")
    theirs = Folder(tmp_path / "theirs")
    expect_same_embeddings(Ours(heddle, expect_round_trip(heddle, theirs, tmp_path)), theirs)
    assert "problem_type" in heddle("classify", theirs.path, input="a\n", status=2)


def test_flan_t5_has_an_output_matrix_of_its_own(heddle, built, tmp_path):
    """As transformers 4 saved it."""
    folder = shutil.copytree(built("flan-t5"), tmp_path / "theirs")
    edit_json(folder / "config.json", tie_word_embeddings=False, scale_decoder_outputs=None)
    assert "no tensor lm_head.weight" in heddle("inspect", folder, status=2)
    shared = load_file(folder / "model.safetensors")["shared.weight"]
    edit_tensors(folder / "model.safetensors", {"lm_head.weight": shared.flip(0)})
    theirs = Folder(folder)
    assert not torch.equal(theirs.model.lm_head.weight, theirs.model.shared.weight)
    expect_same_scores(Ours(heddle, expect_round_trip(heddle, theirs, tmp_path)), theirs)


@pytest.mark.parametrize(("family", "dtype"), [("llama", torch.bfloat16), ("gpt2", torch.float16)])
def test_shards_in_half_precision_are_the_same(heddle, tmp_path, family, dtype):
    model = build(family, tmp_path / "theirs")
    (tmp_path / "theirs/model.safetensors").unlink()
    model.to(dtype).save_pretrained(tmp_path / "theirs", max_shard_size="20KB")
    assert len(list(tmp_path.glob("theirs/*.safetensors"))) > 2
    theirs = Folder(tmp_path / "theirs")
    expect_same_scores(Ours(heddle, expect_round_trip(heddle, theirs, tmp_path)), theirs)


def test_import_takes_the_languages_and_the_export_keeps_them(heddle, built, tmp_path):
    languages = ["--source-language=fra_Latn", "--target-language=ita_Latn"]
    heddle("import", built("nllb"), *languages, "--out", tmp_path / "model.h5")
    heddle("export", tmp_path / "model.h5", "--out", tmp_path / "exported")
    theirs = Folder(tmp_path / "exported")
    ids = theirs.tokenizer("a", text_target="a")
    assert theirs.tokenizer.convert_ids_to_tokens([ids.input_ids[0], ids.labels[0]]) == [
        "fra_Latn",
        "ita_Latn",
    ]
    assert theirs.model.generation_config.forced_bos_token_id == ids.labels[0]
    expect_same_scores(Ours(heddle, tmp_path / "model.h5"), theirs)


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    """prepare's flags for each kind of data."""
    folder = tmp_path_factory.mktemp("texts")
    (folder / "src").write_text(as_lines([f"{text} {i}" for i in range(20) for text in SOURCES]))
    (folder / "tgt").write_text(as_lines([f"{text} {i}" for i in range(20) for text in TARGETS]))
    rows = [f"{text} {i}\t{label}" for i in range(20) for text, label in zip(SOURCES, "xyz", strict=True)]
    (folder / "labelled.tsv").write_text(as_lines(["text\tlabel", *rows]))
    return {
        "pairs": ["--train-src", folder / "src", "--train-tgt", folder / "tgt"],
        "text": ["--train-text", folder / "src"],
        "labelled": ["--train-labelled", folder / "labelled.tsv"],
    }


def train_and_export(heddle, folder, preparing, training):
    heddle("prepare", *preparing, "--out", folder / "data")
    heddle("train", "--data", folder / "data", "--out", folder / "run", *training, *FEW_STEPS)
    heddle("export", folder / "run", "--out", folder / "exported")
    theirs = Folder(folder / "exported")
    assert not any(theirs.loading.values())
    return theirs


def expect_same_in_both_and_imported_again(heddle, folder, theirs):
    for model in (folder / "run", theirs.path):
        if theirs.kind.endswith("ForSequenceClassification"):
            expect_same_classes(Ours(heddle, model), theirs, [[text] for text in SOURCES])
        else:
            expect_same_outputs(Ours(heddle, model), theirs)


def expect_same_in_ctranslate2(theirs):
    expected = [theirs.score(*pair) for pair in zip(SOURCES, TARGETS, strict=True)]
    assert theirs.scores_in_ctranslate2(SOURCES, TARGETS) == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize(
    ("family", "data", "kind"),
    [
        ("bert", "labelled", "BertForSequenceClassification"),
        ("distilbert", "labelled", "DistilBertForSequenceClassification"),
        ("roberta", "labelled", "RobertaForSequenceClassification"),
        ("gpt2", "labelled", "GPT2ForSequenceClassification"),
        ("bart", "labelled", "BartForSequenceClassification"),
        ("roberta", "text", "RobertaForMaskedLM"),
        ("llama", "text", "LlamaForCausalLM"),
        ("t5", "pairs", "T5ForConditionalGeneration"),
        ("mbart", "pairs", "MBartForConditionalGeneration"),
        ("nllb", "pairs", "M2M100ForConditionalGeneration"),
    ],
)
def test_a_tuned_model_exports_in_its_family(heddle, built, texts, tmp_path, family, data, kind):
    preparing = [*texts[data], "--vocab", built(family), "--max-unknown=100"]
    theirs = train_and_export(heddle, tmp_path, preparing, ["--init", built(family), "--config=fine-tune"])
    assert theirs.kind == kind
    expect_same_in_both_and_imported_again(heddle, tmp_path, theirs)
    if family == "t5":
        expect_same_in_ctranslate2(theirs)


@pytest.mark.parametrize("config", ["base", "t5-small", "gpt2-small", "llama-small", "bert-base"])
def test_the_factors_of_mup_are_folded_into_the_exported_weights(heddle, texts, tmp_path, config):
    mup = ["--model.parametrization=mup", "--model.base-d-model=8", "--model.base-layers=1"]
    preparing = [*texts["pairs" if config == "base" else "text"], "--vocab-size=420"]
    theirs = train_and_export(
        heddle, tmp_path, preparing, ["--config", config, *SMALL, *mup, "--model.base-d-k=2"]
    )
    expect_same_in_both_and_imported_again(heddle, tmp_path, theirs)


def shipped_configs():
    """One name for each Transformer, once the sizes and the dropout are left out."""
    sizes = r"(layers|d-model|heads|d-ff|.*dropout) ="
    found = {}
    for file in sorted((ROOT / "configs").glob("*.ini")):
        for section in re.findall(r"^\[model\]\n(.*?)^$", file.read_text(), re.MULTILINE | re.DOTALL):
            if "block = lstm" in section:
                continue
            found.setdefault(
                tuple(line for line in section.split("\n") if not re.match(sizes, line)), file.stem
            )
    return list(found.values())


@pytest.mark.parametrize("config", shipped_configs())
def test_a_shipped_config_exports_and_imports(heddle, texts, tmp_path, config):
    kinds = {
        "base": "MarianMTModel",
        "deep": "PegasusForConditionalGeneration",
        "kyoto": "T5ForConditionalGeneration",
        "t5-small": "T5ForConditionalGeneration",
        "gpt2-small": "GPT2LMHeadModel",
        "llama-small": "LlamaForCausalLM",
        "bert-base": "BertForMaskedLM",
    }
    data = texts["pairs" if config in ("base", "deep", "kyoto") else "text"]
    theirs = train_and_export(heddle, tmp_path, [*data, "--vocab-size=420"], ["--config", config, *SMALL])
    assert theirs.kind == kinds[config]
    expect_same_in_both_and_imported_again(heddle, tmp_path, theirs)
    if theirs.config.is_encoder_decoder:
        expect_same_in_ctranslate2(theirs)


def test_t5s_blocks_export_with_the_papers_scales(heddle, texts, tmp_path):
    scales = ["--model.attention-scale=rsqrt", "--model.embedding-scale=sqrt", "--model.logit-scale=1"]
    preparing = [*texts["pairs"], "--vocab-size=420"]
    theirs = train_and_export(heddle, tmp_path, preparing, ["--config=t5-small", *scales, *SMALL])
    assert theirs.kind == "T5ForConditionalGeneration"
    expect_same_in_both_and_imported_again(heddle, tmp_path, theirs)


@pytest.mark.parametrize("config", ["bert-base", "gpt2-small"])
def test_a_classifier_with_heddles_vocabulary_exports(heddle, texts, tmp_path, config):
    preparing = [*texts["labelled"], "--vocab-size=420"]
    theirs = train_and_export(heddle, tmp_path, preparing, ["--config", config, *SMALL])
    assert sorted(theirs.config.label2id) == ["x", "y", "z"]
    expect_same_in_both_and_imported_again(heddle, tmp_path, theirs)


@pytest.mark.parametrize(
    ("family", "data", "config"), [("gpt2", "text", "llama-small"), ("bart", "pairs", "base")]
)
def test_a_new_model_keeps_the_tokenizer_of_another_family(
    heddle, built, texts, tmp_path, family, data, config
):
    folder = shutil.copytree(built(family), tmp_path / "theirs")
    # Older folders leave the tokenizer's class to model_type.
    (folder / "tokenizer_config.json").unlink()
    theirs = train_and_export(
        heddle, tmp_path, [*texts[data], "--vocab", folder], ["--config", config, *SMALL]
    )
    expect_same_in_both_and_imported_again(heddle, tmp_path, theirs)


def test_every_command_that_takes_a_model_takes_a_folder(heddle, built, texts, tmp_path):
    folder, stored = built("bart"), tmp_path / "model.h5"
    heddle("import", folder, "--out", stored)
    heddle("prepare", *texts["pairs"], "--vocab", folder, "--out", tmp_path / "data")
    for command, *flags in [
        ["inspect", "--verify", "--json"],
        ["tokenize"],
        ["translate", "--max-new-tokens=5"],
    ]:
        assert heddle(command, folder, *flags, input="A dog\n") == heddle(
            command, stored, *flags, input="A dog\n"
        )
    heddle("average", folder, stored, "--out", tmp_path / "mean.h5")
    assert Ours(heddle, tmp_path / "mean.h5").scores(SOURCES, TARGETS) == Ours(heddle, stored).scores(
        SOURCES, TARGETS
    )
    heddle("export", folder, "--out", tmp_path / "exported")
    parameters = sum(tensor.numel() for tensor in Folder(tmp_path / "exported").model.parameters())

    tuning = ["--init", folder, "--config=fine-tune", "--data", tmp_path / "data"]
    assert json.loads(heddle("plan", *tuning, "--gpu=h100", "--json"))["parameters"] == parameters
    assert str(folder) in heddle(
        "submit", "--dry-run", "--time=1:00:00", "--", "train", *tuning, "--out", tmp_path / "job"
    )
    heddle("sweep", *tuning, *FEW_STEPS, "--vary=train.seed=1,2", "--out", tmp_path / "sweep")
    assert len(list(tmp_path.glob("sweep/*/model.h5"))) == 2


def test_the_memory_of_an_import_does_not_grow_with_the_model(tmp_path):
    peaks = []
    for name, d_ff in [("small", 48), ("large", 200_000)]:
        write_model("gpt2", tmp_path / name, "CausalLM", n_inner=d_ff, num_hidden_layers=1)
        peaks.append(peak_bytes("import", tmp_path / name, "--out", tmp_path / f"{name}.h5"))
    # Each of its two large matrices has 25 MB.
    assert (tmp_path / "large.h5").stat().st_size > 50e6
    assert peaks[1] - peaks[0] < 12e6


def edit_json(file, **keys):
    """None takes a key out."""
    edited = json.loads(file.read_text()) | keys
    file.write_text(json.dumps({key: value for key, value in edited.items() if keys.get(key, 1) is not None}))


def edit_tensors(file, tensors):
    edited = load_file(file) | tensors
    save_file({name: tensor for name, tensor in edited.items() if tensor is not None}, file, {"format": "pt"})


def expect_refusals(heddle, sound, folder, cases):
    for harm, *words in cases:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(sound, folder)
        harm()
        message = heddle("import", folder, "--out", folder.with_name("out.h5"), status=2)
        assert [word for word in [str(folder), *words] if word not in message] == [], message
        assert not list(folder.parent.glob("*out.h5*"))


def test_a_damaged_or_mismatched_checkpoint_is_refused_with_the_file_and_the_tensor(heddle, built, tmp_path):
    folder = tmp_path / "model"
    weights, config = folder / "model.safetensors", folder / "config.json"
    sound = (built("llama") / weights.name).read_bytes()
    norm = "model.norm.weight"

    def keys(**changes):
        return lambda: edit_json(config, **changes)

    def tensor(name, value):
        return lambda: edit_tensors(weights, {name: value})

    def contents(data):
        return lambda: weights.write_bytes(data)

    cases = [
        (contents(sound[:-1]), weights.name, "cut short", norm),
        (contents(sound[:100]), weights.name, "cut short"),
        (contents(b""), weights.name, "cut short"),
        (contents(sound + b"\0"), weights.name, "damaged"),
        (contents(sound.replace(b'"shape"', b'"shapE"', 1)), weights.name, "damaged"),
        (contents(sound.replace(b'"F32"', b'"F16"', 1)), weights.name, "damaged", "lm_head.weight"),
        (weights.unlink, weights.name),
        (tensor(norm, None), weights.name, f"no tensor {norm}"),
        (tensor("lm_head.weight", None), weights.name, "no tensor lm_head.weight"),
        (tensor(norm, torch.ones(31)), weights.name, norm, "[31]"),
        (tensor(norm, torch.ones(32, dtype=torch.int8)), weights.name, norm, "I8"),
        (tensor(norm, torch.full([32], torch.nan)), weights.name, norm, "not finite"),
        (tensor("norm.weight", torch.ones(32)), weights.name, norm, "one tensor"),
        (tensor("model.layers.0.self_attn.q_norm.weight", torch.ones(8)), weights.name, "q_norm"),
        (keys(num_hidden_layers=1), weights.name, "model.layers.1."),
        (keys(num_hidden_layers=3), weights.name, "model.layers.2."),
        (keys(num_key_value_heads=4), weights.name, "k_proj"),
        (keys(vocab_size=100_000), weights.name, "model.embed_tokens.weight"),
        (keys(model_type="mamba"), config.name, "mamba"),
        (keys(quantization_config={"bits": 4}), config.name, "quantization_config"),
        (keys(rope_scaling={"rope_type": "yarn"}), config.name, "rope_scaling", "yarn"),
        (keys(rms_norm_eps=-1), config.name, "norm_epsilon"),
        (lambda: config.write_text("{"), config.name),
        (config.unlink, config.name),
        (lambda: shutil.copy(built("gpt2") / weights.name, weights), weights.name, "no tensor"),
        ((folder / "tokenizer.json").unlink, "tokenizer.json"),
    ]
    expect_refusals(heddle, built("llama"), folder, cases)


def test_shards_that_do_not_fit_their_index_are_refused(heddle, tmp_path):
    """With this config.json, an output matrix is optional."""
    sound, folder = tmp_path / "sound", tmp_path / "model"
    model = build("gpt2", sound, tie_word_embeddings=False)
    (sound / "model.safetensors").unlink()
    model.save_pretrained(sound, max_shard_size="100KB")
    edit_json(sound / "config.json", tie_word_embeddings=True)
    index = folder / "model.safetensors.index.json"
    shards = json.loads((sound / index.name).read_text())["weight_map"]
    shard = folder / shards["lm_head.weight"]
    other = folder / min(set(shards.values()) - {shard.name})
    cases = [
        (shard.unlink, shard.name, "is missing"),
        (lambda: edit_tensors(shard, {"lm_head.weight": None}), shard.name, "no tensor lm_head.weight"),
        (lambda: shutil.copy(other, shard), shard.name, other.name),
        (lambda: index.write_text('{"weight_map": []}'), index.name),
    ]
    expect_refusals(heddle, sound, folder, cases)


def test_all_ranks_refuse_a_value_that_is_not_finite(heddle, built, tmp_path):
    folder = shutil.copytree(built("gpt2"), tmp_path / "model")
    edit_tensors(folder / "model.safetensors", {"transformer.ln_f.bias": torch.full([32], torch.inf)})
    message = heddle("score", folder, "--tgt=-", "--parallel.tensor=2", input="a\n", ranks=2, status=2)
    assert message.count("transformer.ln_f.bias holds a value that is not finite") == 1
