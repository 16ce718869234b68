"""Each shown sample's answer, series, maps and contributions, as the page's script reads them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.stats import t as student_t

from keras_incnn import explainers
from keras_incnn.explainers.contributions import is_additive
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.explainers.swapping import shapley_effects
from keras_incnn.report.cases import Cases
from keras_incnn.report.reliance import as_measured
from keras_incnn.report.rounding import exact, largest, rounded
from keras_incnn.results.base import printable
from keras_incnn.results.clock import Clock

MOST_VARIABLES = 12
_MOST_TERMS = 8
_FEWEST_SAMPLES, _MOST_SAMPLES = 10, 500
# At about ten bytes a number, this and the charting library stay under 10 MB.
_MOST_NUMBERS = 400_000
_BATCH = 64
_SWAP_DRAWS, _SWAP_VALUES = 16, 5_000_000
_T_95 = student_t.ppf(0.975, _SWAP_DRAWS - 1)

Entry = dict[str, Any]


def room(shape: tuple[int, int]) -> int:
    """How many samples of this shape fit on the page."""
    steps, variables = shape
    numbers = steps * (2 * min(variables, MOST_VARIABLES) + 2)
    return int(np.clip(_MOST_NUMBERS // numbers, _FEWEST_SAMPLES, _MOST_SAMPLES))


def describe(clf: Estimator, cases: Cases, index: np.ndarray, seed: int) -> list[Entry]:
    """An entry for each sample at `index`, which explains its answer."""
    X, labels = np.asarray(cases.X[index]), cases.explained(clf, index)
    explained = _exactly(clf, X, labels) if is_additive(clf) else _approximately(clf, X, labels, seed)
    entries = [_answer(cases, i) | why for i, why in zip(index.tolist(), explained, strict=True)]
    if clf.knows_sensors:
        for entry, marks in zip(entries, clf.unfamiliar(X), strict=True):
            entry["unfamiliar"] = np.flatnonzero(marks).tolist()
    return entries


def _answer(cases: Cases, i: int) -> Entry:
    entry: Entry = {"index": i} | cases.outcome(i)
    entry["place"] = ", ".join(f"{name} {printable(value)}" for name, value in cases.place(i).items())
    if cases.times is not None:
        entry["clock"] = Clock.of(cases.times[i])._asdict()
    return entry


def _exactly(clf: Estimator, X: np.ndarray, labels: np.ndarray | None) -> Iterator[Entry]:
    explainer, terms = explainers.Contributions(clf), clf.model_.terms
    for start in range(0, len(X), _BATCH):
        batch = slice(start, start + _BATCH)
        parts = explainer.explain(X[batch], None if labels is None else labels[batch])
        series = as_measured(clf, X[batch])
        arrays = series, parts.variable_map, parts.time_map, parts.by_term, parts.baseline, parts.logit
        for i, (x, variable_map, time_map, by_term, baseline, logit) in enumerate(zip(*arrays, strict=True)):
            totals = {"baseline": exact(baseline), "score": exact(logit), "why": printable(parts.sentence(i))}
            yield _maps(x, variable_map, time_map) | {"parts": _parts(terms, by_term) | totals}


def _approximately(clf: Estimator, X: np.ndarray, labels: np.ndarray, seed: int) -> list[Entry]:
    maps: Any = explainers.LayerCAM(clf).explain(X, labels)
    predicted = clf.target_.encode(labels)
    entries = [_maps(*arrays) for arrays in zip(X, maps.variable_map, maps.time_map, strict=True)]

    # The maps are the network's. These parts are of whatever predicts, but cost many predictions each.
    count = max(_SWAP_VALUES // (_SWAP_DRAWS * (X.shape[2] + 1) * X[0].size), _FEWEST_SAMPLES)
    if len(np.unique(predicted[:count])) > 1:
        draws = np.array(
            [shapley_effects(clf, X[:count], predicted[:count], 1, seed + i) for i in range(_SWAP_DRAWS)]
        )
        errors = draws.std(axis=0, ddof=1) / np.sqrt(_SWAP_DRAWS)
        terms = [(variable,) for variable in range(X.shape[2])]
        for entry, effects, error in zip(entries, draws.mean(axis=0), errors, strict=False):
            entry["parts"] = parts = _parts(terms, effects)
            parts["errors"] = exact(_T_95 * error[[term[0] for term in parts["terms"]]])
    return entries


def _maps(x: np.ndarray, variable_map: np.ndarray, time_map: np.ndarray) -> Entry:
    shown = np.sort(largest(np.abs(variable_map).sum(axis=0), MOST_VARIABLES))
    return {
        "variables": shown.tolist(),
        "series": exact(x.T[shown]),
        "variableMap": rounded(variable_map.T[shown]),
        "timeMap": rounded(time_map),
    }


def _parts(terms: Sequence[tuple[int, ...]], values: np.ndarray) -> Entry:
    shown = largest(np.abs(values), _MOST_TERMS)
    *parts, rest = exact(np.r_[values[shown], np.delete(values, shown).sum()])
    return {
        "terms": [terms[i] for i in shown],
        "values": parts,
        "others": len(terms) - len(shown),
        "rest": rest,
    }
