"""A calibrated linear head on more features than samples, tuned by cross-validation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

Folds = list[tuple[np.ndarray, np.ndarray]]

_STEPS = (1, 4, 12, 32, 80)
_PENALTY_FACTOR = 6
_PENALTIES = (0.003, 4000)  # Below this range a float32 Cholesky factor is not safe.
_WORTHWHILE = 0.003  # Nats a sample.


class Head(NamedTuple):
    """Logits are `features @ kernel + bias`. `loss` and `residuals` are of held-out samples."""

    kernel: np.ndarray
    bias: np.ndarray
    loss: float
    residuals: np.ndarray


class _Trial(NamedTuple):
    loss: float
    penalty: float
    steps: int
    temperature: float
    bias: np.ndarray
    residuals: np.ndarray


def fit_head(
    features: np.ndarray, targets: np.ndarray, weight: np.ndarray, folds: Folds, penalty: float
) -> Head:
    """Fit centred `features`, of about unit length, to one-hot `targets`.

    The first step is ridge regression. Each further step fits a ridge to the logistic residuals, so the
    path leads from least squares to logistic regression. `folds` choose where to stop, the penalty (the
    search starts at `penalty`), and the temperature that makes the probabilities honest.
    """
    gram = features @ features.T + 1
    if folds:
        best = _search(gram, targets, weight, folds, penalty)
    else:
        # Nothing can be held out, so nothing justifies more confidence than the ridge's own.
        best = _Trial(np.inf, penalty, 1, 1, _log_prior(targets, weight), np.zeros_like(targets))
    dual = next(dual for steps, dual in _path(gram, targets, weight, best.penalty) if steps == best.steps)
    dual = best.temperature * (dual - dual.mean(axis=1, keepdims=True))
    bias = dual.sum(axis=0) + best.bias - best.bias.mean()
    return Head(features.T @ dual, bias, best.loss, best.residuals)


def _search(
    gram: np.ndarray, targets: np.ndarray, weight: np.ndarray, folds: Folds, penalty: float
) -> _Trial:
    best = _cross_validate(gram, targets, weight, folds, penalty)
    for factor in (_PENALTY_FACTOR, 1 / _PENALTY_FACTOR):
        while _PENALTIES[0] <= best.penalty * factor <= _PENALTIES[1]:
            trial = _cross_validate(gram, targets, weight, folds, best.penalty * factor)
            if trial.loss > best.loss - _WORTHWHILE:
                break
            best = trial
        if best.penalty != penalty:
            break
    return best


def _cross_validate(
    gram: np.ndarray, targets: np.ndarray, weight: np.ndarray, folds: Folds, penalty: float
) -> _Trial:
    """The best stop on the path at one penalty."""
    paths = [_path(gram[train][:, train], targets[train], weight[train], penalty) for train, _ in folds]
    across = [gram[test][:, train] for train, test in folds]
    held = np.concatenate([test for _, test in folds])
    trials: list[_Trial] = []
    for stops in zip(*paths, strict=True):
        scores = np.concatenate([block @ dual for block, (_, dual) in zip(across, stops, strict=True)])
        loss, temperature, bias = _calibrate(scores, targets[held], weight[held], _log_prior(targets, weight))
        if trials and loss > trials[-1].loss - _WORTHWHILE:
            break
        residuals = np.zeros_like(targets)
        residuals[held] = targets[held] - softmax(temperature * scores + bias, axis=1)
        trials.append(_Trial(loss, penalty, stops[0][0], temperature, bias, residuals))
    return trials[-1]


def _path(
    gram: np.ndarray, targets: np.ndarray, weight: np.ndarray, penalty: float
) -> Iterator[tuple[int, np.ndarray]]:
    """Dual weights after each of `_STEPS` accelerated steps, under Böhning's bound on the curvature."""
    ridge = (penalty / weight).astype(np.float32)
    system = gram.copy()
    system[np.diag_indices_from(system)] += ridge
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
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


def _calibrate(
    scores: np.ndarray, targets: np.ndarray, weight: np.ndarray, prior: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """The log loss, temperature and class biases that suit held-out `scores` best."""
    samples, classes = targets.shape
    # Platt's soft targets: n samples without a mistake justify odds of about n to 1, not certainty.
    doubt = 1 / (samples + 2)
    soft = (targets * (1 - doubt) + doubt / classes) * (weight / weight.mean())[:, None]
    mass = soft.sum(axis=1, keepdims=True)
    scores = scores - scores.mean(axis=1, keepdims=True)
    size = float(scores.std()) + 1e-6

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        shifts = parameters[1:]
        log_p = log_softmax(parameters[0] / size * scores + prior + shifts, axis=1)
        slope = mass * np.exp(log_p) - soft
        gradient = np.r_[np.sum(slope * scores) / size, slope.sum(axis=0) + shifts]
        return (shifts @ shifts / 2 - np.sum(soft * log_p)) / samples, gradient / samples

    bounds = [(0, None), *[(None, None)] * classes]
    found = minimize(objective, np.eye(classes + 1)[0], jac=True, bounds=bounds, options={"ftol": 1e-6})
    return float(found.fun), float(found.x[0] / size), prior + found.x[1:]
