"""Importances for any classifier, by giving a sample the series of other samples.

They score variables only. On the scale of probabilities even a plain sum looks like an interaction,
so a share for a pair would mislead.
"""

import numpy as np

from keras_incnn.explainers.protocol import Classifier

_ROUNDING = 1e-6


def shapley_effects(clf: Classifier, X: np.ndarray, y: np.ndarray, repeats: int, seed: int) -> np.ndarray:
    """`(samples, variables)`: each variable's Shapley value for the probability of `y`, in `repeats` draws.

    Another sample turns into this one, a variable at a time in random order, and each variable gets the
    rise that it brings. Unlike shuffling, this shares the credit among variables that say the same.
    """
    generator = np.random.default_rng(seed)
    samples, _, variables = X.shape
    start = X[np.concatenate([_donors(samples, generator) for _ in range(repeats)])]
    end, classes = np.tile(X, (repeats, 1, 1)), np.tile(y, repeats)
    turns = generator.permuted(np.tile(np.arange(variables), (len(end), 1)), axis=1)
    path = [
        _probabilities(clf, np.where(turns[:, None] < turn, end, start))[np.arange(len(end)), classes]
        for turn in range(variables + 1)
    ]
    rises = np.take_along_axis(np.diff(np.transpose(path), axis=1), turns, axis=1)
    return _without_rounding(rises.reshape(repeats, samples, variables).mean(axis=0))


def permutation_effects(clf: Classifier, X: np.ndarray, y: np.ndarray, repeats: int, seed: int) -> np.ndarray:
    """`(samples, variables)`: the rise in Brier score when a variable's series comes from another sample."""
    generator = np.random.default_rng(seed)
    truth = np.eye(len(clf.classes_))[y]

    def brier(series: np.ndarray) -> np.ndarray:
        return np.square(_probabilities(clf, series) - truth).sum(axis=1)

    effects = np.zeros((len(X), X.shape[2]))
    shuffled = X.copy()
    for variable in range(X.shape[2]):
        for _ in range(repeats):
            shuffled[:, :, variable] = X[_donors(len(X), generator), :, variable]
            effects[:, variable] += brier(shuffled)
        shuffled[:, :, variable] = X[:, :, variable]
    return _without_rounding(effects / repeats - brier(X)[:, None])


def _without_rounding(effects: np.ndarray) -> np.ndarray:
    """Where no variable helps, rounding alone would give the whole share to one that the model ignores."""
    return np.where(np.abs(effects) < _ROUNDING, 0, effects)


def _probabilities(clf: Classifier, X: np.ndarray) -> np.ndarray:
    """The classifier's probabilities; from a head that has none, 1 for the class that it predicts."""
    if hasattr(clf, "predict_proba"):
        return clf.predict_proba(X)
    return np.eye(len(clf.classes_))[clf.class_index(clf.predict(X))]


def _donors(samples: int, generator: np.random.Generator) -> np.ndarray:
    """A random permutation that gives no sample itself."""
    order = generator.permutation(samples)
    return np.roll(order, 1)[np.argsort(order)]
