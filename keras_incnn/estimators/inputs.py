"""From what users pass to `fit` to checked samples, label codes and weights."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from keras_incnn.data.splits import split
from keras_incnn.data.validation import Series, as_names
from keras_incnn.data.windows import Windows, take


@dataclass(frozen=True)
class TrainingData:
    """Checked samples in raw units, with `y` as positions in `classes_`. Weights are positive, of mean 1."""

    X: Series
    y: np.ndarray
    groups: np.ndarray | None
    sample_weight: np.ndarray | None
    num_classes: int
    seed: int

    def take(self, index: np.ndarray) -> Self:
        """These samples alone. A memory map or a view is not copied."""
        groups, weight = (None if a is None else a[index] for a in (self.groups, self.sample_weight))
        return type(self)(take(self.X, index), self.y[index], groups, weight, self.num_classes, self.seed)

    def hold_out(self, fraction: float = 0.2) -> tuple[Self, Self | None]:
        """A part to train on and, unless the data is too small, a part that shares no row with it."""
        kept, held = split(self.X, self.y, self.groups, fraction, random_state=self.seed)
        return (self.take(kept), self.take(held)) if len(held) else (self, None)


def training_data(
    X: Series, y: Any, groups: Any, sample_weight: Any, seed: int
) -> tuple[TrainingData, np.ndarray]:
    """The data to fit, without the samples of weight 0, and its sorted classes."""
    labels = _as_labels(y)
    groups = None if groups is None else np.asarray(groups)
    weight = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    for name, values in {"y": labels, "groups": groups, "sample_weight": weight}.items():
        if values is not None and values.shape != (len(X),):
            raise ValueError(
                f"`{name}` must hold one value for each of the {len(X)} samples of X. "
                f"Received shape {values.shape}."
            )
    if groups is not None and pd.isna(groups).any():
        raise ValueError(f"`groups` is missing at sample {pd.isna(groups).argmax()}.")
    if weight is not None:
        if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.any()):
            raise ValueError(
                "`sample_weight` must be finite and not negative, and no set of weights may be all zero."
            )
        if not weight.all():
            kept = np.flatnonzero(weight)
            X, labels, weight = take(X, kept), labels[kept], weight[kept]
            groups = None if groups is None else groups[kept]
        # The solver divides by the weights, which must not overflow float32.
        weight = np.maximum(weight / weight.mean(), 1e-20).astype(np.float32)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"y holds one class only, {classes.tolist()[0]!r}. Add samples of at least one other class."
        )
    return TrainingData(X, codes.astype(np.int32), groups, weight, len(classes), seed), classes


def _as_labels(y: Any) -> np.ndarray:
    if y is None:
        raise ValueError("The classifier requires y to be passed, but the target y is None.")
    # NumPy would turn the list [1, "a"] into text, and the label 1 would come back as "1".
    mixed = isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1
    labels = np.asarray(y, dtype=object if mixed else None)
    if labels.dtype.kind == "T":  # NumPy stores its variable-width text only by pickling it.
        labels = labels.astype(object)
    if labels.ndim == 2 and labels.shape[1] > 1:
        raise ValueError(
            f"y must hold one label a sample. Received shape {labels.shape}. "
            "For one-hot rows, pass y.argmax(axis=1)."
        )
    labels = column_or_1d(labels, warn=True)
    if (missing := pd.isna(labels)).any():
        raise ValueError(f"y is missing (NaN or None) at sample {missing.argmax()}. Label it or drop it.")
    if labels.dtype == object:
        if pd.api.types.infer_dtype(labels) == "string":
            return labels
        if any(isinstance(label, str) for label in labels):
            raise ValueError("y mixes text with other labels. Make them all text, or all numbers.")
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f":
        check_classification_targets(labels)
    return labels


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
