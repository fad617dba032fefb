#!/usr/bin/env python3
"""Kills a random rank of one run again and again, and checks that nothing is lost.

The kills come at random times, or as a save, a clean-up or model.h5 begins, and the layout changes now and
then. After each, every checkpoint must be whole, the newest and the milestones must still be there, and the
next job must resume from the newest. At the end the run must have the bits of one that went through the same
layouts and was never killed. The seed fixes the choices, though not the machine's timing.
"""

import argparse
import ctypes
import json
import os
import random
import re
import select
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

MILESTONES = 50
CONFIG = f"""
[model]
layers = 2
d-model = 48
heads = 3
d-ff = 101
[train]
batch-tokens = 200
micro-batch-tokens = 60
warmup = 50
learning-rate = 0.002
[valid]
every = 7
[checkpoint]
every = 3
keep = 1
average = 3
milestone-every = {MILESTONES}
[machine]
device = cpu
threads = 1
"""

Layout = tuple[int, int, int]  # data, pipeline, tensor
LAYOUTS: list[Layout] = [(1, 1, 1), (2, 1, 1), (1, 2, 1), (1, 1, 2), (1, 3, 1), (2, 1, 2)]

# The name that appears in the run as each of these begins, and for how many seconds a kill may then wait.
MOMENTS = {
    "start-up": ("", 0.5),
    "any time": ("step-", 0.2),
    "save": ("unfinished-", 0.04),
    "clean-up": ("removed-", 0.0),
    "model.h5": ("model.h5.unfinished-", 0.005),
}
ODDS = [1, 2, 3, 3, 1]
LONGEST_WAIT = 120


def require(holds: object, otherwise: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {otherwise}")


class Names:
    """The names that appear in some folders, through inotify: a clean-up is over too soon for polling."""

    CREATED_OR_MOVED_HERE = 0x100 | 0x80
    HEADER = struct.Struct("iIII")

    def __init__(self, *folders: Path) -> None:
        libc = ctypes.CDLL(None)
        self.descriptor: int = libc.inotify_init1(os.O_CLOEXEC)
        for folder in folders:
            watch = libc.inotify_add_watch(self.descriptor, bytes(folder), self.CREATED_OR_MOVED_HERE)
            require(watch >= 0, f"cannot watch {folder}")
        self.seen: list[str] = []

    def take(self, timeout: float) -> list[str]:
        if not select.select([self.descriptor], [], [], timeout)[0]:
            return []
        events, names = os.read(self.descriptor, 1 << 20), []
        while events:
            end = self.HEADER.size + self.HEADER.unpack_from(events)[3]
            names.append(events[self.HEADER.size : end].rstrip(b"\0").decode())
            events = events[end:]
        self.seen += names
        return names

    def finished_steps(self) -> set[int]:
        self.take(0)
        return {int(name[5:]) for name in self.seen if name.startswith("step-")}


class Soak:
    def __init__(self, heddle: Path, folder: Path, seed: int) -> None:
        self.heddle, self.folder, self.random = heddle, folder, random.Random(seed)
        self.run, self.log = folder / "run", folder / "log"
        (folder / "config.ini").write_text(CONFIG)
        self.prepare()
        (self.run / "checkpoints").mkdir(parents=True)
        self.names = Names(self.run, self.run / "checkpoints")
        self.newest = 0
        self.history: list[tuple[Layout, int]] = []  # each layout, and the step that it reached
        self.landed: Counter[str] = Counter()

    def call(self, *words: object) -> str:
        done = subprocess.run([str(word) for word in words], capture_output=True, text=True, check=False)
        require(done.returncode == 0, f"{words} gave {done.returncode}:\n{done.stderr}")
        return done.stdout

    def prepare(self) -> None:
        words = [a + b for a in "bdkmrst" for b in "aiu"]
        flags: list[object] = []
        for split, count in [("train", 1000), ("valid", 10)]:
            lines = [self.random.choices(words, k=self.random.randint(1, 9)) for _ in range(count)]
            for side, order in [("src", 1), ("tgt", -1)]:
                file = self.folder / f"{split}.{side}"
                file.write_text("".join(" ".join(line[::order]) + "\n" for line in lines))
                flags += [f"--{split}-{side}", file]
        self.call(self.heddle, "prepare", *flags, "--vocab-size", 300, "--out", self.folder / "data")

    def training(self, run: Path, layout: Layout, steps: int) -> list[str]:
        """Each rank leaves its process id in a file."""
        data, pipeline, tensor = layout
        mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        mpirun += ["--mca", "odls_base_sigkill_timeout", "0", "-np", str(data * pipeline * tensor)]
        naming = ["sh", "-c", 'echo $$ > "$0-$OMPI_COMM_WORLD_RANK"; exec "$@"', str(self.folder / "rank")]
        files = [f"--config={self.folder / 'config.ini'}", f"--data={self.folder / 'data'}", f"--out={run}"]
        flags = [f"--parallel.pipeline={pipeline}", f"--parallel.tensor={tensor}", f"--train.steps={steps}"]
        return [*mpirun, *naming, str(self.heddle), "train", *files, *flags]

    def ranks_of(self, layout: Layout) -> list[int]:
        """As descriptors, which never come to mean another process."""
        files = [self.folder / f"rank-{rank}" for rank in range(layout[0] * layout[1] * layout[2])]
        deadline = time.monotonic() + LONGEST_WAIT
        while not all(file.exists() and file.read_text().endswith("\n") for file in files):
            require(time.monotonic() < deadline, f"the ranks did not start:\n{self.log.read_text()}")
            time.sleep(0.002)
        ranks = [os.pidfd_open(int(file.read_text())) for file in files]
        for file in files:
            file.unlink()
        return ranks

    def kill_once(self, layout: Layout) -> bool:
        """Says whether the job was still there to be killed."""
        moment = self.random.choices(list(MOMENTS), ODDS)[0]
        opening, longest = MOMENTS[moment]
        delay, share = self.random.uniform(0, longest), self.random.random()
        to_come = 1 if moment == "model.h5" else self.random.randint(1, 3)
        steps = self.newest + (2 if moment == "model.h5" else 100_000)
        with self.log.open("w") as log:
            job = subprocess.Popen(
                self.training(self.run, layout, steps), stdin=subprocess.DEVNULL, stderr=log
            )
        try:
            ranks = self.ranks_of(layout)
            deadline = time.monotonic() + LONGEST_WAIT
            while opening and to_come > 0 and job.poll() is None:
                require(time.monotonic() < deadline, f"no {moment} came:\n{self.log.read_text()}")
                to_come -= sum(name.startswith(opening) for name in self.names.take(0.1))
            if delay:
                time.sleep(delay)
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(ranks[int(share * len(ranks))], signal.SIGKILL)
            status = job.wait(LONGEST_WAIT)
        finally:
            job.terminate()
        for rank in ranks:
            require(select.select([rank], [], [], LONGEST_WAIT)[0], "a rank outlived its job")
            os.close(rank)
        # mpirun may itself die of SIGPIPE over a rank that is killed as it starts, so its words count.
        said = self.log.read_text()
        killed = "signal 9" in said and "heddle: " not in said
        require(killed if status != 0 else moment == "model.h5", f"the job ended with {status}:\n{said}")
        self.check_what_is_left(layout)
        return status != 0

    def check_what_is_left(self, layout: Layout) -> None:
        log = self.log.read_text()
        warnings = re.findall(r"warning: (\S+)", log)
        too_young_to_average = ["checkpoint.average"] if self.newest < 6 else []
        require(warnings in ([], too_young_to_average), f"the job warned:\n{log}")
        if re.search(r"^step \d+/", log, re.MULTILINE):
            resumed = re.search(r"resuming from .*step-(\d+)", log)
            require((int(resumed[1]) if resumed else 0) == self.newest, f"not from {self.newest}:\n{log}")
        facts = json.loads(self.call(self.heddle, "inspect", self.run, "--verify", "--json"))
        require(facts["state"] != "running", "a killed job counts as running")
        finished = self.names.finished_steps()
        needed = {step for step in finished if step % MILESTONES == 0 or step == max(finished)}
        needed |= {facts["best"]["step"]} if "best" in facts else set()
        require(needed <= set(facts["checkpoints"]), f"only {facts['checkpoints']} are left of {needed}")
        self.reach(layout, max(finished, default=0))

        for moment in ("save", "clean-up", "model.h5"):
            left = [path for path in self.run.rglob(MOMENTS[moment][0] + "*") if path.name in self.names.seen]
            self.landed[moment] += bool(left)
        self.names.seen = [f"step-{step}" for step in finished]

    def reach(self, layout: Layout, step: int) -> None:
        if step == self.newest:
            return
        if self.history and self.history[-1][0] == layout:
            self.history.pop()
        self.history.append((layout, step))
        self.newest = step

    def finish(self, layout: Layout) -> None:
        self.reach(layout, self.newest + 5)
        self.call(*self.training(self.run, layout, self.newest))
        unbroken = self.folder / "unbroken"
        for stretch in self.history:
            self.call(*self.training(unbroken, *stretch))

        def curve(run: Path) -> list[tuple[int, float, float]]:
            lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
            return [(line["step"], line["loss"], line["grad_norm"]) for line in lines]

        require([step for step, *_ in curve(self.run)] == list(range(1, self.newest + 1)), "steps are amiss")
        require(curve(self.run) == curve(unbroken), "the losses differ from an unbroken run's")
        models = {(run / "model.h5").read_bytes() for run in (self.run, unbroken)}
        require(len(models) == 1, "model.h5 differs from an unbroken run's")
        leftovers = [*self.run.rglob("*unfinished-*"), *self.run.rglob("removed-*")]
        require(not leftovers, f"{leftovers} were never cleared")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--heddle", type=Path, default=Path(__file__).resolve().parents[2] / "build/heddle")
    parser.add_argument("--kills", type=int, default=200, help="%(default)s")
    parser.add_argument("--seed", type=int, default=1, help="%(default)s")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        soak = Soak(options.heddle.resolve(), Path(name), options.seed)
        layout, kills = LAYOUTS[1], 0
        while kills < options.kills:
            kills += soak.kill_once(layout)
            if soak.random.random() < 0.25:
                layout = soak.random.choice(LAYOUTS)
        soak.finish(layout)
    inside = ", ".join(f"{count} inside a {moment}" for moment, count in soak.landed.items())
    print(f"{kills} kills ({inside}); {soak.newest} steps on {len(soak.history)} layouts in turn; same bits")


if __name__ == "__main__":
    main()
