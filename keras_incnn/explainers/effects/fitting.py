"""From the training samples and their exact term scores to the arrays behind `effects()`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from keras_incnn.data.sampling import sample_classes
from keras_incnn.data.terms import Columns
from keras_incnn.data.traits import Signal
from keras_incnn.data.validation import Series
from keras_incnn.explainers.effects.candidates import Candidate, candidates
from keras_incnn.explainers.effects.regression import fit_traits
from keras_incnn.explainers.effects.shapes import FEWEST_AVERAGED, find_shapes

LEAST_FIDELITY = 0.5
"""Traits that explain less of a score than this are not named."""

# A score is an exact function of its sample, so this many fix its curve well.
_SAMPLES, _SAMPLES_A_CLASS, _MOST_SAMPLES = 1024, 48, 2048
_MOST_VALUES, _FEWEST_SAMPLES, _FEWEST_A_CLASS = 1 << 23, 256, 32
_FOLDS, _BINS = 8, 24

Table = dict[str, np.ndarray]


class _Samples(NamedTuple):
    """The chosen samples, in order of fold."""

    bounds: np.ndarray
    strata: np.ndarray
    neutral: np.ndarray
    """`(samples, outputs)`: the weights of the mean at which an effect is 0."""


def fit_effects(
    X: Series, scores: Mapping[Columns, np.ndarray], strata: np.ndarray, units: np.ndarray, seed: int = 0
) -> dict[str, Table]:
    """The tables that `results.effects_stored.StoredEffects` reads. They hold no sample.

    Args:
        X: The samples, in the user's units.
        scores: For each term to describe, its `(samples, outputs)` contributions. One output is a number.
        strata: Each sample's class position, or 0 for a number.
        units: Each sample's unit of evidence.
    """
    if not scores or len(X) < 2 * FEWEST_AVERAGED:
        return {}
    outputs = next(iter(scores.values())).shape[1]
    index, samples = _choose_samples(X.shape, strata, units, outputs, seed)
    X, rng = np.asarray(X[index], np.float32), np.random.default_rng(seed)
    signal = cache(lambda variable: Signal.of(X, variable))
    pieces: dict[str, list[Table]] = defaultdict(list)
    for term, score in scores.items():
        for name, rows in _describe([signal(v) for v in term], score[index].astype(float), samples, rng):
            pieces[name].append(rows | {"term": np.tile([term[0], term[-1]], (len(rows["output"]), 1))})
    return {
        name: {field: _compact(np.concatenate([rows[field] for rows in table])) for field in table[0]}
        for name, table in pieces.items()
    }


def _choose_samples(
    shape: tuple[int, ...], strata: np.ndarray, units: np.ndarray, outputs: int, seed: int
) -> tuple[np.ndarray, _Samples]:
    size = min(max(_SAMPLES, _SAMPLES_A_CLASS * outputs), _MOST_SAMPLES, _MOST_VALUES // shape[1] // shape[2])
    size = max(size, _FEWEST_SAMPLES)
    index = sample_classes(strata, size, seed, least=min(_FEWEST_A_CLASS, -(-size // outputs)))
    fold = np.unique(units[index], return_inverse=True)[1] % _FOLDS
    if not fold.any():  # A lone unit can only be held out in parts.
        fold = np.arange(len(index)) * _FOLDS // len(index)
    index = index[np.argsort(fold, kind="stable")]
    inside = strata[index, None] == np.arange(outputs)
    members = _and_the_rest(inside.T, 1, outputs).transpose(1, 2, 0)
    # With a rare class, the plain mean lies in the midst of the others, half of which would speak for it.
    neutral = (members / members.sum(axis=1, keepdims=True).clip(min=1)).mean(axis=0, dtype=np.float32)
    return index, _Samples(np.r_[0, np.bincount(fold).cumsum()], strata[index], neutral)


def _describe(
    signals: list[Signal], scores: np.ndarray, samples: _Samples, rng: np.random.Generator
) -> Iterator[tuple[str, Table]]:
    """One term's rows, with the name of the table that they go to."""
    outputs = np.arange(scores.shape[1])
    fidelity = np.zeros(len(outputs))
    if found := candidates(signals):
        fit = fit_traits(found, scores, samples.bounds)
        fidelity, choices = fit.fidelity, np.where(fit.fidelity[:, None] >= LEAST_FIDELITY, fit.choices, -1)
        for position in np.unique(choices[choices >= 0]):
            candidate, (named, slot) = found[position], np.nonzero(choices == position)
            ramps = len(candidate.columns)
            weights, deviations = fit.weights[named, slot, :ramps], fit.deviations[named, slot, :, :ramps]
            zero = (candidate.columns @ samples.neutral[:, named]).T
            grid = candidate.at_knots - zero[..., None]
            curves = {
                "output": named,
                "effect": (weights[:, None] @ grid)[:, 0],
                "margin": np.linalg.norm(deviations @ grid, axis=1),
                "offset": (zero * weights).sum(axis=1),
            }
            table = "curves" if len(candidate.knots) == 1 else "maps"
            yield table, curves | _data_under(candidate, samples.strata, named, len(outputs))
    effects = scores - (samples.neutral * scores).sum(axis=0)
    if len(shaped := outputs[fidelity < LEAST_FIDELITY]):
        yield "shapes", {"output": np.repeat(shaped, 2), **find_shapes(signals, effects[:, shaped], rng)}
    lift = 2 * np.bincount(
        samples.strata, (samples.neutral * effects)[np.arange(len(effects)), samples.strata], len(outputs)
    )
    yield "terms", {"output": outputs, "fidelity": fidelity, "lift": lift}


def _data_under(candidate: Candidate, strata: np.ndarray, named: np.ndarray, outputs: int) -> Table:
    """The trait and its knots, and where the samples lie, in and outside of each of the `named` classes."""
    values, strata, knots = candidate.values[:, candidate.seen], strata[candidate.seen], candidate.knots
    quartiles = np.empty((len(named), 2, 3, len(values)))
    for axis, order in enumerate(np.argsort(values)):
        passed = (strata[order] == named[:, None]).cumsum(axis=1, dtype=np.int32)
        passed = _and_the_rest(passed, np.arange(1, len(order) + 1, dtype=np.int32), outputs)
        wanted = np.ceil(passed[..., -1:] * [0.25, 0.5, 0.75]).astype(np.int32)
        reached = (passed[:, :, None] >= wanted[..., None]).argmax(axis=3)
        quartiles[..., axis] = np.where(wanted, values[axis, order[reached]], np.nan)

    def count(edges: np.ndarray) -> np.ndarray:
        shape = (outputs, *[edges.shape[1] + 1] * len(edges))
        cells = np.ravel_multi_index((strata, *map(np.searchsorted, edges, values, strict=True)), shape)
        counts = np.bincount(cells, minlength=prod(shape)).reshape(shape)
        return _and_the_rest(counts[named], counts.sum(axis=0), outputs).astype(np.uint16)

    bins = _BINS // len(knots)
    return {
        "trait": np.full(len(named), candidate.key),
        "lag": np.full(len(named), candidate.lag),
        "knots": knots[None].repeat(len(named), axis=0),
        "quartiles": quartiles,
        "nearest": count((knots[:, 1:] + knots[:, :-1]) / 2),
        "counts": count(knots[:, :1] + (knots[:, -1:] - knots[:, :1]) * np.arange(1, bins) / bins),
    }


def _and_the_rest(inside: np.ndarray, total: np.ndarray | int, outputs: int) -> np.ndarray:
    """Counts for each class, and on a new second axis for all others. For a number, both are of all."""
    return np.stack([inside, total - inside if outputs > 1 else inside], axis=1)


def _compact(column: np.ndarray) -> np.ndarray:
    return column.astype({"float64": np.float32, "int64": np.int32}.get(column.dtype.name, column.dtype))
