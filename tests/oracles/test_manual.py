"""The manual's commands run at a small size, its excerpts are in the source, and its links lead somewhere."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAG = r"--\w[\w.-]*"

# Later flags win. So each command is run as it is written, and then made small.
STAND_INS = {
    "heddle": f"""
        words=("${{@/step-8000/step-2}}")
        small=(--model.layers 1 --model.d-ff 16 --train.steps 2 --train.warmup 1
          --train.batch-tokens 200 --checkpoint.average 1)
        case "$*" in
          *tiny-text*--init*) words+=("${{small[@]}}" --model.d-model 16 --model.heads 4) ;;
          *--init*) words+=(--train.steps 2 --train.batch-tokens 200) ;;
          *--from*) ;;
          submit*) words=(submit --dry-run "${{@:2}}") ;;
          train*) words+=("${{small[@]}}" --model.d-model 16 --model.heads 4) ;;
          sweep*) words+=("${{small[@]}}" --valid.beam 1) ;;
          translate*) words+=(--extra-length 2) ;;
        esac
        exec "{PROGRAM}" "${{words[@]}}" """,
    "mpirun": f'exec "{shutil.which("mpirun")}" --allow-run-as-root --oversubscribe "$@"',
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
    with (folder / "pairs.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["id", "English", "German"], *([i, *pair] for i, pair in enumerate(pairs))]
        )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_of(page, "(?:sh|python)")], ids=lambda page: page.name
)
def test_the_commands_run(page, tmp_path):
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
    prepare = blocks_of(ROOT / "docs/data.md", "sh")[0]
    train = "heddle train --config tiny --data data --out run\n"
    # What a page takes from those before it.
    earlier = {
        "README.md": "",
        "data.md": "",
        "pretraining.md": "",
        "translating.md": prepare + train + "cp -r run other-run; heddle export run --out opus-mt-en-de",
        "formats.md": prepare + train,
    }
    for script in [earlier.get(page.name, prepare), *blocks_of(page, "sh")]:
        run("bash", "-euo", "pipefail", "-c", script)
    for script in blocks_of(page, "python"):
        run(sys.executable, "-c", script)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (
                target,
                anchor,
            )


def test_no_command_of_heddle_escapes_the_test():
    for page in PAGES:
        assert not re.search(r"^(mpirun .*)?heddle ", "".join(blocks_of(page, "shell")), re.MULTILINE), page


def test_the_flags_that_stand_for_other_trainers_exist(heddle):
    """The first column of each table is heddle's, and its heading names the command."""
    page = (ROOT / "docs/migrating.md").read_text()
    sections = re.findall(r"^## Flags of `(\w+)`\n(.*?)(?=^## |\Z)", page, re.MULTILINE | re.DOTALL)
    assert sections
    for command, section in sections:
        ours = set(re.findall(FLAG, " ".join(re.findall(r"^\| ([^|]*)", section, re.MULTILINE))))
        assert ours
        assert ours <= set(re.findall(FLAG, heddle(command, "--help"))), command
    settings = set(re.findall(r"--\w+\.[\w-]+", page))
    assert settings <= set(re.findall(FLAG, heddle("train", "--help")))


FOLDERS = ["parallel", "io", "model", "trainer", "launch"]
SOURCES = {
    str(file.relative_to(ROOT)): file.read_text()
    for folder in FOLDERS
    for file in (ROOT / folder).rglob("*.[ch]pp")
}
ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()


def test_the_excerpts_are_in_the_source():
    source = "".join("".join(SOURCES.values()).split())
    excerpts = [block for page in PAGES for block in blocks_of(page, "cpp")]
    assert excerpts
    for excerpt in excerpts:
        assert "".join(excerpt.split()) in source


@pytest.mark.parametrize("page", ["architecture.md", "contributing.md"])
def test_the_paths_and_names_that_describe_the_code_exist(page):
    text = (ROOT / "docs" / page).read_text().split("## Checking an idea")[0]
    paths = re.findall(rf"`((?:{'|'.join(FOLDERS)})/[^`]*)`", text)
    names = re.findall(r"`([A-Z][a-z]\w*|[a-z]+_\w+)(?:::\w+)?`", text)
    assert paths
    assert names
    assert [path for path in paths if not (ROOT / path).exists()] == []
    assert set(names) <= set(re.findall(r"\w+", " ".join(SOURCES.values())))


def test_each_call_of_a_step_is_defined_where_the_architecture_says():
    rows = re.findall(r"^\| `([\w:]+)` \| `(\S+\.cpp)` \| (.*)", ARCHITECTURE, re.MULTILINE)
    assert len(rows) > 10
    for call, file, _ in rows:
        assert re.search(rf"^\S.* {call}\(", SOURCES[file], re.MULTILINE), call


def test_the_architecture_lists_every_library():
    libraries = re.findall(r"^subject\((\w+)/(\w+) ", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)
    rows = dict(re.findall(r"^\| `(\w+)/` \| (.*)", ARCHITECTURE, re.MULTILINE))
    listed = {(folder, name) for folder, row in rows.items() for name in re.findall(r"`(\w+)`", row)}
    assert listed == set(libraries)


def test_the_architecture_lists_every_file_that_moves_tensors_between_ranks():
    section = ARCHITECTURE.split("## Where ranks communicate")[1].split("\n## ")[0]
    collective = r"(\.|->)(all_reduce|send_receive)\(|(?<!tensor_parallel)(\.|->)reduce_scatter\("
    # The groups implement the calls, heartbeats are no tensors, and the doctor and the planner only time.
    exempt = ("parallel/groups/", "parallel/fault/", "launch/doctor/", "trainer/planning/")
    files = [
        file for file, text in SOURCES.items() if re.search(collective, text) and not file.startswith(exempt)
    ]
    assert len(files) >= 4
    assert [file for file in files if file not in section] == []
