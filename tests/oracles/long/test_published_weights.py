"""Published models are the same in heddle as in transformers, on their way in and out."""

import shutil

import pytest
from exchange_checks import Folder, Ours, expect_round_trip, expect_same_outputs, peak_bytes

MODELS = [
    "google-t5/t5-small",
    "google/flan-t5-small",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-uncased",
    "dslim/bert-base-NER",
    "sentence-transformers/all-MiniLM-L6-v2",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "facebook/bart-large-cnn",
    "facebook/bart-large-mnli",
]


@pytest.fixture
def scratch(tmp_path):
    """Together, the copies would take 15 GB."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_the_same_whole_on_tensor_2_and_exported_again(heddle, published, scratch, name):
    theirs = Folder(published(name))
    expect_same_outputs(Ours(heddle, expect_round_trip(heddle, theirs, scratch)), theirs)
    expect_same_outputs(Ours(heddle, theirs.path, ranks=2), theirs)


def test_the_memory_of_an_import_does_not_grow_with_the_model(published, scratch):
    """The weights have 242 and 1,625 MB."""
    for name in ("google-t5/t5-small", "facebook/bart-large-cnn"):
        peak = peak_bytes("import", published(name), "--out", scratch / "model.h5", "--force")
        print(f"{name}: {peak / 1e6:.0f} MB")
        assert peak < 150e6
