"""Usage: transformers_peer.py MODEL TEXT THREADS [BATCH NEW_TOKENS]. Runs a decoder in fp32, and prints JSON.

It continues each line greedily, in left-padded batches of similar lengths. Without BATCH it gives the
perplexity of the lines, each between the start token and EOS.
"""

import json
import math
import sys
import time
from pathlib import Path
from typing import Any

import torch
import transformers

torch.set_num_threads(int(sys.argv[3]))
torch.set_grad_enabled(False)
lines = Path(sys.argv[2]).read_text(encoding="utf-8").split("\n")[:-1]
tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
    sys.argv[1], padding_side="left", split_special_tokens=True
)
tokenizer.pad_token = tokenizer.eos_token
model: Any = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)


def perplexity() -> float:
    total, count = 0.0, 0
    for ids in tokenizer(lines, add_special_tokens=False).input_ids:
        read = torch.tensor([[model.config.bos_token_id, *ids, model.config.eos_token_id]])
        total += model(read, labels=read).loss.item() * (len(ids) + 1)
        count += len(ids) + 1
    return math.exp(total / count)


def completions(batch: int, new_tokens: int) -> list[str]:
    lengths = list(map(len, tokenizer(lines).input_ids))
    order = sorted(range(len(lines)), key=lengths.__getitem__)
    texts = [""] * len(lines)
    for first in range(0, len(lines), batch):
        chosen = order[first : first + batch]
        read = tokenizer([lines[i] for i in chosen], padding=True, return_tensors="pt")
        ids = model.generate(
            **read, do_sample=False, max_new_tokens=new_tokens, pad_token_id=tokenizer.pad_token_id
        )
        for i, text in zip(chosen, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True):
            texts[i] = text
    return texts


began = time.perf_counter()
result = completions(int(sys.argv[4]), int(sys.argv[5])) if len(sys.argv) > 4 else perplexity()
print(json.dumps({"result": result, "seconds": time.perf_counter() - began}))
