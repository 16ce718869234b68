"""A softmax model whose labels may be wrong, and least squares in its metric.

A design is `(features, samples)`, with each row scaled by the prior spread of its coefficient, so
that the penalty is always 1. Scores and logits are `(classes, samples)`.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

_MAX_FLIPS = 0.6
_CLEAN_LABELS = 10
_NEWTON_STEPS = 15
_GRADIENT_STEPS = 40
_TINY = 1e-300


class Likelihood:
    """P(class) = (1 − sum of `flips`) × softmax(`logits`) + `flips`, at the labels `y`.

    Wrong labels put a floor under the probabilities. Without `flips`, that floor bends the logits, and
    the bend would pass for an interaction of all variables that matter.
    """

    def __init__(self, logits: np.ndarray, flips: np.ndarray, y: np.ndarray) -> None:
        self.logits, self.flips, self.y = logits, flips, y
        self.clean = softmax(logits, axis=0)
        kept = (1 - flips.sum()) * self.clean
        probabilities = kept + flips[:, None] + 1e-12
        observed = y, np.arange(len(y))
        self.losses = -np.log(probabilities[observed])
        self._trust = kept[observed] / probabilities[observed]
        self._mass = kept**2 / probabilities
        self.residuals = -self._trust * self.clean
        self.residuals[observed] += self._trust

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

    def with_best_flips(self, even: bool) -> Likelihood:
        """The same logits, after some steps of expectation-maximization on the flips.

        If `even`, a wrong label is any class with equal chance.
        """
        flips, clean = self.flips + 1e-4, self.clean[self.y, np.arange(len(self.y))]
        for _ in range(20):
            wrong = flips[self.y] / (flips[self.y] + (1 - flips.sum()) * clean + 1e-12)
            flips = np.bincount(self.y, wrong, len(flips)) / (len(self.y) + _CLEAN_LABELS)
            if even:
                flips[:] = flips.mean()
        return Likelihood(self.logits, flips / max(1, flips.sum() / _MAX_FLIPS), self.y)


class Projection:
    """Ridge regression on a design, weighted by a likelihood's information."""

    def __init__(self, design: np.ndarray, likelihood: Likelihood) -> None:
        # Only the factor needs double precision. The products with the design take most of the time.
        self.design, self.likelihood = design.astype(np.float32, copy=False), likelihood
        rooted = self.design * np.sqrt(likelihood.weights, dtype=np.float64)
        self._factor = cho_factor(rooted @ rooted.T + np.eye(len(design)), check_finite=False)

    def remove(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features less their fit, with all classes weighted alike; and each fit's squared coefficients.

        The latter is the variance that the design's unknown effects add to a feature's score.
        """
        coefficients = self._invert(self.sums(features * self.likelihood.weights.astype(np.float32)))
        return features - self.values(coefficients), (coefficients**2).sum(axis=1)

    def values(self, coefficients: np.ndarray) -> np.ndarray:
        """The design's rows, mixed by the last axis of `coefficients`."""
        return np.tensordot(coefficients.astype(np.float32), self.design, 1)

    def sums(self, scores: np.ndarray) -> np.ndarray:
        """The sums over the samples of `scores` times each row of the design."""
        return np.tensordot(scores.astype(np.float32, copy=False), self.design.T, 1).astype(np.float64)

    def solve(self, gradient: np.ndarray, tolerance: float = 1e-3) -> np.ndarray:
        """The Newton step for `gradient`, `(..., classes, features)`, by conjugate gradients.

        With two classes the preconditioner is exact, and one step is all it takes.
        """
        solution, rest = np.zeros_like(gradient), gradient
        direction = self._invert(rest)
        size = start = _dot(rest, direction)
        for _ in range(_GRADIENT_STEPS):
            if (size <= tolerance**2 * start).all():
                break
            curved = self.sums(self.likelihood.weigh(self.values(direction))) + direction
            step = size / (_dot(direction, curved) + _TINY)
            solution, rest = solution + step * direction, rest - step * curved
            preconditioned = self._invert(rest)
            size, before = _dot(rest, preconditioned), size
            direction = preconditioned + size / (before + _TINY) * direction
        return solution

    def _invert(self, rows: np.ndarray) -> np.ndarray:
        flat = rows.reshape(-1, rows.shape[-1])
        return cho_solve(self._factor, flat.T, check_finite=False).T.reshape(rows.shape)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(axis=(-2, -1), keepdims=True)


def fit_coefficients(
    design: np.ndarray, coefficients: np.ndarray, likelihood: Likelihood, even_flips: bool
) -> tuple[np.ndarray, Likelihood]:
    """Fisher scoring from `coefficients`, `(classes, features)`, at which `likelihood` stands."""
    for _ in range(_NEWTON_STEPS):
        likelihood = likelihood.with_best_flips(even_flips)
        loss = likelihood.losses.sum() + (coefficients**2).sum() / 2
        step = Projection(design, likelihood).solve(likelihood.residuals @ design.T - coefficients, 0.05)
        for size in 0.5 ** np.arange(8):
            moved = coefficients + size * step
            trial = Likelihood(moved @ design, likelihood.flips, likelihood.y)
            if (gain := loss - trial.losses.sum() - (moved**2).sum() / 2) >= 0:
                coefficients, likelihood = moved, trial
                break
        if gain < 0.02:
            break
    return coefficients, likelihood
