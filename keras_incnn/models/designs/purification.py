"""Moving to each variable whatever a pair's column does that the variable could do alone.

A pair's score is regressed, over the training samples, on functions of one series at a time:

- the pair's own column with the partner held at its centre. If the column is a sum of two functions,
  these two reproduce it exactly, however many filters it has and however few samples there are;
- the variable's own column, which has learnt what matters about it alone;
- ramps of the variable's value and of its change, weighted over time by slow waves, under a ridge
  penalty. They take up what the variable says about its partner.

The fitted part goes to the variables and the pair keeps the rest, so no logit changes.

Two variables that nearly repeat each other can explain a small score only by two huge parts that cancel.
Each then keeps less of its own part and takes as much of its partner's, so that neither outranks the rest.
"""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from keras import ops

from keras_incnn.data.terms import Columns
from keras_incnn.layers.pooling import time_profiles
from keras_incnn.models.designs.base import Run, Terms
from keras_incnn.ridge import Ridge

_KNOT_LEVELS = (0, 0.03, 0.2, 0.5, 0.8, 0.97, 1)
_KNOT_ROWS = 8192
# Keeps a column that hardly varies from being blown up to fit noise.
_GAIN_PENALTY = 1e-4
_PENALTIES = np.logspace(-4, 4, 25)
# Cross-validation charges each degree of freedom this many samples. Overlapping windows are fewer
# than they seem, and a projection that overfits would hide a true interaction.
_SAMPLES_PER_DEGREE = 2.0
# The difference of a pair's two moved parts is at most this many times the pair's score, in spread.
_MOST_CANCELLING = 2.0


class Sided(Terms, Protocol):
    """Columns whose pairs can also be scored on one side: with the partner held at its centre."""

    @property
    def waves(self) -> int: ...

    @property
    def terms(self) -> list[Columns]: ...

    def side_scores(self, x: Any, kernel: Any) -> Any: ...

    def side_cells(self, x: Any, kernel: Any, output: Any) -> Any: ...


class PurifiedTerms:
    """The `Terms` of `columns`, purified by the arrays that `fit_projection` returns.

    What those mean is part of the file format.
    """

    def __init__(self, columns: Sided, stored: Mapping[str, np.ndarray]) -> None:
        self._columns, self._stored, self._sides = columns, stored, _sides(columns)

    def scores(self, x: Any, kernel: Any) -> Any:
        return self.purify(*_measure(self._columns, x, kernel, self._stored["knots"]))

    def purify(self, scores: Any, side_scores: Any, summaries: Any) -> Any:
        """`scores`, from what `_measure` gives."""
        ramps = ops.einsum("nwsk,cwsk->ncs", summaries, self._stored["ramp_weights"])
        return self._move(scores, side_scores, ramps)

    def cells(self, x: Any, kernel: Any, output: Any) -> Any:
        by_wave = ops.take(self._stored["ramp_weights"], output, axis=0)
        _, waves, sides, knots = by_wave.shape
        profiles = time_profiles(x.shape[1], waves)
        by_step = ops.matmul(profiles.T, ops.reshape(by_wave, (-1, waves, sides * knots)))
        ramps = ops.take(_ramps(x, self._stored["knots"]), self._sides, axis=2)
        ramps *= ops.reshape(by_step, (-1, *ramps.shape[1:]))
        cells, sides = self._columns.cells(x, kernel, output), self._columns.side_cells(x, kernel, output)
        return self._move(cells, sides, ops.sum(ramps, axis=-1))

    def _move(self, terms: Any, sides: Any, ramps: Any) -> Any:
        side_gains, own_gains = self._stored["gains"]
        moved = ramps + side_gains * sides + own_gains * ops.take(terms, self._sides, axis=2)
        return terms + ops.matmul(moved, self._transfer())

    def _transfer(self) -> np.ndarray:
        """`(sides, terms)`: a side's part leaves its pair for its variable, but for what is `crossed`."""
        terms, pairs = np.eye(len(self._columns.terms), dtype="float32"), len(self._sides) // 2
        own, partner = terms[self._sides], terms[np.roll(self._sides, pairs)]
        crossed = np.tile(self._stored["crossed"], 2)[:, None]
        return own + crossed * (partner - own) - np.tile(terms[-pairs:], (2, 1))


def fit_projection(
    columns: Sided, X: np.ndarray, kernel: Any, run: Run
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The arrays that `PurifiedTerms` needs, which hold no sample, and the purified scores of `X`."""
    few = X[:: 1 + len(X) * X.shape[1] // _KNOT_ROWS]
    signals = np.stack([few, np.diff(few, axis=1, prepend=few[:, :1])], axis=-1)
    knots = np.moveaxis(np.quantile(signals, _KNOT_LEVELS, axis=(0, 1)), 0, -1).astype("float32")
    scores, side_scores, summaries = measured = run(lambda x: _measure(columns, x, kernel, knots))
    pairs, waves = _sides(columns).reshape(2, -1).T, summaries.shape[1]

    gains = np.empty((2, pairs.size), "float32")
    weights = np.empty((scores.shape[1], *summaries.shape[1:]), "float32")
    crossed = np.empty(len(pairs), "float32")
    # Faster waves are penalized more: most models pool over time.
    prior = (1 + np.arange(waves))[:, None, None] ** -0.5
    for k, pair in enumerate(pairs):
        sides = [k, len(pairs) + k]
        free = np.concatenate([side_scores[:, :, sides], scores[:, :, pair]], axis=2)
        basis = (summaries[:, :, sides] * prior).reshape(len(X), -1)
        score = scores[:, :, X.shape[2] + k]
        gain, weight = _project(score, free, basis)
        gains[:, sides] = gain.reshape(2, 2)
        weights[:, :, sides] = weight.T.reshape(len(weights), waves, 2, -1) * prior
        ramps = np.einsum(
            "nwsk,cwsk,s->nc", summaries[:, :, sides], weights[:, :, sides], [1, -1], optimize=True
        )
        crossed[k] = _crossed(score, ramps + free @ (gain * [1, -1, 1, -1]))
    stored = {"knots": knots, "gains": gains, "crossed": crossed, "ramp_weights": weights}
    return stored, ops.convert_to_numpy(PurifiedTerms(columns, stored).purify(*measured))


def _project(scores: np.ndarray, free: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit `scores (n, classes)` by `free (n, classes, k) @ gains + basis (n, d) @ weights`.

    The weights are penalized as strongly as generalized cross-validation asks.
    """
    targets = np.concatenate([scores[..., None], free], axis=-1, dtype=float)
    targets, basis = targets - targets.mean(axis=0), basis - basis.mean(axis=0)
    gram, moments = basis.T @ basis, np.tensordot(basis.T, targets, 1)
    penalties = _PENALTIES[:, None] * (gram.diagonal().mean() or 1)
    weights = Ridge(gram, penalties).weights(moments.reshape(len(gram), -1))
    # From here on the classes are more rows, and the columns are the score and the free features.
    rows, moments = (each.reshape(-1, targets.shape[2]) for each in (targets, moments))
    weights, total = weights.reshape(-1, *moments.shape), rows.T @ rows
    # What ridge regression leaves of the targets, for each penalty: the gains minimize it.
    left = total - moments.T @ weights
    damping = _GAIN_PENALTY * (total[0, 0] or 1) * np.eye(free.shape[2])
    gains = np.linalg.solve(left[:, 1:, 1:] + damping, left[:, 1:, :1])[..., 0]
    mix = np.column_stack([np.ones(len(gains)), -gains])
    squares = left - penalties[..., None] * (weights.mT @ weights)
    error = np.einsum("pi,pij,pj->p", mix, squares, mix).clip(min=0)
    spectrum = np.linalg.eigvalsh(gram)
    spare = 1 - _SAMPLES_PER_DEGREE * (spectrum / (spectrum + penalties)).sum(axis=1) / (len(basis) - 1)
    best = np.argmin(np.where(spare > 0, error / spare**2, np.inf))
    return gains[best], (weights[best] @ mix[best]).reshape(len(gram), -1)


def _crossed(score: np.ndarray, difference: np.ndarray) -> float:
    """The share of each moved part that goes to the partner, given the `difference` of the two parts."""
    allowed, found = _MOST_CANCELLING * score.var(axis=0).sum() ** 0.5, difference.var(axis=0).sum() ** 0.5
    return (1 - allowed / found) / 2 if found > allowed else 0.0


def _sides(columns: Sided) -> np.ndarray:
    """The variables that are first in their pair, and then those that are second."""
    return np.array([term for term in columns.terms if len(term) == 2], "int32").T.ravel()


def _measure(columns: Sided, x: Any, kernel: Any, knots: np.ndarray) -> tuple[Any, Any, Any]:
    """The columns' scores, the sides' scores, and the sides' ramps as `(samples, waves, sides, ramps)`."""
    profiles = time_profiles(x.shape[1], min(x.shape[1], columns.waves))
    summaries = ops.take(ops.einsum("ntvk,wt->nwvk", _ramps(x, knots), profiles), _sides(columns), axis=2)
    return columns.scores(x, kernel), columns.side_scores(x, kernel), summaries


def _ramps(x: Any, knots: np.ndarray) -> Any:
    """`(samples, time, variables, ramps)`, each rising from 0 to 1 between two knots.

    They are bounded, so a sample far outside the training range cannot make the projection explode.
    """
    change = x - ops.concatenate([x[:, :1], x[:, :-1]], axis=1)
    widths = np.diff(knots)
    slopes = np.divide(1, widths, out=np.zeros_like(widths), where=widths > 1e-30)
    ramps = ops.clip((ops.stack([x, change], axis=-1)[..., None] - knots[..., :-1]) * slopes, 0, 1)
    return ops.reshape(ramps, (-1, *x.shape[1:], widths[0].size))
