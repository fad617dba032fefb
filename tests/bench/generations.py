#!/usr/bin/env python3
"""The figures of docs/generations.md, from `heddle sweep --file generations` on Multi30k.

steps    the steps that give each model the same time on this CPU
results  trains the sweep in --out unless it is done, times sentences of several lengths, and plots

launch/setup --benchmarks
build/oracles/bin/python tests/bench/generations.py results --out generations --plot docs/generations.svg
"""

import json
import random
import re
import shutil
import statistics
from itertools import accumulate
from pathlib import Path

import matplotlib.pyplot as plt
import sentencepiece
from curves import COLOURS, set_style, style_axes
from workbench import (
    Bench,
    add_corpora,
    execute,
    make_parser,
    median_ratio,
    prepared,
    print_table,
    texts,
    written,
)

MODELS = ["rnn", "rnn-attention", "transformer"]
LENGTHS = [8, 16, 32, 64, 128, 256, 512]
UNTIMED_STEPS = 2
TURNS = 3

Curves = dict[str, list[tuple[float, float]]]  # for each model


def steps_of(run: Path) -> list[dict[str, float]]:
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def one_turn(bench: Bench, data: Path, steps: int) -> dict[str, list[dict[str, float]]]:
    """Each model's timed steps."""
    shutil.rmtree(bench.run_folder, ignore_errors=True)
    brief = ["--train.steps", UNTIMED_STEPS + steps, "--valid.bleu=false", "--out", bench.run_folder]
    execute([bench.heddle, "sweep", "--file=generations", "--data", data, *brief])
    return {model: steps_of(bench.run_folder / model)[UNTIMED_STEPS:] for model in MODELS}


def print_steps(bench: Bench, minutes: float) -> None:
    turns = [one_turn(bench, bench.data, 25) for _ in range(2 * TURNS)]
    seconds = {
        model: [statistics.mean(step["seconds"] for step in turn[model]) for turn in turns]
        for model in MODELS
    }
    last = seconds[MODELS[-1]]
    steps = 60 * minutes / statistics.median(last)
    print_table(
        ["", "steps"], [[model, round(steps * median_ratio(last, seconds[model]))] for model in MODELS]
    )


def data_of_length(bench: Bench, length: int) -> Path:
    """Pairs of random words with so many tokens on each side, EOS included."""
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(bench.vocabulary_file))
    words = [word for word in pieces.decode([[i] for i in range(len(pieces))]) if word.isalpha()]
    words = [word for word in words if len(pieces.encode(word)) == 1]
    generator, data = random.Random(1), bench.folder / f"length-{length}"
    command: list[object] = [
        bench.heddle,
        "prepare",
        "--vocab",
        bench.vocabulary_file,
        "--max-length",
        length,
    ]
    for side in ("src", "tgt"):
        lines = [" ".join(generator.choices(words, k=length - 1)) for _ in range(32768 // length)]
        command += [f"--train-{side}", written(bench.folder / side, lines)]
    execute([*command, "--out", data])
    return data


def speed_by_length(bench: Bench) -> Curves:
    """In thousands of target tokens a second: the median of the turns, each of which takes every length."""
    datasets = {length: data_of_length(bench, length) for length in LENGTHS}
    turns = [{length: one_turn(bench, data, 5) for length, data in datasets.items()} for _ in range(TURNS)]

    def speed(steps: list[dict[str, float]]) -> float:
        return sum(step["tgt_tokens"] for step in steps) / sum(step["seconds"] for step in steps) / 1000

    return {
        model: [(n, statistics.median(speed(turn[n][model]) for turn in turns)) for n in LENGTHS]
        for model in MODELS
    }


def bleu_by_time(run: Path) -> list[tuple[float, float]]:
    steps = steps_of(run)
    times = accumulate(step["seconds"] / 60 for step in steps)
    return [
        (minutes, step["valid_bleu"])
        for step, minutes in zip(steps, times, strict=True)
        if "valid_bleu" in step
    ]


def table_in(report: str, section: str) -> list[list[str]]:
    """The text of each cell, with the headings first."""
    table = report.split(f'<section id="{section}">')[1].split("</table>")[0]
    rows = [re.findall(r"<t[dh] .*?>(.*?)</t[dh]>", row) for row in table.split("<tr>")[1:]]
    return [[re.sub(r"<.*?>", "", cell.replace("<br>", ", ")) for cell in row] for row in rows]


def bleu_by_length(table: list[list[str]]) -> Curves:
    """Against the number of the bucket."""
    return {row[0]: list(enumerate(map(float, row[1:-2]))) for row in table[1:]}


def test_bleu(bench: Bench, run: Path, corpus: Path) -> float:
    sources, references = texts(corpus, "test_2016_flickr")
    output = bench.folder / "test.out"
    execute([bench.heddle, "translate", run, "--input", sources, "--output", output])
    return float(
        json.loads(execute([bench.heddle, "bleu", output, "--ref", references, "--json"]).out)["bleu"]
    )


def plot(by_time: Curves, lengths: list[list[str]], speeds: Curves, path: Path) -> None:
    set_style()
    figure, panels = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
    for axes, curves in zip(panels, [by_time, bleu_by_length(lengths), speeds], strict=True):
        for model, colour, style in zip(MODELS, COLOURS, [":o", "--s", "-^"], strict=True):
            axes.plot(*zip(*curves[model], strict=True), style, color=colour, linewidth=2, label=model)
        style_axes(axes)
        axes.set_ylim(bottom=0)
    panels[0].set(xlabel="minutes of training", ylabel="validation BLEU", xlim=0)
    panels[0].legend(frameon=False, labelcolor="linecolor")
    buckets = [heading.split(",")[0] for heading in lengths[0][1:-2]]
    panels[1].set_xticks(range(len(buckets)), buckets)
    panels[1].set(xlabel="words in the source", ylabel="validation BLEU")
    panels[2].set(xlabel="tokens in a sentence", ylabel="thousands of target tokens a second", xscale="log")
    panels[2].set_xticks(LENGTHS, list(map(str, LENGTHS)))
    panels[2].minorticks_off()
    figure.savefig(path, transparent=True, metadata={"Date": None})


def print_results(bench: Bench, corpus: Path, out: Path, path: Path) -> None:
    execute([bench.heddle, "sweep", "--file=generations", "--data", bench.data, "--out", out])
    speeds = speed_by_length(bench)
    print_table(
        ["tokens", *LENGTHS], [[model, *(f"{speed:.1f}" for _, speed in speeds[model])] for model in MODELS]
    )
    by_time = {model: bleu_by_time(out / model) for model in MODELS}
    rows = [
        [model, *(f"{x:.1f}" for x in (*by_time[model][-1], test_bleu(bench, out / model, corpus)))]
        for model in MODELS
    ]
    print_table(["", "minutes", "validation BLEU", "test BLEU"], rows)
    page = bench.folder / "report.html"
    execute([bench.heddle, "report", out, "--out", page])
    lengths, differences = (table_in(page.read_text(), name) for name in ("length", "differences"))
    for heading, *cells in (lengths, differences):
        print_table(heading, cells)
    plot(by_time, lengths, speeds, path)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("job", choices=["steps", "results"])
    add_corpora(parser)
    parser.add_argument("--minutes", type=float, default=10, help="for each model, in steps: %(default)s")
    parser.add_argument("--out", type=Path, default=Path("generations"), help="the sweep: %(default)s")
    parser.add_argument("--plot", type=Path, default=Path("generations.svg"), help="%(default)s")
    options = parser.parse_args()
    corpus = options.corpora / "multi30k"
    with prepared(options.heddle, corpus, 4000, [], valid="val") as bench:
        if options.job == "steps":
            print_steps(bench, options.minutes)
        else:
            print_results(bench, corpus, options.out, options.plot)


if __name__ == "__main__":
    main()
