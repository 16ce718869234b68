"""How much less sure an answer is when some of its variables are unfamiliar."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_incnn.bank.arrays import anywhere, as_float
from keras_incnn.data.terms import membership

_MATTERS = 0.1  # The share from which marked variables bring full doubt.
_MINOR = 0.25  # Of the share of a class's leading variable.
_MOST_LOG_ODDS = 2.0  # Under full doubt. It is a probability of 0.88.
_NEWTON_STEPS = 4
_LEAST_PROBABILITY = 1e-6
_TINY = 1e-12


def reliance(
    shares: np.ndarray, terms: Sequence[Sequence[int]], conditions: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Each variable's share in the class that needs it most, and whether it is minor in all of them.

    `shares` is `(scopes, terms)`. A pair is lost with either of its variables, so it counts fully for both.
    Every sensor rests on the `conditions`.

    >>> reliance(np.array([[0.5, 0.0, 0.125, 0.375]]), [(0,), (1,), (2,), (0, 1)], ())
    (array([0.875, 0.375, 0.125], dtype=float32), array([False, False,  True]))
    """
    holds = membership(terms, range(sum(len(term) == 1 for term in terms)))
    by_variable = np.nan_to_num(shares).astype(np.float32) @ holds
    minor = (by_variable <= _MINOR * by_variable.max(axis=1, keepdims=True)).all(axis=0)
    by_variable[:, list(conditions)], minor[list(conditions)] = 1, False
    return by_variable.max(axis=0), minor


def _concern(xp: Any, marks: Any, shares: Any) -> Any:
    """From 0 for a sample without marks, to 1 where the marked variables matter. `(samples,)`.

    `shares` holds each variable's share of the model. Ones give full concern for any mark.
    """
    return xp.minimum(xp.sum(as_float(xp, marks) * shares, axis=1) / _MATTERS, 1.0)


def probabilities(xp: Any, sure: Any, marks: Any, shares: Any) -> Any:
    """The probabilities `sure` of a head that has no logits, after doubt."""
    logs = xp.log(xp.maximum(sure, _LEAST_PROBABILITY))
    scale = factor(xp, logs, marks, shares)
    masses = xp.exp(scale * logs)
    return xp.where(scale < 1, masses / xp.sum(masses, axis=1, keepdims=True), sure)


def factor(xp: Any, logits: Any, marks: Any, shares: Any) -> Any:
    """`(samples, 1)`: what to multiply each sample's `logits`, or finite log probabilities, by.

    It is 1 without marks or rivals, and never more. The likeliest class stays, and its log odds are bent
    towards a limit, so that surer answers remain surer.

    >>> factor(np, np.float32([[0, 20], [0, 20]]), np.array([[False], [True]]), np.ones(1)).round(2).tolist()
    [[1.0], [0.1]]
    """
    if logits.shape[1] == 1 or not anywhere(xp, marks):
        return xp.ones_like(logits[:, :1])
    worry = _concern(xp, marks, shares)[:, None]
    behind = xp.max(logits, axis=1, keepdims=True) - logits
    rivals = as_float(xp, behind > 0)
    tied = xp.sum(1 - rivals, axis=1, keepdims=True) > 1
    # Counted from the nearest rival, no sum underflows.
    lead = xp.min(xp.where(behind > 0, behind, xp.max(behind, axis=1, keepdims=True)), axis=1, keepdims=True)
    further = rivals * (behind - lead)

    def log_odds(scale: Any) -> tuple[Any, Any]:
        """Of the likeliest class at this scale of the logits, and their derivative."""
        masses = rivals * xp.exp(-scale * further)
        total = xp.maximum(xp.sum(masses, axis=1, keepdims=True), _TINY)
        return scale * lead - xp.log(total), lead + xp.sum(masses * further, axis=1, keepdims=True) / total

    sure, _ = log_odds(1.0)
    wanted = sure / xp.sqrt(1 + xp.square(sure * worry / _MOST_LOG_ODDS))
    # The log odds are concave in the scale, so no step of Newton's method ends above the answer.
    scale = xp.ones_like(sure)
    for _ in range(_NEWTON_STEPS):
        reached, slope = log_odds(scale)
        scale = xp.clip(scale + (wanted - reached) / xp.maximum(slope, _TINY), 0.0, 1.0)
    return xp.where((worry > 0) & (sure > 0) & ~tied, scale, 1.0)
