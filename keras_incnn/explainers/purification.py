"""Moving to each variable whatever a pair's column does that the variable could do alone.

A pair's score is regressed, over the training samples, on functions of one series at a time:

- the pair's own column with the partner held at its centre. If the column is a sum of two functions,
  these two reproduce it exactly, however many filters it has and however few samples there are;
- ramps of the variable's value and of its change, weighted over time by slow waves, under a ridge
  penalty. They take up what the variable says about its partner.

The fitted part goes to the variables and the pair keeps the rest, so no logit changes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from keras import ops

from keras_incnn.layers.pooling import time_profiles
from keras_incnn.models.incnn import InCNN
from keras_incnn.training.inference import BatchRunner

_KNOT_LEVELS = (0, 0.03, 0.2, 0.5, 0.8, 0.97, 1)
_KNOT_ROWS = 8192
_WAVES = 8
# Keeps a held column that hardly varies from being blown up to fit noise.
_GAIN_PENALTY = 1e-4
_PENALTIES = np.logspace(-4, 4, 25)
# Cross-validation charges each degree of freedom this many samples. Overlapping windows are fewer
# than they seem, and a projection that overfits would hide a true interaction.
_SAMPLES_PER_DEGREE = 2.0


class PurifiedTerms:
    """An InCNN's class-centred logits as a sum of purified terms, in `keras.ops`.

    `stored` holds the arrays that `fit_projection` returns.
    """

    def __init__(self, model: InCNN, stored: Mapping[str, np.ndarray]) -> None:
        self.model, self._stored = model, stored
        pairs = _pairs(model)
        # A side is one variable of one pair: all the first variables, then all the second.
        self._sides = pairs.T.ravel()
        columns = np.eye(len(model.terms), dtype="float32")
        self._transfer = columns[self._sides] - np.tile(columns[model.input_shape[2] :], (2, 1))

    def scores(self, x: Any) -> Any:
        """`(samples, classes, terms)`: what each term adds to each logit."""
        scores = _column_scores(self.model, x)
        if not len(self._sides):
            return scores
        summaries = ops.take(_summaries(x, self._stored["knots"]), self._sides, axis=1)
        moved = ops.einsum("nswk,cwsk->ncs", summaries, self._stored["ramp_weights"])
        moved += self._stored["gains"] * _held_scores(self.model, x)
        return scores + ops.matmul(moved, self._transfer)

    def maps(self, x: Any, target: Any) -> Any:
        """`(samples, time, terms)`: the scores for one class a sample, spread over time."""
        weights = ops.take(ops.transpose(_centred_weights(self.model), (2, 0, 1)), target, axis=0)
        maps = self.model.spread_over_time(x, weights)
        if not len(self._sides):
            return maps
        pair_weights = weights[:, x.shape[2] :]
        held = [self.model.spread_over_time(x, pair_weights, only=side) for side in (0, 1)]
        by_wave = ops.take(self._stored["ramp_weights"], target, axis=0)
        by_step = ops.einsum("nwsk,wt->ntsk", by_wave, _waves(x.shape[1]))
        ramps = ops.take(_ramps(x, self._stored["knots"]), self._sides, axis=2)
        moved = ops.sum(ramps * by_step, axis=-1) + self._stored["gains"] * ops.concatenate(held, axis=2)
        return maps + ops.matmul(moved, self._transfer)


def fit_projection(model: InCNN, X: np.ndarray) -> dict[str, np.ndarray]:
    """The arrays that `PurifiedTerms` needs, learned from the samples `X` and holding none of them."""
    pairs = _pairs(model)
    if not len(pairs):
        return {}
    few = X[:: 1 + len(X) * X.shape[1] // _KNOT_ROWS]
    signals = np.stack([few, np.diff(few, axis=1, prepend=few[:, :1])], axis=-1)
    knots = np.moveaxis(np.quantile(signals, _KNOT_LEVELS, axis=(0, 1)), 0, -1).astype("float32")

    def measure(x: Any) -> tuple[Any, ...]:
        return _column_scores(model, x)[:, :, X.shape[2] :], _held_scores(model, x), _summaries(x, knots)

    scores, held, summaries = BatchRunner(measure, X.shape[1:])(X)
    samples, classes, _ = scores.shape
    held = held.reshape(samples, classes, 2, len(pairs))
    # Faster waves are penalized more: most models pool over time.
    prior = (1 + np.arange(summaries.shape[2]))[:, None] ** -0.5
    gains, weights = zip(
        *(
            _project(scores[..., k], held[..., k], (summaries[:, pair] * prior).reshape(samples, -1))
            for k, pair in enumerate(pairs)
        ),
        strict=True,
    )
    by_side = np.reshape(weights, (len(pairs), 2, *summaries.shape[2:], classes)) * prior[..., None]
    by_class = by_side.transpose(4, 2, 1, 0, 3).reshape(classes, len(prior), 2 * len(pairs), -1)
    return {
        "knots": knots,
        "gains": np.transpose(gains).ravel().astype("float32"),
        "ramp_weights": by_class.astype("float32"),
    }


def _project(scores: np.ndarray, held: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit `scores (n, classes)` by `held (n, classes, 2) @ gains + basis (n, d) @ weights`.

    The weights are penalized as strongly as generalized cross-validation asks.
    """
    targets = np.concatenate([scores[..., None], held], axis=-1, dtype=float)
    targets, basis = targets - targets.mean(axis=0), basis - basis.mean(axis=0)
    spectrum, directions = np.linalg.eigh(basis.T @ basis)
    spectrum = spectrum.clip(min=0)
    along = np.tensordot(directions.T, np.tensordot(basis.T, targets, 1), 1)
    products = along.transpose(0, 2, 1) @ along
    total = targets.reshape(-1, 3).T @ targets.reshape(-1, 3)

    penalties = _PENALTIES[:, None] * (spectrum.mean() or 1)
    inverse = 1 / (spectrum + penalties)
    # What ridge regression leaves of the three targets, for each penalty: the gains minimize it.
    left = total - np.tensordot(inverse, products, 1)
    damping = _GAIN_PENALTY * (total[0, 0] or 1) * np.eye(2)
    gains = np.linalg.solve(left[:, 1:, 1:] + damping, left[:, 1:, :1])[..., 0]
    mix = np.column_stack([np.ones(len(gains)), -gains])
    squares = left - np.tensordot(penalties * inverse**2, products, 1)
    error = np.einsum("pi,pij,pj->p", mix, squares, mix).clip(min=0)
    spare = 1 - _SAMPLES_PER_DEGREE * (spectrum * inverse).sum(axis=1) / (len(basis) - 1)
    best = np.argmin(np.where(spare > 0, error / spare**2, np.inf))
    return gains[best], directions @ (inverse[best, :, None] * (along @ mix[best]))


def _pairs(model: InCNN) -> np.ndarray:
    return np.array(model.terms[model.input_shape[2] :], "int32").reshape(-1, 2)


def _centred_weights(model: InCNN) -> Any:
    return model.head_weights - ops.mean(model.head_weights, axis=-1, keepdims=True)


def _column_scores(model: InCNN, x: Any) -> Any:
    return ops.einsum("nkf,kfc->nck", model.column_features(x), _centred_weights(model))


def _held_scores(model: InCNN, x: Any) -> Any:
    """`(samples, classes, sides)`: each pair's score when it sees only that side."""
    weights = _centred_weights(model)[x.shape[2] :]
    held = [ops.einsum("nkf,kfc->nck", model.column_features(x, only=side), weights) for side in (0, 1)]
    return ops.concatenate(held, axis=2)


def _ramps(x: Any, knots: np.ndarray) -> Any:
    """`(samples, time, variables, ramps)`, each rising from 0 to 1 between two knots.

    They are bounded, so a sample far outside the training range cannot make the projection explode.
    """
    change = x - ops.concatenate([x[:, :1], x[:, :-1]], axis=1)
    widths = np.diff(knots)
    slopes = np.divide(1, widths, out=np.zeros_like(widths), where=widths > 1e-30)
    ramps = ops.clip((ops.stack([x, change], axis=-1)[..., None] - knots[..., :-1]) * slopes, 0, 1)
    return ops.reshape(ramps, (-1, *x.shape[1:], widths[0].size))


def _summaries(x: Any, knots: np.ndarray) -> Any:
    return ops.einsum("ntvk,wt->nvwk", _ramps(x, knots), _waves(x.shape[1]))


def _waves(steps: int) -> np.ndarray:
    return time_profiles(steps, min(steps, _WAVES))
