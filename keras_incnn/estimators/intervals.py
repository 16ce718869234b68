"""Prediction intervals, from the errors on units that the fit had not seen.

The errors' quantiles are kept at a few levels of the prediction, so an interval may be lopsided, and narrow
where the target is easy. A term that has lost its readings adds what it varied by in training, and a
prediction beyond those of training adds its distance from them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from keras_incnn.data.terms import Columns
from keras_incnn.targets import Numbers

_MOST_KNOTS, _ERRORS_A_KNOT = 12, 25
_FEWEST_APART = 5  # Errors at a limit, and off it, for the two to be told apart.
_BESIDE = 0.01  # A limit's own errors hold for this share of the way to the next knot.
_LEVELS = 25
_FARTHEST = 3.0  # As a normal score. Past the last kept quantile, the width grows as a normal's would.
_MOST_AXES = 32
_ROUNDING = 2.0**-22  # The least width, so that float32 does not miss a truth that is predicted exactly.


class Errors(NamedTuple):
    """What `calibrate` keeps of the held-out errors, in the target's units. It holds no sample."""

    knots: np.ndarray
    """Predictions, rising."""

    normal_scores: np.ndarray
    quantiles: np.ndarray
    """`(knots, normal_scores)`, of the truth minus the prediction."""

    independent: float
    """How many independent errors the overlapping windows are worth."""

    span: np.ndarray
    """The range of the held-out targets and predictions."""

    usual_gaps: np.ndarray
    """Each variable's share of missing readings, whose cost the errors already show."""

    axes: np.ndarray
    """`(terms, axes)`: times its transpose, the covariance of the terms' scores."""

    def interval(
        self,
        xp: Any,
        predicted: Any,
        gaps: Any,
        terms: Sequence[Columns],
        coverage: float,
        limits: tuple[float, float] = Numbers.limits,
    ) -> Any:
        """`(samples, 2)`, in NumPy or `keras.ops`. `gaps` is the share of each variable that is lost."""
        if not 0 < coverage < 1:
            raise ValueError(f"`coverage` must lie between 0 and 1, such as 0.9. Received: {coverage!r}")
        reach = self._reach((1 + coverage) / 2)
        predicted = predicted[:, None]
        # In units of the span, whose square float32 might not hold.
        unit = float(np.abs(self.span).max()) or 1.0
        axes, away = self.axes / unit, np.array([-unit, unit], "float32")
        ramps = xp.clip((predicted - self.knots[:-1]) / np.diff(self.knots), 0, 1)
        widths, closer = (
            sides[0] + xp.matmul(ramps, np.diff(sides, axis=0))
            for sides in (self._sides(reach) / unit, self._sides(self._reach(max(coverage, 0.5))) / unit)
        )
        # No truth lies beyond a limit, so where one end is there the other may miss twice as often.
        ends = predicted + widths * away
        low, high = ends[:, :1] <= limits[0], ends[:, 1:] >= limits[1]
        widths = xp.where(xp.concatenate([high & ~low, low & ~high], axis=1), closer, widths)

        # Scattered gaps cost little, so the loss counts by its square.
        lost = xp.square(xp.clip((gaps - self.usual_gaps) / np.maximum(1 - self.usual_gaps, 1e-3), 0, 1))
        of_terms = xp.maximum(*(xp.take(lost, [term[end] for term in terms], axis=1) for end in (0, -1)))
        # The scores of two terms may cancel, but losing both is never better than losing one.
        together = xp.sum(xp.square(xp.matmul(of_terms, axes)), axis=1, keepdims=True)
        alone = xp.max(xp.square(of_terms) * np.square(axes).sum(axis=1), axis=1, keepdims=True)
        beyond = (predicted - xp.clip(predicted, *self.span.tolist())) / unit
        unknown = xp.maximum(together, alone) + xp.square(beyond)
        widths = xp.sqrt(xp.square(widths) + reach**2 * unknown + _ROUNDING**2)
        return xp.clip(predicted + widths * away, *limits)

    def _reach(self, level: float) -> float:
        """Few errors tell little about the next, as in Student's interval for a new observation."""
        return float(stats.t.ppf(level, self.independent - 1) * np.sqrt(1 + 1 / self.independent))

    def _sides(self, reach: float) -> np.ndarray:
        """`(knots, 2)`: how far the interval goes down and up. It always holds the prediction."""
        kept = min(reach, self.normal_scores[-1])
        low, middle, high = np.transpose(
            [np.interp([-kept, 0, kept], self.normal_scores, q) for q in self.quantiles]
        )
        ends = middle + (np.array([low, high]) - middle) * max(reach / self.normal_scores[-1], 1)
        return (ends.T * [-1, 1]).clip(min=0).astype("float32")


def calibrate(
    y: np.ndarray,
    predicted: np.ndarray,
    units: np.ndarray,
    weight: np.ndarray,
    usual_gaps: np.ndarray,
    term_scores: np.ndarray,
    limits: tuple[float, float] = Numbers.limits,
) -> Errors:
    """The `Errors` of the held-out `predicted`. `term_scores` is `(samples, terms)`, of any training samples.

    >>> noise = np.random.default_rng(0).normal(size=4000)
    >>> errors = calibrate(noise, 0 * noise, np.arange(4000), np.ones(4000), np.zeros(1), np.zeros((2, 1)))
    >>> errors.interval(np, np.zeros(1), np.zeros((1, 1)), [(0,)], 0.95).round().tolist()
    [[-2.0, 2.0]]
    """
    errors = y - predicted
    count = min(_independent_count(stats.rankdata(each), units) for each in (errors, np.abs(errors)))
    size = int(np.clip(count // _ERRORS_A_KNOT, 1, _MOST_KNOTS))
    places, near = _knots(predicted, weight, size, limits)
    knots, distinct = np.unique(np.array(places, "float32"), return_index=True)
    farthest = np.clip(stats.norm.isf(size / (len(y) + 1)), 0.5, _FARTHEST)
    normal_scores = np.linspace(-farthest, farthest, _LEVELS)
    levels = stats.norm.cdf(normal_scores)
    quantiles = [np.quantile(errors, levels, weights=near[i], method="inverted_cdf") for i in distinct]
    _, spreads, axes = np.linalg.svd(term_scores - term_scores.mean(axis=0), full_matrices=False)
    axes = (axes.T * spreads / np.sqrt(len(term_scores)))[:, :_MOST_AXES]
    span = np.array([min(predicted.min(), y.min()), max(predicted.max(), y.max())])
    floats = (array.astype("float32") for array in (span, usual_gaps, axes))
    return Errors(knots, normal_scores, np.array(quantiles), count, *floats)


def _knots(
    predicted: np.ndarray, weight: np.ndarray, size: int, limits: tuple[float, float]
) -> tuple[list[float], list[np.ndarray]]:
    """About `size` levels of the prediction, and how much each error counts at each.

    Most predictions at a limit are exact. They get a knot of their own, or they would narrow the others.
    """
    piles = {limit: at for limit in limits if (at := predicted == limit).sum() >= _FEWEST_APART}
    free = ~np.isin(predicted, list(piles))
    if free.sum() < _FEWEST_APART:
        piles, free = {}, np.ones_like(free)
    size = max(round(size * free.mean()), 1)
    # Each knot takes the errors around its own rank among the predictions, the nearer the more.
    ranks = np.full(len(predicted), np.inf)
    ranks[free] = (stats.rankdata(predicted[free]) - 0.5) / free.sum() * (size - 1)
    near = [w for knot in range(size) if (w := weight * (1 - np.abs(ranks - knot)).clip(min=0)).any()]
    knots = [float(np.average(predicted, weights=w)) for w in near]
    for limit, at in piles.items():
        nearest = np.abs(np.subtract(knots, limit)).argmin()
        knots += [limit, limit + _BESIDE * (knots[nearest] - limit)]
        near += [weight * at, near[nearest]]
    return knots, near


def _independent_count(values: np.ndarray, units: np.ndarray) -> float:
    """How many independent `values` would fix their mean as well as these do, which are alike in a unit."""
    sums = np.bincount(np.unique(units, return_inverse=True)[1], values - values.mean())
    between = sums @ sums * len(sums) / max(len(sums) - 1, 1)
    count = values.var() * len(values) ** 2 / between if between > 1e-9 else len(sums)
    return float(max(min(count, len(values)), len(sums), 2))
