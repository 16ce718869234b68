"""Each sensor against what the operating conditions of its row lead one to expect.

The expectation blends linear models, each at home around one operating point. Distinct modes get points
of their own, and a smooth load gets a row of them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_incnn.bank.arrays import Weights, anywhere, as_float, product
from keras_incnn.bank.familiar import fences, sampled_rows
from keras_incnn.data.validation import Series
from keras_incnn.ridge import Folds

POINTS = 24
_SAMPLED_ROWS = 16_384
_CLUSTERED_ROWS = 2048
_REACH = 3.5  # Of an operating point, in typical distances of a row from the nearest one.
_NARROWEST = 0.03  # The least reach, in spreads of the conditions.
_BLOCKS = 5
_PENALTIES = 10.0 ** np.arange(-9, 2)  # For each row.
_EXPLAINED = 1e-4  # A sensor of which less than this share of the spread is left says nothing of its own.
_PRIOR_ROWS = 30


def unadapted(variables: int, conditions: int) -> dict[str, np.ndarray]:
    """The weights that change nothing."""
    zeros = {
        "centre": (conditions, 1),
        "scale": (conditions, 1),
        "points": (conditions, POINTS, 1),
        "sharpness": (),
        "level": (variables, 1),
        "models": (variables, (1 + conditions) * POINTS),
        "typical": (variables, POINTS),  # What is expected around each point.
        "spread": (variables, 1),  # Of what is left.
    }
    weights = {name: np.zeros(shape, np.float32) for name, shape in zeros.items()}
    ends = {"lowest": -np.inf, "highest": np.inf}
    weights |= {name: np.full((conditions, 1), end, np.float32) for name, end in ends.items()}
    return weights | {"gains": np.ones((variables, POINTS), np.float32)}


def adjust(xp: Any, x: Any, weights: Weights, conditions: Sequence[int]) -> Any:
    """The float32 samples `x`, each sensor less its expected value. The `conditions` stay as they are.

    Where a row lacks a condition, a sensor is NaN unless the other conditions tell what to expect of it.
    """
    variables = x.shape[-1]
    rows = xp.transpose(xp.reshape(x, (-1, variables)))
    given = xp.stack([rows[position] for position in conditions])
    seen = (given >= weights["lowest"]) & (given <= weights["highest"])
    standard = (xp.where(seen, given, 0.0) - weights["centre"]) * weights["scale"]
    nearness, features = _features(xp, standard, as_float(xp, seen), weights)
    expected = product(xp, weights["models"], features)
    present = known = ~xp.isnan(rows)
    if anywhere(xp, ~seen):
        # The other conditions suffice for a sensor that is alike at all the points which they allow.
        typical, complete = weights["typical"], xp.all(seen, axis=0)
        mean, square = product(xp, typical, nearness), product(xp, xp.square(typical), nearness)
        known = present & (complete | (square - xp.square(mean) <= xp.square(weights["spread"])))
        expected = xp.where(complete, expected, mean)
    left = xp.where(present, rows, 0.0) - weights["level"] - expected
    left = left * product(xp, weights["gains"], nearness)
    is_condition = np.isin(np.arange(variables), conditions)[:, None]
    adjusted = xp.transpose(xp.where(is_condition, rows, xp.where(known, left, np.nan)))
    return xp.reshape(adjusted, (-1, *x.shape[1:]))


def restore(x: np.ndarray, weights: Weights, conditions: Sequence[int]) -> np.ndarray:
    """The raw samples that `adjust` turns into `x`. Under given conditions, it is a line for each sensor."""
    is_condition, level = np.isin(np.arange(x.shape[-1]), conditions), weights["level"][:, 0].astype(float)
    plain = {**weights, "gains": np.ones_like(weights["gains"])}
    expected = level - adjust(np, np.where(is_condition, x, level), plain, conditions)
    gain = adjust(np, np.where(is_condition, x, expected + 1), weights, conditions)
    return np.where(is_condition, x, expected + x / np.where(gain == 0, np.inf, gain))


def fit(X: Series, conditions: Sequence[int]) -> dict[str, np.ndarray]:
    """The weights for the training samples `X`, whose variables at the positions `conditions` are such."""
    rows = sampled_rows(X, _SAMPLED_ROWS)
    floor, ceiling = fences(rows)
    rows = np.where((rows < floor) | (rows > ceiling), np.nan, rows).T.astype(float)
    rows = rows[:, ~np.isnan(rows[list(conditions)]).any(axis=0)]
    if not rows.size:
        raise ValueError(
            "No row has a value for all of the `conditions`, so nothing can be expected of the sensors. "
            "Declare fewer conditions, or bring them to the same times."
        )
    given = rows[list(conditions)]
    weights = unadapted(len(rows), len(conditions))
    spread = given.std(axis=1, keepdims=True)
    varies = np.ptp(given, axis=1, keepdims=True) > 0
    weights["centre"][:] = given.mean(axis=1, keepdims=True)
    weights["scale"][:] = varies / np.where(varies, spread, 1)
    standard = (given - weights["centre"]) * weights["scale"]
    points, reach = _operating_points(standard.T)
    weights["points"][:] = points.T[:, :, None]
    weights["sharpness"][...] = 0.5 / reach**2
    # A placeholder is no condition to extrapolate to.
    weights["lowest"][:, 0], weights["highest"][:, 0] = floor[list(conditions)], ceiling[list(conditions)]
    nearness, features = _features(np, standard, np.ones_like(standard), weights)
    _fit_sensors(rows, standard, nearness, features, weights)
    return weights


def _features(xp: Any, standard: Any, seen: Any, weights: Weights) -> tuple[Any, Any]:
    """How much each row belongs to each point, `(points, rows)`, and what the points' models multiply."""
    offsets = (standard[:, None, :] - weights["points"]) * seen[:, None, :]
    distance = xp.sum(xp.square(offsets), axis=0) * weights["sharpness"]
    # The limit keeps clear of subnormal numbers, which are slow.
    nearness = xp.exp(xp.maximum(xp.min(distance, axis=0) - distance, -40.0))
    nearness = nearness / xp.sum(nearness, axis=0)
    return nearness, xp.concatenate([nearness, *(offsets[i] * nearness for i in range(standard.shape[0]))])


def _operating_points(standard: np.ndarray) -> tuple[np.ndarray, float]:
    """`(points, conditions)` that cover the rows `standard`, and how far each one reaches."""
    from sklearn.cluster import KMeans

    distinct = np.unique(standard.round(3), axis=0)
    distinct = distinct[np.random.default_rng(0).permutation(len(distinct))[:_CLUSTERED_ROWS]]
    found = KMeans(min(POINTS, len(distinct)), n_init=1, max_iter=20, random_state=0).fit(distinct)
    reach = max(_REACH * np.sqrt(found.inertia_ / distinct.size), _NARROWEST)
    return np.resize(found.cluster_centers_, (POINTS, standard.shape[1])), reach


def _fit_sensors(
    rows: np.ndarray, standard: np.ndarray, nearness: np.ndarray, features: np.ndarray, weights: Weights
) -> None:
    """Fill in each sensor's models: one plane, and at each point a penalised departure from it."""
    conditions, width = len(standard), len(features)
    design = np.vstack([features, np.ones(rows.shape[1]), standard])
    penalised = np.r_[np.ones(width), np.zeros(1 + conditions)]
    # The plane, written as a model at each point.
    plane = np.zeros((width, 1 + conditions))
    plane[:POINTS] = np.c_[np.ones(POINTS), weights["points"][:, :, 0].T]
    plane[POINTS:, 1:] = np.repeat(np.eye(conditions), POINTS, axis=0)
    patterns: dict[bytes, list[int]] = {}
    for variable, present in enumerate(~np.isnan(rows)):
        if present.any():
            patterns.setdefault(present.tobytes(), []).append(variable)
    for sensors in patterns.values():
        present = ~np.isnan(rows[sensors[0]])
        values, basis = rows[sensors][:, present], design[:, present]
        weights["level"][sensors] = values.mean(axis=1, keepdims=True)
        values = values - weights["level"][sensors]
        solved = _ridge(basis, values, penalised)
        weights["models"][sensors] = solved[:, :width] + solved[:, width:] @ plane.T
        expected = solved @ basis
        squares = (values - expected) ** 2
        variance = squares.mean(axis=1, keepdims=True)
        near = nearness[:, present]
        local = (squares @ near.T + _PRIOR_ROWS * variance) / (near.sum(axis=1) + _PRIOR_ROWS)
        own = variance >= _EXPLAINED**2 * values.var(axis=1, keepdims=True)
        ratio = np.divide(variance, local, out=np.ones_like(local), where=local > 0)
        weights["gains"][sensors] = own * np.sqrt(ratio)
        weights["spread"][sensors] = np.where(own, np.sqrt(variance), np.inf)
        weights["typical"][sensors] = expected @ near.T / near.sum(axis=1)


def _ridge(basis: np.ndarray, values: np.ndarray, penalised: np.ndarray) -> np.ndarray:
    """`(sensors, features)`, each sensor at the penalty that held-out blocks of time prefer."""
    rows = basis.shape[1]
    blocks = Folds.of(basis, values, np.arange(_BLOCKS + 1) * rows // _BLOCKS)
    penalties = rows * (_PENALTIES[:, None] * penalised + 1e-12)
    return blocks.weights(penalties)[blocks.held_out(penalties)[1].argmax(axis=0), :, np.arange(len(values))]
