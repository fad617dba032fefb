#!/usr/bin/env python3
"""Holds every CUDA kernel to no register spills and a stated occupancy, by the report of `ptxas -v`.

Usage: occupancy.py NVCC [FLAG]...
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ARCHITECTURES = (80, 89, 90)

# The warps that a multiprocessor's registers must have room for, of at most 64. The first match counts.
LEAST_WARPS = {
    r"attention(_gradient)?<128>|attention_gradient<32>": 8,
    r"attention(_gradient)?<\d+>": 12,
    r"plain_|sample|add_norm(_gradient)?<.*true>": 16,
    r"": 24,
}


@dataclass
class Kernel:
    name: str
    architecture: int
    registers: int
    local_bytes: int  # of spills, and of arrays that are indexed at run time

    def warps(self) -> int:
        """Each of four schedulers has 512 registers for each lane, and gives them out in eights."""
        return min(64, 4 * (512 // (-(-self.registers // 8) * 8)))

    def least_warps(self) -> int:
        return next(warps for pattern, warps in LEAST_WARPS.items() if re.match(pattern, self.name))


def output_of(*command: str) -> str:
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


def kernels_in(report: str) -> Iterator[Kernel]:
    entry = r"entry function '(\w+)' for 'sm_(\d+)'.*?(\d+) bytes stack frame.*?Used (\d+) registers"
    for symbol, architecture, stack, registers in re.findall(entry, report, re.DOTALL):
        name = re.sub(
            r"void |heddle::|gpu::|\(anonymous namespace\)::", "", output_of("c++filt", "-p", symbol)
        )
        yield Kernel(name.strip(), int(architecture), int(registers), int(stack))


def main() -> int:
    targets = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in ARCHITECTURES]
    command = [*sys.argv[1:], *targets, "-O3", "-Xptxas=-v", f"-I{ROOT}", "-fatbin", "-o", "/dev/null"]
    with ThreadPoolExecutor(2) as pool:
        reports = pool.map(lambda file: output_of(*command, str(file)), ROOT.glob("model/kernels/cuda/*.cu"))
        kernels = [kernel for report in reports for kernel in kernels_in(report)]
    faulty = [kernel for kernel in kernels if kernel.local_bytes or kernel.warps() < kernel.least_warps()]
    for kernel in faulty:
        print(f"{kernel}: room for {kernel.warps()} warps, where {kernel.least_warps()} are stated")
    print(
        f"{len(kernels) - len(faulty)} of {len(kernels)} kernels hold, for {len(ARCHITECTURES)} architectures"
    )
    return int(bool(faulty) or not kernels)


if __name__ == "__main__":
    sys.exit(main())
