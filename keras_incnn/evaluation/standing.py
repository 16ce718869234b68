"""What the scored samples have in common with those that the model was fitted to."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from keras_incnn.data.overlap import hash_samples, locate, near
from keras_incnn.data.validation import Series, check_one_a_sample
from keras_incnn.data.windows import Chained, Windows, beside

_MOST_FINGERPRINTS = 4096


class Samples(NamedTuple):
    """Checked samples, with their labels and recordings where those are known."""

    X: Series
    y: np.ndarray | None
    groups: np.ndarray | None

    @classmethod
    def of(cls, X: Series, y: Any = None, groups: Any = None) -> Self:
        """`Windows` supply what is None."""
        return cls(X, *describing(X, y=y, groups=groups))


def describing(X: Series, **given: Any) -> list[np.ndarray | None]:
    """Each of `given` as an array of one value a sample. `Windows` supply those that are None."""
    given = dict(zip(given, beside(X, **given), strict=True))
    check_one_a_sample(len(X), **given)
    return [None if values is None else pd.Series(values).to_numpy() for values in given.values()]


@dataclass(frozen=True)
class Standing:
    """For each sample: whether it repeats training, and whether its recording took part in training.

    `compared` says how much of the training data there was to compare with.
    """

    seen: np.ndarray
    familiar: np.ndarray
    compared: Literal["fingerprints", "rows", "recordings"]

    def take(self, index: np.ndarray) -> Standing:
        return Standing(self.seen[index], self.familiar[index], self.compared)

    def in_words(self, recordings: int) -> tuple[str, str]:
        """What the samples are, to follow "scored on"; and what to bear in mind about them, if anything."""
        if self.seen.all():
            return "training data", "The model trained on these data, so they do not say how it does on new."
        if self.seen.any():
            return "data that it partly trained on", (
                f"The training data recur in {self.seen.sum():,} of the samples, which flatters the model."
            )
        if self.compared == "fingerprints":
            return "these samples", "If the model trained on these samples, the figures are too high."
        if self.familiar.any():
            where = "held-out blocks of time" + " and recordings" * (not self.familiar.all())
            return where, (
                "They share no row with training, but a recording or its name. "
                "New recordings may score lower."
            )
        if self.compared == "rows":
            return "held-out samples", "They share no row with training. Their recordings are not known."
        return f"{recordings:,} unseen recording{'s' * (recordings > 1)}", ""


def compare(train: Samples, asked: Samples) -> Standing:
    """Row by row, and recording by recording. A copy of a recording counts as that recording."""
    count, steps = train.X.shape[:2]
    joined = _join(train.X, asked.X)
    tracks = locate(joined)
    track, clock = tracks.track, tracks.clock(steps)
    seen = near(clock[count:], clock[:count], steps)
    if not isinstance(joined, Windows):  # `locate` lets a sample that hardly changes pass as new.
        seen |= np.isin(hash_samples(asked.X)[0], hash_samples(train.X)[0])
    familiar = seen | np.isin(track[count:], track[:count])
    if train.groups is None or asked.groups is None:
        return Standing(seen, familiar, "rows")
    return Standing(seen, familiar | pd.Series(asked.groups).isin(train.groups).to_numpy(), "recordings")


def fingerprints(X: Series) -> np.ndarray:
    """Hashes of some of the samples, by which a saved model knows its training data and holds none of it."""
    hashes, is_varied = hash_samples(X)
    return np.unique(hashes[is_varied])[:_MOST_FINGERPRINTS]


def by_fingerprints(known: np.ndarray | None, asked: Samples) -> Standing:
    """Take each recording in which one of the `known` fingerprints turns up for training data."""
    seen = np.zeros(len(asked.X), bool) if known is None else np.isin(hash_samples(asked.X)[0], known)
    if asked.groups is not None:
        seen = pd.Series(asked.groups).isin(asked.groups[seen]).to_numpy()
    return Standing(seen, seen, "fingerprints")


def share_a_source(a: Series, b: Series) -> bool:
    """Whether both are parts of the same `Windows`."""
    return isinstance(a, Windows) and isinstance(b, Windows) and a.rows is b.rows


def _join(train: Any, X: Any) -> Series:
    return (
        replace(train, first=np.r_[train.first, X.first]) if share_a_source(train, X) else Chained(train, X)
    )
