"""Calling a graph on any number of samples: traced once, in batches sized by memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_incnn.data.validation import Series

# Values in the largest tensor of one batch. Larger batches fall out of the cache and run slower.
_BATCH_VALUES = 1 << 21
_MAX_BATCH = 4096
_CACHED_VALUES = 50_000
# Tracing and optimizing a graph costs about what this many batches lose without one.
_EAGER_BATCHES = 12


class BatchRunner:
    """Runs `function(x, *extras)` as one graph that serves every batch size.

    `function` maps float32 samples, and any `extras` with a row a sample, to a tensor or to a tuple
    or dictionary of tensors with a row a sample. Keep the runner: the first call traces the graph.

    A runner for a passing job, such as a step of a fit, names the `network` whose layers `function`
    uses. It then traces only once the work is large enough to repay that. The last bits of a result
    can differ before and after, so predictions do without.

    >>> double = BatchRunner(lambda x: 2 * x, input_shape=(2, 1))
    >>> double(np.ones((3, 2, 1))).shape
    (3, 2, 1)
    """

    def __init__(
        self, function: Callable[..., Any], input_shape: tuple[int, ...], network: keras.Model | None = None
    ) -> None:
        self._function = function
        self._input_shape = tuple(input_shape)
        self._graph: Any = None
        self._batch_size, self._eager_batches = 1, 0
        if network is not None:
            self._batch_size = _batch_size(layer.output.shape for layer in network.layers)
            self._eager_batches = _EAGER_BATCHES

    def __call__(self, X: Series, *extras: np.ndarray) -> Any:
        """The results for all of `X`, as NumPy arrays."""
        batches = self.batches(X, *extras)
        first = next(batches)
        if len(X) <= self._batch_size:
            return first
        whole = [np.empty((len(X), *part.shape[1:]), part.dtype) for part in tf.nest.flatten(first)]
        for start in range(0, len(X), self._batch_size):
            for array, part in zip(whole, tf.nest.flatten(next(batches) if start else first), strict=True):
                array[start : start + len(part)] = part
        return tf.nest.pack_sequence_as(first, whole)

    def batches(self, X: Series, *extras: np.ndarray) -> Iterator[Any]:
        """The results batch by batch, for callers that reduce them as they come."""
        samples = max(len(X), 1)
        if self._graph is None:
            self._eager_batches -= math.ceil(samples / self._batch_size)
            if self._eager_batches < 0:
                self._trace(extras)
        function = self._graph or self._function
        for start in range(0, samples, self._batch_size):
            rows = slice(start, start + self._batch_size)
            inputs = [np.asarray(X[rows], dtype=np.float32), *(extra[rows] for extra in extras)]
            outputs = function(*map(tf.constant, inputs))
            yield tf.nest.map_structure(lambda tensor: tensor.numpy(), outputs)

    def _trace(self, extras: tuple[np.ndarray, ...]) -> None:
        specs = [tf.TensorSpec((None, *self._input_shape), tf.float32)]
        specs += [tf.TensorSpec((None, *extra.shape[1:]), extra.dtype) for extra in extras]
        function = self._function
        traced = tf.function(lambda *inputs: function(*inputs), autograph=False).get_concrete_function(*specs)
        self._batch_size = batch_size_of(traced.graph)
        self._graph = traced


class NumpyRunner(BatchRunner):
    """Runs a NumPy function in batches that stay in the cache, if a sample takes so many `values`."""

    def __init__(self, function: Callable[..., Any], values: int) -> None:
        self._function, self._batch_size = function, min(max(_CACHED_VALUES // values, 1), 256)

    def batches(self, X: Series, *extras: np.ndarray) -> Iterator[Any]:
        for start in range(0, max(len(X), 1), self._batch_size):
            rows = slice(start, start + self._batch_size)
            yield self._function(np.asarray(X[rows], np.float32), *(extra[rows] for extra in extras))


def feature_runner(network: Any, keep: Any = None) -> BatchRunner:
    """Gives a `Network`'s features. `keep(build)` gives a graph that lasts; else it is a passing job."""
    if in_numpy := network.features_in_numpy():
        return NumpyRunner(in_numpy, math.prod(network.input_shape[1:]))
    if keep is None:
        return BatchRunner(network.up_to("features"), network.input_shape[1:], network)
    return keep(lambda: network.up_to("features"))


def batch_size_of(graph: tf.Graph) -> int:
    """How many samples to give `graph` at once, judged by the most values one takes in any tensor."""
    return _batch_size(t.shape.as_list() for op in graph.get_operations() for t in op.outputs if t.shape.rank)


def _batch_size(shapes: Iterable[Sequence[int | None]]) -> int:
    largest = max(math.prod(filter(None, shape)) for shape in shapes if None in shape)
    return min(max(_BATCH_VALUES // largest, 1), _MAX_BATCH)
