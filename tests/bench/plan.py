#!/usr/bin/env python3
"""Holds `heddle plan` against measured step times and peak memory, for ranks of one thread.

Each run follows a plan of its own, made under the same launcher. It needs root, and `launch/setup --cluster`.
A quick run:

  tests/bench/plan.py --config tiny --vocab-size 2000 --batch-tokens 1024 --turns 1
"""

import json
import sys
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

from workbench import (
    HERE,
    TWO_RANKS,
    Bench,
    Hosts,
    Layout,
    execute,
    median_ratio,
    print_table,
    sized_parser,
    started_hosts,
    toy_ende,
)


@dataclass
class Figure:
    """One quantity, in each turn."""

    planned: list[float] = field(default_factory=list)
    measured: list[float] = field(default_factory=list)

    def add(self, planned: float, measured: float) -> None:
        self.planned.append(planned)
        self.measured.append(measured)

    def cells(self) -> list[str]:
        error = median_ratio(self.planned, self.measured) - 1
        return [f"{median(self.planned):.3f}", f"{median(self.measured):.3f}", f"{error:+.0%}"]


class Contest:
    """Layouts of the same ranks on the same hosts."""

    def __init__(self, hosts: Hosts, layouts: list[Layout]) -> None:
        self.hosts, self.layouts = hosts, layouts
        self.seconds = {layout: Figure() for layout in layouts}
        self.gigabytes = {layout: Figure() for layout in layouts}
        self.first_choices: Counter[Layout] = Counter()

    def plan(self, bench: Bench) -> dict[Layout, dict[str, float]]:
        """The best first."""
        ranks = self.layouts[0].ranks
        command = [bench.heddle, "plan", *bench.settings, "--ranks", ranks, "--json"]
        plans: dict[Layout, dict[str, float]] = {}
        for entry in json.loads(execute(command, self.hosts.launcher(ranks)).out)["layouts"]:
            plans.setdefault(Layout(entry["data"], entry["tensor"], entry["pipeline"]), entry)
        if set(plans) != set(self.layouts):
            sys.exit(
                f"for {ranks} ranks the plan offers {[str(layout) for layout in plans]}, and not every layout"
            )
        return plans

    def take_turn(self, bench: Bench) -> None:
        for layout in self.layouts:
            plans = self.plan(bench)
            run = bench.train(layout=layout, hosts=self.hosts)
            self.first_choices[next(iter(plans))] += 1
            self.seconds[layout].add(plans[layout]["seconds_per_step"], run.seconds_per_step)
            self.gigabytes[layout].add(plans[layout]["bytes_per_rank"] * 1e-9, run.peak_gigabytes)

    def rows(self) -> list[list[str]]:
        return [
            [f"{self.hosts.name}: {layout}", *self.seconds[layout].cells(), *self.gigabytes[layout].cells()]
            for layout in self.layouts
        ]

    def verdicts(self) -> list[list[object]]:
        measured = {layout: figure.measured for layout, figure in self.seconds.items()}
        fastest = min(measured, key=lambda layout: median(measured[layout]))
        return [
            [
                self.hosts.name,
                choice,
                f"{times} of {self.first_choices.total()}",
                fastest,
                f"{median_ratio(measured[choice], measured[fastest]) - 1:+.0%}",
            ]
            for choice, times in self.first_choices.most_common()
        ]


def main() -> None:
    parser = sized_parser(__doc__, config="base", batch_tokens=4096, steps=3)
    parser.add_argument("--turns", type=int, default=3, help="%(default)s")
    parser.add_argument("--rate", default="1gbit", help="of the link: %(default)s")
    options = parser.parse_args()
    with toy_ende(options, "--threads", 1) as bench, started_hosts(2, options.rate) as linked:
        contests = [Contest(HERE, [Layout()]), Contest(HERE, TWO_RANKS), Contest(linked, TWO_RANKS)]
        for _ in range(options.turns):
            for contest in contests:
                contest.take_turn(bench)
    print_table(
        ["layout", "s/step planned", "measured", "error", "GB planned", "measured", "error"],
        [row for contest in contests for row in contest.rows()],
    )
    print_table(
        ["two ranks", "first choice", "in plans", "fastest", "slower by"],
        [row for contest in contests[1:] for row in contest.verdicts()],
    )


if __name__ == "__main__":
    main()
