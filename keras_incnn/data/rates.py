"""Refuses classes that were logged at different rates, which a model would tell apart by that alone."""

import numpy as np
import pandas as pd

from keras_incnn.data.readers.account import Account, DataFileError, quote

SAME_RATE = 1.25
"""Two times from row to row are the same rate if their ratio is below this."""


def refuse_unequal_rates(
    times: np.ndarray, offsets: np.ndarray, labels: np.ndarray, classes: np.ndarray, account: Account
) -> None:
    """Each row has a time and a label, its position in `classes` or -1. Recordings start at `offsets`."""
    steps, unit = np.diff(times), ""
    if steps.dtype.kind == "m":
        steps, unit = steps / np.timedelta64(1, "s"), " s"
    within = (steps > 0) & (labels[1:] == labels[:-1]) & (labels[1:] >= 0)
    within[offsets[1:-1] - 1] = False
    if not len(steps := steps[within]) or steps.max() < SAME_RATE * steps.min():
        return
    usual = pd.Series(steps).groupby(labels[1:][within]).median()
    if usual.max() >= SAME_RATE * usual.min():
        fast, slow = (quote(classes[code]) for code in (usual.idxmin(), usual.idxmax()))
        raise DataFileError(
            f"{fast} has a row every {usual.min():g}{unit}, and {slow} every {usual.max():g}{unit}. "
            "That alone would tell the classes apart. Read all at the slower rate, with "
            f"{account.option('every', f'{usual.max():g}{unit.strip()}')}."
        )
