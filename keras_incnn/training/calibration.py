"""From held-out scores to probabilities that mean what they say."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax


def calibrate(
    scores: np.ndarray, targets: np.ndarray, weight: np.ndarray, prior: np.ndarray, plenty: bool
) -> tuple[float, float, np.ndarray]:
    """The log loss, temperature and class biases that suit held-out `scores` best.

    Only `plenty` of samples can show that some classes are never confused.
    """
    samples, classes = targets.shape
    # Platt's soft targets: n samples without a mistake justify odds of about n to 1, not certainty.
    runner_up = np.eye(classes)[np.where(targets, -np.inf, scores).argmax(axis=1)]
    doubted = (targets + runner_up) / 2 if plenty else 1 / classes
    soft = (targets + (doubted - targets) / (samples + 2)) * (weight / weight.mean())[:, None]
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
