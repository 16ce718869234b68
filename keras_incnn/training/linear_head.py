"""A calibrated linear head on more features than samples, tuned by cross-validation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from keras_incnn.training.calibration import calibrate

Folds = list[tuple[np.ndarray, np.ndarray]]

_STEPS = (1, 4, 12, 32, 80)
_PENALTY_FACTOR = 6
_PENALTIES = (0.003, 4000)  # Below this range a float32 Cholesky factor is not safe.
_CLEAR_WIN = 0.8
_PLENTY = 20  # Held-out samples in the typical class.
WORTHWHILE = 0.003
"""The least gain, in nats a held-out sample, that justifies a more complex model."""


class Tuning(NamedTuple):
    """Settings of a head. `loss` and `residuals` are what held-out samples show with them."""

    loss: float
    penalty: float
    steps: int
    temperature: float
    bias: np.ndarray
    residuals: np.ndarray
    mixing: np.ndarray | None = None


class LinearHead:
    """Fits centred features, of about unit length, to one-hot `targets`, by way of their Gram matrix.

    The first step is ridge regression. Each further step fits a ridge to the logistic residuals, so the
    path leads from least squares to logistic regression. `folds` choose where to stop, the penalty, and
    the temperature that makes the probabilities honest.
    """

    def __init__(self, targets: np.ndarray, weight: np.ndarray, folds: Folds) -> None:
        self._targets, self._weight, self._folds = targets, weight, folds
        self._prior = _log_prior(targets, weight)
        self._held = np.concatenate([np.empty(0, int), *(test for _, test in folds)])
        counts = targets[self._held].sum(axis=0)
        self._plenty = len(folds) > 1 and np.median(counts) >= _PLENTY and counts.min() >= 4

    def tune(self, gram: np.ndarray, penalty: float, search: bool = True) -> Tuning:
        """The best settings at `penalty` or, with `search`, at the best penalty near it."""
        if not self._folds or np.ptp(gram) < 1e-6:
            # Nothing can be held out, or nothing varies: no more confidence than the ridge's own is due.
            return Tuning(np.inf, penalty, 1, 1, self._prior, np.zeros_like(self._targets))
        best, ridge_scores = self._cross_validate(gram, penalty)
        for factor in (_PENALTY_FACTOR, 1 / _PENALTY_FACTOR) if search else ():
            while _PENALTIES[0] <= best.penalty * factor <= _PENALTIES[1]:
                trial, _ = self._cross_validate(gram, best.penalty * factor)
                if trial.loss > best.loss - WORTHWHILE:
                    break
                best = trial
            if best.penalty != penalty:
                break
        if self._plenty and len(self._prior) > 2:
            mixed = self._discriminant(ridge_scores, penalty)
            # Its logits are steep, and costly when wrong, so it must win clearly.
            return mixed if mixed.loss < _CLEAR_WIN * best.loss else best
        return best

    def solve(self, features: np.ndarray, gram: np.ndarray, tuning: Tuning) -> list[np.ndarray]:
        """The kernel and the bias of the logits, fitted to all samples."""
        path = _path(gram.copy(), self._targets, self._weight, tuning.penalty)
        dual = next(dual for steps, dual in path if steps == tuning.steps)
        if tuning.mixing is not None:
            dual = dual @ tuning.mixing
        dual = tuning.temperature * (dual - dual.mean(axis=1, keepdims=True))
        return [features.T @ dual, dual.sum(axis=0) + tuning.bias - tuning.bias.mean()]

    def _cross_validate(self, gram: np.ndarray, penalty: float) -> tuple[Tuning, np.ndarray]:
        """The best stop on the path at one penalty, and the held-out scores of the first stop."""
        paths = [_path(gram[a][:, a], self._targets[a], self._weight[a], penalty) for a, _ in self._folds]
        across = [gram[test][:, train] + 1 for train, test in self._folds]
        trials: list[Tuning] = []
        scores = []
        for stops in zip(*paths, strict=True):
            scores.append(
                np.concatenate([rows @ dual for rows, (_, dual) in zip(across, stops, strict=True)])
            )
            trial = self._judge(scores[-1], penalty, steps=stops[0][0])
            if trials and trial.loss > trials[-1].loss - WORTHWHILE:
                break
            trials.append(trial)
        return trials[-1], scores[0]

    def _discriminant(self, scores: np.ndarray, penalty: float) -> Tuning:
        """Linear discriminant analysis of held-out ridge `scores`: a flexible discriminant.

        Ridge alone masks the middle ones of ordered classes. Pairs would fill that gap, and a plain sum
        of two variables would pass for an interaction.
        """
        targets, weight = self._targets[self._held], self._weight[self._held]
        fold = np.repeat(np.arange(len(self._folds)), [len(test) for _, test in self._folds])

        def fit(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            members = targets[rows] * weight[rows, None]
            means = members.T @ scores[rows] / (members.sum(axis=0)[:, None] + 1e-9)
            within = np.cov((scores[rows] - targets[rows] @ means).T, aweights=weight[rows], ddof=0)
            within += (np.trace(within) / rows.sum() + 1e-9) * np.eye(len(within))
            mixing = np.linalg.solve(within, means.T)
            return mixing, -np.sum(mixing * means.T, axis=0) / 2

        fits = [fit(fold != k) for k in range(len(self._folds))]
        mixed = np.concatenate([scores[fold == k] @ mixing + shift for k, (mixing, shift) in enumerate(fits)])
        trial = self._judge(mixed, penalty, steps=1)
        mixing, shift = fit(fold >= 0)
        return trial._replace(bias=trial.bias + trial.temperature * shift, mixing=mixing.astype(np.float32))

    def _judge(self, scores: np.ndarray, penalty: float, steps: int) -> Tuning:
        targets = self._targets[self._held]
        loss, temperature, bias = calibrate(
            scores, targets, self._weight[self._held], self._prior, self._plenty
        )
        residuals = np.zeros_like(self._targets)
        residuals[self._held] = targets - softmax(temperature * scores + bias, axis=1)
        return Tuning(loss, penalty, steps, temperature, bias, residuals)


def _path(
    gram: np.ndarray, targets: np.ndarray, weight: np.ndarray, penalty: float
) -> Iterator[tuple[int, np.ndarray]]:
    """Dual weights after each of `_STEPS` accelerated steps, under Böhning's bound on the curvature.

    `gram` is overwritten.
    """
    ridge = (penalty / weight).astype(np.float32)
    gram += 1  # A constant feature, for the bias.
    gram[np.diag_indices_from(gram)] += ridge
    factor = cho_factor(gram if gram.flags.f_contiguous else gram.T, overwrite_a=True, check_finite=False)
    logits = np.zeros_like(targets) + _log_prior(targets, weight).astype(np.float32)
    dual = dual_speed = logit_speed = np.zeros_like(targets)
    for step in range(1, _STEPS[-1] + 1):
        momentum = (step - 1) / (step + 2)
        wanted = 2 * (targets - softmax(logits + momentum * logit_speed, axis=1))
        change = cho_solve(factor, wanted, check_finite=False)
        dual_speed = momentum * dual_speed + change
        logit_speed = momentum * logit_speed + wanted - ridge[:, None] * change
        dual, logits = dual + dual_speed, logits + logit_speed
        if step in _STEPS:
            yield step, dual


def _log_prior(targets: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return np.log(np.average(targets, axis=0, weights=weight) + 1e-9)
