"""Fills short runs of missing values, and finds the rows of long ones."""

from collections.abc import Callable, Sequence

import numpy as np

from keras_incnn.data.readers.account import Account, DataFileError, quote

MAX_FILLED_RUN = 5


def fill_missing(
    rows: np.ndarray, breaks: np.ndarray, names: Sequence[str], place: Callable[[int], str], account: Account
) -> np.ndarray:
    """Interpolate runs of NaN in place, never across one of `breaks`. Returns the rows left incomplete."""
    lost = np.zeros(len(rows), bool)
    breaks = np.r_[breaks, True]
    for values, name in zip(rows.T, names, strict=True):
        at = np.flatnonzero(np.isnan(values))
        if not len(at):
            continue
        begins = np.r_[True, np.diff(at) > 1] | breaks[at]
        run = np.cumsum(begins) - 1
        length = np.bincount(run)[run]
        first = at[begins][run]
        after = first + length
        left = np.where(breaks[first], np.nan, values[first - 1])
        right = np.where(breaks[after], np.nan, values[after % len(values)])
        left, right = np.where(np.isnan(left), right, left), np.where(np.isnan(right), left, right)
        short = (length <= MAX_FILLED_RUN) & ~np.isnan(left)
        values[at[short]] = (left + (right - left) * (at - first + 1) / (length + 1))[short]
        lost[at[~short]] = True
        if short.any():
            what = f"Missing values filled by a straight line (up to {MAX_FILLED_RUN} in a row)"
            account.count(what, short.sum(), f"{place(at[short][0])}, {quote(name)}")
        if not short.all():
            what = "Values missing in longer runs, whose rows are left out"
            account.count(what, (~short).sum(), f"{place(at[~short][0])}, {quote(name)}")
        if 2 * lost.sum() > len(rows):
            raise DataFileError(
                f"{place(at[~short][0])}: {quote(name)} is missing for more than {MAX_FILLED_RUN} rows "
                "on end, and such runs take up over half of the data. Fill them, or --ignore the column."
            )
    return lost
