"""Whether answers go with the truth more than chance would have them, counted over units of evidence."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, ndtr

from keras_incnn.data.readers.account import listing, quote
from keras_incnn.evaluation.intervals import Units
from keras_incnn.targets import Classes, Target

LEVEL = 0.025
# With fewer ways to deal the labels to the units, the right one is too easily guessed.
_FEWEST_DEALS = 20
# The correlation of a number with itself one block later, past which the log holds about one swing of it.
_ONE_SWING = 0.75

_ADVICE = "New recordings can settle it."


class Chance(NamedTuple):
    """The p-value, or None and why these data cannot tell."""

    p_value: float | None
    obstacle: str = ""


def against_chance(target: Target, y: np.ndarray, outputs: np.ndarray, units: Units) -> Chance:
    """Test that `outputs` rise and fall with `y`, with every class weighing the same.

    Each unit's part of their covariance is as likely to be negative as positive under chance. So the sum
    is set against the parts' own sizes, and no single unit can carry it.
    """
    if obstacle := _too_few(target, y, units):
        return Chance(None, obstacle)
    strata = target.strata(y)
    weights = 1 / np.bincount(strata)[strata]
    truth, answers = (part - np.average(part, 0, weights) for part in (target.matrix(y), outputs))
    if np.ptp(outputs, axis=0).max() == 0:
        return Chance(0.5)
    parts = np.bincount(units.of, weights * (truth * answers).sum(axis=1))
    spread = np.sqrt(len(parts) * parts.mean() ** 2 + units.variance(parts - parts.mean()))
    return Chance(float(ndtr(-parts.sum() / spread)) if spread else 0.5)


def one_stretch(names: list[object], all_of_them: bool) -> str:
    """Why classes that the model was trained and tested on within one stretch prove nothing."""
    which = "each class" if all_of_them else listing([*map(quote, names)], 5)
    verb = "are each" if len(names) > 1 and not all_of_them else "is"
    return f"{which} {verb} one stretch of time or one recording, which any drift sets apart. {_ADVICE}"


def _too_few(target: Target, y: np.ndarray, units: Units) -> str:
    count = len(units.continues) + 1
    if np.ptp(y) == 0:
        return "all the scored samples have the same label."
    if isinstance(target, Classes):
        holding = np.bincount(np.unique(y * count + units.of) // count)
        deals = gammaln(holding.sum() + 1) - gammaln(holding + 1).sum()
    else:
        deals = count * np.log(2)
        means = np.bincount(units.of, y - y.mean()) / np.bincount(units.of)
        if units.covariance(means) > _ONE_SWING * count * y.var():
            return f"the target makes one slow swing, which any sensor that drifts can follow. {_ADVICE}"
    if count < 5 or deals < np.log(_FEWEST_DEALS) - 1e-9:
        return f"the scored samples are too few recordings or stretches of time, {count}. {_ADVICE}"
    return ""
