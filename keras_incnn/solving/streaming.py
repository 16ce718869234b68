"""Letting all samples count when only a pilot of them fits in memory.

The pilot gives the curvature of the loss, and everything gives its gradient. That is a sum over recordings,
so it takes one pass, in bounded memory, on any number of workers (Jordan, Lee and Yang 2019).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from keras_incnn.bank.placing import chunks
from keras_incnn.data.validation import Series
from keras_incnn.solving.axes import Axes
from keras_incnn.solving.problem import Problem
from keras_incnn.solving.relevance import Fitter
from keras_incnn.solving.selection import Selection

_TASK_VALUES = 1 << 20


def with_all_samples(
    X: Series,
    features: Callable[[np.ndarray], dict[int, np.ndarray]],
    chosen: Selection,
    pilot: Problem,
    whole: Problem,
    n_jobs: int | None,
) -> tuple[Selection, np.ndarray]:
    """`chosen` fitted to all of `X`, and each sample's uncalibrated scores where it is held out.

    `features` gives the admitted columns' features for raw samples.
    """
    axes, head = chosen.axes, chosen.head
    light = replace(axes, scores=axes.scores[:, :0])
    size = max(min(_TASK_VALUES // (X.shape[1] * X.shape[2]), 8192), 1)
    parts = (np.arange(start, min(start + size, len(X))) for start in range(0, len(X), size))
    tasks = (
        delayed(_statistics)(
            np.asarray(X[rows[0] : rows[-1] + 1]),
            features,
            light,
            head.weights,
            head.bias,
            whole.take(rows, whole.weight[rows]),
        )
        for rows in parts
    )
    gradient, held_out = np.zeros(head.weights.shape), []
    for own, scores in Parallel(n_jobs, return_as="generator")(tasks):
        gradient += own
        held_out.append(scores)
    totals = np.array([whole.weight.sum(), *(whole.weight[train].sum() for train, _ in whole.folds)])
    gradient *= (pilot.training_weight.sum(axis=1) / totals)[:, None, None]
    pull = np.asarray(gradient, np.float32) - pilot.slopes(head.scores) @ axes.scores.T
    return replace(chosen, head=Fitter(axes, head, replace(pilot, pull=pull)).tune().head), np.concatenate(
        held_out
    )


def _statistics(
    x: np.ndarray, features: Any, axes: Axes, weights: np.ndarray, bias: np.ndarray, part: Problem
) -> Any:
    columns = axes.by_column()
    values = np.hstack(
        [
            np.vstack(
                [
                    axes.loading[own, : found[column].shape[1]] @ found[column].T
                    for column, own in columns.items()
                ]
            )
            for found in map(features, chunks(x))
        ]
    )
    scores = bias + weights @ values
    return part.slopes(scores) @ values.T, part.held_out(scores)
