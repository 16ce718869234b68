"""The default design: a `ColumnBank`, behind the layers that clean and standardize its input."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from keras import ops

from keras_incnn.bank.arrays import Weights
from keras_incnn.bank.cells import cells
from keras_incnn.bank.features import features, split_kernel
from keras_incnn.bank.gaps import masked
from keras_incnn.bank.snapshot import Intake, Snapshot
from keras_incnn.bank.thresholds import spread_out
from keras_incnn.data.terms import Columns
from keras_incnn.data.validation import Series, as_series
from keras_incnn.layers import ColumnBank, Conditions, Familiarity, Scaling
from keras_incnn.layers.column_bank import flattened
from keras_incnn.models.designs.base import Design, Terms

_ADAPTED_SAMPLES, _ADAPTED_VALUES = 4000, 1 << 23


class Bank(Design):
    """Each sensor is measured against the variables at the positions `conditions`, if there are any."""

    takes_gaps = True

    def __init__(self, pairs: list[list[int]], seed: int | None, conditions: Sequence[int]) -> None:
        self.familiarity, self.scaling = Familiarity(name="familiarity"), Scaling(name="scaling")
        self.conditions = Conditions(conditions, name="conditions") if len(conditions) else None
        self.bank = ColumnBank(pairs, seed, name="features")
        self.layers = [
            layer for layer in (self.familiarity, self.conditions, self.scaling, self.bank) if layer
        ]
        self.arguments = {"conditions": [int(position) for position in conditions]}

    @property
    def terms(self) -> list[Columns]:
        return self.bank.terms

    @property
    def widths(self) -> list[int]:
        return self.bank.widths

    def adapt(self, X: Any) -> None:
        X = as_series(X, gaps=True)
        self.adapt_intake(X)
        self.bank.adapt(self.intake()(_few(X)).cleaned)

    def adapt_intake(self, X: Series) -> None:
        """Learn what to expect of each sensor, and its units. What is familiar must be known already."""
        if self.conditions:
            self.conditions.adapt(X)
            self.scaling.set_weights([np.zeros(X.shape[2]), np.ones(X.shape[2])])
            X = self.intake()(_few(X)).cleaned
        self.scaling.adapt(X)

    def intake(self) -> Intake:
        """The layers before the bank, in NumPy."""
        conditions = (self.conditions.positions, self.conditions.arrays()) if self.conditions else ((), {})
        return Intake(self.familiarity.arrays(), *conditions, *self.scaling.get_weights())

    def readings(self, X: np.ndarray) -> np.ndarray:
        zero = np.zeros(1, np.float32)
        return replace(self.intake(), centre=zero, spread=zero + 1)(X).cleaned

    def snapshot(self, kernel: np.ndarray, bias: np.ndarray, shares: np.ndarray) -> Snapshot:
        """The whole design under this last layer, in NumPy."""
        steps, pairs = self.bank.input_spec.shape[1], self.bank.pair_array
        return Snapshot.of(steps, self.intake(), self.bank.arrays(), pairs, kernel, bias, shares)

    def standardized(self, x: Any) -> Any:
        """What the bank sees of the raw batch `x`."""
        for layer in self.layers[:-1]:
            x = layer(x)
        return x

    def purified(self, learnt: Mapping[str, np.ndarray]) -> Terms:
        return _BankTerms(ops, self.standardized, self.bank.tensors, self.bank.pair_array, learnt)

    def in_numpy(self, learnt: Mapping[str, np.ndarray]) -> Any:
        intake, arrays = self.intake(), self.bank.arrays()
        return _BankTerms(np, lambda x: intake(x).cleaned, lambda: arrays, self.bank.pair_array, learnt)


@dataclass(frozen=True)
class _BankTerms:
    """The bank's `Terms` in the namespace `xp`. Its pairs are pure as they are."""

    xp: Any
    standardized: Callable[[Any], Any]
    weights: Callable[[], Weights]
    pairs: np.ndarray
    learnt: Mapping[str, np.ndarray]

    def features(self, x: Any) -> Any:
        return flattened(self.xp, self._by_column(x))

    def scores(self, x: Any, kernel: Any) -> Any:
        xp, kinds = self.xp, zip(self._by_column(x), self._heads(kernel), strict=False)
        return xp.transpose(xp.concatenate([xp.matmul(*kind) for kind in kinds]), (1, 2, 0))

    def cells(self, x: Any, kernel: Any, output: Any) -> Any:
        xp = self.xp
        chosen = xp.take(np.eye(kernel.shape[1], dtype="float32"), output, axis=0)[:, :, None]
        # What all samples have in common at a step gets no credit.
        if (usual := self.learnt.get("usual_cells")) is not None:
            usual = xp.transpose(xp.take(usual, output, axis=0), (2, 0, 1))[..., None]
        series, heads = masked(xp, self.standardized(x)), self._heads(kernel)
        found = cells(xp, series, self.weights(), self.pairs, heads, lambda s: xp.matmul(s, chosen), usual)
        return xp.transpose(found[..., 0], (1, 2, 0))

    def _by_column(self, x: Any) -> list[Any]:
        return features(self.xp, masked(self.xp, self.standardized(x)), self.weights(), self.pairs)

    def _heads(self, kernel: Any) -> list[Any]:
        return split_kernel(self.xp, kernel, self.weights())


def _few(X: Series) -> np.ndarray:
    most = min(_ADAPTED_SAMPLES, max(_ADAPTED_VALUES // (X.shape[1] * X.shape[2]), 64))
    return np.asarray(X[spread_out(len(X), most)], np.float32)
