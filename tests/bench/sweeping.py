#!/usr/bin/env python3
"""Prints the milliseconds for each variant that a sweep takes, at several counts of variants.

Each variant is one step of a very small model, so the time is that of the sweep's own work. It is linear if
a column does not grow. The last column is one job of a variant alone, as a task of a job array runs it.
A quick run:

  tests/bench/sweeping.py --variants 10 100
"""

import itertools
import shutil
import tempfile
import time
from pathlib import Path

from workbench import Words, describe_cpu, execute, make_parser, print_table

SMALL = "--model.layers 1 --model.d-model 8 --model.heads 1 --model.d-ff 8 --train.batch-tokens 20"
SMALL += " --train.steps 1 --train.precision fp32 --valid.bleu false --device cpu --threads 1"


def milliseconds(command: Words) -> float:
    start = time.monotonic()
    execute(command)
    return 1000 * (time.monotonic() - start)


def prepare(heddle: Path, folder: Path) -> Path:
    text = folder / "text"
    text.write_text("".join(" ".join(words) + "\n" for words in itertools.permutations("abcd")))
    sides = ["--train-src", text, "--train-tgt", text, "--hold-out", 4, "--vocab-size", 300]
    execute([heddle, "prepare", *sides, "--out", folder / "data"])
    return folder / "data"


def measure(heddle: Path, data: Path, count: int) -> list[str]:
    out = data.parent / f"sweep-{count}"
    settings = ["--data", data, *SMALL.split()]
    seeds = ",".join(map(str, range(1, count + 1)))
    sweep = [heddle, "sweep", *settings, "--vary", f"train.seed={seeds}", "--out", out]
    each = [milliseconds([*sweep, *more]) / count for more in (["--dry-run"], [], [])]
    shutil.rmtree(out / "seed=1")
    task = milliseconds([heddle, "train", *settings, "--out", out / "seed=1"])
    return [f"{count:,}", *(f"{number:.1f}" for number in [*each, task])]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--variants", type=int, nargs="+", default=[10, 100, 1000], help="%(default)s")
    options = parser.parse_args()
    print(describe_cpu(), flush=True)
    with tempfile.TemporaryDirectory() as name:
        data = prepare(options.heddle, Path(name))
        rows = [measure(options.heddle, data, count) for count in options.variants]
    print_table(["variants", "--dry-run", "training", "the same again", "one task"], rows)


if __name__ == "__main__":
    main()
