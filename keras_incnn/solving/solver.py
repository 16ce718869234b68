"""The default network, solved.

1. `bank.placing` puts filters and thresholds where the samples lie, without looking at the target.
2. `axes` turns each column's features into a few principal axes, and damps those that drift.
3. `selection` admits the variables that `evidence` finds units to agree on, and weaker ones if held-out units
   gain. `head` fits the last layer to them, and `relevance` its prior.
4. The same again for pairs, on what the variables leave unexplained.
5. `streaming` lets in the samples that did not fit in memory.
6. `shares` and `support` say what the model relies on, and which of that can be believed.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from keras_incnn.bank import features, placing, relations
from keras_incnn.bank.cells import usual_cells
from keras_incnn.bank.gaps import masked
from keras_incnn.bank.placing import Arrays
from keras_incnn.bank.snapshot import Intake
from keras_incnn.data.sampling import sample_classes
from keras_incnn.data.terms import column_terms
from keras_incnn.data.validation import Series
from keras_incnn.solving.axes import Axes, principal_axes
from keras_incnn.solving.problem import Problem
from keras_incnn.solving.screening import rank_pairs
from keras_incnn.solving.selection import Selection, finished, humbled, select_pairs, select_singles
from keras_incnn.solving.shares import shares
from keras_incnn.solving.streaming import with_all_samples
from keras_incnn.solving.support import support

MOST_PAIRS = 36
"""Of more candidates than this, only the most promising get a column to try."""

_PILOT_SAMPLES, _PILOT_VALUES = 6000, 50_000_000
_FEATURE_VALUES = 1 << 26
_AXES, _AXES_A_COLUMN, _AXES_A_PROVEN_COLUMN = 1100, 16, 180
_LEAST_SHARE = 0.01  # Of any class. Under it a term is not worth believing in.
_GAIN_LEVEL = 0.002


class Solution(NamedTuple):
    """A bank with these `pairs` and its last layer; the rest is as in `training.fit.Fit`."""

    weights: Arrays
    pairs: np.ndarray
    kernel: np.ndarray
    bias: np.ndarray
    held_out: np.ndarray
    rows: np.ndarray
    term_scores: np.ndarray
    explanations: Arrays


@dataclass
class Solver:
    """Fits the raw samples `X`. Call `singles`, then `pairs` if they are wanted, then `solution`."""

    X: Series
    intake: Intake
    whole: Problem
    seed: int

    def __post_init__(self) -> None:
        whole, (samples, steps, self.variables) = self.whole, self.X.shape
        size = max(min(_PILOT_SAMPLES, _PILOT_VALUES // (steps * self.variables)), 8 * whole.target.outputs)
        self.rows, self.problem = np.arange(samples), whole
        if samples > size:
            strata = whole.target.strata(whole.y)
            self.rows = sample_classes(strata, size, 0, least=size // (4 * whole.target.outputs) + 1)
            # Rare classes are drawn more often, and weigh less for it.
            drawn, weight = strata[self.rows], whole.weight[self.rows]
            weight = weight * (np.bincount(strata, whole.weight) / np.bincount(drawn, weight))[drawn]
            self.problem = whole.take(self.rows, np.asarray(weight / weight.mean(), np.float32))
        self.standard = np.concatenate(
            [self.intake(self.X[rows]).cleaned for rows in np.array_split(self.rows, 8) if len(rows)]
        )
        self.candidates = placing.NO_PAIRS
        self.families = placing.families(steps, self.variables, whole.target.continuous)

    def singles(self) -> None:
        """Place the variables' columns, and fit them."""
        each = max(_AXES / self.variables, _AXES_A_COLUMN)
        self.weights, axes = self._placed(np.arange(self.variables), each)

        def axes_of(proven: np.ndarray) -> Axes:
            """Among many variables each has had few axes, which are too few to follow it closely."""
            more = min(_AXES / len(proven), _AXES_A_PROVEN_COLUMN)
            return self._placed(proven, more)[1] if more > 2 * each else axes

        self.chosen = select_singles(axes, axes_of, self.variables, self.problem)

    def _placed(self, variables: np.ndarray, each: float) -> tuple[Arrays, Axes]:
        """The weights of these columns and about `each` axes of each, made a group at a time."""
        found, placed, smooth = [], [], self.whole.target.continuous
        groups = -(-len(variables) * len(self.rows) * self.families[-1].end // _FEATURE_VALUES)
        for group in np.array_split(variables, min(groups, len(variables))):
            own, values = placing.place_singles(self.standard, self.seed, group, self.variables, smooth)
            found.append(principal_axes(values, self.families, group, int(each * len(group)), self.problem))
            placed.append(own)
        return placing.joined(placed), Axes.joined(found)

    def promising(self, pairs: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """At most `most` of `pairs`, and among how many each was picked for how well it fits the target."""
        if len(pairs) <= most:
            return pairs, np.full(len(pairs), len(pairs))
        allowed = np.zeros((self.variables,) * 2, bool)
        allowed[*pairs.T] = True
        # A slight break in a tight relation is too faint for the ranking to see.
        tight = relations.tight_pairs(self.standard)
        ranked = rank_pairs(self.standard, self.chosen.head.residuals(self.problem), 0, self.problem.units)[0]
        tight, ranked = tight[allowed[*tight.T]][: 2 * most // 3], ranked[allowed[*ranked.T]][:most]
        picked = np.array(list(dict.fromkeys(map(tuple, np.r_[tight, ranked].tolist())))[:most])
        return picked, np.where(np.arange(most) < len(tight), most, len(pairs))

    def pairs(self, candidates: np.ndarray, rivals: np.ndarray) -> None:
        """Try a column for each of the `candidates`."""
        smooth = self.whole.target.continuous
        placed, values = placing.place_pairs(self.standard, self.weights, candidates, self.variables, smooth)
        families = placing.pair_families(*self.X.shape[1:])

        def axes_of(which: np.ndarray, most: int) -> Axes:
            return principal_axes(values[which], families, self.variables + which, most, self.problem)

        self.weights, self.candidates = self.weights | placed, candidates
        self.chosen = select_pairs(self.chosen, axes_of, rivals, self.problem)

    def solution(self, keep_pairs: bool, n_jobs: int | None) -> Solution:
        """The finished fit. Unless `keep_pairs`, the pairs that add nothing lose their columns."""
        chosen, problem = finished(self.chosen, self.problem), self.problem
        if problem is self.whole:
            held_out = problem.held_out(chosen.head.scores)
        elif chosen.admitted.any():
            features_of = self._features_of(chosen)
            chosen, held_out = with_all_samples(self.X, features_of, chosen, problem, self.whole, n_jobs)
        else:
            held_out = chosen.head.bias[self.whole.left_out_of, :, 0]
        chosen = humbled(chosen, problem)
        head, columns = chosen.head, chosen.axes.by_column()
        held_out = np.where(self.whole.left_out_of[:, None] > 0, head.calibrated(held_out, problem), np.nan)
        weights = head.weights * np.float32(head.temperature)

        place = {tuple(pair): i for i, pair in enumerate(self.candidates.tolist())}
        staying = self.candidates[chosen.admitted[0, self.variables :] | keep_pairs]
        kept = np.array(
            [place[pair] for pair in column_terms(self.variables, staying)[self.variables :]], int
        )
        terms = np.r_[: self.variables, self.variables + kept]
        widths = [
            self.families[-1][1] if term < self.variables else self.weights["pair_scale"].shape[2]
            for term in terms
        ]
        kernel = [np.zeros((width, problem.target.outputs), np.float32) for width in widths]
        scores = {}
        for position, term in enumerate(terms.tolist()):
            if (own := columns.get(term)) is not None:
                kernel[position] = chosen.axes.loading[own, : widths[position]].T @ weights[0, :, own].T
                scores[position] = weights[:, :, own] @ chosen.axes.scores[own]
        bank = placing.restricted(self.weights, slice(None), kept)
        bias = head.calibrated(head.bias[0, :, 0], problem)
        pairs, flat = self.candidates[kept], np.concatenate(kernel)
        term_scores, stored = _explained(scores, terms, self.variables, chosen, problem)
        unit = problem.target.unit
        usual = usual_cells(self.standard, bank, pairs, problem.target.contrasted(flat) / unit)
        stored["usual_cells"] = usual * unit
        return Solution(bank, pairs, flat, bias, held_out, self.rows, term_scores, stored)

    def _features_of(self, chosen: Selection) -> Any:
        columns = np.unique(chosen.axes.column)
        singles, pairs = np.split(columns, [np.searchsorted(columns, self.variables)])
        weights, used, local = placing.needed(self.weights, self.candidates, singles, pairs - self.variables)
        return partial(_features, self.intake, weights, used, local, np.r_[used, pairs].tolist())


def _features(
    intake: Intake,
    weights: Arrays,
    variables: np.ndarray,
    pairs: np.ndarray,
    columns: list[int],
    x: np.ndarray,
) -> dict[int, np.ndarray]:
    found = features.features(np, masked(np, intake(x).cleaned, variables), weights, pairs)
    return dict(zip(columns, [column for kind in found for column in kind], strict=True))


def _explained(
    scores: dict[int, np.ndarray], terms: np.ndarray, variables: int, chosen: Selection, problem: Problem
) -> tuple[np.ndarray, Arrays]:
    """The term scores of the whole fit, and the stored arrays. `scores` are `(fits, outputs, samples)`."""
    target, head = problem.target, chosen.head
    contrasted = {position: target.contrasted(own.mT).mT for position, own in scores.items()}
    term_scores = np.zeros((len(terms), target.outputs, len(problem.y)), np.float32)
    for position, own in contrasted.items():
        term_scores[position] = own[0]
    stored = shares(contrasted, len(terms), problem)

    used = np.flatnonzero(stored["share"].max(axis=0) >= _LEAST_SHARE)
    held_out = np.array([problem.held_out(scores[position]) for position in used.tolist()])
    constant = head.calibrated(head.bias[problem.left_out_of, :, 0], problem)
    # Held-out gains are not quite independent between folds, so their level is a strict one.
    levels = _GAIN_LEVEL / np.where(used < variables, variables, variables**2)
    found = support(held_out, constant, chosen.proven[0, terms[used]], levels, problem)
    stored |= {"supported": np.zeros(len(terms), bool), "stands_in_for": np.full(len(terms), -1)}
    stored["supported"][used], stored["stands_in_for"][used] = (
        found.supported,
        np.r_[used, -1][found.stands_in_for],
    )
    return term_scores.T, stored
