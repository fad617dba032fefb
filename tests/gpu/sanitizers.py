"""The kernel tests under NVIDIA's compute-sanitizer."""

import shutil
from functools import partial

from harness import Checks, Verdict
from small_runs import TRANSLATOR, SmallRuns, passed

TOO_SLOW = "*300Tokens*:*Hundreds*:*AmongMany*:*OneLongSpan*"
CUBLASLT = "*Gemm*:*InputsGradient*:*WeightsGradient*"


class Sanitizers:
    def __init__(self, runs: SmallRuns) -> None:
        self.runs = runs

    def checks(self) -> Checks:
        return {
            **{
                f"sanitizer {tool}, {precision}": partial(self.kernels, tool, precision)
                for tool in ("racecheck", "memcheck", "synccheck")
                for precision in ("bf16", "fp32")
            },
            "sanitizer memcheck, training": self.training,
        }

    def under(self, tool: str, *command: object) -> str:
        sanitizer = shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer")
        if sanitizer is None:
            raise Verdict("skip", "there is no compute-sanitizer")
        # heddle checks the runtime's statuses itself, and libraries probe by failing.
        flags = ["--report-api-errors", "no"] if tool == "memcheck" else []
        try:
            return self.runs.run(
                sanitizer, "--tool", tool, "--error-exitcode", 1, *flags, *command, limit=240
            )
        except Verdict as verdict:
            if "Device not supported" in verdict.output:
                raise Verdict("skip", "compute-sanitizer does not support this GPU or sandbox") from None
            raise

    def kernels(self, tool: str, precision: str) -> str:
        left_out = TOO_SLOW if tool == "memcheck" else f"{TOO_SLOW}:{CUBLASLT}"
        return passed(self.under(tool, "test_gpu_kernels", f"--gtest_filter=*_{precision}-{left_out}"))

    def training(self) -> str:
        self.under(
            "memcheck", *self.runs.training(TRANSLATOR, "sanitized", "cuda", "bf16", "--train.steps", 2)
        )
        return "the self-test and 2 steps"
