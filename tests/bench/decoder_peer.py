#!/usr/bin/env python3
"""GPT-2's architecture as a careful PyTorch user would train it. It prints its tokens per second as JSON.

It uses fused QKV, causal scaled_dot_product_attention, fused AdamW and, if asked, bf16 autocast and
torch.compile. It has no dropout, which would take PyTorch off its flash attention on CPUs. The tokens are
random, since no time depends on them.
"""

import argparse
import json

import torch
import torch.nn.functional as F
from peer_model import Attention
from recipe import Recipe, read_recipe
from torch import Tensor, nn
from torch_peer import add_mode, clock, start_torch, warm_up


class Block(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        d_model, d_ff = recipe.d_model, recipe.d_ff
        self.attention = nn.Sequential(nn.LayerNorm(d_model), Attention(recipe, cross=False))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(d_model), nn.Linear(d_model, d_ff), nn.GELU("tanh"), nn.Linear(d_ff, d_model)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(x)
        x = x + self.feed_forward(x)
        return x


class Decoder(nn.Module):
    def __init__(self, recipe: Recipe, vocabulary: int, context: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, recipe.d_model)
        self.positions = nn.Parameter(0.02 * torch.randn(context, recipe.d_model))
        self.layers = nn.Sequential(
            *(Block(recipe) for _ in range(recipe.layers)), nn.LayerNorm(recipe.d_model)
        )
        nn.init.normal_(self.embedding.weight, std=0.02)

    def forward(self, ids: Tensor) -> Tensor:
        states = self.layers(self.embedding(ids[:, :-1]) + self.positions)
        return F.cross_entropy(F.linear(states, self.embedding.weight).flatten(0, 1), ids[:, 1:].flatten())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--config", nargs="+", default=["gpt2-small"], help="as heddle takes them")
    for name, default in (("vocab", 50_257), ("context", 1024), ("batch-tokens", 2048), ("steps", 3)):
        parser.add_argument(f"--{name}", type=int, default=default, help="%(default)s")
    parser.add_argument("--micro-batch-tokens", type=int, help="if gradients are accumulated")
    add_mode(parser)
    options = parser.parse_args()
    start_torch()

    model = Decoder(read_recipe(*options.config), options.vocab, options.context).to(options.device)
    loss_of = torch.compile(model) if options.compile else model
    adam = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    sequences = options.batch_tokens // options.context

    def step() -> Tensor:
        ids = torch.randint(options.vocab, (sequences, options.context + 1), device=options.device)
        for part in torch.split(ids, (options.micro_batch_tokens or options.batch_tokens) // options.context):
            with torch.autocast(options.device, torch.bfloat16, enabled=options.precision == "bf16"):
                loss: Tensor = loss_of(part)
            torch.autograd.backward(loss)
        adam.step()
        adam.zero_grad()
        return loss.detach()

    warm_up(options, lambda: step().item())
    start = clock()
    for _ in range(options.steps):
        loss = step()
    loss.item()
    print(json.dumps({"tokens_per_second": options.steps * sequences * options.context / (clock() - start)}))


if __name__ == "__main__":
    main()
