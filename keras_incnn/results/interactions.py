"""Which pairs and triples of variables act together."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from keras_incnn.results.base import Result
from keras_incnn.results.drawing import panels, plain

if TYPE_CHECKING:
    from collections.abc import Mapping

    import pandas as pd
    from matplotlib.axes import Axes

_ALL_NODES_UP_TO = 12
_LABELLED_EDGES = 10
_PAIR_COLOUR, _TRIPLE_COLOUR, _IDLE_COLOUR = "#1f66a8", "#c8590a", "#b5b5b5"


@dataclass(frozen=True, eq=False, repr=False)
class Interactions(Result):
    """What `find_interactions` found. Terms are tuples of names, and the strongest comes first.

    Attributes:
        effects: for each tested term, the share of the held-out log loss that it removes from the model
            without it: 0 for none, 1 for all.
        p_values: for each tested term, already adjusted for all `candidates`.
        alpha: the accepted chance of declaring any term falsely.
        variable_names: all variables, in column order.
        candidates: how many terms there are. Where that is more than were tested, the rest were
            screened out.
        units: how many independent recordings or samples the test rests on.
        note: why nothing could be tested; otherwise empty.

    >>> found = Interactions({("a", "b"): 0.2}, {("a", "b"): 0.001}, 0.05, ("a", "b"), 1, 500)
    >>> found.significant
    [('a', 'b')]
    """

    effects: "Mapping[tuple[str, ...], float]"
    p_values: "Mapping[tuple[str, ...], float]"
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

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [
            (" × ".join(term), self.effects[term], p_value, p_value <= self.alpha)
            for term, p_value in self.p_values.items()
        ]
        return pd.DataFrame(rows, columns=["term", "effect", "p_value", "significant"])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The network of significant terms: a line for a pair, three spokes for a triple.

        A line's width is its effect. Of many variables, only those in a significant term are drawn.
        """
        (ax,) = panels(ax, [1], (7, 6))
        terms = self.significant
        linked = {name for term in terms for name in term}
        few = len(self.variable_names) <= _ALL_NODES_UP_TO
        names = [name for name in self.variable_names if few or name in linked]
        places = _draw_nodes(ax, names, linked)
        largest = max((self.effects[term] for term in terms), default=0) or 1
        for term in terms:
            corners = np.array([places[name] for name in term])
            _draw_term(ax, corners, self.effects[term], largest, labelled=len(terms) <= _LABELLED_EDGES)
        if not terms:
            message = "Not tested:\ntoo little data" if self.note else "No significant\ninteraction"
            ax.text(0, 0, message, ha="center", va="center", color="dimgray")
        hidden = len(self.variable_names) - len(names)
        key = "\nwidth: share of the log loss removed" + (f"; {hidden} variables have none" if hidden else "")
        title = f"Significant interactions (alpha = {self.alpha:g}){key if terms else ''}"
        ax.set_title(title, fontsize="medium")
        reach = 1.25 if len(names) <= _ALL_NODES_UP_TO else 2.1
        ax.set(xlim=(-2.1, 2.1), ylim=(-reach, reach), aspect="equal")
        ax.set_axis_off()
        return ax


def _draw_nodes(ax: "Axes", names: list[str], linked: set[str]) -> dict[str, np.ndarray]:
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
            plain(name, 24),
            ha="right" if left else "left",
            va="center",
            rotation=np.degrees(angle) + 180 * left if crowded else 0,
            rotation_mode="anchor",
            fontsize="x-small" if crowded else "small",
            color="black" if name in linked else "dimgray",
        )
    return places


def _draw_term(ax: "Axes", corners: np.ndarray, effect: float, largest: float, labelled: bool) -> None:
    style = {"linewidth": 1 + 5 * effect / largest, "alpha": 0.75, "solid_capstyle": "round"}
    if len(corners) == 2:
        ax.plot(*corners.T, color=_PAIR_COLOUR, **style)  # type: ignore[arg-type]
        # Off the middle, where opposite pairs' lines cross.
        spot = 0.62 * corners[0] + 0.38 * corners[1]
    else:
        spot = corners.mean(axis=0)
        spokes = np.array([corners[0], spot, corners[1], spot, corners[2]])
        ax.plot(*spokes.T, color=_TRIPLE_COLOUR, **style)  # type: ignore[arg-type]
    if labelled:
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none"}
        ax.text(spot[0], spot[1], f"{effect:.1%}", ha="center", va="center", fontsize="small", bbox=box)
