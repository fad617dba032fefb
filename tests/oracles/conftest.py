"""What every oracle test needs: the built program, and the public corpora."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("HEDDLE", ROOT / "build/heddle")


@pytest.fixture(scope="session")
def heddle():
    def run(*arguments, input=None):
        command = [PROGRAM, *map(str, arguments)]
        done = subprocess.run(command, input=input, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def corpora():
    folder = Path(os.environ.get("HEDDLE_CORPORA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"the public corpora are not at {folder}; set HEDDLE_CORPORA")
    return folder
