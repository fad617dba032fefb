"""A model's folder, as transformers generates from it and as heddle does."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers


def flags_for(**settings: float) -> list[str]:
    """heddle's flags have the names of transformers' settings."""
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


class Generator:
    def __init__(self, heddle: Callable[..., str], folder: Path) -> None:
        self.heddle, self.folder = heddle, folder
        self.has_source = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
        kind: Any = (
            transformers.AutoModelForSeq2SeqLM if self.has_source else transformers.AutoModelForCausalLM
        )
        self.model = kind.from_pretrained(folder, dtype=torch.float32)
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
        # Of a model's own advice on searching, heddle takes only the tokens.
        advice = self.model.generation_config
        tokens = ["bos", "eos", "pad", "decoder_start", "forced_bos"]
        self.model.generation_config = transformers.GenerationConfig(
            **{f"{name}_token_id": getattr(advice, f"{name}_token_id") for name in tokens}
        )

    def their_texts(self, prompt: str, **settings: float) -> list[str]:
        """Of a decoder, with the prompt."""
        ids = self.tokenizer(prompt).input_ids or [self.model.config.bos_token_id]
        read = torch.tensor([ids])
        written = self.model.generate(read, attention_mask=torch.ones_like(read), do_sample=False, **settings)
        return list(self.tokenizer.batch_decode(written, skip_special_tokens=True))

    def theirs(self, prompts: Sequence[str], **settings: float) -> list[str]:
        return [self.their_texts(prompt, **settings)[0] for prompt in prompts]

    def ours(self, prompts: Sequence[str], *more: object, ranks: int = 1, **settings: float) -> list[str]:
        lines = "".join(json.dumps(prompt) + "\n" for prompt in prompts)
        flags = [*flags_for(**settings), "--jsonl", "--threads=1", "--device=cpu", "--parallel.tensor", ranks]
        output = self.heddle("generate", self.folder, *more, *flags, input=lines, ranks=ranks)
        return [json.loads(line)["text"] for line in output.split("\n")[:-1]]

    def translations(self, sources: Sequence[str], *flags: object) -> list[str]:
        lines = "".join(source + "\n" for source in sources)
        return self.heddle("translate", self.folder, "--device=cpu", *flags, input=lines).split("\n")[:-1]


def in_one_line(text: str) -> str:
    return text.replace("\n", " ").replace("\r", " ")
