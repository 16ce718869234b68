"""The adapter to tf-keras-vis, and the same maps as graph operations for export.

A plain tf-keras-vis call builds a new model and runs it eagerly, once for each layer. Here one traced
pass gives the activations and gradients of all layers, and the library turns them into cells.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_incnn.data.validation import Series
from keras_incnn.explainers.tracing import scores, trace
from keras_incnn.explainers.views import View
from keras_incnn.training.inference import BatchRunner

with warnings.catch_warnings():
    # The library imports a SciPy namespace that is deprecated; users can do nothing about that.
    warnings.simplefilter("ignore", DeprecationWarning)
    from tf_keras_vis.gradcam import Gradcam
    from tf_keras_vis.layercam import Layercam


class CamAdapter:
    """Computes `views` of `model` by LayerCAM if `by_cell`, and by Grad-CAM otherwise.

    A target of -1 stands for the model's own predicted class.
    """

    def __init__(
        self, model: keras.Model, shape: tuple[int, int], views: dict[str, View], by_cell: bool
    ) -> None:
        self.views = views
        self._model, self._by_cell = model, by_cell
        self._library = (Layercam if by_cell else Gradcam)(model)
        self._runner = BatchRunner(self._gradients, shape)

    def cells(self, X: Series, target: np.ndarray) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        """For each batch, its probabilities and each view's cells at its layer's own resolution."""
        for probabilities, layers in self._runner.batches(X, target):
            cells = {call: self._library_cells(call, *pair) for call, pair in layers.items()}
            yield probabilities, {name: cells[view.call] for name, view in self.views.items()}

    def maps(self, X: Series, target: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The probabilities, and each view at the input's resolution with its peak at 1."""
        maps = {name: np.empty((len(X), *view.shape), np.float32) for name, view in self.views.items()}
        probabilities, start = [], 0
        for batch, cells in self.cells(X, target):
            for name, view in self.views.items():
                placed = cells[name].reshape(len(batch), -1) @ view.matrix.T
                peak = placed.max(axis=1, keepdims=True)
                maps[name][start : start + len(batch)] = (placed / np.where(peak > 0, peak, 1)).reshape(
                    -1, *view.shape
                )
            probabilities.append(batch)
            start += len(batch)
        return np.concatenate(probabilities), maps

    def maps_in_graph(self, x: Any, target: Any) -> dict[str, Any]:
        """`maps` for one batch as tensors. The library computes in NumPy, so it cannot be exported."""
        layers = self._gradients(x, target)[1]
        maps = {}
        for name, view in self.views.items():
            activations, gradients = layers[view.call]
            axes = self._averaged_axes(view.call, len(gradients.shape))
            weights = ops.relu(gradients) if self._by_cell else ops.mean(gradients, axes, keepdims=True)
            cells = ops.reshape(ops.relu(ops.sum(activations * weights, -1)), (-1, view.matrix.shape[1]))
            entries = view.matrix.tocoo()
            matrix = tf.SparseTensor(np.stack(entries.coords, 1).astype("int64"), entries.data, entries.shape)
            placed = ops.transpose(tf.sparse.sparse_dense_matmul(matrix, cells, adjoint_b=True))
            peak = ops.max(placed, axis=1, keepdims=True)
            maps[name] = ops.reshape(ops.divide_no_nan(placed, peak), (-1, *view.shape))
        return maps

    def _gradients(self, x: Any, target: Any) -> tuple[Any, dict[int, tuple[Any, Any]]]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(x)
            calls = trace(self._model, x)
            logits, probabilities = scores(calls)
            chosen = ops.where(target < 0, ops.cast(ops.argmax(logits, -1), target.dtype), target)
            score = ops.sum(logits * ops.one_hot(chosen, logits.shape[-1]))
        activations = {view.call: calls[view.call].output for view in self.views.values()}
        gradients = tape.gradient(score, activations)
        for view in self.views.values():
            if gradients[view.call] is None:
                raise ValueError(f"No gradient flows from the model's logits to the layer {view.layer!r}.")
        return probabilities, {
            call: (ops.cast(activations[call], "float32"), ops.cast(gradients[call], "float32"))
            for call in activations
        }

    def _averaged_axes(self, call: int, rank: int) -> tuple[int, ...]:
        """Grad-CAM averages over one feature map. In an InCNN, each column has feature maps of its own."""
        by_term = "term_map" in self.views and self.views["term_map"].call == call
        return (1,) if by_term else tuple(range(1, rank - 1))

    def _library_cells(self, call: int, activations: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        calculate = self._library._calculate_cam
        if self._by_cell:
            return calculate(gradients, activations, _relu, _relu)
        if len(self._averaged_axes(call, gradients.ndim)) == gradients.ndim - 2:
            return calculate(gradients, activations, tf.constant, _relu)
        # The library averages over every middle axis, so each column goes in as a sample.
        samples, steps, columns, channels = gradients.shape
        alone = [part.swapaxes(1, 2).reshape(-1, steps, channels) for part in (gradients, activations)]
        return calculate(*alone, tf.constant, _relu).reshape(samples, columns, steps).swapaxes(1, 2)


def _relu(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0)
