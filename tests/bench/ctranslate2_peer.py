"""Usage: ctranslate2_peer.py MODEL PIECES TEXT BEAM BATCH_TOKENS WORKERS THREADS. Translates in fp32."""

import sys
from pathlib import Path

# CTranslate2 would import these for its converters, which takes seconds that translating does not need.
sys.modules.update(dict.fromkeys(["torch", "transformers"]))  # type: ignore[arg-type]

import ctranslate2  # noqa: E402
import sentencepiece  # noqa: E402

model, pieces, text = sys.argv[1:4]
beam, batch_tokens, workers, threads = map(int, sys.argv[4:])
tokenizer = sentencepiece.SentencePieceProcessor(pieces)
sources = [[*tokenizer.encode(line, out_type=str), "</s>"] for line in Path(text).read_text().splitlines()]
engine = ctranslate2.Translator(model, compute_type="float32", inter_threads=workers, intra_threads=threads)
results = engine.translate_batch(
    sources,
    beam_size=beam,
    max_batch_size=batch_tokens,
    batch_type="tokens",
    length_penalty=0.6,
    max_decoding_length=max(map(len, sources)) + 50,
)
for result in results:
    print(tokenizer.decode(result.hypotheses[0]))
