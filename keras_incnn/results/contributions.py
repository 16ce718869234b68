"""Predictions split by term and time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_incnn.data.terms import Term, membership, shared_equally, term_label
from keras_incnn.results.base import Result
from keras_incnn.results.drawing import colour_bar, label_steps, panels, plain, plain_term
from keras_incnn.results.effects_stored import StoredEffects

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN_SERIES = 4
# A sentence leaves out a term that adds less than this share of what the first does.
_TOLD_SHARE = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class ContributionMaps(Result):
    """Each sample's logit for one class, split exactly: `baseline + term_map.sum((1, 2)) == logit`.

    A regressor's parts are in the target's units, and sum to `prediction`. Its `target` and `probability`
    are None.

    Attributes:
        term_map: `(samples, time, terms)`. A positive cell speaks for the class.
        terms: The variables, then the model's pairs.
        target: `(samples,)`, the class that each sample is explained for.
        probability: `(samples,)`, the classifier's probability of that class.
        logit: `(samples,)`, its logit, measured from the mean of all classes' logits.
        baseline: `(samples,)`, the mean of that logit over the training samples. For a number with limits,
            the mean sum of the terms, held to those limits.
        series: `(samples, time, variables)`, the samples in the user's units.
        effects: What `sentence` knows of how each term acts.
        readings: `series` as the model sees them: without broken readings, and for their conditions.
    """

    term_map: np.ndarray
    terms: tuple[Term, ...]
    target: Any
    probability: Any
    logit: np.ndarray
    baseline: np.ndarray
    series: np.ndarray
    effects: StoredEffects
    readings: np.ndarray

    @property
    def prediction(self) -> np.ndarray:
        """`(samples,)`: a regressor's name for `logit`."""
        return self.logit

    @property
    def variable_names(self) -> tuple[str, ...]:
        return tuple(term[0] for term in self.terms if len(term) == 1)

    @property
    def by_term(self) -> np.ndarray:
        """`(samples, terms)`: each term's contribution, summed over time."""
        return self.term_map.sum(axis=1)

    @property
    def time_map(self) -> np.ndarray:
        """`(samples, time)`: each step's contribution, summed over terms."""
        return self.term_map.sum(axis=2)

    @property
    def variable_map(self) -> np.ndarray:
        """`(samples, time, variables)`: each variable's contribution, with half of each of its pairs'."""
        return self.term_map @ shared_equally(membership(self.terms, self.variable_names))

    def strongest(self, term: Sequence[str], count: int = 4) -> np.ndarray:
        """The `count` samples in which `term` speaks most for the explained class, strongest first."""
        return np.argsort(-self.by_term[:, self._column(term)], kind="stable")[:count]

    def reasons(self, samples: Any = 0, top: int = 2) -> list[tuple[Term, str]]:
        """The terms that speak most for the class, or move the number most, each with a clause on why.

        `samples` is one position, or many that are explained for one class, such as an event's windows.
        Those are told by their median trait and their mean contribution.
        """
        chosen, classes = np.arange(len(self.logit))[samples].reshape(-1), self.effects.wording.classes
        labels = [None] * len(chosen) if classes is None else self.target[chosen].tolist()
        if len(set(labels)) != 1:
            raise ValueError(
                f"`samples` must be explained for one class. They are for {set(labels) or 'none'}."
            )
        output = 0 if classes is None else classes.index(labels[0])
        parts = self.term_map[chosen].sum(axis=1).mean(axis=0)
        pull = np.abs(parts) if classes is None or parts.max() <= 0 else parts
        return [
            (
                self.terms[k],
                self.effects.reason(self.terms[k], output, self.readings[chosen], float(parts[k])),
            )
            for k in np.argsort(-pull, kind="stable")[:top]
            if pull[k] > _TOLD_SHARE * pull.max()
        ]

    def sentence(self, samples: Any = 0, top: int = 2) -> str:
        """The `reasons`: "flow's level was 29.8, where 32.2 is usual for normal: +3.1 for anomaly"."""
        told, wording = "; ".join(text for _, text in self.reasons(samples, top)), self.effects.wording
        if np.isin(self.logit[samples], wording.limits).all():
            held = f"{wording.outcome(0)} is held at its limit"
            return f"{told}; {held}" if told else f"As for the usual sample, {held}"
        return told or "No variable moves this answer"

    def title(self) -> str:
        start = "the usual sample's" if self.effects.wording.stops else "its mean over the training samples"
        return f"Contributions to each sample's {self._noun}, from {start}"

    def to_frame(self) -> pd.DataFrame:
        """One row a sample and term: `sample`, `target`, `term`, `contribution`, and its `peak_step`."""
        samples, _, terms = self.term_map.shape
        return pd.DataFrame(
            {
                "sample": np.repeat(np.arange(samples), terms),
                **{name: np.repeat(labels, terms) for name, labels in list(self._class_columns.items())[:1]},
                "term": np.tile([term_label(term) for term in self.terms], samples),
                "contribution": self.by_term.ravel(),
                "peak_step": (self.term_map * np.sign(self.by_term)[:, None]).argmax(axis=1).ravel(),
            }
        )

    def summary(self) -> pd.DataFrame:
        # What speaks for a class, or what moves a number most in either direction.
        top = (self.by_term if self._class_columns else np.abs(self.by_term)).argmax(axis=1)
        return pd.DataFrame(
            {
                "sample": np.arange(len(top)),
                **self._class_columns,
                "baseline": self.baseline,
                self._noun: self.logit,
                "top term": [term_label(self.terms[column]) for column in top],
                "its part": self.by_term[np.arange(len(top)), top],
            }
        )

    def plot(self, ax: Axes | None = None, sample: int = 0, top: int = 10) -> list[Axes]:
        """One sample's term × time map for its `top` terms, above the series of their first variables."""
        cells = self.term_map[sample].T
        order = np.argsort(-np.abs(cells).sum(axis=1), kind="stable")
        rows = list(cells[order[:top]])
        labels = [plain_term(self.terms[i], self.variable_names) for i in order[:top]]
        if len(order) > top:
            rows.append(cells[order[top:]].sum(axis=0))
            labels.append(f"{len(order) - top} other terms")
        names = list(dict.fromkeys(name for i in order for name in self.terms[i]))[:_SHOWN_SERIES]
        heights = [0.6 + 0.34 * len(rows)] + [0.8] * len(names)
        axes = panels(ax, heights, (10, 1.1 + sum(heights)), sharex=True)

        limit = np.abs(rows).max() or 1
        image = axes[0].imshow(rows, "RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
        colour_bar(axes[0], image, label=self._scale())
        decimals = self._decimals
        labels = [f"{label}  {row.sum():+.{decimals}f}" for label, row in zip(labels, rows, strict=True)]
        axes[0].set_yticks(range(len(rows)), labels, fontsize="small")
        axes[0].set_ylabel("Term")
        axes[0].set_title(
            f"{self._heading(sample)}\n{self._noun} {self.logit[sample]:.{decimals}f} from a baseline of "
            f"{self.baseline[sample]:.{decimals}f}",
            fontsize="medium",
        )
        for panel, name in zip(axes[1:], names, strict=True):
            values, label = self._curve(sample, name, "\n")
            panel.plot(values, color="#333333", linewidth=1)
            panel.set_ylabel(label, rotation=0, ha="right", va="center", fontsize="small")
            panel.ticklabel_format(axis="y", useOffset=False)
        label_steps(axes, "Step")
        return axes

    def plot_strongest(self, term: Sequence[str], ax: Axes | None = None, count: int = 4) -> list[Axes]:
        """The `count` samples that excite a pair, or a variable, most: its series over its contribution."""
        column, samples = self._column(term), self.strongest(term, count)
        *axes, bar = panels(ax, [1.0] * len(samples) + [0.12], (9, 1.4 + 1.5 * len(samples)))
        limit = np.abs(self.term_map[samples, :, column]).max() or 1
        names = self.terms[column]
        for panel, sample in zip(axes, samples, strict=True):
            cells = self.term_map[sample, :, column]
            edges = np.arange(len(cells) + 1) - 0.5
            shading = panel.pcolormesh(edges, [0, 1], cells[None], cmap="coolwarm", vmin=-limit, vmax=limit)
            for name, side, style in zip(names, ("left", "right"), ("-", "--"), strict=False):
                values, label = self._curve(sample, name, " ")
                low, high = np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)])
                drawn = 0.1 + 0.8 * (values - low) / (high - low or 1)
                panel.plot(drawn, style, color="black", linewidth=1.2, label=f"{label} ({side} axis)")
                ends = {0.1: low, 0.9: high} if high > low else {0.1: low}
                decimals = 2 - int(np.log10(high - low or abs(low) or 1))
                scale = panel if side == "left" else panel.secondary_yaxis("right")
                scale.set_yticks(list(ends), [f"{round(end, decimals):.8g}" for end in ends.values()])
            title = f"{self._heading(sample)}: {cells.sum():+.{self._decimals}f}"
            panel.set_title(title, loc="left", fontsize="small")
        axes[0].legend(loc="lower right", bbox_to_anchor=(1, 1.1), frameon=False, fontsize="small")
        bar.figure.colorbar(shading, cax=bar, label=self._scale(), orientation="horizontal")
        label_steps(axes, "Step")
        return axes

    def _column(self, term: Sequence[str]) -> int:
        wanted = {term} if isinstance(term, str) else set(term)
        if unknown := wanted - set(self.variable_names):
            raise ValueError(f"Unknown variables {sorted(unknown)}. The names are {self.variable_names}.")
        for column, known in enumerate(self.terms):
            if set(known) == wanted:
                return column
        raise ValueError(f"The model has no term {tuple(term)}: it was left out. See `terms` for the others.")

    @property
    def _class_columns(self) -> dict[str, np.ndarray]:
        return {} if self.target is None else {"target": self.target, "probability": self.probability}

    @property
    def _noun(self) -> str:
        return "logit" if self._class_columns else "prediction"

    @property
    def _decimals(self) -> int:
        """Two for logits, and three digits of the largest part for a number."""
        largest = np.abs(self.by_term).max() or 1
        return 2 if self._class_columns else max(0, 2 - int(np.floor(np.log10(largest))))

    def _figure(self, value: float) -> str:
        return super()._figure(value) if self._class_columns else f"{value:.{self._decimals}f}"

    def _scale(self) -> str:
        return f"Contribution (red: {'for the class' if self._class_columns else 'raises the prediction'})"

    def _curve(self, sample: int, name: str, space: str) -> tuple[np.ndarray, str]:
        """A variable's values and their label. Under conditions, the raw ones would show only those."""
        column, label = self.variable_names.index(name), plain(name, among=self.variable_names)
        if name in self.effects.wording.adjusted:
            return self.readings[sample, :, column].astype(float), f"{label}{space}for its conditions"
        return self.series[sample, :, column].astype(float), label

    def _heading(self, sample: int) -> str:
        if not self._class_columns:
            return f"Sample {sample}"
        return f"Sample {sample}, class {plain(self.target[sample], 24)} (p = {self.probability[sample]:.2f})"
