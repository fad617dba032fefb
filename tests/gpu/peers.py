"""PyTorch's speed on the benchmark's workloads, by the peers of tests/bench.

Compiling takes minutes, so several peers do that at once, each under a shared lock on one file. Each then
takes the lock for itself, and is timed alone.
"""

import fcntl
import importlib.util
import json
import re
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial

from benchmark import Benchmark, Workload
from harness import Checks, Verdict

LEAST_RATIO = 1.3
# On Hopper PyTorch prefers cuDNN's attention, which is not always its fastest.
ATTENTION = {"its own attention": {"TORCH_CUDNN_SDPA_DEPRIORITIZED": "1"}, "its default attention": {}}

Result = dict[str, float]


class Peers:
    def __init__(self, benchmark: Benchmark, only: str) -> None:
        self.benchmark, self.lock_file = benchmark, benchmark.folder / "turn"
        modes = ["eager"] if benchmark.emulated else ["compiled", "eager"]
        every = {f"peer, {work}, {mode}": (work, mode) for mode in modes for work in benchmark.workloads}
        self.contests = {name: contest for name, contest in every.items() if re.search(only, name)}
        self.results: dict[str, dict[str, Future[Result]]] = {}  # by attention, and then by contest
        self.pool = ThreadPoolExecutor(len(every))

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Meanwhile the first peers compile, and none is timed. Memory holds those of one attention."""
        with self.lock_file.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            self.start(next(iter(ATTENTION)))
            yield

    def start(self, attention: str) -> None:
        self.results[attention] = {
            name: self.pool.submit(self.measure, work, mode, attention)
            for name, (work, mode) in self.contests.items()
        }

    def checks(self) -> Checks:
        return {name: partial(self.contest, name) for name in self.contests}

    def measure(self, work: Workload, mode: str, attention: str) -> Result:
        benchmark = self.benchmark
        if not all(importlib.util.find_spec(name) for name in ("torch", "sentencepiece")):
            raise Verdict("skip", "set PYTHON to one that has torch and sentencepiece")
        scripts, pieces = benchmark.packed / "tests/bench", benchmark.data_of(work) / "vocabulary.model"
        command: list[object] = [sys.executable, "-B"]
        if work.context:
            # 50,257 rounded up, as a careful user would, and heddle's micro-batches.
            command += [scripts / "decoder_peer.py", "--vocab", 50_304, "--micro-batch-tokens", 32_768]
        else:
            command += [scripts / "torch_peer.py", "bench", "--size", work.config, "--pieces", pieces]
            command += ["--corpora", benchmark.packed / "corpora", "--corpus", "toy-ende"]
        command += [
            "--batch-tokens",
            work.batch_tokens,
            "--steps",
            min(work.steps, 11),
            "--turn",
            self.lock_file,
        ]
        command += [
            "--device",
            "cpu" if benchmark.emulated else "cuda",
            *["--compile"] * (mode == "compiled"),
        ]
        result: Result = json.loads(
            benchmark.run(*command, env=ATTENTION[attention], limit=900).splitlines()[-1]
        )
        return result

    def contest(self, name: str) -> str:
        for attention in ATTENTION:
            if attention not in self.results:
                self.start(attention)
            wait(self.results[attention].values())
        futures = {attention: results[name] for attention, results in self.results.items()}
        measured = {
            attention: future.result() for attention, future in futures.items() if not future.exception()
        }
        if not measured:
            next(iter(futures.values())).result()
        attention, best = max(measured.items(), key=lambda item: item[1]["tokens_per_second"])
        ours, theirs = self.benchmark.throughput(self.contests[name][0]).both_sides, best["tokens_per_second"]
        detail = f"{ours / theirs:.2f} times: {ours:,.0f} against {theirs:,.0f} source and target tokens/s"
        detail += f", with {attention} and {best.get('padding', 0):.0%} padding"
        if len(measured) < len(ATTENTION):
            raise Verdict("no time", f"{detail}; the other attention was not timed")
        if ours < LEAST_RATIO * theirs:
            raise Verdict("slow", f"{detail}; the goal is {LEAST_RATIO}")
        return detail
