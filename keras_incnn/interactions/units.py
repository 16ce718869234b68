"""The independent units that a test rests on, and whether there are enough of them."""

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from keras_incnn.data.layout import independent_units
from keras_incnn.data.validation import Series, chunks
from keras_incnn.data.windows import Windows
from keras_incnn.interactions.sample import TESTED_SHARE

_MIN_UNITS = 20
_MIN_UNITS_A_CLASS = 3
_PROBED_SAMPLES = 5000
_ALIKE_Z = 4.5


def find_units(X: Series, y: np.ndarray, groups: np.ndarray | None, level: float) -> tuple[np.ndarray, str]:
    """Each sample's unit, numbered from 0; and why no term can be tested at the unadjusted `level`, if so.

    Windows that do not overlap share no rows, but they still share their recording's chance traits.
    So where no recordings are known and neighbours are alike, each run of one label is a unit.
    """
    units = independent_units(X, groups)
    # Where every sample is a recording of its own, `Windows` say no more than an array does.
    known = groups is not None or (isinstance(X, Windows) and not pd.Index(X.groups).is_unique)
    if known or not _neighbours_are_alike(X, y, units):
        advice = (
            "Windows of one recording are not independent. "
            "For a long log, pass as `groups` stretches that are much longer than its memory."
        )
        return units, _obstacle(y, units, level, advice)
    runs = np.cumsum(np.diff(y, prepend=y[0]) != 0)
    units = pd.factorize(pd.Series(runs).groupby(units).transform("first"))[0]
    advice = (
        "Neighbouring samples are alike, so each run of one label counted as one recording. "
        "Pass `groups` to say which recording each sample comes from."
    )
    return units, _obstacle(y, units, level, advice)


def _neighbours_are_alike(X: Series, y: np.ndarray, units: np.ndarray) -> bool:
    """Whether a level, a spread or a correlation carries over from one unit to the next of its class."""
    count = min(len(y), _PROBED_SAMPLES)
    traits = []
    for chunk in chunks(X, 500):
        within = chunk - chunk.mean(axis=1, keepdims=True, dtype=np.float64)
        beside = (within * np.roll(within, 1, axis=2)).mean(axis=1)
        traits.append(np.hstack([chunk.mean(axis=1), within.std(axis=1), beside]))
        if 500 * len(traits) >= count:
            break
    y, units = y[:count], units[:count]
    ranks = pd.DataFrame(rankdata(np.concatenate(traits)[:count], axis=0))
    centred = (ranks - ranks.groupby(y).transform("mean")).to_numpy()
    neighbours = (y[1:] == y[:-1]) & (units[1:] != units[:-1])
    products = (centred[1:] * centred[:-1])[neighbours]
    # The products alone understate the spread of a variable that is flat but for a rare alarm.
    variances = pd.DataFrame(centred**2).groupby(y).transform("mean").to_numpy()[1:][neighbours]
    spread = np.maximum(np.linalg.norm(products, axis=0), np.linalg.norm(variances, axis=0))
    return bool((products.sum(axis=0) > _ALIKE_Z * spread + 1e-6).any())


def _obstacle(y: np.ndarray, units: np.ndarray, level: float, advice: str) -> str:
    count = units.max() + 1
    kind, advice = ("samples", "") if count == len(y) else ("recordings", f" {advice}")
    # No squared z-score can exceed the number of tested units, so with fewer no term could pass.
    needed = max(_MIN_UNITS, int(np.ceil(ndtri(level / 2) ** 2 / TESTED_SHARE)))
    if count < needed:
        return f"Too few independent {kind}: there are {count}, and the test needs {needed}.{advice}"
    units_a_class = np.bincount(np.unique(y.astype(np.int64) * count + units) // count)
    if np.sort(units_a_class)[-2] < _MIN_UNITS_A_CLASS:
        return (
            f"Too few independent {kind}: at least two classes must each have {_MIN_UNITS_A_CLASS}, "
            f"or a class cannot be told from the chance traits of its {kind}.{advice}"
        )
    return ""
