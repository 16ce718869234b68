"""Shapes, and the rules and tree that are made of them. They need NumPy alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from keras_incnn.data.validation import as_series, chunks
from keras_incnn.results.base import printable

_CHUNK_STEPS = 1 << 17


def names_of(X: Any) -> list[str]:
    """The variable names that `Windows` or a table bring along; none for an array."""
    return [str(name) for name in getattr(X, "variable_names", getattr(X, "columns", ()))]


def check_order(given: Sequence[str], expected: Mapping[int, str], whose: str) -> None:
    """Refuse variables whose names show that they are not at the `expected` positions."""
    for position, name in expected.items():
        if name in given and given.index(name) != position:
            raise ValueError(
                f"The variables are in the order {list(given)}, but the {whose} takes {name!r} at "
                f"position {position}. Reorder them."
            )


def bridged(values: np.ndarray) -> np.ndarray:
    """`(samples, time, ...)` values with a straight line across each gap, and the end values held.

    >>> bridged(np.array([[np.nan, 1, np.nan, 3]])).tolist()
    [[1.0, 1.0, 2.0, 3.0]]
    """
    if not (gaps := np.isnan(values)).any():
        return values
    last = values.shape[1] - 1
    steps = np.arange(last + 1, dtype=np.int32).reshape(-1, *[1] * (values.ndim - 2))
    before = np.maximum.accumulate(np.where(gaps, 0, steps), axis=1)
    after = np.minimum.accumulate(np.where(gaps, last, steps)[:, ::-1], axis=1)[:, ::-1]
    left, right = (np.take_along_axis(values, index, axis=1) for index in (before, after))
    line = left + (right - left) * (steps - before) / np.maximum(after - before, 1)
    return np.where(np.isnan(line), np.fmax(left, right), line).astype(values.dtype)


def running_means(values: np.ndarray, width: int) -> np.ndarray:
    """The mean of every `width` consecutive steps of `(samples, time)` values."""
    sums = np.pad(np.cumsum(values, axis=1, dtype=float), ((0, 0), (1, 0)))
    return (sums[:, width:] - sums[:, :-width]) / width


def stretches(means: np.ndarray, width: int, segments: int) -> np.ndarray:
    """A `(samples, starts, segments)` view of `running_means`: each stretch as its segments' means."""
    return sliding_window_view(means, (segments - 1) * width + 1, axis=1)[:, :, ::width]


@dataclass(frozen=True)
class Shape:
    """A subsequence of one variable, in the user's units: segments of `width` steps, each with a mean.

    A series contains it if, at some start, its own segment means miss the bands from `lower` to `upper`
    by at most `tolerance` (root mean square). A shapelet's bands are its `values`; a SAX `word` has a
    band for each letter and no tolerance.
    """

    variable: int
    variable_name: str
    width: int
    values: tuple[float, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    tolerance: float = 0.0
    word: str | None = None

    @property
    def length(self) -> int:
        return self.width * len(self.values)

    @property
    def band(self) -> tuple[np.ndarray, np.ndarray]:
        """For each segment, the lowest and highest mean that match. A shapelet's hold on average."""
        return np.subtract(self.lower, self.tolerance), np.add(self.upper, self.tolerance)

    def occurs(self, X: np.ndarray) -> np.ndarray:
        """Whether each of `(samples, time, variables)` series contains the shape."""
        if self.word is None:
            return self.misfit(X) <= self.tolerance
        # A mean that lies on a breakpoint has one letter, the lower, as it had when the tree was fitted.
        found = self._stretches(X)
        inside = (found > self.lower) & (found <= self.upper)
        return np.asarray(np.any(np.all(inside, axis=2), axis=1))

    def misfit(self, X: np.ndarray) -> np.ndarray:
        """How far each series' best match is from the shape."""
        return self._misfit(self._stretches(X)).min(axis=1)

    def overlay(self, x: np.ndarray) -> tuple[int, np.ndarray]:
        """The step at which the shape matches one series best, and its value at each step from there."""
        found = self._stretches(np.reshape(x, (1, len(x), -1)))[0]
        start = np.lexsort((np.square(found - self.values).sum(-1), self._misfit(found)))[0]
        return int(start), np.repeat(self.values, self.width)

    def _stretches(self, X: np.ndarray) -> np.ndarray:
        return stretches(
            running_means(bridged(X[:, :, self.variable]), self.width), self.width, len(self.values)
        )

    def _misfit(self, found: np.ndarray) -> np.ndarray:
        return np.sqrt(np.square(found - np.clip(found, self.lower, self.upper)).mean(axis=-1))


@dataclass(frozen=True)
class Condition:
    """That a series contains the shape called `name`, or that it does not."""

    name: str
    shape: Shape
    present: bool


@dataclass(frozen=True, repr=False)
class Rule:
    """Conditions that all hold, and the class that follows. `str` gives it as a sentence.

    Example:
        covered = why.factual_rule.holds(X)
        precision = (black_box(X)[covered] == why.factual_rule.label).mean()
    """

    conditions: tuple[Condition, ...]
    label: Any
    input_shape: tuple[int, int]
    subject: str = "its class"

    def holds(self, X: Any) -> np.ndarray:
        """For each series of the batch `X`, whether it meets every condition."""
        used = {condition.shape.variable: condition.shape.variable_name for condition in self.conditions}
        check_order(names_of(X), used, "rule")
        X = as_series(X, self.input_shape, gaps=True)
        size = max(1, _CHUNK_STEPS // self.input_shape[0])
        return np.concatenate([self._holds(chunk) for chunk in chunks(X, size, dtype=None)])

    def _holds(self, X: np.ndarray) -> np.ndarray:
        met = np.ones(len(X), bool)
        for condition in self.conditions:
            met &= condition.shape.occurs(X) == condition.present
        return met

    def __str__(self) -> str:
        parts: list[str] = []
        for condition in sorted(self.conditions, key=lambda condition: not condition.present):
            if parts:
                verb = "" if condition.present else "not "
            else:
                verb = "contains " if condition.present else "does not contain "
            parts.append(f"{verb}shape {condition.name} in {condition.shape.variable_name}")
        joint = ", and " if any(condition.present for condition in self.conditions) else ", nor "
        text = joint.join(part.removeprefix("not ") if joint == ", nor " else part for part in parts)
        return printable(f"If the series {text}, then {self.subject} is {self.label}.")

    def __repr__(self) -> str:
        return f"Rule({str(self)!r})"


@dataclass(frozen=True)
class Leaf:
    """An end of the tree. `label` is `None` for any class but the series' and the counterfactual's."""

    label: Any


@dataclass(frozen=True)
class Branch:
    """A question of the tree: does the series contain the shape called `name`?"""

    name: str
    shape: Shape
    present: Branch | Leaf
    absent: Branch | Leaf


def paths(
    node: Branch | Leaf, above: tuple[Condition, ...] = ()
) -> Iterator[tuple[tuple[Condition, ...], Any]]:
    """The conditions that lead to each leaf, with its label."""
    if isinstance(node, Leaf):
        yield above, node.label
    else:
        yield from paths(node.present, (*above, Condition(node.name, node.shape, True)))
        yield from paths(node.absent, (*above, Condition(node.name, node.shape, False)))
