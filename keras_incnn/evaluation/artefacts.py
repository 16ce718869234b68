"""What the way of recording tells about the target, which must not pass for a finding."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.stats import binom
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from keras_incnn.data.layout import Layout
from keras_incnn.data.lengths import lengths_of
from keras_incnn.data.readers.account import quote
from keras_incnn.data.validation import Series, chunks
from keras_incnn.data.windows import Windows
from keras_incnn.targets import Classes, Target

_FEWEST_SAMPLES = 20
_MOST_CODES = 30
_NEARLY_ALL = 0.98
# Two classes of a sensor lie no further apart than this many of their spreads.
_WIDEST_MARGIN = 50
_FALSE_ALARMS = 0.01


class Artefacts(NamedTuple):
    """Likely leaks by name; the `skill` of the samples' length alone; and the least and greatest length."""

    leaks: dict[str, str]
    length_skill: float
    lengths: tuple[int, int]

    @classmethod
    def find(cls, target: Target, X: Series, y: np.ndarray, layout: Layout, names: Sequence[str]) -> Self:
        lengths = _lengths(X)
        span = int(lengths.min()), int(lengths.max())
        return cls(_likely_leaks(target, X, y, layout, names), _length_skill(target, lengths, y), span)

    def leak_notes(self) -> list[str]:
        notes = [f"Likely leak: {quote(name)}, since {sign}." for name, sign in self.leaks.items()]
        advice = (
            "Leave out a variable that comes from the target, or is not known when the model must answer."
        )
        return [*notes, advice] if notes else []


def _likely_leaks(
    target: Target, X: Series, y: np.ndarray, layout: Layout, names: Sequence[str]
) -> dict[str, str]:
    """The variables that look as if they were computed from `y`, or `y` from them; each with its sign."""
    if len(y) < _FEWEST_SAMPLES or np.ptp(y) == 0:
        return {}
    order = layout.order
    # A window whose label is not that of the window before holds the change in its newest rows.
    advance = np.diff(layout.clock[order])
    follows = (advance > 0) & (advance <= layout.steps)
    at_change = follows & (np.diff(y[order]) != 0)
    newest = int(np.median(advance[follows])) + 1 if follows.any() else 1
    tails = [(chunk[:, -1].copy(), _varies(chunk[:, -newest:])) for chunk in chunks(X)]
    last, moves = (np.concatenate(part) for part in zip(*tails, strict=True))

    is_classes, leaks = isinstance(target, Classes), {}
    for name, values, moved in zip(names, last.T, moves[order[1:]].T, strict=True):
        known = ~np.isnan(values)
        if is_classes and not known.all() and _names_a_class(known, y):
            leaks[name] = "whether it has a value gives the label"
            continue
        if known.sum() < max(_FEWEST_SAMPLES, len(y) / 2):
            continue
        values, labels = values[known].astype(float), y[known]
        is_code = len(np.unique(values)) <= min(max(_MOST_CODES, target.outputs), len(values) / 4)
        if is_classes and is_code and _names_a_class(values, labels):
            leaks[name] = "its value is a code for the label"
        elif (_splits_classes if is_classes else _gives_the_number)(values, labels):
            leaks[name] = "its value in one row gives the target exactly"
        elif is_code and _marks_changes(moved[follows], at_change[follows], len(names)):
            leaks[name] = "it marks where the label changes"
    return leaks


def _lengths(X: Series) -> np.ndarray:
    """Each sample's rows, before it was stretched or padded."""
    return X.ends - X.starts + 1 if isinstance(X, Windows) else lengths_of(X)


def _length_skill(target: Target, lengths: np.ndarray, y: np.ndarray) -> float:
    if np.ptp(lengths) == 0 or np.ptp(y) == 0 or len(y) < 6:
        return 0.0
    tree = DecisionTreeRegressor(min_samples_leaf=max(2, len(y) // (10 * target.outputs)), random_state=0)
    truth = target.matrix(y)
    scores = cross_val_predict(tree, lengths[:, None], truth, cv=KFold(5, shuffle=True, random_state=0))
    error = np.square(scores.reshape(truth.shape) - truth).mean()
    return float(1 - error / truth.var(axis=0).mean())


def skill(target: Target, y: np.ndarray, outputs: np.ndarray) -> float:
    """The share of the best constant answer's squared error that `outputs` remove."""
    constant = target.matrix(y).var(axis=0).sum()
    return float(1 - target.error(y, outputs).mean() / constant) if constant else 0.0


def _varies(rows: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(rows, axis=1) > np.fmin.reduce(rows, axis=1)


def _names_a_class(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether some class has values that are nearly all its own."""
    counts = pd.crosstab(values, y).to_numpy()
    own = counts.argmax(axis=1)[:, None] == np.arange(counts.shape[1])
    found, claimed, size = (counts * own).sum(axis=0), counts.sum(axis=1) @ own, counts.sum(axis=0)
    is_tried = np.minimum(size, len(y) - size) >= _FEWEST_SAMPLES / 2
    return bool((is_tried & (found >= _NEARLY_ALL * np.maximum(size, claimed))).any())


def _splits_classes(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether the classes lie in ranges that touch, as a threshold leaves them, or that have no noise.

    A good sensor may part them too, but it leaves a margin of a few of its spreads.
    """
    ranges = pd.Series(values).groupby(y).agg(["min", "max", "std", "size"]).sort_values("min")
    margins = ranges["min"].to_numpy()[1:] - ranges["max"].to_numpy()[:-1]
    if len(y) - ranges["size"].max() < _FEWEST_SAMPLES / 2 or (margins <= 0).any():
        return False
    spacing = np.median(np.diff(np.unique(values)))
    return bool(((margins <= 10 * spacing) | (margins > _WIDEST_MARGIN * ranges["std"].max())).all())


def _gives_the_number(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether `y` is `values` in other units, or any function of them that never turns back."""
    if np.ptp(values) == 0 or np.ptp(y) == 0:
        return False
    order = np.argsort(values)
    steps, rises = np.diff(values[order]), np.diff(y[order])
    is_monotone = ((rises >= 0).all() or (rises <= 0).all()) and not rises[steps == 0].any()
    return bool(is_monotone or 1 - np.corrcoef(values, y)[0, 1] ** 2 < _WIDEST_MARGIN**-2)


def _marks_changes(moved: np.ndarray, at_change: np.ndarray, variables: int) -> bool:
    """Whether a variable that is mostly still moves at most of the label's changes."""
    changes, marked = at_change.sum(), moved[at_change].sum()
    if 2 * marked <= changes or 2 * moved.mean() > marked / changes:
        return False
    return bool(binom.sf(marked - 1, changes, moved.mean()) < _FALSE_ALARMS / np.sqrt(variables))
