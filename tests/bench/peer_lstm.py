"""The PyTorch peer's recurrent models, which are those of configs/rnn.ini and rnn-attention.ini.

Padded batches take oneDNN's fused LSTM on a CPU. Packed ones skip the padding, in a plain loop.
"""

import torch
import torch.nn.functional as F
from peer_corpus import PAD
from recipe import Recipe
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


class Lstm(nn.Module):
    def __init__(self, inputs: int, units: int, packs: bool, reverse: bool = False) -> None:
        super().__init__()
        self.packs, self.reverse = packs, reverse
        self.lstm = nn.LSTM(inputs, units)

    def forward(self, x: Tensor, lengths: Tensor, state: tuple[Tensor, ...] | None = None) -> Tensor:
        """x is [steps, sentences, features]."""
        steps, sentences = x.shape[:2]
        # Each sentence is reversed in place, so that its padding stays last.
        rows = (
            (lengths - 1 - torch.arange(steps)[:, None]) % steps * sentences + torch.arange(sentences)
        ).flatten()
        if self.reverse:
            x = x.flatten(0, 1).index_select(0, rows).view(x.shape)
        y: Tensor
        if self.packs:
            y = pad_packed_sequence(
                self.lstm(pack_padded_sequence(x, lengths, enforce_sorted=False), state)[0]
            )[0]
        else:
            y = self.lstm(x, state)[0]
        return y.flatten(0, 1).index_select(0, rows).view_as(y) if self.reverse else y


class EncoderLayer(nn.Module):
    def __init__(self, recipe: Recipe, packs: bool) -> None:
        super().__init__()
        directions = [False, True] if recipe.block == "lstm-attention" else [True]
        units = recipe.d_model // len(directions)
        self.lstms = nn.ModuleList(Lstm(recipe.d_model, units, packs, reverse) for reverse in directions)
        self.norm, self.drop = nn.LayerNorm(recipe.d_model), nn.Dropout(recipe.dropout)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        normed = self.norm(x)
        x = x + self.drop(torch.cat([lstm(normed, lengths) for lstm in self.lstms], -1))
        return x


class AdditiveAttention(nn.Module):
    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.norm, self.scorer = nn.LayerNorm(d_model), nn.Parameter(torch.randn(d_model) / d_model**0.5)
        self.query, self.key, self.out = (nn.Linear(d_model, d_model, bias) for bias in (False, True, True))

    def forward(self, y: Tensor, memory: Tensor, is_padding: Tensor) -> Tensor:
        memory = memory.transpose(0, 1)
        hidden = self.query(self.norm(y).transpose(0, 1))[:, :, None] + self.key(memory)[:, None]
        scores = (hidden.tanh_() @ self.scorer).masked_fill(is_padding[:, None], -torch.inf)
        output: Tensor = self.out(scores.softmax(-1) @ memory)
        return output.transpose(0, 1)


class DecoderLayer(nn.Module):
    def __init__(self, recipe: Recipe, packs: bool) -> None:
        super().__init__()
        d_model = recipe.d_model
        self.lstm, self.bridge = Lstm(d_model, d_model, packs), nn.Linear(d_model, 2 * d_model)
        self.attention = AdditiveAttention(d_model) if recipe.block == "lstm-attention" else None
        self.norm, self.drop = nn.LayerNorm(d_model), nn.Dropout(recipe.dropout)

    def forward(self, y: Tensor, lengths: Tensor, memory: Tensor, is_padding: Tensor) -> Tensor:
        y = y + self.drop(self.lstm(self.norm(y), lengths, self.bridge(memory[:1]).chunk(2, -1)))
        if self.attention:
            y = y + self.drop(self.attention(y, memory, is_padding))
        return y


class Recurrent(nn.Module):
    def __init__(self, recipe: Recipe, vocabulary: int, packs: bool) -> None:
        super().__init__()
        self.label_smoothing = recipe.label_smoothing
        self.embedding = nn.Embedding(vocabulary, recipe.d_model)
        self.encoder = nn.ModuleList(EncoderLayer(recipe, packs) for _ in range(recipe.layers))
        self.decoder = nn.ModuleList(DecoderLayer(recipe, packs) for _ in range(recipe.layers))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(recipe.d_model), nn.LayerNorm(recipe.d_model)
        self.drop = nn.Dropout(recipe.dropout)
        nn.init.normal_(self.embedding.weight, std=recipe.d_model**-0.5)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """The mean loss of the real target tokens, whose logits alone are computed."""
        x, y = (self.drop(self.embedding(ids.T.clamp(min=0))) for ids in (source, target[:, :-1]))
        for layer in self.encoder:
            x = layer(x, (source != PAD).sum(1))
        memory, labels = self.encoder_norm(x), target[:, 1:].T
        is_real = labels != PAD
        for layer in self.decoder:
            y = layer(y, is_real.sum(0), memory, source == PAD)
        logits = F.linear(self.decoder_norm(y[is_real]), self.embedding.weight)
        return F.cross_entropy(logits, labels[is_real], label_smoothing=self.label_smoothing * self.training)
