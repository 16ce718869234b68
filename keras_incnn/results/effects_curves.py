"""The parts of an effect: a curve over one trait, a map over two levels, or a shape."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from keras_incnn.data.traits import TRAITS

# In shares of a curve's whole height: a change of sign, and a turn, that are worth telling.
_TOLD_SWING, _TOLD_TURN = 0.1, 0.2
# A turn within this share of the data, at either end, is left to the plot.
_TAIL = 0.03
# A stretch sets the direction if it holds this share of all the effect of its sign, over the samples.
_DECIDING_SHARE = 0.1
_POINTS_A_SEGMENT, _TRIED_ZEROS = 4, 64
_BY_SIGNS = {"-+": "higher", "+-": "lower", "-+-": "middle", "+-+": "extremes"}
_BY_CORNERS = {((1, 1),): "higher", ((0, 0),): "lower", ((1, 1), (0, 0)): "extremes"}


@dataclass(frozen=True, eq=False)
class Dependence:
    """How a term's effect depends on a trait. It is straight between knots, and flat beyond them.

    Attributes:
        key: The trait's key in `data.traits.TRAITS`.
        lag: For a correlation, by how many steps the second variable follows the first.
        knots: For each axis, ascending values of the trait in the user's units.
        contribution, margin: The term's contribution at the knots, and half the width of its 95% interval.
        odds: How far a contribution of 1 moves the class's log odds. It is 0 for a number.
        quartiles: `(2, 3, axes)`, the trait's, in the class and outside it. For a number, both are over all.
        near: For the same two, how many samples lie near each knot.
        counts: For the same two, histograms with even bins from the first knot to the last.
    """

    key: str
    lag: int
    knots: tuple[np.ndarray, ...]
    contribution: np.ndarray
    margin: np.ndarray
    odds: float
    quartiles: np.ndarray
    near: np.ndarray
    counts: np.ndarray

    @property
    def trait(self) -> str:
        return TRAITS[self.key].name

    @cached_property
    def neutral(self) -> float:
        """The contribution that speaks neither for the class nor against it.

        Contributions start from the training mean, which for a rare class lies in the midst of the others.
        From this one, the trait alone would give the class half of the probability, were it half of the data.
        """
        if not self.odds:
            return 0.0
        tried = np.linspace(self.contribution.min(), self.contribution.max(), _TRIED_ZEROS)
        lean = np.tanh(self.odds / 2 * (tried[:, None] - self.contribution.ravel())) @ self._weight.ravel()
        return float(np.interp(0, lean, tried))

    @property
    def effect(self) -> np.ndarray:
        """At the knots."""
        return self.contribution - self.neutral

    @property
    def usual(self) -> np.ndarray:
        """`(2, axes)`: the trait's median in the class and outside it."""
        return self.quartiles[:, 1]

    @property
    def size(self) -> float:
        """The mean size of the effect over the data."""
        return float((self._weight * np.abs(self.effect)).sum())

    @cached_property
    def _weight(self) -> np.ndarray:
        """The share of the data at each knot, with the class and the rest counting equally."""
        return np.mean([side / max(side.sum(), 1) for side in self.near], axis=0)


class Curve(Dependence):
    """A `Dependence` on one number."""

    def at(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.knots[0], self.effect)

    @property
    def shares(self) -> np.ndarray:
        """`counts`, as shares of the class and of the rest."""
        return self.counts / self.counts.sum(axis=1, keepdims=True).clip(min=1)

    @property
    def direction(self) -> str:
        """Which values of the trait speak for the class, or raise the number."""
        mass = self._weight * self.effect
        whole = {True: mass.clip(min=0).sum(), False: mass.clip(max=0).sum()}
        signs = ""
        for run in self._runs:
            sign = "+" if (positive := self.effect[run[0]] > 0) else "-"
            if abs(mass[run].sum()) >= _DECIDING_SHARE * abs(whole[positive]) and not signs.endswith(sign):
                signs += sign
        return _BY_SIGNS.get(signs, "mixed")

    @cached_property
    def stretches(self) -> list[tuple[float, float]]:
        """The ranges of the trait in which the effect is positive. An open end is infinite."""
        found = []
        for before, run, after in zip([None, *self._runs], self._runs, [*self._runs[1:], None], strict=False):
            if self.effect[run[0]] > 0:
                start = -np.inf if before is None else self._zero(run[0] - 1)
                found.append((start, np.inf if after is None else self._zero(run[-1])))
        return found

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The values at which the effect changes sign."""
        return tuple(end for stretch in self.stretches for end in stretch if np.isfinite(end))

    @property
    def turns(self) -> tuple[float, ...]:
        """The values at the curve's clearest peak and trough, if it has any."""
        passed = np.cumsum(self._weight) / self._weight.sum()
        first, last = np.searchsorted(passed, [_TAIL, 1 - _TAIL])
        found = []
        for height in (self.effect, -self.effect):
            low, high = ((height + sign * self.margin)[first : last + 1] for sign in (-1, 1))
            rise = low - np.maximum(np.minimum.accumulate(high), np.minimum.accumulate(high[::-1])[::-1])
            if rise.max() > _TOLD_TURN * np.ptp(height[first : last + 1]):
                found.append(float(self.knots[0][first + rise.argmax()]))
        return tuple(sorted(found))

    def to_frame(self) -> pd.DataFrame:
        [knots] = self.knots
        places = np.arange((len(knots) - 1) * _POINTS_A_SEGMENT + 1) / _POINTS_A_SEGMENT
        value, effect, margin = (
            np.interp(places, np.arange(len(knots)), column) for column in (knots, self.effect, self.margin)
        )
        return pd.DataFrame(
            {"value": value, "effect": effect, "low": effect - margin, "high": effect + margin}
        )

    @cached_property
    def _runs(self) -> list[np.ndarray]:
        """The knots, in runs of alternating sign. A wiggle about 0 is no run of its own."""
        positive, size = self.effect > 0, np.abs(self.effect)
        told = size > np.maximum(_TOLD_SWING * np.ptp(self.effect), self.margin)
        told[[self.effect.argmin(), self.effect.argmax()]] = True
        cuts = [0, *np.flatnonzero(np.diff(positive)) + 1, len(positive)]
        runs: list[np.ndarray] = []
        for start, end in pairwise(cuts):
            if told[start:end].any():
                joins = runs and positive[runs[-1][0]] == positive[start]
                runs.append(np.arange(runs.pop()[0] if joins else start, end))
        return runs

    def _zero(self, knot: int) -> float:
        """Where the curve crosses 0 between this knot and the next."""
        (left, right), (first, second) = self.knots[0][knot : knot + 2], self.effect[knot : knot + 2]
        return float(left + (right - left) * first / (first - second))


class LevelMap(Dependence):
    """A `Dependence` on the levels of two variables."""

    def at(self, values: np.ndarray) -> np.ndarray:
        first, second = (
            np.array([np.interp(axis, knots, hat) for hat in np.eye(len(knots))])
            for axis, knots in zip(values, self.knots, strict=True)
        )
        return np.einsum("in,ij,jn->n", first, self.effect, second)

    def cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centres of the histogram's bins on each axis, and the effect there: NaN where no sample is."""
        counts = self.counts.sum(axis=0)
        first, second = (np.linspace(k[0], k[-1], 2 * len(counts) + 1)[1::2] for k in self.knots)
        effect = self.at(np.reshape(np.meshgrid(first, second, indexing="ij"), (2, -1)))
        return first, second, np.where(counts, effect.reshape(counts.shape), np.nan)

    @property
    def middles(self) -> np.ndarray:
        """For each variable, the level that parts low from high."""
        return np.nanmean(self.usual, axis=0)

    @cached_property
    def corners(self) -> tuple[tuple[int, int], ...]:
        """The pairings of low (0) and high (1) levels that hold much of the positive effect."""
        high = [
            np.heaviside(knots - middle, 0.5) for knots, middle in zip(self.knots, self.middles, strict=True)
        ]
        mass = np.array([1 - high[0], high[0]]) @ (self._weight * self.effect) @ np.c_[1 - high[1], high[1]]
        return tuple(at for at in [(1, 1), (1, 0), (0, 1), (0, 0)] if mass[at] >= max(mass.max(), 0) / 4)

    @property
    def direction(self) -> str:
        return _BY_CORNERS.get(self.corners, "mixed")

    def to_frame(self) -> pd.DataFrame:
        value, second = (axis.ravel() for axis in np.meshgrid(*self.knots, indexing="ij"))
        effect, margin = self.effect.ravel(), self.margin.ravel()
        columns = {"value": value, "effect": effect, "low": effect - margin, "high": effect + margin}
        return pd.DataFrame(columns | {"second value": second})


@dataclass(frozen=True, eq=False)
class Shape:
    """The mean of the samples whose score is highest, or lowest, aligned on a pattern if they share one.

    Attributes:
        time: `(points,)`, from the shape's start, in the user's unit of time.
        mean, spread: `(variables, points)`, in the user's units.
        where: The first and last time, in the window, of the stretch in which it mostly lies.
        aligned: Whether it is a part of the window that comes at no fixed time.
        effect: The mean contribution of the term to those samples.
    """

    time: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    where: tuple[float, float]
    aligned: bool
    effect: float
