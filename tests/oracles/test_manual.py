"""The manual's commands run at a small size, its excerpts are in the source, and its links lead somewhere."""

import re

import pytest
from conftest import ROOT
from manual_commands import blocks_of, models_of, run_commands
from small_models import write_model

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAG = r"--\w[\w.-]*"
# What stands in for each published model: its family and its task.
SMALL_MODELS = {
    "bert-base-uncased": ("bert", "MaskedLM"),
    "t5-small": ("t5", "Seq2SeqLM"),
    "gpt2": ("gpt2", "CausalLM"),
    "bart-large-cnn": ("bart", "Seq2SeqLM"),
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_of(page, "(?:sh|python)")], ids=lambda page: page.name
)
def test_the_commands_run(page, tmp_path):
    (tmp_path / "hub").mkdir()
    for name in {name.split("/")[-1] for name in models_of(page)}:
        family, task = SMALL_MODELS[name]
        write_model(family, tmp_path / "hub" / name, task)
    prepare = blocks_of(ROOT / "docs/data.md", "sh")[0]
    train = "heddle train --config tiny --data data --out run\n"
    # What a page takes from those before it.
    earlier = {
        "README.md": "",
        "data.md": "",
        "fine-tuning.md": "",
        "pretraining.md": "",
        "classifying.md": "",
        "translating.md": prepare + train + "cp -r run other-run",
        "published-models.md": prepare + train,
        "formats.md": prepare + train,
    }
    run_commands(page, tmp_path, earlier.get(page.name, prepare))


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
