"""Which pairs and triples of variables act together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from keras_incnn.data.terms import membership, term_label
from keras_incnn.results.base import Result
from keras_incnn.results.drawing import panels, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALL_NODES_UP_TO = 12
_LABELLED_EDGES = 10
_PAIR_COLOUR, _TRIPLE_COLOUR, _IDLE_COLOUR = "#1f66a8", "#c8590a", "#b5b5b5"


@dataclass(frozen=True, eq=False, repr=False)
class Interactions(Result):
    """What `find_interactions` found. Terms are tuples of names, and the strongest comes first.

    Attributes:
        effects: for each tested term, the share of the held-out log loss, or squared error, that it removes
            from the model without it: 0 for none, 1 for all.
        p_values: for each tested term, already adjusted for all `candidates`.
        alpha: the accepted chance of declaring any term falsely.
        variable_names: all variables, in column order.
        candidates: how many terms there are. Where that is more than were tested, the rest were
            screened out.
        units: how many independent recordings, stretches of time or samples the test rests on.
        note: why nothing could be tested; otherwise empty.

    >>> found = Interactions({("a", "b"): 0.2}, {("a", "b"): 0.001}, 0.05, ("a", "b"), 1, 500)
    >>> found.significant
    [('a', 'b')]
    """

    effects: Mapping[tuple[str, ...], float]
    p_values: Mapping[tuple[str, ...], float]
    alpha: float
    variable_names: tuple[str, ...]
    candidates: int
    units: int
    note: str = ""

    @property
    def significant(self) -> list[tuple[str, ...]]:
        """The terms whose adjusted p-value is at most `alpha`."""
        return [term for term, p_value in self.p_values.items() if p_value <= self.alpha]

    def title(self) -> str:
        if self.note:
            return f"No interaction is declared. {self.note}"
        screened = f", {len(self.p_values)} kept by screening" if len(self.p_values) < self.candidates else ""
        return (
            f"Interactions: {len(self.significant)} of {self.candidates:,} terms significant at "
            f"alpha={self.alpha:g} ({self.units:,} independent units{screened}; p-values adjusted)"
        )

    def to_frame(self) -> pd.DataFrame:
        rows = [
            (term_label(term), self.effects[term], p_value, p_value <= self.alpha)
            for term, p_value in self.p_values.items()
        ]
        return pd.DataFrame(rows, columns=["term", "effect", "p_value", "significant"])

    def plot(self, ax: Axes | None = None) -> Axes:
        """The network of significant terms: a line for a pair, three spokes for a triple.

        A line's width is its effect. Of many variables, only those in a significant term are drawn.
        """
        (ax,) = panels(ax, [1], (7, 6))
        terms = self.significant
        linked = {name for term in terms for name in term}
        few = len(self.variable_names) <= _ALL_NODES_UP_TO
        names = list(self.variable_names) if few else _partners_together(terms)
        crowded = len(names) > _ALL_NODES_UP_TO
        places = _draw_nodes(ax, names, linked)
        effects = np.array([self.effects[term] for term in terms])
        paths = [_path(np.array([places[name] for name in term]), bent=crowded) for term in terms]
        for term, path, share in zip(terms, paths, effects / (effects.max(initial=0) or 1), strict=True):
            colour = _PAIR_COLOUR if len(term) == 2 else _TRIPLE_COLOUR
            ax.plot(*path.T, color=colour, linewidth=1 + (3 if crowded else 5) * share, alpha=0.75)
        if len(terms) <= _LABELLED_EDGES and not crowded:
            _label_paths(ax, paths, effects)
        if not terms:
            message = "Not tested:\ntoo little data" if self.note else "No significant\ninteraction"
            ax.text(0, 0, message, ha="center", va="center", color="dimgray")
        hidden = len(self.variable_names) - len(names)
        key = "\nwidth: share of the loss removed"
        key += f"\n{hidden} variables in no significant term are hidden" if hidden else ""
        key += "\nblue: a pair; orange: a triple" if any(len(term) > 2 for term in terms) else ""
        title = f"Significant interactions (alpha = {self.alpha:g}){key if terms else ''}"
        ax.set_title(title, fontsize="medium")
        reach = 2.2 if crowded else 1.25
        ax.set(xlim=(-2.1, 2.1), ylim=(-reach, reach), aspect="equal")
        ax.set_axis_off()
        return ax


def _partners_together(terms: list[tuple[str, ...]]) -> list[str]:
    """The terms' variables in an order that keeps the lines of a circle short."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    names = list(dict.fromkeys(name for term in terms for name in term))
    if len(names) <= _ALL_NODES_UP_TO:
        return names
    members = membership(terms, names)
    return [names[i] for i in reverse_cuthill_mckee(csr_array(members.T @ members), symmetric_mode=True)]


def _draw_nodes(ax: Axes, names: list[str], linked: set[str]) -> dict[str, np.ndarray]:
    crowded = len(names) > _ALL_NODES_UP_TO
    places = {}
    for position, name in enumerate(names):
        # Half a step off the top, so that no two level labels meet there.
        angle = np.pi / 2 - 2 * np.pi * (position + 0.5) / len(names)
        places[name] = place = np.array([np.cos(angle), np.sin(angle)])
        left = place[0] < -1e-9
        ax.plot(
            *place, "o", color="black" if name in linked else _IDLE_COLOUR, ms=4 if crowded else 8, zorder=3
        )
        ax.text(
            1.08 * place[0],
            1.08 * place[1],
            plain(name, 24 if crowded else 28, names),
            ha="right" if left else "left",
            va="center",
            rotation=np.degrees(angle) + 180 * left if crowded else 0,
            rotation_mode="anchor",
            fontsize="x-small" if crowded else "small",
            color="black" if name in linked else "dimgray",
        )
    return places


def _path(corners: np.ndarray, bent: bool) -> np.ndarray:
    """Points along a pair's line, or along a triple's spokes and back. Bent ones leave the rim."""
    along = np.linspace(0, 1, 21)[:, None]
    hub = corners.mean(axis=0) * (0.6 if bent else 1)
    if len(corners) == 2:
        return (1 - along) ** 2 * corners[0] + 2 * along * (1 - along) * hub + along**2 * corners[1]
    return np.concatenate([hub + (1 - abs(2 * along - 1)) * (corner - hub) for corner in corners])


def _label_paths(ax: Axes, paths: list[np.ndarray], effects: np.ndarray) -> None:
    """Write each effect on its line, where the other lines and the nodes are farthest."""
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none"}
    for own, effect in zip(paths, effects, strict=True):
        nodes = own[np.linalg.norm(own, axis=1) > 0.9999]
        others = np.concatenate([nodes, *(path for path in paths if path is not own)])
        x, y = own[np.linalg.norm(own[:, None] - others, axis=2).min(axis=1).argmax()]
        ax.text(x, y, f"{effect:.1%}", ha="center", va="center", fontsize="small", bbox=box)
