"""From what users pass to `fit` to checked samples, label codes and weights."""

import tempfile
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from keras_incnn import data
from keras_incnn.data.validation import Series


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
        return type(self)(
            data.take(self.X, index), self.y[index], groups, weight, self.num_classes, self.seed
        )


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
            X, labels, weight = data.take(X, kept), labels[kept], weight[kept]
            groups = None if groups is None else groups[kept]
        weight = (weight / weight.mean()).astype(np.float32)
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


def unpack_dataset(dataset: tf.data.Dataset) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """`X`, `y` and weights of a dataset of `x`, `(x, y)` or `(x, y, weight)`, batched or not.

    Fitting needs several passes in an order of its own, so the samples go to a nameless temporary
    file, which is mapped into memory and vanishes with the array.
    """
    specs = dataset.element_spec if isinstance(dataset.element_spec, tuple) else (dataset.element_spec,)
    if len(specs) > 3 or not all(isinstance(spec, tf.TensorSpec) for spec in specs):
        raise ValueError(
            f"The dataset must yield x, (x, y) or (x, y, weight). It yields {dataset.element_spec}."
        )
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError("The dataset never ends. Remove its `repeat()`: one pass is all that is read.")
    x = specs[0].shape
    batched = x.rank == 3 or (specs[1].shape.rank != 0 if len(specs) > 1 else x.rank == 2 and x[0] is None)
    shapes: set[tuple[int, ...]] = set()
    others: list[list[np.ndarray]] = []
    with tempfile.TemporaryFile() as file:
        for element in (dataset if batched else dataset.batch(1024)).as_numpy_iterator():
            samples, *rest = element if isinstance(element, tuple) else (element,)
            shapes.add(samples.shape[1:])
            file.write(samples.astype(np.float32).tobytes())
            others.append(rest)
        if len(shapes) != 1:
            raise ValueError(f"The dataset must hold samples of one shape. Its shapes are {sorted(shapes)}.")
        file.flush()
        X = np.memmap(file, np.float32, "r").reshape(-1, *shapes.pop())
    y, weight, *_ = [*(np.concatenate(part) for part in zip(*others, strict=True)), None, None]
    if y is not None and y.dtype == object:
        y = np.char.decode(y.astype(bytes), "utf-8")
    return X, y, weight
