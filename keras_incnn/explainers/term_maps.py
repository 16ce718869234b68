"""The activation maps of the default InCNN, which has no layer of cells to take gradients at.

Its last layer is linear in features that are sums over time. So activation times gradient, however the
gradient is averaged, is a term's contribution at a step, and a map is the positive part of those, smoothed.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from keras import ops

from keras_incnn.data.terms import membership, shared_equally
from keras_incnn.data.validation import Series
from keras_incnn.explainers.reading import Reading
from keras_incnn.targets import Classes

# In steps to each side, and at most an eighth of the window: a step's own contribution follows its noise.
_REACH = 4
# Cells of about this share of the peak are mostly that noise, and are dimmed. The order of cells stays.
_FAINT = 0.03


class TermMaps:
    """Stands in for a `CamAdapter`. `stored` is the `explanations_` of the model's classifier, if any."""

    def __init__(self, model: Any, stored: Mapping[str, np.ndarray]) -> None:
        self._arguments = model, Classes(np.arange(model.output_shape[1])), stored
        self._halves = shared_equally(membership(model.terms, range(model.input_shape[2])))

    def layer_cells(self, X: Series, target: np.ndarray) -> dict[str, np.ndarray]:
        return {"features": self._parts(X, target)["term_map"].clip(min=0)}

    def maps(self, X: Series, target: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        parts = self._parts(X, target)
        return self._arguments[1].link(parts["scores"]), self._maps(np, parts["term_map"])

    def maps_in_graph(self, x: Any, target: Any) -> dict[str, Any]:
        return self._maps(ops, Reading(*self._arguments, in_graph=True).contributions(x, target)["term_map"])

    def _parts(self, X: Series, target: np.ndarray) -> dict[str, np.ndarray]:
        reading = Reading(*self._arguments)
        return reading.runner(reading.contributions)(X, target)

    def _maps(self, xp: Any, cells: Any) -> dict[str, Any]:
        cells = xp.maximum(_placed(xp, cells), 0.0)
        cells = cells * (cells / (cells + _FAINT * xp.max(cells, (1, 2), keepdims=True) + 1e-30))
        maps = {
            "time_map": xp.sum(cells, 2),
            "variable_map": xp.matmul(cells, self._halves),
            "term_map": cells,
        }
        return {
            name: heat / xp.maximum(xp.max(heat, tuple(range(1, len(heat.shape))), keepdims=True), 1e-30)
            for name, heat in maps.items()
        }


def _placed(xp: Any, cells: Any) -> Any:
    """Each step as a weighted mean of its neighbours, as if under a convolution's receptive field."""
    steps = cells.shape[1]
    reach = min(_REACH, steps // 8)
    taper, padded = np.bartlett(2 * reach + 3)[1:-1], xp.pad(cells, [(0, 0), (reach, reach), (0, 0)])
    total = sum(float(weight) * padded[:, i : i + steps] for i, weight in enumerate(taper))
    return total / np.convolve(np.ones(steps), taper, "same").astype("float32")[:, None]
