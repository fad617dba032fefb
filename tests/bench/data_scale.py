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
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORDS = 2_000_000
ZIPF_EXPONENT = 1.3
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
            ranks = (random.zipf(ZIPF_EXPONENT, (len(lengths), 45)) % len(words)).tolist()
            for line, length in zip(ranks, lengths, strict=True):
                file.write(" ".join([words[rank] for rank in line[:length]]) + "\n")


@dataclass
class Cost:
    seconds_to_sign: float
    seconds: float
    peak_megabytes: float


def measure(command: list[object], sign: Path) -> Cost:
    """Runs the command, and watches for it to write to the file `sign`."""
    with tempfile.TemporaryFile("w+") as output:
        began = time.monotonic()
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output)
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if sign.exists() and sign.stat().st_size > 0:
                break
            time.sleep(0.002)
        signed = time.monotonic()
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            output.seek(0)
            sys.exit(f"{command[0]} failed:\n{output.read()}")
    return Cost(signed - began, time.monotonic() - began, usage.ru_maxrss * 1024e-6)


def figures(options: argparse.Namespace, pairs: int, folder: Path) -> dict[str, float]:
    source, target, data, run = (folder / name for name in ("source", "target", "data", "run"))
    # A child's peak memory starts from its parent's, so this process must stay small.
    with multiprocessing.Pool(2) as pool:
        pool.starmap(generate, [(source, pairs, "bdfgklmnprst"), (target, pairs, "chjlmnrstvwz")])
    command = [options.heddle, "prepare", "--train-src", source, "--train-tgt", target, "--out", data]
    preparing = measure([*command, "--vocab-size", options.vocab_size], data / ".unfinished/vocabulary.model")
    command = [options.heddle, "train", "--data", data, "--train.steps", options.steps, *TRAINING.split()]
    # The first run finds in the page cache only what preparing has left there.
    first, again = (measure([*command, "--out", run / name], run / name / "metrics.jsonl") for name in "12")
    return {
        "prepare, seconds": preparing.seconds,
        "  until the vocabulary is learned": preparing.seconds_to_sign,
        "  encoding": preparing.seconds - preparing.seconds_to_sign,
        "prepare, peak MB": preparing.peak_megabytes,
        "train, seconds to the first step": first.seconds_to_sign,
        "  in a second run": again.seconds_to_sign,
        "train, peak MB": first.peak_megabytes,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pairs", type=int, nargs="+", default=[450_000, 4_500_000])
    parser.add_argument("--vocab-size", type=int, default=8000)
    parser.add_argument("--steps", type=int, default=100, help="of training")
    parser.add_argument("--folder", type=Path, help="for the files; by default, the temporary one")
    parser.add_argument("--heddle", type=Path, default=ROOT / "build/heddle")
    options = parser.parse_args()

    columns = []
    for pairs in options.pairs:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            columns.append({"pairs": pairs, **figures(options, pairs, Path(folder))})
    for name in columns[0]:
        cells = "".join(f"{column[name]:14,.2f}" for column in columns)
        print(f"{name:<34}{cells}{columns[-1][name] / columns[0][name]:8.2f} times")


if __name__ == "__main__":
    main()
