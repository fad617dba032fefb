"""An exported decoder works in transformers as it does in heddle, and so does an encoder."""

import gzip
import io
import json
import subprocess
from pathlib import Path

import h5py
import numpy
import pytest
import sentencepiece
import torch
import transformers
from conftest import PROGRAM, ROOT

torch.set_num_threads(1)

SIZES = "--model.layers 2 --model.d-model 32 --model.heads 4 --model.d-ff 48 --model.max-positions 64"
RECIPE = "--train.steps 60 --train.warmup 10 --train.batch-tokens 400 --train.learning-rate 0.01"
FLAGS = f"{SIZES} {RECIPE} --train.precision fp32 --device cpu --threads 1".split()
ODD_LINES = ["  m\u00b2 \U0001f642  &amp;\tU\u0308n\u00ef ", "x", "aaaaa eee, (the) the-the"]
NO_TOKEN = -1

GPT2 = {
    "its own": ["gpt2-small"],
    "others": ["gpt2-small", "--model.positions=sinusoidal", "--model.activation=relu"],
}
BERT = {"its own": ["bert-base"], "others": ["base", "--model.kind=encoder", "--checkpoint.average=1"]}


@pytest.fixture(scope="module")
def text(heddle, tmp_path_factory):
    """A dataset's folder, and lines that are not in it."""
    folder = tmp_path_factory.mktemp("text")
    corpus = ["awk", "-v", "count=2000", "-f", ROOT / "launch/quickstart_corpus.awk"]
    lines = [line.split("\t")[0] for line in subprocess.check_output(corpus, text=True).splitlines()]
    (folder / "text").write_text("\n".join(lines[8:]))
    heddle("prepare", "--train-text", folder / "text", "--vocab-size", 420, "--out", folder / "data")
    return folder / "data", lines[:8]


class Both:
    """A model that heddle has trained, and its export as transformers loads it."""

    def __init__(self, heddle, folder, data, flags, loader, family):
        self.run, exported = folder / "run", folder / "exported"
        heddle("train", "--data", data, "--out", self.run, "--config", *flags, *FLAGS)
        heddle("export", self.run, "--format", "huggingface", "--out", exported)
        self.pieces = sentencepiece.SentencePieceProcessor(str(data / "vocabulary.model"))
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(exported)
        self.model, found = loader.from_pretrained(exported, output_loading_info=True)
        assert type(self.model) is family
        assert not any(found.values()), found

    def logits_differ_by(self, our_ids, their_ids):
        command = [Path(PROGRAM).with_name("print_logits"), self.run / "model.h5"]
        printed = subprocess.check_output(command, input=" ".join(map(str, our_ids)), text=True)
        ours = numpy.loadtxt(io.StringIO(printed), ndmin=2)
        theirs = self.model(torch.tensor([their_ids])).logits[0].detach().numpy()
        assert ours.shape == theirs.shape
        assert ours.std() > 0.5
        return abs(ours - theirs).max()


@pytest.fixture(scope="module", params=GPT2.values(), ids=GPT2)
def gpt2(heddle, text, tmp_path_factory, request):
    classes = transformers.AutoModelForCausalLM, transformers.GPT2LMHeadModel
    return Both(heddle, tmp_path_factory.mktemp("gpt2"), text[0], request.param, *classes)


@pytest.fixture(scope="module", params=BERT.values(), ids=BERT)
def bert(heddle, text, tmp_path_factory, request):
    classes = transformers.AutoModelForMaskedLM, transformers.BertForMaskedLM
    return Both(heddle, tmp_path_factory.mktemp("bert"), text[0], request.param, *classes)


def as_input(lines):
    return "".join(line + "\n" for line in lines)


def test_gpt2_has_the_same_logits_and_scores(heddle, gpt2, text):
    lines = text[1] + ODD_LINES
    scores = heddle("score", gpt2.run, "--tgt", "-", input=as_input(lines)).split()
    worst = 0
    for line, score in zip(lines, scores, strict=True):
        ids = gpt2.tokenizer(line)["input_ids"]
        worst = max(worst, gpt2.logits_differ_by([NO_TOKEN, *ids[1:]], ids))
        whole = torch.tensor([[*ids, gpt2.tokenizer.eos_token_id]])
        assert float(score) == pytest.approx(
            -gpt2.model(whole, labels=whole).loss.item() * len(ids), abs=1e-3
        )
    print(f"GPT-2's logits differ by at most {worst:.1e}")
    assert worst < 1e-3


def test_gpt2_continues_alike(heddle, gpt2, text):
    prompts = ["", *(" ".join(line.split()[: 1 + i % 4]) for i, line in enumerate(text[1]))]
    ours = heddle("generate", gpt2.run, "--max-new-tokens", 12, input=as_input(prompts)).splitlines()
    ids = gpt2.model.generate(**gpt2.tokenizer(prompts, padding=True, return_tensors="pt"), max_new_tokens=12)
    assert [" " + line for line in ours] == gpt2.tokenizer.batch_decode(ids, skip_special_tokens=True)
    pipeline = transformers.pipeline("text-generation", gpt2.model, tokenizer=gpt2.tokenizer)
    assert pipeline(prompts[2], max_new_tokens=12, do_sample=False)[0]["generated_text"] == ours[2]
    assert all(len(line) > len(prompt) for line, prompt in zip(ours, prompts, strict=True))


def test_bert_has_the_same_logits(bert, text):
    lines = [line.replace(line.split()[1], "<mask>", 1) for line in text[1]] + ODD_LINES
    worst = max(bert.logits_differ_by(ids, ids) for ids in bert.tokenizer(lines)["input_ids"])
    print(f"BERT's logits differ by at most {worst:.1e}")
    assert worst < 1e-3


def test_bert_fills_alike(heddle, bert, text):
    lines = [f"{text[1][0]} <mask>.", f"<mask> {text[1][1]}", "the <mask> <mask>s and<mask>"]
    rows = [
        row.split("\t") for row in heddle("fill", bert.run, "--top-k", 3, input=as_input(lines)).splitlines()
    ]
    mask = bert.tokenizer.mask_token_id
    expected = []

    def shown(piece):
        joins = not bert.pieces.id_to_piece(piece).startswith("\u2581")
        return "##" * joins + bert.tokenizer.decode([piece], skip_special_tokens=True)

    for number, ids in enumerate(bert.tokenizer(lines)["input_ids"], 1):
        chances = bert.model(torch.tensor([ids])).logits[0].softmax(-1)[torch.tensor(ids) == mask]
        for place, row in enumerate(chances.detach(), 1):
            words = [(shown(i.item()), row[i].item()) for i in row.argsort(descending=True)]
            best = [(word, chance) for word, chance in words if word.removeprefix("##").strip()][:3]
            expected += [(number, place, pytest.approx(chance, rel=1e-3), word) for word, chance in best]
    assert len(expected) == 15
    assert [(int(line), int(place), float(chance), word) for line, place, chance, word in rows] == expected


def test_bert_embeds_alike(heddle, bert, text):
    lines = ["", *text[1], *ODD_LINES]
    ours = numpy.loadtxt(io.StringIO(heddle("embed", bert.run, input=as_input(lines))))
    batch = bert.tokenizer(lines, padding=True, return_tensors="pt")
    real = batch["attention_mask"][..., None]
    theirs = (bert.model.bert(**batch).last_hidden_state * real).sum(1) / real.sum(1)
    numpy.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)


def test_the_tokenizer_cuts_real_text_as_sentencepiece_does(heddle, corpora, tmp_path):
    source = corpora / "multi30k"
    heddle("prepare", "--train-text", source / "val.de.gz", "--vocab-size", 2000, "--out", tmp_path / "data")
    classes = transformers.AutoModelForCausalLM, transformers.GPT2LMHeadModel
    both = Both(heddle, tmp_path, tmp_path / "data", ["gpt2-small"], *classes)
    lines = gzip.decompress((source / "test_2016_flickr.de.gz").read_bytes()).decode().splitlines()
    ids = both.tokenizer(lines, add_special_tokens=False)["input_ids"]
    assert ids == both.pieces.encode(lines)
    assert both.tokenizer.batch_decode(ids) == [" " + line for line in both.pieces.decode(ids)]


DOCUMENTS = [
    "if a:\n    f()\n\n    if b:\n        g(1,  2)\n",
    "  indented\n\tand a tab \t \n\n\nend ",
    " <2ko> a tag,<2ko><2ko>(x) \u4e16\u754c\n",
    "<2ko> starts it",
    "\nafter a line end",
]


@pytest.mark.parametrize("layout", ["true", "false"])
@pytest.mark.parametrize("config", ["gpt2-small", "bert-base"])
def test_the_tokenizer_has_the_ids_of_a_dataset_with_tags_and_layout(heddle, tmp_path, config, layout):
    long = "".join(f"{i % 7 * ' '}line {i * i}:\u4e16\u754c\n" for i in range(2500))
    documents = [*DOCUMENTS, long]
    (tmp_path / "text").write_text("".join(json.dumps({"text": text}) + "\n" for text in documents))
    flags = ["--train-text", tmp_path / "text", "--layout", layout, "--out"]
    tags = ["--reserve", "<2ko>", "--reserve", "<2ko>(x)"]
    heddle("prepare", *flags, tmp_path / "data", "--vocab-size", 400, "--context", 32, *tags)
    heddle("prepare", *flags, tmp_path / "whole", "--vocab", tmp_path / "data", "--context", 100_000)
    heddle(
        "train",
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "run",
        "--config",
        config,
        *FLAGS,
        "--train.steps=1",
    )
    heddle("export", tmp_path / "run", "--out", tmp_path / "exported")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "exported")

    ids = tokenizer(documents, add_special_tokens=False)["input_ids"]
    with h5py.File(tmp_path / "whole/train-00000.h5") as shard:
        assert shard["target/tokens"][:].tolist() == [
            i for row in ids for i in [*row, tokenizer.eos_token_id]
        ]
    if layout == "true":
        assert tokenizer.batch_decode(ids) == [" " * (config == "gpt2-small") + text for text in documents]
    masked = tokenizer("if a: <mask> f()", add_special_tokens=False)["input_ids"]
    if config == "bert-base":
        pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "data/vocabulary.model"))
        assert masked == [*pieces.encode("if a:"), tokenizer.mask_token_id, *pieces.encode("f()")]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--model.kind=decoder", "--model.output-bias"], ["GPT-2", "model.norm post, model.output-bias"]),
        (
            ["--model.kind=encoder", "--model.norm=pre", "--model.gated"],
            ["BERT", "model.norm pre, model.gated"],
        ),
    ],
)
def test_what_they_cannot_express_is_refused_by_name(heddle, text, tmp_path, flags, words):
    heddle("train", "--data", text[0], "--out", tmp_path / "run", *FLAGS, *flags, "--train.steps=1")
    message = heddle("export", tmp_path / "run", "--out", tmp_path / "exported", status=2)
    assert all(word in message for word in words)
    assert not (tmp_path / "exported").exists()


@pytest.mark.parametrize(
    ("config", "theirs"),
    [
        (
            "gpt2-small",
            lambda: transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=37000)),
        ),
        (
            "bert-base",
            lambda: transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=37000)),
        ),
    ],
)
def test_the_shipped_configs_have_the_originals_parameters(heddle, config, theirs):
    with torch.device("meta"):
        count = sum(weight.numel() for weight in theirs().parameters())
    assert json.loads(heddle("plan", "--config", config, "--gpu", "h100", "--json"))["parameters"] == count
