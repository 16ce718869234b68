"""The adapter to tf-keras-vis, and the same maps as graph operations for export.

A plain tf-keras-vis call builds a new model and runs it eagerly, once for each layer. Here one traced
pass gives the activations and gradients of all layers, and the library turns them into cells.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_incnn.data.validation import Series
from keras_incnn.explainers.black_box import BlackBox
from keras_incnn.explainers.tracing import scores, trace
from keras_incnn.explainers.views import Source, View

with warnings.catch_warnings():
    # The library imports a SciPy namespace that is deprecated; users can do nothing about that.
    warnings.simplefilter("ignore", DeprecationWarning)
    from tf_keras_vis.gradcam import Gradcam
    from tf_keras_vis.layercam import Layercam

Parts = list[tuple[Any, Any]]
"""A layer's activations and their gradients, in groups of channels that share a receptive field."""


class CamAdapter:
    """Computes `views` of a network by LayerCAM if `by_cell`, and by Grad-CAM otherwise.

    A target of -1 stands for the network's own predicted class.
    """

    def __init__(self, box: BlackBox, shape: tuple[int, int], views: dict[str, View], by_cell: bool) -> None:
        self.views, self._by_cell = views, by_cell
        self._sources = {view.source.call: view.source for view in views.values()}
        self._library = (Layercam if by_cell else Gradcam)(box.network)
        self._gradients = partial(_gradients, box.network, self._sources)
        self._runner = box.runner(f"gradients {sorted(self._sources)}", self._gradients, shape)

    def cells(self, X: Series, target: np.ndarray) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        """For each batch, its probabilities and each view's cells at its layer's own resolution."""
        for probabilities, layers in self._runner.batches(X, target):
            cells = {
                call: np.concatenate([self._library_cells(self._sources[call], *part) for part in parts], 1)
                for call, parts in layers.items()
            }
            yield probabilities, {name: cells[view.source.call] for name, view in self.views.items()}

    def layer_cells(self, X: Series, target: np.ndarray) -> dict[str, np.ndarray]:
        """All the `cells`, by the name of their layer."""
        batches = [cells for _, cells in self.cells(X, target)]
        return {
            view.source.layer: np.concatenate([b[name] for b in batches]) for name, view in self.views.items()
        }

    def maps(self, X: Series, target: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The probabilities, and each view at the input's resolution with its peak at 1."""
        maps = {name: np.empty((len(X), *view.shape), np.float32) for name, view in self.views.items()}
        probabilities, start = [], 0
        for batch, cells in self.cells(X, target):
            rows = slice(start, start := start + len(batch))
            for name, view in self.views.items():
                placed = (view.matrix @ cells[name].reshape(len(batch), -1).T).T
                peak = placed.max(axis=1, keepdims=True)
                maps[name][rows] = (placed / np.where(peak > 0, peak, 1)).reshape(-1, *view.shape)
            probabilities.append(batch)
        return np.concatenate(probabilities), maps

    def maps_in_graph(self, x: Any, target: Any) -> dict[str, Any]:
        """`maps` for one batch as tensors. The library computes in NumPy, so it cannot be exported."""
        cells = {
            call: ops.concatenate([self._graph_cells(self._sources[call], *part) for part in parts], 1)
            for call, parts in self._gradients(x, target)[1].items()
        }
        maps = {}
        for name, view in self.views.items():
            entries = view.matrix.tocoo()
            matrix = tf.SparseTensor(np.stack(entries.coords, 1).astype("int64"), entries.data, entries.shape)
            flat = ops.reshape(cells[view.source.call], (-1, entries.shape[1]))
            placed = ops.transpose(tf.sparse.sparse_dense_matmul(matrix, flat, adjoint_b=True))
            peak = ops.max(placed, axis=1, keepdims=True)
            maps[name] = ops.reshape(ops.divide_no_nan(placed, peak), (-1, *view.shape))
        return maps

    def _library_cells(self, source: Source, activations: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        calculate = self._library._calculate_cam
        if self._by_cell:
            return calculate(gradients, activations, None if source.bank else _relu, _relu)
        if not source.by_term:
            return calculate(gradients, activations, tf.constant, _relu)
        # The library averages over every middle axis, so each column goes in as a sample.
        samples, steps, columns, channels = gradients.shape
        alone = [part.swapaxes(1, 2).reshape(-1, steps, channels) for part in (gradients, activations)]
        return calculate(*alone, tf.constant, _relu).reshape(samples, columns, steps).swapaxes(1, 2)

    def _graph_cells(self, source: Source, activations: Any, gradients: Any) -> Any:
        if self._by_cell:
            weights = gradients if source.bank else ops.relu(gradients)
        else:
            axes = (1,) if source.by_term else tuple(range(1, len(gradients.shape) - 1))
            weights = ops.mean(gradients, axes, keepdims=True)
        return ops.relu(ops.sum(activations * weights, -1))


def _gradients(
    model: keras.Model, sources: dict[int, Source], x: Any, target: Any
) -> tuple[Any, dict[int, Parts]]:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(x)
        calls = trace(model, x)
        logits, probabilities = scores(calls)
        chosen = ops.where(target < 0, ops.cast(ops.argmax(logits, -1), target.dtype), target)
        score = ops.sum(logits * ops.one_hot(chosen, logits.shape[-1]))
    activations = {call: calls[call].output for call in sources}
    gradients = tape.gradient(score, activations)
    layers = {}
    for call, source in sources.items():
        if gradients[call] is None:
            raise ValueError(f"No gradient flows from the model's logits to the layer {source.layer!r}.")
        whole = (
            tf.cast(activations[call], "float32"),
            tf.cast(tf.convert_to_tensor(gradients[call]), "float32"),
        )
        layers[call] = source.bank.split(*whole) if source.bank else [whole]
    return probabilities, layers


def _relu(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0)
