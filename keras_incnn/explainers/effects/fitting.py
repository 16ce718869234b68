"""From the training samples and their exact term scores to the arrays behind `effects()`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache

import numpy as np

from keras_incnn.data.sampling import sample_classes
from keras_incnn.data.terms import Columns
from keras_incnn.data.traits import TRAITS, Signal
from keras_incnn.data.validation import Series
from keras_incnn.explainers.effects.candidates import Candidate, candidates
from keras_incnn.explainers.effects.regression import TraitFit, fit_traits
from keras_incnn.explainers.effects.shapes import FEWEST_AVERAGED, find_shapes

# A score is an exact function of its sample, so this many fix its curve well.
_SAMPLES, _SAMPLES_A_CLASS, _MOST_SAMPLES = 1024, 48, 2048
_MOST_VALUES, _FEWEST_SAMPLES, _FEWEST_A_CLASS = 1 << 23, 256, 32
_FOLDS, _BINS, _SEED = 8, 24, 0
# The fidelity that a gap is worth, against a map or two traits.
_GAP_ALLOWANCE = 0.1

Table = dict[str, np.ndarray]


def fit_effects(
    X: Series,
    scores: Mapping[Columns, np.ndarray],
    strata: np.ndarray,
    units: np.ndarray,
    readings: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> dict[str, Table]:
    """The tables that `results.effects_stored.StoredEffects` reads. They hold no sample.

    Args:
        X: The samples, in the user's units.
        scores: For each term to describe, its `(samples, outputs)` contributions. One output is a number.
        strata: Each sample's class position, or 0 for a number.
        units: Each sample's unit of evidence.
        readings: From some samples to the series whose traits are measured.
    """
    if not scores or len(X) < 2 * FEWEST_AVERAGED:
        return {}
    outputs = next(iter(scores.values())).shape[1]
    index, bounds = _in_folds(X.shape, strata, units, outputs)
    X, rng = readings(np.asarray(X[index], np.float32)), np.random.default_rng(_SEED)
    signal = cache(lambda variable: Signal.of(X, variable))
    inside = strata[index] == np.arange(outputs)[:, None]
    members = np.stack([inside, ~inside if outputs > 1 else inside], axis=1, dtype=np.float32)
    pieces: dict[str, list[Table]] = defaultdict(list)
    for term, score in scores.items():
        own = [scores[variable,][index] for variable in term if len(term) > 1 and (variable,) in scores]
        score = score[index].astype(float)
        versions = np.hstack([score, score + sum(own)]) if own else score
        for name, rows in _describe([*map(signal, term)], versions, members, bounds, rng):
            pieces[name].append(rows | {"term": np.tile([term[0], term[-1]], (len(rows["output"]), 1))})
    return {
        name: {field: _compact(np.concatenate([rows[field] for rows in table])) for field in table[0]}
        for name, table in pieces.items()
    }


def _in_folds(
    shape: tuple[int, ...], strata: np.ndarray, units: np.ndarray, outputs: int
) -> tuple[np.ndarray, np.ndarray]:
    """The samples to use, in order of fold, and where each fold starts and ends among them."""
    size = min(max(_SAMPLES, _SAMPLES_A_CLASS * outputs), _MOST_SAMPLES, _MOST_VALUES // shape[1] // shape[2])
    size = max(size, _FEWEST_SAMPLES)
    index = sample_classes(strata, size, _SEED, least=min(_FEWEST_A_CLASS, -(-size // outputs)))
    fold = np.unique(units[index], return_inverse=True)[1] % _FOLDS
    if not fold.any():  # A lone unit can only be held out in parts.
        fold = np.arange(len(index)) * _FOLDS // len(index)
    return index[np.argsort(fold, kind="stable")], np.r_[0, np.bincount(fold).cumsum()]


def _describe(
    signals: list[Signal],
    scores: np.ndarray,
    members: np.ndarray,
    bounds: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[tuple[str, Table]]:
    """One term's rows, with the name of the table that they go to.

    `members` is `(outputs, 2, samples)`: 1 for those of a class, then for the rest. A number has all twice.
    A pair's `scores` may have each output again, with its variables' own scores added.
    """
    outputs = np.arange(len(members))
    fidelity, choices, version = np.zeros(len(outputs)), np.full((len(outputs), 2), -1), outputs
    if found := candidates(signals):
        fit, version = _fit_either_version(found, scores, bounds, outputs)
        fidelity, choices = fit.fidelity, fit.choices
        for position in np.unique(choices[choices >= 0]):
            candidate, (named, slot) = found[position], np.nonzero(choices == position)
            grid = candidate.at_knots
            curves = {
                "output": named,
                "contribution": fit.weights[named, slot, : len(grid)] @ grid,
                "margin": np.linalg.norm(fit.deviations[named, slot, :, : len(grid)] @ grid, axis=1),
            }
            yield (
                "curves" if len(candidate.knots) == 1 else "maps",
                curves | _under(candidate, members[named]),
            )
    if len(shaped := outputs[choices[:, 0] < 0]):
        yield "shapes", {"output": np.repeat(shaped, 2), **find_shapes(signals, scores[:, shaped], rng)}
    lift = (members[:, 0] * scores.T[outputs]).sum(axis=1) / members[:, 0].sum(axis=1).clip(min=1)
    yield "terms", {"output": outputs, "fidelity": fidelity, "lift": lift, "with_own": version != outputs}


def _fit_either_version(
    found: list[Candidate], scores: np.ndarray, bounds: np.ndarray, outputs: np.ndarray
) -> tuple[TraitFit, np.ndarray]:
    """A model splits the effect of a gap among the pair and its variables. Only their sum may show it."""
    is_gap = np.array([TRAITS[candidate.key].name == "gap" for candidate in found] + [False])
    fit = fit_traits(found, scores, bounds, is_gap[:-1, None] | (np.arange(scores.shape[1]) < len(outputs)))
    by_gap = is_gap[fit.choices[:, 0]] & (fit.choices[:, 1] < 0)
    summed = outputs + scores.shape[1] - len(outputs)
    as_well = fit.fidelity[summed] > fit.fidelity[outputs] - _GAP_ALLOWANCE
    version = np.where(by_gap[summed] & as_well & ~by_gap[outputs], summed, outputs)
    return TraitFit(*(field[version] for field in fit)), version


def _under(candidate: Candidate, members: np.ndarray) -> Table:
    """The trait and its knots, and where the `members` lie along it."""
    values, knots = candidate.values[:, candidate.seen], candidate.knots
    members, bins = members.compress(candidate.seen, axis=2), _BINS // len(knots)
    quartiles = np.empty((len(members), 2, 3, len(values)))
    for axis, order in enumerate(np.argsort(values)):
        passed = members.take(order, axis=2).cumsum(axis=2)
        wanted = passed[..., -1:] * np.array([0.25, 0.5, 0.75], np.float32)
        reached = (passed[:, :, None] >= wanted[..., None]).argmax(axis=3)
        quartiles[..., axis] = np.where(wanted, values[axis, order[reached]], np.nan)

    def count(places: np.ndarray, cells: int) -> np.ndarray:
        """A sample whose place is between two cells is shared between them."""
        near = 1 - np.abs(places[:, None].astype(np.float32) - np.arange(cells, dtype=np.float32)[:, None])
        first, *others = near.clip(min=0)
        for other in others:
            first = (first[:, None] * other).reshape(-1, values.shape[1])
        counts = members.reshape(-1, values.shape[1]) @ first.T
        return counts.reshape(len(members), 2, *[cells] * len(places)).astype(np.float16)

    ranks = np.arange(knots.shape[1])
    evenly = (values - knots[:, :1]) / (knots[:, -1:] - knots[:, :1]) * bins
    return {
        "trait": np.full(len(members), candidate.key),
        "lag": np.full(len(members), candidate.lag),
        "knots": knots[None].repeat(len(members), axis=0),
        "quartiles": quartiles,
        "near": count(
            np.array([np.interp(*axis, ranks) for axis in zip(values, knots, strict=True)]), len(ranks)
        ),
        "counts": count(np.floor(evenly.clip(0, bins - 1)), bins),
    }


def _compact(column: np.ndarray) -> np.ndarray:
    return column.astype({"float64": np.float32, "int64": np.int32}.get(column.dtype.name, column.dtype))
