#!/usr/bin/env python3
"""Prints the largest rank's peak resident memory in bf16, over a whole run with its checkpoint and model.h5.

The last rows are a deeper model, which by default has 802 million parameters and takes about 18 GB of memory
in all and 13 GB of TMPDIR. A quick run:

  tests/bench/memory.py --config tiny --vocab-size 2000 --deep-layers 6
"""

from workbench import Layout, inspect, print_table, sized_parser, toy_ende

SPLIT = Layout(tensor=2, pipeline=2)


def main() -> None:
    parser = sized_parser(__doc__, config="big", batch_tokens=512, steps=3)
    parser.add_argument(
        "--deep-layers", type=int, default=26, help="in each stack of the deeper model: %(default)s"
    )
    options = parser.parse_args()
    deeper = ["--model.layers", options.deep_layers]
    four, sharded = Layout(data=4), ["--parallel.zero", 3]
    usual = [(Layout(), []), (SPLIT, []), (four, []), (four, sharded)]
    trials = [*usual, (Layout(), deeper), (SPLIT, deeper), (four, [*deeper, *sharded])]

    rows, alone = [], 0.0
    with toy_ende(options, "--train.precision", "bf16") as bench:
        for layout, flags in trials:
            run = bench.train(*flags, layout=layout)
            model = inspect(bench.heddle, bench.run_folder / "model.h5")
            if layout.ranks == 1:
                alone = run.peak_gigabytes
            losses = f"{run.steps[0]['loss']:.3f} to {run.steps[-1]['loss']:.3f}"
            rows.append(
                [
                    f"{layout}, ZeRO-3" if sharded[0] in flags else layout,
                    f"{model['parameters']:,}",
                    f"{run.peak_gigabytes:.2f}",
                    f"{run.peak_gigabytes / alone:.2f}",
                    f"{run.seconds_per_step:.2f}",
                    losses,
                ]
            )
    print_table(["layout", "parameters", "peak GB", "of one rank's", "s/step", "loss"], rows)


if __name__ == "__main__":
    main()
