"""Exported models work in transformers and CTranslate2 as in heddle, and imported ones in heddle as there."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import ctranslate2
import h5py
import numpy
import pytest
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file, save_file

torch.set_num_threads(1)

SENTENCES = ["ba di ku", "ru ru ta si mi ka", "du", "ba </s> <unk> <pad> ki", "  m² 🙂  &amp; Ünï "]
TARGETS = ["갸 개 가", "걔", "가 가 </s>", "x", "거 게 겨 계"]


def write_lines(path, lines):
    path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    return path


def datasets_of(path):
    with h5py.File(path) as file:
        names = []
        file.visititems(lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None)
        return {name: file[name][:] for name in names}, json.loads(file.attrs["settings"])


class Theirs:
    """A folder, as users of transformers and of CTranslate2 load it."""

    def __init__(self, folder):
        self.folder = folder
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model, found = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True
        )
        assert type(self.model) is transformers.MarianMTModel
        assert not any(found.values()), found

    def without_pad(self):
        """Marian itself has no such piece, and so leaves it out of the softmax."""
        self.model.final_logits_bias[0, -1] = -1e4
        return self

    @torch.no_grad()
    def scores(self, sources, targets):
        batch = self.tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
        labels = batch["labels"]
        chosen = self.model(**batch).logits.log_softmax(-1).gather(2, labels[..., None])[..., 0]
        return (chosen * (labels != self.tokenizer.pad_token_id)).sum(1).tolist()

    def greedy(self, sources):
        batch = self.tokenizer(sources, padding=True, return_tensors="pt")
        ids = self.model.generate(**batch, num_beams=1, max_length=200)
        return self.tokenizer.batch_decode(ids, skip_special_tokens=True)

    def pieces(self, lines, side="text"):
        return [
            self.tokenizer.convert_ids_to_tokens(ids) for ids in self.tokenizer(**{side: lines})["input_ids"]
        ]

    def converted(self):
        converter = Path(sys.executable).with_name("ct2-transformers-converter")
        subprocess.run([converter, "--model", self.folder, "--output_dir", self.folder / "ct2"], check=True)
        return ctranslate2.Translator(str(self.folder / "ct2"), compute_type="float32", intra_threads=1)


def expect_same_ids_and_scores(heddle, model, theirs, sources, targets, folder):
    files = [write_lines(folder / "src", sources), write_lines(folder / "tgt", targets)]
    heddle(
        "prepare",
        "--train-src",
        files[0],
        "--train-tgt",
        files[1],
        "--vocab",
        model,
        "--out",
        folder / "ids",
        "--force",
    )
    expected = theirs.tokenizer(sources, text_target=targets)
    with h5py.File(folder / "ids/train-00000.h5") as shard:
        for side, key in [("source", "input_ids"), ("target", "labels")]:
            assert shard[f"{side}/tokens"][:].tolist() == [piece for ids in expected[key] for piece in ids]
    scores = [float(score) for score in heddle("score", model, "--src", files[0], "--tgt", files[1]).split()]
    assert scores == pytest.approx(theirs.scores(sources, targets), abs=1e-3)
    return scores


def expect_same_everywhere(heddle, model, folder, sources, targets, translated):
    heddle("export", model, "--format", "huggingface", "--out", folder / "exported")
    theirs = Theirs(folder / "exported")
    scores = expect_same_ids_and_scores(heddle, model, theirs, sources, targets, folder)
    greedy = heddle("translate", model, "--beam", 1, input="\n".join(translated)).splitlines()
    assert greedy == theirs.greedy(translated)

    engine = theirs.converted()
    labels = [pieces[:-1] for pieces in theirs.pieces(targets, "text_target")]
    assert scores == pytest.approx(
        [sum(s.log_probs) for s in engine.score_batch(theirs.pieces(sources), labels)], abs=1e-3
    )
    found = engine.translate_batch(theirs.pieces(translated), beam_size=1)
    assert greedy == [theirs.tokenizer.convert_tokens_to_string(result.hypotheses[0]) for result in found]


def expect_round_trip(heddle, model, folder):
    heddle("import", folder / "exported", "--out", folder / "back.h5")
    (before, settings), (after, settings_after) = datasets_of(model), datasets_of(folder / "back.h5")
    assert (before.keys(), settings) == (after.keys(), settings_after)
    for name, values in before.items():
        assert numpy.array_equal(values, after[name]), name


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--model.activation swish --model.output-bias --model.d-model 21 --model.heads 3",
        "--model.activation gelu --model.decoder-layers 1",
    ],
)
def test_an_exported_model_is_the_same_model(heddle, small, tmp_path, options):
    heddle("train", *small, *options.split(), "--train.steps", 300, "--out", tmp_path / "run")
    expect_same_everywhere(heddle, tmp_path / "run", tmp_path, SENTENCES, TARGETS, SENTENCES[:3])
    expect_round_trip(heddle, tmp_path / "run/model.h5", tmp_path)


def test_export_refuses_by_name_and_replaces_only_by_force(heddle, small, tmp_path):
    def export(run, *more, status=0):
        return heddle("export", tmp_path / run, "--out", tmp_path / "out", *more, status=status)

    options = ["model.norm pre", "model.positions learned", "model.d-k 5", "model.d-v 6", "model.gated"]
    heddle(
        "train",
        *small,
        *" ".join("--" + option for option in options).split(),
        "--train.steps",
        1,
        "--out",
        tmp_path / "odd",
    )
    message = export("odd", status=2)
    assert all(option in message for option in ["Pegasus", *options[1:]]), message
    assert not (tmp_path / "out").exists()

    for steps in (1, 2):
        heddle("train", *small, "--train.steps", steps, "--out", tmp_path / f"{steps}")
    export("1")
    export("1")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert "--force" in export("2", status=2)
    assert before == {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    export("2", "--force")
    importing = ["import", tmp_path / "out", "--out"]
    assert "a file of the run" in heddle(*importing, tmp_path / "1/model.h5", "--force", status=2)
    assert "--force" in heddle(*importing, (tmp_path / "1/model.h5").rename(tmp_path / "1.h5"), status=2)


@pytest.fixture(scope="module")
def captions(corpora):
    files = [corpora / f"multi30k/val.{language}.gz" for language in ("en", "de")]
    return [gzip.decompress(file.read_bytes()).decode().splitlines() for file in files]


def save_like_opus_mt(folder, captions, scale_embedding=True, dtype=torch.float16, **saving):
    """Random weights in OPUS-MT's form: a unigram model for each language, and ids in their own order."""
    folder.mkdir()
    pieces = set()
    for side, lines in zip(["source", "target"], captions, strict=True):
        with (folder / f"{side}.spm").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(lines), model_writer=file, vocab_size=300, minloglevel=2
            )
        cutter = sentencepiece.SentencePieceProcessor(str(folder / f"{side}.spm"))
        pieces |= {cutter.id_to_piece(i) for i in range(3, 300)}
    ordered = ["</s>", "<unk>", ">>deu<<", *sorted(pieces - {"▁dog"}, reverse=True), "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({piece: i for i, piece in enumerate(ordered)}))
    files = [str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")]
    transformers.MarianTokenizer(*files).save_pretrained(folder)

    pad = len(ordered) - 1
    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 48}
    config = transformers.MarianConfig(
        vocab_size=pad + 1,
        d_model=32,
        activation_function="swish",
        scale_embedding=scale_embedding,
        pad_token_id=pad,
        decoder_start_token_id=pad,
        eos_token_id=0,
        max_position_embeddings=512,
        **{f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in sizes.items()},
    )
    torch.manual_seed(1)
    model = transformers.MarianMTModel(config)
    with torch.no_grad():
        for name, tensor in [*model.named_parameters(), ("bias", model.final_logits_bias)]:
            if "embed_positions" not in name:
                tensor += 0.15 * torch.randn_like(tensor)
        model.model.shared.weight[pad] = 0
        model.final_logits_bias[0, pad] = 0
    model.to(dtype).save_pretrained(folder, **saving)
    if not saving:
        # As older versions of transformers saved them.
        positions = {"model.encoder.embed_positions.weight": model.model.encoder.embed_positions.weight.data}
        save_file(
            load_file(folder / "model.safetensors") | positions,
            folder / "model.safetensors",
            {"format": "pt"},
        )
    return folder


@pytest.mark.parametrize(
    "form", [{}, {"scale_embedding": False, "dtype": torch.bfloat16, "max_shard_size": "40KB"}]
)
def test_an_imported_model_is_the_same_model(heddle, captions, tmp_path, form):
    folder = save_like_opus_mt(tmp_path / "opus", captions, **form)
    heddle("import", folder, "--out", tmp_path / "opus.h5")
    sources = [">>deu<< A dog, ½ Straße 🙂", *captions[0][:20]]
    expect_same_ids_and_scores(
        heddle, tmp_path / "opus.h5", Theirs(folder).without_pad(), sources, captions[1][:21], tmp_path
    )


def test_an_imported_model_is_fine_tuned_on_two_ranks_and_exported_again(heddle, captions, tmp_path):
    folder = save_like_opus_mt(tmp_path / "opus", captions)
    heddle("import", folder, "--out", tmp_path / "opus.h5")
    sources, targets = (lines[:8] for lines in captions)
    expect_same_ids_and_scores(
        heddle, tmp_path / "opus.h5", Theirs(folder).without_pad(), sources, targets, tmp_path
    )
    options = (
        "--train.steps 200 --train.warmup 20 --train.learning-rate 0.01 --model.dropout 0 --parallel.tensor 2"
    )
    heddle(
        "train",
        "--init",
        tmp_path / "opus.h5",
        "--data",
        tmp_path / "ids",
        "--out",
        tmp_path / "run",
        *options.split(),
        ranks=2,
    )
    assert heddle("translate", tmp_path / "run", input=sources[1]) == targets[1] + "\n"

    expect_same_everywhere(heddle, tmp_path / "run", tmp_path, sources, targets, sources)
    expect_round_trip(heddle, tmp_path / "run/model.h5", tmp_path)
    for name in ("source.spm", "target.spm"):
        assert (tmp_path / "exported" / name).read_bytes() == (folder / name).read_bytes()
    assert json.loads((tmp_path / "exported/vocab.json").read_text()) == json.loads(
        (folder / "vocab.json").read_text()
    )


def test_import_names_what_it_cannot_take(heddle, captions, tmp_path):
    sound = save_like_opus_mt(tmp_path / "sound", captions)
    weights, config = tmp_path / "model/model.safetensors", json.loads((sound / "config.json").read_text())

    def set_keys(**keys):
        return lambda: (tmp_path / "model/config.json").write_text(json.dumps(config | keys))

    def set_tensor(name, tensor):
        return lambda: save_file(load_file(sound / "model.safetensors") | {name: tensor}, weights)

    for words, harm in {
        "model_type is 'fsmt'": set_keys(model_type="fsmt"),
        "decoder_ffn_dim differ": set_keys(decoder_ffn_dim=7),
        "tanh": set_keys(activation_function="tanh"),
        "share_encoder_decoder_embeddings": set_keys(share_encoder_decoder_embeddings=False),
        "no tensor model.encoder.layers.2": set_keys(encoder_layers=3),
        "calls for [": set_keys(d_model=64),
        "eos_token_id": set_keys(eos_token_id=100000),
        "layernorm_embedding": set_tensor("model.encoder.layernorm_embedding.bias", torch.zeros(32)),
        "one embedding matrix": set_tensor("lm_head.weight", torch.zeros(config["vocab_size"], 32)),
        "not finite": set_tensor("model.encoder.layers.0.fc1.bias", torch.full([48], torch.inf).half()),
        "sinusoids": set_tensor("model.encoder.embed_positions.weight", torch.zeros(512, 32)),
        "files of one model": lambda: (tmp_path / "model/vocab.json").write_text('{"</s>": 0, "<unk>": 1}'),
        "cut short": lambda: weights.write_bytes(weights.read_bytes()[:-1]),
        "git lfs": lambda: weights.write_text("version https://git-lfs"),
        "save_pretrained": lambda: weights.rename(weights.with_name("pytorch_model.bin")),
        "vocab.json cannot be read": lambda: (tmp_path / "model/vocab.json").write_text("{"),
        "source.spm": lambda: (tmp_path / "model/source.spm").unlink(),
    }.items():
        shutil.rmtree(tmp_path / "model", ignore_errors=True)
        shutil.copytree(sound, tmp_path / "model")
        harm()
        assert words in heddle("import", tmp_path / "model", "--out", tmp_path / "out.h5", status=2)
        assert not list(tmp_path.glob("out.h5*"))
