"""Compares an imported tokenizer with transformers' AutoTokenizer."""

import json
import random
import subprocess
from pathlib import Path

import transformers
from tokenizers.models import Unigram

PIECES = [
    *[
        "the",
        "cat",
        "Sat",
        "ON",
        "it's",
        "don't",
        "WE'LL",
        "naïve",
        "nai\u0308ve",
        "İstanbul",
        "ΟΔΟΣ",
        "Straße",
    ],
    *[
        "日本語",
        "ｶﾞｷﾞ",
        "한국어",
        "\u1112\u1161\u11ab",
        "ภาษาไทย",
        "हिन्दी",
        "ﬁ",
        "½",
        "①",
        "Ａ\u0301",
        "µ\u0308",
    ],
    *["1", "2024", "3.14", "٣", ".", ",", "!?", "...", "'", "--", "##", "$", "<", ">", "▁", "▁▁", "<0x41>"],
    *[
        "🙂",
        "👩\u200d👩\u200d👧",
        "🇩🇪",
        "❤\ufe0f",
        "\u200b",
        "\u200d",
        "\ufeff",
        "\u00ad",
        "\ufffd",
        "\0",
        "\x1c",
    ],
    *["  ", "   ", "\t", "\n", "\r\n", "\n\n", "\x0b", "\x85", "\u00a0", "\u2028", "\u3000", "a" * 101],
    *["<tag>", "new word", "Whole"],
    *[" "] * 30,
]
# They leave out the surrogates, and the letters that Unicode has gained since ICU 72.
RANGES = [(0, 0x7F), (0x80, 0x87F), (0x900, 0xC4F), (0xD00, 0x1C88), (0x1C90, 0x33FF), (0x3400, 0xA7CA)]
RANGES += [(0xA7F2, 0xD7FF), (0xF800, 0x105BF), (0x1D000, 0x1E5CF), (0x1F000, 0x2EBE0), (0xE0000, 0xE01FF)]


def random_texts(count, seed=1):
    generator = random.Random(seed)

    def piece():
        if generator.random() < 0.8:
            return generator.choice(PIECES)
        return chr(generator.randint(*generator.choice(RANGES)))

    return ["", " ", *("".join(piece() for _ in range(generator.randint(1, 16))) for _ in range(count))]


def as_input(lines):
    return "".join(line + "\n" for line in lines)


def tokenized(heddle, lines, *arguments):
    printed = heddle("tokenize", *arguments, input=as_input(lines))
    return [list(map(int, line.split())) for line in printed.splitlines()]


def remove_special_pieces(tokenizer):
    """transformers' Unigram finds special tokens among its pieces, in spite of split_special_tokens."""
    if not tokenizer.is_fast or not isinstance(tokenizer.backend_tokenizer.model, Unigram):
        return
    model = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    special = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
    pieces = [("\U0010ffff" + name if name in special else name, score) for name, score in model["vocab"]]
    tokenizer.backend_tokenizer.model = Unigram(pieces, model["unk_id"], model["byte_fallback"])


class Imported:
    def __init__(self, program, folder, is_decoder=False, languages=()):
        kind = "decoder" if is_decoder else "other"
        self.command = [Path(program).with_name("print_tokens"), folder, kind, *languages]
        self.folder = folder
        self.is_decoder = is_decoder
        self.languages = dict(zip(["src_lang", "tgt_lang"], languages, strict=False))

    def run(self, items, status=0):
        lines = "".join(json.dumps(item) + "\n" for item in items).encode()
        done = subprocess.run(self.command, input=lines, capture_output=True, check=False, timeout=1800)
        assert done.returncode == status, done.stderr
        return done.stderr.decode() if status else [json.loads(line) for line in done.stdout.splitlines()]

    def check(self, texts):
        """The ids of texts and of pairs, special tokens' names, masks, and the text of random ids."""
        theirs = transformers.AutoTokenizer.from_pretrained(self.folder, **self.languages)
        generator = random.Random(2)
        names = theirs.all_special_tokens
        named = [f"a{gap}{name}{gap}b" for name in names[:12] for gap in ["", " "]]
        named += [text + generator.choice(names) + text for text in texts[:50]]
        mask = theirs.mask_token
        forms = ["{0}", "the {0} sat", "the  {0}s {0}{0} .", " {0} "] if mask else []
        masked = [form.format(mask) for form in forms]
        highest = max(theirs.get_vocab().values())
        ids = [[generator.randint(0, highest) for _ in range(generator.randint(1, 9))] for _ in range(200)]
        ids += theirs(texts[:300])["input_ids"]
        ids += [[highest // 2, added, highest // 2] for added in list(theirs.added_tokens_decoder)[-9:]]
        results = iter(self.run([*texts, *masked, *ids, *named]))

        def ids_of(*arguments, **options):
            return theirs(*arguments, **options, split_special_tokens=True)["input_ids"]

        for number, (text, expected) in enumerate(zip(texts, ids_of(texts), strict=True)):
            ours = next(results)
            if self.is_decoder:
                start = [theirs.bos_token_id] if ours["starts_prompts"] else []
                assert start + ours["plain"] == expected, text
                assert ours["target"] == [*ours["plain"], theirs.eos_token_id]
            else:
                assert ours["source"] == expected, text
                if number < 50 and text:
                    assert ours["pair"] == ids_of(text, text), text
                    assert ours["target"] == ids_of(text_target=text), text
        for text in masked:
            assert next(results)["masked"] == theirs(text, add_special_tokens=False)["input_ids"], text
        for tokens in ids:
            assert next(results) == theirs.decode(tokens, skip_special_tokens=True), tokens
        special = set(theirs.all_special_ids) - {theirs.unk_token_id}
        remove_special_pieces(theirs)
        for text in named:
            ours = next(results)["plain"]
            assert not special & set(ours), text
            assert ours == ids_of(text, add_special_tokens=False), text
