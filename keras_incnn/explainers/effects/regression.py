"""Choosing the one or two traits that account for a score, and fitting their curves.

One pass over the samples gives a Gram matrix for each fold of units. Every choice of traits and every
held-out fit is then a small solve.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from keras_incnn.data.traits import TRAITS
from keras_incnn.explainers.effects.candidates import Candidate
from keras_incnn.ridge import Folds, Ridge

# In samples. It only steadies a stretch of a curve that has next to none.
_RIDGE = 0.25
# In shares of the score's variance: what a step of complexity, and a second trait, must add to be named.
_COMPLEXITY_COST, _SECOND_TRAIT_COST = 0.02, 0.04
# Traits that explain less of a score than this, and twice their cost, are not named. Nor is a zigzag
# much of an account: time of peak makes one of any wave.
_LEAST_FIDELITY, _SWING_COST = 0.5, 0.1
# Two curves that partly cancel, as a level's and a minimum's can, would each tell a false story.
_MOST_CANCELLING = 0.1
_NONE = -1


class TraitFit(NamedTuple):
    """For each output, the two candidates that are named, and the weights of their ramps."""

    choices: np.ndarray
    """`(outputs, 2)`. The second is negative if one will do, and both are if none does."""
    fidelity: np.ndarray
    weights: np.ndarray
    """`(outputs, 2, ramps)`."""
    deviations: np.ndarray
    """`(outputs, 2, folds, ramps)`. The norm over folds of the curves of these is a 95% margin."""


def fit_traits(
    candidates: list[Candidate], scores: np.ndarray, bounds: np.ndarray, allowed: np.ndarray
) -> TraitFit:
    """Fit `scores (samples, outputs)`. The samples are in order of fold, and are cut at `bounds`.

    `allowed` is `(candidates, outputs)`. Two traits are tried only for the outputs that allow all.
    """
    scale = np.where(scores.std(axis=0) > 0, scores.std(axis=0), 1)
    scores = ((scores - scores.mean(axis=0)) / scale).astype(np.float32)
    blocks = [candidate.columns for candidate in candidates]
    # The last two are the intercept, and a column of zeros that pads a narrow trait or stands for none.
    design = np.concatenate([*blocks, np.outer([1, 0], np.ones(len(scores)))], dtype=np.float32)
    ends, ramps = np.cumsum([0, *map(len, blocks), 0]), np.arange(max(map(len, blocks)))
    columns = np.where(ramps < np.diff(ends)[:, None], ends[:-1, None] + ramps, _NONE)
    folds = Folds.of(design, scores.T, bounds)

    choices, cost = _choices(candidates)
    explained = _explained(columns[choices], folds, len(scores))
    allowed = allowed[choices[:, 0]] & ((choices[:, 1:] < 0) | allowed.all(axis=0))
    best = np.where(allowed, explained - cost[:, None], -np.inf).argmax(axis=0)
    choices = choices[best]
    index = np.c_[columns[choices].reshape(len(choices), -1), np.full(len(choices), len(design) - 2)]
    # Each output has a regression of its own: `(outputs, folds, ...)`.
    chosen = Folds(
        folds.grams[:, index[:, :, None], index[:, None]].swapaxes(0, 1),
        folds.moments[:, index, np.arange(len(index))[:, None], None].swapaxes(0, 1),
    )
    without, explained = chosen.held_out(_RIDGE)
    fidelity = (explained[:, 0] / len(scores)).clip(0, 1)
    weights = chosen.weights(_RIDGE)[:, :-1].reshape(len(choices), 2, -1)
    deviations = _jackknife(without[:, :, :-1].reshape(*without.shape[:2], 2, -1).swapaxes(1, 2))
    is_curve = np.array([len(candidate.knots) == 1 for candidate in candidates] + [False])
    needed = _LEAST_FIDELITY + 2 * cost[best] + _SWING_COST * _swings(weights * is_curve[choices, None])
    return TraitFit(
        np.where((fidelity >= needed)[:, None], choices, _NONE),
        fidelity,
        weights * scale[:, None, None],
        deviations * scale[:, None, None, None],
    )


def _swings(weights: np.ndarray) -> np.ndarray:
    """How many times the curves of each output travel their height beyond up and down once, at most 2."""
    height = np.ptp(np.cumulative_sum(weights, axis=2, include_initial=True), axis=2).sum(axis=1)
    return (np.abs(weights).sum(axis=(1, 2)) / height.clip(min=1e-12) - 2).clip(0, 2)


def _choices(candidates: list[Candidate]) -> tuple[np.ndarray, np.ndarray]:
    """Every one or two candidates that could be named, and what that costs."""
    names = [TRAITS[candidate.key].name for candidate in candidates]
    twos = [(a, b) for a, b in combinations(range(len(names)), 2) if names[a] != names[b]]
    choices = np.array([(one, _NONE) for one in range(len(names))] + twos)
    complexity = np.array([*(candidate.complexity for candidate in candidates), 0])
    return choices, _COMPLEXITY_COST * complexity[choices].sum(axis=1) + _SECOND_TRAIT_COST * (
        choices[:, 1] >= 0
    )


def _explained(columns: np.ndarray, folds: Folds, samples: int) -> np.ndarray:
    """`(choices, outputs)`: the share of the variance explained, by generalized cross-validation."""
    width, index = columns.shape[2], columns.reshape(len(columns), -1)
    gram = folds.grams.sum(axis=0)
    grams, moments = gram[index[:, :, None], index[:, None]], folds.moments.sum(axis=0)[index]
    weights = Ridge(grams, _RIDGE).weights(moments)
    explained = (weights * (moments + _RIDGE * weights)).sum(axis=1)
    shared = (weights[:, :width] * (grams[:, :width, width:] @ weights[:, width:])).sum(axis=1)
    spare = 1 - (gram.diagonal()[index] > 0).sum(axis=1, keepdims=True) / samples
    share = 1 - (1 - explained / samples) / spare.clip(min=0.01) ** 2
    return np.where(shared < -_MOST_CANCELLING * explained, -np.inf, share)


def _jackknife(without: np.ndarray) -> np.ndarray:
    """The `deviations` of weights that were fitted without each fold, `(..., folds, ramps)`."""
    folds = without.shape[-2]
    reach = stdtrit(folds - 1, 0.975) * (1 - 1 / folds) ** 0.5
    return (without - without.mean(axis=-2, keepdims=True)) * reach
