"""The checks of several ranks: on one GPU through MPI, and over NCCL."""

import os
from collections.abc import Callable
from functools import partial

from harness import Checks, Verdict, require
from small_runs import TRANSLATOR, Model, SmallRuns, passed, read_metrics

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MUON = Model("Muon", "pairs", f"{TRANSLATOR.flags} --train.optimizer muon")

Launch = Callable[..., str]


class Groups:
    def __init__(self, runs: SmallRuns, gpus: list[str]) -> None:
        self.runs, self.run, self.gpus = runs, runs.run, gpus

    def on_one_gpu(self) -> Checks:
        launch = self.sharing
        return {
            "one GPU, groups of 4": partial(self.groups, launch, 4, "*/staged"),
            "one GPU, tensor 2 x pipeline 2": partial(self.layout, launch, TRANSLATOR, "bf16", 1, 2, 2),
            "one GPU, data 2 x pipeline 2, ZeRO-3": partial(
                self.layout, launch, TRANSLATOR, "fp32", 2, 1, 2, 3
            ),
            "one GPU, data 2 x tensor 2, Muon": partial(self.layout, launch, MUON, "fp32", 2, 2, 1),
        }

    def with_nccl(self) -> Checks:
        """Each must have the GPU to itself, since its kernels spin while they wait for another rank's."""
        launch = self.over_nccl
        return {
            "NCCL, group of 1": partial(self.groups, launch, 1, "-*/staged"),
            "NCCL, real groups": partial(self.groups, launch, max(2, len(self.gpus[:8])), "*/nccl"),
            "NCCL, data 2, Muon": partial(self.layout, launch, MUON, "bf16", 2, 1, 1),
            "NCCL, tensor 2 x pipeline 2": partial(self.layout, launch, TRANSLATOR, "fp32", 1, 2, 2),
            "NCCL, data 2, ZeRO-3": partial(self.layout, launch, TRANSLATOR, "bf16", 2, 1, 1, 3),
            "NCCL, a lost rank": self.loses_a_rank,
        }

    def sharing(self, ranks: int, *command: object) -> str:
        return self.run(*MPIRUN, "-np", ranks, *command, env={"CUDA_VISIBLE_DEVICES": self.gpus[0]})

    def over_nccl(self, ranks: int, *command: object) -> str:
        """Where GPUs are too few, NCCL is told that each rank is a host, and communicates over loopback."""
        words: list[object] = []
        for rank in range(ranks):
            host = [f"NCCL_HOSTID=host-{rank}"] if ranks > len(self.gpus) else []
            words += [":", "-np", 1, "env", *host, *command]
        env = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "HEDDLE_NCCL_TIMEOUT": "30"}
        env["NCCL_DEBUG"] = os.environ.get("NCCL_DEBUG", "WARN")
        return self.run(*MPIRUN, *words[1:], env=env, limit=60)

    def groups(self, launch: Launch, ranks: int, kinds: str) -> str:
        return passed(launch(ranks, "test_gpu_groups", f"--gtest_filter={kinds}"))

    def layout(
        self,
        launch: Launch,
        model: Model,
        precision: str,
        data: int,
        tensor: int,
        pipeline: int,
        zero: int = 1,
    ) -> str:
        name = f"{launch.__name__}-{data}-{tensor}-{pipeline}-{zero}"
        axes = ["--parallel.tensor", tensor, "--parallel.pipeline", pipeline, "--parallel.zero", zero]
        launch(data * tensor * pipeline, *self.runs.training(model, name, "cuda", precision, *axes))
        return self.runs.compare(model, name, precision)

    def loses_a_rank(self) -> str:
        """The second rank is killed after its first step. The job must end, and leave the GPU usable."""
        run = self.runs.folder / "lost"
        script = f"""[ "$OMPI_COMM_WORLD_RANK" = 0 ] ||
            {{ (until [ -s '{run}/metrics.jsonl' ]; do sleep 0.1; done; kill -KILL $$) & }}; exec "$@" """
        training = self.runs.training(TRANSLATOR, run.name, "cuda", "fp32", "--train.steps", 1_000_000)
        try:
            self.over_nccl(2, "sh", "-c", script, "sh", *training)
        except Verdict as verdict:
            if verdict.result != "FAIL" or verdict.detail.startswith("no end") or not read_metrics(run):
                raise
        require(not (run / "model.h5").exists(), "the job has not noticed")
        self.run(*self.runs.training(TRANSLATOR, "after-the-loss", "cuda", "fp32", "--train.steps", 1))
        return "the job ends, and the next one runs"
