"""The LSTMs' losses, gradients, translations and attention are those of torch.nn.LSTM."""

import json
import re

import h5py
import pytest
import sentencepiece
import torch
from torch import nn
from torch.nn import functional

torch.set_default_dtype(torch.float64)
torch.set_num_threads(1)

RUN = "--model.encoder-layers 2 --model.decoder-layers 3 --model.d-model 30 --model.dropout 0 --threads 1"
RUN += " --train.precision fp32 --train.warmup 4 --train.micro-batch-tokens 50 --train.learning-rate 0.01"
RUN += " --train.schedule inverse-sqrt --train.clip-norm 0 --checkpoint.every 1 --checkpoint.keep 2"


class Reference:
    def __init__(self, path):
        self.weights, self.maps = {}, []
        with h5py.File(path) as file:
            self.settings = json.loads(file.attrs["settings"])
            self.pieces = sentencepiece.SentencePieceProcessor(model_proto=file["vocabulary"][:].tobytes())
            file.visititems(self.read)

    def read(self, name, item):
        if isinstance(item, h5py.Dataset) and name != "vocabulary":
            self.weights[name] = torch.tensor(item[:]).double().requires_grad_()

    def ids(self, line):
        return [*self.pieces.encode(line), self.pieces.eos_id()]

    def linear(self, name, x):
        return functional.linear(x, self.weights[f"{name}/weight"], self.weights.get(f"{name}/bias"))

    def norm(self, name, x):
        gain, shift = (self.weights[f"{name}/norm/{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(x, x.shape[1:], gain, shift)

    def lstm(self, names, x, state=None):
        """With two names it is bidirectional. torch's second bias holds the forget gate's 1."""
        units = x.shape[1] // len(names)
        weights = {}
        for name, suffix in zip(names, ["l0", "l0_reverse"], strict=False):
            weights |= {
                f"weight_ih_{suffix}": self.weights[f"{name}/input/weight"],
                f"bias_ih_{suffix}": self.weights[f"{name}/input/bias"],
                f"weight_hh_{suffix}": self.weights[f"{name}/recurrent/weight"],
                f"bias_hh_{suffix}": torch.tensor([0.0, 1, 0, 0]).repeat_interleave(units),
            }
        module = nn.LSTM(x.shape[1], units, bidirectional=len(names) == 2)
        return torch.func.functional_call(module, weights, (x, state), strict=True)[0]

    def attend(self, name, y, memory):
        hidden = self.linear(f"{name}/query", y)[:, None] + self.linear(f"{name}/key", memory)
        self.maps.append((hidden.tanh() @ self.weights[f"{name}/scorer"]).softmax(1))
        return self.linear(f"{name}/output", self.maps[-1] @ memory)

    def __call__(self, source, prefix):
        """The logits after each start of the prefix, the empty one and the whole included."""
        table, attends = self.weights["embedding"], self.settings["block"] == "lstm-attention"
        scale = self.settings.get("embedding_scale", table.shape[1] ** 0.5)
        x = scale * table[source]
        for layer in range(self.settings["encoder_layers"]):
            name = f"encoder/{layer}/lstm"
            if attends:
                x = x + self.lstm([f"{name}/forwards", f"{name}/backwards"], self.norm(name, x))
            else:
                x = x + self.lstm([f"{name}/backwards"], self.norm(name, x).flip(0)).flip(0)
        memory = self.norm("encoder", x)
        y = scale * table[[self.settings["start_token"], *prefix]]
        for layer in range(self.settings["decoder_layers"]):
            name = f"decoder/{layer}/lstm"
            y = y + self.lstm(
                [name], self.norm(name, y), self.linear(f"{name}/bridge", memory[:1]).chunk(2, 1)
            )
            if attends:
                name = f"decoder/{layer}/cross_attention"
                y = y + self.attend(name, self.norm(name, y), memory)
        return self.norm("decoder", y) @ table.T

    def loss(self, pairs):
        pairs = [(self.ids(source), self.ids(target)) for source, target in pairs]
        logits = torch.cat([self(source, target[:-1]) for source, target in pairs])
        labels = torch.tensor([label for _, target in pairs for label in target])
        return functional.cross_entropy(logits, labels, label_smoothing=0.1)


@pytest.fixture
def train(heddle, prepared_pairs, tmp_path):
    """Trains with the whole corpus as every step's batch, and gives the last step's metrics."""

    def run(config, steps):
        folders = ["--data", prepared_pairs, "--out", tmp_path / "run"]
        heddle("train", "--config", config, *folders, "--train.steps", steps, *RUN.split())
        return json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-1])

    return run


@pytest.mark.parametrize("config", ["rnn", "rnn-attention"])
def test_the_loss_and_every_gradient_match_autograd(train, pairs, tmp_path, config):
    train(config, 20)
    model = Reference(tmp_path / "run/model.h5")
    step = train(config, 21)
    loss = model.loss(pairs)
    loss.backward()
    assert step["loss"] == pytest.approx(loss.item(), rel=1e-5)

    before, after = (
        h5py.File(tmp_path / f"run/checkpoints/step-{n}/index.h5")["adam/first"] for n in (20, 21)
    )
    for name, weight in model.weights.items():
        gradient = (
            torch.tensor(after[name][:]).double() - 0.9 * torch.tensor(before[name][:]).double()
        ) / 0.1
        assert (gradient - weight.grad).abs().max() <= 1e-4 * weight.grad.abs().max() + 1e-7, name


@pytest.mark.parametrize("config", ["rnn", "rnn-attention"])
@torch.no_grad()
def test_greedy_translations_match(heddle, train, pairs, tmp_path, config):
    train(config, 60)
    model = Reference(tmp_path / "run/model.h5")
    options = ["--input", tmp_path / "src", "--beam", 1, "--precision", "fp32"]
    for (line, _), translation in zip(
        pairs, heddle("translate", tmp_path / "run", *options).splitlines(), strict=True
    ):
        source, prefix = model.ids(line), []
        while len(prefix) < len(source) - 1 + 50:
            piece = model(source, prefix)[-1].argmax().item()
            if piece == model.pieces.eos_id():
                break
            prefix.append(piece)
        assert translation == model.pieces.decode(prefix)


@torch.no_grad()
def test_the_attention_map_is_that_of_each_layer(heddle, train, pairs, tmp_path):
    train("rnn-attention", 60)
    model = Reference(tmp_path / "run/model.h5")
    options = ["--attention", tmp_path / "maps.html", "--attention-lines", 1, "--precision", "fp32"]
    heddle("translate", tmp_path / "run", "--input", tmp_path / "src", *options)
    (cross,) = map(
        json.loads, re.findall('application/json">(.*?)</script>', (tmp_path / "maps.html").read_text())
    )
    model(model.ids(pairs[0][0]), model.pieces.piece_to_id(cross["rows"][:-1]))
    for (drawn,), weights in zip(cross["layers"], model.maps, strict=True):
        assert (torch.tensor(drawn) - 1000 * weights.flatten()).abs().max() <= 0.51
