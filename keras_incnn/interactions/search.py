"""Find the pairs and triples of variables that act together."""

from collections.abc import Sequence
from dataclasses import replace
from math import comb
from typing import Any

import numpy as np
from scipy.special import ndtri

from keras_incnn.bank import conditions as operating
from keras_incnn.data.layout import Layout
from keras_incnn.data.terms import Columns, name_terms
from keras_incnn.data.units import memory, remembered_units
from keras_incnn.data.validation import condition_positions
from keras_incnn.data.windows import Windows
from keras_incnn.estimators.inputs import unpack
from keras_incnn.interactions.baseline import Baseline
from keras_incnn.interactions.candidates import promising_terms, promising_variables
from keras_incnn.interactions.evidence import Evidence, weigh_term
from keras_incnn.interactions.sample import TESTED_SHARE, Sample
from keras_incnn.results.interactions import Interactions
from keras_incnn.targets import MeasurementError, Numbers
from keras_incnn.training.task import TrainingData, training_data

_MAX_VARIABLES = {2: 1000, 3: 200}
_PASSES = 6
_HOPELESS_Z = 0.5
_MIN_UNITS, _MIN_UNITS_A_CLASS = 20, 3
# Short blocks at first, so that the singles take up what drifting variables explain.
_FIRST_BLOCKS = 200
_NO_PAIRS = "One variable has no pairs. A 2-D array is one variable: pass a table of several as X[:, None]."
_MORE_UNITS = (
    " Windows that are close in time are not independent. More recordings would help, or a longer log "
    "in which the target changes more often."
)


def find_interactions(
    X: Any,
    y: Any = None,
    groups: Any = None,
    alpha: float = 0.05,
    max_order: int = 2,
    random_state: Any = 0,
    variable_names: Any = None,
    conditions: Sequence[int | str] | None = None,
) -> Interactions:
    """Test which pairs of variables tell more about the target than any sum of single variables.

    Each pair's filters are learned on some samples and tested on others, against an additive model
    that also holds the other significant terms. The result shows association, not cause.

    Args:
        X: `(samples, time, variables)`, with NaN for gaps. `Windows` bring their labels, groups and names.
        y: one label or one number a sample. It is a number if a classifier would refuse it as such.
        groups: each sample's recording. Few recordings are cut into blocks that outlast the log's memory.
            With too few independent units (20 at least), nothing is declared and `note` says so.
        alpha: the accepted chance that any term is declared falsely.
        max_order: 2 for pairs, 3 for triples as well.
        random_state: seeds the order in which samples are learned from and tested.
        variable_names: `x1`, `x2`, … by default.
        conditions: variables such as load, against which the others are measured, as in the estimators.

    >>> from keras_incnn.data import make_planted_pair
    >>> X, y = make_planted_pair(400, variables=3, pair=(1, 2), random_state=0)
    >>> find_interactions(X, y).significant
    [('x2', 'x3')]
    """
    if not 0 < alpha < 1:
        raise ValueError(f"`alpha` must lie between 0 and 1. Received: {alpha!r}")
    if max_order not in _MAX_VARIABLES:
        raise ValueError(f"`max_order` must be 2 (pairs) or 3 (pairs and triples). Received: {max_order!r}")
    own_groups = groups is None and isinstance(X, Windows)
    X, y, groups, names, _ = unpack(X, y, groups, variable_names, gaps=True)
    positions = condition_positions(conditions, names)
    if len(names) > _MAX_VARIABLES[max_order]:
        raise ValueError(
            f"`max_order={max_order}` serves up to {_MAX_VARIABLES[max_order]} variables, "
            f"but X has {len(names)}. Pass fewer variables."
        )
    try:
        data = training_data(X, y, groups, None)
    except MeasurementError:
        data = training_data(X, y, groups, None, Numbers)
    candidates = sum(comb(len(names), order) for order in range(2, max_order + 1))
    layout = Layout(X, data.y, None if own_groups else data.groups, wary=True)
    units = remembered_units(layout, X, 0)
    if note := _obstacle(data, units, alpha, candidates):
        return Interactions({}, {}, alpha, names, candidates, int(units.max()) + 1, note)

    rng = np.random.default_rng(random_state)
    sample = Sample.draw(X, data.y, data.target, layout, remembered_units(layout, X, 1), rng)
    sample = sample.with_units(remembered_units(layout, X, 1 / _FIRST_BLOCKS))
    if positions:
        sample = replace(sample, X=operating.adjust(np, sample.X, operating.fit(X, positions), positions))
    seed = int(rng.integers(2**31))
    kept = promising_variables(sample, max_order, seed)
    sample = replace(sample, X=sample.X[:, :, kept])
    additive = Baseline.additive(sample, (variable.pool for variable in sample.variables))
    # Sensors may drift for ever: blocks are independent enough once what the singles leave has forgotten.
    units = remembered_units(layout, X, memory(additive.likelihood.residuals.T[:, None]))
    if note := _obstacle(data, units, alpha, candidates):
        return Interactions({}, {}, alpha, names, candidates, int(units.max()) + 1, note)
    sample = sample.with_units(units)
    additive = replace(additive, sample=sample).with_terms({})
    found = _search(additive, max_order, candidates, alpha, seed)
    found |= _lost_to_timings(found, additive, candidates, alpha)
    terms = sorted(
        found, key=lambda t: (0, -found[t].effect) if found[t].p_value <= alpha else (1, -found[t].z)
    )
    named = dict(
        zip(name_terms(terms, [names[i] for i in kept]), (found[term] for term in terms), strict=True)
    )
    return Interactions(
        effects={term: evidence.effect for term, evidence in named.items()},
        p_values={term: evidence.p_value for term, evidence in named.items()},
        alpha=alpha,
        variable_names=names,
        candidates=candidates,
        units=len(sample.starts),
    )


def _obstacle(data: TrainingData, units: np.ndarray, alpha: float, candidates: int) -> str:
    """Why no term could be tested on these units, if so."""
    if not candidates:
        return _NO_PAIRS
    count = units.max() + 1
    kind, advice = (
        ("samples", "") if count == len(units) else ("recordings or stretches of time", _MORE_UNITS)
    )
    # No squared z-score can exceed the number of tested units, so with fewer no term could pass.
    needed = max(_MIN_UNITS, int(np.ceil(ndtri(alpha / candidates / 2) ** 2 / TESTED_SHARE)))
    if count < needed:
        return f"Too few independent {kind}: there are {count}, and the test needs {needed}.{advice}"
    units_a_class = np.bincount(np.unique(data.strata.astype(np.int64) * count + units) // count)
    if np.sort(units_a_class)[-2:].min() < _MIN_UNITS_A_CLASS:
        return (
            f"Too few independent {kind}: at least two classes must each have {_MIN_UNITS_A_CLASS}, "
            f"or a class cannot be told from their chance traits.{advice}"
        )
    return ""


def _search(
    baseline: Baseline, max_order: int, candidates: int, alpha: float, seed: int
) -> dict[Columns, Evidence]:
    """Accept terms strongest first, and test each against all the others that were accepted.

    Against the additive model alone, a bystander that is correlated with one variable of a true pair
    would pass as well.
    """
    found: dict[Columns, Evidence] = {}
    accepted: list[Columns] = []
    for _ in range(_PASSES):
        done = {*accepted, *(term for term in found if found[term].z < _HOPELESS_Z)}
        terms = [term for term in promising_terms(baseline, max_order, seed) if term not in done]
        for term in terms:
            found[term] = weigh_term(term, baseline, candidates)
        first = baseline
        for term in sorted((t for t in terms if found[t].p_value <= alpha), key=lambda t: -found[t].z):
            if baseline is not first:
                found[term] = weigh_term(term, baseline, candidates)
            if found[term].p_value > alpha:
                continue
            richer = baseline.with_terms({term: found[term].features})
            # Labels that are wrong in one direction look much like a + b + a × b: the better fit decides.
            if (rival := baseline.with_lopsided_noise()) is not baseline and rival.cost < richer.cost:
                baseline, found[term] = rival, weigh_term(term, rival, candidates)
                if found[term].p_value > alpha:
                    continue
                richer = baseline.with_terms({term: found[term].features})
            accepted.append(term)
            baseline = richer
        if baseline is first:
            break
    for term in reversed(accepted[:-1]):
        others = baseline.without_term(term)
        found[term] = weigh_term(term, others, candidates)
        if found[term].p_value > alpha:
            baseline = others
    return found


def _lost_to_timings(
    found: dict[Columns, Evidence], additive: Baseline, candidates: int, alpha: float
) -> dict[Columns, Evidence]:
    """The significant terms that fail once the additive model knows when events occur.

    "a acts before b" is a difference of two times, but to a model without those it looks like a pair.
    """
    significant = [term for term in found if found[term].p_value <= alpha]
    lost = {}
    for term in significant:
        if (timed := additive.with_timings(term)) is additive:
            continue
        others = {other: found[other].features for other in significant if other != term}
        if (evidence := weigh_term(term, timed.with_terms(others), candidates)).p_value > alpha:
            lost[term] = evidence
    return lost
