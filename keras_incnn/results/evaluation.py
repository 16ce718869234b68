"""How good a model is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from keras_incnn.results.base import Result
from keras_incnn.results.drawing import panels, plain
from keras_incnn.results.event_words import describe_scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def figure(value: float) -> str:
    """A score as the terminal and the page show it. One that falls short of 1 is never rounded up to it.

    >>> [figure(value) for value in (0.5, 0.9999, 1234.56, 2e-5, np.nan)]
    ['0.500', '0.999', '1235', '2e-05', '-']
    """
    if not np.isfinite(value):
        return "-"
    if value and not 0.001 <= abs(value) < 10:
        return f"{value:.{4 if abs(value) >= 10 else 2}g}"
    return f"{min(value, 0.999) if value < 1 else value:.3f}"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """Scores with 95% intervals over independent units, beside those of simpler answers.

    Attributes:
        scores, intervals: By name, the leading figure first. NaN where a figure is undefined.
        baselines: The scores of the "commonest class" or the "mean", and after `evaluate` of a "forest".
        better_than_chance, p_value: True, False, or None where these data cannot tell.
        note: What must be known before the figures are believed: why not True, and any `leaks`.
        leaks: The variables that seem to give the target away, each with the sign of it.
        scored_on, caution: What the samples are to the model, and what that means for the figures.
        by_time: Whether any of them come from a recording that took part in training.
        samples, recordings: How many were scored. Copies of a recording count as one.
        unscored: How many samples were not scored, by reason.
        truth, predicted, outputs: For every sample: its label and answer, as positions in `classes` or as
            numbers; and its probabilities or number. NaN where there is none.
        units, fold: Each sample's unit of evidence and, after `evaluate`, its fold; -1 for none.
        classes, confusion: The counts have a row a label and a column an answer. None for numbers.
        event_scores, true_events: As a `Timeline`'s `scores` and `true_events`, if events were scored.
        f1_class: The class whose F1 is given. None if that is the mean over more than two.
    """

    NAMES: ClassVar = {
        "balanced_accuracy": "balanced accuracy",
        "accuracy": "accuracy",
        "f1": "F1",
        "log_loss": "log loss",
        "r2": "R²",
        "rmse": "RMSE",
        "mae": "MAE",
    }

    scores: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]
    baselines: Mapping[str, Mapping[str, float]]
    better_than_chance: bool | None
    p_value: float | None
    note: str
    leaks: Mapping[str, str]
    scored_on: str
    caution: str
    by_time: bool
    samples: int
    recordings: int
    unscored: Mapping[str, int]
    truth: np.ndarray
    predicted: np.ndarray
    outputs: np.ndarray | None
    units: np.ndarray
    fold: np.ndarray | None = None
    classes: np.ndarray | None = None
    confusion: np.ndarray | None = None
    f1_class: Any = None
    class_scores: Mapping[str, np.ndarray] = field(default_factory=dict)
    reliability: np.ndarray | None = None
    claim: str = ""
    event_scores: Mapping[str, Any] | None = None
    true_events: pd.DataFrame | None = None

    @property
    def headline(self) -> str:
        """The key of the figure to lead with: balanced accuracy, which a rare class cannot fool, or R²."""
        return next(iter(self.scores))

    @property
    def reservation(self) -> str:
        """What to add if the model beats chance, and the leading figure's interval does not show it."""
        rival, scores = next(iter(self.baselines.items()))
        if not self.better_than_chance or self.intervals[self.headline][0] > scores[self.headline]:
            return ""
        doubt = f"its {self.name(self.headline)} may be no higher than that of the {rival}"
        return f"Its outputs rise and fall with the truth, though {doubt}."

    @property
    def by_class(self) -> pd.DataFrame:
        """A row a class: its `samples`, `precision` and `recall`, each with `_low` and `_high`."""
        if self.confusion is None:
            return pd.DataFrame()
        columns = {
            name + end: values[:, i]
            for name, values in self.class_scores.items()
            for i, end in enumerate(("", "_low", "_high"))
        }
        return pd.DataFrame(
            {"samples": self.confusion.sum(axis=1)} | columns, pd.Index(self.classes, name="class")
        )

    @property
    def calibration(self) -> pd.DataFrame:
        """For ranges of answers: the mean `predicted`, and the mean `observed` from `low` to `high`."""
        return pd.DataFrame(self.reliability, columns=["predicted", "observed", "low", "high", "samples"])

    def name(self, score: str) -> str:
        """A key of `scores` in words."""
        if score != "f1":
            return self.NAMES[score]
        return "mean F1" if self.f1_class is None else f"F1 of class {self.f1_class}"

    def omissions(self) -> list[str]:
        """`unscored`, in words."""
        return [f"Samples not scored, since they {why}: {count:,}" for why, count in self.unscored.items()]

    def title(self) -> str:
        verdict = "Better than chance." if self.better_than_chance else ""
        scope = f"Scored on {self.scored_on}, {self.samples:,} samples, with 95% intervals."
        events = f"{describe_scores(self.event_scores)}." if self.event_scores else ""
        omitted = [f"{line}." for line in self.omissions()]
        return " ".join(
            filter(None, [verdict, self.reservation, self.note, scope, self.caution, *omitted, events])
        )

    def to_frame(self) -> pd.DataFrame:
        """A row a figure: its `score`, `value`, `low` and `high`, and a column for each of the baselines."""
        rows = [(name, value, *self.intervals[name]) for name, value in self.scores.items()]
        table = pd.DataFrame(rows, columns=["score", "value", "low", "high"])
        return table.assign(**{name: list(scores.values()) for name, scores in self.baselines.items()})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Calibration: what came true against what was predicted. A sound model lies on the diagonal."""
        if self.reliability is None:
            raise ValueError("The estimator gives no probabilities, so there is no calibration to plot.")
        [ax], table = panels(ax, [1], (5, 5)), self.calibration
        ends = table[["predicted", "observed"]].to_numpy()
        span = (0, 1) if self.classes is not None else (ends.min(), ends.max())
        ax.plot(span, span, "--", color="0.6", label="Perfect")
        ax.vlines(table["predicted"], table["low"], table["high"], alpha=0.5, label="95% interval")
        sizes = 15 + 185 * table["samples"] / table["samples"].max()
        ax.scatter(table["predicted"], table["observed"], sizes, zorder=3, label="Samples, by their number")
        ax.set(xlabel=f"Predicted {plain(self.claim, 50)}", ylabel="Observed")
        margin = 0.1 * (span[1] - span[0] or 1)  # The interval of a few units would flatten all else.
        ax.set_ylim(span[0] - margin, span[1] + margin)
        ax.set_title(f"Calibration on {self.scored_on}")
        ax.legend(loc="upper left", frameon=False, markerscale=0.6)
        return ax
