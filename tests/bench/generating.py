"""Seconds that heddle generate and transformers take for a file of prompts, with the same GPT-2 in fp32.

A prompt is the first words of a line of Kyoto's validation text. Each side is a whole process, and is timed a
second way without starting and loading. transformers is tried with several batch sizes, and its fastest takes
part in the turns. Last, both give the perplexity of the text.
"""

import argparse
import gzip
import json
import os
import sys
import tempfile
from pathlib import Path

from workbench import (
    Outcome,
    add_corpora,
    describe_cpu,
    execute,
    make_parser,
    median_ratio,
    print_table,
    run_transformers,
    timed,
    written,
)


def read_options() -> argparse.Namespace:
    parser = make_parser(__doc__)
    parser.add_argument("model", type=Path, help="the folder of hf download openai-community/gpt2")
    parser.add_argument("--prompts", type=int, default=128, help="%(default)s")
    parser.add_argument("--words", type=int, default=12, help="at most, in a prompt: %(default)s")
    parser.add_argument("--new-tokens", type=int, default=32, help="%(default)s")
    parser.add_argument(
        "--batches", type=int, nargs="+", default=[32, 128], help="transformers': %(default)s"
    )
    parser.add_argument("--scored", type=int, help="lines for the perplexity: all")
    parser.add_argument("--turns", type=int, default=3, help="%(default)s")
    add_corpora(parser)
    return parser.parse_args()


def compare_speed(options: argparse.Namespace, prompts: Path) -> bool:
    """Whether the texts are the same."""

    def ours() -> Outcome:
        command = [options.heddle, "generate", options.model, "--device=cpu", "--format=jsonl"]
        loading, _ = timed([*command, "--input", os.devnull])
        seconds, output = timed([*command, "--input", prompts, "--max-new-tokens", options.new_tokens])
        texts = [json.loads(line)["text"] for line in output.split("\n")[:-1]]
        return Outcome(texts, seconds, seconds - loading)

    def theirs(batch: int) -> Outcome:
        return run_transformers("generate", options.model, prompts, batch, options.new_tokens)

    trials = {batch: theirs(batch).working_seconds for batch in options.batches}
    print_table(
        ["transformers' batch", "seconds without loading"], [[b, f"{s:.1f}"] for b, s in trials.items()]
    )
    turns = [(ours(), theirs(min(trials, key=trials.__getitem__))) for _ in range(options.turns)]
    rows = []
    for name, field in (("whole process", "seconds"), ("without loading", "working_seconds")):
        heddle, peer = ([getattr(turn[side], field) for turn in turns] for side in (0, 1))
        listed = [", ".join(f"{seconds:.1f}" for seconds in side) for side in (heddle, peer)]
        rows.append([name, *listed, f"{median_ratio(peer, heddle):.2f}"])
    print_table(["seconds in each turn", "heddle", "transformers", "times as fast"], rows)
    our_texts, their_texts = (turn.result for turn in turns[0])
    print(f"\n{sum(map(str.__eq__, our_texts, their_texts))} of {len(their_texts)} texts are the same")
    return bool(our_texts == their_texts)


def compare_perplexity(options: argparse.Namespace, text: Path) -> bool:
    """Whether the two agree."""
    command = [options.heddle, "score", options.model, "--tgt", text, "--perplexity", "--device=cpu"]
    ours = float(execute(command).out)
    theirs: float = run_transformers("perplexity", options.model, text).result
    print(f"perplexity: heddle {ours:.4f}, transformers {theirs:.4f}")
    return abs(ours / theirs - 1) < 1e-4


def main() -> None:
    options = read_options()
    print(describe_cpu(), flush=True)
    lines = gzip.decompress((options.corpora / "kyoto/valid.en.gz").read_bytes()).decode().split("\n")[:-1]
    starts = [" ".join(line.split()[: options.words]) for line in lines[: options.prompts]]
    with tempfile.TemporaryDirectory() as name:
        agree = compare_speed(options, written(Path(name) / "prompts", starts))
        agree &= compare_perplexity(options, written(Path(name) / "text", lines[: options.scored]))
    if not agree:
        sys.exit("heddle and transformers disagree")


if __name__ == "__main__":
    main()
