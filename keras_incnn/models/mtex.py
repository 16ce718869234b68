"""MTEX-CNN (Assaf and Schumann 2019): one stage that keeps the variables apart, then one across them."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import layers

from keras_incnn.layers import Scaling


@keras.saving.register_keras_serializable("keras_incnn")
class MTEXCNN(keras.Model):
    """A classifier whose two stages give a variable × time map and a time map.

    k × 1 convolutions see one variable at a time; the last is named "variable_features". A 1 × 1
    convolution leaves one value for each step and variable, and the 1-D convolution "time_features"
    runs across all variables. The model takes raw units once its "scaling" layer is adapted, and
    gives probabilities. `MTEXCNN(input_shape, num_classes, **MTEXCNN.PUBLISHED)` has the sizes in
    public use.

    Args:
        input_shape: `(time, variables)`, of any size.
        num_classes: The number of classes.
        filters: One count for each k × 1 convolution, then one for the 1-D convolution.
        kernel_sizes: Their lengths in time.
        strides: Their strides in time.
        dropout: The rate after each of them.
        dense_units: The width of the hidden dense layer.
        l2: The penalty on that layer's weights.
        pooling: "mixed" gives that layer each filter's mean and maximum over time; None gives it every cell.
        seed: Fixes the initial weights and the dropout.

    >>> MTEXCNN((78, 9), num_classes=3).output_shape
    (None, 3)
    """

    PUBLISHED = dict(  # noqa: C408, RUF012
        filters=(64, 128, 128),
        kernel_sizes=(8, 6, 4),
        strides=(2, 2, 2),
        dropout=0.4,
        dense_units=128,
        l2=0.2,
        pooling=None,
    )

    def __init__(
        self,
        input_shape: Sequence[int],
        num_classes: int,
        filters: Sequence[int] = (16, 16, 64),
        kernel_sizes: Sequence[int] = (7, 5, 5),
        strides: Sequence[int] = (2, 1, 1),
        dropout: float = 0.0,
        dense_units: int = 64,
        l2: float = 1e-3,
        pooling: str | None = "mixed",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        sizes = {"filters": filters, "kernel_sizes": kernel_sizes, "strides": strides}
        _check(input_shape, num_classes, sizes, pooling)
        arguments = {
            "input_shape": [int(size) for size in input_shape],
            "num_classes": int(num_classes),
            **{name: [int(value) for value in values] for name, values in sizes.items()},
            "dropout": float(dropout),
            "dense_units": int(dense_units),
            "l2": float(l2),
            "pooling": pooling,
            "seed": None if seed is None else int(seed),
        }
        super().__init__(*_graph(**arguments), **kwargs)
        self._arguments = arguments

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable, **self._arguments}


def _graph(input_shape, num_classes, filters, kernel_sizes, strides, dropout, dense_units, l2, pooling, seed):  # type: ignore
    generator = np.random.default_rng(seed)

    def draw() -> int:
        return int(generator.integers(2**31 - 1))

    def options(name: str) -> dict[str, Any]:
        return {
            "activation": "relu",
            "kernel_initializer": keras.initializers.HeUniform(draw()),
            "name": name,
        }

    inputs = keras.Input(tuple(input_shape), name="series")
    x = layers.Reshape((*input_shape, 1), name="apart")(Scaling(name="scaling")(inputs))
    *first_stage, last = zip(filters, kernel_sizes, strides, strict=True)
    for depth, (count, size, stride) in enumerate(first_stage, 1):
        name = "variable_features" if depth == len(first_stage) else f"conv_{depth}"
        x = layers.Conv2D(count, (size, 1), (stride, 1), "same", **options(name))(x)
        x = layers.Dropout(dropout, seed=draw(), name=f"dropout_{depth}")(x)
    x = layers.Conv2D(1, 1, kernel_initializer=keras.initializers.Constant(1 / x.shape[-1]), name="one_map")(
        x
    )
    x = layers.Reshape(x.shape[1:3], name="together")(x)
    x = layers.Conv1D(*last, "same", **options("time_features"))(x)
    x = layers.Dropout(dropout, seed=draw(), name="dropout")(x)
    if pooling:
        pooled = [layers.GlobalAveragePooling1D(name="mean")(x), layers.GlobalMaxPooling1D(name="max")(x)]
        x = layers.Concatenate(name="pooled")(pooled)
    else:
        x = layers.Flatten(name="flat")(x)
    x = layers.Dense(dense_units, kernel_regularizer=keras.regularizers.L2(l2), **options("features"))(x)
    x = layers.Dense(num_classes, kernel_initializer=keras.initializers.GlorotUniform(draw()), name="logits")(
        x
    )
    return inputs, layers.Softmax(name="probabilities")(x)


def _check(input_shape: Sequence[int], num_classes: int, sizes: dict[str, Any], pooling: str | None) -> None:
    if len(input_shape) != 2 or not all(size and size > 0 for size in input_shape):
        raise ValueError(f"`input_shape` must be (time, variables), both positive. Received: {input_shape}")
    if num_classes < 2:
        raise ValueError(f"`num_classes` must be at least 2. Received: {num_classes}")
    shapes = {np.shape(values) for values in sizes.values()}
    if len(shapes) > 1 or shapes.pop() < (2,):
        raise ValueError(
            "`filters`, `kernel_sizes` and `strides` must each hold one number for every k × 1 convolution "
            f"and one more for the 1-D convolution. Received: {sizes}"
        )
    if pooling not in ("mixed", None):
        raise ValueError(f'`pooling` must be "mixed" or None. Received: {pooling!r}')
