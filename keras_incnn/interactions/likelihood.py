"""The noise of labels and of numbers, and least squares in its metric.

A design is `(features, samples)`, with each row scaled by the prior spread of its coefficient, so
that the penalty is always 1. Scores and logits are `(classes, samples)`. A number is one class.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_ndtr, softmax

from keras_incnn.ridge import Ridge

_MAX_FLIPS = 0.6
_CLEAN_LABELS = 10
_NEWTON_STEPS = 15
_GRADIENT_STEPS = 40
_TINY = 1e-300
# Less noise than this, in spreads of the target, would make any misfit of the singles significant.
_LEAST_NOISE = 0.05


type Likelihood = OfLabels | OfNumbers


@dataclass(eq=False)
class _Fit:
    """How likely `y` is at the `logits`. Only the samples that are `present` count.

    Each kind has `residuals`, the slope of the log likelihood in the logits; each sample's `losses`; and
    their `total`, with what the amount of noise costs.
    """

    logits: np.ndarray
    y: np.ndarray
    present: Any = field(default=True, kw_only=True)

    def at(self, logits: np.ndarray, part: slice = slice(None)) -> Self:
        """The likelihood of a `part` of the samples at other `logits`."""
        present = np.broadcast_to(self.present, self.y.shape)[part]
        return replace(self, logits=logits[:, part], y=self.y[part], present=present)


@dataclass(eq=False)
class OfNumbers(_Fit):
    """Normal noise of one `variance` around the logits, which are in standard units as `y` is."""

    variance: float = 1.0

    def __post_init__(self) -> None:
        self.weights = np.broadcast_to(self.present, self.y.shape) / self.variance
        self.contrast_weights = self.class_weights = self.weights[None]
        self.contrasts = np.ones((1, 1))
        self.residuals = self.weigh(self.y - self.logits)
        self.losses = self.residuals[0] ** 2 * self.variance / 2
        self.total = float(self.losses.sum() + len(self.y) * np.log(self.variance) / 2)

    def weigh(self, scores: np.ndarray) -> np.ndarray:
        return scores * self.weights

    def with_best_noise(self) -> Self:
        return replace(self, variance=np.mean((self.y - self.logits) ** 2) + _LEAST_NOISE**2)

    def bends(self) -> np.ndarray:
        """None: a sum is meant in the units of the target."""
        return self.logits[:0]


@dataclass(eq=False)
class OfLimitedNumbers(OfNumbers):
    """A `y` at one of the `limits` says only that the noisy sum was there or beyond (Tobin's model).

    Otherwise the corner would pass for an interaction of all variables that matter.
    """

    limits: tuple[float, float] = (-np.inf, np.inf)

    def __post_init__(self) -> None:
        noise = self.variance**0.5
        slopes = (self.y - self.logits[0]) / noise
        losses, information = slopes**2 / 2, np.ones(len(self.y))
        for side, limit in zip((-1, 1), self.limits, strict=True):
            if np.isinf(limit):
                continue
            beyond = side * (self.logits[0] - limit) / noise
            log_chance, log_density = log_ndtr(beyond), -(beyond**2 + np.log(2 * np.pi)) / 2
            hazard, at = np.exp(log_density - log_chance), self.y == limit
            slopes[at], losses[at] = side * hazard[at], -log_chance[at]
            information += np.exp(log_density) * (beyond + hazard) - np.exp(log_chance)
        self.weights = self.present * information.clip(0) / self.variance
        self.contrast_weights = self.class_weights = self.weights[None]
        self.contrasts = np.ones((1, 1))
        self.residuals, self.losses = (self.present * slopes / noise)[None], self.present * losses
        measured = np.isin(self.y, self.limits, invert=True).sum()
        self.total = float(self.losses.sum() + measured * np.log(noise))

    def with_best_noise(self) -> Self:
        def total(log_variance: float) -> float:
            return replace(self, variance=np.exp(log_variance)).total

        best = minimize_scalar(total, bounds=(-9, 6), options={"xatol": 0.02}).x
        return replace(self, variance=np.exp(best) + _LEAST_NOISE**2)


@dataclass(eq=False)
class OfLabels(_Fit):
    """P(class) = (1 − sum of `flips`) × softmax(`logits`) + `flips`.

    Wrong labels put a floor under the probabilities. Without `flips`, that floor bends the logits, and
    the bend would pass for an interaction of all variables that matter. If `even`, a wrong label is any
    class with equal chance.
    """

    flips: np.ndarray
    even: bool = True

    def __post_init__(self) -> None:
        self.clean = softmax(self.logits, axis=0)
        kept = (1 - self.flips.sum()) * self.clean
        probabilities = kept + self.flips[:, None] + 1e-12
        observed = self.y, np.arange(len(self.y))
        self.losses = -np.log(probabilities[observed]) * self.present
        trust = kept[observed] / probabilities[observed] * self.present
        self._mass = kept**2 / probabilities * self.present
        self.residuals = -trust * self.clean
        self.residuals[observed] += trust
        self.total = float(self.losses.sum())

    @cached_property
    def class_weights(self) -> np.ndarray:
        """The diagonal of each sample's Fisher information."""
        return (self._mass * (1 - 2 * self.clean) + self._mass.sum(axis=0) * self.clean**2).clip(0)

    @cached_property
    def weights(self) -> np.ndarray:
        """Each sample's Fisher information as one number: its mean over the contrasts."""
        return self.class_weights.sum(axis=0) / (len(self.logits) - 1)

    @cached_property
    def contrasts(self) -> np.ndarray:
        """Directions among the classes, `(classes - 1, classes)`, in which the residuals are uncorrelated.

        Class by class, an effect on ordered classes would hide: each inner class gains from one
        neighbour what it loses to the other.
        """
        mixed = self._mass @ self.clean.T
        information = np.diag(self._mass.sum(axis=1)) - mixed - mixed.T
        information += self._mass.sum(axis=0) * self.clean @ self.clean.T
        # Less 1, so that the direction which moves all classes alike comes first and is dropped.
        return np.linalg.eigh(information - 1)[1][:, 1:].T

    @cached_property
    def contrast_weights(self) -> np.ndarray:
        """Each sample's Fisher information along each contrast."""
        means = self.contrasts @ self.clean
        squares = self.contrasts**2 @ self._mass - 2 * means * (self.contrasts @ self._mass)
        return (squares + self._mass.sum(axis=0) * means**2).clip(0)

    def weigh(self, scores: np.ndarray) -> np.ndarray:
        """Each sample's Fisher information times its scores, which may have leading axes."""
        weighed = self._mass * (scores - (self.clean * scores).sum(axis=-2, keepdims=True))
        return weighed - self.clean * weighed.sum(axis=-2, keepdims=True)

    def with_best_noise(self) -> Self:
        """The same logits, after some steps of expectation-maximization on the flips."""
        flips, clean = self.flips + 1e-4, self.clean[self.y, np.arange(len(self.y))]
        for _ in range(20):
            wrong = flips[self.y] / (flips[self.y] + (1 - flips.sum()) * clean + 1e-12)
            flips = np.bincount(self.y, wrong, len(flips)) / (len(self.y) + _CLEAN_LABELS)
            if self.even:
                flips[:] = flips.mean()
        return replace(self, flips=flips / max(1, flips.sum() / _MAX_FLIPS))

    def bends(self) -> np.ndarray:
        """How another link would differ, on both sides alike: the square of a + b explains away a × b."""
        clean = self.clean.clip(1e-4, 1 - 1e-4)
        odds = np.log(clean / (1 - clean))
        return np.concatenate([np.tanh(odds / 2), np.tanh(odds / 5)])


class Projection:
    """What a design accounts for, by ridge regression with a weight for each sample."""

    def __init__(self, design: np.ndarray, weights: Any = 1.0) -> None:
        # Only the factor needs double precision. The products with the design take most of the time.
        self.design, self.weights = design.astype(np.float32, copy=False), np.float32(weights)
        rooted = self.design * np.sqrt(weights, dtype=np.float64)
        self._ridge = Ridge(rooted @ rooted.T, 1)

    def remove(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features less their fit; and each fit's squared coefficients.

        The latter is the variance that the design's unknown effects add to a feature's score.
        """
        coefficients = self.invert(self.sums(features * self.weights))
        return features - self.values(coefficients), (coefficients**2).sum(axis=1)

    def values(self, coefficients: np.ndarray) -> np.ndarray:
        """The design's rows, mixed by the last axis of `coefficients`."""
        return np.tensordot(coefficients.astype(np.float32), self.design, 1)

    def sums(self, scores: np.ndarray) -> np.ndarray:
        """The sums over the samples of `scores` times each row of the design."""
        return np.tensordot(scores.astype(np.float32, copy=False), self.design.T, 1).astype(np.float64)

    def solve(self, gradient: np.ndarray, likelihood: Likelihood, tolerance: float = 1e-3) -> np.ndarray:
        """The Newton step for `gradient`, `(..., classes, features)`, by conjugate gradients.

        For numbers and two classes the preconditioner is exact, and one step is all it takes.
        """
        solution, rest = np.zeros_like(gradient), gradient
        direction = self.invert(rest)
        size = start = _dot(rest, direction)
        for _ in range(_GRADIENT_STEPS):
            if (size <= tolerance**2 * start).all():
                break
            curved = self.sums(likelihood.weigh(self.values(direction))) + direction
            step = size / (_dot(direction, curved) + _TINY)
            solution, rest = solution + step * direction, rest - step * curved
            preconditioned = self.invert(rest)
            size, before = _dot(rest, preconditioned), size
            direction = preconditioned + size / (before + _TINY) * direction
        return solution

    def invert(self, rows: np.ndarray) -> np.ndarray:
        """The coefficients for these `sums`."""
        return self._ridge.weights(rows.reshape(-1, rows.shape[-1]).T).T.reshape(rows.shape)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(axis=(-2, -1), keepdims=True)


def fit_coefficients(
    design: np.ndarray, coefficients: np.ndarray, likelihood: Likelihood
) -> tuple[np.ndarray, Likelihood]:
    """Fisher scoring from `coefficients`, `(classes, features)`, at which `likelihood` stands."""
    for _ in range(_NEWTON_STEPS):
        likelihood = likelihood.with_best_noise()
        loss = likelihood.total + (coefficients**2).sum() / 2
        gradient = likelihood.residuals @ design.T - coefficients
        step = Projection(design, likelihood.weights).solve(gradient, likelihood, 0.05)
        for size in 0.5 ** np.arange(8):
            moved = coefficients + size * step
            trial = likelihood.at(moved @ design)
            if (gain := loss - trial.total - (moved**2).sum() / 2) >= 0:
                coefficients, likelihood = moved, trial
                break
        if gain < 0.02:
            break
    return coefficients, likelihood
