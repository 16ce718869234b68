"""Letting all samples count when only a pilot of them fits in memory.

The pilot gives the curvature of the loss, and everything gives its gradient. That is a sum over recordings,
so a pass takes bounded memory, on any number of workers (Jordan, Lee and Yang 2019).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from keras_incnn.bank.placing import chunks
from keras_incnn.data.validation import Series
from keras_incnn.solving.axes import Axes
from keras_incnn.solving.head import Head
from keras_incnn.solving.problem import Problem
from keras_incnn.solving.relevance import Fitter
from keras_incnn.solving.selection import Selection

type Features = Callable[[np.ndarray], dict[int, np.ndarray]]
"""The admitted columns' features for raw samples."""

_TASK_VALUES, _TASK_SAMPLES = 1 << 20, 8192
_MOST_PASSES = 4
_LOOSER = 2.0
_WORTH_A_PASS = 0.002  # Of the held-out loss.


def with_all_samples(
    X: Series, features: Features, chosen: Selection, pilot: Problem, whole: Problem, n_jobs: int | None
) -> tuple[Selection, np.ndarray]:
    """`chosen` fitted to all of `X`, and each sample's uncalibrated scores where it is held out."""
    axes, head, least = chosen.axes, chosen.head, np.inf
    totals = np.array([whole.weight.sum(), *(whole.weight[train].sum() for train, _ in whole.folds)])
    share = (pilot.training_weight.sum(axis=1) / totals)[:, None, None]
    for _ in range(_MOST_PASSES):
        gradient, scores = _one_pass(X, features, axes, head, whole, n_jobs)
        loss = whole.testing_weight @ whole.target.loss(whole.y, head.calibrated(scores, pilot))
        if loss <= least:
            best = replace(chosen, head=head), scores
        if loss > least * (1 - _WORTH_A_PASS):
            break
        # Only the pilot's share of the prior stays. A looser one at the present weights steadies the step.
        prior = np.divide(head.weights, head.variance, out=np.zeros_like(gradient), where=head.variance > 0)
        pull = share * (gradient + prior) - pilot.slopes(head.scores) @ axes.scores.T - prior / _LOOSER
        start, problem = (
            replace(head, variance=_LOOSER * head.variance),
            replace(pilot, pull=pull.astype(np.float32)),
        )
        head, least = replace(Fitter(axes, start, problem).head, variance=head.variance), loss
    return best


def _one_pass(
    X: Series, features: Features, axes: Axes, head: Head, whole: Problem, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient of each fit's loss in its weights, and the held-out scores."""
    size = max(min(_TASK_VALUES // (X.shape[1] * X.shape[2]), _TASK_SAMPLES), 1)
    shared = features, replace(axes, scores=axes.scores[:, :0]), head.weights, head.bias
    parts = (np.arange(start, min(start + size, len(X))) for start in range(0, len(X), size))
    tasks = (
        delayed(_statistics)(np.asarray(X[rows]), whole.take(rows, whole.weight[rows]), *shared)
        for rows in parts
    )
    gradient, held_out = np.zeros(head.weights.shape), []
    for own, scores in Parallel(n_jobs, return_as="generator")(tasks):
        gradient += own
        held_out.append(scores)
    return gradient, np.concatenate(held_out)


def _statistics(x: np.ndarray, part: Problem, features: Features, axes: Axes, weights: Any, bias: Any) -> Any:
    columns = axes.by_column().items()

    def along_axes(found: dict[int, np.ndarray]) -> np.ndarray:
        return np.vstack([axes.loading[own, : found[c].shape[1]] @ found[c].T for c, own in columns])

    values = np.hstack([along_axes(features(chunk)) for chunk in chunks(x)])
    scores = bias + weights @ values
    return part.slopes(scores) @ values.T, part.held_out(scores)
