"""A regressor's samples, and its predictions against the truth and over time."""

from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.bank.thresholds import spread_out
from keras_incnn.report.cases import Cases
from keras_incnn.report.rounding import exact
from keras_incnn.results.base import printable
from keras_incnn.results.clock import Clock
from keras_incnn.targets import COVERAGE

_MOST_DOTS, _MOST_RECORDINGS, _MOST_STEPS = 2000, 30, 12_000


class NumberCases(Cases):
    """A sample is wrong if its `intervals` miss the truth."""

    @property
    def predicted(self) -> np.ndarray:
        return self.answers.predicted

    @property
    def wrong(self) -> np.ndarray:
        return (self.truth < self.intervals[:, 0]) | (self.truth > self.intervals[:, 1])

    def choose(self, count: int, seed: int) -> np.ndarray:
        """About `count` samples: the largest errors, then others from all over the predictions' range."""
        worst = np.argsort(-np.abs(self.truth - self.predicted))[: min(count // 5, self.scored.sum())]
        rising = self.answered[np.argsort(self.predicted[self.answered])]
        return pd.unique(np.r_[worst, _thinned(rising, count - len(worst))])

    def explained(self, clf: Any, index: np.ndarray) -> None:
        return None

    def has_other_answer(self, clf: Any, i: int) -> bool:
        """Nothing leads to a truth beyond a limit."""
        lowest, highest = clf.target_.limits
        return not (self.truth[i] < lowest or self.truth[i] > highest)

    def other_answer(self, clf: Any, i: int) -> tuple[float | None, float | None]:
        """A mistake's true value, more or less. For others, out of the interval, towards the mean."""
        (low, high), (lowest, highest) = self.intervals[i], clf.target_.limits
        if self.wrong[i]:
            # At a limit the interval may have no width, which no search would hit.
            width = high - low if lowest < self.predicted[i] < highest else np.inf
            near = min(width, 2 * abs(self.truth[i] - self.predicted[i])) / 4
            return self.truth[i] - near, self.truth[i] + near
        beyond = 1e-3 * clf.target_.spread
        if self.predicted[i] < clf.target_.centre:
            return min(high + beyond, highest), None
        return None, max(low - beyond, lowest)

    def outcome(self, i: int) -> dict[str, Any]:
        value, low, high, given = exact(np.r_[self.predicted[i], self.intervals[i], self.truth[i]])
        number = {"value": value, "low": low, "high": high, "given": given}
        scored = given is not None
        return {"scored": scored, "wrong": scored and not low <= given <= high, "number": number}

    def facts(self, clf: Any) -> dict[str, Any]:
        low, middle, high = np.nanquantile(self.predicted, [0, 0.5, 1])
        share, width = covered(self.intervals, self.truth)
        return {
            "classes": [],
            "numbers": {
                "name": clf.reading_.get("target"),
                "coverage": COVERAGE,
                "limited": bool(np.isfinite(clf.target_.limits).any()),
                "covered": share,
                "width": width,
                "range": (low, middle, high),
                "unanswered": len(self.X) - len(self.answered),
            },
        }

    def for_script(self, clf: Any) -> dict[str, Any]:
        """Dots for the scatter, and a run of samples for each of the longest recordings."""
        groups = pd.Series(np.zeros(len(self.X), int) if self.groups is None else self.groups)
        runs = list(groups.groupby(groups, sort=False).indices.items())
        if self.groups is None or 2 * len(runs) > len(groups):  # Most samples are recordings of their own.
            runs = [("", groups.index.to_numpy())]
        longest = np.sort(np.argsort([-len(index) for _, index in runs], kind="stable")[:_MOST_RECORDINGS])
        room = min(_MOST_STEPS // len(longest), _MOST_DOTS)
        numbers = {
            "name": printable(clf.reading_.get("target") or "Value"),
            # About three digits of the target's spread.
            "decimals": int(np.clip(2 - np.floor(np.log10(clf.target_.spread or 1)), 0, 20)),
            "coverage": COVERAGE,
            "limited": bool(np.isfinite(clf.target_.limits).any()),
            "dots": self._points(_thinned(np.flatnonzero(self.scored), _MOST_DOTS)),
            "runs": [self._run(runs[i][0], _thinned(runs[i][1], room)) for i in longest],
        }
        return {"classes": [], "numbers": numbers}

    def _run(self, name: Any, index: np.ndarray) -> dict[str, Any]:
        """A sample answers for its last row."""
        run = {"name": printable(name), "axis": "Sample", "x": index.tolist()} | self._points(index)
        if name != "" and self.starts is not None and self.starts.dtype.kind in "iu":
            run |= {"axis": "Row", "x": (self.starts[index] + self.X.shape[1] - 1).tolist()}
        if name != "" and self.times is not None:
            run["clock"] = Clock.of([pd.Series(self.times[i]).iloc[-1] for i in index])._asdict()
        return run

    def _points(self, index: np.ndarray) -> dict[str, Any]:
        columns = exact(np.c_[self.predicted, self.intervals, self.truth][index].astype("float32").T)
        return dict(zip(("index", "value", "low", "high", "given"), [index.tolist(), *columns], strict=True))


def covered(intervals: np.ndarray, truth: np.ndarray) -> tuple[float | None, float]:
    """The share of the known `truth` that lies within its `intervals`, and their mean width."""
    low, high = intervals.T
    inside = ((low <= truth) & (truth <= high))[~np.isnan(truth - low)]
    return inside.mean() if len(inside) else None, np.nanmean(high - low)


def _thinned(index: np.ndarray, count: int) -> np.ndarray:
    return index[spread_out(len(index), count)]
