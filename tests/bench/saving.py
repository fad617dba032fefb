#!/usr/bin/env python3
"""Prints what a checkpoint costs training, when it is written in the background and when it blocks.

The pause is the one that heddle logs. The cost is seen from outside: the time between the lines of
metrics.jsonl around a save, beyond that of as many steps with none. It includes the cores that the writing
takes from training. A quick try:

  tests/bench/saving.py --config tiny --vocab-size 2000 --turns 1
"""

import re
import shutil
import statistics
import subprocess
import sys
import time

from workbench import Bench, median_ratio, print_table, sized_parser, toy_ende


def pause_and_cost(bench: Bench, background: bool, steps: int) -> tuple[float, float]:
    shutil.rmtree(bench.run_folder, ignore_errors=True)
    flags = ["--checkpoint.every", steps // 2, "--checkpoint.background", background, "--train.log-every", 1]
    words = [bench.heddle, "train", *bench.settings, *flags, "--out", bench.run_folder]
    shown, pauses, log = {}, [], ""
    with subprocess.Popen([str(word) for word in words], stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or []:
            log += line
            if found := re.match(r"step (\d+)/", line):
                shown[int(found[1])] = time.monotonic()
            if found := re.search(r"paused ([\d.]+) s", line):
                pauses.append(float(found[1]))
    if process.returncode != 0:
        sys.exit(log)
    saved = steps // 2
    usual = (shown[saved] - shown[1]) / (saved - 1)
    return pauses[0], shown[2 * saved - 1] - shown[saved] - (saved - 1) * usual


def main() -> None:
    parser = sized_parser(__doc__, config="base", batch_tokens=512, steps=12)
    parser.add_argument("--turns", type=int, default=5, help="%(default)s")
    options = parser.parse_args()
    if options.steps < 4:
        sys.exit("--steps must be at least 4")
    found: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
    with toy_ende(options) as bench:
        for _ in range(options.turns):
            for background, turns in found.items():
                turns.append(pause_and_cost(bench, background, options.steps))
    rows = []
    for part, name in enumerate(["pause", "cost"]):
        blocking, behind = ([turn[part] for turn in turns] for turns in found.values())
        medians = [statistics.median(blocking), statistics.median(behind), median_ratio(behind, blocking)]
        rows.append([name, *(f"{median:.3f}" for median in medians)])
    print_table(["seconds", "blocking", "background", "ratio"], rows)


if __name__ == "__main__":
    main()
