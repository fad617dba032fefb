#!/usr/bin/env python3
"""Trains with heddle and with the PyTorch peer in turns, and prints real source + target tokens per second.

Run it with a Python that has torch and sentencepiece, such as the one from `launch/setup --oracles`:

  build/oracles/bin/python tests/bench/against_peer.py tiny
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
UNTIMED_STEPS = 2


@dataclass
class Workload:
    corpus: str
    vocabulary: int
    batch_tokens: int
    steps: int


WORKLOADS = {
    "tiny": Workload("multi30k", 10_000, 4096, 12),
    "base": Workload("toy-ende", 37_000, 2048, 4),
    "big": Workload("toy-ende", 37_000, 2048, 2),
}


@dataclass
class Turn:
    tokens_per_second: float
    peak_gigabytes: float

    def __str__(self) -> str:
        return f"{self.tokens_per_second:9,.0f} tokens/s {self.peak_gigabytes:5.2f} GB"


def execute(*command: object) -> tuple[str, float]:
    """The last line that the command prints, and its peak resident memory in GB."""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        text = output.read()
    if status != 0:
        sys.exit(f"{command[0]} failed:\n{text}")
    return next(
        (line for line in reversed(text.splitlines()) if line.startswith("{")), ""
    ), usage.ru_maxrss * 1024e-9


class Contest:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.work = WORKLOADS[options.size]
        self.work.batch_tokens = options.batch_tokens or self.work.batch_tokens
        self.work.steps = options.steps or self.work.steps
        corpus = options.peer.resolve().parents[1] / "data" / self.work.corpus
        files = ["--train-src", corpus / "train.en.gz", "--train-tgt", corpus / "train.de.gz"]
        execute(
            options.heddle, "prepare", *files, "--vocab-size", self.work.vocabulary, "--out", folder / "data"
        )

    def heddle(self) -> Turn:
        run = self.folder / "run"
        shutil.rmtree(run, ignore_errors=True)
        command = [
            self.options.heddle,
            "train",
            "--config",
            self.options.size,
            "--device",
            self.options.device,
        ]
        command += [
            "--data",
            self.folder / "data",
            "--out",
            run,
            "--train.batch-tokens",
            self.work.batch_tokens,
        ]
        _, peak = execute(*command, "--train.steps", UNTIMED_STEPS + self.work.steps)
        steps = [
            json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()[UNTIMED_STEPS:]
        ]
        tokens = sum(step["src_tokens"] + step["tgt_tokens"] for step in steps)
        return Turn(tokens / sum(step["seconds"] for step in steps), peak)

    def peer(self, precision: str, steps: int) -> Turn:
        command = [sys.executable, self.options.peer, "bench", "--size", self.options.size, "--steps", steps]
        command += ["--corpus", self.work.corpus, "--vocab", self.work.vocabulary, "--precision", precision]
        command += ["--batch-tokens", self.work.batch_tokens, "--device", self.options.device]
        result, peak = execute(*command, *["--compile"] * self.options.compile)
        return Turn(json.loads(result)["tokens_per_second"], peak)

    def faster_precision(self) -> str:
        trials = {name: self.peer(name, max(1, self.work.steps // 4)) for name in ("fp32", "bf16")}
        for name, trial in trials.items():
            print(f"trial of the peer in {name}: {trial}", flush=True)
        return max(trials, key=lambda name: trials[name].tokens_per_second)


def describe_cpu() -> str:
    facts = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", facts)
    bf16 = "with" if re.search(r"\b(avx512_bf16|amx_bf16)\b", facts) else "without"
    return f"{name[1] if name else 'a CPU'}, {len(os.sched_getaffinity(0))} cores, {bf16} native bf16"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("size", choices=WORKLOADS)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--steps", type=int, help="timed steps in a turn")
    parser.add_argument("--batch-tokens", type=int, help="target tokens in a step")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compile", action="store_true", help="run the peer under torch.compile")
    parser.add_argument(
        "--peer-precision", choices=["fp32", "bf16"], help="by default, the faster in a trial"
    )
    parser.add_argument("--peer", type=Path, default=ROOT.parent / "shared/peer/torch_peer.py")
    parser.add_argument("--heddle", type=Path, default=ROOT / "build/heddle")
    options = parser.parse_args()
    if not options.peer.is_file():
        parser.error(f"there is no peer at {options.peer}; give --peer")

    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(options, Path(folder))
        print(f"{describe_cpu()}\n{options.size} on {options.device}: {contest.work}", flush=True)
        precision = options.peer_precision or contest.faster_precision()
        turns = []
        for _ in range(options.turns):
            ours, theirs = contest.heddle(), contest.peer(precision, contest.work.steps)
            turns.append((ours.tokens_per_second, theirs.tokens_per_second))
            print(f"heddle {ours}   peer {theirs}   ratio {turns[-1][0] / turns[-1][1]:.2f}", flush=True)

    our_rate, their_rate = (statistics.median(rates) for rates in zip(*turns, strict=True))
    ratio = statistics.median(mine / other for mine, other in turns)
    print(f"medians: heddle {our_rate:,.0f}, the peer in {precision} {their_rate:,.0f}, ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
