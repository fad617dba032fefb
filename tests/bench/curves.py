"""Validation loss against the time of training, as a table and as a plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from workbench import print_table

# The plot has no background, and these stand out from both white and GitHub's near-black.
COLOURS = ["#2f81f7", "#d1600f", "#1d9148"]
INK = "#737c87"

Points = list[dict[str, float]]  # each has a step, the seconds of training up to it, and valid_nll


@dataclass
class Curve:
    name: str
    points: Points
    conditions: dict[str, object]  # that the sides must share

    def minutes_to(self, loss: float) -> float:
        return next(point["seconds"] / 60 for point in self.points if point["valid_nll"] <= loss)

    @property
    def lowest(self) -> float:
        return min(point["valid_nll"] for point in self.points)


def points_of(steps: Sequence[dict[str, float]]) -> Points:
    """From the lines of metrics.jsonl."""
    times = accumulate(step["seconds"] for step in steps)
    return [
        {"step": step["step"], "seconds": seconds, "valid_nll": step["valid_nll"]}
        for step, seconds in zip(steps, times, strict=True)
        if "valid_nll" in step
    ]


def report(curves: Sequence[Curve]) -> None:
    for key, first in curves[0].conditions.items():
        if (last := curves[-1].conditions.get(key)) != first:
            print(f"warning: the sides differ in {key}: {first} against {last}")
    goal = max(curve.lowest for curve in curves)
    rows = []
    for curve in curves:
        end = curve.points[-1]
        losses = f"{end['valid_nll']:.3f}", f"{curve.lowest:.3f}"
        reached = f"{curve.minutes_to(goal):.1f}"
        rows.append([curve.name, f"{end['seconds'] / 60:.1f}", f"{end['step']:,}", *losses, reached])
    print_table(["", "minutes", "steps", "last loss", "lowest", f"minutes to {goal:.3f}"], rows)


def set_style() -> None:
    plt.rc("axes", labelcolor=INK, edgecolor=INK)
    plt.rc("font", size=12)
    plt.rc("svg", fonttype="none", hashsalt="heddle")


def style_axes(axes: Axes) -> None:
    axes.locator_params(steps=[1, 2, 5, 10])
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(colors=INK)
    axes.grid(axis="y", color=INK, alpha=0.25)


def plot(curves: Sequence[Curve], path: Path) -> None:
    """One curve, or two."""
    set_style()
    figure, axes = plt.subplots(figsize=(7.2, 4), layout="constrained")
    for curve, colour, style in zip(curves, COLOURS, ["-", "--"], strict=False):
        minutes = [point["seconds"] / 60 for point in curve.points]
        losses = [point["valid_nll"] for point in curve.points]
        label = f"{curve.name}, ending at {losses[-1]:.2f}"
        axes.plot(minutes, losses, style, color=colour, linewidth=2, label=label)
    axes.set(xlabel="minutes of training", ylabel="validation loss (nats per token)", xlim=0)
    style_axes(axes)
    axes.legend(frameon=False, labelcolor="linecolor")
    figure.savefig(path, transparent=True, metadata={"Date": None})
