"""The commands of docs/pretraining.md on Multi30k: each kind's validation loss beside a unigram model's.

The unigram model is heddle's own at a width of 1, where every norm gives a constant and only the logits' bias
learns. So it is judged on the very labels that the real model is. For the decoder, counting checks it.
"""

import collections
import gzip
import math
import tempfile
from pathlib import Path

import sentencepiece
from workbench import Bench, Words, add_corpora, describe_cpu, execute, make_parser, print_table

KINDS: dict[str, Words] = {"gpt2-small": [], "bert-base": [], "t5-small": ["--train.batch-tokens", 1024]}
UNIGRAM = [f"--model.{size}=1" for size in ("layers", "d-model", "heads", "d-ff")] + ["--model.output-bias"]
UNIGRAM += ["--train.steps=600", "--train.warmup=10", "--train.learning-rate=0.1", "--train.weight-decay=0"]
TUNING = [
    "--train.steps=600",
    "--train.warmup=100",
    "--train.batch-tokens=2048",
    "--train.label-smoothing=0.1",
]
PREFIX = ["--prefix", "translate English to German:"]
PROMPTS = "A little girl\nTwo dogs\nA man in a red\n"
USES: dict[str, list[tuple[Words, str]]] = {
    "gpt2-small": [(["generate"], PROMPTS), (["generate", "--top-p", 0.9, "--seed", 1], PROMPTS)],
    "bert-base": [
        (["fill", "--top-k", 3], "A dog <mask> on the beach.\nA woman in a blue <mask> is singing.\n")
    ],
}


def counted_loss(pieces: Path, corpus: Path) -> float:
    """Of the validation text under the training text's counts, each raised by a half."""
    vocabulary = sentencepiece.SentencePieceProcessor(str(pieces))

    def ids(name: str) -> list[int]:
        lines = gzip.decompress((corpus / f"{name}.en.gz").read_bytes()).decode().splitlines()
        return [piece for line in vocabulary.encode(lines, add_eos=True) for piece in line]

    counts, valid = collections.Counter(ids("train")), ids("val")
    total = counts.total() + len(vocabulary) / 2
    return -sum(math.log((counts[piece] + 0.5) / total) for piece in valid) / len(valid)


def show(bench: Bench, command: Words, text: str) -> None:
    (bench.folder / "input").write_text(text)
    print(f"\n{' '.join(map(str, command))}:", flush=True)
    print(execute([bench.heddle, *command, bench.run_folder, "--input", bench.folder / "input"]).out, end="")


def compare_kinds(bench: Bench, corpus: Path) -> None:
    texts = ["--train-text", corpus / "train.en.gz", "--valid-text", corpus / "val.en.gz"]
    execute([bench.heddle, "prepare", *texts, "--vocab-size", 4000, "--out", bench.data])
    rows = []
    for config, flags in KINDS.items():
        recipe = ["--config", config, "--config", "tiny-text", *flags, "--data", bench.data]
        unigram = bench.train(*recipe, *UNIGRAM).steps[-1]["valid_nll"]
        loss = bench.train(*recipe).steps[-1]["valid_nll"]
        rows.append([config, f"{loss:.3f}", f"{unigram:.3f}"])
        for command, text in USES.get(config, []):
            show(bench, command, text)
    print_table(["with tiny-text", "validation loss", "a unigram model's"], rows)
    print(
        f"\nthe decoder's unigram model, by counting: {counted_loss(bench.vocabulary_file, corpus):.3f}",
        flush=True,
    )


def fine_tune(bench: Bench, corpus: Path) -> None:
    both, pairs, pretrained = (bench.folder / name for name in ("both", "pairs", "pretrained"))
    english, german = corpus / "train.en.gz", corpus / "train.de.gz"
    execute([bench.heddle, "prepare", "--train-text", english, german, "--vocab-size", 4000, "--out", both])
    recipe = ["--config", "t5-small", "--config", "tiny-text"]
    bench.train(*recipe, *KINDS["t5-small"], "--data", both)
    bench.run_folder.rename(pretrained)
    texts = ["--train-src", english, "--train-tgt", german]
    texts += ["--valid-src", corpus / "val.en.gz", "--valid-tgt", corpus / "val.de.gz"]
    execute([bench.heddle, "prepare", *texts, *PREFIX, "--vocab", pretrained, "--out", pairs])
    rows = []
    for name, start in {"random weights": [], "span corruption": ["--init", pretrained]}.items():
        last = bench.train(
            *recipe, *TUNING, *start, "--data", pairs, "--valid.every", 0, "--valid.bleu"
        ).steps[-1]
        rows.append([name, f"{last['valid_nll']:.3f}", f"{last['valid_bleu']:.1f}"])
    show(
        bench, ["translate", *PREFIX], "A little girl is playing in the sand.\nTwo dogs run across a field.\n"
    )
    print_table(["pairs, from", "validation loss", "BLEU"], rows)


def main() -> None:
    parser = make_parser(__doc__)
    add_corpora(parser)
    options = parser.parse_args()
    print(describe_cpu(), flush=True)
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(options.heddle.resolve(), Path(name), ["--device", "cpu"])
        compare_kinds(bench, options.corpora / "multi30k")
        fine_tune(bench, options.corpora / "multi30k")


if __name__ == "__main__":
    main()
