"""Files that a user has edited with h5py either work, or are refused in one line that names them."""

import json
import resource
import shutil
import subprocess

import h5py
import numpy
import pytest
from conftest import PROGRAM

UP = "encoder/1/feed_forward/up/weight"
RUN = """--model.layers 2 --model.d-model 8 --model.heads 2 --model.d-ff 12 --train.steps 1
    --device cpu --threads 1"""


@pytest.fixture(scope="module")
def sound(heddle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    (folder / "text").write_text("ba di ku\ndi di\nku ba\n")
    text = ["--train-src", folder / "text", "--train-tgt", folder / "text"]
    heddle("prepare", *text, "--vocab-size", 270, "--out", folder / "data")
    heddle("prepare", *text, "--vocab-size", 265, "--out", folder / "smaller")
    heddle("train", "--data", folder / "data", "--out", folder / "run", *RUN.split())
    return folder


@pytest.fixture
def folder(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "copy")


def scoring(folder):
    text = ["--src", folder / "text", "--tgt", folder / "text"]
    return ["score", folder / "run/model.h5", *text, "--device", "cpu", "--threads", 1]


def assert_refused(arguments, *parts):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    command = [PROGRAM, *map(str, arguments)]
    done = subprocess.run(
        command,
        input="ba\n",
        capture_output=True,
        text=True,
        check=False,
        timeout=60,
        preexec_fn=limit_memory,
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    for part in parts:
        assert str(part) in done.stderr


def attribute(name, value):
    return lambda file: file.attrs.create(name, value)


def settings(**changes):
    return lambda file: file.attrs.create(
        "settings", json.dumps(json.loads(file.attrs["settings"]) | changes)
    )


def replace(name, change=None, **options):
    def edit(file):
        old = file[name][:]
        del file[name]
        file.create_dataset(name, data=change(old) if change else None, **options)

    return edit


def make_virtual(file):
    layout = h5py.VirtualLayout(file[UP].shape, "f4")
    layout[:] = h5py.VirtualSource("absent.h5", "weight", file[UP].shape)
    del file[UP]
    file.create_virtual_dataset(UP, layout)


def take_smaller_vocabulary(file):
    smaller = numpy.fromfile(file.filename.replace("run/model.h5", "smaller/vocabulary.model"), "u1")
    replace("vocabulary", lambda _: smaller)(file)


HARMLESS = {
    "settings as a str": settings(dropout=0.3),
    "format as a str": attribute("format", "heddle model"),
    "doubles": replace(UP, lambda old: old.astype("f8")),
    "big-endian": replace(UP, lambda old: old.astype(">f4")),
    "compressed": replace(UP, lambda old: old, compression="gzip"),
}

# What no command can read, with a part of the message.
UNREADABLE = {
    "no settings": (lambda file: file.attrs.pop("settings"), "no attribute settings"),
    "settings not JSON": (attribute("settings", "d_model = 8"), "settings"),
    "settings empty": (attribute("settings", ""), "settings"),
    "settings a list": (attribute("settings", "[8]"), "not a JSON object"),
    "settings a number": (attribute("settings", 8), "not one string"),
    "settings nested deeply": (attribute("settings", "[" * 10**6 + "]" * 10**6), "longer than"),
    "steps as text": (attribute("steps", "many"), "steps does not hold integers"),
    "newer": (attribute("format_version", 3), "use a newer heddle"),
    "foreign": (attribute("format", "keras"), "keras"),
    "integers": (replace(UP, lambda old: old.astype("i1")), f"{UP} does not hold floating-point"),
    "strings": (replace(UP, lambda old: old.astype("S8")), f"{UP} does not hold floating-point"),
    "three axes": (replace(UP, lambda old: old[None]), UP),
    "a scalar": (replace(UP, lambda old: old.sum()), UP),
    "NaN": (replace(UP, lambda old: old * numpy.nan), f"{UP} holds a value that is not finite"),
    "never written": (replace(UP, shape=(12, 8), dtype="f4"), f"{UP} has no values"),
    "virtual": (make_virtual, f"{UP} has no values"),
    "vast": (replace(UP, shape=(2**20, 2**20), dtype="f4", chunks=(1, 1)), f"{UP} claims"),
    "vast and empty": (replace(UP, shape=(2**60, 0), dtype="f4"), f"{UP} claims"),
    "vast vocabulary": (replace("vocabulary", shape=(2**40,), dtype="u1", chunks=(1,)), "vocabulary claims"),
    "no vocabulary": (lambda file: file.pop("vocabulary"), "vocabulary"),
}

# What is a readable file, but no model.
INCONSISTENT = {
    "a billion layers": (settings(encoder_layers=10**9), "encoder_layers"),
    "a negative width": (settings(d_ff=-1), "d_ff"),
    "an absurd width": (settings(d_model=1e300), "d_model"),
    "a fraction": (settings(heads=2.5), "heads"),
    "a word": (settings(heads="two"), "heads"),
    "an absurd rate": (settings(dropout=7), "dropout"),
    "an unknown setting": (settings(rotary=True), "rotary"),
    "the widest of all": (
        settings(d_model=2**20, heads=2**20, d_k=2**20, d_v=2**20),
        "embedding has the shape",
    ),
    "wider": (settings(d_ff=2**20), "has the shape"),
    "more layers": (settings(decoder_layers=1000), "no tensor decoder/2/"),
    "fewer layers": (settings(decoder_layers=1), "has a tensor decoder/1/"),
    "pre-norm": (settings(norm="pre"), "no tensor encoder/norm/"),
    "transposed": (replace(UP, lambda old: old.T), f"{UP} has the shape [8, 12], not [12, 8]"),
    "no tensor": (lambda file: file.pop(UP), f"no tensor {UP}"),
    "fewer rows": (replace("embedding", lambda old: old[:-1]), "embedding has the shape"),
    "a smaller vocabulary": (take_smaller_vocabulary, "265 pieces"),
    "half a vocabulary": (replace("vocabulary", lambda old: old[:1001]), "not a SentencePiece model"),
}


def edited(path, edit):
    with h5py.File(path, "r+") as file:
        edit(file)
    return path


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_edit_of_a_model_changes_no_score(heddle, folder, name):
    before = heddle(*scoring(folder))
    edited(folder / "run/model.h5", HARMLESS[name])
    assert heddle(*scoring(folder)) == before


@pytest.mark.parametrize("name", UNREADABLE | INCONSISTENT)
def test_a_broken_model_is_refused(folder, name):
    edit, cause = (UNREADABLE | INCONSISTENT)[name]
    model = edited(folder / "run/model.h5", edit)
    assert_refused(scoring(folder), model, cause)
    assert_refused(["translate", model, "--device", "cpu", "--threads", 1], model, cause)
    tuning = [
        "train",
        "--init",
        model,
        "--data",
        folder / "data",
        "--out",
        folder / "tuned",
        "--device",
        "cpu",
    ]
    assert_refused(tuning, model)
    if name in UNREADABLE:
        assert_refused(["inspect", model, "--verify"], model, cause)
        assert_refused(["average", model, "--out", folder / "mean.h5"], model, cause)


@pytest.mark.parametrize(
    ("name", "value"),
    [("source/tokens", 270), ("target/tokens", -1), ("source/offsets", 2**62), ("directory", -(2**63))],
)
def test_an_edited_shard_is_refused(folder, name, value):
    def edit(file):
        file[name][1] = value

    shard = edited(folder / "data/train-00000.h5", edit)
    assert_refused(
        ["train", "--data", folder / "data", "--out", folder / "another", *RUN.split()], shard, "checksum"
    )
    assert_refused(["inspect", folder / "data", "--verify"], shard, "checksum")


@pytest.mark.parametrize("name", ["data/dataset.h5", "run/checkpoints/step-1/index.h5"])
def test_an_edited_index_is_refused(folder, name):
    index = edited(folder / name, attribute("note", "mine"))
    assert_refused(["inspect", index.parent], index, "checksum")
