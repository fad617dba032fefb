"""Classifiers, answers and pretraining read the ids that transformers does, and give its losses."""

import csv
import functools
import itertools
import json
import math

import h5py
import pytest
import torch
import transformers
from small_models import write_model
from tokenizer_checks import remove_special_pieces

LABELS = ["좋음", "bad", "10"]  # not in heddle's order
LIMIT = 24
TEXTS = ["A dog runs.", "no", "la la " * 30, "It ends in [SEP] or </s>", "Straße, 東京 and Café", "la " * 9]
PAIRS = [*zip(TEXTS, reversed(TEXTS), strict=True), ("la " * 30, "a " * 30), ("a " * 40, "a " * 30)]
CPU = ["--device=cpu", "--threads=1"]
NO_DROPOUT = [f"--model.{site}dropout=0" for site in ("", "attention-", "activation-", "final-")]
POSITIONS = {"t5": {}, "roberta": {"max_position_embeddings": LIMIT + 2}}


class Tuning:
    """A small model's folder, with its tokenizer as transformers reads it."""

    def __init__(self, heddle, folder, family, task, **settings):
        self.heddle, self.folder = heddle, folder
        self.model = write_model(family, folder, task, **settings)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
        remove_special_pieces(self.tokenizer)

    def prepare(self, folder, kind, rows, *flags):
        """The rows, which begin with their headings, are both the training and the validation set."""
        with (folder / "table.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
        tables = [f"--{split}-{kind}={folder / 'table.csv'}" for split in ("train", "valid")]
        self.heddle(
            "prepare", *tables, "--vocab", self.folder, "--max-unknown=100", "--out", folder / "data", *flags
        )
        return stored_targets(folder / "data")

    def train(self, folder, *flags):
        """Gives the metrics, from step 0. A batch is the whole dataset."""
        recipe = [
            "--config=fine-tune",
            "--train.steps=1",
            "--train.batch-tokens=999",
            "--train.precision=fp32",
        ]
        paths = ["--init", self.folder, "--data", folder / "data", "--out", folder / "run"]
        self.heddle("train", *paths, *recipe, *NO_DROPOUT, *CPU, *flags)
        return [json.loads(line) for line in (folder / "run/metrics.jsonl").read_text().splitlines()]

    def gradient_norm(self, loss):
        gradients = torch.autograd.grad(loss, list(self.model.parameters()), allow_unused=True)
        return torch.cat([one.flatten() for one in gradients if one is not None]).norm().item()


def stored_targets(data):
    with h5py.File(data / "train-00000.h5") as shard:
        tokens, offsets = shard["target/tokens"][:].tolist(), shard["target/offsets"][:]
    return [tokens[begin:end] for begin, end in itertools.pairwise(offsets)]


@pytest.fixture(scope="module")
def tuning(heddle, tmp_path_factory):
    @functools.cache
    def build(family, task):
        settings = POSITIONS.get(family, {"max_position_embeddings": LIMIT})
        if task == "SequenceClassification":
            settings = settings | {"id2label": dict(enumerate(LABELS))}
        return Tuning(heddle, tmp_path_factory.mktemp(family), family, task, **settings)

    return build


def macro_f1(predicted, truth):
    scores = []
    for one in {*predicted, *truth}:
        right = sum(p == t == one for p, t in zip(predicted, truth, strict=True))
        precision, recall = right / max(1, predicted.count(one)), right / max(1, truth.count(one))
        scores.append(2 * precision * recall / (precision + recall) if right else 0)
    return sum(scores) / len(scores)


@pytest.mark.parametrize("rows", [[(text,) for text in TEXTS], PAIRS], ids=["texts", "pairs"])
@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2", "llama", "bart", "mbart", "t5"])
def test_a_classifier_has_the_same_probabilities_loss_and_gradient(heddle, tuning, tmp_path, family, rows):
    ours = tuning(family, "SequenceClassification")
    inputs = [ours.tokenizer(*row, truncation=True, max_length=LIMIT, return_tensors="pt") for row in rows]
    assert max(one.input_ids.shape[1] for one in inputs) == LIMIT
    logits = torch.cat([ours.model(**one).logits for one in inputs])
    truth = [i % 3 for i in range(len(rows))]
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor(truth))

    lines = "".join("\t".join(row) + "\n" for row in rows)
    output = heddle("classify", ours.folder, "--top-k=3", f"--context={LIMIT}", *CPU, input=lines)
    for line, expected in zip(output.splitlines(), logits.softmax(-1).tolist(), strict=True):
        cells = line.split("\t")
        found = dict(zip(cells[::2], map(float, cells[1::2]), strict=True))
        assert found == pytest.approx(dict(zip(LABELS, expected, strict=True)), abs=1e-4)
        assert list(found.values()) == sorted(found.values(), reverse=True)

    table = [[*row, LABELS[label]] for row, label in zip(rows, truth, strict=True)]
    headings = [*["text", "text_pair"][: len(rows[0])], "label"]
    ours.prepare(
        tmp_path, "labelled", [headings, *table], *([f"--max-length={LIMIT}"] if family == "t5" else [])
    )
    before, step = ours.train(tmp_path)
    predicted = logits.argmax(-1).tolist()
    assert [before["valid_nll"], step["nll"]] == pytest.approx([loss.item()] * 2, abs=1e-3)
    assert step["grad_norm"] == pytest.approx(ours.gradient_norm(loss), rel=2e-3)
    assert before["valid_accuracy"] == pytest.approx(sum(map(int.__eq__, predicted, truth)) / len(rows))
    assert before["valid_macro_f1"] == pytest.approx(macro_f1(predicted, truth))


def test_a_published_model_takes_the_whole_recipe_with_a_budget_in_steps(heddle, tuning, tmp_path):
    ours = tuning("bert", "")
    ours.prepare(tmp_path, "labelled", [["text", "label"], *zip(TEXTS, LABELS * 2, strict=True)])
    tune = ["train", "--init", ours.folder, "--data", tmp_path / "data", "--train.steps=2", *CPU]
    heddle(*tune, "--out", tmp_path / "plain")
    heddle(*tune, "--out", tmp_path / "named", "--config=fine-tune")
    assert (tmp_path / "plain/model.h5").read_bytes() == (tmp_path / "named/model.h5").read_bytes()


def test_one_long_summary_does_not_make_a_summariser_read_sentence_by_sentence(heddle, tmp_path):
    ours = Tuning(heddle, tmp_path / "t5", "t5", "Seq2SeqLM")
    rows = [["The cat sat. " * 5, "the cat " * (30 if i == 0 else 1)] for i in range(9)]
    ours.prepare(tmp_path, "pairs", [["source", "target"], *rows])
    ours.train(tmp_path)
    translate = ["translate", tmp_path / "run", "--n-best=1", "--max-new-tokens=3", *CPU]
    article = "The cat sat. " * 9
    assert heddle(*translate, input=article) == heddle(*translate, "--no-split", input=article)


def test_a_new_classifier_takes_the_pooler_and_exports_with_its_labels(heddle, tuning, tmp_path):
    ours = tuning("bert", "")
    ours.prepare(tmp_path, "labelled", [["text", "label"], *zip(TEXTS, LABELS * 2, strict=True)])
    before, _ = ours.train(tmp_path, "--train.freeze=output/pooler")
    assert before["valid_nll"] == pytest.approx(math.log(3), abs=0.15)
    heddle("export", tmp_path / "run", "--format=huggingface", "--out", tmp_path / "export")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "export")
    assert torch.equal(model.bert.pooler.dense.weight, ours.model.pooler.dense.weight)
    probability, best = model(**ours.tokenizer(TEXTS[0], return_tensors="pt")).logits.softmax(-1).max(-1)
    label, found = heddle("classify", tmp_path / "run", *CPU, input=TEXTS[0]).split("\t")
    assert (label, float(found)) == (
        model.config.id2label[best.item()],
        pytest.approx(probability.item(), abs=1e-4),
    )


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_a_decoder_has_its_loss_on_the_answer_alone_and_learns_to_stop(heddle, tuning, tmp_path, family):
    ours = tuning(family, "CausalLM")
    answers = {"A dog?": " It runs.", "no:\n": "a\n\tb", "la la": "la"}
    total, count = 0, 0
    for prompt, answer in answers.items():
        read = ours.tokenizer(prompt).input_ids
        written = [*ours.tokenizer(answer, add_special_tokens=False).input_ids, ours.tokenizer.eos_token_id]
        labels = torch.tensor([[-100] * len(read) + written])
        total += ours.model(torch.tensor([read + written]), labels=labels).loss * len(written)
        count += len(written)
    loss = torch.as_tensor(total / count)

    ours.prepare(tmp_path, "pairs", [["source", "target"], *answers.items()])
    before, step, *_ = ours.train(tmp_path, "--train.steps=100", "--train.learning-rate=0.02")
    assert [before["valid_nll"], step["nll"]] == pytest.approx([loss.item()] * 2, abs=1e-3)
    assert step["grad_norm"] == pytest.approx(ours.gradient_norm(loss), rel=2e-3)
    prompts = "".join(json.dumps(prompt) + "\n" for prompt in answers)
    output = heddle("generate", tmp_path / "run", "--jsonl", "--only-new", *CPU, input=prompts)
    assert [json.loads(line)["text"] for line in output.splitlines()] == list(answers.values())


def test_pairs_that_fill_a_decoders_positions_are_kept_and_longer_ones_dropped(tuning, tmp_path):
    ours = tuning("gpt2", "CausalLM")
    assert len(ours.tokenizer("~^" * 6).input_ids) == 12
    stored = ours.prepare(
        tmp_path, "pairs", [["source", "target"], ["~^" * 6] * 2, ["~^" * 6 + "~", "~^" * 6]]
    )
    assert len(stored) == 1
    assert ours.train(tmp_path)[1]["tgt_tokens"] == LIMIT


@pytest.mark.parametrize(
    ("family", "task", "objective"),
    [
        ("bert", "MaskedLM", "auto"),
        ("roberta", "MaskedLM", "auto"),
        ("t5", "Seq2SeqLM", "auto"),
        ("bart", "Seq2SeqLM", "masked-tokens"),
        ("gpt2", "CausalLM", "auto"),
    ],
)
def test_pretraining_goes_on_with_the_models_own_special_tokens(tuning, tmp_path, family, task, objective):
    """A text of one token leaves no choice of what to mask, but for how the token is then shown."""
    ours = tuning(family, task)
    tokenizer, model = ours.tokenizer, ours.model
    text = next(word for word in ("a", "the") if len(tokenizer.tokenize(word)) == 1)
    ids = tokenizer(text).input_ids + ([tokenizer.eos_token_id] if family == "gpt2" else [])
    assert ours.prepare(tmp_path, "text", [["text"], [text]]) == [ids]
    before, _ = ours.train(tmp_path, f"--train.objective={objective}")

    def loss(read, labels):
        return model(input_ids=torch.tensor([read]), labels=torch.tensor([labels])).loss.item()

    if family == "gpt2":
        expected = loss(*[[tokenizer.bos_token_id, *ids]] * 2)
    elif family == "t5":
        sentinel = tokenizer.convert_tokens_to_ids("<extra_id_0>")
        expected = loss([sentinel, ids[1]], [sentinel, *ids])
    else:
        expected = loss(
            [ids[0], tokenizer.mask_token_id, ids[2]], ids if family == "bart" else [-100, ids[1], -100]
        )
    assert before["valid_nll"] == pytest.approx(expected, abs=1e-3)
