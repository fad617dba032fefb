#!/usr/bin/env python3
"""Prints the share of a step that the update takes with Muon, on the rank where that is largest.

The times are those of --trace. The update includes Adam's part, and the exchange of whole matrices.
"""

import json

from workbench import Layout, print_table, sized_parser, toy_ende


def main() -> None:
    parser = sized_parser(__doc__, config="base", batch_tokens=25_000, steps=2)
    rows = []
    with toy_ende(parser.parse_args(), "--train.optimizer=muon", "--trace") as bench:
        for layout in (Layout(), Layout(data=2), Layout(tensor=2)):
            bench.train(layout=layout)
            events = json.loads((bench.run_folder / "trace.json").read_text())["traceEvents"]
            last = {(event["name"], event["pid"]): event.get("dur", 0) * 1e-6 for event in events}
            rank = max(range(1, layout.ranks + 1), key=lambda rank: last["update", rank])
            step, update = last["step", rank], last["update", rank]
            rows.append([layout, f"{step:.1f}", f"{update:.2f}", f"{update / step:.1%}"])
    print_table(["last step", "seconds", "update", "share"], rows)


if __name__ == "__main__":
    main()
