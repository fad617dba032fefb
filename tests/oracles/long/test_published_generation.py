"""generate and translate write what transformers does, with published models."""

import os

import pytest
from generation_checks import Generator, flags_for

PROMPTS = ["The capital of France is", "def add(a, b):\n", "Once upon a time, "]
QUESTIONS = ["translate English to German: The house is wonderful.", "Answer this: what colour is the sky?"]
SENTENCES = int(os.environ.get("HEDDLE_SENTENCES", 40))


@pytest.fixture(scope="module")
def news(corpora):
    return (corpora / "ntrex/newstest2019.en").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize(
    ("name", "prompts"),
    [
        ("openai-community/gpt2", PROMPTS),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", PROMPTS),
        ("google-t5/t5-small", QUESTIONS),
        ("google/flan-t5-small", QUESTIONS),
    ],
)
def test_greedy_text_is_the_same_whole_and_on_tensor_2(heddle, published, name, prompts):
    model = Generator(heddle, published(name))
    assert model.ours(prompts, max_new_tokens=20) == model.theirs(prompts, max_new_tokens=20)
    settings = {"max_new_tokens": 20, "repetition_penalty": 1.2, "no_repeat_ngram_size": 2}
    assert model.ours(prompts, ranks=2, **settings) == model.theirs(prompts, **settings)


def test_t5_translates_the_news_as_in_transformers(heddle, published, news):
    model = Generator(heddle, published("google-t5/t5-small"))
    prefix, sources = "translate English to German:", news[:SENTENCES]
    prompts = [f"{prefix} {source}" for source in sources]
    assert model.translations(sources, "--prefix", prefix, "--beam=1") == model.theirs(
        prompts, max_new_tokens=300
    )

    ours = model.translations(sources, "--prefix", prefix, "--length-offset=0", "--length-penalty=1")
    theirs = model.theirs(prompts, max_new_tokens=300, num_beams=4)
    assert sum(map(str.__eq__, ours, theirs)) >= 0.9 * len(sources)


def test_bart_summarises_a_whole_article(heddle, published, news):
    model = Generator(heddle, published("facebook/bart-large-cnn"))
    article = " ".join(news[:14])
    assert len(model.tokenizer(article).input_ids) > 256
    settings = {"no_repeat_ngram_size": 3, "min_new_tokens": 55}
    expected = model.theirs([article], max_new_tokens=300, **settings)
    assert model.translations([article], "--beam=1", *flags_for(**settings)) == expected
