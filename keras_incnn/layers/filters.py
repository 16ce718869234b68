"""What `PairwiseConv` and `ColumnConv` have in common."""

import math
from functools import partial
from typing import Any, NamedTuple, Self

import keras
import numpy as np
from keras import ops

from keras_incnn.data.validation import check_count

_KINDS = {
    "initializer": keras.initializers,
    "regularizer": keras.regularizers,
    "constraint": keras.constraints,
}
_WEIGHT_OPTIONS = {f"{weight}_{name}": kind for weight in ("kernel", "bias") for name, kind in _KINDS.items()}

_TILE_OUTPUTS = 32
_FEWEST_TILES = 5  # To cut a series into fewer costs more than the zeros do.


class TimeFilters(keras.layers.Layer):
    """Sets of filters along time: one set a column, or one for several columns.

    A kernel has the axes `(sets, kernel_size, channels, filters)`, and a bias `(sets, filters)`.
    """

    columns: int
    active_columns: int | None = None
    """If set, only this many leading columns are computed, and the others are zero."""

    def __init__(
        self, filters: int, kernel_size: int, sharing: str, activation: Any, seed: int | None, **kwargs: Any
    ) -> None:
        options = {name: kind.get(kwargs.pop(name, None)) for name, kind in _WEIGHT_OPTIONS.items()}
        super().__init__(**kwargs)
        for name, option in options.items():
            setattr(self, name, option)
        check_count("filters", filters)
        check_count("kernel_size", kernel_size)
        if sharing not in ("pair", "distance"):
            raise ValueError(f'`sharing` must be "pair" or "distance". Received: sharing={sharing!r}')
        self.filters = int(filters)
        self.kernel_size = int(kernel_size)
        self.sharing = sharing
        self.activation = keras.activations.get(activation)
        self.seed = None if seed is None else int(seed)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "filters": self.filters,
            "kernel_size": self.kernel_size,
            "sharing": self.sharing,
            "activation": keras.activations.serialize(self.activation),
            "seed": self.seed,
            **{
                name: kind.serialize(option)
                for name, kind in _WEIGHT_OPTIONS.items()
                if (option := getattr(self, name))
            },
        }

    def _check_shape(self, input_shape: tuple[Any, ...]) -> None:
        if None in input_shape[2:]:
            raise ValueError(
                f"Only the samples and time axes of layer {self.name!r} may be of unknown length. "
                f"Received shape {input_shape}."
            )
        self._steps_out(input_shape[1])

    def _steps_out(self, steps: int | None) -> int | None:
        if steps is not None and steps < self.kernel_size:
            raise ValueError(
                f"Layer {self.name!r} has kernel_size={self.kernel_size}, but only {steps} time steps reach "
                "it. Use a longer window or smaller kernels."
            )
        return None if steps is None else steps - self.kernel_size + 1

    def _add_filters(self, prefix: str, sets: int, channels: int) -> tuple[keras.Variable, keras.Variable]:
        # Glorot's bound for one set: Keras' own initializer would count the sets as inputs.
        limit = (6 / (self.kernel_size * (channels + self.filters))) ** 0.5
        seed = None
        if self.seed is not None:
            seed = int(np.random.default_rng([self.seed, len(self.weights)]).integers(2**31 - 1))
        shape = (sets, self.kernel_size, channels, self.filters)
        start = keras.initializers.RandomUniform(-limit, limit, seed)
        if self.kernel_initializer:
            start = partial(_start_each_set, self.kernel_initializer, seed)
        kernel = self.add_weight(
            name=f"{prefix}kernel",
            shape=shape,
            initializer=start,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint and _EachSet(self.kernel_constraint),
        )
        bias = self.add_weight(
            name=f"{prefix}bias",
            shape=(sets, self.filters),
            initializer=self.bias_initializer or "zeros",
            regularizer=self.bias_regularizer,
            constraint=self.bias_constraint and _EachSet(self.bias_constraint),
        )
        return kernel, bias

    def _finish(self, x: Any, axes: str) -> Any:
        """Activate `x`, restore the columns left out, and order its `axes` as `"ntcf"`.

        The next layer undoes this transposition, and graph compilers drop the two.
        """
        x = self.activation(x)
        if missing := self.columns - x.shape[axes.index("c")]:
            x = ops.pad(x, [(0, missing if axis == "c" else 0) for axis in axes])
        return reorder(x, axes, "ntcf")


def _start_each_set(initializer: Any, seed: int | None, shape: tuple[int, ...], dtype: Any = None) -> Any:
    """A kernel whose sets each start as that of a `Conv1D` would."""
    config = initializer.get_config() if isinstance(initializer, keras.Initializer) else {}
    starts = [initializer] * shape[0]
    if "seed" in config and not isinstance(config["seed"], dict):
        # One initializer repeats its draw, which would give every set the same filters.
        seed = initializer.seed if seed is None or config["seed"] is not None else seed
        seeds = np.random.default_rng([seed, *shape]).integers(2**31 - 1, size=shape[0]).tolist()
        starts = [initializer.from_config(config | {"seed": each}) for each in seeds]
    return ops.stack([start(shape[1:], dtype=dtype) for start in starts])


class _EachSet(keras.constraints.Constraint):
    """A constraint whose axes are those of one set: a `Conv1D`'s kernel or bias."""

    def __init__(self, constraint: Any) -> None:
        self.constraint = constraint

    def __call__(self, weight: Any) -> Any:
        return ops.vectorized_map(self.constraint, ops.convert_to_tensor(weight))


def reorder(x: Any, axes: str, wanted: str) -> Any:
    """Transpose `x`, whose axes are named by letters: samples `n`, time `t`, columns `c`, filters `f`.

    The way leads through one common order, because graph compilers drop only exact inverses.
    """
    for before, after in ((axes, "nctf"), ("nctf", wanted)):
        if before != after:
            x = ops.transpose(x, [before.index(axis) for axis in after])
    return x


def part(x: Any, axis: int, start: int, length: Any) -> Any:
    """A slice along one axis. TensorFlow differentiates this many times faster than `x[start:stop]`."""
    starts, lengths = [0] * len(x.shape), [-1] * len(x.shape)
    starts[axis], lengths[axis] = start, length
    return ops.slice(x, starts, lengths)


class Tiling(NamedTuple):
    """A convolution as one `matmul`, in which a row gives the outputs of `tile` neighbouring steps.

    A few filters fill little of a vector register. A tile's matrix is wider, at the price of some zeros.
    """

    steps: Any
    """Of the output. A tensor, if they are not known beforehand."""
    size: int
    tile: int

    @classmethod
    def of(cls, steps: Any, size: int, filters: int) -> Self:
        """For inputs of so many `steps`, and `filters` of this `size`."""
        steps = steps - size + 1
        if not isinstance(steps, int):
            return cls(steps, size, 1)
        tiles = math.ceil(steps * filters / _TILE_OUTPUTS)
        return cls(steps, size, steps if tiles < _FEWEST_TILES else math.ceil(steps / tiles))

    @property
    def tiles(self) -> Any:
        return (self.steps + self.tile - 1) // self.tile

    @property
    def reach(self) -> int:
        """The steps that a tile reads."""
        return self.tile + self.size - 1

    def rows(self, x: Any) -> Any:
        """`(sets, samples × tiles, reach × channels)` from `(sets, samples, time, channels)`."""
        sets, _, steps, channels = x.shape
        if steps != self.reach:
            spans = math.ceil(self.reach / self.tile)
            if self.tile > 1:
                cut = self.tiles + spans - 1
                x = ops.pad(x, [(0, 0), (0, 0), (0, cut * self.tile - steps), (0, 0)])
                x = ops.reshape(x, (sets, -1, cut, self.tile * channels))
            parts = [part(x, 2, start, self.tiles) for start in range(spans)]
            parts[-1] = part(parts[-1], 3, 0, (self.reach - (spans - 1) * self.tile) * channels)
            x = ops.concatenate(parts, axis=3)
        return ops.reshape(x, (sets, -1, self.reach * channels))

    def matrices(self, kernel: Any) -> Any:
        """`(sets, reach × channels, tile × filters)`: the filters at each step of a tile."""
        sets, _, channels, _ = kernel.shape
        shifts = np.stack([np.eye(self.reach, self.tile, -lag) for lag in range(self.size)])
        band = ops.einsum("kst,gkcf->gsctf", ops.convert_to_tensor(shifts, kernel.dtype), kernel)
        return ops.reshape(band, (sets, self.reach * channels, -1))

    def maps(self, product: Any, axes: str, columns: int) -> Any:
        """The `product` of rows and matrices with the `axes` `"cntf"` or `"nctf"`."""
        leading = (columns, -1) if axes == "cntf" else (-1, columns)
        x = ops.reshape(product, (*leading, self.tiles * self.tile, product.shape[-1] // self.tile))
        return part(x, 2, 0, self.steps) if self.tile > 1 and self.steps % self.tile else x
