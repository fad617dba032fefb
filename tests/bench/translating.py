"""Sentences a second of heddle translate and of CTranslate2 in fp32, with the same weights, beam and threads.

It trains the model for a few minutes, so that translations end as real ones do, exports it and converts it.
Each side is a whole process, from loading the model to the last line of text. CTranslate2 is tried with
several batch sizes and both ways of using its threads, and its fastest takes part in the turns.
"""

import argparse
import gzip
import os
import sys
import time
from pathlib import Path

from workbench import add_corpora, execute, make_parser, median_ratio, prepared, print_table

PEER = Path(__file__).with_name("ctranslate2_peer.py")


def read_options() -> argparse.Namespace:
    parser = make_parser(__doc__)
    parser.add_argument("--model", type=Path, help="a model or a run to take, in place of training one")
    parser.add_argument("--config", default="base", help="%(default)s")
    parser.add_argument("--vocab-size", type=int, default=37_000, help="%(default)s")
    parser.add_argument("--steps", type=int, default=200, help="of 512 target tokens: %(default)s")
    parser.add_argument("--sentences", type=int, default=400, help="of Multi30k's test set: %(default)s")
    parser.add_argument("--beam", type=int, default=4, help="%(default)s")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="%(default)s")
    parser.add_argument("--turns", type=int, default=3, help="%(default)s")
    add_corpora(parser)
    return parser.parse_args()


def timed(command: list[object]) -> tuple[float, list[str]]:
    """Sentences a second, and the translations."""
    began = time.perf_counter()
    lines = execute(command).out.splitlines()
    return len(lines) / (time.perf_counter() - began), lines


def main() -> None:
    options = read_options()
    corpus = options.corpora / "multi30k"
    recipe = ["--config", options.config, "--train.steps", options.steps, "--train.batch-tokens", 512]
    recipe += [
        "--train.warmup",
        100,
        "--train.learning-rate",
        2e-4,
        "--checkpoint.average",
        1,
        "--device",
        "cpu",
    ]
    with prepared(options.heddle, corpus, options.vocab_size, recipe) as bench:
        if not options.model:
            bench.train()
        model, exported, converted = (
            options.model or bench.run_folder,
            bench.folder / "hf",
            bench.folder / "ct2",
        )
        execute([bench.heddle, "export", model, "--out", exported])
        converter = Path(sys.executable).with_name("ct2-transformers-converter")
        execute([converter, "--model", exported, "--output_dir", converted])
        sources = gzip.decompress((corpus / "test_2016_flickr.en.gz").read_bytes()).splitlines(keepends=True)
        text = bench.folder / "sources"
        text.write_bytes(b"".join(sources[: options.sentences]))

        ours = [bench.heddle, "translate", model, "--input", text, "--device", "cpu"]
        ours += ["--beam", options.beam, "--threads", options.threads]
        peer = [sys.executable, PEER, converted, exported / "source.spm", text, options.beam]
        ways = [
            (tokens, workers, options.threads // workers)
            for tokens in (512, 2048)
            for workers in {1, options.threads}
        ]
        trials = {way: timed([*peer, *way])[0] for way in ways}
        print_table(
            ["CTranslate2's batch tokens, workers, threads in each", "sentences/s"],
            [[way, f"{throughput:.1f}"] for way, throughput in trials.items()],
        )

        sides = {"heddle": ours, "CTranslate2": [*peer, *max(ways, key=trials.__getitem__)]}
        turns = [{name: timed(command) for name, command in sides.items()} for _ in range(options.turns)]

    throughputs = {name: [turn[name][0] for turn in turns] for name in sides}
    lines = {name: turns[0][name][1] for name in sides}
    rows = [
        [
            name,
            ", ".join(f"{throughput:.1f}" for throughput in throughputs[name]),
            sum(len(line.split()) for line in lines[name]),
        ]
        for name in sides
    ]
    print_table(["", "sentences/s in each turn", "words written"], rows)
    print(f"\nheddle over CTranslate2: {median_ratio(*throughputs.values()):.2f}")
    print(f"{sum(map(str.__eq__, *lines.values()))} of {len(lines['heddle'])} translations are the same")


if __name__ == "__main__":
    main()
