#!/usr/bin/env python3
"""Times two ranks of one thread against one, and how much of a slow link's cost overlap hides.

It needs root, and `launch/setup --cluster`. A quick run:

  tests/bench/scaling.py --config tiny --vocab-size 2000 --batch-tokens 1024 --turns 1
"""

from statistics import median

from workbench import TWO_RANKS, Bench, Layout, median_ratio, print_table, sized_parser, toy_ende, two_hosts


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


def compare_overlap(bench: Bench, turns: int, rate: str) -> None:
    fast: dict[str, list[float]] = {"false": [], "true": []}
    slow: dict[str, list[float]] = {"false": [], "true": []}
    with two_hosts() as unlimited, two_hosts(rate) as limited:
        for _ in range(turns):
            for overlap in fast:
                for hosts, seconds in ((unlimited, fast), (limited, slow)):
                    run = bench.train("--parallel.overlap", overlap, layout=Layout(data=2), hosts=hosts)
                    seconds[overlap].append(run.seconds_per_step)
    added = {overlap: [s - f for s, f in zip(slow[overlap], fast[overlap], strict=True)] for overlap in fast}
    rows = [
        [f"overlap {overlap}", *(f"{median(seconds[overlap]):.3f}" for seconds in (fast, slow, added))]
        for overlap in fast
    ]
    print_table(["data 2 on two hosts, s/step", "no limit", rate, "added"], rows)
    if min(added["false"]) > 0:
        removed = 1 - median_ratio(added["true"], added["false"])
        print(f"\noverlap removes {removed:.0%} of the time that the link adds")
    else:
        print("\nin some turn the link added no time, so there is no share to give; lower --rate")


def main() -> None:
    parser = sized_parser(__doc__, config="base", batch_tokens=8192, steps=3)
    parser.add_argument("--turns", type=int, default=3, help="%(default)s")
    parser.add_argument("--rate", default="1gbit", help="of the slow link: %(default)s")
    parser.add_argument(
        "--only", choices=["layouts", "overlap"], help="one of the two tables; layouts needs no root"
    )
    options = parser.parse_args()
    with toy_ende(options, "--threads", 1) as bench:
        if options.only != "overlap":
            compare_layouts(bench, options.turns)
        if options.only != "layouts":
            compare_overlap(bench, options.turns, options.rate)


if __name__ == "__main__":
    main()
