"""transformers on CPUs, as its tutorials use it. Prints JSON: the result, and the seconds without loading.

transformers_peer.py perplexity MODEL TEXT
transformers_peer.py generate MODEL PROMPTS BATCH NEW_TOKENS
transformers_peer.py translate MODEL SOURCES PREFIX
transformers_peer.py classify MODEL TRAIN VALID CONFIG.INI STEPS
"""

import csv
import gzip
import json
import math
import sys
import time
from collections.abc import Callable, Iterator
from configparser import ConfigParser
from pathlib import Path
from typing import Any

import torch
import transformers

Rows = list[dict[str, str]]


def read_lines(path: str) -> list[str]:
    return Path(path).read_text(encoding="utf-8").split("\n")[:-1]


def read_table(path: str) -> Rows:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def sorted_batches(ids: list[list[int]], size: int) -> Iterator[list[int]]:
    """The numbers of lines of similar lengths, the longest last."""
    order = sorted(range(len(ids)), key=lambda line: len(ids[line]))
    return (order[first : first + size] for first in range(0, len(order), size))


@torch.no_grad()
def perplexity(model: Any, tokenizer: Any, text: str) -> float:
    """Each line is between the start token and EOS."""
    total, count = 0.0, 0
    for ids in tokenizer(read_lines(text), add_special_tokens=False).input_ids:
        read = torch.tensor([[model.config.bos_token_id, *ids, model.config.eos_token_id]])
        total += model(read, labels=read).loss.item() * (len(ids) + 1)
        count += len(ids) + 1
    return math.exp(total / count)


def generate(model: Any, tokenizer: Any, prompts: str, batch: str, new_tokens: str) -> list[str]:
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
    ids = tokenizer(read_lines(prompts)).input_ids
    texts = [""] * len(ids)
    for lines in sorted_batches(ids, int(batch)):
        read = tokenizer.pad({"input_ids": [ids[line] for line in lines]}, return_tensors="pt")
        found = model.generate(
            **read, do_sample=False, max_new_tokens=int(new_tokens), pad_token_id=tokenizer.pad_token_id
        )
        for line, text in zip(lines, tokenizer.batch_decode(found, skip_special_tokens=True), strict=True):
            texts[line] = text
    return texts


def translate(model: Any, tokenizer: Any, sources: str, prefix: str) -> list[str]:
    """Greedily, into at most 150 tokens."""
    ids = tokenizer([f"{prefix} {line}" for line in read_lines(sources)]).input_ids
    texts = [""] * len(ids)
    for lines in sorted_batches(ids, 32):
        read = tokenizer.pad({"input_ids": [ids[line] for line in lines]}, return_tensors="pt")
        found = model.generate(**read, num_beams=1, max_new_tokens=150)
        for line, text in zip(lines, tokenizer.batch_decode(found, skip_special_tokens=True), strict=True):
            texts[line] = text
    return texts


def classify(
    model: Any, tokenizer: Any, train_file: str, valid_file: str, ini: str, steps: str
) -> list[float]:
    """Gives the accuracy at the start and after each epoch, with the recipe of a run of heddle's.

    It is Trainer's default loop: shuffled batches, each padded to its longest text, and fused AdamW.
    """
    config = ConfigParser()
    config.read(ini)
    recipe = config["train"]
    train, valid = read_table(train_file), read_table(valid_file)
    labels = sorted({row["label"] for row in train})

    def forward(rows: Rows) -> tuple[Any, torch.Tensor]:
        inputs = tokenizer([row["sentence"] for row in rows], padding=True, return_tensors="pt")
        wanted = torch.tensor([labels.index(row["label"]) for row in rows])
        with torch.autocast("cpu", torch.bfloat16, enabled=recipe["precision"] == "bf16"):
            return model(**inputs, labels=wanted), wanted

    @torch.no_grad()
    def accuracy() -> float:
        model.eval()
        results = (forward(valid[first : first + 64]) for first in range(0, len(valid), 64))
        right = sum(int((result.logits.argmax(-1) == wanted).sum()) for result, wanted in results)
        model.train()
        return right / len(valid)

    groups = [
        {"params": [p for p in model.parameters() if (p.ndim == 2) == is_matrix], "weight_decay": decay}
        for is_matrix, decay in [(True, float(recipe["weight-decay"])), (False, 0)]
    ]
    betas = float(recipe["adam-beta1"]), float(recipe["adam-beta2"])
    optimizer = torch.optim.AdamW(
        groups, float(recipe["learning-rate"]), betas, float(recipe["adam-epsilon"]), fused=True
    )
    schedule = transformers.get_scheduler("linear", optimizer, int(recipe["warmup"]), int(steps))
    torch.manual_seed(int(recipe["seed"]))
    epochs = int(recipe["epochs"])
    accuracies = [accuracy()]
    for _ in range(epochs):
        for batch in torch.randperm(len(train)).tensor_split(int(steps) // epochs):
            forward([train[i] for i in batch])[0].loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), float(recipe["clip-norm"]))
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        accuracies.append(accuracy())
    return accuracies


TASKS: dict[str, tuple[Callable[..., object], str]] = {
    "perplexity": (perplexity, "CausalLM"),
    "generate": (generate, "CausalLM"),
    "translate": (translate, "Seq2SeqLM"),
    "classify": (classify, "SequenceClassification"),
}


def main() -> None:
    task, head = TASKS[sys.argv[1]]
    torch.manual_seed(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[2], split_special_tokens=True)
    model = getattr(transformers, f"AutoModelFor{head}").from_pretrained(sys.argv[2], dtype=torch.float32)
    began = time.perf_counter()
    result = task(model, tokenizer, *sys.argv[3:])
    print(json.dumps({"result": result, "seconds": time.perf_counter() - began}))


if __name__ == "__main__":
    main()
