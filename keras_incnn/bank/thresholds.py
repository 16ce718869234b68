"""Kernels, and ramps that rise where the training samples lie."""

from typing import Any

import numpy as np

from keras_incnn.bank.features import SUMMARIES
from keras_incnn.bank.summaries import NAMES

ENOUGH = 512
"""Values from which to place a threshold."""

PLANES = (("level", "slope"), ("level", "spread"))
"""The summaries that `fans` turn in."""

_SOFTNESS, _FAN_SOFTNESS = 0.5, 1.2  # A ramp's width, in spreads of its input.
_GOLDEN = 0.618


def spread_out(count: int, most: int) -> np.ndarray:
    """Up to `most` positions among `count`, evenly apart."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def quantiles(values: np.ndarray, levels: Any) -> np.ndarray:
    """Along the last axis and without NaN, which `np.nanquantile` does a row at a time. 0 if all are NaN."""
    last = np.maximum((~np.isnan(values)).sum(axis=-1, keepdims=True) - 1, 0)
    positions = np.rint(last * np.asarray(levels)).astype(int)
    return np.nan_to_num(np.take_along_axis(np.sort(values, axis=-1), positions, axis=-1))


def inverse(sizes: np.ndarray, least: float = 2e-5) -> np.ndarray:
    """One over each size, and 0 for one so small that it is only rounding."""
    return np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > least)


def usual(values: np.ndarray, level: Any = 0.5) -> np.ndarray:
    """Along the last axis: the quantile at `level`, and one over the spread."""
    levels = np.stack(np.broadcast_arrays(0, 0.13, level, 0.87, 1), axis=-1)
    least, low, middle, high, most = np.moveaxis(quantiles(values, levels), -1, 0)
    # The whole range serves where all but rare events are alike.
    return np.stack(
        [middle, inverse(np.where(high - low > 1e-4, (high - low) / 2.25, (most - least) / 4))], -1
    )


def plain_ramps(squashed: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """A kernel with a ramp across each summary's whole range, and then one between each two quantiles."""
    knots, kernels = quantiles(squashed, levels), []
    columns, count, _ = knots.shape
    for starts, ends in (knots[..., :1], knots[..., -1:]), (knots[..., :-1], knots[..., 1:]):
        gains = inverse(ends - starts, 1e-3)
        weights = (gains[:, None] * np.eye(count, dtype=np.float32)[:, :, None]).reshape(columns, count, -1)
        kernels.append(np.concatenate([weights, (-gains * starts).reshape(columns, 1, -1)], axis=1))
    return np.concatenate(kernels, axis=2)


def blends(squashed: np.ndarray, seen: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Ramps across three summaries at once, so that the effect of a level can depend on the spread."""
    # Those that come first are drawn most often, and "missing" never.
    waits = random.exponential(size=(count, SUMMARIES - 1)) * np.arange(1, SUMMARIES)
    directions = np.zeros((count, SUMMARIES), np.float32)
    sizes = random.normal(size=(count, 3)) * [1, 1, 0.6]
    np.put_along_axis(directions, np.argsort(waits, axis=1)[:, :3], sizes, axis=1)
    return _behind_ramps(directions, squashed, seen, _scattered(count, random))


def fans(squashed: np.ndarray, seen: np.ndarray, count: int) -> np.ndarray:
    """For each of `PLANES`, `count` wide ramps in all directions: any smooth function of the two."""
    angles = np.pi * (np.arange(count) + 0.5) / count
    directions = np.zeros((len(PLANES), count, SUMMARIES), np.float32)
    for fan, plane in zip(directions, PLANES, strict=True):
        fan[:, [NAMES.index(name) for name in plane]] = np.c_[np.cos(angles), np.sin(angles)]
    levels = 0.12 + 0.76 * (np.arange(len(PLANES) * count) * _GOLDEN % 1)  # Neighbours lie far apart.
    return _behind_ramps(directions.reshape(-1, SUMMARIES), squashed, seen, levels, _FAN_SOFTNESS)


def filters(taps: np.ndarray, counted: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """A stage's kernel for the inputs `taps (variables, width, positions)`."""
    width = taps.shape[1]
    if width > 3:
        return _behind_ramps(_random_kernels(width, count, random), taps, counted, _scattered(count, random))
    # The value alone; or its change, its bend and its local mean. Each has several thresholds.
    signals = [[1]] if width == 1 else [[0, -1, 1], [1, -2, 1], [1, 1, 1], [-1, 0, 1]]
    even = (np.arange(count) // len(signals) + 0.5) / -(-count // len(signals))
    levels = (even + np.sin(np.pi / 2 * even) ** 2) / 2
    return _behind_ramps(np.resize(np.array(signals, np.float32), (count, width)), taps, counted, levels)


def _random_kernels(width: int, count: int, random: np.random.Generator) -> np.ndarray:
    """`(count, width)`. Some are short, and four in five ignore a variable's level."""
    support = np.abs(np.arange(width) - width // 2) <= random.integers(2, width, (count, 1))
    kernels = random.normal(size=(count, width)) * support
    level = support * kernels.sum(axis=1, keepdims=True) / support.sum(axis=1, keepdims=True)
    kernels -= level * (np.arange(count)[:, None] % 5 > 0)
    return (kernels / np.linalg.norm(kernels, axis=1, keepdims=True)).astype(np.float32)


def _scattered(count: int, random: np.random.Generator) -> np.ndarray:
    return random.permutation(np.linspace(0.12, 0.88, count))


def _behind_ramps(
    kernels: np.ndarray, inputs: np.ndarray, counted: np.ndarray, levels: Any, softness: float = _SOFTNESS
) -> np.ndarray:
    """`(columns, taps + 1, filters)`: each of `kernels`, with a ramp at its quantile of the `inputs`."""
    order = np.random.default_rng(0).permutation(inputs.shape[2])[: 16 * ENOUGH]
    # Those that count come first, so that a sparse variable still gives enough of them.
    few = order[np.argsort(~counted[:, order], axis=1, kind="stable")[:, :ENOUGH]][:, None]
    inputs, counted = (np.take_along_axis(array, few, axis=2) for array in (inputs, counted[:, None]))
    threshold, gain = np.moveaxis(usual(np.where(counted, kernels @ inputs, np.nan), levels), 2, 0)
    gain /= softness
    return np.concatenate([gain[:, None] * kernels.T, (0.5 - gain * threshold)[:, None]], axis=1)
