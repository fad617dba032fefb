"""What every oracle test needs: the built program, the public corpora and published models."""

import itertools
import os
import random
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("HEDDLE", ROOT / "build/heddle")


@pytest.fixture(scope="session")
def heddle():
    """Gives the standard output or, of a refusal, the message."""

    def run(*arguments, input=None, ranks=1, status=0):
        launcher = (
            ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", str(ranks)] if ranks > 1 else []
        )
        command = [*launcher, PROGRAM, *map(str, arguments)]
        done = subprocess.run(command, input=input, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == status, done.stderr
        return done.stderr if status == 2 else done.stdout

    return run


@pytest.fixture(scope="session")
def pairs():
    """Made-up words, and most of them backwards in capitals."""
    generator = random.Random(1)
    words = [first + second for first in "bdkmrst" for second in "aiu"]
    sources = [generator.choices(words, k=generator.randint(1, 20)) for _ in range(16)]
    return [(" ".join(source), " ".join(reversed(source[:-2] or source)).upper()) for source in sources]


@pytest.fixture
def prepared_pairs(heddle, pairs, tmp_path):
    """Their dataset, beside the files src and tgt."""
    for name, lines in zip(["src", "tgt"], zip(*pairs, strict=True), strict=True):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    files = ["--train-src", tmp_path / "src", "--train-tgt", tmp_path / "tgt"]
    heddle("prepare", *files, "--vocab-size", 331, "--out", tmp_path / "data")
    return tmp_path / "data"


@pytest.fixture(scope="session")
def small(heddle, tmp_path_factory):
    """Options that train a small model on made-up words and their mirror image in Hangul."""
    folder = tmp_path_factory.mktemp("small")
    generator = random.Random(1)
    words = {a + b: chr(0xAC00 + 28 * i) for i, (a, b) in enumerate(itertools.product("bdkmrst", "aiu"))}
    sources = [generator.choices(list(words), k=generator.randint(1, 8)) for _ in range(2000)]
    pairs = [(" ".join(source), " ".join(words[word] for word in reversed(source))) for source in sources]
    valid = [("<b>ba</b> & du", "<img src=x onerror=alert(1)>"), *pairs[:15]]
    files = []
    for name, text in [("train", pairs[15:]), ("valid", valid)]:
        for side, lines in zip(["src", "tgt"], zip(*text, strict=True), strict=True):
            (folder / f"{name}.{side}").write_text("\n".join(lines) + "\n", encoding="utf-8")
            files += [f"--{name}-{side}", folder / f"{name}.{side}"]
    heddle("prepare", *files, "--vocab-size", 340, "--out", folder / "data")
    options = "--model.layers 2 --model.d-model 16 --model.heads 2 --model.d-ff 32 --train.batch-tokens 200"
    options += " --train.warmup 10 --train.learning-rate 0.01 --train.precision fp32 --device cpu --threads 1"
    return ["--data", folder / "data", *options.split()]


@pytest.fixture(scope="session")
def corpora():
    folder = Path(os.environ.get("HEDDLE_CORPORA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"the public corpora are not at {folder}; set HEDDLE_CORPORA")
    return folder


@pytest.fixture(scope="session")
def published():
    """Gives a model's folder: the one of its last name in HEDDLE_MODELS, or else a download."""

    def folder(name):
        if "HEDDLE_MODELS" in os.environ:
            return Path(os.environ["HEDDLE_MODELS"]) / name.split("/")[-1]
        files = ["*.json", "*.txt", "*.model", "model.safetensors"]
        return Path(snapshot_download(name, allow_patterns=files, ignore_patterns=["*/*"]))

    return folder
