"""The base of the layers whose arithmetic is in `bank`."""

from typing import Any

import keras
import numpy as np
from keras import ops


class NamedWeights(keras.layers.Layer):
    """A float32 layer that hands its weights by name to the same arithmetic in a graph or in NumPy."""

    known: dict[str, keras.Variable]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def tensors(self) -> dict[str, Any]:
        return {name: ops.convert_to_tensor(weight) for name, weight in self.known.items()}

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: ops.convert_to_numpy(weight) for name, weight in self.known.items()}
