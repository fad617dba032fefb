"""Scores the PyTorch peer's model: by its validation loss, or by the BLEU of a beam search."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from peer_corpus import PAD, Batch, Corpus, Vocabulary, padded
from peer_model import Transformer

BEAM = 4
ALPHA = 0.6
SENTENCES = 50  # that are translated together


@torch.no_grad()
def nll(model: Transformer, batches: Sequence[Batch]) -> float:
    """Unsmoothed nats per target token, EOS included, as heddle's `valid_nll` is."""
    model.eval()
    counts = [int((batch.target[:, 1:] != PAD).sum()) for batch in batches]
    means = [float(model(batch.source, batch.target)) for batch in batches]
    model.train()
    return sum(mean * count for mean, count in zip(means, counts, strict=True)) / sum(counts)


@torch.no_grad()
def beam_search(model: Transformer, vocabulary: Vocabulary, sources: torch.Tensor) -> list[list[int]]:
    memory, mask = (part.repeat_interleave(BEAM, 0) for part in model.encode(sources))
    count, device = len(sources), sources.device
    prefix = torch.full((count * BEAM, 1), vocabulary.start, device=device)
    scores = torch.tensor([0.0] + [-math.inf] * (BEAM - 1), device=device).repeat(count, 1)
    best: list[tuple[float, list[int]]] = [(-math.inf, [])] * count
    for length in range(1, sources.shape[1] + 20):
        logp = F.linear(model.decode(prefix, memory, mask)[:, -1], model.table.weight).log_softmax(-1)
        total = (scores.view(-1, 1) + logp).view(count, BEAM, -1)
        ended, which = (total[:, :, vocabulary.eos] / ((5 + length) / 6) ** ALPHA).max(1)
        for i, (score, k) in enumerate(zip(ended.tolist(), which.tolist(), strict=True)):
            if score > best[i][0] and length > 1:
                best[i] = (score, prefix[i * BEAM + k, 1:].tolist())
        total[:, :, [vocabulary.start, vocabulary.eos]] = -math.inf
        scores, flat = total.flatten(1).topk(BEAM)
        rows = flat // vocabulary.size + BEAM * torch.arange(count, device=device)[:, None]
        prefix = torch.cat([prefix[rows.flatten()], (flat % vocabulary.size).view(-1, 1)], 1)
    return [tokens for _, tokens in best]


def bleu(model: Transformer, vocabulary: Vocabulary, corpus: Corpus, name: str, device: str) -> float:
    from sacrebleu.metrics.bleu import BLEU  # the other jobs run without it

    sources = [[*ids, vocabulary.eos] for ids in vocabulary.pieces.encode(corpus.read(name, "en"))]
    order = sorted(range(len(sources)), key=lambda i: len(sources[i]))
    output: dict[int, list[int]] = {}
    model.eval()
    for start in range(0, len(order), SENTENCES):
        chunk = order[start : start + SENTENCES]
        translations = beam_search(model, vocabulary, padded([sources[i] for i in chunk], device))
        output.update(zip(chunk, translations, strict=True))
    model.train()
    lines = [vocabulary.pieces.decode(output[i]) for i in range(len(sources))]
    metric = BLEU(tokenize="none" if corpus.form else "13a", force=True)
    return float(metric.corpus_score(lines, [corpus.read(name, "de")]).score)
