#!/usr/bin/env python3
"""Prints what a checkpoint costs training, when it is written in the background and when it blocks.

The pause is the one that heddle logs. The cost is seen from outside: the time from the log's line of the
saved step to that of the last but one, beyond the same in a run with no save. It includes the cores that the
writing takes from training. A quick run:

  tests/bench/saving.py --config tiny --vocab-size 2000 --turns 1
"""

import re
import shutil
import statistics
import subprocess
import sys
import time

from workbench import Bench, median_ratio, print_table, sized_parser, toy_ende


def pause_and_span(bench: Bench, steps: int, every: int, background: bool) -> tuple[float, float]:
    shutil.rmtree(bench.run_folder, ignore_errors=True)
    flags = ["--checkpoint.every", every, "--checkpoint.background", background, "--train.log-every", 1]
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
    return sum(pauses), shown[steps - 1] - shown[steps // 2]


def main() -> None:
    parser = sized_parser(__doc__, config="base", batch_tokens=512, steps=8)
    parser.add_argument("--turns", type=int, default=3, help="%(default)s")
    options = parser.parse_args()
    if options.steps < 4 or options.steps % 2:
        sys.exit("--steps must be even, and at least 4")
    found: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
    with toy_ende(options) as bench:
        for _ in range(options.turns):
            _, plain = pause_and_span(bench, options.steps, 0, False)
            for background, turns in found.items():
                pause, span = pause_and_span(bench, options.steps, options.steps // 2, background)
                turns.append((pause, span - plain))
    rows = []
    for part, name in enumerate(["pause", "cost"]):
        blocking, behind = ([turn[part] for turn in turns] for turns in found.values())
        medians = [statistics.median(blocking), statistics.median(behind), median_ratio(behind, blocking)]
        rows.append([name, *(f"{median:.3f}" for median in medians)])
    print_table(["seconds", "blocking", "background", "ratio"], rows)


if __name__ == "__main__":
    main()
