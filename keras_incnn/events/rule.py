"""The rule that opens and closes alarms. It looks only backwards."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy.signal import lfilter
from scipy.special import logit

from keras_incnn.targets import recognise

UNDECIDED = -1
USUAL_THRESHOLD = 0.8
# In log odds. One row speaks at most 99 to 1, so that a run of certain rows does not take long to forget.
_STRONGEST, _HEADROOM = 4.6, 1.5
_NARROWEST_BAND, _WIDEST_BAND = 1.0, 2.0


class _Normal(Enum):
    COMMONEST = "the commonest class, unless the model has stored another"


COMMONEST = _Normal.COMMONEST
"""The default of `normal`, for which None says that no class is, and any text may be a label."""


def normal_code(normal: Any, classes: np.ndarray) -> int | None:
    """The position of the class that a user calls normal."""
    if normal is None:
        return None
    if np.ndim(normal) or (code := int(recognise([normal], classes)[0])) < 0:
        raise ValueError(f"The normal class must be one of {classes.tolist()}. Received: {normal!r}")
    return code


@dataclass(frozen=True)
class AlarmRule:
    """Holds one class until the smoothed odds clearly favour another.

    Each class's log probability is averaged, with weights that fade over `memory` rows. An alarm opens
    when a class would have the probability `threshold` against `normal` alone. It closes well below that.
    Without a normal class, `threshold` is what a class needs against the one that is held.

    >>> p = np.array([0.1, 0.95, 0.1, 0.1, 0.95, 0.95, 0.95, 0.4, 0.95, 0.05, 0.05])
    >>> Alarms(AlarmRule(normal=0, threshold=0.8, memory=1)).follow(np.c_[1 - p, p]).tolist()
    [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0]
    """

    normal: int | None
    """The position of the normal class."""
    threshold: float
    memory: float

    def __post_init__(self) -> None:
        least = 0.5 if self.normal is None else 0
        if not isinstance(self.threshold, Real) or not least < float(self.threshold) < 1:
            raise ValueError(
                f"The threshold must be a probability between {least} and 1. Received: {self.threshold!r}"
            )

    @cached_property
    def opening(self) -> float:
        """The log odds at which an alarm opens."""
        return float(logit(self.threshold))

    @cached_property
    def closing(self) -> float:
        """The log odds at which it closes."""
        return self.opening - min(max(self.opening + 1, _NARROWEST_BAND), _WIDEST_BAND)

    @property
    def strongest(self) -> float:
        """The most log odds that one row counts for."""
        return max(_STRONGEST, self.opening + _HEADROOM, _HEADROOM - self.closing)

    def smooth(self, probabilities: np.ndarray, carry: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """`(classes, rows)` of evidence, and the `carry` with which the next rows go on to the last bit."""
        shares = np.array(probabilities.T, np.float64, order="C")
        evidence = np.log(np.maximum(shares / shares.max(axis=0), np.exp(-self.strongest)))
        rate = 1 / (1 + self.memory)
        carry = np.zeros((len(shares), 1)) if carry is None else carry
        return lfilter([rate], [1, rate - 1], evidence, zi=carry)

    def decide(
        self, evidence: np.ndarray, held: int = UNDECIDED, fresh: np.ndarray | None = None
    ) -> np.ndarray:
        """The class that is held at each row, if `held` was before. The `fresh` rows have no past."""
        if self.normal is None:
            successor = first = evidence.argmax(axis=0)
            beaten = evidence.max(axis=0) - evidence >= self.opening
        else:
            lead = evidence - evidence[self.normal]
            lead[self.normal] = -np.inf
            best, leader = lead.max(axis=0), lead.argmax(axis=0)
            opens, closes = best >= self.opening, best <= self.closing
            beaten = closes | (best - lead >= max(self.opening, _WIDEST_BAND))
            beaten[self.normal] = opens
            successor, first = np.where(closes, self.normal, leader), np.where(opens, leader, self.normal)
        if fresh is not None:
            beaten[:, fresh], successor[fresh] = True, first[fresh]
        states, row = np.empty(len(first), np.int32), 0
        held = first[0] if held == UNDECIDED else held
        # One turn for each change of class, not for each row.
        while beaten[held, change := row + beaten[held, row:].argmax()]:
            states[row:change] = held
            states[change] = held = successor[change]
            if (row := change + 1) == len(states):
                break
        states[row:] = held
        return states


class Alarms:
    """An `AlarmRule` at work. The result does not depend on how the rows are cut into calls."""

    def __init__(self, rule: AlarmRule) -> None:
        self.rule, self.held = rule, UNDECIDED
        self._carry: np.ndarray | None = None

    def follow(self, probabilities: np.ndarray, doubted: np.ndarray | None = None) -> np.ndarray:
        """The class that is held at each row. A row without an answer changes nothing.

        A model is never sure of rows that are `doubted` as unfamiliar. A threshold above the usual one would
        hide the worst faults, so it does not apply to them.
        """
        if doubted is not None and self.rule.threshold > USUAL_THRESHOLD and doubted.any():
            probabilities = probabilities.astype(np.float64)
            probabilities[doubted] **= self.rule.opening / logit(USUAL_THRESHOLD)
        answered = ~np.isnan(probabilities[:, 0])
        states = np.array([self.held])
        if answered.any():
            evidence, self._carry = self.rule.smooth(probabilities[answered], self._carry)
            states = np.concatenate([states, self.rule.decide(evidence, self.held)])
            self.held = int(states[-1])
        return states[answered.cumsum()]
