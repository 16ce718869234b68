"""MTEX-CNN (Assaf and Schumann 2019): one stage that keeps the variables apart, then one across them."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import initializers, layers

from keras_incnn.data.validation import as_shape, check_count
from keras_incnn.layers import Scaling
from keras_incnn.models.network import Network, doubted

_SHORT = 64
# Stated, because Keras otherwise follows a setting of the user's.
_AXES = {"data_format": "channels_last"}


@keras.saving.register_keras_serializable("keras_incnn")
class MTEXCNN(Network):
    """A classifier whose two stages give a variable × time map and a time map.

    k × 1 convolutions see one variable at a time, a 1 × 1 convolution leaves one value for each step and
    variable, and a 1-D convolution runs across all variables. The maps are read from the layers
    "variable_features" and "time_features". The model takes raw units once `adapt` is called,
    and gives probabilities. `MTEXCNN(input_shape, num_classes, **MTEXCNN.PUBLISHED)` has the sizes in
    public use.

    Args:
        input_shape: `(time, variables)`, of any size.
        num_classes: The number of classes.
        filters: One count for each k × 1 convolution, then one for the 1-D convolution.
        kernel_sizes: Their lengths in time.
        strides: Their strides in time. By default 2 in the first beyond 64 steps, in the second beyond
            256, in the third beyond 1,024, and otherwise 1.
        dropout: The rate after each of them.
        dense_units: The width of the hidden dense layer.
        l1: The penalty on the 1-D convolution's weights. It silences variables that do not help.
        l2: The penalty on the dense layer's weights.
        pooling: "mixed" passes on each filter's mean and maximum over time; None passes on every cell.
        two_sided: Standardize the one map, and pass on how far it lies above and below its mean as two
            channels. Otherwise a pattern that lowers the map is invisible to the activation maps.
        seed: Fixes the initial weights and the dropout.
        doubts: Whether to be less sure of samples that are unlike those given to `adapt`.

    >>> MTEXCNN((78, 9), num_classes=3).output_shape
    (None, 3)
    """

    PUBLISHED = dict(  # noqa: C408, RUF012
        filters=(64, 128, 128),
        kernel_sizes=(8, 6, 4),
        strides=(2, 2, 2),
        dropout=0.4,
        dense_units=128,
        l1=0.0,
        l2=0.2,
        pooling=None,
        two_sided=False,
    )

    def __init__(
        self,
        input_shape: Sequence[int],
        num_classes: int,
        filters: Sequence[int] = (16, 16, 64),
        kernel_sizes: Sequence[int] = (5, 3, 7),
        strides: Sequence[int] | None = None,
        dropout: float = 0.1,
        dense_units: int = 64,
        l1: float = 1e-3,
        l2: float = 1e-3,
        pooling: str | None = "mixed",
        two_sided: bool = True,
        seed: int | None = None,
        doubts: bool = True,
        **kwargs: Any,
    ) -> None:
        input_shape = as_shape(input_shape)
        check_count("num_classes", num_classes, 2)
        strides = _strides(input_shape[0], np.size(filters)) if strides is None else strides
        sizes = {"filters": filters, "kernel_sizes": kernel_sizes, "strides": strides}
        _check_design(sizes, pooling)
        arguments: dict[str, Any] = {
            "input_shape": list(input_shape),
            "num_classes": int(num_classes),
            **{name: [int(value) for value in values] for name, values in sizes.items()},
            "dropout": float(dropout),
            "dense_units": int(dense_units),
            "l1": float(l1),
            "l2": float(l2),
            "pooling": pooling,
            "two_sided": bool(two_sided),
            "seed": None if seed is None else int(seed),
            "doubts": bool(doubts),
        }
        super().__init__(*_graph(**arguments), **kwargs)
        self._arguments = arguments

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable, **self._arguments}


def _graph(
    input_shape: list[int],
    num_classes: int,
    filters: list[int],
    kernel_sizes: list[int],
    strides: list[int],
    dropout: float,
    dense_units: int,
    l1: float,
    l2: float,
    pooling: str | None,
    two_sided: bool,
    seed: int | None,
    doubts: bool,
) -> tuple[Any, Any]:
    # Stored models are rebuilt from this graph: its layers and their order are part of the file format.
    generator = np.random.default_rng(seed)

    def draw() -> int:
        return int(generator.integers(2**31 - 1))

    def options(name: str) -> dict[str, Any]:
        return {"activation": "relu", "kernel_initializer": initializers.HeUniform(draw()), "name": name}

    inputs = keras.Input(tuple(input_shape), name="series")
    x = layers.Reshape((*input_shape, 1), name="apart")(Scaling(name="scaling")(inputs))
    *first_stage, last = zip(filters, kernel_sizes, strides, strict=True)
    for depth, (count, size, stride) in enumerate(first_stage, 1):
        name = "variable_features" if depth == len(first_stage) and not two_sided else f"conv_{depth}"
        x = layers.Conv2D(count, (size, 1), (stride, 1), "same", **_AXES, **options(name))(x)
        x = layers.Dropout(dropout, seed=draw(), name=f"dropout_{depth}")(x)
    # Linear, because a ReLU on a single unit can die and take the whole network with it.
    even = initializers.Constant(1 / x.shape[-1])
    x = layers.Conv2D(1, 1, kernel_initializer=even, name="one_map", **_AXES)(x)
    x = _two_sides(x) if two_sided else x
    x = layers.Reshape((x.shape[1], x.shape[2] * x.shape[3]), name="together")(x)
    sparse = keras.regularizers.L1(l1)
    x = layers.Conv1D(*last, "same", kernel_regularizer=sparse, **_AXES, **options("time_features"))(x)
    if pooling:
        pooled = [
            layers.GlobalAveragePooling1D(name="mean", **_AXES)(x),
            layers.GlobalMaxPooling1D(name="max", **_AXES)(x),
        ]
        x = layers.Concatenate(name="pooled")(pooled)
    else:
        x = layers.Flatten(name="flat", **_AXES)(x)
    x = layers.Dropout(dropout, seed=draw(), name="dropout")(x)
    x = layers.Dense(dense_units, kernel_regularizer=keras.regularizers.L2(l2), **options("features"))(x)
    x = layers.Dense(num_classes, kernel_initializer=initializers.GlorotUniform(draw()), name="logits")(x)
    return inputs, layers.Softmax(name="probabilities")(doubted(x, inputs, doubts))


def _two_sides(x: Any) -> Any:
    # A brief pattern barely moves the map from its mean. Unless standardized, training can stall at chance.
    x = layers.BatchNormalization(axis=2, momentum=0.9, center=False, scale=False, name="standardized")(x)
    sides = layers.Concatenate(name="sides")([x, layers.Rescaling(-1, name="negated")(x)])
    return layers.ReLU(name="variable_features")(sides)


def _strides(steps: int, convolutions: int) -> list[int]:
    """Halve the series in each convolution that finds it long. Short ones keep every step."""
    return [2 if steps > _SHORT * 4**depth else 1 for depth in range(convolutions)]


def _check_design(sizes: dict[str, Any], pooling: str | None) -> None:
    shapes = {np.shape(values) for values in sizes.values()}
    if len(shapes) > 1 or shapes.pop() < (2,):
        raise ValueError(
            "`filters`, `kernel_sizes` and `strides` must each hold one number for every k × 1 convolution "
            f"and one more for the 1-D convolution. Received: {sizes}"
        )
    if pooling not in ("mixed", None):
        raise ValueError(f'`pooling` must be "mixed" or None. Received: {pooling!r}')
