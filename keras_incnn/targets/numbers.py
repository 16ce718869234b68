"""A target that is measured."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from keras_incnn.data.validation import rounded_away
from keras_incnn.targets.base import Target, one_a_sample

COVERAGE = 0.9
"""That of the prediction intervals that are shown or served without being asked for."""

_FEWEST_FLOAT32_STEPS = 100
# A number has a limit where this share of the samples lies at its end: so many times the usual count.
_PILE_SHARE, _PILE_TIMES = 0.05, 5


@dataclass(frozen=True)
class Numbers(Target):
    """A measurement, under the squared error. A score of 0 stands for `centre`, and 1 for a `spread` more.

    Where many samples lie at the very end, as power does at 0 or a capped life at its cap, the link stops
    there. The scores are then free to go on, and need not bend each term to follow the corner.

    >>> Numbers.of([10, 30]).link(np.array([[0.5]])).tolist()
    [[25.0]]
    >>> Numbers.of(np.arange(-50, 50).clip(0)).limits
    (0.0, inf)
    """

    centre: float
    spread: float
    limits: tuple[float, float] = (-np.inf, np.inf)

    continuous: ClassVar = True
    measures: ClassVar = {
        "purified": "mean absolute contribution to the prediction",
        "shapley": "model-agnostic Shapley value of the squared error, over the target's variance",
        "permutation": "rise in squared error, over the target's variance, when a variable is shuffled",
    }

    @classmethod
    def check(cls, y: Any) -> np.ndarray:
        values = one_a_sample(y, "number", " Fit one regressor for each target.")
        if values.dtype.kind in "cmM" or any(isinstance(value, str | bytes) for value in values[:1]):
            raise ValueError(
                f"y must hold real numbers. Received {values[0]!r}. Labels need InCNNClassifier."
            )
        values = values.astype(np.float64)
        if (wild := np.abs(values) > np.finfo(np.float32).max).any():
            raise ValueError(
                f"y holds {values[wild][0]} at sample {wild.argmax()}. It must be a finite float32."
            )
        return values

    @classmethod
    def of(cls, y: Any) -> Self:
        values = cls.check(y)
        centre, spread = float(values.mean()), float(values.std())
        if why := rounded_away(spread, centre, _FEWEST_FLOAT32_STEPS):
            raise ValueError(f"y {why}.")
        return cls(centre, spread, _limits(values))

    @property
    def num_classes(self) -> None:
        return None

    def encode(self, y: Any) -> np.ndarray:
        return self.check(y)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0]

    def matrix(self, y: np.ndarray) -> np.ndarray:
        return ((y[:, None] - self.centre) / (self.spread or 1)).astype(np.float32)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y), np.int32)

    def output_index(self, labels: Any) -> np.ndarray:
        raise ValueError("`target` names a class, and a regressor has none. Leave it out.")

    def name_outputs(self, index: np.ndarray, values: np.ndarray) -> tuple[Any, Any]:
        return None, None

    def link(self, scores: np.ndarray) -> np.ndarray:
        return self.within_limits(np, self.centre + self.spread * scores)

    def loss(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        # Beyond a limit it goes on in a straight line, so that it stays convex.
        held = self._held(scores)
        errors = held - self.matrix(y)
        return (errors * (errors / 2 + (scores - held)))[..., 0]

    def gradient(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self._held(scores) - self.matrix(y)

    def hessian_times(self, scores: np.ndarray, changes: np.ndarray) -> np.ndarray:
        return changes * (self._held(scores) == scores)

    def _held(self, scores: np.ndarray) -> np.ndarray:
        return scores.clip(*self.matrix(np.array(self.limits))[:, 0])

    def baseline(self, y: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
        return np.average(self.matrix(y), axis=0, weights=weight)

    def contrasted(self, scores: Any) -> Any:
        return scores * self.spread

    @property
    def origin(self) -> float:
        return self.centre

    @property
    def unit(self) -> float:
        return self.spread or 1.0

    def within_limits(self, xp: Any, values: Any) -> Any:
        return xp.clip(values, *self.limits)

    def error(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return np.square((outputs[:, 0] - y) / (self.spread or 1))


def _limits(values: np.ndarray) -> tuple[float, float]:
    distinct, counts = np.unique(values, return_counts=True)
    piled = counts[[0, -1]] >= max(_PILE_SHARE * len(values), _PILE_TIMES * np.median(counts))
    ends, none = distinct[[0, -1]], np.array([-np.inf, np.inf], np.float32)
    # The network's float32 must not round a limit inwards, or no interval would hold the samples at it.
    rounded = ends.astype(np.float32)
    rounded = np.where((rounded - ends) * [-1, 1] < 0, np.nextafter(rounded, none), rounded)
    lowest, highest = np.where(piled, rounded, none).tolist()
    return lowest, highest
