"""What a network is fitted to: checked samples, encoded targets and weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_incnn.data.splits import split
from keras_incnn.data.validation import Series, check_one_a_sample
from keras_incnn.data.windows import take
from keras_incnn.targets import Classes, Target

# A weight that float32 rounds to 0 could leave a fold with none, and the solver divides by the weights.
_LEAST_WEIGHT = 1e-20


@dataclass(frozen=True)
class TrainingData:
    """Checked samples in raw units, with `y` encoded by `target`. Weights are positive, of mean 1."""

    X: Series
    y: np.ndarray
    groups: np.ndarray | None
    sample_weight: np.ndarray | None
    target: Target
    seed: int

    @property
    def strata(self) -> np.ndarray:
        """What splits and subsamples keep some samples of: the classes, if there are any."""
        return self.target.strata(self.y)

    def take(self, index: np.ndarray) -> Self:
        """These samples alone. A memory map or a view is not copied."""
        groups, weight = (None if a is None else a[index] for a in (self.groups, self.sample_weight))
        return type(self)(take(self.X, index), self.y[index], groups, weight, self.target, self.seed)

    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the two parts of `hold_out`."""
        return split(self.X, self.strata, self.groups, random_state=self.seed)

    def hold_out(self) -> tuple[Self, Self | None]:
        """A part to train on and, unless the data is too small, a part that shares no row with it."""
        kept, held = self.split()
        return (self.take(kept), self.take(held)) if len(held) else (self, None)


def training_data(
    X: Series,
    y: Any,
    groups: Any,
    sample_weight: Any,
    kind: type[Target] | Target = Classes,
    seed: int = 0,
    class_weight: Any = None,
) -> TrainingData:
    """The data to fit, without the samples of weight 0. `kind` is a target, or one to learn from `y`."""
    y = kind.check(y)
    groups = None if groups is None else np.asarray(groups)
    weight = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    check_one_a_sample(len(X), y=y, groups=groups, sample_weight=weight)
    if groups is not None and pd.isna(groups).any():
        raise ValueError(f"`groups` is missing at sample {pd.isna(groups).argmax()}.")
    if weight is not None:
        _check_weights("sample_weight", weight)
    if class_weight is not None:
        weight = _weighed_by_class(class_weight, y, np.ones(len(y)) if weight is None else weight)
    if weight is not None:
        if not weight.all():
            kept = np.flatnonzero(weight)
            X, y, weight = take(X, kept), y[kept], weight[kept]
            groups = None if groups is None else groups[kept]
        weight = np.maximum(weight / weight.mean(), _LEAST_WEIGHT).astype(np.float32)
    target = kind if isinstance(kind, Target) else kind.of(y)
    return TrainingData(X, target.encode(y), groups, weight, target, seed)


def _weighed_by_class(class_weight: Any, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
    classes, codes = np.unique(labels, return_inverse=True)
    if isinstance(class_weight, str) and class_weight == "balanced":
        return weight / np.bincount(codes, weight).clip(min=1e-300)[codes]
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f'`class_weight` must be "balanced", or a weight for each label. Received: {class_weight!r}'
        )
    named, present = set(class_weight), set(classes.tolist())
    # A fold may lack a class. A stray key beside a class without one is a misspelling.
    if named - present and present - named:
        raise ValueError(
            f"`class_weight` names {(named - present).pop()!r}, but the classes are {classes.tolist()}."
        )
    weight = weight * np.array([class_weight.get(label, 1) for label in classes.tolist()], float)[codes]
    _check_weights("class_weight", weight)
    return weight


def _check_weights(name: str, weight: np.ndarray) -> None:
    if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.any()):
        raise ValueError(f"`{name}` must be finite and not negative, and no set of weights may be all zero.")
