"""Fixed features of one variable, of a pair and of a triple.

Samples are on the last axis throughout this package: a block of features is `(features, samples)`.
The features of a pair or triple are products of centred responses, one from each variable. Where
the variables are independent, no sum of functions of single variables is correlated with them.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, rfft
from scipy.ndimage import uniform_filter1d

from keras_incnn.interactions.likelihood import Projection
from keras_incnn.solving.screening import lags, normal_scores, summaries

_SEGMENTS = 12
_KNOTS = np.array([-1.5, -0.9, -0.3, 0.3, 0.9, 1.5], np.float32)
_KERNEL_SIZE, _WHOLE_KERNEL_SIZE = 5, 12
_SHRINKAGE = 0.1
_CROSSING_LEVELS = np.linspace(-1, 3, 161)
# The order of two events turns on one step in many, so a time's effect may be far steeper than others.
_STEEPNESS = 10


class Products(NamedTuple):
    """Features of a term, and each one's share of the prior belief: simple shapes get more."""

    features: np.ndarray
    prior: np.ndarray


class Variable:
    """One variable's series, `(samples, time)`, and what the filters see of it.

    Attributes:
        responses: `(6, time, samples)`: the value, its size, two thresholds, its change and that one's size.
        raw: `(time, samples)`: the values in standard units. Most else is made from their ranks.
        summaries: `(7, samples)`: level, spread, size of the level, roughness, extremes and trend.
        motifs: `(up to 12, samples)`: how lopsided and how large its slopes and bends are, at three scales.
        present: the samples that have at least half as many values as is usual.
        gaps: the share of missing values and whether a sample is `present`; empty if none is missing.
        core: the features that may have large effects, which every test removes fully.
        detail: finer ones, which every test removes as far as the samples allow.
        pool: those two, followed by many more, for the additive model to choose from.
    """

    def __init__(self, series: np.ndarray) -> None:
        count = (~np.isnan(series)).sum(axis=1)
        self.present = 2 * count >= (np.median(count[count > 0]) if count.any() else 1)
        self.gaps = standardized(np.stack([count, self.present], dtype=np.float32))[
            : 2 * np.isnan(series).any()
        ]
        series = _filled(series)
        score = np.ascontiguousarray(normal_scores(series).T)
        centred = series.T - series.mean(dtype=np.float64)
        raw = np.ascontiguousarray(centred / (centred.std() or 1), dtype=np.float32)
        change = np.diff(score, axis=0, prepend=score[:1])
        beyond = score - score.clip(-1, 1)
        self.responses = np.concatenate(
            [_orthonormal(score, abs(score), beyond, abs(beyond)), _orthonormal(change, abs(change))]
        )
        self.summaries = _summaries(score)
        self.motifs = _motifs(score)
        self.raw, self._score = raw, score
        core = [raw.mean(0), (raw**2).mean(0), (score**2).mean(0), *self.responses.mean(1), *self.summaries]
        detail = [
            pair_features(self, self).features,
            _hinges(score).mean(1),
            _hinges(self.summaries[:2]),
            segments(self.responses[:2], _SEGMENTS),
            _summaries(raw),
            self.motifs,
        ]
        coarse = standardized(segments(score, _SEGMENTS))
        first, second = np.triu_indices(len(coarse), 1)
        extra = [
            _hinges(self.summaries[2:]),
            self.motifs**2,
            _hinges(coarse),
            coarse[first] * coarse[second],
            segments(np.stack([raw, score**2, abs(score), *_hinges(score)]), 3),
            segments(np.stack([raw, score, score**2]), 2),
            segments(raw, 4 * _SEGMENTS),
            segments(np.sort(raw, axis=0), _SEGMENTS),
            segments(abs(rfft(score, axis=0)), 2 * _SEGMENTS),
            (raw**3).mean(0),
        ]
        core_rows, detail_rows = _rows([*core, self.gaps]), _rows(detail)
        self.pool = standardized(np.concatenate([core_rows, detail_rows, _rows(extra)]))
        self.core, self.detail = np.split(self.pool, np.cumsum([len(core_rows), len(detail_rows)]))[:2]

    @cached_property
    def patches(self) -> list[np.ndarray]:
        """What learned filters see: nearly white `(kernel, positions, samples)`, at ever coarser scales."""
        series = self.responses[0]
        views = [
            np.concatenate([self.summaries, self.motifs])[:, None],
            segments(series, _WHOLE_KERNEL_SIZE)[:, None],
        ]
        while len(series) > _KERNEL_SIZE:
            views.append(sliding_window_view(series, _KERNEL_SIZE, axis=0).transpose(2, 0, 1))
            series = segments(series, len(series) // 4)
        return [whitened(view, _SHRINKAGE) for view in views]

    def timings(self) -> np.ndarray:
        """When the series, its change and its running means peak; whether and when it passes each level."""
        raw, score = self.raw, self._score
        change = np.diff(raw, axis=0, prepend=raw[:1])
        smooth = [
            uniform_filter1d(raw, width, axis=0, mode="constant") for width in (3, max(5, len(raw) // 8))
        ]
        times = [
            side.argmax(0) for signal in (raw, change, *smooth) for side in (signal, -signal, abs(signal))
        ]
        for side in (score, -score, score[::-1], -score[::-1]):
            highest = np.maximum.accumulate(side)
            for level in _CROSSING_LEVELS:
                steps = (highest <= level).sum(0)
                times += [steps, steps % len(raw)]  # One that never passes may count as last or as first.
        return _STEEPNESS * standardized(np.stack(times, dtype=np.float32))


def outline(series: np.ndarray) -> np.ndarray:
    """A few features of one variable's series, `(samples, time)`: cheap enough for any number of them."""
    score = normal_scores(_filled(series)).T
    return np.concatenate([_summaries(score), _motifs(score), standardized(segments(score, 4))])


def mimic_features(a: Variable, b: Variable) -> np.ndarray:
    """The pair's features with `b` replaced by its best guess from `a`: functions of `a` alone.

    Where the two are correlated, these are the part of the pair's features that is no interaction.
    """
    count, steps, samples = a.responses.shape
    shifts = [shift for lag in lags(steps) for shift in (lag, -lag)]
    shift = max(shifts, key=lambda s: abs(np.vdot(_shifted(a.responses[0], s), b.responses[0])))
    levels = np.broadcast_to(a.responses.mean(axis=1, keepdims=True), a.responses.shape)
    known = np.concatenate([a.responses, _shifted(a.responses, shift), levels]).reshape(3 * count, -1)
    guess = copy(b)
    guess.responses = _regress(b.responses.reshape(count, -1), known).reshape(count, steps, samples)
    guess.raw = _regress(b.raw.reshape(1, -1), np.concatenate([a.raw.reshape(1, -1), known])).reshape(
        steps, -1
    )
    guess.summaries = _regress(b.summaries, a.core)
    guess.motifs = _regress(b.motifs, np.concatenate([a.core, a.motifs]))
    return pair_features(a, guess).features


def term_features(variables: Sequence[Variable]) -> Products:
    """The fixed features of a pair or a triple."""
    return pair_features(*variables) if len(variables) == 2 else _triple_features(*variables)


def pair_features(a: Variable, b: Variable) -> Products:
    """Products at one step, at lags, in parts of the window, of summaries and motifs; gap and synchrony."""
    steps = a.responses.shape[1]
    first, second = a.responses[:2], b.responses[:2]
    lagged = [_pooled(first[:, lag:], second[:, : steps - lag]) for lag in lags(steps)[1:]]
    plain = np.stack([a.raw.mean(0) * b.raw.mean(0), (a.raw * b.raw).mean(0), a.raw[-1] * b.raw[-1]])
    if a is b:
        same_step = _pooled(a.responses, a.responses)[np.triu_indices(len(a.responses))]
        summaries = (a.summaries[:, None] * a.summaries)[np.triu_indices(len(a.summaries))]
        return _families(same_step, summaries, plain, *lagged)
    lagged += [_pooled(first[:, : steps - lag], second[:, lag:]) for lag in lags(steps)[1:]]
    both = first[:, None] * second
    families = [
        _pooled(a.responses, b.responses),
        a.summaries[:, None] * b.summaries,
        plain,
        segments(both, 3),
        segments(both, _SEGMENTS),
        np.concatenate([_gaps(first[0], second[0]), _synchrony(first[0], second[0])]),
    ]
    if lagged:
        families += [np.stack(lagged, axis=2), a.motifs[:, None] * b.motifs]
    return _families(*families)


def _triple_features(a: Variable, b: Variable, c: Variable) -> Products:
    steps = a.responses.shape[1]
    shifts = [shift for shift in product(range(min(4, steps)), repeat=3) if min(shift) == 0]
    lagged = [
        np.einsum(
            "tn,tn,tn->n",
            *(
                v.responses[0, lag : steps - max(shift) + lag]
                for v, lag in zip((a, b, c), shift, strict=True)
            ),
        )
        for shift in shifts
    ]
    together = a.responses[:2, None, None] * b.responses[:2, None] * c.responses[:2]
    summaries = a.summaries[:3, None, None] * b.summaries[:3, None] * c.summaries[:3]
    return _families(together.mean(3), summaries, segments(together[0, 0, 0], 3), np.array(lagged))


def segments(series: np.ndarray, count: int) -> np.ndarray:
    """Means over at most `count` equal parts of the time axis, which is the last but one."""
    parts = np.array_split(series, min(count, series.shape[-2]), axis=-2)
    return np.stack([part.mean(axis=-2) for part in parts], axis=-2)


def standardized(features: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1 over the samples. What is constant but for rounding stays near 0."""
    centred = features - features.mean(axis=-1, keepdims=True)
    centred /= np.sqrt(np.einsum("...n,...n->...", centred, centred) / centred.shape[-1] + 1e-6)[..., None]
    return centred


def whitened(features: np.ndarray, shrinkage: float) -> np.ndarray:
    """Uncorrelated mixtures of centred features, of variance 1 but where it was under `shrinkage`."""
    flat = features.reshape(len(features), -1)
    variances, axes = np.linalg.eigh(flat @ flat.T / flat.shape[1])
    return ((axes / np.sqrt(variances + shrinkage * variances.mean() + 1e-6)).T @ flat).reshape(
        features.shape
    )


def _orthonormal(*responses: np.ndarray) -> np.ndarray:
    """Each response less its mean at every step, and less what the ones before it explain."""
    done: list[np.ndarray] = []
    for response in responses:
        response = response - response.mean(axis=1, keepdims=True)
        for earlier in done:
            response -= earlier * (earlier * response).mean()
        done.append(response / np.sqrt((response**2).mean() + 1e-6))
    return np.stack(done)


def _filled(series: np.ndarray) -> np.ndarray:
    """Each gap holds the value before it in its window, or after it, or else the usual one."""
    if not (missing := np.isnan(series)).any():
        return series
    usual = 0 if missing.all() else np.nanmedian(series)
    return pd.DataFrame(series).ffill(axis=1).bfill(axis=1).fillna(usual).to_numpy()


def _summaries(series: np.ndarray) -> np.ndarray:
    return standardized(summaries(series.T))


def _motifs(series: np.ndarray) -> np.ndarray:
    steps = len(series)
    motifs = [np.zeros_like(series[:0])]
    for count in np.unique(np.geomspace(min(6, steps), steps, 2 if steps < 24 else 3).round())[::-1]:
        coarse = segments(series, int(count))
        responses = [np.diff(coarse, order, axis=0) for order in (1, 2) if order < count]
        motifs += [np.stack([r.max(0) + r.min(0), np.sqrt((r**2).mean(0))]) for r in responses]
    return standardized(np.concatenate(motifs))


def _shifted(series: np.ndarray, shift: int) -> np.ndarray:
    steps = series.shape[-2]
    return np.roll(series, shift, axis=-2) * np.isin(np.arange(steps) - shift, np.arange(steps))[:, None]


def _regress(targets: np.ndarray, known: np.ndarray) -> np.ndarray:
    return targets - Projection(known / np.float32(1e-3 * known.shape[1]) ** 0.5).remove(targets)[0]


def _gaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # Between two variables that move closely together, a product is almost all each one's own square.
    gap = a - np.copysign(1, (a * b).sum()) * b
    gap /= gap.std() + 1e-3
    return np.stack([abs(gap).mean(0), abs(gap.mean(0)), gap.std(0)])


def _synchrony(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Correlation within the window; its size, whatever the sign; and its peak, whatever the lag."""
    a, b = (standardized(series.T).T for series in (a, b))
    steps = len(a)
    spectra = rfft(a, 2 * steps, axis=0) * rfft(b, 2 * steps, axis=0).conj()
    by_lag = irfft(spectra, axis=0) / steps
    return np.stack([by_lag[0], abs(by_lag[0]), by_lag.max(0), by_lag.min(0)])


def _hinges(values: np.ndarray) -> np.ndarray:
    return np.maximum(values - _KNOTS[:, None, None], 0)


def _pooled(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("atn,btn->abn", a, b) / a.shape[1]


def _rows(blocks: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([block.reshape(-1, block.shape[-1]) for block in blocks], dtype=np.float32)


def _families(*families: np.ndarray) -> Products:
    """Every family gets the same prior, and most of it lies at the start of each axis."""
    priors = [1 / (np.indices(family.shape[:-1]) + 1).prod(axis=0).ravel() ** 1.5 for family in families]
    prior = np.concatenate([weights / weights.sum() for weights in priors])
    return Products(standardized(_rows(families)), prior / len(families))
