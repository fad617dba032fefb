"""What the benchmarks share: their options and data, running heddle here or on test hosts, and tables."""

import argparse
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from configparser import ConfigParser
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PEAK_MEMORY = ROOT / "tests/bench/peak_memory.py"
TORCH_PEER = ROOT / "tests/bench/torch_peer.py"
DECODER_PEER = ROOT / "tests/bench/decoder_peer.py"
TRANSFORMERS_PEER = ROOT / "tests/bench/transformers_peer.py"
TEST_CLUSTER = ROOT / "tests/cluster/test-cluster"
CPU_FACTS = Path("/proc/cpuinfo")

Words = Sequence[object]


@dataclass(frozen=True)
class Layout:
    data: int = 1
    tensor: int = 1
    pipeline: int = 1

    @property
    def ranks(self) -> int:
        return self.data * self.tensor * self.pipeline

    def flags(self) -> list[str]:
        return [f"--parallel.{axis}={size}" for axis, size in asdict(self).items()]

    def __str__(self) -> str:
        return " x ".join(f"{axis} {size}" for axis, size in asdict(self).items() if size > 1) or "one rank"


TWO_RANKS = [Layout(data=2), Layout(tensor=2), Layout(pipeline=2)]


@dataclass(frozen=True)
class TorchMode:
    precision: str
    compiled: bool
    packed: bool = False  # the sequences that nn.LSTM is given

    def flags(self) -> list[str]:
        return ["--precision", self.precision] + ["--compile"] * self.compiled + ["--packed"] * self.packed

    def __str__(self) -> str:
        how = "compiled" if self.compiled else "eager"
        return f"PyTorch ({self.precision}, {how}{', packed' * self.packed})"


@dataclass
class Speed:
    tokens_per_second: float  # real ones, source + target
    peak_gigabytes: float = 0

    def __truediv__(self, other: "Speed") -> float:
        return self.tokens_per_second / other.tokens_per_second

    def __str__(self) -> str:
        memory = f", {self.peak_gigabytes:.2f} GB" if self.peak_gigabytes else ""
        return f"{self.tokens_per_second:,.0f} tokens/s{memory}"


@dataclass
class Finished:
    out: str
    peak_gigabytes: float  # resident, of the largest rank


def execute(command: Words, launcher: Words = (), status: int = 0) -> Finished:
    """Ends the benchmark on another exit status. Output goes to files: a lost rank can hold a pipe open."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = [str(word) for word in (*launcher, sys.executable, PEAK_MEMORY, folder, *command)]
        with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
            process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True
            )
        try:
            process.wait()
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
                process.wait()
        if process.returncode != status:
            sys.exit(f"{' '.join(map(str, [*launcher, *command]))} failed:\n{(folder / 'err').read_text()}")
        peak = max(int(file.read_text()) for file in folder.glob("peak-*"))
        return Finished((folder / "out").read_text(), peak * 1e-9)


def timed(command: Words) -> tuple[float, str]:
    """Its seconds and its output."""
    began = time.perf_counter()
    output = execute(command).out
    return time.perf_counter() - began, output


@dataclass
class Outcome:
    result: Any
    seconds: float
    working_seconds: float  # without starting and loading


def run_transformers(*arguments: object) -> Outcome:
    """With as many threads as heddle takes: one for each core that this process may use."""
    threads = f"OMP_NUM_THREADS={len(os.sched_getaffinity(0))}"
    seconds, output = timed(["env", threads, sys.executable, TRANSFORMERS_PEER, *arguments])
    answer = json.loads(output)
    return Outcome(answer["result"], seconds, answer["seconds"])


def written(path: Path, lines: Sequence[str]) -> Path:
    path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    return path


@dataclass(frozen=True)
class Hosts:
    """This host or, given the folder of a test cluster, its nodes."""

    name: str = "shared memory"
    cluster: Path | None = None
    ranks_per_host: int = 0  # 0 for half of them

    def launcher(self, ranks: int) -> Words:
        """The ranks fill one node after another."""
        mpirun = [ROOT / "tests/support/any-mpirun", "-np", ranks]
        if self.cluster is None:
            return mpirun if ranks > 1 else []
        each = self.ranks_per_host or ranks // 2
        nodes = ",".join(f"node{number + 1}:{each}" for number in range(ranks // each))
        return [TEST_CLUSTER, "run", self.cluster, *mpirun, "--host", nodes, "--map-by", "slot:oversubscribe"]


HERE = Hosts()


@contextmanager
def started_hosts(count: int = 2, rate: str | None = None, ranks_per_host: int = 0) -> Iterator[Hosts]:
    """A test cluster whose links carry at most `rate`, such as 1gbit. It is always stopped."""
    # The cluster's sockets need a short path, which TMPDIR may not be. If it fails, its logs stay there.
    folder = Path(tempfile.mkdtemp(prefix="heddle-cluster-", dir="/tmp"))
    try:
        execute([TEST_CLUSTER, "up", folder, count, *([rate] if rate else [])])
        yield Hosts(f"{count} hosts, {rate or 'no limit'}", folder, ranks_per_host)
    finally:
        execute([TEST_CLUSTER, "down", folder])
    shutil.rmtree(folder)


@dataclass
class Run:
    steps: list[dict[str, float]]  # the lines of metrics.jsonl
    peak_gigabytes: float
    seconds: float  # of the whole job

    @property
    def seconds_per_step(self) -> float:
        """The first step also warms up, and is left out."""
        return statistics.mean(step["seconds"] for step in self.steps[1:])


@dataclass
class Bench:
    heddle: Path
    folder: Path
    settings: Words  # for every run, and the dataset among them

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def vocabulary_file(self) -> Path:
        return self.data / "vocabulary.model"

    @property
    def run_folder(self) -> Path:
        return self.folder / "run"

    def train(
        self,
        *flags: object,
        layout: Layout | None = None,
        hosts: Hosts = HERE,
        resume: bool = False,
        status: int = 0,
        wrapper: Words = (),
    ) -> Run:
        """Each run replaces the one before, unless it resumes it."""
        layout = layout or Layout()
        if not resume:
            shutil.rmtree(self.run_folder, ignore_errors=True)
        command = [self.heddle, "train", *self.settings, *layout.flags(), *flags, "--out", self.run_folder]
        began = time.perf_counter()
        finished = execute([*wrapper, *command], hosts.launcher(layout.ranks), status)
        seconds = time.perf_counter() - began
        lines = (self.run_folder / "metrics.jsonl").read_text().splitlines()
        return Run([json.loads(line) for line in lines], finished.peak_gigabytes, seconds)

    def resolved(self, section: str, key: str) -> str:
        """A setting of the last run, as heddle chose it."""
        config = ConfigParser()
        config.read(self.run_folder / "config.ini")
        return config[section][key]


def inspect(heddle: Path, path: Path) -> Any:
    """What `heddle inspect` says of it."""
    return json.loads(execute([heddle, "inspect", path, "--json"]).out)


def texts(corpus: Path, name: str) -> tuple[Path, Path]:
    source, target = ("ja", "en") if corpus.name == "kyoto" else ("en", "de")
    return corpus / f"{name}.{source}.gz", corpus / f"{name}.{target}.gz"


@contextmanager
def prepared(
    heddle: Path,
    corpus: Path,
    vocabulary: int,
    settings: Words,
    train: str = "train",
    valid: str = "",
    context: int = 0,
) -> Iterator[Bench]:
    """Prepares a corpus in a folder under TMPDIR, which goes when the benchmark ends, however it does.

    With a `context`, it is the source side as one document, in parts of so many tokens.
    """
    source, target = texts(corpus, train)
    if not source.is_file():
        sys.exit(f"there is no corpus at {corpus}; see --help")
    files: list[object] = ["--train-src", source, "--train-tgt", target]
    if context:
        files = ["--train-text", source, "--documents=file", "--layout=false", f"--context={context}"]
    if valid:
        source, target = texts(corpus, valid)
        files += ["--valid-src", source, "--valid-tgt", target]
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    print(describe_cpu(), flush=True)
    with tempfile.TemporaryDirectory() as name:
        data = Path(name) / "data"
        execute([heddle, "prepare", *files, "--vocab-size", vocabulary, "--out", data])
        size = inspect(heddle, data)["vocabulary_size"]
        if size != vocabulary:
            sys.exit(f"{corpus} fills only {size} of the {vocabulary} tokens that were asked for")
        yield Bench(heddle.resolve(), Path(name), ["--data", data, *settings])


def make_parser(about: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--heddle", type=Path, default=ROOT / "build/heddle")
    return parser


def add_corpora(parser: argparse.ArgumentParser) -> None:
    about = "holds multi30k, toy-ende, kyoto, ntrex and sst2"
    parser.add_argument("--corpora", type=Path, default=ROOT.parent / "shared/data", help=about)


def sized_parser(about: str | None, config: str, batch_tokens: int, steps: int) -> argparse.ArgumentParser:
    """With the options that `toy_ende` reads."""
    parser = make_parser(about)
    parser.add_argument("--config", default=config, help="%(default)s")
    parser.add_argument("--vocab-size", type=int, default=37_000, help="%(default)s")
    parser.add_argument(
        "--batch-tokens", type=int, default=batch_tokens, help="target tokens in a step: %(default)s"
    )
    parser.add_argument("--steps", type=int, default=steps, help="in a run, the first included: %(default)s")
    add_corpora(parser)
    return parser


@contextmanager
def toy_ende(options: argparse.Namespace, *settings: object) -> Iterator[Bench]:
    """For runs on CPUs that keep one checkpoint, on sentences as long as the paper's."""
    if options.steps < 2:
        sys.exit("--steps must be at least 2")
    sizes = [
        "--config",
        options.config,
        "--train.batch-tokens",
        options.batch_tokens,
        "--train.steps",
        options.steps,
    ]
    fixed = ["--device", "cpu", "--checkpoint.keep", 1, "--checkpoint.average", 1]
    corpus = options.corpora / "toy-ende"
    with prepared(options.heddle, corpus, options.vocab_size, [*sizes, *fixed, *settings]) as bench:
        print(
            f"{options.config}, {options.vocab_size:,} tokens, {options.batch_tokens:,} target tokens a step",
            flush=True,
        )
        yield bench


def cpu_has(word: str) -> bool:
    return word in CPU_FACTS.read_text().split()


def has_bf16() -> bool:
    return cpu_has("avx512_bf16") or cpu_has("amx_bf16")


def describe_cpu() -> str:
    name = re.search(r"model name\s*: (.*)", CPU_FACTS.read_text())
    bf16 = "with" if has_bf16() else "without"
    return f"{name[1] if name else 'a CPU'}, {len(os.sched_getaffinity(0))} cores, {bf16} native bf16"


def median_ratio(above: Sequence[float], below: Sequence[float]) -> float:
    """A machine's speed drifts, so each ratio is taken within one turn."""
    return statistics.median(a / b for a, b in zip(above, below, strict=True))


def print_table(heading: Words, rows: Sequence[Words]) -> None:
    cells = [[str(cell) for cell in row] for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print()
    for first, *others in cells:
        print(first.ljust(widths[0]), *map(str.rjust, others, widths[1:]), sep="   ", flush=True)
