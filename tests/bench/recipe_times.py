#!/usr/bin/env python3
"""Compares the training times of the Multi30k recipes, from a few steps of each in alternating rounds.

A whole run takes so long that a shared machine's speed changes more than these rounds let it.
"""

import statistics
from configparser import ConfigParser

from recipe import CONFIGS
from workbench import add_corpora, make_parser, median_ratio, prepared, print_table

# The first is what the others are compared with: Adam and the paper's blocks, regularised for this corpus.
RECIPES = {
    "tiny": ["--data.split-pieces=0.04", "--train.weight-decay=0.03", "--train.moving-average=0.999"],
    "multi30k-quick": [],
    "multi30k": [],
}


def steps_of(name: str) -> int:
    config = ConfigParser()
    config.read(CONFIGS / f"{name}.ini")
    return config.getint("train", "steps")


def main() -> None:
    parser = make_parser(__doc__)
    add_corpora(parser)
    parser.add_argument("--steps", type=int, default=30, help="in each round: %(default)s")
    parser.add_argument("--rounds", type=int, default=3, help="%(default)s")
    options = parser.parse_args()
    minutes: dict[str, list[float]] = {name: [] for name in RECIPES}
    corpus = options.corpora / "multi30k"
    settings = ["--device=cpu", "--train.steps", options.steps]
    with prepared(options.heddle, corpus, 10_000, settings, "train.lc.norm.tok") as bench:
        for _ in range(options.rounds):
            for name, flags in RECIPES.items():
                run = bench.train("--config", name, *flags)
                minutes[name].append(run.seconds_per_step * steps_of(name) / 60)
    rows = [
        [name, steps_of(name), f"{statistics.median(own):.0f}", f"{median_ratio(own, minutes['tiny']):.2f}"]
        for name, own in minutes.items()
    ]
    print_table(["config", "steps", "minutes", "ratio"], rows)


if __name__ == "__main__":
    main()
