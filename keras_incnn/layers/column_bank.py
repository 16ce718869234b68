"""The default network's one layer, from standardized samples to the features of all columns."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.bank import features, placing
from keras_incnn.bank.gaps import masked
from keras_incnn.bank.placing import Arrays
from keras_incnn.data.terms import Columns, column_terms
from keras_incnn.layers.known import NamedWeights

_MAX_STEPS, _MAX_VARIABLES, _MAX_VALUES = 50_000, 2000, 2_000_000
_PLACED_AT_ONCE = 64


@keras.saving.register_keras_serializable("keras_incnn")
class ColumnBank(NamedWeights):
    """Sum up each variable and each pair over a window, in `(samples, features)`, column after column.

    A variable's column has ramps of its level, spread, slope and the like, and filters of several spans,
    pooled over time. A pair's has what the two do together and neither could alone. NaN is a missing value,
    and rows of nothing but NaN at the start are padding. It expects values of about unit size.

    >>> bank = ColumnBank(seed=0)
    >>> bank(np.zeros((4, 10, 2))).shape[1] == sum(bank.widths), bank.terms
    (True, [(0,), (1,), (0, 1)])
    """

    active_columns: int | None = None
    """For `fit_two_phase`: if set, the pairs' features are zero."""

    def __init__(
        self, pairs: Iterable[Sequence[int]] | None = None, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.pairs = None if pairs is None else np.asarray(list(pairs)).tolist()
        self.seed = seed

    def build(self, input_shape: tuple[Any, ...]) -> None:
        _, steps, variables = input_shape
        if steps > _MAX_STEPS or variables > _MAX_VARIABLES or steps * variables > _MAX_VALUES:
            raise ValueError(
                f"A sample has {steps:,} steps and {variables:,} variables. The limits: {_MAX_STEPS:,} "
                f"steps, {_MAX_VARIABLES:,} variables and {_MAX_VALUES:,} values. Check that the axis order "
                "is (samples, time, variables), or cut long series with `keras_incnn.data.sliding_windows`."
            )
        self.input_spec = keras.InputSpec(shape=(None, steps, variables))
        self._variables = variables
        self.pair_array = np.array(self.terms[variables:], int).reshape(-1, 2)
        self.columns, self.known = variables + len(self.pair_array), {}
        for name, row in _for_noise(steps, variables, self.seed or 0).items():
            if len(self.pair_array) or not placing.is_of_pairs(name):
                shape = (len(self.pair_array) if placing.is_of_pairs(name) else variables, *row.shape)
                self.known[name] = self.add_weight(shape, "zeros", name=name, trainable="kernel" in name)
                self.known[name].assign(np.broadcast_to(row, shape))

    @property
    def terms(self) -> list[Columns]:
        """The variables that each column sees."""
        return column_terms(self._variables, self.pairs)

    @property
    def widths(self) -> list[int]:
        """How many features each column has."""
        scales = (self.known[name].shape for name in ("scale", "pair_scale") if name in self.known)
        return [width for columns, _, width in scales for _ in range(columns)]

    @property
    def pair_weights(self) -> list[keras.Variable]:
        return [weight for name, weight in self.known.items() if placing.is_of_pairs(name)]

    def adapt(self, X: np.ndarray) -> None:
        """Place the filters, thresholds and scales for the standardized samples `X`."""
        groups = np.array_split(np.arange(self._variables), -(-self._variables // _PLACED_AT_ONCE))
        weights = placing.joined(
            [placing.place_singles(X, self.seed or 0, group, self._variables)[0] for group in groups]
        )
        if count := len(self.pair_array):
            groups = np.array_split(self.pair_array, -(-count // _PLACED_AT_ONCE))
            weights |= placing.joined(
                [placing.place_pairs(X, weights, group, self._variables)[0] for group in groups]
            )
            # Many pairs together weigh no more than the variables do.
            weights["pair_scale"] *= min(self._variables / count, 1) ** 0.5 / 2
        self.assign(weights)

    def assign(self, arrays: Arrays) -> None:
        for name, weight in self.known.items():
            weight.assign(arrays[name])

    def load_own_variables(self, store: Any) -> None:
        """A file may lack the last weight, `pair_factors`, which then keeps its first value."""
        lacking = {str(len(self.known) - 1): self.known["pair_factors"]} if len(self.pair_array) else {}
        super().load_own_variables({**lacking, **store})

    def call(self, inputs: Any) -> Any:
        found = features.features(ops, masked(ops, inputs), self.tensors(), self.pair_array)
        if self.active_columns is not None:
            found[1:] = [0 * pairs for pairs in found[1:]]
        return flattened(ops, found)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (input_shape[0], sum(self.widths))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pairs": self.pairs, "seed": self.seed}


def flattened(xp: Any, kinds: list[Any]) -> Any:
    """`(samples, features)` from `(columns, samples, width)` for the variables and for any pairs."""
    flat = [xp.reshape(xp.transpose(kind, (1, 0, 2)), (-1, kind.shape[0] * kind.shape[2])) for kind in kinds]
    return xp.concatenate(flat, axis=1)


@lru_cache(8)
def _for_noise(steps: int, variables: int, seed: int) -> Arrays:
    """One variable's and one pair's weights, placed for white noise."""
    X = np.random.default_rng(0).standard_normal((min(4 + 2000 // steps, 64), steps, 2), np.float32)
    weights = placing.place_singles(X, seed, np.arange(2), variables)[0]
    weights |= placing.place_pairs(X, weights, np.array([[0, 1]]), variables)[0]
    return {name: array[0] for name, array in weights.items()}
