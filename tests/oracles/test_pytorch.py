"""heddle's losses, gradients, updates, scores and translations are those of torch.nn.Transformer's layers.

Everything is read as an outsider would read it: with h5py and SentencePiece, by the documented names.
"""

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

RUN = "--model.encoder-layers 2 --model.decoder-layers 3 --model.d-model 30 --model.heads 5 --model.d-ff 53"
RUN += " --model.dropout 0 --train.precision fp32 --train.warmup 4 --train.micro-batch-tokens 50"
RUN += " --device cpu --threads 1 --checkpoint.every 1 --checkpoint.keep 100"
VARIANTS = {"paper": "", "options": "--model.norm pre --model.activation gelu --model.positions learned"}


class Reference(nn.Module):
    def __init__(self, path, optimizer_state=False):
        super().__init__()
        with h5py.File(path) as file:
            settings = json.loads(file.attrs["settings"])
            self.pieces = sentencepiece.SentencePieceProcessor(model_proto=file["vocabulary"][:].tobytes())
            self.width = settings["d_model"]
            pre = settings["norm"] == "pre"
            shape = (self.width, settings["heads"], settings["d_ff"], 0.0, settings["activation"])
            self.table = nn.Parameter(torch.empty(self.pieces.vocab_size(), self.width))
            self.stacks, self.ends, self.positions = nn.ModuleDict(), nn.ModuleDict(), nn.ParameterDict()
            for stack, layer in (
                ("encoder", nn.TransformerEncoderLayer),
                ("decoder", nn.TransformerDecoderLayer),
            ):
                depth = settings[f"{stack}_layers"]
                self.stacks[stack] = nn.ModuleList(layer(*shape, norm_first=pre) for _ in range(depth))
                self.ends[stack] = nn.LayerNorm(self.width) if pre else nn.Identity()
                if settings["positions"] == "learned":
                    self.positions[stack] = nn.Parameter(torch.empty(settings["max_positions"], self.width))
            stored = set()
            file.visititems(lambda name, item: stored.add(name) if isinstance(item, h5py.Dataset) else None)
            assert optimizer_state or stored == {"vocabulary", *(name for name, _, _ in self.named())}
            for name, parameter, rows in self.named():
                assert (file[name].dtype, file[name].shape) == ("float32", parameter[rows].shape)
                parameter.data[rows] = torch.tensor(file[name][:])

    def named(self):
        """Each of heddle's tensors, as some rows of a parameter."""
        everything = slice(None)
        yield "embedding", self.table, everything
        for stack, layers in self.stacks.items():
            modules = {f"{stack}/norm": self.ends[stack]}
            if stack in self.positions:
                yield f"{stack}/positions", self.positions[stack], everything
            for index, layer in enumerate(layers):
                attentions = [("self_attention", layer.self_attn, layer.norm1)]
                if stack == "decoder":
                    attentions.append(("cross_attention", layer.multihead_attn, layer.norm2))
                for kind, attention, norm in attentions:
                    path = f"{stack}/{index}/{kind}"
                    modules |= {f"{path}/output": attention.out_proj, f"{path}/norm": norm}
                    for third, part in enumerate(["query", "key", "value"]):
                        rows = slice(third * self.width, (third + 1) * self.width)
                        yield f"{path}/{part}/weight", attention.in_proj_weight, rows
                        yield f"{path}/{part}/bias", attention.in_proj_bias, rows
                path = f"{stack}/{index}/feed_forward"
                norm = layer.norm3 if stack == "decoder" else layer.norm2
                modules |= {f"{path}/up": layer.linear1, f"{path}/down": layer.linear2, f"{path}/norm": norm}
            for path, module in modules.items():
                for name, parameter in module.named_parameters():
                    yield f"{path}/{name}", parameter, everything

    def ids(self, line):
        return [*self.pieces.encode(line), self.pieces.eos_id()]

    def placed(self, stack, words):
        if stack in self.positions:
            return words * self.width**0.5 + self.positions[stack][: len(words)]
        angles = torch.arange(len(words))[:, None] * 1e4 ** (-torch.arange(0, self.width, 2) / self.width)
        return words * self.width**0.5 + torch.stack([angles.sin(), angles.cos()], -1).flatten(1)

    def forward(self, source, prefix):
        """The logits after each start of the prefix, the empty one and the whole included."""
        x = self.placed("encoder", self.table[source])
        for layer in self.stacks["encoder"]:
            x = layer(x)
        y = self.placed("decoder", torch.cat([torch.zeros(1, self.width), self.table[prefix]]))
        for layer in self.stacks["decoder"]:
            y = layer(y, self.ends["encoder"](x), nn.Transformer.generate_square_subsequent_mask(len(y)))
        return self.ends["decoder"](y) @ self.table.T

    def loss(self, pairs, smoothing, reduction="mean"):
        pairs = [(self.ids(source), self.ids(target)) for source, target in pairs]
        logits = torch.cat([self(source, target[:-1]) for source, target in pairs])
        labels = torch.tensor([label for _, target in pairs for label in target])
        return functional.cross_entropy(logits, labels, label_smoothing=smoothing, reduction=reduction)


@pytest.fixture(params=VARIANTS)
def train(request, heddle, prepared_pairs, tmp_path):
    """Trains with the whole corpus as every step's batch, and gives the run's metrics."""

    def run(name, steps, rate, *more):
        settings = [*RUN.split(), *VARIANTS[request.param].split(), "--train.learning-rate", rate, *more]
        heddle("train", "--data", prepared_pairs, "--out", tmp_path / name, "--train.steps", steps, *settings)
        return [json.loads(line) for line in (tmp_path / name / "metrics.jsonl").read_text().splitlines()]

    return run


def test_every_gradient_matches_autograd(train, pairs, tmp_path):
    # At step 21 no bias is zero and no gain is one any longer.
    train("run", 20, 0.01)
    model = Reference(tmp_path / "run/model.h5")
    step = train("run", 21, 0.01)[-1]
    loss = model.loss(pairs, 0.1)
    loss.backward()
    assert step["loss"] == pytest.approx(loss.item(), rel=1e-5)
    assert step["nll"] == pytest.approx(model.loss(pairs, 0).item(), rel=1e-5)

    before, after = (
        h5py.File(tmp_path / f"run/checkpoints/step-{n}/index.h5")["adam/first"] for n in (20, 21)
    )
    for name, parameter, rows in model.named():
        gradient = (
            torch.tensor(after[name][:]).double() - 0.9 * torch.tensor(before[name][:]).double()
        ) / 0.1
        expected = parameter.grad[rows]
        assert (gradient - expected).abs().max() <= 1e-4 * expected.abs().max() + 1e-7, name


def test_training_follows_adam_with_warmup_and_clipping(train, pairs, tmp_path):
    train("initial", 1, 0)
    model = Reference(tmp_path / "initial/model.h5")
    adam = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9)
    metrics = train("run", 8, 0.003, "--train.clip-norm", 1.3)
    assert min(step["grad_norm"] for step in metrics) < 1.3 < max(step["grad_norm"] for step in metrics)
    for step in metrics:
        adam.zero_grad()
        loss = model.loss(pairs, 0.1)
        loss.backward()
        assert step["loss"] == pytest.approx(loss.item(), rel=1e-4)
        assert step["grad_norm"] == pytest.approx(nn.utils.clip_grad_norm_(model.parameters(), 1.3), rel=1e-3)
        adam.param_groups[0]["lr"] = 0.003 * min(step["step"] / 4, (4 / step["step"]) ** 0.5)
        adam.step()


def test_muon_updates_each_named_matrix_as_torchs_does_and_leaves_the_rest_to_adamw(
    train, pairs, tmp_path, monkeypatch
):
    # torch orthogonalises in bf16, which would hide an error of a tenth.
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)
    recipe = ["--train.optimizer", "muon", "--train.weight-decay", 0.5, "--train.clip-norm", 1]
    train("initial", 1, 0)
    model = Reference(tmp_path / "initial/model.h5")
    tensors = {name: parameter.data[rows].clone() for name, parameter, rows in model.named()}
    matrices = {name for name, tensor in tensors.items() if tensor.dim() == 2}
    hidden = {name for name in matrices if name.endswith("/weight")}
    groups = [(matrices - hidden, 0.5), (tensors.keys() - matrices, 0)]
    optimizers = [
        torch.optim.Muon(
            [tensors[name] for name in hidden], weight_decay=0.5, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(
            [{"params": [tensors[name] for name in names], "weight_decay": decay} for names, decay in groups],
            betas=(0.9, 0.98),
            eps=1e-9,
        ),
    ]
    # Each step starts from heddle's weights, so that differences do not add up.
    for step in train("run", 4, 0.01, *recipe):
        model.loss(pairs, 0.1).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        before = {name: parameter.data[rows] for name, parameter, rows in model.named()}
        for name, parameter, rows in model.named():
            tensors[name].copy_(before[name]).grad = parameter.grad[rows]
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = 0.01 * step["step"] / 4
            optimizer.step()
        model = Reference(tmp_path / f"run/checkpoints/step-{step['step']}/index.h5", optimizer_state=True)
        for name, parameter, rows in model.named():
            # The gradient of a key's bias is 0 but for rounding, which Adam magnifies.
            if not name.endswith("key/bias"):
                error = (parameter.data[rows] - tensors[name]).norm() / (tensors[name] - before[name]).norm()
                assert error < 0.01, name


@pytest.mark.parametrize("ranks", [1, 2])
def test_attention_maps_are_those_of_every_head(heddle, train, pairs, tmp_path, ranks):
    train("run", 60, 0.01)
    model = Reference(tmp_path / "run/model.h5")
    options = ["--attention", tmp_path / "maps.html", "--attention-lines", 1, "--parallel.tensor", ranks]
    heddle("translate", tmp_path / "run", "--input", tmp_path / "src", *options, ranks=ranks)
    page = (tmp_path / "maps.html").read_text()
    encoder, decoder, cross = map(json.loads, re.findall('application/json">(.*?)</script>', page))
    assert encoder["rows"] == cross["columns"] == [*model.pieces.encode(pairs[0][0], out_type=str), "(end)"]

    calls = {}
    for module in model.modules():
        if isinstance(module, nn.MultiheadAttention):
            module.register_forward_pre_hook(lambda m, *call: calls.update({m: call}), with_kwargs=True)
    model(model.ids(pairs[0][0]), model.pieces.piece_to_id(cross["rows"][:-1]))
    for drawn, stack, name in [
        (encoder, "encoder", "self_attn"),
        (decoder, "decoder", "self_attn"),
        (cross, "decoder", "multihead_attn"),
    ]:
        for layer, heads in zip(model.stacks[stack], drawn["layers"], strict=True):
            inputs, options = calls[getattr(layer, name)]
            _, weights = getattr(layer, name)(
                *inputs, **options | {"need_weights": True, "average_attn_weights": False}
            )
            assert (torch.tensor(heads) - 1000 * weights.flatten(1)).abs().max() <= 0.51


@torch.no_grad()
def test_scores_and_greedy_translations_match(heddle, train, pairs, tmp_path):
    train("run", 60, 0.01)
    model = Reference(tmp_path / "run/model.h5")
    scores = heddle("score", tmp_path / "run", "--src", tmp_path / "src", "--tgt", tmp_path / "tgt").split()
    expected = [-model.loss([pair], 0, "sum").item() for pair in pairs]
    assert [float(score) for score in scores] == pytest.approx(expected, rel=1e-5)

    translations = heddle(
        "translate", tmp_path / "run", "--input", tmp_path / "src", "--beam", 1
    ).splitlines()
    for (line, _), translation in zip(pairs, translations, strict=True):
        source, prefix = model.ids(line), []
        while len(prefix) < len(source) - 1 + 50:
            piece = model(source, prefix)[-1].argmax().item()
            if piece == model.pieces.eos_id():
                break
            prefix.append(piece)
        assert translation == model.pieces.decode(prefix)


@torch.no_grad()
def test_an_ensemble_follows_the_mean_of_the_probabilities(heddle, train, pairs, tmp_path):
    runs = [tmp_path / "one", tmp_path / "other"]
    for seed, run in enumerate(runs):
        train(run.name, 60, 0.01, "--train.seed", seed)
    models = [Reference(run / "model.h5") for run in runs]
    first = models[0]
    source, prefix, score = first.ids(pairs[0][0]), [], 0
    while first.pieces.eos_id() not in prefix:
        mean = sum(model(source, prefix)[-1].softmax(0) for model in models) / 2
        prefix.append(mean.argmax().item() if len(prefix) < len(source) + 49 else first.pieces.eos_id())
        score += mean[prefix[-1]].log().item()
    for way in (["--beam", 1], ["--sample", "--top-k", 1]):
        listed = heddle("translate", *runs, *way, "--n-best", 1, "--length-penalty", 0, input=pairs[0][0])
        _, found, text = listed.rstrip("\n").split("\t")
        assert (float(found), text) == (pytest.approx(score, rel=1e-4), first.pieces.decode(prefix))
