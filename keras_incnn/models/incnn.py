"""InCNN: a network whose score is a sum over single variables and pairs of variables."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from math import comb
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.data.terms import Columns, column_terms
from keras_incnn.layers import BankPooling, ColumnConv, ColumnPooling, FilterBank, PairwiseConv, Scaling
from keras_incnn.layers.bank import DILATIONS, LEVEL_CHANNELS
from keras_incnn.layers.pooling import WAVES

_MAX_PAIRS = 5000
_FEATURES = 15_000
# The bank keeps every channel at every step, so these bound the memory that one sample takes.
_FEATURE_STEPS = 1 << 27
_MAX_STEPS, _MAX_VARIABLES, _MAX_VALUES = 50_000, 2000, 2_000_000
_PAPER_FILTERS = (3, 5, 7)


def uses_bank(filters: Any, kernel_sizes: Any, sharing: str, pooling: str | None) -> bool:
    """Whether these arguments of `InCNN` ask for the default network."""
    return filters is None and kernel_sizes is None and (sharing, pooling) == ("pair", "mixed")


@keras.saving.register_keras_serializable("keras_incnn")
class InCNN(keras.Model):
    """A classifier with a column for each variable and each pair, and no layer that mixes columns.

    By default each column is one wide `FilterBank`. Changing any of `filters`, `kernel_sizes`, `sharing`
    and `pooling` gives the paper's design instead: a `PairwiseConv`, then `ColumnConv` layers.
    The model outputs probabilities. It expects variables of about unit size, until `adapt` is called.

    Args:
        input_shape: `(time, variables)`.
        num_classes: The number of classes.
        filters: Filters a column in each convolution. The paper has `(3, 5, 7)`.
        kernel_sizes: Steps that each convolution spans. The paper has `(5, 3, 3)`.
        sharing: `"pair"` gives each term its own filters; `"distance"` shares them as the paper does.
        pooling: See `ColumnPooling`. The paper has `None`.
        pairs: Pairs of variable positions. `None` is all of them, and `()` is the paper's baseline.
        seed: Seeds the initial weights.
        bank_sizes: The default network's `(filters, blends)`. By default they follow from the shape.

    >>> model = InCNN((10, 6), 7, (3, 5, 7), (5, 3, 3), sharing="distance", pooling=None)
    >>> model.get_layer("features").output.shape
    (None, 294)
    """

    def __init__(
        self,
        input_shape: Sequence[int],
        num_classes: int,
        filters: Sequence[int] | None = None,
        kernel_sizes: Sequence[int] | None = None,
        sharing: str = "pair",
        pooling: str | None = "mixed",
        pairs: Iterable[Sequence[int]] | None = None,
        seed: int | None = None,
        bank_sizes: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        if np.shape(input_shape) != (2,) or not all(size and size > 0 for size in input_shape):
            raise ValueError(f"`input_shape` must be (time, variables). Received: input_shape={input_shape}")
        if num_classes < 2:
            raise ValueError(f"`num_classes` must be at least 2. Received: num_classes={num_classes}")
        steps, variables = map(int, input_shape)
        if pairs is None and comb(variables, 2) > _MAX_PAIRS:
            raise ValueError(
                f"{variables} variables make {comb(variables, 2)} pairs, and the limit is {_MAX_PAIRS}. "
                "Name the `pairs` to model, or use InCNNClassifier, which screens them."
            )
        pairs = [list(term) for term in column_terms(variables, pairs)[variables:]]
        random = np.random.default_rng(seed)
        seeds = (None if seed is None else int(random.integers(2**31 - 1)) for _ in count())
        if uses_bank(filters, kernel_sizes, sharing, pooling):
            shapes, blends = bank_sizes = list(bank_sizes or _bank_sizes(steps, variables, len(pairs)))
            body: list[keras.layers.Layer] = [
                FilterBank(shapes, pairs, next(seeds), name="columns"),
                BankPooling(blends, next(seeds), name="features"),
            ]
        else:
            filters, kernel_sizes = _stack_sizes(filters, kernel_sizes, steps)
            body = [
                *_stack(filters, kernel_sizes, sharing, pairs, seeds),
                ColumnPooling(pooling, name="features"),
            ]
        x = inputs = keras.Input((steps, variables), name="series")
        head = keras.layers.Dense(
            int(num_classes), kernel_initializer=keras.initializers.GlorotUniform(next(seeds)), name="logits"
        )
        for layer in [Scaling(name="scaling"), *body, head, keras.layers.Softmax(name="probabilities")]:
            x = layer(x)
        super().__init__(inputs, x, **kwargs)
        self._arguments = {
            "input_shape": [steps, variables],
            "num_classes": int(num_classes),
            "filters": filters,
            "kernel_sizes": kernel_sizes,
            "sharing": sharing,
            "pooling": pooling,
            "seed": None if seed is None else int(seed),
            "bank_sizes": bank_sizes,
        }

    def adapt(self, X: Any) -> InCNN:
        """Learn each variable's centre and spread from `X`. The model then takes raw units."""
        self.get_layer("scaling").adapt(X)
        return self

    @property
    def terms(self) -> list[Columns]:
        """The positions of the variables that each column sees."""
        return self.layers[2].terms

    @property
    def head_weights(self) -> Any:
        """The last layer's kernel as `(columns, features, classes)`."""
        kernel = self.get_layer("logits").kernel
        return ops.reshape(kernel, (len(self.terms), -1, kernel.shape[1]))

    def column_maps(self, x: Any, only: int | None = None) -> Any:
        """`(samples, time, columns, channels)` for the raw batch `x`, before pooling.

        With `only`, the pair columns alone, seeing only their first (0) or second (1) variable: the
        other is held at its centre.
        """
        scaling, first, *later = self.layers[1:-3]
        x = first.call(scaling(x), only=only)
        for layer in later:
            x = layer(x)
        return x if only is None or isinstance(first, FilterBank) else x[:, :, self.input_shape[2] :]

    def column_features(self, x: Any) -> Any:
        """`(samples, columns, features)` for the raw batch `x`."""
        return self.get_layer("features").by_column(self.column_maps(x))

    def spread_over_time(self, maps: Any, weights: Any) -> Any:
        """Split `sum(weights * features, axis=-1)` of these `column_maps` into `(samples, time, columns)`."""
        cells = self.get_layer("features").spread(maps, weights)
        steps = self.input_shape[1]
        if (field := steps - cells.shape[1] + 1) == 1:
            return cells
        # Without padding, a cell belongs to the `field` steps that start at its own.
        padded = ops.pad(cells, [(0, 0), (field - 1, field - 1), (0, 0)])
        return sum(padded[:, start : start + steps] for start in range(field)) / field

    def get_config(self) -> dict[str, Any]:
        pairs = [list(term) for term in self.terms if len(term) == 2]
        return {"name": self.name, "trainable": self.trainable, **self._arguments, "pairs": pairs}


def _bank_sizes(steps: int, variables: int, pairs: int) -> tuple[int, int]:
    """Shape filters at each dilation, and blends, for `_FEATURES` features or, on long series, fewer."""
    if steps > _MAX_STEPS or variables > _MAX_VARIABLES or steps * variables > _MAX_VALUES:
        raise ValueError(
            f"A sample has {steps:,} steps and {variables:,} variables. The limits: {_MAX_STEPS:,} steps, "
            f"{_MAX_VARIABLES:,} variables and {_MAX_VALUES:,} values. Check that the axis order is "
            "(samples, time, variables), or cut long series with `keras_incnn.data.sliding_windows`."
        )
    width = min(min(_FEATURES, _FEATURE_STEPS // steps) // (variables + pairs), 60 * steps, 6000)
    blends = 2 * min(max(width * 3 // 20, 8), 128)
    return max((width - LEVEL_CHANNELS - blends) // (WAVES * DILATIONS), 2), blends


def _stack_sizes(filters: Any, kernel_sizes: Any, steps: int) -> tuple[list[int], list[int]]:
    """Both arguments as lists, one that is missing filled in from the paper."""
    if filters is None:
        depth = len(_PAPER_FILTERS) if kernel_sizes is None else np.size(kernel_sizes)
        filters = (*_PAPER_FILTERS, *_PAPER_FILTERS[-1:] * depth)[:depth]
    filters = np.ravel(filters).tolist()
    kernel_sizes = [5, *[3] * (len(filters) - 1)] if kernel_sizes is None else np.ravel(kernel_sizes).tolist()
    if not filters or len(filters) != len(kernel_sizes):
        raise ValueError(
            "`filters` and `kernel_sizes` must have one entry for each convolution. "
            f"Received: filters={filters}, kernel_sizes={kernel_sizes}"
        )
    if (field := sum(kernel_sizes) - len(kernel_sizes) + 1) > steps:
        raise ValueError(
            f"`kernel_sizes` {kernel_sizes} together span {field} steps, but a sample has {steps}. "
            "Use a longer window or smaller kernels."
        )
    return filters, kernel_sizes


def _stack(
    filters: list[int],
    kernel_sizes: list[int],
    sharing: str,
    pairs: list[list[int]],
    seeds: Iterator[int | None],
) -> list[Any]:
    names = [*(f"conv_{depth}" for depth in range(1, len(filters))), "columns"]
    first = PairwiseConv(filters[0], kernel_sizes[0], sharing, pairs, seed=next(seeds), name=names[0])
    later = zip(filters[1:], kernel_sizes[1:], names[1:], strict=True)
    return [first, *(ColumnConv(f, k, sharing, seed=next(seeds), name=name) for f, k, name in later)]
