"""The published tokenizers give transformers' ids on real and on random text, and `fill` its words."""

import gzip

import pytest
import transformers
from conftest import PROGRAM
from tokenizer_checks import Imported, as_input, random_texts, tokenized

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
def test_every_line_of_ntrex_and_of_kyoto(heddle, published, corpora, name):
    files = [(corpora / f"ntrex/newstest2019.{language}").read_bytes() for language in ["en", "de", "ko"]]
    files += [gzip.decompress((corpora / f"kyoto/valid.{side}.gz").read_bytes()) for side in ["en", "ja"]]
    lines = [line.decode() for file in files for line in file.splitlines()]
    tokenizer = transformers.AutoTokenizer.from_pretrained(published(name), split_special_tokens=True)
    ours = tokenized(heddle, lines, published(name))
    for line, ids, expected in zip(lines, ours, tokenizer(lines)["input_ids"], strict=True):
        assert ids == expected, line


@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base"])
def test_fill_gives_the_words_of_the_pipeline(heddle, published, name):
    theirs = transformers.pipeline("fill-mask", str(published(name)), device="cpu")
    lines = ["The capital of France is <mask>.", "<mask> dog runs on the <mask> and barks."]
    expected = []
    for line in lines:
        found = theirs(line.replace("<mask>", theirs.tokenizer.mask_token), top_k=5)
        expected += [word for mask in (found if line.count("<mask>") > 1 else [found]) for word in mask]
    filled = heddle("fill", published(name), "--top-k", 5, "--precision", "fp32", input=as_input(lines))
    rows = [line.split("\t") for line in filled.splitlines()]
    assert [row[3].removeprefix("##") for row in rows] == [word["token_str"].strip() for word in expected]
    assert [float(row[2]) for row in rows] == pytest.approx([word["score"] for word in expected], rel=1e-3)
