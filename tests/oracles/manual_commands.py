"""Runs the commands of a page of the manual, at a small size."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from conftest import PROGRAM, ROOT

# Later flags win. So each command is run as it is written, and then made small.
STAND_INS = {
    "heddle": f"""
        words=("${{@/#train.tokens=*/train.steps=1,2}}")
        small=(--model.d-ff 16 --model.layers 1 --train.steps 2 --train.warmup 1
          --train.batch-tokens 200 --checkpoint.average 1)
        case "$*" in
          *tiny-text*--init*) words+=("${{small[@]}}" --model.d-model 16 --model.heads 4) ;;
          *--init*) words=("${{words[@]/train.epochs/train.steps}}"
            --train.steps 2 --train.batch-tokens 200) ;;
          *--from*) ;;
          # An LSTM has no heads and no d-ff.
          train*"--config rnn"* | sweep*generations*)
            words+=("${{small[@]:2}}" --model.d-model 16 --valid.beam 1) ;;
          # The small models know few letters.
          prepare*"--vocab bert"* | prepare*"--vocab t5"*) words+=(--max-unknown 100) ;;
          submit*) words=(submit --dry-run "${{@:2}}") ;;
          train*) words+=("${{small[@]}}" --model.d-model 16 --model.heads 4) ;;
          sweep*) words+=("${{small[@]}}" --valid.beam 1) ;;
          # Runs of two steps follow no law.
          fit*) said=$("{PROGRAM}" "$@" 2>&1) || [[ $said == *"cannot carry a fit"* ]]; exit ;;
          translate*) words+=(--extra-length 2) ;;
        esac
        exec "{PROGRAM}" "${{words[@]}}" """,
    "mpirun": f'exec "{shutil.which("mpirun")}" --allow-run-as-root --oversubscribe "$@"',
    "hf": 'ln -s "$PWD/hub/${2##*/}" "$4"',
    "srun": 'while [[ $1 != heddle ]]; do shift; done; exec mpirun -np 2 "$@"',
}


def blocks_of(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def write_texts(folder):
    """The files that the manual's reader has."""
    corpus = ["awk", "-v", "count=600", "-f", ROOT / "launch/quickstart_corpus.awk"]
    pairs = [line.split("\t") for line in subprocess.check_output(corpus, text=True).splitlines()]
    texts = {"train": pairs[20:], "law": pairs[20:99], "commoncrawl.de-en": pairs[20:99]}
    texts |= {f"training/{name}.de-en": pairs[10:] for name in ("europarl-v7", "news-commentary-v9")}
    texts |= dict.fromkeys(["val", "test", "second", "news", "news13", "news14"], pairs[:4])
    (folder / "training").mkdir()
    for name, text in texts.items():
        for side, language in enumerate(["en", "de"]):
            (folder / f"{name}.{language}").write_text("".join(pair[side] + "\n" for pair in text))
    tables = {"summaries.csv": (",", ["article", "summary"], pairs[:20])}
    tables["pairs.csv"] = (",", ["id", "English", "German"], [[i, *pair] for i, pair in enumerate(pairs)])
    labelled = [[source, ["negative", "positive"][len(source) % 2]] for source, _ in pairs]
    tables["train.tsv"] = ("\t", ["sentence", "label"], labelled[20:99])
    tables["valid.tsv"] = ("\t", ["sentence", "label"], labelled[:9])
    judged = [[*pair, "enc"[i % 3]] for i, pair in enumerate(pairs)]
    tables["inference.tsv"] = ("\t", ["premise", "hypothesis", "label"], judged)
    for name, (delimiter, heading, rows) in tables.items():
        with (folder / name).open("w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([heading, *rows])
    answers = [json.dumps({"prompt": source, "answer": target}) + "\n" for source, target in pairs[:99]]
    (folder / "answers.jsonl").write_text("".join(answers))


def models_of(page):
    """The names that it downloads."""
    return re.findall(r"^hf download (\S+)", "".join(blocks_of(page, "sh")), re.MULTILINE)


def run_commands(page, tmp_path, earlier=""):
    """After the script `earlier`. The page's models are in tmp_path/hub, by their last names."""
    (tmp_path / "bin").mkdir()
    for name, script in STAND_INS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}:{Path(sys.executable).parent}"

    def run(*command):
        environment = os.environ | {"PATH": path, "OMP_WAIT_POLICY": "passive"}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False, timeout=200
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"

    write_texts(tmp_path)
    for script in [earlier, *blocks_of(page, "sh")]:
        run("bash", "-euo", "pipefail", "-c", script)
    for script in blocks_of(page, "python"):
        run(sys.executable, "-c", script)
