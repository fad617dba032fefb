#!/usr/bin/env python3
"""Trains with heddle and with its peers in turns, and prints real source + target tokens per second.

Each peer runs with all the settings that came near its fastest in a trial, unless flags give them. On CPUs,
the limit is heddle's speed if all of a step's model FLOPs ran at oneDNN's peak and the rest were free.

  launch/setup --benchmarks    # and --marian, for a second peer
  build/oracles/bin/python tests/bench/against_peer.py tiny
  build/oracles/bin/python tests/bench/against_peer.py decoder --context 8192
"""

import argparse
import json
import os
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from marian_peer import CAVEAT, DELAYS, Marian
from recipe import read_recipe
from workbench import (
    DECODER_PEER,
    ROOT,
    TORCH_PEER,
    Bench,
    Speed,
    TorchMode,
    add_corpora,
    cpu_has,
    execute,
    has_bf16,
    make_parser,
    median_ratio,
    prepared,
    print_table,
)

UNTIMED_STEPS = 2
NEAR = 0.8  # of the fastest trial: closer than this, a shared host's noise may have decided


@dataclass
class Workload:
    configs: list[str]
    corpus: str
    vocabulary: int
    batch_tokens: int
    steps: int
    context: int = 0  # of a decoder, which has no dropout


WORKLOADS = {
    "tiny": Workload(["tiny"], "multi30k", 10_000, 4096, 48),
    "base": Workload(["base"], "toy-ende", 37_000, 2048, 12),
    "big": Workload(["big"], "toy-ende", 37_000, 2048, 6),
    "rnn": Workload(["rnn"], "multi30k", 4000, 2048, 24),
    "rnn-attention": Workload(["rnn-attention"], "multi30k", 4000, 2048, 24),
    "decoder": Workload(
        ["gpt2-small", str(ROOT / "tests/bench/small-decoder.ini")], "multi30k", 8000, 8192, 4, 2048
    ),
    "gpt2-small": Workload(["gpt2-small"], "kyoto", 50_257, 2048, 2, 1024),
}


@dataclass
class Isa:
    cpu_flag: str
    onednn: str
    march: str


ISAS = {"avx2": Isa("avx2", "AVX2", "x86-64-v3"), "avx512": Isa("avx512bw", "AVX512_CORE", "x86-64-v4")}


def cap_instructions(name: str) -> None:
    """For every program that is started from now on."""
    isa = ISAS[name]
    if not cpu_has(isa.cpu_flag):
        sys.exit(f"this CPU has no {name}")
    if cpu_has("AuthenticAMD"):
        print("On AMD, MKL ignores the cap and picks its own kernels for the peers' GEMMs")
    os.environ.update(
        ONEDNN_MAX_CPU_ISA=isa.onednn,
        MKL_ENABLE_INSTRUCTIONS=name.upper(),
        ATEN_CPU_CAPABILITY=name,  # also the width of torch.compile's vectors
        TORCHINDUCTOR_CPP_MARCH=isa.march,  # what its compiler may use beside those
        TORCHINDUCTOR_CACHE_DIR=str(ROOT / "build/inductor" / name),
    )


@dataclass
class Peer:
    name: str
    speed: Callable[[int], Speed]  # over so many steps
    steps: int  # in a turn


def contenders(peers: list[Peer]) -> list[Peer]:
    """A trial is a quarter of a turn. It also fills torch.compile's cache, which later runs read."""

    def trial(peer: Peer) -> float:
        speed = peer.speed(max(1, peer.steps // 4))
        print(f"trial of {peer.name}: {speed}", flush=True)
        return speed.tokens_per_second

    if len(peers) == 1:
        return peers
    throughputs = [trial(peer) for peer in peers]
    return [
        peer
        for peer, throughput in zip(peers, throughputs, strict=True)
        if throughput >= NEAR * max(throughputs)
    ]


@dataclass
class Contest:
    options: argparse.Namespace
    work: Workload
    bench: Bench

    def heddle(self) -> tuple[Speed, float]:
        """With the model FLOPs of a token."""
        run = self.bench.train(
            "--train.batch-tokens", self.work.batch_tokens, "--train.steps", UNTIMED_STEPS + self.work.steps
        )
        steps = run.steps[UNTIMED_STEPS:]
        tokens = sum(step["src_tokens"] + step["tgt_tokens"] for step in steps)
        flops = sum(step["model_flops_per_second"] * step["seconds"] for step in steps)
        return Speed(tokens / sum(step["seconds"] for step in steps), run.peak_gigabytes), flops / tokens

    def gemm_peak(self) -> float:
        """In FLOP/s, with the precision and the threads of heddle's last run."""
        threads = f"OMP_NUM_THREADS={self.bench.resolved('machine', 'threads')}"
        command = ["env", threads, self.options.gemm_peak, self.bench.resolved("train", "precision")]
        return float(execute(command).out)

    def torch(self, mode: TorchMode, steps: int) -> Speed:
        options, work = self.options, self.work
        command: list[object] = [sys.executable]
        if work.context:
            command += [DECODER_PEER, "--config", *work.configs, "--context", work.context]
        else:
            command += [options.peer, "bench", "--size", options.size, "--corpus", work.corpus]
            if options.peer.resolve() == TORCH_PEER:
                command += ["--corpora", options.corpora, "--pieces", self.bench.vocabulary_file]
        command += ["--vocab", work.vocabulary, "--batch-tokens", work.batch_tokens, "--steps", steps]
        command += ["--device", options.device, *mode.flags()]
        finished = execute(command)
        result = next(line for line in reversed(finished.out.splitlines()) if line.startswith("{"))
        return Speed(json.loads(result)["tokens_per_second"], finished.peak_gigabytes)

    def torch_peers(self) -> list[Peer]:
        options = self.options
        bf16 = options.device == "cuda" or has_bf16()
        precisions = [options.peer_precision] if options.peer_precision else ["fp32"] + ["bf16"] * bf16
        compiled = [False, True] if options.compile is None else [options.compile]
        modes = [TorchMode(precision, compile) for precision in precisions for compile in compiled]
        if options.size.startswith("rnn"):
            modes += [TorchMode(precision, compiled=False, packed=True) for precision in precisions]
        return [Peer(str(mode), partial(self.torch, mode), self.work.steps) for mode in modes]

    def marian_peers(self) -> list[Peer]:
        """Its steps take several times as long, so it gets fewer."""
        options = self.options
        recipe = replace(read_recipe(options.size), batch_tokens=self.work.batch_tokens)
        marian = Marian(options.marian, self.bench, options.corpora / self.work.corpus, recipe)
        delays = [options.marian_delay] if options.marian_delay else DELAYS
        steps = max(1, self.work.steps // 3)
        return [Peer(f"Marian (fp32, delay {n})", partial(marian.speed, n), steps) for n in delays]

    def turn(self, peers: Sequence[Peer]) -> dict[str, Speed]:
        """heddle's speed comes first."""
        ours, flops_per_token = self.heddle()
        speeds = {f"heddle ({self.bench.resolved('train', 'precision')})": ours}
        line = f"heddle {ours}"
        if self.options.device == "cpu":
            throughput = self.gemm_peak()
            speeds["limit"] = limit = Speed(throughput / flops_per_token)
            line += f"; limit {limit} at {throughput / 1e9:,.0f} GFLOP/s; share {ours / limit:.0%}"
        print(line, flush=True)
        for peer in peers:
            speeds[peer.name] = theirs = peer.speed(peer.steps)
            print(f"  {peer.name} {theirs}; ratio {ours / theirs:.2f}", flush=True)
        return speeds


def summarise(turns: Sequence[dict[str, Speed]]) -> None:
    throughputs = {name: [turn[name].tokens_per_second for turn in turns] for name in turns[0]}
    ours = next(iter(throughputs.values()))
    rows = []
    for name, theirs in throughputs.items():
        peak = max(turn[name].peak_gigabytes for turn in turns)
        ratio = f"{median_ratio(ours, theirs):.2f}"
        rows.append([name, f"{statistics.median(theirs):,.0f}", ratio, f"{peak:.2f}" if peak else ""])
    print_table(["medians", "tokens/s", "heddle / this", "peak GB"], rows)


def parse_options() -> argparse.Namespace:
    parser = make_parser(__doc__)
    parser.add_argument("size", choices=WORKLOADS)
    add_corpora(parser)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--steps", type=int, help="timed steps in a turn")
    parser.add_argument("--batch-tokens", type=int, help="target tokens in a step")
    parser.add_argument("--context", type=int, help="of a decoder")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--isa", choices=ISAS, help="cap the instructions of every side, and train in fp32")
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, help="use torch.compile")
    parser.add_argument("--peer-precision", choices=["fp32", "bf16"], help="PyTorch's")
    parser.add_argument("--peer", type=Path, default=TORCH_PEER, help="another, which finds its own corpora")
    parser.add_argument("--marian", type=Path, help="its program; by default launch/setup's, if installed")
    parser.add_argument("--no-marian", action="store_true")
    parser.add_argument("--marian-delay", type=int, help="its micro-batches for each thread in a step")
    parser.add_argument("--gemm-peak", type=Path, default=ROOT / "build/gemm_peak", help="the program")
    options = parser.parse_args()

    on_cpu, installed = options.device == "cpu", ROOT / "build/marian/bin/pymarian"
    if options.isa and (not on_cpu or options.peer_precision == "bf16"):
        parser.error("--isa is for fp32 on CPUs")
    is_decoder = WORKLOADS[options.size].context > 0
    if options.context and not is_decoder:
        parser.error("--context is for a decoder")
    if options.no_marian or not on_cpu or is_decoder:
        options.marian = None
    elif not options.marian and installed.is_file():
        options.marian = installed
    for program in (options.peer, options.marian):
        if program and not program.is_file():
            parser.error(f"there is no {program}")
    if on_cpu and not options.gemm_peak.is_file():
        parser.error(f"there is no {options.gemm_peak}; run launch/setup --benchmarks")
    return options


def main() -> None:
    options = parse_options()
    work = WORKLOADS[options.size]
    work.batch_tokens = options.batch_tokens or work.batch_tokens
    work.steps = options.steps or work.steps
    work.context = options.context or work.context
    settings = [*(f"--config={name}" for name in work.configs), "--device", options.device]
    if work.context:
        settings += [f"--model.max-positions={work.context}"]
    if options.isa:
        cap_instructions(options.isa)
        settings += ["--train.precision", "fp32"]
        options.peer_precision = "fp32"
    with prepared(
        options.heddle, options.corpora / work.corpus, work.vocabulary, settings, context=work.context
    ) as bench:
        contest = Contest(options, work, bench)
        print(f"{options.size} on {options.isa or options.device}: {work}", flush=True)
        peers = contenders(contest.torch_peers())
        if options.marian:
            print(CAVEAT, flush=True)
            peers += contenders(contest.marian_peers())
        summarise([contest.turn(peers) for _ in range(options.turns)])


if __name__ == "__main__":
    main()
