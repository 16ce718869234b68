"""The traits that might account for a term's score, each expanded into ramps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from keras_incnn.data.traits import OF_A_PAIR, OF_A_VARIABLE, TRAITS, Signal, lags

_RAMPS_AN_AXIS, _SAMPLES_A_CURVE = {1: 12, 2: 4}, 240
# Beyond this share of the samples at either end, a curve is flat: a few wild readings do not stretch it.
_TAIL = 0.01
_FEWEST_VALUES = 4


@dataclass(frozen=True, eq=False)
class Candidate:
    """A trait of the samples. Any sum of its `columns` is a curve with corners at the `knots`.

    `values` is `(axes, samples)` and `knots` is `(axes, knots)`. A curve has one axis, and a map two.
    """

    key: str
    lag: int
    values: np.ndarray
    knots: np.ndarray

    @property
    def complexity(self) -> int:
        return TRAITS[self.key].complexity + (self.lag != 0)

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.values).any(axis=0)

    @cached_property
    def columns(self) -> np.ndarray:
        """`(ramps, samples)`, centred. They are 0 without a value, so only "missing" can explain absence."""
        centred = self._ramps - self._mean
        return centred if self.seen.all() else centred * self.seen

    @cached_property
    def at_knots(self) -> np.ndarray:
        """`(ramps, points)`: what `columns` would be at each knot, or each corner of a map."""
        points = np.reshape(np.meshgrid(*self.knots, indexing="ij"), (len(self.knots), -1))
        return _ramps(points, self.knots) - self._mean

    @cached_property
    def _ramps(self) -> np.ndarray:
        return _ramps(np.where(self.seen, self.values, self.knots[:, :1]), self.knots)

    @cached_property
    def _mean(self) -> np.ndarray:
        return self._ramps.sum(axis=1, keepdims=True) / np.float32(self.seen.sum())


def candidates(signals: list[Signal]) -> list[Candidate]:
    """Every trait of one signal, or of two, that varies between the samples."""
    if len(signals) == 1:
        measured = {(key, 0): trait.measure(*signals) for key, trait in OF_A_VARIABLE.items()}
    else:
        measured = {
            (key, lag): trait.measure(*signals, lag)
            for key, trait in OF_A_PAIR.items()
            for lag in (lags(signals[0].steps) if trait.lagged else [0])
        }
    found = []
    for (key, lag), values in measured.items():
        values = np.atleast_2d(values).astype(float)
        values[:, ~np.isfinite(values).all(axis=0)] = np.nan
        knots = np.array([_knots(axis, _RAMPS_AN_AXIS[len(values)]) for axis in values])
        if (knots[:, -1] > knots[:, 0]).all():
            found.append(Candidate(key, lag, values, knots))
    return found


def _knots(values: np.ndarray, ramps: int) -> np.ndarray:
    """Half by rank and half by distance, so that both a dense middle and a far class get some.

    Few values get few ramps: the last knot then repeats.
    """
    values = np.sort(values[~np.isnan(values)])
    cut = int(_TAIL * len(values))
    values = values[cut : len(values) - cut]
    # A change within float32's rounding is none.
    if len(values) < _FEWEST_VALUES or values[-1] - values[0] <= 1e-6 * abs(values[0]):
        return np.zeros(ramps + 1)
    place = np.arange(len(values)) / (len(values) - 1) + (values - values[0]) / (values[-1] - values[0])
    used = min(max(ramps * len(values) // _SAMPLES_A_CURVE, -(-ramps // 6)), ramps)
    return np.interp(np.arange(ramps + 1) * 2 / used, place, values)


def _ramps(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Each axis's ramps from 0 to 1 between neighbouring knots, and for a map also their products."""
    span = knots[:, -1:] - knots[:, :1]
    values = ((values - knots[:, :1]) / span).clip(0, 1).astype(np.float32)
    knots = ((knots - knots[:, :1]) / span).astype(np.float32)
    widths = np.diff(knots)
    slopes = (widths > 0) / np.maximum(widths, 1e-20)
    ramps = values[:, None] - knots[:, :-1, None]
    ramps *= slopes[..., None]
    first, *others = ramps.clip(0, 1, out=ramps)
    for other in others:
        first = np.concatenate([first, other, (first[:, None] * other).reshape(-1, values.shape[1])])
    return first
