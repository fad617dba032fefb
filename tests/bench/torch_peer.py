#!/usr/bin/env python3
"""The paper's Transformer as a careful PyTorch user would train it: the baseline to beat. Or an LSTM.

It uses length-sorted token batches, fused QKV, scaled_dot_product_attention, fused Adam, bf16 autocast and,
with --compile, torch.compile. Each line that it prints is a JSON object. The jobs:

  bench   real source + target tokens per second over --steps
  curve   validation loss against seconds of training, for --minutes

  torch_peer.py bench --size base --corpus toy-ende --vocab 37000 --batch-tokens 2048 --compile
  torch_peer.py curve --size tiny --form .lc.norm.tok --pieces DATA/vocabulary.model --minutes 20

It needs torch and sentencepiece.
"""

import argparse
import ctypes
import fcntl
import json
import os
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch
from peer_corpus import PAD, Batch, Corpus, Vocabulary, epoch, learn_pieces
from peer_lstm import Recurrent
from peer_model import Transformer
from recipe import read_recipe
from torch._dynamo.utils import calculate_time_spent
from workbench import add_corpora

Rows = Iterator[dict[str, float]]


class Trainer:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.steps = options, 0
        changes = {name: getattr(options, name) for name in ("batch_tokens", "learning_rate", "warmup")}
        self.recipe = replace(read_recipe(options.size), **{k: v for k, v in changes.items() if v})
        self.corpus = Corpus(options.corpora / options.corpus, options.form)
        pieces = options.pieces.read_bytes() if options.pieces else learn_pieces(self.corpus, options.vocab)
        self.vocabulary = Vocabulary(pieces)
        self.pairs = self.vocabulary.pairs(self.corpus, "train")
        self.model: torch.nn.Module = (
            Transformer(self.recipe, self.vocabulary.size)
            if self.recipe.block == "transformer"
            else Recurrent(self.recipe, self.vocabulary.size, options.packed)
        ).to(options.device)
        self.loss = torch.compile(self.model, dynamic=True) if options.compile else self.model
        self.adam = torch.optim.Adam(self.model.parameters(), betas=(0.9, 0.98), eps=1e-9, fused=True)

    def batches(self) -> Iterator[Batch]:
        while True:
            yield from epoch(self.pairs, self.recipe.batch_tokens, self.options.device)

    def step(self, batch: Batch) -> torch.Tensor:
        self.steps += 1
        progress = self.steps / self.recipe.warmup
        self.adam.param_groups[0]["lr"] = self.recipe.learning_rate * min(progress, progress**-0.5)
        with torch.autocast(self.options.device, torch.bfloat16, enabled=self.options.precision == "bf16"):
            loss: torch.Tensor = self.loss(batch.source, batch.target)
        torch.autograd.backward(loss)
        self.adam.step()
        self.adam.zero_grad()
        return loss.detach()


def clock() -> float:
    """In seconds. It stands still while torch.compile works, which a new shape can make it do at any step."""
    return time.perf_counter() - calculate_time_spent()["total_wall_time"]


def warm_up(options: argparse.Namespace, steps: Callable[[], object]) -> None:
    """Runs the steps, so that neither torch.compile nor a library meets a new shape on the clock.

    With --turn it compiles beside other peers, and then has the machine to itself until it exits.
    """
    if options.turn:
        lock = os.open(options.turn, os.O_RDONLY)
        if options.compile:
            fcntl.flock(lock, fcntl.LOCK_SH)
            steps()
            torch.cuda.empty_cache()
        fcntl.flock(lock, fcntl.LOCK_EX)
    steps()


def bench(trainer: Trainer, options: argparse.Namespace) -> Rows:
    timed = list(islice(trainer.batches(), options.steps))
    warm_up(options, lambda: [trainer.step(batch).item() for batch in timed])
    start = clock()
    for batch in timed:
        loss = trainer.step(batch)
    loss.item()
    seconds = clock() - start
    real = sum(batch.real_tokens for batch in timed)
    slots = sum(batch.source.numel() + batch.target[:, 1:].numel() for batch in timed)
    yield {"tokens_per_second": round(real / seconds), "padding": round(1 - real / slots, 3)}


@torch.no_grad()
def nll(model: torch.nn.Module, batches: Sequence[Batch]) -> float:
    """Unsmoothed nats per target token, EOS included, as heddle's `valid_nll` is."""
    model.eval()
    counts = [int((batch.target[:, 1:] != PAD).sum()) for batch in batches]
    means = [float(model(batch.source, batch.target)) for batch in batches]
    model.train()
    return sum(mean * count for mean, count in zip(means, counts, strict=True)) / sum(counts)


def curve(trainer: Trainer, options: argparse.Namespace) -> Rows:
    """Validation is off the clock."""
    pairs = trainer.vocabulary.pairs(trainer.corpus, "val")
    validation = list(epoch(pairs, trainer.recipe.batch_tokens, options.device))
    batches, seconds, budget = trainer.batches(), 0.0, 60 * options.minutes
    while seconds < budget:
        start = clock()
        trainer.step(next(batches)).item()
        seconds += clock() - start
        if trainer.steps % options.valid_every == 0 or seconds >= budget:
            yield {"step": trainer.steps, "seconds": seconds, "valid_nll": nll(trainer.model, validation)}


JOBS = {"bench": bench, "curve": curve}


def add_mode(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="bf16")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--turn", type=Path, help="a file to lock, among peers that share a machine")


def start_torch() -> None:
    random.seed(1)
    torch.manual_seed(1)
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    torch.set_flush_denormal(True)
    # glibc must not hand large tensors back to the kernel each step, as it does not for tcmalloc's users.
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument(
        "--size",
        choices=["tiny", "base", "big", "rnn", "rnn-attention"],
        default="base",
        help="a file of configs/",
    )
    add_corpora(parser)
    parser.add_argument("--corpus", default="multi30k", help="%(default)s")
    parser.add_argument("--form", default="", help=".lc.norm.tok for Multi30k's tokenised files")
    parser.add_argument("--vocab", type=int, default=10_000, help="pieces to learn: %(default)s")
    parser.add_argument("--pieces", type=Path, help="or a SentencePiece model to take")
    parser.add_argument("--batch-tokens", type=int, help="target tokens in a step, if not the config's")
    parser.add_argument("--peak-lr", type=float, dest="learning_rate", help="if not the config's")
    parser.add_argument("--warmup", type=int, help="if not the config's")
    add_mode(parser)
    parser.add_argument("--packed", action="store_true", help="give nn.LSTM packed sequences")
    parser.add_argument("--steps", type=int, default=12, help="of bench: %(default)s")
    parser.add_argument("--minutes", type=float, default=20, help="of curve: %(default)s")
    parser.add_argument("--valid-every", type=int, default=50, help="steps, in curve: %(default)s")
    options = parser.parse_args()
    start_torch()

    trainer = Trainer(options)
    facts = {
        "torch": torch.__version__,
        "threads": torch.get_num_threads(),
        "parameters": sum(parameter.numel() for parameter in trainer.model.parameters()),
        "source_tokens": sum(len(source) for source, _ in trainer.pairs),
        "target_tokens": sum(len(target) - 1 for _, target in trainer.pairs),
    }
    print(json.dumps(facts), flush=True)
    for row in JOBS[options.job](trainer, options):
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
