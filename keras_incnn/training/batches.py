"""Training data as blocks of batches, so that neither Python nor memory sets the pace."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_incnn.data.validation import Series, as_series, chunks
from keras_incnn.training.probing import takes_gaps

_BLOCK_VALUES = 1 << 22


class Block(NamedTuple):
    """Consecutive batches of one size. Each array starts with the axes `(steps, batch)`."""

    x: np.ndarray
    y: np.ndarray | None
    weights: np.ndarray

    def map(self, function: Callable[[Any], Any]) -> Block:
        """The block of `function` applied to each array."""
        return Block._make(array if array is None else function(array) for array in self)


class Batches:
    """Reads arrays, memory maps, window views or a batched `tf.data.Dataset`, a block at a time.

    Attributes:
        steps: Batches in one pass, as far as is known.
        probe: A few samples from all over the data.
        variance: Of the targets, or 1 if they have none.
    """

    def __init__(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, batch_size: int, model: keras.Model
    ) -> None:
        self._dataset = X if isinstance(X, tf.data.Dataset) else None
        self._model = model
        if self._dataset is not None:
            if y is not None or sample_weight is not None:
                raise ValueError(
                    "A dataset must yield its own labels and weights: (X, y) or (X, y, weights)."
                )
            X, y, sample_weight = _first_batch(X)
            batch_size = len(X)
        self._arrays = X, y, sample_weight = _checked(X, y, sample_weight, model)
        spread = np.linspace(0, len(X) - 1, min(len(X), 32), dtype=int)
        self.probe = np.asarray(X[spread], keras.config.floatx())
        self.variance = 1.0 if y is None else float(np.var(y, dtype=float)) or 1.0
        self._batch = min(batch_size, len(X))
        self._rows = self._batch * max(1, _BLOCK_VALUES // (self._batch * X.shape[1] * X.shape[2]))
        self.steps = (
            -(-len(X) // self._batch) if self._dataset is None else max(1, int(self._dataset.cardinality()))
        )

    def fingerprint(self) -> int:
        """A number that tells this data from other data. A dataset may shuffle, so only its size counts."""
        if self._dataset is not None:
            return self.steps
        X, *columns = self._arrays
        return digest(chain(chunks(X), (column for column in columns if column is not None)))

    def blocks(self, rng: np.random.Generator | None = None) -> Iterator[Block]:
        """One pass over the data. `rng` shuffles arrays; a dataset keeps its own order."""
        if self._dataset is not None:
            for rows in self._dataset.rebatch(self._rows).as_numpy_iterator():
                X, y, weights = keras.utils.unpack_x_y_sample_weight(rows)
                arrays = _checked(X, y, weights, self._model)
                yield from self._blocks(arrays, np.arange(len(arrays[0])))
            return
        samples = len(self._arrays[0])
        order = np.arange(samples) if rng is None else rng.permutation(samples)
        for start in range(0, samples, self._rows):
            yield from self._blocks(self._arrays, order[start : start + self._rows])

    def _blocks(self, arrays: tuple[Any, Any, Any], rows: np.ndarray) -> Iterator[Block]:
        """The whole batches among `rows`, and then the short one."""
        X, y, sample_weight = arrays
        whole, rest = np.split(rows, [len(rows) - len(rows) % self._batch])
        for index in (whole.reshape(-1, self._batch), rest[None]):
            if index.size:
                x = np.asarray(X[index.ravel()], self.probe.dtype).reshape(*index.shape, *X.shape[1:])
                weights = np.ones(index.shape) if sample_weight is None else sample_weight[index]
                yield Block(x, None if y is None else y[index], weights.astype(x.dtype))


def digest(arrays: Iterable[np.ndarray]) -> int:
    """A checksum of the values in `arrays`."""
    return reduce(lambda total, array: zlib.crc32(array.tobytes(), total), arrays, 0)


def _first_batch(dataset: tf.data.Dataset) -> tuple[Any, Any, Any]:
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError("The dataset repeats for ever, but an epoch is one pass over it. Use .take(steps).")
    first = next(dataset.as_numpy_iterator(), None)
    if first is None:
        raise ValueError("The dataset is empty.")
    X, y, sample_weight = keras.utils.unpack_x_y_sample_weight(first)
    if np.ndim(X) != 3:
        raise ValueError(
            "A dataset must yield batches of shape (samples, time, variables): call .batch(32) on it. "
            f"Received shape {np.shape(X)}."
        )
    return X, y, sample_weight


def _series(X: Any, model: keras.Model) -> Series:
    shape = getattr(model, "input_shape", None)
    shape = shape[1:] if isinstance(shape, tuple) and len(shape) == 3 and None not in shape[1:] else None
    try:
        return as_series(X, shape)
    except ValueError:
        series = as_series(X, shape, gaps=True)
        if shape not in (None, series.shape[1:]) or not takes_gaps(model, series[:1]):
            raise
        return series


def _checked(X: Any, y: Any, sample_weight: Any, model: keras.Model) -> tuple[Any, Any, Any]:
    X = _series(X, model)
    if y is not None:
        y = np.asarray(y)
        if y.dtype.kind not in "biuf":
            raise ValueError(
                f"y must hold class numbers, not {y.dtype.name}. `InCNNClassifier` takes labels of any kind."
            )
        if y.shape[:1] != (len(X),):
            raise ValueError(f"X has {len(X)} samples, but y has shape {y.shape}.")
        if not np.isfinite(y).all():
            raise ValueError(f"y is NaN or infinite at sample {np.argwhere(~np.isfinite(y))[0, 0]}.")
    if sample_weight is not None:
        sample_weight = np.asarray(sample_weight, "float32")
        if sample_weight.shape != (len(X),) or not np.all((sample_weight >= 0) & (sample_weight < np.inf)):
            raise ValueError(
                f"`sample_weight` must hold one finite number, 0 or more, for each of the {len(X)} samples."
            )
    return X, y, sample_weight
