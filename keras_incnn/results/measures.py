"""How good an explanation is: curves, agreement with a mask, and the randomization check."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from keras_incnn.results.base import Result
from keras_incnn.results.drawing import panels, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZE = (6.5, 4.0)


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Result):
    """The explained class's probability as cells are deleted or inserted, by a map's order and at random.

    Attributes:
        kind: "deletion" or "insertion".
        fractions: The share of cells changed at each point, from 0 to 1.
        by_map: `(samples, points)`, the probabilities when the map's highest cells go first.
        at_random: The same for a random order.

    >>> curves = Curves("deletion", np.array([0, 0.5, 1]), np.array([[1, 0, 0]]), np.array([[1, 1, 0]]))
    >>> curves.gain.tolist()
    [0.5]
    """

    kind: str
    fractions: np.ndarray
    by_map: np.ndarray
    at_random: np.ndarray

    @property
    def area(self) -> np.ndarray:
        """Each sample's area under its curve. Good maps make it small in deletion, large in insertion."""
        return np.trapezoid(self.by_map, self.fractions)

    @property
    def random_area(self) -> np.ndarray:
        return np.trapezoid(self.at_random, self.fractions)

    @property
    def gain(self) -> np.ndarray:
        """By how much each sample's area beats the random order's. Positive is better for both kinds."""
        return (self.area - self.random_area) * (1 if self.kind == "insertion" else -1)

    def title(self) -> str:
        return f"Area under the {self.kind} curve, {len(self.by_map)} series"

    def summary(self) -> pd.DataFrame:
        return _spread({"by the map": self.area, "at random": self.random_area, "gain": self.gain})

    def to_frame(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_product(
            [range(len(self.by_map)), self.fractions], names=["sample", "fraction"]
        )
        return pd.DataFrame(
            {"by_map": self.by_map.ravel(), "at_random": self.at_random.ravel()}, index
        ).reset_index()

    def plot(self, ax: Axes | None = None) -> Axes:
        """The mean curves, each with a band of two standard errors."""
        ax = panels(ax, [1], _SIZE)[0]
        for label, values, style in (("by the map", self.by_map, "-"), ("at random", self.at_random, "--")):
            _draw_mean(ax, self.fractions, values, label=label, linestyle=style)
        changed = "inserted" if self.kind == "insertion" else "deleted"
        ax.set(xlabel=f"share of cells {changed}", ylabel="probability of the class", ylim=(-0.02, 1.02))
        ax.set_title(f"{self.kind.capitalize()}, {len(self.by_map)} series")
        ax.legend()
        return ax


@dataclass(frozen=True, eq=False, repr=False)
class MaskAgreement(Result):
    """How well each sample's map finds the cells that are known to decide.

    Attributes:
        average_precision: 1 if every cell in the mask ranks above every other.
        peak_inside: 1 if the map's highest cell is in the mask; the share of them, if several tie.
        chance: The mask's share of all cells, which is what a flat map scores on both.

    >>> MaskAgreement(np.array([0.9]), np.array([1.0]), np.array([0.1])).summary()["mean"].tolist()
    [0.9, 1.0, 0.1]
    """

    average_precision: np.ndarray
    peak_inside: np.ndarray
    chance: np.ndarray

    def title(self) -> str:
        return f"Agreement with the mask, {len(self.chance)} series"

    def summary(self) -> pd.DataFrame:
        return _spread(self._values())

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self._values()).rename_axis("sample").reset_index()

    def plot(self, ax: Axes | None = None) -> Axes:
        """A histogram of the samples' average precision."""
        ax = panels(ax, [1], _SIZE)[0]
        ax.hist(self.average_precision.clip(max=1), bins=20, range=(0, 1))
        ax.axvline(self.chance.mean(), color="0.3", linestyle="--", label="chance")
        ax.set(xlabel="average precision", ylabel="series", title=self.title())
        ax.legend()
        return ax


@dataclass(frozen=True, eq=False, repr=False)
class RandomizationCheck(Result):
    """How alike the maps stay as the model's layers are randomized, from the output down.

    Attributes:
        layers: The layers in that order. At each, all those before it are random too.
        correlation: `(samples, layers)`, the rank correlation with the trained model's map. A method
            whose maps stay near 1 shows the input and not what the model learned.

    >>> RandomizationCheck(("logits",), np.array([[0.2], [0.4]])).summary()["mean"].round(2).tolist()
    [0.3]
    """

    layers: tuple[str, ...]
    correlation: np.ndarray

    def title(self) -> str:
        return f"Rank correlation with the trained model's maps, {len(self.correlation)} series"

    def summary(self) -> pd.DataFrame:
        return _spread(dict(zip(self.layers, self.correlation.T, strict=True)), "randomized down to")

    def to_frame(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_product(
            [range(len(self.correlation)), self.layers], names=["sample", "layer"]
        )
        return pd.DataFrame({"correlation": self.correlation.ravel()}, index).reset_index()

    def plot(self, ax: Axes | None = None) -> Axes:
        """The mean correlation after each layer, with a band of two standard errors."""
        ax = panels(ax, [1], _SIZE)[0]
        positions = np.arange(len(self.layers) + 1)
        _draw_mean(ax, positions, np.insert(self.correlation, 0, 1, axis=1), marker="o")
        ax.set_xticks(positions, ["none", *map(plain, self.layers)], rotation=30, ha="right")
        ax.axhline(0, color="0.6", linewidth=0.8)
        ax.set(xlabel="randomized down to", ylabel="rank correlation", ylim=(-1.05, 1.05), title=self.title())
        return ax


def _spread(values: dict[str, np.ndarray], kind: str = "measure") -> pd.DataFrame:

    table = pd.DataFrame(values).agg(["mean", "std", "sem"]).T.rename_axis(kind).reset_index()
    return table.rename(columns={"std": "deviation", "sem": "standard error"})


def _draw_mean(ax: Axes, x: np.ndarray, values: np.ndarray, **style: str) -> None:
    mean, margin = values.mean(axis=0), 2 * values.std(axis=0) / np.sqrt(len(values))
    (line,) = ax.plot(x, mean, **style)  # type: ignore[arg-type]
    ax.fill_between(x, mean - margin, mean + margin, color=line.get_color(), alpha=0.2, linewidth=0)
