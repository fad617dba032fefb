#!/usr/bin/env python3
"""Measures how preparing and training scale with the corpus, on generated pairs of about WMT's length.

  build/oracles/bin/python tests/bench/data_scale.py

It needs numpy, and about 4 GB of disk under --folder for 4.5 million pairs.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORDS = 2_000_000
BLOCK_PAIRS = 10_000
# The model is as small as can be, so that the data's share of memory and time shows.
TRAINING = (
    "--device cpu --model.layers 1 --model.d-model 16 --model.heads 1 --model.d-ff 16 "
    "--train.batch-tokens 4096 --train.micro-batch-tokens 256"
)


def generate(path: Path, pairs: int, consonants: str) -> None:
    """Lines of 5 to 45 made-up words. Their frequencies follow Zipf's law, so new ones keep appearing."""
    import numpy as np

    syllables = [consonant + vowel for consonant in consonants for vowel in "aeiou"]
    words = list(syllables)
    for stem in words:
        if len(words) >= WORDS:
            break
        words.extend(stem + syllable for syllable in syllables)
    random = np.random.default_rng(list(consonants.encode()))
    with path.open("w") as file:
        for done in range(0, pairs, BLOCK_PAIRS):
            lengths = random.integers(5, 46, min(BLOCK_PAIRS, pairs - done))
            ranks = (WORDS ** random.random((len(lengths), 45))).astype(int).tolist()
            for line, length in zip(ranks, lengths, strict=True):
                file.write(" ".join([words[rank] for rank in line[:length]]) + "\n")


def measure(command: list[object], sign: Path | None = None) -> tuple[float, float]:
    """The seconds until the command ends or has written to `sign`, and its peak resident memory in MB."""
    with tempfile.TemporaryFile("w+") as output:
        began = time.monotonic()
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output)
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if sign and sign.exists() and sign.stat().st_size > 0:
                break
            time.sleep(0.002)
        seconds = time.monotonic() - began
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            output.seek(0)
            sys.exit(f"{command[0]} failed:\n{output.read()}")
    return seconds, usage.ru_maxrss * 1024e-6


def figures(options: argparse.Namespace, pairs: int, folder: Path) -> list[float]:
    source, target, data, run = (folder / name for name in ("source", "target", "data", "run"))
    # A child's peak memory starts from its parent's, so this process must stay small.
    with multiprocessing.Pool(2) as pool:
        pool.starmap(generate, [(source, pairs, "bdfgklmnprst"), (target, pairs, "chjlmnrstvwz")])
    texts = ["--train-src", source, "--train-tgt", target]
    preparing = measure(
        [options.heddle, "prepare", *texts, "--vocab-size", options.vocab_size, "--out", data]
    )
    training = [options.heddle, "train", "--data", data, "--out", run, "--train.steps", options.steps]
    return [*preparing, *measure([*training, *TRAINING.split()], run / "metrics.jsonl")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pairs", type=int, nargs="+", default=[450_000, 4_500_000])
    parser.add_argument("--vocab-size", type=int, default=8000)
    parser.add_argument("--steps", type=int, default=100, help="of training")
    parser.add_argument("--folder", type=Path, help="for the files; by default, the temporary one")
    parser.add_argument("--heddle", type=Path, default=ROOT / "build/heddle")
    options = parser.parse_args()

    def show(*cells: str) -> None:
        print("".join(f"{cell:>14}" for cell in cells), flush=True)

    show("pairs", "prepare s", "prepare MB", "first step s", "training MB")
    rows = []
    for pairs in options.pairs:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            rows.append(figures(options, pairs, Path(folder)))
        show(f"{pairs:,}", *(f"{figure:.2f}" for figure in rows[-1]))
    show("last / first", *(f"{last / first:.2f}" for first, last in zip(rows[0], rows[-1], strict=True)))


if __name__ == "__main__":
    main()
