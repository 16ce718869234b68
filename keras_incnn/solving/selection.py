"""Which columns enter the model: those that units agree on, and weaker ones if held-out units gain."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from keras_incnn.bank.thresholds import spread_out
from keras_incnn.ridge import Ridge
from keras_incnn.solving.axes import Axes
from keras_incnn.solving.evidence import p_values
from keras_incnn.solving.head import Head, constant_head, curvature, judged
from keras_incnn.solving.problem import Problem, sums_by
from keras_incnn.solving.relevance import Fitter

# The chance that one round of tests lets in any irrelevant variable; and any irrelevant pair.
_LEVEL, _PAIRS_LEVEL = 0.03, 0.015

# In standard errors, the held-out gain that weaker variables must bring.
_SINGLES_Z, _LENIENT_Z = 1.0, -0.5
_PLAUSIBLE = 0.05  # Past this p-value, a weak variable's prior shrinks in proportion.
_WEAK_PAIRS, _PAIRS_Z = 0.05, 1.5  # Screened pairs are tried up to this p-value, and must gain so much.
_MOST_WEAK = 64
_FIRST_STRENGTH = 300.0
_NEWCOMER = 0.5
_PAIRS_GAIN = 0.004  # Of the loss without any model. A simpler story is worth that much.
_BUMPS = 40
_TESTED_PAIR_AXES, _TESTED_AXES_A_PAIR, _FITTED_PAIR_AXES = 2400, 16, 800
_FEWEST_WITNESSES = 6
_ROUNDS = 4
_NEGLIGIBLE = 0.015  # Of what is left unexplained.
_IDLE = 0.001
_FIRST_ROUNDS = 5


@dataclass(frozen=True)
class Selection:
    """A head on the axes of the columns that any fit has admitted. The other arrays are `(fits, columns)`.

    Attributes:
        constant: The head without any column.
        p: The least p-value that a column has had.
        proven: Whether that was more than chance, for how many columns were tried.
    """

    axes: Axes
    head: Head
    constant: Head
    admitted: np.ndarray
    p: np.ndarray
    proven: np.ndarray

    @property
    def unexplained(self) -> float:
        """The share of the constant's loss that is left."""
        return min(self.head.loss / (self.constant.loss + 1e-30), 1)


def select_singles(
    axes: Axes, axes_of: Callable[[np.ndarray], Axes], variables: int, problem: Problem
) -> Selection:
    """All are tested on `axes`. Those that pass are fitted on `axes_of` their positions."""
    none = np.zeros((len(problem.training_weight), variables), bool)
    constant = constant_head(problem)
    chosen = Selection(axes.take(np.zeros(0, int)), constant, constant, none, np.ones(none.shape), none)
    # First for what each says of the target, and then for what it adds to those that passed.
    for _ in range(2):
        p = np.minimum(chosen.p, _tested(chosen, axes, problem))
        chosen = replace(chosen, p=p, proven=p < _LEVEL / variables)
        if not (chosen.proven & ~chosen.admitted)[0].any():
            break
        chosen = _with(chosen, axes_of(np.flatnonzero(chosen.proven.any(axis=0))), chosen.proven, problem)
    room = np.argsort(np.argsort(np.where(chosen.admitted, 2, chosen.p), axis=1), axis=1) < _MOST_WEAK
    if chosen.admitted[0].any():
        # A kind of fault may show in a few units only, and so gain little. Every unit has a number, so for
        # one this favour goes only to folds that were too small to prove what the whole did.
        favoured = room & (chosen.admitted[0] | (not problem.target.continuous))
        chosen, room = _if_it_helps(chosen, axes, favoured, _LENIENT_Z, problem), room & ~favoured
    return _if_it_helps(chosen, axes, room, _SINGLES_Z, problem)


def select_pairs(
    singles: Selection, axes_of: Callable[[np.ndarray, int], Axes], rivals: np.ndarray, problem: Problem
) -> Selection:
    """`rivals` says for each pair among how many it was picked for its promise, or how many there are.

    `axes_of(positions, most)` gives the largest axes of some of the pairs.
    """
    axes = axes_of(np.arange(len(rivals)), max(_TESTED_PAIR_AXES, _TESTED_AXES_A_PAIR * len(rivals)))
    singles = _pruned(singles) if singles.admitted.any() else singles
    first, more = singles.p.shape[1], [(0, 0), (0, len(rivals))]
    chosen = replace(singles, admitted=np.pad(singles.admitted, more))
    p = p_values(axes, _beyond_the_link(singles.head, problem), problem, first + len(rivals))
    p = p[:, first:] * rivals / len(rivals)
    proven, plausible = p < _PAIRS_LEVEL / len(rivals), (p < _WEAK_PAIRS) | (rivals == len(rivals))
    chosen = replace(chosen, p=np.hstack([singles.p, p]), proven=np.hstack([singles.proven, proven]))
    proven, plausible = (np.pad(each, [(0, 0), (first, 0)]) for each in (proven, plausible))
    if proven[0].any():
        # Among many pairs each has had few axes, which are too few to follow it closely.
        own = axes_of(np.flatnonzero(proven.any(axis=0)) - first, _FITTED_PAIR_AXES)
        chosen = _if_it_helps(chosen, own, proven, 0.0, problem)
    waiting = axes.take((plausible.any(axis=0) & ~chosen.admitted.any(axis=0))[axes.column])
    return _if_it_helps(chosen, waiting.largest(_FITTED_PAIR_AXES), plausible, _PAIRS_Z, problem)


def finished(chosen: Selection, problem: Problem) -> Selection:
    """`chosen` with its prior learnt to the end."""
    if not chosen.admitted.any():
        return chosen
    chosen = _pruned(chosen)
    chosen = _pruned(replace(chosen, head=Fitter(chosen.axes, chosen.head, problem).reweigh(_ROUNDS).head))
    return replace(chosen, head=Fitter(chosen.axes, chosen.head, problem).tune().head)


def humbled(chosen: Selection, problem: Problem) -> Selection:
    """`chosen`, cooled by how little it beats a constant. A narrow win is mostly luck (James and Stein)."""
    if problem.witnesses < _FEWEST_WITNESSES:
        return chosen
    head = chosen.head
    luck = max(problem.gain_z(chosen.constant.losses, head.losses), 1.1) ** -2 * _room(chosen, problem)
    return replace(chosen, head=replace(head, temperature=head.temperature * (1 - luck)))


def _room(chosen: Selection, problem: Problem) -> float:
    """How much of the scores' size can still be in question. Logits may always grow, and a number's not."""
    return chosen.unexplained if problem.target.continuous else 1.0


def _pruned(chosen: Selection) -> Selection:
    """Without the kinds of features that together hardly move any output. They only cost time."""
    axes, head = chosen.axes, chosen.head
    block = axes.blocks(axes.kind)
    shares = sums_by(block, (np.square(head.weights).max(axis=0) * axes.sizes).T)
    shares /= shares.sum(axis=0) + 1e-30
    order = np.argsort(shares.max(axis=1))
    most = _NEGLIGIBLE * chosen.unexplained
    kept = ~np.isin(block, order[shares[order].cumsum(axis=0).max(axis=1) < most])
    # Pairs that came in with the crowd and found nothing to do go whole.
    idle = sums_by(axes.column[np.unique(block, return_index=True)[1]], shares).max(axis=1) < _IDLE
    kept &= ~(axes.of_pairs & idle[axes.column] & ~chosen.proven[0, axes.column])
    head = replace(head, variance=head.variance[..., kept], weights=head.weights[..., kept])
    axes = axes.take(kept)
    admitted = chosen.admitted & np.isin(np.arange(chosen.admitted.shape[1]), axes.column)
    return replace(chosen, axes=axes, head=head, admitted=admitted)


def _tested(chosen: Selection, axes: Axes, problem: Problem) -> np.ndarray:
    waiting = axes.take(~chosen.admitted.all(axis=0)[axes.column])
    return p_values(waiting, chosen.head.residuals(problem), problem, chosen.admitted.shape[1])


def _beyond_the_link(head: Head, problem: Problem) -> np.ndarray:
    """The residuals, less what any smooth function of the scores explains.

    Wrong labels, or classes cut from one sum, bend the link. A pair could mend that, and is no interaction.
    """
    scores, residuals = problem.held_out(head.scores).astype(float), head.residuals(problem)
    distances = cdist(
        scores, scores[spread_out(len(scores), min(_BUMPS, len(scores) // 10 + 1))], "sqeuclidean"
    )
    bumps = np.hstack([np.exp(-distances / (width * distances.mean() + 1e-12)) for width in (0.03, 0.3)])
    return residuals - bumps @ Ridge(bumps.T @ bumps, 1).weights(bumps.T @ residuals)


def _if_it_helps(
    chosen: Selection, axes: Axes, wanted: np.ndarray, least_z: float, problem: Problem
) -> Selection:
    wanted = wanted & np.isin(np.arange(wanted.shape[1]), axes.column)
    if not (wanted & ~chosen.admitted & (wanted | chosen.admitted)[0]).any():
        return chosen
    trial = _with(chosen, axes, wanted, problem)
    if problem.witnesses < _FEWEST_WITNESSES:  # Nothing could be shown, so the variables get the benefit.
        return chosen if axes.of_pairs.any() else trial
    # The trial must beat itself without the newcomers too, since its prior has had one more round.
    head, new = trial.head, ~chosen.admitted[:, None, trial.axes.column]
    without = head.scores - (head.weights * new) @ trial.axes.scores
    rivals = chosen.head, judged(head.variance, head.weights, head.bias, without, problem)
    worth = _PAIRS_GAIN * chosen.constant.loss * _room(chosen, problem) ** 0.5
    if axes.of_pairs.any() and chosen.head.loss - head.loss < worth:
        return chosen
    return trial if min(problem.gain_z(r.losses, head.losses) for r in rivals) > least_z else chosen


def _with(chosen: Selection, axes: Axes, wanted: np.ndarray, problem: Problem) -> Selection:
    """`chosen` with the `wanted` columns too, fitted again from where it stands."""
    admitted, head = chosen.admitted | wanted, chosen.head
    new = axes.take((admitted.any(axis=0) & ~chosen.admitted.any(axis=0))[axes.column])
    both, more = Axes.joined([chosen.axes, new]), [(0, 0), (0, 0), (0, len(new.column))]
    if is_first := not head.variance.any():
        prior = _FIRST_STRENGTH / (curvature(head.scores[0], problem) * np.square(both.scores).sum())
    else:
        prior = _NEWCOMER * head.variance[head.variance > 0].mean()
        # However many they are, they start with no more say than the columns that are there.
        prior = min(prior, (head.variance @ chosen.axes.sizes).mean() / (new.sizes.sum() + 1e-30))
        prior *= _room(chosen, problem)
    entering = (admitted & ~chosen.admitted)[:, None, both.column]
    # A variable's prior follows its evidence. Pairs may each show little, and still help together.
    evidence = np.where(both.of_pairs, 1, _PLAUSIBLE / np.maximum(chosen.p[:, both.column], _PLAUSIBLE))
    priors = (prior * evidence).astype(np.float32)[:, None]
    variance = np.where(entering, priors, np.pad(head.variance, more))
    fitter = Fitter(both, replace(head, variance=variance, weights=np.pad(head.weights, more)), problem)
    return replace(
        chosen,
        axes=both,
        head=(fitter.tune() if is_first else fitter).reweigh(_FIRST_ROUNDS if is_first else 2).head,
        admitted=admitted,
    )
