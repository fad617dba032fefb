#!/usr/bin/env python3
"""Plots validation loss against time on Kyoto's Japanese-English pairs, for configs/kyoto.ini and for Adam.

Both learning rates decay to zero, so compare where the curves end. The two runs take turns, and time counts
training steps only.

  launch/setup --benchmarks
  build/oracles/bin/python tests/bench/kyoto_recipes.py --plot docs/kyoto-recipes.svg
"""

from dataclasses import dataclass, replace
from pathlib import Path

from curves import Curve, plot, points_of, report
from workbench import ROOT, Bench, Words, add_corpora, make_parser, prepared

# The best of the trials with the paper's blocks.
ADAM = [
    "--config=tiny",
    "--model.dropout=0",
    "--train.batch-tokens=2048",
    "--train.schedule=linear",
    "--train.warmup=300",
    "--train.learning-rate=0.004",
    "--train.weight-decay=0.05",
]


@dataclass
class Side:
    name: str
    bench: Bench
    flags: Words
    steps: int

    def train_to(self, share: float) -> Curve:
        """Goes on with its run, which validates where it stops."""
        budget = ["--train.steps", round(share * self.steps), "--train.decay-steps", self.steps]
        return Curve(self.name, points_of(self.bench.train(*self.flags, *budget, resume=True).steps), {})


def main() -> None:
    parser = make_parser(__doc__)
    add_corpora(parser)
    parser.add_argument("--steps", type=int, default=1300, help="of configs/kyoto.ini: %(default)s")
    parser.add_argument("--adam-steps", type=int, default=2700, help="%(default)s")
    parser.add_argument("--turns", type=int, default=10, help="%(default)s")
    parser.add_argument("--plot", type=Path, default=ROOT / "build/kyoto-recipes.svg")
    options = parser.parse_args()
    settings = ["--device=cpu", "--valid.every=0"]
    with prepared(options.heddle, options.corpora / "kyoto", 8000, settings, valid="valid") as bench:
        other = replace(bench, folder=bench.folder / "adam")
        sides = [
            Side("--config kyoto", bench, ["--config=kyoto"], options.steps),
            Side("Adam and the paper's blocks", other, ADAM, options.adam_steps),
        ]
        for turn in range(1, options.turns + 1):
            curves = [side.train_to(turn / options.turns) for side in sides]
    report(curves)
    plot(curves, options.plot)


if __name__ == "__main__":
    main()
