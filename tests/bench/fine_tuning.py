"""The examples of docs/fine-tuning.md, with published models. MODEL is a folder from hf download.

sentiment   an encoder's accuracy on SST-2 with --config fine-tune; with --peer, transformers' too
news        t5-small's BLEU on NTREX English-German, in heddle and in transformers
captions    its BLEU on Multi30k before and after tuning on tensor 2, and its export's in transformers
layouts     the losses of an encoder-decoder's first steps in one process and on tensor 2 x pipeline 2
"""

import argparse
import gzip
import json
import tempfile
from pathlib import Path

from workbench import (
    Bench,
    Layout,
    add_corpora,
    describe_cpu,
    execute,
    make_parser,
    print_table,
    run_transformers,
    texts,
    timed,
    written,
)

PREFIX = "translate English to German:"


def sentiment(bench: Bench, options: argparse.Namespace) -> None:
    train, valid = (options.corpora / f"sst2/{name}.tsv.gz" for name in ("train", "valid"))
    tables = ["--train-labelled", train, "--valid-labelled", valid, "--text-column", "sentence"]
    seconds, _ = timed([bench.heddle, "prepare", *tables, "--vocab", options.model, "--out", bench.data])
    run = bench.train("--train.seed", options.seed)
    accuracies = [step["valid_accuracy"] for step in run.steps if "valid_accuracy" in step]
    results = [("heddle, with prepare, loading and saving", accuracies, seconds + run.seconds)]
    if options.peer:
        recipe = [bench.run_folder / "config.ini", run.steps[-1]["step"]]
        theirs = run_transformers("classify", options.model, train, valid, *recipe)
        results.append(("transformers, without loading", theirs.result, theirs.working_seconds))
    print_table(
        [
            f"in {bench.resolved('train', 'precision')}",
            "accuracy at the start and after each epoch",
            "seconds",
        ],
        [[name, ", ".join(f"{one:.2%}" for one in each), f"{time:.0f}"] for name, each, time in results],
    )


def our_translations(bench: Bench, model: Path, sources: Path) -> list[str]:
    """With the search of transformers_peer.py."""
    flags = ["--prefix", PREFIX, "--beam=1", "--max-new-tokens=150", "--no-split", "--device=cpu"]
    return execute([bench.heddle, "translate", model, "--input", sources, *flags]).out.split("\n")[:-1]


def compare_translations(bench: Bench, references: Path, systems: dict[str, list[str]]) -> None:
    """The last two should be the same."""
    for name, lines in systems.items():
        score = execute([bench.heddle, "bleu", written(bench.folder / "out", lines), "--ref", references])
        print(f"{name}: {score.out.splitlines()[0]}")
    *_, ours, theirs = systems.values()
    print(f"{sum(map(str.__eq__, ours, theirs))} of {len(theirs)} translations are the same")


def news(bench: Bench, options: argparse.Namespace) -> None:
    sources = options.corpora / "ntrex/newstest2019.en"
    systems = {
        "heddle": our_translations(bench, options.model, sources),
        "transformers": run_transformers("translate", options.model, sources, PREFIX).result,
    }
    compare_translations(bench, sources.with_suffix(".de"), systems)


def prepare_multi30k(bench: Bench, options: argparse.Namespace, *flags: object) -> None:
    source, target = texts(options.corpora / "multi30k", "train")
    files = ["--train-src", source, "--train-tgt", target, "--vocab", options.model]
    execute([bench.heddle, "prepare", *files, *flags, "--out", bench.data])


def captions(bench: Bench, options: argparse.Namespace) -> None:
    prepare_multi30k(bench, options, "--prefix", PREFIX)
    run = bench.train("--train.epochs", options.epochs, "--threads=1", layout=Layout(tensor=2))
    print(f"{run.steps[-1]['step']} steps in {run.seconds:.0f} s")
    export, sources = bench.folder / "export", bench.folder / "sources"
    execute([bench.heddle, "export", bench.run_folder, "--out", export])
    packed, references = texts(options.corpora / "multi30k", "test_2016_flickr")
    sources.write_bytes(gzip.decompress(packed.read_bytes()))
    systems = {
        "as published": our_translations(bench, options.model, sources),
        "tuned": our_translations(bench, bench.run_folder, sources),
        "its export in transformers": run_transformers("translate", export, sources, PREFIX).result,
    }
    compare_translations(bench, references, systems)


def layouts(bench: Bench, options: argparse.Namespace) -> None:
    prepare_multi30k(bench, options)
    flags = ["--train.steps=4", "--train.batch-tokens=256", "--train.precision=fp32"]
    rows = []
    for layout in (Layout(), Layout(tensor=2, pipeline=2)):
        run = bench.train(*flags, layout=layout)
        losses = [round(step["loss"], 6) for step in run.steps if "loss" in step]
        rows.append([layout, json.dumps(losses), f"{run.peak_gigabytes:.2f}"])
    print_table(["layout", "loss in each step", "GB in the largest rank"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (sentiment, news, captions, layouts)}
    parser = make_parser(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("model", type=Path)
    parser.add_argument("--peer", action="store_true", help="for sentiment")
    parser.add_argument("--seed", type=int, default=1, help="for sentiment: %(default)s")
    parser.add_argument("--epochs", type=float, default=0.2, help="for captions: %(default)s")
    add_corpora(parser)
    options = parser.parse_args()
    print(describe_cpu(), flush=True)
    with tempfile.TemporaryDirectory() as name:
        settings = ["--init", options.model, "--config=fine-tune", "--device=cpu", "--data", f"{name}/data"]
        parts[options.part](Bench(options.heddle, Path(name), settings), options)


if __name__ == "__main__":
    main()
