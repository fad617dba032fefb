#!/usr/bin/env python3
"""Trains a small model each way between Japanese and English on two ranks, with no flag for the language.

  tests/bench/kyoto.py OUT [--steps 2000]

It prepares Kyoto's articles, trains, translates and scores the test set, and draws OUT/report.html.
"""

import json
import time
from pathlib import Path

from workbench import HERE, Words, add_corpora, describe_cpu, execute, make_parser, print_table

TWO_RANKS = HERE.launcher(2)
RECIPE = [
    "--config=tiny",
    "--model.layers=2",
    "--model.norm=pre",
    "--model.dropout=0",
    "--train.batch-tokens=2048",
    "--train.warmup=200",
    "--train.schedule=linear",
    "--valid.metric=bleu",
    "--valid.beam=1",
]


def seconds_of(command: Words, launcher: Words = ()) -> str:
    began = time.monotonic()
    execute(command, launcher)
    return f"{time.monotonic() - began:.0f}"


def one_direction(heddle: Path, corpus: Path, out: Path, source: str, target: str, steps: int) -> Words:
    name = f"{source}-{target}"
    data, run, output = out / f"{name}.data", out / name, out / f"{name}.out"
    texts = [
        f"--{part}-{side}={corpus}/{part}.{language}.gz"
        for part in ("train", "valid")
        for side, language in (("src", source), ("tgt", target))
    ]
    test = corpus / f"test.{source}.gz"
    seconds = [
        seconds_of([heddle, "prepare", *texts, "--vocab-size=8000", "--out", data]),
        seconds_of(
            [heddle, "train", *RECIPE, "--train.steps", steps, "--data", data, "--out", run], TWO_RANKS
        ),
        seconds_of([heddle, "translate", run, "--input", test, "--output", output], TWO_RANKS),
    ]
    scoring = [heddle, "bleu", output, "--ref", corpus / f"test.{target}.gz", "--json"]
    scores = json.loads(execute(scoring).out)
    return [name, *seconds, f"{scores['bleu']:.1f}", f"{scores['chrf']:.1f}", scores["signature"]]


def main() -> None:
    parser = make_parser(__doc__)
    add_corpora(parser)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=2000, help="%(default)s")
    options = parser.parse_args()
    print(describe_cpu())
    rows = [
        one_direction(options.heddle, options.corpora / "kyoto", options.out, source, target, options.steps)
        for source, target in (("ja", "en"), ("en", "ja"))
    ]
    runs = [options.out / str(row[0]) for row in rows]
    execute([options.heddle, "report", *runs, "--out", options.out / "report.html"])
    print_table(["direction", "prepare s", "train s", "translate s", "BLEU", "chrF", "signature"], rows)


if __name__ == "__main__":
    main()
