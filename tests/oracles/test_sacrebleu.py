"""`heddle bleu` gives sacreBLEU's scores, on real text and on text made to trip a tokeniser."""

import gzip
import json
import random
import string
import sys
import sysconfig
import unicodedata

import pytest
from sacrebleu.metrics import BLEU, CHRF

SPACES = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace() and chr(code) != "\n"]
FRAGMENTS = [
    *string.punctuation,
    *SPACES,
    *" " * 30,
    *"....,,,---001199",
    *["&quot;", "&amp;", "&lt;", "&gt;", "&AMP;", "amp;", "lt;", "quot;", "<skipped>", "<skip", "ped>"],
    *["the", "The", "Straße", "ẞ", "İ", "ΟΔΟΣ", "Σ", "ǅ", "e\u0301", "é", "한국어", "你好", "😀", "𐐀"],
    *["٣", "²", "\u200b", "\u180e", "\u00ad", "\ufffd", "„", "…"],
    *["。", "，", "€", "→", "𠀀", "ー", "東京は", "アイ", "먹었다"],
]

TOKENIZERS = ["13a", "none", "char", "zh", "intl", "ja-mecab", "ko-mecab"]

every_setting = pytest.mark.parametrize(
    ("tokenize", "lowercase"), [(name, lower) for name in TOKENIZERS for lower in (False, True)]
)


@pytest.fixture
def compare(heddle, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", sysconfig.get_path("platlib"))  # where heddle finds MeCab

    def write(name, lines):
        (tmp_path / name).write_bytes("".join(line + "\n" for line in lines).encode())
        return str(tmp_path / name)

    def run(hypotheses, references, tokenize, lowercase, asked=True):
        arguments = [write("hyp", hypotheses), "--json", *["--lowercase"] * lowercase]
        arguments += ["--tokenize", tokenize] * asked
        for index, lines in enumerate(references):
            arguments += ["--ref", write(f"ref{index}", lines)]
        ours = json.loads(heddle("bleu", *arguments))

        bleu = BLEU(tokenize=tokenize, lowercase=lowercase, force=True)
        chrf = CHRF(lowercase=lowercase)
        assert ours["bleu"] == pytest.approx(bleu.corpus_score(hypotheses, references).score, abs=1e-9)
        assert ours["chrf"] == pytest.approx(chrf.corpus_score(hypotheses, references).score, abs=1e-9)
        assert ours["signature"] == str(bleu.get_signature()).partition("|version:")[0]

    return run


def perturb(parts, rng):
    """Drops, repeats, capitalises and moves some of the parts."""
    result = []
    for part in parts:
        result += rng.choices([[part], [], [part, part], [part.upper()]], weights=[16, 2, 1, 1])[0]
    if result and rng.random() < 0.3:
        result.insert(rng.randrange(len(result)), result.pop())
    return result


def lines_in(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [line.rstrip("\n") for line in file]


@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("tokenize", ["13a", "none", "char", "intl"])
@pytest.mark.parametrize("name", ["multi30k/val.de.gz", "ntrex/newstest2019.en", "ntrex/newstest2019.ko"])
def test_scores_of_public_corpora_match(compare, corpora, name, tokenize, lowercase):
    reference = lines_in(corpora / name)
    rng = random.Random(name)
    hypotheses, second = ([" ".join(perturb(line.split(), rng)) for line in reference] for _ in range(2))
    compare(hypotheses, [reference, second][: 1 + lowercase], tokenize, lowercase)


@pytest.mark.parametrize(
    ("name", "tokenize", "asked"),
    [
        ("kyoto/valid.en.gz", "13a", False),
        ("kyoto/valid.ja.gz", "char", False),
        ("kyoto/valid.ja.gz", "zh", True),
        ("kyoto/valid.ja.gz", "ja-mecab", True),
        ("ntrex/newstest2019.ko", "char", False),
        ("ntrex/newstest2019.ko", "ko-mecab", True),
    ],
)
def test_the_script_picks_the_tokeniser_unless_one_is_asked_for(compare, corpora, name, tokenize, asked):
    reference = lines_in(corpora / name)[:1000]
    rng = random.Random(name)
    compare(["".join(perturb(line, rng)) for line in reference], [reference], tokenize, False, asked)


def test_zh_sets_the_same_characters_apart(compare):
    letters = [chr(code) for code in [*range(0x100, 0xD800), *range(0xE000, 0x10000), 0x20000, 0x2F800]]
    lines = ["a".join(letters[start : start + 500]) for start in range(0, len(letters), 500)]
    compare(lines, [[line.replace("a", "b", 100) + " c" for line in lines]], "zh", False)


@every_setting
@pytest.mark.parametrize(("longest", "references"), [(40, 1), (40, 3), (5, 2)])
def test_scores_of_nasty_text_match(compare, longest, references, tokenize, lowercase):
    rng = random.Random(longest + references)
    originals = [rng.choices(FRAGMENTS, k=rng.randrange(longest)) for _ in range(500)]
    sides = [["".join(perturb(parts, rng)) for parts in originals] for _ in range(1 + references)]
    compare(sides[0], sides[1:], tokenize, lowercase)


def test_scores_of_single_short_lines_match(compare):
    """These meet the smoothing, the missing orders and the empty sides that a large corpus hides."""
    rng = random.Random(0)
    for _ in range(100):
        sides = [[" ".join(rng.choices("abc", k=rng.randrange(7)))] for _ in range(rng.randint(2, 3))]
        compare(sides[0], sides[1:], "13a", False)


def test_every_capital_is_lowered_alike(compare):
    """Of Unicode 3.2, which every version of Python and ICU knows."""
    letters = (chr(code) for code in range(sys.maxunicode))
    capitals = [letter for letter in letters if unicodedata.ucd_3_2_0.category(letter) in ("Lu", "Lt")]
    line = " ".join(capitals)
    compare([line], [[line.lower()]], "none", True)
