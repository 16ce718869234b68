"""Training on windows whose levels are shifted as much as one recording differs from the next.

From a few long recordings a model learns each one's exact levels, which the next recording does not share.
"""

from collections.abc import Sequence

import numpy as np

from keras_incnn.training.solver import Problem, Solution, solve_singles

_MIN_WINDOWS = 10  # A recording, on average.
_UNSHIFTED = 0.25


def solve_singles_across_recordings(
    problem: Problem, scaling: Sequence[np.ndarray]
) -> tuple[Problem, Solution]:
    """The first phase on `problem` or on its shifted copy, whichever held-out recordings prefer."""
    plain = solve_singles(problem, scaling)
    if problem.groups is None or not problem.folds:
        return problem, plain
    deviations = level_deviations(problem.X, problem.targets.argmax(axis=1), problem.groups)
    if not 0 < len(deviations) <= len(problem.X) / _MIN_WINDOWS:
        return problem, plain
    random = np.random.default_rng(problem.seed)
    shifts = random.standard_normal((len(problem.X), len(deviations))) @ deviations / len(deviations) ** 0.5
    real = random.random(len(problem.X)) < _UNSHIFTED
    shifts[real] = 0
    X = np.clip(problem.X + shifts[:, None], problem.X.min(axis=(0, 1)), problem.X.max(axis=(0, 1)))
    shifted = problem._replace(X=X.astype(np.float32))

    def loss_on_real_windows(solution: Solution) -> float:
        truth = 1 - np.sum(solution.tuning.residuals * problem.targets, axis=1)
        return -np.sum(real * problem.weight * np.log(truth + 1e-6))

    candidates = [(problem, plain), (shifted, solve_singles(shifted, scaling))]
    return min(candidates, key=lambda candidate: loss_on_real_windows(candidate[1]))


def level_deviations(X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How far each recording's mean lies from its class's, for the classes that have several."""
    levels, deviations = X.mean(axis=1, dtype=float), [np.empty((0, X.shape[2]))]
    for label in np.unique(y):
        recording = np.unique(groups[y == label], return_inverse=True)[1]
        if (count := recording.max() + 1) > 1:
            sums = np.array([np.bincount(recording, column) for column in levels[y == label].T])
            means = (sums / np.bincount(recording)).T
            deviations.append((means - means.mean(axis=0)) * (count / (count - 1)) ** 0.5)
    return np.concatenate(deviations)
