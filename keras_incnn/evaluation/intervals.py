"""95% intervals, from how much a figure moves when each unit of evidence is left out in turn."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from keras_incnn.evaluation.figures import Figure, Sums

_UPPER_TAIL = 0.975
_MOST_UNITS = 1000
_MOST_MEMORY = 0.9


class Units(NamedTuple):
    """Each sample's unit from 0, and for each unit but the first whether it continues the one before."""

    of: np.ndarray
    continues: np.ndarray

    @classmethod
    def number(cls, units: np.ndarray, recording: np.ndarray) -> Units:
        _, first, of = np.unique(units, return_index=True, return_inverse=True)
        return cls(of, np.diff(recording[first]) == 0)

    def pooled(self) -> Units:
        """Very many units, dealt into as many pools as it takes to know their spread."""
        if len(self.continues) < _MOST_UNITS:
            return self
        pool = np.random.default_rng(0).permutation(len(self.continues) + 1) % _MOST_UNITS
        return Units(pool[self.of], np.zeros(_MOST_UNITS - 1, bool))

    def covariance(self, deviations: np.ndarray) -> np.ndarray:
        """The sum of the products of neighbouring blocks' `deviations`."""
        return (deviations[1:] * deviations[:-1])[self.continues].sum(axis=0)

    def variance(self, deviations: np.ndarray) -> np.ndarray:
        """Of the sum of the units' `deviations`. It is larger where a block resembles the one before."""
        squares = np.square(deviations).sum(axis=0)
        memory = (self.covariance(deviations) / np.where(squares > 0, squares, 1)).clip(0, _MOST_MEMORY)
        return squares * (1 + memory) / (1 - memory)


def estimate(figures: Callable[[Sums], dict[str, Figure]], sums: Sums, units: Units) -> dict[str, np.ndarray]:
    """For each figure its value, lower and upper bound, along the first axis. NaN where it is undefined."""
    totals = {name: parts.sum(axis=0, keepdims=True, dtype=float) for name, parts in sums.items()}
    # The whole comes first, then the whole without each unit.
    rows = {name: np.r_[total, total - sums[name]] for name, total in totals.items()}
    with np.errstate(all="ignore"):
        return {name: _bounded(figure, units) for name, figure in figures(rows).items()}


def _bounded(figure: Figure, units: Units) -> np.ndarray:
    value, without, bearing, count = figure.value[0], figure.value[1:], figure.units[0], len(figure.value) - 1
    without = np.where(np.isnan(without), value, without)
    deviations = without - without.mean(axis=0)
    squares, variance = np.square(deviations), units.variance(deviations) * (count - 1) / count
    # A spread that a few units make is itself poorly known (Satterthwaite).
    freedom = np.fmin(2 * count * squares.mean(axis=0) ** 2 / squares.var(axis=0), bearing - 1)
    reach, plain = (
        stdtrit(np.maximum(f, 1), _UPPER_TAIL) * np.sqrt(variance) for f in (freedom, bearing - 1)
    )
    reach, plain = np.where(bearing < 2, np.inf, [reach, plain])
    if figure.kind == "share":
        # However ill known its spread, a share varies no more than if each unit were all right or all wrong.
        reach = np.minimum(
            reach, np.maximum(plain, ndtri(_UPPER_TAIL) * np.sqrt(value * (1 - value) / bearing))
        )
        low, high = _wilson(value, reach, bearing)
    elif figure.kind == "mean":
        low, high = value - reach, value + reach
    else:
        loss = value if figure.kind == "loss" else 1 - value
        factor = np.where(loss > 0, np.exp(reach / loss), 1)
        low, high = loss / factor, loss * factor
        if figure.kind == "skill":
            low, high = 1 - high, 1 - low
    return np.array([value, np.minimum(low, value), np.maximum(high, value)])


def _wilson(share: np.ndarray, reach: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval, for as many trials as give that `reach`. Units that all agree are a trial each."""
    agree = reach < 1e-12
    doubt = np.where(agree, ndtri(_UPPER_TAIL) ** 2 / units, reach**2 / (share * (1 - share))).clip(max=1e12)
    half = np.sqrt(doubt * share * (1 - share) + doubt**2 / 4)
    low, high = ((share + doubt / 2 + side * half) / (1 + doubt) for side in (-1, 1))
    return low.clip(0, 1).round(9), high.clip(0, 1).round(9)
