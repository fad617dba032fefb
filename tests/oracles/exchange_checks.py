"""Compares a model in heddle with a folder in transformers: its outputs, its tensors and its tokenizer."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy
import pytest
import torch
import transformers
from conftest import PROGRAM

torch.set_num_threads(1)

TOLERANCE = 1e-3
SOURCES = ["A dog runs on the beach.", "The film was dull, and 2 hours too long!", "No"]
TARGETS = ["Ein Hund rennt am Strand.", "Der Film war zu lang.", "Nein"]
TOKENIZER_FILES = ["tokenizer*", "*.txt", "*.model", "*.spm", "vocab.json", "*token*.json"]

Heddle = Callable[..., str]


def as_lines(lines: Sequence[str]) -> str:
    return "".join(line + "\n" for line in lines)


def numbers_in(output: str) -> Any:
    return numpy.loadtxt(io.StringIO(output))


class Folder:
    """As transformers loads it, in the class that it names, one text at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config: Any = transformers.AutoConfig.from_pretrained(path)
        [self.kind] = self.config.architectures
        self.model, self.loading = getattr(transformers, self.kind).from_pretrained(
            path, dtype=torch.float32, output_loading_info=True
        )
        assert not self.loading["missing_keys"]
        self.model.requires_grad_(False)
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(path)

    def outputs(self, *texts: str, **more: Any) -> Any:
        return self.model(**self.tokenizer(*texts, return_tensors="pt"), **more)

    def score(self, source: str, target: str) -> float:
        if self.config.is_encoder_decoder:
            labels = self.tokenizer(text_target=target).input_ids
            logits = self.outputs(source, labels=torch.tensor([labels])).logits
        else:
            labels = [*self.tokenizer(target, add_special_tokens=False).input_ids, self.config.eos_token_id]
            logits = self.model(torch.tensor([[self.config.bos_token_id, *labels[:-1]]])).logits
        return float(logits[0].double().log_softmax(-1)[range(len(labels)), labels].sum())

    def classes(self, *texts: str) -> dict[str, float]:
        logits = self.outputs(*texts).logits[0]
        chances = logits.softmax(-1) if len(logits) > 1 else logits.sigmoid()
        return {self.config.id2label[id]: chance for id, chance in enumerate(chances.tolist())}

    def embedding(self, text: str) -> Any:
        return self.outputs(text, output_hidden_states=True).hidden_states[-1][0].mean(0)

    def fillings(self, text: str) -> list[tuple[str, float]]:
        place = self.tokenizer(text).input_ids.index(self.tokenizer.mask_token_id)
        chances, ids = self.outputs(text).logits[0, place].softmax(-1).topk(100)
        return list(zip((self.tokenizer.decode([id]) for id in ids), chances.tolist(), strict=True))

    def scores_in_ctranslate2(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        def pieces(**text: Sequence[str]) -> list[list[str]]:
            return [self.tokenizer.convert_ids_to_tokens(ids) for ids in self.tokenizer(**text).input_ids]

        with tempfile.TemporaryDirectory() as converted:
            ctranslate2.converters.TransformersConverter(str(self.path)).convert(converted, force=True)
            engine = ctranslate2.Translator(converted, compute_type="float32", intra_threads=1)
        found = engine.score_batch(pieces(text=sources), [row[:-1] for row in pieces(text_target=targets)])
        return [sum(result.log_probs) for result in found]


class Ours:
    """A MODEL, whole or split over the ranks of a tensor group."""

    def __init__(self, heddle: Heddle, path: Path, ranks: int = 1) -> None:
        self.heddle, self.path, self.ranks = heddle, path, ranks

    def run(self, command: str, *flags: object, lines: Sequence[str]) -> str:
        layout = ["--device=cpu", "--threads=1", "--parallel.tensor", self.ranks]
        return self.heddle(command, self.path, *flags, *layout, input=as_lines(lines), ranks=self.ranks)

    def scores(self, sources: Sequence[str] | None, targets: Sequence[str]) -> list[float]:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            print(as_lines(sources or []), end="", file=file, flush=True)
            flags = ["--src", file.name] if sources else []
            return list(map(float, self.run("score", *flags, "--tgt=-", lines=targets).split()))


def expect_same_scores(
    ours: Ours, theirs: Folder, sources: Sequence[str] = SOURCES, targets: Sequence[str] = TARGETS
) -> list[float]:
    scores = ours.scores(sources if theirs.config.is_encoder_decoder else None, targets)
    expected = [theirs.score(*pair) for pair in zip(sources, targets, strict=True)]
    assert scores == pytest.approx(expected, abs=TOLERANCE)
    print(f"{ours.path.name}, {ours.ranks}: scores within {abs(numpy.subtract(scores, expected)).max():.1e}")
    return scores


def expect_same_classes(ours: Ours, theirs: Folder, examples: Sequence[Sequence[str]]) -> None:
    lines = ["\t".join(texts) for texts in examples]
    rows = ours.run("classify", "--top-k", theirs.config.num_labels, lines=lines).splitlines()
    for row, texts in zip(rows, examples, strict=True):
        cells = row.split("\t")
        found = dict(zip(cells[::2], map(float, cells[1::2]), strict=True))
        assert found == pytest.approx(theirs.classes(*texts), rel=TOLERANCE, abs=1e-6), texts


def expect_same_embeddings(ours: Ours, theirs: Folder, texts: Sequence[str] = SOURCES) -> None:
    expected = [theirs.embedding(text).numpy() for text in texts]
    numpy.testing.assert_allclose(numbers_in(ours.run("embed", lines=texts)), expected, atol=TOLERANCE / 10)


def expect_same_fillings(ours: Ours, theirs: Folder) -> None:
    texts = [f"A dog {theirs.tokenizer.mask_token} on the beach.", f"It is {theirs.tokenizer.mask_token}"]
    rows = [row.split("\t") for row in ours.run("fill", "--top-k=3", lines=texts).split("\n")[:-1]]
    assert len(rows) == 6
    for line, _, chance, word in rows:
        expected = [
            value
            for text, value in theirs.fillings(texts[int(line) - 1])
            if text.removeprefix("##").strip() == word.removeprefix("##").strip()
        ]
        assert pytest.approx(float(chance), rel=TOLERANCE) in expected, word


def expect_same_outputs(ours: Ours, theirs: Folder) -> None:
    """Of the command that suits the folder's class."""
    if theirs.kind.endswith("ForSequenceClassification"):
        expect_same_classes(ours, theirs, [[text] for text in SOURCES] + [SOURCES[:2]])
    elif theirs.kind.endswith("ForMaskedLM"):
        expect_same_fillings(ours, theirs)
    elif theirs.model.can_generate():
        expect_same_scores(ours, theirs)
    else:
        expect_same_embeddings(ours, theirs)


def expect_round_trip(heddle: Heddle, theirs: Folder, scratch: Path) -> Path:
    """Gives the imported model."""
    heddle("import", theirs.path, "--out", scratch / "model.h5")
    heddle("export", scratch / "model.h5", "--out", scratch / "exported")
    back = Folder(scratch / "exported")
    assert (back.kind, back.loading) == (theirs.kind, theirs.loading)
    before, after = theirs.model.state_dict(), back.model.state_dict()
    assert before.keys() == after.keys()
    assert [name for name in before if not torch.equal(before[name], after[name])] == []
    if theirs.model.can_generate():
        assert back.score(SOURCES[0], TARGETS[0]) == theirs.score(SOURCES[0], TARGETS[0])
    assert back.config.id2label == theirs.config.id2label
    assert type(back.tokenizer) is type(theirs.tokenizer)
    assert back.tokenizer.get_vocab() == theirs.tokenizer.get_vocab()
    assert back.tokenizer(SOURCES, text_target=TARGETS) == theirs.tokenizer(SOURCES, text_target=TARGETS)
    if theirs.config.model_type != "marian":
        for file in (file for pattern in TOKENIZER_FILES for file in theirs.path.glob(pattern)):
            assert (back.path / file.name).read_bytes() == file.read_bytes(), file.name
    return scratch / "model.h5"


def peak_bytes(*arguments: object) -> int:
    """Of heddle's resident memory. A small process starts it, since a child begins with its parent's peak."""
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True);"
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    return 1024 * int(
        subprocess.check_output([sys.executable, "-S", "-c", measure, PROGRAM, *map(str, arguments)])
    )
