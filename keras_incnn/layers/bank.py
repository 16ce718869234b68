"""The wide first layer of the default InCNN: many filters a term, each behind a soft threshold."""

from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.special import ndtri

from keras_incnn.data.terms import Columns, column_terms

# Stored models depend on these sizes and on `_tap_steps`.
TAPS = 9
DILATIONS = 6
SIGNALS = 7
LEVELS = 12
LEVEL_CHANNELS = SIGNALS * LEVELS
CEILING = 6.0
"""A channel's largest value: its threshold is `relu6`, which is one fused operation."""


def plain_signals(pair: bool) -> np.ndarray:
    """The kernels of a column's signals before any are fitted, as `(2, TAPS, SIGNALS)`."""
    a, b = np.eye(2 * TAPS).reshape(2, TAPS, -1)
    if pair:
        signals = [a[4], b[4], a[4] - b[4], a[4] + b[4], a[4] - a[3] - b[4] + b[3], a[4] + b[3], a[4] - b[3]]
    else:
        signals = [a[4], a[4], a[4] - a[3], a[4] - a[3] / 2, sum(a[3:6]), sum(a), a[3] - 2 * a[4] + a[5]]
    return (np.transpose(signals) / np.linalg.norm(signals, axis=1)).reshape(2, TAPS, SIGNALS)


@keras.saving.register_keras_serializable("keras_incnn")
class FilterBank(keras.layers.Layer):
    """Filter each variable and each pair, and mark the steps at which each filter passes its threshold.

    Maps `(samples, time, variables)` to `(samples, time, columns, channels)`, with columns as in
    `PairwiseConv`. The channels are of two kinds:

    - Levels: each of a column's own `SIGNALS` short filters against `LEVELS` thresholds. Their means
      over time trace the signal's distribution. The first two signals are the variables themselves.
    - Shapes: `filters` random filters at each of `DILATIONS` dilations. All columns share these kernels,
      so each variable is filtered once and a pair adds two halves; gains and thresholds are their own.

    >>> tuple(FilterBank(filters=2, seed=0)(np.zeros((4, 10, 3))).shape)
    (4, 10, 6, 96)
    """

    # For `fit_two_phase`. `BankPooling` zeroes the pairs' features, so their weights need no freezing.
    active_columns: int | None = None
    pair_weights = ()

    def __init__(
        self,
        filters: int,
        pairs: Iterable[Sequence[int]] | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if filters < 1:
            raise ValueError(f"`filters` must be at least 1. Received: filters={filters}")
        self.filters = filters
        self.pairs = None if pairs is None else np.asarray(list(pairs)).tolist()
        self.seed = seed

    def build(self, input_shape: tuple[Any, ...]) -> None:
        _, steps, variables = input_shape
        self.input_spec = keras.InputSpec(shape=(None, steps, variables))
        self._terms = np.array([(*term, variables)[:2] for term in column_terms(variables, self.pairs)])
        self._singles, self.columns = variables, len(self._terms)
        self.tap_steps = _tap_steps(steps)
        random = np.random.default_rng(self.seed)
        shapes = DILATIONS * self.filters
        signals = np.array([plain_signals(False), plain_signals(True)])[[len(t) - 1 for t in self.terms]]
        quantiles = np.r_[
            np.repeat((np.arange(LEVELS) + 0.5) / LEVELS, SIGNALS), random.uniform(0.2, 0.8, shapes)
        ]
        thresholds = np.tile(ndtri(quantiles), (self.columns, 1))
        self.shape_kernel = self._weight("shape_kernel", _random_shapes(self.filters, random))
        self.signal_kernel = self._weight("signal_kernel", signals)
        self.gain = self._weight("gain", np.full_like(thresholds, CEILING))
        self.bias = self._weight("bias", CEILING * (0.5 - thresholds))

    @property
    def terms(self) -> list[Columns]:
        """The variables that each column sees."""
        return column_terms(self._singles, self.pairs)

    def call(self, inputs: Any, only: int | None = None) -> Any:
        """With `only`, the pair columns alone, seeing only their first (0) or second (1) variable."""
        columns = slice(None if only is None else self._singles, None)
        slots = self._terms[columns].copy()
        if only is not None:
            slots[:, 1 - only] = self._singles
        # A last step and a last variable of zeros stand for padding and for a missing partner.
        padded = ops.pad(inputs, [(0, 0), (0, 1), (0, 1)])
        patches = ops.take(padded, self.tap_steps, axis=1)
        signals = self.signal_responses(patches, slots, self.signal_kernel[columns])
        responses = ops.concatenate([*[signals] * LEVELS, self.shape_responses(patches, slots)], axis=-1)
        return ops.relu6(responses * self.gain[columns] + self.bias[columns])

    def signal_responses(self, patches: Any, slots: Any = None, kernel: Any = None) -> Any:
        """`(samples, time, columns, SIGNALS)` from `(samples, time, dilations, taps, variables + 1)`."""
        slots, kernel = (self._terms, self.signal_kernel) if slots is None else (slots, kernel)
        near = ops.take(ops.transpose(patches[:, :, 0], (3, 0, 1, 2)), slots.T, axis=0)
        return ops.einsum("hcntk,chks->ntcs", near, kernel)

    def shape_responses(self, patches: Any, slots: Any = None) -> Any:
        """As `signal_responses`, for the shape filters."""
        slots = self._terms if slots is None else slots
        # One product with a block-diagonal kernel is faster than one product for each dilation.
        kernel = self.shape_kernel[:, :, :, None] * np.eye(DILATIONS, dtype="float32")[:, None, None, :, None]
        rows = ops.reshape(ops.transpose(patches, (0, 1, 4, 2, 3)), (-1, DILATIONS * TAPS))
        halves = ops.matmul(rows, ops.reshape(kernel, (DILATIONS * TAPS, -1)))
        halves = ops.reshape(halves, (-1, patches.shape[1], 2 * patches.shape[4], DILATIONS * self.filters))
        return ops.take(halves, 2 * slots[:, 0], axis=2) + ops.take(halves, 2 * slots[:, 1] + 1, axis=2)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        columns = len(column_terms(input_shape[2], self.pairs))
        return (*input_shape[:2], columns, LEVEL_CHANNELS + DILATIONS * self.filters)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "filters": self.filters, "pairs": self.pairs, "seed": self.seed}

    def _weight(self, name: str, value: np.ndarray) -> keras.Variable:
        weight = self.add_weight(name=name, shape=value.shape, initializer="zeros")
        weight.assign(value)
        return weight


def _tap_steps(steps: int) -> np.ndarray:
    """The step under each tap, `(time, dilations, taps)`. Odd dilations pad with the zeros at `steps`."""
    dilations = np.geomspace(1, max(1, (steps - 1) // (TAPS - 1)), DILATIONS).round().astype(int)
    wanted = np.arange(steps)[:, None, None] + dilations[:, None] * (np.arange(TAPS) - TAPS // 2)
    nearest = wanted.clip(0, steps - 1)
    return np.where((wanted != nearest) & (np.arange(DILATIONS)[:, None] % 2 == 1), steps, nearest)


def _random_shapes(filters: int, random: np.random.Generator) -> np.ndarray:
    """Kernels `(dilations, taps, 2, filters)`. Some are short, and most ignore a variable's level."""
    reach = np.minimum(random.integers(1, TAPS - 1, (DILATIONS, 1, 1, filters)), TAPS // 2)
    support = np.abs(np.arange(TAPS) - TAPS // 2)[:, None, None] <= reach
    kernel = random.normal(size=(DILATIONS, TAPS, 2, filters)) * support
    ignores_level = random.random(reach.shape) < 0.8
    kernel -= ignores_level * support * kernel.sum(axis=1, keepdims=True) / (2 * reach + 1)
    return kernel / np.linalg.norm(kernel, axis=1, keepdims=True)
