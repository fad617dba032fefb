#!/usr/bin/env python3
"""Times two ranks of one thread against one, ZeRO-3 against ZeRO-1, and a slow link with and without overlap.

It needs root, and `launch/setup --cluster`. A quick run:

  tests/bench/scaling.py --config tiny --vocab-size 2000 --batch-tokens 1024 --turns 1
"""

from statistics import median

from workbench import (
    TWO_RANKS,
    Bench,
    Layout,
    median_ratio,
    print_table,
    sized_parser,
    started_hosts,
    toy_ende,
)


def compare_layouts(bench: Bench, turns: int) -> None:
    seconds: dict[Layout, list[float]] = {layout: [] for layout in (Layout(), *TWO_RANKS)}
    for _ in range(turns):
        for layout, times in seconds.items():
            times.append(bench.train(layout=layout).seconds_per_step)
    rows = [
        [layout, f"{median(times):.3f}", f"{median_ratio(seconds[Layout()], times):.2f}"]
        for layout, times in seconds.items()
    ]
    print_table(["on shared memory", "s/step", "speed-up"], rows)


def compare_zero(bench: Bench, turns: int, replicas: int) -> None:
    seconds: dict[int, list[float]] = {1: [], 3: []}
    for _ in range(turns):
        for stage, times in seconds.items():
            times.append(bench.train("--parallel.zero", stage, layout=Layout(data=replicas)).seconds_per_step)
    rows = [
        [f"ZeRO-{n}", f"{median(s):.3f}", f"{median_ratio(seconds[1], s):.2f}"] for n, s in seconds.items()
    ]
    print_table([f"data {replicas} on shared memory", "s/step", "of ZeRO-1's speed"], rows)


def compare_overlap(bench: Bench, turns: int, rate: str, layout: Layout) -> None:
    fast: dict[str, list[float]] = {"false": [], "true": []}
    slow: dict[str, list[float]] = {"false": [], "true": []}
    with started_hosts() as unlimited, started_hosts(2, rate) as limited:
        for _ in range(turns):
            for overlap in fast:
                for hosts, seconds in ((unlimited, fast), (limited, slow)):
                    run = bench.train("--parallel.overlap", overlap, layout=layout, hosts=hosts)
                    seconds[overlap].append(run.seconds_per_step)
    added = {overlap: [s - f for s, f in zip(slow[overlap], fast[overlap], strict=True)] for overlap in fast}
    rows = [
        [f"overlap {overlap}", *(f"{median(seconds[overlap]):.3f}" for seconds in (fast, slow, added))]
        for overlap in fast
    ]
    print_table([f"{layout} on two hosts, s/step", "no limit", rate, "added"], rows)
    if min(added["false"]) > 0:
        removed = 1 - median_ratio(added["true"], added["false"])
        print(f"\noverlap removes {removed:.0%} of the time that the link adds")
    else:
        print("\nin some turn the link added no time, so there is no share to give; lower --rate")


def main() -> None:
    parser = sized_parser(__doc__, config="base", batch_tokens=8192, steps=3)
    parser.add_argument("--turns", type=int, default=3, help="%(default)s")
    parser.add_argument("--rate", default="1gbit", help="of the slow link: %(default)s")
    parser.add_argument("--replicas", type=int, default=2, help="for the table on ZeRO: %(default)s")
    tables = ["layouts", "zero", "data-overlap", "tensor-overlap"]
    parser.add_argument(
        "--only", choices=tables, nargs="+", default=tables, help="the first two need no root"
    )
    options = parser.parse_args()
    with toy_ende(options, "--threads", 1) as bench:
        if "layouts" in options.only:
            compare_layouts(bench, options.turns)
        if "zero" in options.only:
            compare_zero(bench, options.turns, options.replicas)
        for table, layout in (("data-overlap", Layout(data=2)), ("tensor-overlap", Layout(tensor=2))):
            if table in options.only:
                compare_overlap(bench, options.turns, options.rate, layout)


if __name__ == "__main__":
    main()
