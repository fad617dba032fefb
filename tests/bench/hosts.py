#!/usr/bin/env python3
"""Trains over two test hosts, with tensor 2 inside each and pipeline 2 between them, and resumes as data 2.

Fails unless every step matches one process in fp32. It needs root, and `launch/setup --cluster`. A quick run:

  tests/bench/hosts.py --config tiny --vocab-size 2000
"""

import sys

from workbench import Hosts, Layout, execute, print_table, sized_parser, started_hosts, toy_ende

FIRST, SECOND = Layout(tensor=2, pipeline=2), Layout(data=2)
TOLERANCES = {"loss": 1e-4, "grad_norm": 1e-3}
# In the paper's warm-up the first steps barely move the weights, so wrong updates would not show.
QUICK_START = ["--train.warmup", 10, "--train.learning-rate", 1e-4]


def check_placement(hosts: Hosts) -> None:
    """Tensor neighbours are adjacent ranks, so the first two must share a host."""
    where = execute(["sh", "-c", "echo $OMPI_COMM_WORLD_RANK:$(hostname)"], hosts.launcher(FIRST.ranks))
    if sorted(where.out.split()) != ["0:node1", "1:node1", "2:node2", "3:node2"]:
        sys.exit(f"mpirun does not put a stage on each host:\n{where.out}")


def main() -> None:
    options = sized_parser(__doc__, config="big", batch_tokens=512, steps=5).parse_args()
    first_steps = (options.steps + 1) // 2
    with toy_ende(options, "--train.precision", "fp32", *QUICK_START) as bench, started_hosts() as hosts:
        check_placement(hosts)
        alone = bench.train()
        begun = bench.train("--threads", 1, "--train.steps", first_steps, layout=FIRST, hosts=hosts)
        split = bench.train("--threads", 1, layout=SECOND, hosts=hosts, resume=True)
    if split.steps[:first_steps] != begun.steps:
        sys.exit("the second layout started afresh, and did not resume")

    rows, matches = [], True
    for found, expected in zip(split.steps, alone.steps, strict=True):
        row = [FIRST if found["step"] <= first_steps else SECOND, found["step"]]
        for key, tolerance in TOLERANCES.items():
            error = abs(found[key] / expected[key] - 1)
            matches &= error <= tolerance
            row += [f"{found[key]:.6f}", f"{error:.1e}"]
        rows.append(row)
    print_table(["on two hosts", "step", "loss", "off by", "grad_norm", "off by"], rows)
    if not matches:
        sys.exit(f"the run differs from one process by more than {TOLERANCES}")
    print(f"\nevery step matches one process, within {TOLERANCES}")


if __name__ == "__main__":
    main()
