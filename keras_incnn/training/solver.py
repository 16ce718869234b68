"""Fit the default InCNN directly, in the paper's two phases: single variables, then pairs."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from keras_incnn.layers import FilterBank
from keras_incnn.models.incnn import InCNN
from keras_incnn.training.bank_fitting import feature_groups, fit_blends, fit_filters
from keras_incnn.training.inference import BatchRunner
from keras_incnn.training.linear_head import WORTHWHILE, Folds, LinearHead, Tuning
from keras_incnn.training.relevance import weigh_features
from keras_incnn.training.screening import rank_pairs

BANK_PAIRS = 48
"""The most pairs that the default network is fitted with, unless the user names them."""

_RELEVANCE_SAMPLES = 2500
_PAIRS_MUST_GAIN = 0.01  # Nats a held-out sample.
_PRUNING_SAMPLES = 300  # With fewer, the folds flatter the strongest pairs and do not miss the others.
_TIGHT = 0.7


class Problem(NamedTuple):
    """Samples that fit in memory, in raw units, with one-hot targets."""

    X: np.ndarray
    targets: np.ndarray
    weight: np.ndarray
    folds: Folds
    seed: int
    groups: np.ndarray | None = None


class Solution(NamedTuple):
    model: InCNN
    tuning: Tuning


def solve_singles(problem: Problem, scaling: Sequence[np.ndarray]) -> Solution:
    """The first phase. `scaling` holds the weights of an adapted `Scaling` layer."""
    return _solve(problem, scaling, (), None, prune=False)


def screen_pairs(problem: Problem, singles: Solution, limit: int = BANK_PAIRS) -> list[tuple[int, ...]]:
    """All pairs or, of more than `limit`, those most likely to explain what `singles` leaves."""
    pairs: list[tuple[int, ...]] = list(combinations(range(problem.X.shape[2]), 2))
    if len(pairs) <= limit:
        return pairs
    X = _standardized(singles.model, problem.X)
    ranked = rank_pairs(X, singles.tuning.residuals, problem.seed)[0]
    # Half the places at most: a slight break in a tight relation is too faint for the ranking to see.
    tight = _tight_pairs(X, problem.targets.argmax(axis=1))[: limit // 2]
    return list(dict.fromkeys(map(tuple, np.r_[tight, ranked[:limit]].tolist())))[:limit]


def solve_pairs(problem: Problem, singles: Solution, pairs: Sequence[Sequence[int]] | None) -> InCNN:
    """The second phase: fit everything again with pairs, and keep them only if held-out samples gain.

    The `pairs` that a user names keep their columns in any case; with `None` they are screened.
    """
    if not problem.folds:  # Nothing can be held out, so no pair can show a gain.
        return singles.model if pairs is None else _with_pairs(singles.model, pairs)
    candidates = screen_pairs(problem, singles) if pairs is None else pairs
    if not candidates:
        return singles.model
    scaling = singles.model.get_layer("scaling").get_weights()
    prune = pairs is None and len(problem.X) >= _PRUNING_SAMPLES
    both = _solve(problem, scaling, candidates, singles.tuning, prune)
    if both.tuning.loss < singles.tuning.loss - _PAIRS_MUST_GAIN:
        return both.model
    return singles.model if pairs is None else _with_pairs(singles.model, pairs)


def solve_head(model: Any, problem: Problem) -> None:
    """Fit the last layer of `model` to a new task. The filters stay; a bank's features are weighed anew."""
    if isinstance(model.layers[2], FilterBank):
        _solve_output(model, problem, prune=False)
        return
    features = BatchRunner(model.design.features, problem.X.shape[1:], model)(problem.X)
    centre = features.mean(axis=0)
    features -= centre
    size = np.linalg.norm(features) / np.sqrt(len(features)) or 1
    features /= size
    head, gram = LinearHead(problem.targets, problem.weight, problem.folds), features @ features.T
    kernel, bias = head.solve(features, gram, head.tune(gram, penalty=0.1))
    model.get_layer("logits").set_weights([kernel / size, bias - centre @ kernel / size])


def _solve(
    problem: Problem,
    scaling: Sequence[np.ndarray],
    pairs: Sequence[Sequence[int]],
    before: Tuning | None,
    prune: bool,
) -> Solution:
    model = InCNN(problem.X.shape[1:], problem.targets.shape[1], pairs=pairs, seed=problem.seed)
    model.get_layer("scaling").set_weights(scaling)
    X, y = _standardized(model, problem.X), problem.targets.argmax(axis=1)
    residuals, mixing = (before.residuals, before.mixing) if before else (None, None)
    fit_filters(model.get_layer("columns"), X, y, residuals, np.random.default_rng(problem.seed))
    return _solve_output(model, problem, prune, mixing)


def _solve_output(model: InCNN, problem: Problem, prune: bool, mixing: np.ndarray | None = None) -> Solution:
    """Scale the bank's features by their relevance, and fit the last layer."""
    features = _standard_features(model, _standardized(model, problem.X))
    shares, penalty = _relevance(model, features, problem, mixing)
    scale = model.get_layer("features").scale
    scale.assign(scale * np.sqrt(shares, dtype=np.float32))
    features *= np.sqrt(shares, dtype=np.float32)

    head, gram = LinearHead(problem.targets, problem.weight, problem.folds), _gram(features)
    tuning = head.tune(gram, penalty)
    singles = problem.X.shape[2]
    kept = singles + np.argsort(-shares[singles:].sum(axis=1))
    # The weaker half of the pairs goes, again and again, until held-out samples would miss it.
    least = tuning.loss
    while prune and len(kept) > 1:
        stronger, weaker = np.array_split(kept, 2)
        smaller = gram - _gram(features[:, weaker])
        trial = head.tune(smaller, tuning.penalty, search=False)
        if trial.loss > (least := min(least, tuning.loss)) + WORTHWHILE:
            break
        kept, gram, tuning, features[:, weaker] = stronger, smaller, trial, 0
    model.get_layer("logits").set_weights(head.solve(features.reshape(len(features), -1), gram, tuning))
    return Solution(_with_pairs(model, [model.terms[column] for column in kept]) if prune else model, tuning)


def _relevance(
    model: InCNN, features: np.ndarray, problem: Problem, mixing: np.ndarray | None
) -> tuple[np.ndarray, float]:
    prior, groupings = feature_groups(model.get_layer("columns"), model.get_layer("features"))
    random = np.random.default_rng(problem.seed)
    rows, y = random.permutation(len(features))[:_RELEVANCE_SAMPLES], problem.targets.argmax(axis=1)
    rows = np.union1d(rows, np.flatnonzero(~np.isin(y, y[rows])))  # The draw can miss a rare class.
    targets, weight = problem.targets[rows], problem.weight[rows]
    root = np.sqrt(weight[:, None] / weight.mean(), dtype=np.float32)
    targets = (targets - np.average(targets, axis=0, weights=weight).astype(np.float32)) * root
    if mixing is not None:
        # Along the first phase's discriminant, a pair gains nothing by unmasking the middle classes.
        mixing = mixing - mixing.mean(axis=1, keepdims=True)
        mixing -= mixing.mean(axis=0)
        targets = targets @ (2 * mixing / np.linalg.norm(mixing))
    shares, penalty = weigh_features(
        features[rows].reshape(len(rows), -1) * root,
        targets,
        prior.ravel(),
        [grouping.ravel() for grouping in groupings],
        random,
    )
    return shares.reshape(prior.shape), penalty


def _gram(features: np.ndarray) -> np.ndarray:
    flat = features.reshape(len(features), -1)
    return flat @ flat.T


def _tight_pairs(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The pairs that move together within the typical class, closest first."""
    first, second = np.triu_indices(X.shape[2], 1)
    classes = np.flatnonzero(np.bincount(y) * X.shape[1] > 1)  # A single row has no correlations.
    with np.errstate(all="ignore"):
        within = [np.corrcoef(X[y == c].reshape(-1, X.shape[2]).T)[first, second] for c in classes]
    closeness = np.median(np.abs(np.nan_to_num(within or [np.zeros(len(first))])), axis=0)
    order = np.argsort(-closeness)[: np.sum(closeness > _TIGHT)]
    return np.stack([first[order], second[order]], axis=1)


def _standardized(model: InCNN, X: np.ndarray) -> np.ndarray:
    return ops.convert_to_numpy(model.get_layer("scaling")(X))


def _standard_features(model: InCNN, standardized: np.ndarray) -> np.ndarray:
    """Make the model's features of zero mean and unit variance on these samples, and return them."""
    bank, pooling = model.get_layer("columns"), model.get_layer("features")
    pooled = BatchRunner(lambda x: pooling.pool(bank(x)), standardized.shape[1:], model)(standardized)
    fit_blends(pooling, pooled)
    pooling.scale.assign(ops.ones(pooling.scale.shape))
    features = BatchRunner(pooling.finish, pooled.shape[1:], model)(pooled)
    centre = features.mean(axis=0)
    features -= centre
    spread = np.sqrt(np.einsum("ncf,ncf->cf", features, features) / len(features))
    # A feature that hardly varies here must not explode on new samples.
    scale = np.where(spread > 1e-5, 1 / (spread + 0.02 * spread.mean(axis=1, keepdims=True) + 1e-4), 0)
    features *= scale
    pooling.centre.assign(pooling.centre + centre)
    pooling.scale.assign(scale)
    return features


def _with_pairs(model: InCNN, pairs: Sequence[Sequence[int]]) -> InCNN:
    """A copy of `model` with just these pairs. Those that are new add nothing to the score."""
    copy = InCNN(**{**model.get_config(), "pairs": pairs})
    position = {term: column for column, term in enumerate(model.terms)}
    new, old = np.array([(c, position[term]) for c, term in enumerate(copy.terms) if term in position]).T
    for source, target in zip(model.weights[:-2], copy.weights[:-2], strict=True):
        value = source.numpy()
        if source.shape != target.shape:
            value = target.numpy()
            value[new] = source.numpy()[old]
        target.assign(value)
    solved = model.last_layer().kernel.numpy().reshape(len(model.terms), model.design.widths[0], -1)
    kernel = np.zeros((len(copy.terms), *solved.shape[1:]), np.float32)
    kernel[new] = solved[old]
    copy.get_layer("logits").set_weights(
        [kernel.reshape(-1, kernel.shape[2]), model.get_layer("logits").bias]
    )
    return copy
