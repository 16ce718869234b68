"""The part of the confusion matrix that the page has room for."""

from dataclasses import dataclass

import numpy as np

_MOST_CLASSES = 25


@dataclass(frozen=True)
class Confusion:
    """Counts by label and answer, for the classes at `codes`. `totals` count every answer to a label."""

    codes: list[int]
    counts: list[list[int]]
    totals: list[int]
    hidden: int


def most_confused(counts: np.ndarray) -> Confusion:
    involved = counts.sum(axis=0) + counts.sum(axis=1)
    present, mistakes = np.flatnonzero(involved), involved - 2 * counts.diagonal()
    codes = np.sort(present[np.argsort(-mistakes[present], kind="stable")[:_MOST_CLASSES]])
    return Confusion(
        codes.tolist(),
        counts[np.ix_(codes, codes)].tolist(),
        counts[codes].sum(axis=1).tolist(),
        len(present) - len(codes),
    )
