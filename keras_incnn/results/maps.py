"""Activation maps: where, in time and variable, a network found its evidence for a class."""

from dataclasses import dataclass
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from keras_incnn.data.terms import Term, term_label
from keras_incnn.results.base import Result
from keras_incnn.results.drawing import plain
from keras_incnn.results.maps_plot import draw_maps

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLASSES = 6


@dataclass(frozen=True, eq=False, repr=False)
class ActivationMaps(Result):
    """What `GradCAM` and `LayerCAM` return. Each map peaks at 1, or is all zero and marked as empty.

    Attributes:
        variable_map: `(samples, time, variables)`. None if no layer of the model keeps the variables apart.
        time_map: `(samples, time)`.
        series: The explained input, `(samples, time, variables)`, in the user's units.
        target: The class that each sample's maps are the evidence for.
        probabilities: `(samples, classes)`, of the model that predicts.
        classes: The labels, in the order of `probabilities`.
        variable_names: One name a variable.
        method: "LayerCAM" or "Grad-CAM".
        note: Whose maps these are, if a head other than the network predicts. Show it with the maps.
        term_map: For InCNN, `(samples, time, terms)`.
        terms: The terms of `term_map`.

    >>> heat = np.array([[[0.0, 0.0], [0.0, 1.0]]])
    >>> maps = ActivationMaps(heat, heat.sum(2), heat, np.array(["up"]), np.array([[0.1, 0.9]]),
    ...                       np.array(["down", "up"]), ("x1", "x2"), "LayerCAM")
    >>> maps.summary().loc[0, "peak variable"]
    'x2'
    """

    variable_map: np.ndarray | None
    time_map: np.ndarray
    series: np.ndarray
    target: np.ndarray
    probabilities: np.ndarray
    classes: np.ndarray
    variable_names: tuple[str, ...]
    method: str
    note: str = ""
    term_map: np.ndarray | None = None
    terms: tuple[Term, ...] = ()

    @property
    def empty(self) -> np.ndarray:
        """For each sample, whether its variable map (or its only map) holds no evidence at all."""
        heat = self.time_map if self.variable_map is None else self.variable_map
        return heat.reshape(len(heat), -1).max(axis=1) == 0

    @property
    def predicted(self) -> np.ndarray:
        """The most probable class of each sample."""
        return self.classes[self.probabilities.argmax(axis=1)]

    def title(self) -> str:
        return f"{self.method} maps of {len(self.time_map)} series. {self.note}".strip()

    def summary(self) -> pd.DataFrame:
        """A row a sample: its classes, and where its map peaks."""
        heat = self.time_map[:, :, None] if self.variable_map is None else self.variable_map
        steps, variables = np.divmod(heat.reshape(len(heat), -1).argmax(axis=1), heat.shape[2])
        peaks = {"peak step": steps}
        if self.variable_map is not None:
            peaks["peak variable"] = np.array(self.variable_names)[variables]
        table = pd.DataFrame(
            {
                "sample": np.arange(len(heat)),
                "predicted": self.predicted,
                "probability": self.probabilities.max(axis=1),
                "target": self.target,
            }
        )
        for name, values in peaks.items():
            table[name] = np.where(self.empty, "(empty)", values.astype(object))
        return table

    def to_frame(self, by_term: bool = False) -> pd.DataFrame:
        """A row for each sample, step and variable, or for each sample, step and term."""
        heat, labels = self.rows(by_term)
        kind = "term" if by_term else "variable"
        axes = [range(len(self.time_map)), range(self.time_map.shape[1]), labels]
        table = pd.MultiIndex.from_product(axes, names=["sample", "step", kind]).to_frame(index=False)
        if not by_term:
            table["value"] = self.series.ravel()
        if heat is not None:
            table[f"{kind}_map"] = heat.ravel()
        table["time_map"] = np.repeat(self.time_map.ravel(), len(labels))
        return table

    def rows(self, by_term: bool = False) -> tuple[np.ndarray | None, list[str]]:
        """The map by variable or by term, and the labels of its last axis."""
        if not by_term:
            return self.variable_map, list(self.variable_names)
        if self.term_map is None:
            raise ValueError("Only an InCNN has maps by term.")
        return self.term_map, [term_label(term) for term in self.terms]

    def plot(self, ax: Axes | None = None, sample: int = 0, by_term: bool = False) -> list[Axes]:
        """Draw one sample's series, time map and variable (or term) map on one time axis."""
        (heat, labels), series = self.rows(by_term), self.series[sample]
        evidence = (
            np.ptp(series, axis=0) if self.variable_map is None else self.variable_map[sample].max(axis=0)
        )
        rows = (None if heat is None else heat[sample], labels, "term" if by_term else "variable")
        axes = draw_maps(ax, series, self.variable_names, evidence, self.time_map[sample], *rows)
        axes[0].set_title(self._heading(sample), loc="left", fontsize="medium")
        return axes

    def _heading(self, sample: int) -> str:
        probabilities = self.probabilities[sample]
        likely = np.argsort(-probabilities, kind="stable")[:_MOST_CLASSES]
        likely = likely[(probabilities[likely] >= 0.005) | (np.arange(len(likely)) < 2)]
        shares = ",  ".join(
            f"{plain(self.classes[i], 20, self.classes)}: {probabilities[i]:.2f}" for i in likely
        )
        lines = [
            f"{self.method}, sample {sample}: evidence for {plain(self.target[sample])}",
            f"Probabilities   {shares}",
            plain(self.note, 400),
        ]
        return "\n".join(fill(line, 90) for line in lines if line)
