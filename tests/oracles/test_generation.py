"""generate and translate write what transformers does, with small models of each family that it builds."""

import functools
import re

import pytest
from generation_checks import Generator, flags_for, in_one_line
from small_models import write_model

PROMPTS = ["A dog runs.", "It ends in a space ", "Two\nlines. And two sentences.", "a", "la la la la"]
SOURCES = [prompt for prompt in PROMPTS if "\n" not in prompt]
DECODERS = ["gpt2", "llama"]


@pytest.fixture(scope="module")
def built(heddle, tmp_path_factory):
    @functools.cache
    def build(family):
        folder = tmp_path_factory.mktemp(family)
        write_model(family, folder, "CausalLM" if family in DECODERS else "Seq2SeqLM")
        return Generator(heddle, folder)

    return build


@pytest.mark.parametrize("family", [*DECODERS, "t5", "flan-t5", "bart", "mbart", "m2m100"])
def test_greedy_text_is_the_same_whole_and_on_tensor_2(built, family):
    model = built(family)
    prompts = PROMPTS if model.has_source else [*PROMPTS, "", " "]
    expected = model.theirs(prompts, max_new_tokens=12)
    assert len(set(expected)) > 1
    assert model.ours(prompts, max_new_tokens=12) == expected
    assert model.ours(prompts, "--batch-tokens=3", max_new_tokens=12, ranks=2) == expected


@pytest.mark.parametrize("family", ["gpt2", "t5", "bart"])
@pytest.mark.parametrize(
    "penalties",
    [
        {"repetition_penalty": 1.3},
        {"no_repeat_ngram_size": 1},
        {"repetition_penalty": 0.3, "no_repeat_ngram_size": 2},
    ],
    ids=str,
)
def test_penalties_are_the_same_when_greedy_sampling_or_in_an_ensemble(built, family, penalties):
    model = built(family)
    expected = model.theirs(PROMPTS, max_new_tokens=24, **penalties)
    assert expected != model.theirs(PROMPTS, max_new_tokens=24)
    for more in ([], ["--top-k=1", "--temperature=3"], [model.folder]):
        assert model.ours(PROMPTS, *more, max_new_tokens=24, **penalties) == expected


@pytest.mark.parametrize("penalty", [1.5, 0.6])
def test_a_beam_with_penalties_holds_the_same_hypotheses(built, penalty):
    """Without EOS, the rules for ending a beam search play no part."""
    model = built("bart")
    settings = {"repetition_penalty": penalty, "no_repeat_ngram_size": 2}
    settings |= {"min_new_tokens": 10, "max_new_tokens": 10}
    found = model.translations(SOURCES, "--beam=3", "--n-best=3", *flags_for(**settings))
    rows = [row.split("\t", 2) for row in found]
    for number, source in enumerate(SOURCES, 1):
        expected = model.their_texts(source, num_beams=3, num_return_sequences=3, **settings)
        assert {text for line, _, text in rows if line == str(number)} == set(map(in_one_line, expected))


def test_a_long_source_is_read_whole_and_behind_its_prefix(built):
    model = built("flan-t5")
    article = " ".join(f"This is sentence {number}." for number in range(60))
    assert len(model.tokenizer(article).input_ids) > 256
    expected = model.theirs([f"summarize: {article}"], max_new_tokens=8)
    assert model.translations([article], "--prefix=summarize:", "--beam=1", "--max-new-tokens=8") == expected


def test_a_file_of_prompts_gives_a_line_for_each_and_one_prompt_keeps_its_line_ends(built, heddle):
    model = built("gpt2")
    settings = {"max_new_tokens": 150, "no_repeat_ngram_size": 1}
    generate = ["generate", model.folder, *flags_for(**settings)]
    # Some of 150 different tokens hold a line end.
    [expected] = model.theirs(["\n"], **settings)
    assert "\n" in expected[1:]
    # Python reads the output with universal newlines.
    assert heddle(*generate, "--prompt", "\n") == re.sub("\r\n?", "\n", expected + "\n")
    assert heddle(*generate, "--jsonl", "--format=lines", input='"\\n"\n') == in_one_line(expected) + "\n"
    lines = heddle(*generate, input="".join(source + "\n" for source in SOURCES))
    assert lines.split("\n")[:-1] == list(map(in_one_line, model.theirs(SOURCES, **settings)))
