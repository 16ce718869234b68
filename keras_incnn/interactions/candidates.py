"""Which variables and terms are worth a test.

P-values are adjusted for all possible terms, also those left out here, so these choices cost power at most.
"""

from itertools import chain, combinations, zip_longest
from math import comb

import numpy as np

from keras_incnn.data.terms import Columns
from keras_incnn.interactions.baseline import Baseline
from keras_incnn.interactions.features import outline
from keras_incnn.interactions.sample import MAX_VARIABLES, Sample
from keras_incnn.solving.screening import rank_pairs, rank_triples

_ALL_UP_TO, _BEST_OF_MORE = 15, 8


def promising_variables(sample: Sample, max_order: int, seed: int) -> list[int]:
    """All variables or, of very many, those with the clearest effects alone and in the best terms."""
    count = sample.X.shape[2]
    if count <= MAX_VARIABLES:
        return list(range(count))
    rough = Baseline.additive(sample, (outline(sample.X[:, :, i]) for i in range(count)))
    rankings = [list(dict.fromkeys(rough.owners[1:])), *_rankings(rough, max_order, seed, MAX_VARIABLES)]
    kept: set[int] = set()
    for term in chain(*zip_longest(*rankings, fillvalue=())):
        if len(kept.union(term)) <= MAX_VARIABLES:
            kept.update(term)
    return sorted(kept)


def promising_terms(baseline: Baseline, max_order: int, seed: int) -> list[Columns]:
    """All terms or, of many, those that best explain what `baseline` leaves."""
    return list(chain(*_rankings(baseline, max_order, seed, _BEST_OF_MORE)))


def _rankings(baseline: Baseline, max_order: int, seed: int, count: int) -> list[list[Columns]]:
    X = baseline.sample.X
    rankings: list[list[Columns]] = []
    for order, rank in [(2, rank_pairs), (3, rank_triples)][: max_order - 1]:
        if comb(X.shape[2], order) <= _ALL_UP_TO:
            rankings.append(list(combinations(range(X.shape[2]), order)))
        else:
            units = np.searchsorted(baseline.sample.starts, np.arange(len(X)), side="right")
            terms = rank(X, baseline.likelihood.residuals.T, seed, units)[0]
            rankings.append(list(map(tuple, terms[:count].tolist())))
    return rankings
