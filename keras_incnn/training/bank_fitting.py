"""Fit the default InCNN's filters and thresholds to data, in closed form."""

import numpy as np
from keras import ops
from scipy.linalg import eigh

from keras_incnn.layers.bank import (
    CEILING,
    DILATIONS,
    LEVEL_CHANNELS,
    LEVELS,
    SIGNALS,
    TAPS,
    FilterBank,
    plain_signals,
)
from keras_incnn.layers.bank_pooling import BLENDED, BankPooling
from keras_incnn.layers.pooling import WAVES

_PATCHES = 4096
_MIN_CLASS_PATCHES = 24
_NARROWEST = 5e-4  # In standard units. A steeper threshold would amplify float32 rounding.
_FARTHEST = 1000  # In standard units. A wilder reading would make the covariances singular.
_MIDDLE = TAPS // 2


def fit_filters(
    bank: FilterBank, X: np.ndarray, y: np.ndarray, residuals: np.ndarray | None, random: np.random.Generator
) -> None:
    """Fit the signals and all thresholds of `bank` to the standardized `X`.

    `residuals` are those of the model without pairs; they choose each pair's lag.
    """
    samples, steps = random.integers(len(X), size=_PATCHES), random.integers(X.shape[1], size=_PATCHES)
    padded = np.pad(X, [(0, 0), (0, 1), (0, 1)])
    X = padded.clip(-_FARTHEST, _FARTHEST, out=padded)[:, :-1, :-1]
    # The signals read the first dilation alone.
    patches = padded[samples[:, None, None], bank.tap_steps[steps, :1]][None]
    classes = [rows for label in np.unique(y) if (rows := y[samples] == label).sum() >= _MIN_CLASS_PATCHES]
    near = [patches[0, rows, 0] for rows in classes] or [patches[0, :, 0]]
    kernels = [
        _single_signals(near, *term)
        if len(term) == 1
        else _pair_signals(near, term, _best_lag(X, term, residuals))
        for term in bank.terms
    ]
    bank.signal_kernel.assign(np.array(kernels))
    levels = _level_ramps(ops.convert_to_numpy(bank.signal_responses(patches))[0])
    # The longer the series, the rarer the events that thresholds must be placed for.
    enough = slice(max(512, 4 * X.shape[1]))
    patches = padded[samples[enough, None, None], bank.tap_steps[steps[enough]]][None]
    shapes = _shape_ramps(ops.convert_to_numpy(bank.shape_responses(patches))[0], X.shape[1], random)
    middle, width = (np.concatenate(parts, axis=1) for parts in zip(levels, shapes, strict=True))
    gain = CEILING / np.maximum(width, _NARROWEST)
    bank.gain.assign(gain)
    bank.bias.assign(CEILING / 2 - gain * middle)


def fit_blends(pooling: BankPooling, pooled: np.ndarray) -> None:
    """Centre the distributions that the blends see, and bring each column's to unit size."""
    pooling.centre.assign(np.pad(pooled.mean(axis=0), [(0, 0), (0, pooling.blends)]))
    pooling.blend_gain.assign(
        1 / np.sqrt(pooled[:, :, BLENDED].var(axis=0).sum(axis=1, keepdims=True) + 1e-6)
    )


def feature_groups(bank: FilterBank, pooling: BankPooling) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each feature's weight before any label is seen, and the ways to group features by relevance.

    All have the shape `(columns, features)`. A grouping numbers its groups from 0.
    """
    shapes = DILATIONS * bank.filters
    sizes = [LEVEL_CHANNELS, *[shapes] * WAVES, pooling.blends]
    family = np.repeat(np.arange(len(sizes)), sizes)
    is_pair = np.array([len(term) - 1 for term in bank.terms])[:, None]
    # Single variables and pairs start with equal weight in all, and time profiles with less than means.
    prior = np.repeat(np.array([1, 1, 0.36, 0.16, 1]) / sizes, sizes) / np.bincount(is_pair[:, 0])[is_pair]
    # A pair's own variables are there for its blends: alone they would repeat the single columns.
    prior[:, BLENDED] *= 1 - is_pair
    signal = np.arange(LEVEL_CHANNELS) % SIGNALS
    dilation = np.tile(np.arange(shapes) // bank.filters, WAVES)
    source = np.r_[signal, SIGNALS + dilation, np.full(pooling.blends, SIGNALS + DILATIONS)]
    column = np.arange(bank.columns)[:, None]
    groupings = [column, family, 2 * source + is_pair * (source < SIGNALS)]
    return prior, [np.broadcast_to(grouping, prior.shape) for grouping in groupings]


def _precision(near: list[np.ndarray], taps: slice, variables: list[int]) -> np.ndarray:
    """The mean inverse covariance within classes: a relation counts even where other classes break it."""
    rows = [
        patches[:, taps][:, :, variables].transpose(0, 2, 1).reshape(len(patches), -1) for patches in near
    ]
    covariances = np.array([np.cov(values.T) for values in rows])
    return np.linalg.inv(covariances + 1e-6 * np.eye(rows[0].shape[1])).mean(axis=0)


def _single_signals(near: list[np.ndarray], variable: int) -> np.ndarray:
    """The plain signals, and what the three steps before do not predict."""
    kernel, past = plain_signals(pair=False), slice(_MIDDLE - 3, _MIDDLE + 1)
    surprise = _precision(near, past, [variable])[-1]
    kernel[0, past, 3] = surprise / np.linalg.norm(surprise)
    return kernel


def _pair_signals(near: list[np.ndarray], pair: tuple[int, ...], lag: int) -> np.ndarray:
    """The two variables; their steadiest and widest mixtures; their sum and difference at `lag`."""
    kernel = plain_signals(pair=True)
    kernel[:, :, 2:] = 0
    for signal, reach, rank in [(2, 0, 0), (3, 0, -1), (4, 1, 0)]:
        taps, size = slice(_MIDDLE - reach, _MIDDLE + reach + 1), 2 * reach + 1
        together = np.linalg.inv(_precision(near, taps, list(pair)))
        apart = together * np.kron(np.eye(2), np.ones((size, size)))
        mixture = eigh(together, apart)[1][:, rank]
        kernel[:, taps, signal] = mixture.reshape(2, size) / np.linalg.norm(mixture)
    kernel[0, _MIDDLE - lag // 2, 5:] = 0.5**0.5
    kernel[1, _MIDDLE - lag // 2 + lag, 5:] = [0.5**0.5, -(0.5**0.5)]
    return kernel


def _best_lag(X: np.ndarray, pair: tuple[int, ...], residuals: np.ndarray | None) -> int:
    """The lag, other than 0, at which the product of the two variables best follows `residuals`."""
    steps = X.shape[1]
    lags = [sign * lag for lag in range(1, min(TAPS, steps)) for sign in (1, -1)]
    if residuals is None or not lags:
        return 1
    first, second = (X[:, :, variable] - X[:, :, variable].mean(axis=0) for variable in pair)
    products = np.array(
        [
            np.vecdot(first[:, max(-k, 0) : steps - max(k, 0)], second[:, max(k, 0) : steps + min(k, 0)])
            for k in lags
        ]
    )
    products -= products.mean(axis=1, keepdims=True)
    return lags[np.argmax(np.square(products @ residuals).sum(axis=1) / (products.var(axis=1) + 1e-12))]


def _level_ramps(signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Middles and widths, `(columns, LEVEL_CHANNELS)`, of ramps that run from one quantile to the next."""
    edges = np.tile(np.linspace(0.02, 0.98, LEVELS + 1)[:, None], SIGNALS)
    # The second signal's levels fall between the first's, and reach the extremes.
    edges[:, 1] = np.r_[0, (edges[1:-1, 1] + edges[2:, 1]) / 2, 1]
    ranks = (edges * (len(signals) - 1)).round().astype(int)
    values = np.take_along_axis(np.sort(signals.transpose(1, 2, 0)), ranks.T[None], axis=2).transpose(0, 2, 1)
    low, high = (part.reshape(len(values), -1) for part in (values[:, :-1], values[:, 1:]))
    return (low + high) / 2, high - low


def _shape_ramps(
    responses: np.ndarray, steps: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """As `_level_ramps`, at random quantiles. Some lie in the tails, where they act like max pooling."""
    ordered = np.sort(responses.transpose(1, 2, 0))
    size = ordered.shape[:2]
    tail = np.where(
        random.random(size) < 0.2,
        (2.0 * steps) ** -random.uniform(0.5, 1, size),
        random.uniform(0, 0.5, size),
    )
    ranks = (np.abs(random.integers(2, size=size) - tail) * (len(responses) - 1)).round().astype(int)
    middle_range = ordered[:, :, len(responses) * 9 // 10] - ordered[:, :, len(responses) // 10]
    return np.take_along_axis(ordered, ranks[:, :, None], axis=2)[:, :, 0], 0.2 * middle_range
