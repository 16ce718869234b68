"""Importances for any estimator, by giving a sample the series of other samples.

They score variables only. On the scale of probabilities even a plain sum looks like an interaction,
so a share for a pair would mislead.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from keras_incnn.bank.conditions import adjust, restore
from keras_incnn.explainers.protocol import Estimator

_ROUNDING = 1e-6


def shapley_effects(
    estimator: Estimator, X: np.ndarray, y: np.ndarray, repeats: int, seed: int
) -> np.ndarray:
    """`(samples, variables)`: each variable's Shapley value for getting `y` right, in `repeats` draws.

    Another sample turns into this one, a variable at a time in random order, and each variable gets the
    rise that it brings. Unlike shuffling, this shares the credit among variables that say the same.
    """
    generator, (X, outputs) = np.random.default_rng(seed), _for_their_conditions(estimator, X)
    samples, _, variables = X.shape
    start = X[np.concatenate([_donors(samples, generator) for _ in range(repeats)])]
    end, truth = np.tile(X, (repeats, 1, 1)), np.tile(y, repeats)
    turns = generator.permuted(np.tile(np.arange(variables), (len(end), 1)), axis=1)
    path = [
        estimator.target_.credit(truth, outputs(np.where(turns[:, None] < turn, end, start)))
        for turn in range(variables + 1)
    ]
    rises = np.take_along_axis(np.diff(np.transpose(path), axis=1), turns, axis=1)
    return _without_rounding(rises.reshape(repeats, samples, variables).mean(axis=0))


def permutation_effects(
    estimator: Estimator, X: np.ndarray, y: np.ndarray, repeats: int, seed: int
) -> np.ndarray:
    """`(samples, variables)`: the rise in the error when a variable's series comes from another sample."""
    generator, (X, outputs) = np.random.default_rng(seed), _for_their_conditions(estimator, X)

    def error(series: np.ndarray) -> np.ndarray:
        return estimator.target_.error(y, outputs(series))

    effects = np.zeros((len(X), X.shape[2]))
    shuffled = X.copy()
    for variable in range(X.shape[2]):
        for _ in range(repeats):
            shuffled[:, :, variable] = X[_donors(len(X), generator), :, variable]
            effects[:, variable] += error(shuffled)
        shuffled[:, :, variable] = X[:, :, variable]
    return _without_rounding(effects / repeats - error(X)[:, None])


def _for_their_conditions(estimator: Any, X: np.ndarray) -> tuple[np.ndarray, Callable]:
    """What to swap, and the outputs for it. A raw reading from other conditions would be a broken sensor."""
    if not (positions := getattr(estimator.model_, "conditions", ())):
        return X, estimator.outputs
    known = estimator.model_.design.conditions.arrays(), positions
    return adjust(np, X, *known), lambda x: estimator.outputs(restore(x, *known).astype(np.float32))


def _without_rounding(effects: np.ndarray) -> np.ndarray:
    """Where no variable helps, rounding alone would give the whole share to one that the model ignores."""
    return np.where(np.abs(effects) < _ROUNDING, 0, effects)


def _donors(samples: int, generator: np.random.Generator) -> np.ndarray:
    """A random permutation that gives no sample itself."""
    order = generator.permutation(samples)
    return np.roll(order, 1)[np.argsort(order)]
