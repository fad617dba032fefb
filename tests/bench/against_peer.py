#!/usr/bin/env python3
"""Trains with heddle and with the PyTorch peer in turns, and prints real source + target tokens per second.

Run it with a Python that has torch and sentencepiece, such as the one from `launch/setup --oracles`:

  build/oracles/bin/python tests/bench/against_peer.py tiny
"""

import argparse
import json
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from workbench import ROOT, Bench, execute, make_parser, median_ratio, prepared

UNTIMED_STEPS = 2


@dataclass
class Workload:
    corpus: str
    vocabulary: int
    batch_tokens: int
    steps: int


WORKLOADS = {
    "tiny": Workload("multi30k", 10_000, 4096, 12),
    "base": Workload("toy-ende", 37_000, 2048, 4),
    "big": Workload("toy-ende", 37_000, 2048, 2),
}


@dataclass
class Turn:
    tokens_per_second: float
    peak_gigabytes: float

    def __str__(self) -> str:
        return f"{self.tokens_per_second:9,.0f} tokens/s {self.peak_gigabytes:5.2f} GB"


@dataclass
class Contest:
    options: argparse.Namespace
    work: Workload
    bench: Bench

    def heddle(self) -> Turn:
        run = self.bench.train(
            "--train.batch-tokens", self.work.batch_tokens, "--train.steps", UNTIMED_STEPS + self.work.steps
        )
        steps = run.steps[UNTIMED_STEPS:]
        tokens = sum(step["src_tokens"] + step["tgt_tokens"] for step in steps)
        return Turn(tokens / sum(step["seconds"] for step in steps), run.peak_gigabytes)

    def peer(self, precision: str, steps: int) -> Turn:
        command = [sys.executable, self.options.peer, "bench", "--size", self.options.size, "--steps", steps]
        command += ["--corpus", self.work.corpus, "--vocab", self.work.vocabulary, "--precision", precision]
        command += ["--batch-tokens", self.work.batch_tokens, "--device", self.options.device]
        finished = execute(command + ["--compile"] * self.options.compile)
        result = next(line for line in reversed(finished.out.splitlines()) if line.startswith("{"))
        return Turn(json.loads(result)["tokens_per_second"], finished.peak_gigabytes)

    def faster_precision(self) -> str:
        trials = {name: self.peer(name, max(1, self.work.steps // 4)) for name in ("fp32", "bf16")}
        for name, trial in trials.items():
            print(f"trial of the peer in {name}: {trial}", flush=True)
        return max(trials, key=lambda name: trials[name].tokens_per_second)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("size", choices=WORKLOADS)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--steps", type=int, help="timed steps in a turn")
    parser.add_argument("--batch-tokens", type=int, help="target tokens in a step")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compile", action="store_true", help="run the peer under torch.compile")
    parser.add_argument(
        "--peer-precision", choices=["fp32", "bf16"], help="by default, the faster in a trial"
    )
    parser.add_argument("--peer", type=Path, default=ROOT.parent / "shared/peer/torch_peer.py")
    options = parser.parse_args()
    if not options.peer.is_file():
        parser.error(f"there is no peer at {options.peer}; give --peer")

    work = WORKLOADS[options.size]
    work.batch_tokens = options.batch_tokens or work.batch_tokens
    work.steps = options.steps or work.steps
    corpus = options.peer.resolve().parents[1] / "data" / work.corpus
    settings = ["--config", options.size, "--device", options.device]
    with prepared(options.heddle, corpus, work.vocabulary, settings) as bench:
        contest = Contest(options, work, bench)
        print(f"{options.size} on {options.device}: {work}", flush=True)
        precision = options.peer_precision or contest.faster_precision()
        turns = []
        for _ in range(options.turns):
            ours, theirs = contest.heddle(), contest.peer(precision, work.steps)
            turns.append((ours.tokens_per_second, theirs.tokens_per_second))
            print(f"heddle {ours}   peer {theirs}   ratio {turns[-1][0] / turns[-1][1]:.2f}", flush=True)

    our_rate, their_rate = (statistics.median(rates) for rates in zip(*turns, strict=True))
    ratio = median_ratio(*zip(*turns, strict=True))
    print(f"medians: heddle {our_rate:,.0f}, the peer in {precision} {their_rate:,.0f}, ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
