"""Reading a `tf.data.Dataset` in bounded memory."""

import tempfile
from typing import Any

import numpy as np


def is_dataset(X: Any) -> bool:
    """Whether `X` is a `tf.data.Dataset`. Asking does not import TensorFlow."""
    return hasattr(X, "element_spec")


def unpack_dataset(dataset: Any) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """`X`, `y` and weights of a dataset of `x`, `(x, y)` or `(x, y, weight)`, batched or not.

    Fitting needs several passes in an order of its own, so the samples go to a nameless temporary
    file, which is mapped into memory and vanishes with the array.
    """
    import tensorflow as tf

    specs = dataset.element_spec if isinstance(dataset.element_spec, tuple) else (dataset.element_spec,)
    if len(specs) > 3 or not all(isinstance(spec, tf.TensorSpec) for spec in specs):
        raise ValueError(
            f"The dataset must yield x, (x, y) or (x, y, weight). It yields {dataset.element_spec}."
        )
    if any(spec.shape.rank is None for spec in specs):
        raise ValueError("The dataset does not know its elements' shapes. Give them with `tf.ensure_shape`.")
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
        if not file.tell():
            raise ValueError("The dataset is empty.")
        if len(shapes) != 1:
            raise ValueError(f"The dataset must hold samples of one shape. Its shapes are {sorted(shapes)}.")
        file.flush()
        X = np.memmap(file, np.float32, "r").reshape(-1, *shapes.pop())
    y, weight, *_ = [*(np.concatenate(part) for part in zip(*others, strict=True)), None, None]
    if y is not None and y.dtype == object:
        y = np.char.decode(y.astype(bytes), "utf-8")
    return X, y, weight
