"""From what users pass to `fit` to checked samples, encoded targets and weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from keras_incnn.data.frames import unpack_frames
from keras_incnn.data.splits import split
from keras_incnn.data.validation import Series, as_names, as_series
from keras_incnn.data.windows import Windows, take
from keras_incnn.estimators.datasets import is_dataset, unpack_dataset
from keras_incnn.targets import Classes, Target


class Given(NamedTuple):
    """Checked samples, and what came with them or beside them."""

    X: Series
    y: Any
    groups: Any
    names: tuple[str, ...]
    sample_weight: Any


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

    def split(self, fraction: float = 0.2) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the two parts of `hold_out`."""
        return split(self.X, self.strata, self.groups, fraction, random_state=self.seed)

    def hold_out(self, fraction: float = 0.2) -> tuple[Self, Self | None]:
        """A part to train on and, unless the data is too small, a part that shares no row with it."""
        kept, held = self.split(fraction)
        return (self.take(kept), self.take(held)) if len(held) else (self, None)


def unpack(
    X: Any, y: Any = None, groups: Any = None, names: Any = None, weight: Any = None, *, gaps: bool = False
) -> Given:
    """Take from `Windows`, frames or a dataset whatever the other arguments leave open."""
    if is_dataset(X):
        if y is not None:
            raise ValueError("Pass no y beside a dataset: let it yield (x, y).")
        X, y, weights = unpack_dataset(X)
        weight = weights if weight is None else weight
    elif isinstance(X, Windows):
        y, groups = X.y if y is None else y, X.groups if groups is None else groups
        names = X.variable_names if names is None else names
    elif getattr(X, "ndim", 0) == 2 and 0 in X.shape:
        check_array(X)  # refuses an empty table in scikit-learn's words
    else:
        X, names, _ = frames = unpack_frames(X, names, rename=True)
        y, groups, weight = map(frames.per_sample, (y, groups, weight))
    X = as_series(X, names=names, gaps=gaps)
    return Given(X, y, groups, as_names(names, X.shape[2]), weight)


def training_data(
    X: Series,
    y: Any,
    groups: Any,
    sample_weight: Any,
    seed: int,
    kind: type[Target] = Classes,
    class_weight: Any = None,
) -> TrainingData:
    """The data to fit, without the samples of weight 0."""
    y = kind.check(y)
    groups = None if groups is None else np.asarray(groups)
    weight = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    for name, values in {"y": y, "groups": groups, "sample_weight": weight}.items():
        if values is not None and values.shape != (len(X),):
            raise ValueError(
                f"`{name}` must hold one value for each of the {len(X)} samples of X. "
                f"Received shape {values.shape}."
            )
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
        # The solver divides by the weights, which must not overflow float32.
        weight = np.maximum(weight / weight.mean(), 1e-20).astype(np.float32)
    target = kind.of(y)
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


def in_named_order(windows: Windows, names: tuple[str, ...], strict: bool = True) -> Windows:
    """`windows` with their variables in the order of `names`.

    Wholly other names match by position if one side has no names of its own, or if not `strict`.
    """
    given = windows.variable_names
    by_position = set(given).isdisjoint(names) and (
        not strict or as_names(None, len(names)) in (given, names)
    )
    if given == names or len(given) != len(names) or by_position:
        return windows
    if missing := [name for name in names if name not in given]:
        raise ValueError(
            f"The windows lack the variables {missing}. They have {list(given)}. "
            "Rename them, or pass `np.asarray(windows)` to match them by position."
        )
    return replace(windows, rows=windows.rows[:, [given.index(name) for name in names]], variable_names=names)
