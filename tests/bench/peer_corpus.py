"""The PyTorch peer's text, vocabulary and batches."""

import gzip
import io
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import sentencepiece as spm
import torch

PAD = -1  # no token's id, since a vocabulary need not have one for padding
MAX_LENGTH = 256

Pair = tuple[list[int], list[int]]  # both sides end in EOS, and the target begins with the start token


@dataclass
class Corpus:
    folder: Path
    form: str  # in a file's name, before the language

    def read(self, name: str, language: str) -> list[str]:
        path = self.folder / f"{name}{self.form}.{language}.gz"
        with gzip.open(path, "rt", encoding="utf-8", newline="\n") as lines:
            return [line.strip() for line in lines]


def learn_pieces(corpus: Corpus, size: int) -> bytes:
    model = io.BytesIO()
    spm.SentencePieceTrainer.train(
        sentence_iterator=iter(corpus.read("train", "en") + corpus.read("train", "de")),
        model_writer=model,
        vocab_size=size,
        model_type="bpe",
        character_coverage=1.0,
        minloglevel=2,
    )
    return model.getvalue()


class Vocabulary:
    def __init__(self, model: bytes) -> None:
        self.pieces = spm.SentencePieceProcessor(model_proto=model)
        self.size = len(self.pieces)
        self.eos: int = self.pieces.eos_id()
        self.start: int = self.pieces.bos_id() if self.pieces.bos_id() >= 0 else self.eos

    def pairs(self, corpus: Corpus, name: str) -> list[Pair]:
        sources, targets = (self.pieces.encode(corpus.read(name, language)) for language in ("en", "de"))
        return [
            ([*source, self.eos], [self.start, *target, self.eos])
            for source, target in zip(sources, targets, strict=True)
            if 0 < len(source) < MAX_LENGTH and 0 < len(target) < MAX_LENGTH
        ]


@dataclass
class Batch:
    source: torch.Tensor
    target: torch.Tensor
    real_tokens: int  # of both sides, without padding and start tokens


def padded(rows: Sequence[list[int]], device: str) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([row + [PAD] * (width - len(row)) for row in rows], device=device)


def epoch(pairs: list[Pair], budget: int, device: str) -> Iterator[Batch]:
    """Similar lengths together, and about `budget` real target tokens in each batch."""
    order = sorted(pairs, key=lambda p: (max(len(p[0]), len(p[1]) - 1), len(p[1]), random.random()))
    groups: list[list[Pair]] = []
    filled = budget
    for pair in order:
        if filled + len(pair[1]) - 1 > budget:
            groups.append([])
            filled = 0
        groups[-1].append(pair)
        filled += len(pair[1]) - 1
    random.shuffle(groups)
    for group in groups:
        sources, targets = zip(*group, strict=True)
        real_tokens = sum(len(source) + len(target) - 1 for source, target in group)
        yield Batch(padded(sources, device), padded(targets, device), real_tokens)
