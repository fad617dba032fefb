"""Published models, for the tests that download them."""

import os
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download


@pytest.fixture(scope="session")
def published():
    """Gives a model's folder: the one of its last name in HEDDLE_MODELS, or else a download."""

    def folder(name):
        if "HEDDLE_MODELS" in os.environ:
            return Path(os.environ["HEDDLE_MODELS"]) / name.split("/")[-1]
        files = ["*.json", "*.txt", "*.model", "model.safetensors"]
        return Path(snapshot_download(name, allow_patterns=files, ignore_patterns=["*/*"]))

    return folder
