"""Which variables and pairs matter to an estimator overall."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_incnn.data.terms import Term, term_label
from keras_incnn.results.base import Result
from keras_incnn.results.drawing import panels, plain, plain_term

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# These measure a gain, which may be next to nothing. Its shares are then noise, and still sum to 1.
_NEEDS_ITS_TOTAL = ("shapley", "permutation")
_COLOURS = {"variable": "#0072b2", "pair": "#e69f00", "may be chance": "#bbbbbb"}
_LEFT_OUT_COLOUR = "#e4e4e4"


@dataclass(frozen=True, eq=False, repr=False)
class Importances(Result):
    """Each term's share of what a classifier relies on.

    Attributes:
        scores: `{term: share}`, largest first. The shares sum to 1, and every variable is a key.
        intervals: `{term: (low, high)}`, a 95% interval of each share over units of evidence. The default
            InCNN's cover fitting again on other recordings. Any others hold the model fixed.
        total: What the shares divide, in the method's own unit. If it is 0, the variables share equally.
        method: `"purified"`, `"shapley"`, `"permutation"` or `"mdi"`.
        model: The classifier and head that the shares describe.
        target: The class that they describe, or None for all.
        variable_names: All variables, in column order.
        pairs: The pairs that the model has a column for, or None if it has no columns.
        measure: What the method measures, in words.
        supported: The terms whose use is more than chance, or None if the fit did not test that.
        alternatives: Groups of supported terms that repeat each other, so that any one would do.
    """

    scores: Mapping[Term, float]
    intervals: Mapping[Term, tuple[float, float]]
    total: float
    method: str
    model: str
    target: Any
    variable_names: tuple[str, ...]
    pairs: tuple[Term, ...] | None
    measure: str
    supported: list[Term] | None = None
    alternatives: tuple[tuple[Term, ...], ...] = ()

    @property
    def left_out(self) -> tuple[Term, ...]:
        """The pairs that the model has no column for: screened out, found useless, or not asked for."""
        if self.pairs is None:
            return ()
        kept = set(self.pairs)
        return tuple(pair for pair in combinations(self.variable_names, 2) if pair not in kept)

    def title(self) -> str:
        scope = "" if self.target is None else f" for class {self.target}"
        text = f"Importances of {self.model}{scope}, method {self.method}: {self.measure}"
        if self.method in _NEEDS_ITS_TOTAL and self.total:
            text += f", {self.total:.2g} in all"
        possible = comb(len(self.variable_names), 2)
        if self.pairs is not None and len(self.pairs) < possible:
            text += f". The model leaves out {possible - len(self.pairs)} of {possible} pairs (see left_out)"
        return ". ".join([text, *self.remarks()] if self.total else [text, self._nothing().capitalize()])

    def remarks(self) -> list[str]:
        """What a reader of the shares must know about their support."""
        if self.supported == []:
            return ["No term is supported: the shares show what the model leans on, and may be chance"]
        labels = ([term_label(term) for term in group] for group in self.alternatives)
        return [
            f"{', '.join(others)} and {last} repeat each other: {'any' if others[1:] else 'either'} would do"
            for *others, last in labels
        ]

    def to_frame(self) -> pd.DataFrame:
        """One row a term, largest first: `term`, `share`, and its interval from `low` to `high`."""
        rows = [(term_label(term), share, *self.intervals[term]) for term, share in self.scores.items()]
        return pd.DataFrame(rows, columns=["term", "share", "low", "high"])

    def summary(self) -> pd.DataFrame:
        table = self.to_frame().round(3)
        if self.supported is not None:
            table["supported"] = ["yes" if term in self.supported else "no" for term in self.scores]
        return table

    def matrix(self) -> np.ndarray:
        """The shares as a symmetric matrix: variables on the diagonal, NaN for a pair without a share."""
        position = {name: i for i, name in enumerate(self.variable_names)}
        matrix = np.full((len(position), len(position)), np.nan)
        for term, share in self.scores.items():
            first, last = position[term[0]], position[term[-1]]
            matrix[first, last] = matrix[last, first] = share
        return matrix

    def plot(self, ax: Axes | None = None, top: int = 15) -> Axes:
        """Ranked bars of the `top` terms, with their intervals."""
        terms = list(self.scores)[:top]
        [ax] = panels(ax, [1], (8.5, 1.4 + 0.34 * len(terms)))
        kinds = ["variable" if len(term) == 1 else "pair" for term in terms]
        if self.supported is not None:
            kinds = [
                kind if t in self.supported else "may be chance" for t, kind in zip(terms, kinds, strict=True)
            ]
        for name, colour in _COLOURS.items():
            if rows := [row for row, kind in enumerate(kinds) if kind == name]:
                ax.barh(rows, [self.scores[terms[row]] for row in rows], color=colour, label=name)
        low, high = np.transpose([self.intervals[term] for term in terms])
        ax.hlines(range(len(terms)), low, high, color="black", linewidth=1.2, label="95% interval")
        ax.set_yticks(
            range(len(terms)),
            [plain_term(term, self.variable_names) for term in terms],
            fontsize="small",
        )
        ax.set(ylim=(len(terms) - 0.4, -0.6), xlim=(0, None), xlabel="Share")
        if rest := list(self.scores.values())[top:]:
            ax.set_xlabel(f"Share ({len(rest)} more terms hold {sum(rest):.2f})")
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(loc="lower right", frameon=False)
        ax.set_title(self._heading(), fontsize="medium")
        return ax

    def plot_matrix(self, ax: Axes | None = None, top: int = 20) -> Axes:
        """The variable × variable matrix, for the `top` variables that take part in the largest shares."""
        from matplotlib import colormaps
        from matplotlib.colors import PowerNorm

        matrix = self.matrix()
        shown = np.sort(np.argsort(-np.nansum(matrix, axis=1), kind="stable")[:top])
        matrix = matrix[np.ix_(shown, shown)]
        names = [plain(self.variable_names[i], 32, self.variable_names) for i in shown]
        side = 3 + 0.2 * len(shown) + 0.06 * max(map(len, names))
        [ax] = panels(ax, [1], (side + 1.2, side))
        colours = colormaps["viridis"].with_extremes(bad=_LEFT_OUT_COLOUR)
        # A square-root scale keeps small pairs apart beside one large variable.
        image = ax.imshow(matrix, cmap=colours, norm=PowerNorm(0.5, vmin=0))
        ax.figure.colorbar(image, ax=ax, label="Share", shrink=0.8)
        ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(len(names)), names)
        count = len(self.variable_names)
        ax.set_ylabel("Variable" if len(shown) == count else f"Variable (top {len(shown)} of {count})")
        grey = "; grey: no such term" if np.isnan(matrix).any() else ""
        ax.set_xlabel(f"Partner (diagonal: the variable alone{grey})")
        ax.set_title(self._heading(), fontsize="medium")
        return ax

    def _heading(self) -> str:
        scope = "" if self.target is None else f", class {plain(self.target, 24)}"
        if not self.total:
            scope += f": {self._nothing()}"
        elif self.method in _NEEDS_ITS_TOTAL:
            scope += f": shares of {self.total:.2g}"
        return f"Importances ({self.method}){scope}\n{plain(self.model, 60)}"

    def _nothing(self) -> str:
        if self.method in _NEEDS_ITS_TOTAL:
            return "no single variable helps on these samples"
        return "no variable has any effect"
