"""Small models on made-up text, and the CPU's runs of them that a GPU's are held against."""

import json
import random
import re
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Harness, require

# Heads of 32 features take the tensor-core kernels in bf16. The other sizes divide by nothing.
SMALL = """--model.d-model 64 --model.heads 2 --model.d-k 32 --model.d-v 32 --model.d-ff 101
--train.steps 10 --train.batch-tokens 200 --train.micro-batch-tokens 90 --train.warmup 4
--train.learning-rate 0.001 --threads 1"""

COMPARED = (("loss", "nll", "valid_nll"), ("grad_norm",))
# Relative, for each of those. Both precisions are held against the CPU's fp32.
TOLERANCES = {"fp32": (1e-4, 1e-3), "bf16": (1e-2, 5e-2)}

Steps = list[dict[str, float]]


@dataclass(frozen=True)
class Model:
    name: str
    data: str
    flags: str  # which override SMALL


TRANSLATOR = Model("translator", "pairs", "--config base --model.layers 2 --model.attention-dropout 0.1")


def read_metrics(run: Path) -> Steps:
    """Of the lines that are complete."""
    file = run / "metrics.jsonl"
    return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []


def passed(output: str) -> str:
    """From GoogleTest's output."""
    counts = re.findall(r"\[  PASSED  \] ([1-9]\d* tests?)", output)
    require(bool(counts), "no test ran")
    return str(counts[0])


class SmallRuns:
    def __init__(self, harness: Harness, folder: Path) -> None:
        self.run, self.folder = harness.run, folder
        self.locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)

    def once(self, name: str, make: Callable[[Path], object]) -> Path:
        path = self.folder / name
        with self.locks[path]:
            if not path.exists():
                make(path)
        return path

    def data(self, kind: str) -> Path:
        return self.once(
            kind, lambda out: self.run("heddle", "prepare", *self.write_text(kind), "--out", out)
        )

    def write_text(self, kind: str) -> list[object]:
        """Returns prepare's options. Every 20th line is longer than a tile of attention."""
        rng, flags = random.Random(1), list[object]()
        words = [first + second for first in "bdkmrst" for second in "aiu"]
        for part, count in (("train", 2000), ("valid", 8)):
            lines = [rng.choices(words, k=70 if i % 20 == 19 else rng.randint(1, 12)) for i in range(count)]
            forwards, backwards = ([" ".join(line[::order]) for line in lines] for order in (1, -1))
            labelled = ["text\tlabel", *(f"{line}\t{line[1]}" for line in forwards)]
            files = {"pairs": {"src": forwards, "tgt": backwards}, "labels": {"labelled": labelled}}
            for role, text in files.get(kind, {"text": forwards}).items():
                file = self.folder / f"{kind}-{part}-{role}.{'tsv' if kind == 'labels' else 'txt'}"
                file.write_text("".join(line + "\n" for line in text))
                flags += [f"--{part}-{role}", file]
        if kind == "documents":
            flags += ["--documents", "file", "--context", 600]
        return [*flags, "--vocab-size", 301]

    def training(self, model: Model, name: str, device: str, precision: str, *more: object) -> list[object]:
        words = [*SMALL.split(), *model.flags.split(), *map(str, more)]
        last_values = dict(zip(words[::2], words[1::2], strict=True))
        return [
            *(
                "heddle",
                "train",
                "--data",
                self.data(model.data),
                "--out",
                self.folder / name,
                "--device",
                device,
            ),
            *("--train.precision", precision, *(word for pair in last_values.items() for word in pair)),
        ]

    def reference(self, model: Model) -> Path:
        """The CPU's run in fp32."""
        name = f"{model.name}-cpu"
        return self.once(name, lambda _: self.run(*self.training(model, name, "cpu", "fp32")))

    def compare(self, model: Model, name: str, precision: str) -> str:
        pairs = list(zip(read_metrics(self.folder / name), read_metrics(self.reference(model)), strict=True))
        found = []
        for keys, tolerance in zip(COMPARED, TOLERANCES[precision], strict=True):
            errors = [abs(gpu[key] / cpu[key] - 1) for gpu, cpu in pairs for key in keys if key in cpu]
            found.append(f"{keys[0]} {max(errors):.0e}")
            require(
                all(error <= tolerance for error in errors), f"{precision}: {found[-1]}, over {tolerance:.0e}"
            )
        return f"{precision}: {', '.join(found)}"

    def require_same_bits(self, *names: str) -> None:
        first, second = (
            [(step["loss"], step["grad_norm"]) for step in read_metrics(self.folder / name)] for name in names
        )
        require(first == second, "the losses or the gradients' norms differ between two runs")
