#!/usr/bin/env python3
"""Trains `tiny` on Multi30k with heddle and then with the PyTorch peer, and plots loss against time.

Time counts training steps only: not start-up, compilation or validation. Each side's curve is kept in
--results and the plot shows all that are there, so the sides can run apart. against_peer.py finds the peer's
best precision, and whether compiling helps it.

  launch/setup --benchmarks
  build/oracles/bin/python tests/bench/learning_curve.py --train peer --peer-precision bf16 --compile
  build/oracles/bin/python tests/bench/learning_curve.py --train heddle
  build/oracles/bin/python tests/bench/learning_curve.py --train    # only plots
"""

import argparse
import hashlib
import json
import sys
from dataclasses import asdict
from pathlib import Path

from curves import Curve, Points, plot, points_of, report
from recipe import CONFIGS, read_recipe
from workbench import (
    ROOT,
    TORCH_PEER,
    Bench,
    TorchMode,
    add_corpora,
    describe_cpu,
    execute,
    make_parser,
    prepared,
)

SIZE, CORPUS, FORM, VOCABULARY = "tiny", "multi30k", ".lc.norm.tok", 10_000
STOPPED = 75  # heddle's exit status when its time budget is spent


def train_heddle(bench: Bench, options: argparse.Namespace) -> tuple[str, Points]:
    """A time budget also counts validation, and ends without one. A second job makes up for both."""
    budget = 60 * options.minutes
    steps = bench.train("--train.steps", 10**9, "--train.time-budget", f"{budget}s", status=STOPPED).steps
    last = max(len(steps) + 1, round(len(steps) * budget / sum(step["seconds"] for step in steps)))
    steps = bench.train("--train.steps", last, "--train.time-budget", 0, resume=True).steps
    return f"heddle ({bench.resolved('train', 'precision')})", points_of(steps)


def train_peer(bench: Bench, options: argparse.Namespace) -> tuple[str, Points]:
    mode = TorchMode(options.peer_precision, options.compile)
    command = [
        sys.executable,
        TORCH_PEER,
        "curve",
        "--size",
        SIZE,
        *mode.flags(),
        "--pieces",
        bench.vocabulary_file,
    ]
    command += ["--corpora", options.corpora, "--corpus", CORPUS, "--form", FORM]
    command += ["--minutes", options.minutes, "--valid-every", options.valid_every]
    return str(mode), [json.loads(line) for line in execute(command).out.splitlines() if "valid_nll" in line]


TRAINERS = {"heddle": train_heddle, "peer": train_peer}


def train(options: argparse.Namespace) -> None:
    settings = ["--config", CONFIGS / f"{SIZE}.ini", "--device", "cpu", "--valid.every", options.valid_every]
    settings += ["--checkpoint.every", 0, "--checkpoint.average", 1]
    corpus = options.corpora / CORPUS
    options.results.mkdir(parents=True, exist_ok=True)
    with prepared(options.heddle, corpus, VOCABULARY, settings, f"train{FORM}", f"val{FORM}") as bench:
        conditions = {
            "cpu": describe_cpu(),
            "vocabulary": hashlib.sha256(bench.vocabulary_file.read_bytes()).hexdigest()[:16],
            **asdict(read_recipe(SIZE)),
        }
        for side in options.train:
            print(f"{side} trains for {options.minutes:g} minutes", flush=True)
            curve = Curve(*TRAINERS[side](bench, options), conditions)
            (options.results / f"{side}.json").write_text(json.dumps(asdict(curve)))


def main() -> None:
    parser = make_parser(__doc__)
    add_corpora(parser)
    parser.add_argument("--train", nargs="*", choices=TRAINERS, default=list(TRAINERS), help="both")
    parser.add_argument("--minutes", type=float, default=20, help="for each side: %(default)s")
    parser.add_argument("--valid-every", type=int, default=50, help="steps: %(default)s")
    parser.add_argument("--peer-precision", choices=["fp32", "bf16"], default="fp32", help="%(default)s")
    parser.add_argument("--compile", action="store_true", help="run the peer under torch.compile")
    parser.add_argument("--results", type=Path, default=ROOT / "build/learning-curve", help="a folder")
    parser.add_argument("--plot", type=Path, help="by default, learning-curve.svg in that folder")
    options = parser.parse_args()
    if options.minutes <= 0 or options.valid_every <= 0:
        parser.error("--minutes and --valid-every must be above 0")

    if options.train:
        train(options)
    files = {side: options.results / f"{side}.json" for side in TRAINERS}
    curves = {side: Curve(**json.loads(file.read_text())) for side, file in files.items() if file.is_file()}
    if not curves:
        sys.exit(f"there are no curves in {options.results}; give --train a side")
    report(list(curves.values()))
    path = options.plot or options.results / "learning-curve.svg"
    plot(list(curves.values()), path)
    print(f"\nthe plot is {path}")


if __name__ == "__main__":
    main()
