"""The PyTorch peer's Transformer."""

import math

import torch
import torch.nn.functional as F
from peer_corpus import MAX_LENGTH, PAD
from recipe import Recipe
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, recipe: Recipe, cross: bool) -> None:
        super().__init__()
        self.heads = recipe.heads
        self.query = nn.Linear(recipe.d_model, recipe.d_model) if cross else None
        self.fused = nn.Linear(recipe.d_model, recipe.d_model * (2 if cross else 3))
        self.out = nn.Linear(recipe.d_model, recipe.d_model)

    def forward(self, x: Tensor, memory: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        """Causal if there is no mask."""
        if self.query is None:
            parts = self.fused(x).chunk(3, -1)
        else:
            parts = (self.query(x), *self.fused(memory).chunk(2, -1))
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(q, k, v, mask, is_causal=mask is None)
        output: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return output


class Layer(nn.Module):
    def __init__(self, recipe: Recipe, decoder: bool) -> None:
        super().__init__()
        self.own = Attention(recipe, cross=False)
        self.cross = Attention(recipe, cross=True) if decoder else None
        self.ffn = nn.Sequential(
            nn.Linear(recipe.d_model, recipe.d_ff), nn.ReLU(), nn.Linear(recipe.d_ff, recipe.d_model)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(recipe.d_model) for _ in range(2 + decoder))
        self.drop = nn.Dropout(recipe.dropout)

    def forward(self, x: Tensor, source_mask: Tensor, memory: Tensor | None = None) -> Tensor:
        x = self.norms[0](x + self.drop(self.own(x, mask=None if self.cross else source_mask)))
        if self.cross:
            x = self.norms[2](x + self.drop(self.cross(x, memory, source_mask)))
        x = self.norms[1](x + self.drop(self.ffn(x)))
        return x


class Transformer(nn.Module):
    positions: Tensor

    def __init__(self, recipe: Recipe, vocabulary: int) -> None:
        super().__init__()
        d_model = recipe.d_model
        self.label_smoothing = recipe.label_smoothing
        self.embedding = nn.Embedding(vocabulary, d_model)
        self.encoder = nn.ModuleList(Layer(recipe, decoder=False) for _ in range(recipe.layers))
        self.decoder = nn.ModuleList(Layer(recipe, decoder=True) for _ in range(recipe.layers))
        self.drop = nn.Dropout(recipe.dropout)
        angle = torch.arange(2 * MAX_LENGTH)[:, None] * 1e4 ** (-torch.arange(0, d_model, 2) / d_model)
        self.register_buffer("positions", torch.stack([angle.sin(), angle.cos()], -1).flatten(1))
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight)
                nn.init.zeros_(module.bias)
        nn.init.normal_(self.embedding.weight, std=d_model**-0.5)

    def embed(self, ids: Tensor) -> Tensor:
        """Padding looks up the first token, which no real token then attends to."""
        scaled = self.embedding(ids.clamp(min=0)) * math.sqrt(self.embedding.embedding_dim)
        x: Tensor = self.drop(scaled + self.positions[: ids.shape[1]])
        return x

    def encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
        x, mask = self.embed(source), (source != PAD)[:, None, None]
        for layer in self.encoder:
            x = layer(x, mask)
        return x, mask

    def decode(self, prefix: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        x = self.embed(prefix)
        for layer in self.decoder:
            x = layer(x, mask, memory)
        return x

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """The mean loss of the real target tokens, smoothed only in training."""
        logits = F.linear(self.decode(target[:, :-1], *self.encode(source)), self.embedding.weight)
        smoothing = self.label_smoothing if self.training else 0.0
        labels = target[:, 1:].flatten()
        return F.cross_entropy(logits.flatten(0, 1), labels, ignore_index=PAD, label_smoothing=smoothing)
