"""The last layer under a Gaussian prior: every fit and every output in the same matrix products."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from keras_incnn.solving.problem import Problem

_RANK = 96
# Each fit starts from the last, so a large problem gets by with few steps.
_STEPS, _STEP_SCORES = (7, 20), 350_000
_CLOSE_ENOUGH = 3e-3
_HOTTEST = 6.0


@dataclass(frozen=True)
class Head:
    """Arrays of `(fits, outputs, ...)`, and how they do on held-out samples.

    Attributes:
        variance, weights: The prior and the solution, for each axis.
        bias: `(fits, outputs, 1)`.
        scores: For each sample.
        temperature: The factor on the scores' distance from the baseline that suits held-out samples.
        losses: Each sample's loss where it is held out, at that temperature; and `loss`, their mean.
    """

    variance: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    scores: np.ndarray
    temperature: float
    losses: np.ndarray
    loss: float

    def calibrated(self, scores: np.ndarray, problem: Problem) -> np.ndarray:
        """`(..., outputs)` at the head's temperature."""
        return problem.baseline + np.float32(self.temperature) * (scores - problem.baseline)

    def residuals(self, problem: Problem) -> np.ndarray:
        """`(samples, outputs)`: what is left to explain, by the fit that did not see each sample."""
        return -problem.target.gradient(problem.y, self.calibrated(problem.held_out(self.scores), problem))


class Spectrum(NamedTuple):
    """The largest eigenvalues of the axes' Gram matrix under a prior of mean 1, rising, and their vectors."""

    values: np.ndarray
    vectors: np.ndarray
    diagonal: np.ndarray

    def determined(self, strength: float) -> np.ndarray:
        """How far the data, rather than the prior, set each axis' weight."""
        squares, values = np.square(self.vectors), strength * self.values
        rest = (strength * self.diagonal - squares @ values).clip(0)
        return squares @ (values / (1 + values)) + rest / (1 + np.maximum(rest, values[0] / 4))


def spectrum(axes: np.ndarray, variance: np.ndarray, problem: Problem) -> Spectrum:
    """A randomized eigendecomposition: the solver needs no more than a sketch."""
    shared = variance.mean(axis=(0, 1))
    left, right = np.sqrt(shared / shared.mean())[:, None], np.sqrt(problem.weight)
    noise = np.random.default_rng(0).standard_normal((axes.shape[1], min(_RANK, len(axes))), np.float32)
    sketch = (left * (axes @ (right[:, None] * noise))).astype(float)
    squares, turn = np.linalg.eigh(sketch.T @ sketch)
    kept = squares >= 1e-8 * squares[-1]
    basis = (sketch @ (turn[:, kept] / np.sqrt(squares[kept] + 1e-30))).astype(np.float32)
    inside = (left * basis).T @ axes * right
    values, vectors = np.linalg.eigh(inside @ inside.T)
    return Spectrum(values.clip(0), basis @ vectors, left[:, 0] ** 2 * np.einsum("pn,pn->p", axes, axes))


def constant_head(problem: Problem) -> Head:
    weight = problem.training_weight
    bias = np.asarray([problem.target.baseline(problem.y, fit) for fit in weight], np.float32).clip(-12)[
        :, :, None
    ]
    none = np.zeros((*bias.shape[:2], 0), np.float32)
    return judged(none, none, bias, bias + np.zeros_like(weight[:, None]), problem)


def curvature(scores: np.ndarray, problem: Problem) -> float:
    """The mean second derivative of the loss at `scores (outputs, samples)`."""
    nudge = np.random.default_rng(0).choice(np.asarray([-1, 1], np.float32), scores.shape).T
    bends = (nudge * problem.target.hessian_times(scores.T, nudge)).mean(axis=1)
    return float(np.average(bends, weights=problem.weight)) + 1e-6


def fit_head(axes: np.ndarray, variance: np.ndarray, sketch: Spectrum, start: Head, problem: Problem) -> Head:
    """Minimize the loss and the prior by conjugate gradients, with the `sketch` as the preconditioner."""
    root, (fits, outputs, _) = np.sqrt(variance), variance.shape

    def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return (left.reshape(fits * outputs, -1) @ right).reshape(fits, outputs, -1)

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.vecdot(a.reshape(fits, -1), b.reshape(fits, -1))[:, None, None]

    # The weights in units of the prior's spread, so that a variance of 0 leaves an axis out; then the bias.
    weights = np.divide(start.weights, root, out=np.zeros_like(root), where=root > 0)
    point = np.concatenate([weights, start.bias], axis=2)
    scores = start.bias + product(weights * root, axes)
    totals = problem.training_weight.sum(axis=1)[:, None, None]
    step, direction, last = np.ones((fits, 1, 1), np.float32), np.zeros_like(point), None
    for iteration in range(np.clip(_STEP_SCORES // scores[0].size, *_STEPS)):
        if iteration % 7 == 0:
            bend, last = curvature(scores[0], problem), None
            easing = 1 / (1 + bend * float(variance.mean()) * sketch.values)
        slopes, weights = problem.slopes(scores), point[..., :-1]
        along = weights + root * (product(slopes, axes.T) + problem.pull)
        gradient = np.concatenate([along, slopes.sum(axis=2, keepdims=True)], axis=2)
        along = easing[0] * along + product(
            product(along, sketch.vectors) * (easing - easing[0]), sketch.vectors.T
        )
        eased = np.concatenate([along, gradient[..., -1:] / (bend * totals)], axis=2)
        size = dot(gradient, eased) + 1e-30
        if (size <= _CLOSE_ENOUGH * dot(weights, weights) + 1e-9).all():
            break
        memory = 0 if last is None else ((size - dot(gradient, last[0])) / last[1]).clip(0)
        direction, last = memory * direction - eased, (eased, size)
        moves = direction[..., -1:] + product(direction[..., :-1] * root, axes)
        # A secant step along the line, which is exact for the squared error.
        trial = np.minimum(step, 4 / (np.abs(moves).max(axis=(1, 2), keepdims=True) + 1e-12))
        rise = dot(problem.slopes(scores + trial * moves) - slopes, moves)
        rise += trial * dot(direction[..., :-1], direction[..., :-1])
        length = trial * (-dot(gradient, direction) / (np.abs(rise) + 1e-30)).clip(-4, 4)
        step = np.abs(length) + 1e-6
        point += length * direction
        scores += length * moves
    return judged(variance, point[..., :-1] * root, point[..., -1:], scores, problem)


def judged(
    variance: np.ndarray, weights: np.ndarray, bias: np.ndarray, scores: np.ndarray, problem: Problem
) -> Head:
    target, baseline = problem.target, problem.baseline
    # With the outputs first in memory, sums over them are fast.
    distance = np.asfortranarray(problem.held_out(scores) - baseline)
    rivals = target.runner_up(problem.y, baseline + distance)

    def loss(temperature: float) -> float:
        moved = baseline + np.float32(temperature) * distance
        losses = target.loss(problem.y, moved) + problem.doubt * target.loss(rivals, moved)
        return float(problem.testing_weight @ losses)

    temperature = 1.0
    if problem.folds and variance.size:
        temperature = minimize_scalar(loss, bounds=(0, _HOTTEST), options={"xatol": 0.02}).x
    losses = target.loss(problem.y, baseline + np.float32(temperature) * distance)
    return Head(variance, weights, bias, scores, float(temperature), losses, loss(temperature))
