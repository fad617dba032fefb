"""Reads a file of configs/, so that the peers train the model that heddle does, in the same way."""

from configparser import ConfigParser
from dataclasses import dataclass
from pathlib import Path

CONFIGS = Path(__file__).resolve().parents[2] / "configs"


@dataclass(frozen=True)
class Recipe:
    layers: int  # in each stack
    d_model: int
    heads: int
    d_ff: int
    dropout: float
    label_smoothing: float
    batch_tokens: int  # target tokens in a step
    warmup: int
    learning_rate: float  # at its peak
    block: str = "transformer"


def read_recipe(*names: str) -> Recipe:
    """From names in configs/ and paths of INI files, of which the later ones count."""
    config = ConfigParser()
    for name in names:
        config.read_string((Path(name) if name.endswith(".ini") else CONFIGS / f"{name}.ini").read_text())
    model, train = config["model"], config["train"]
    d_model, warmup = int(model["d-model"]), int(train["warmup"])
    return Recipe(
        layers=int(model["layers"]),
        d_model=d_model,
        heads=model.getint("heads", 0),
        d_ff=model.getint("d-ff", 0),
        dropout=float(model["dropout"]),
        label_smoothing=float(train["label-smoothing"]),
        batch_tokens=int(train["batch-tokens"]),
        warmup=warmup,
        learning_rate=train.getfloat("learning-rate", (d_model * warmup) ** -0.5),
        block=model.get("block", "transformer"),
    )
