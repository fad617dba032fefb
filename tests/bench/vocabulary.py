#!/usr/bin/env python3
"""Measures `prepare` on text without spaces, Kyoto's Japanese, beside as many bytes of its English.

  tests/bench/vocabulary.py [--megabytes 5 45] [--vocab-size 8000]

Times are CPU seconds on one thread. Learning is what `prepare --vocab-size` takes beyond `prepare --vocab`.
The tokens are those of a sentence of the test set, with EOS.
"""

import gzip
import resource
import tempfile
from dataclasses import dataclass
from pathlib import Path

from workbench import Words, add_corpora, describe_cpu, execute, inspect, make_parser, print_table


@dataclass(frozen=True)
class Cost:
    seconds: float
    learning_seconds: float
    peak_gigabytes: float
    tokens_per_sentence: float


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def prepare(heddle: Path, text: Path, vocabulary: Words, out: Path) -> tuple[float, float]:
    """Its CPU seconds and peak gigabytes."""
    before = cpu_seconds_of_children()
    finished = execute([heddle, "prepare", "--train-text", text, *vocabulary, "--threads", 1, "--out", out])
    return cpu_seconds_of_children() - before, finished.peak_gigabytes


def measure(heddle: Path, corpus: Path, language: str, megabytes: int, size: int) -> Cost:
    with tempfile.TemporaryDirectory() as name, gzip.open(corpus / f"train.{language}.gz") as whole:
        text, learned, taken, test = (Path(name, part) for part in ("text", "learned", "taken", "test"))
        text.write_bytes(whole.read(megabytes * 10**6) + whole.readline())
        seconds, peak = prepare(heddle, text, ["--vocab-size", size], learned)
        encoding_seconds, _ = prepare(heddle, text, ["--vocab", learned], taken)
        prepare(heddle, corpus / f"test.{language}.gz", ["--vocab", learned], test)
        facts = inspect(heddle, test)
    return Cost(seconds, seconds - encoding_seconds, peak, facts["tgt_tokens"] / facts["pairs"])


def main() -> None:
    parser = make_parser(__doc__)
    add_corpora(parser)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[5, 45], help="of each text")
    parser.add_argument("--vocab-size", type=int, default=8000)
    options = parser.parse_args()

    rows = []
    for megabytes in options.megabytes:
        costs = {
            language: measure(
                options.heddle, options.corpora / "kyoto", language, megabytes, options.vocab_size
            )
            for language in ("en", "ja")
        }
        for language, cost in costs.items():
            ratio = cost.learning_seconds / costs["en"].learning_seconds
            figures = (
                cost.seconds,
                cost.learning_seconds,
                ratio,
                cost.peak_gigabytes,
                cost.tokens_per_sentence,
            )
            rows.append([f"{language}, {megabytes} MB", *(f"{figure:.2f}" for figure in figures)])
    print(describe_cpu())
    print_table(["text", "prepare, s", "learning, s", "times English", "peak GB", "tokens a sentence"], rows)


if __name__ == "__main__":
    main()
