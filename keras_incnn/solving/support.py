"""Which terms can be believed, and which can stand in for each other."""

from typing import NamedTuple

import numpy as np
from scipy.stats import t as student

from keras_incnn.solving.problem import Problem, sums_by

_NEEDED_Z = 2.5
_NEWTON_STEPS = 3
_FEWEST_WITNESSES = 4


class Support(NamedTuple):
    supported: np.ndarray
    """True or false for each term."""

    stands_in_for: np.ndarray
    """For each term, the position of one that it could replace, or -1."""


def support(
    scores: np.ndarray, constant: np.ndarray, proven: np.ndarray, levels: np.ndarray, problem: Problem
) -> Support:
    """Judge the terms by their held-out `scores (terms, samples, outputs)`, which add to `constant`.

    Each gets a gain, and the one whose gain is least sure is dropped until all are needed. A term that merely
    follows a cause goes that way. So does one of two twins, and it comes back if it could replace the other.
    A needed term is supported if its column was `proven`, or if its gain passes at its one of the `levels`.
    """
    supported, stands_in_for = np.zeros(len(scores), bool), np.full(len(scores), -1)
    if not len(scores) or problem.witnesses < _FEWEST_WITNESSES:
        return Support(supported, stands_in_for)
    hessian, moments, noise = _gains(scores, constant, problem)
    if problem.target.continuous:
        moments = moments - 1  # The prior is no evidence. By it alone, any faint term would seem sure.

    def z(terms: list[int]) -> np.ndarray:
        inverse = np.linalg.inv(hessian[np.ix_(terms, terms)])
        errors = np.linalg.norm(noise[:, terms] @ inverse, axis=0) + 1e-12
        if not problem.target.continuous:
            # Where classes nearly separate the units' slopes all but vanish, and any term would seem sure.
            errors = np.maximum(errors, np.sqrt(np.diag(inverse)))
        return inverse @ moments[terms] / errors

    needed = list(range(len(scores)))
    while needed and (sure := z(needed)).min() < _NEEDED_Z:
        needed.pop(int(sure.argmin()))
    if not needed:
        # Where they separate wholly the loss is flat, and no term looks needed. Each is then judged alone.
        alone = [problem.target.loss(problem.y, each) for each in (constant, *(constant + scores))]
        helps = [problem.gain_z(alone[0], losses) > _NEEDED_Z for losses in alone[1:]]
        return Support(proven & helps, stands_in_for)
    supported[needed] = proven[needed] | (student.sf(sure, max(problem.witnesses - 1, 1)) < levels[needed])
    for term in np.setdiff1d(np.flatnonzero(proven), needed).tolist():
        beside = z([*needed, term])[:-1]
        for other in np.argsort(beside)[: np.sum(beside < _NEEDED_Z)].tolist():
            if z([*needed[:other], *needed[other + 1 :], term])[-1] > _NEEDED_Z and supported[needed[other]]:
                supported[term], stands_in_for[term] = True, needed[other]
                break
    return Support(supported, stands_in_for)


def _gains(scores: np.ndarray, constant: np.ndarray, problem: Problem) -> tuple[np.ndarray, ...]:
    """Near the best gains, the loss is `g @ hessian @ g / 2 - moments @ g`. `noise` is each unit's slope."""
    weight = np.asarray(problem.testing_weight * len(problem.y), np.float32)[:, None]
    flat = scores.reshape(len(scores), -1)
    # A weak prior around 1 keeps the gains finite where the classes separate.
    gains, prior = np.ones(len(scores), np.float32), np.eye(len(scores))
    for _ in range(_NEWTON_STEPS):
        total = constant + np.tensordot(gains, scores, 1)
        slopes = weight * problem.target.gradient(problem.y, total)
        hessian = flat @ (weight * problem.target.hessian_times(total, scores)).reshape(flat.shape).T + prior
        gains = gains - np.asarray(
            np.linalg.solve(hessian, flat @ slopes.ravel() + gains - 1).clip(-1, 1), np.float32
        )
    slopes = weight * problem.target.gradient(problem.y, constant + np.tensordot(gains, scores, 1))
    noise = sums_by(problem.units, np.einsum("cnk,nk->nc", scores, slopes))
    units = len(np.unique(problem.units[problem.left_out_of > 0]))
    return hessian, hessian @ gains, noise * np.sqrt(units / max(units - 1, 1))
