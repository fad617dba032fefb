#!/usr/bin/env python3
"""Runs a small model on up to 64 ranks.

files  counts a resumed job's opens and reads on 4, 16 and 64 ranks, and times it with 1 ms added to each
hosts  trains on 16 test hosts as 4 x 4 x 4 and as data 64, loses a host, and resumes on 48 ranks; it fails
       unless every step follows one process. It needs root, and `launch/setup --cluster`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from workbench import (
    ROOT,
    TEST_CLUSTER,
    Bench,
    Hosts,
    Layout,
    execute,
    make_parser,
    print_table,
    started_hosts,
)

MODEL = "--model.layers 2 --model.d-model 64 --model.heads 4 --model.d-ff 128 --train.batch-tokens 2048"
RECIPE = (
    "--config tiny --device cpu --threads 1 --train.precision fp32 --train.warmup 10 --checkpoint.average 1"
)
RANKS_PER_HOST = 4


def count_calls(bench: Bench, sizes: list[int]) -> None:
    rows = []
    log = bench.folder.parent / "calls"
    for ranks in sizes:
        layout, seconds = Layout(data=ranks), []
        bench.train("--train.steps", 2, layout=layout)
        for last, delay in ((4, 0), (6, 1000)):
            log.unlink(missing_ok=True)
            counted = f"COUNTED={bench.folder} {log} {delay}"
            wrapper = ["env", f"LD_PRELOAD={ROOT}/build/tests/libcounted_calls.so", counted]
            seconds.append(
                bench.train("--train.steps", last, layout=layout, resume=True, wrapper=wrapper).seconds
            )
        calls = Counter(log.read_text().splitlines())

        def counts(call: str, part: str, calls: Counter[str] = calls) -> list[int]:
            return [
                n
                for line, n in calls.items()
                if line.startswith(call) and part in line and line.endswith(".h5")
            ]

        totals = [
            sum(counts(call, part)) for part in ("/train-", "/checkpoints/") for call in ("open", "read")
        ]
        most = max(counts("open", "/checkpoints/"))
        rows.append([ranks, *totals, most, sum(calls.values()), *(f"{s:.1f}" for s in seconds)])
    heading = [
        "ranks",
        "pairs: opens",
        "reads",
        "checkpoints: opens",
        "reads",
        "most opens of one",
        "all calls",
    ]
    print_table([*heading, "seconds", "with 1 ms"], rows)


def lose_a_host(bench: Bench, hosts: Hosts, cluster: Path, flags: list[object]) -> None:
    """Once the job has saved again. Its last step is never reached."""
    saved = set(os.listdir(bench.run_folder / "checkpoints"))
    command = [bench.heddle, "train", *bench.settings, *flags, "--out", bench.run_folder]
    with (bench.folder / "lost.log").open("w") as log:
        job = subprocess.Popen(
            [str(word) for word in (*hosts.launcher(64), *command)], stdout=log, stderr=log
        )
    while not any(
        name.startswith("step-") for name in set(os.listdir(bench.run_folder / "checkpoints")) - saved
    ):
        if job.poll() is not None:
            sys.exit((bench.folder / "lost.log").read_text())
        time.sleep(0.05)
    execute([TEST_CLUSTER, "kill-node", cluster, 16])
    began = time.perf_counter()
    status = job.wait(timeout=120)
    print(
        f"without its 16th host, the job ended with status {status} after {time.perf_counter() - began:.0f} s"
    )
    if status == 0:
        sys.exit("it should have failed")
    # The run's status counts as a live job's for a minute, where it names another host.
    os.utime(bench.run_folder / "status.json", (0, 0))


def follow_one_process(bench: Bench) -> None:
    with started_hosts(16, ranks_per_host=RANKS_PER_HOST) as hosts:
        assert hosts.cluster is not None
        bench.train("--train.steps", 2, layout=Layout(4, 4, 4), hosts=hosts)
        bench.train("--train.steps", 4, layout=Layout(data=64), hosts=hosts, resume=True)
        lose_a_host(
            bench, hosts, hosts.cluster, ["--train.steps=1000", "--checkpoint.every=1", "--parallel.zero=3"]
        )
        last = len((bench.run_folder / "metrics.jsonl").read_text().splitlines()) + 2
        split = bench.train("--train.steps", last, layout=Layout(data=48), hosts=hosts, resume=True)
    alone = bench.train("--train.steps", last)
    for key, tolerance in {"loss": 1e-4, "grad_norm": 1e-3}.items():
        error = max(
            abs(found[key] / due[key] - 1) for found, due in zip(split.steps, alone.steps, strict=True)
        )
        print(f"over {last} steps, {key} is within {error:.1e} of one process's")
        if error > tolerance:
            sys.exit(f"that is more than {tolerance}")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("part", choices=["files", "hosts"])
    parser.add_argument("--ranks", type=json.loads, default=[4, 16, 64], help="for files: %(default)s")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "job"
        folder.mkdir()
        pairs = folder.parent / "pairs.tsv"
        pairs.write_text(
            execute(["awk", "-v", "count=20000", "-f", ROOT / "launch/quickstart_corpus.awk"]).out
        )
        execute(
            [options.heddle, "prepare", "--train-pairs", pairs, "--vocab-size", 400, "--out", folder / "data"]
        )
        bench = Bench(
            options.heddle.resolve(), folder, ["--data", folder / "data", *RECIPE.split(), *MODEL.split()]
        )
        if options.part == "files":
            count_calls(bench, options.ranks)
        else:
            follow_one_process(bench)


if __name__ == "__main__":
    main()
