"""The published tokenizers give transformers' ids on real and on random text."""

import gzip
import os
from pathlib import Path

import pytest
from tokenizer_checks import Imported, random_texts

PROGRAM = os.environ.get("HEDDLE", Path(__file__).resolve().parents[3] / "build/heddle")
DECODERS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
OTHERS = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "dslim/bert-base-NER",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "sentence-transformers/all-MiniLM-L6-v2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "facebook/bart-large-cnn",
    "google-t5/t5-small",
    "google/flan-t5-small",
]


@pytest.mark.parametrize("name", DECODERS + OTHERS)
def test_random_text(published, name):
    Imported(PROGRAM, published(name), name in DECODERS).check(random_texts(5000))


@pytest.mark.parametrize("name", DECODERS + OTHERS)
def test_every_line_of_ntrex_and_of_kyoto(published, corpora, name):
    files = [(corpora / f"ntrex/newstest2019.{language}").read_bytes() for language in ["en", "de", "ko"]]
    files += [gzip.decompress((corpora / f"kyoto/valid.{side}.gz").read_bytes()) for side in ["en", "ja"]]
    lines = [line.decode() for file in files for line in file.splitlines()]
    Imported(PROGRAM, published(name), name in DECODERS).check(lines)
