"""The default design of format 1: a `FilterBank` and its pooling."""

from collections.abc import Iterator, Sequence
from typing import Any

from keras import ops

from keras_incnn.layers import BankPooling, FilterBank
from keras_incnn.layers.bank import DILATIONS, LEVEL_CHANNELS
from keras_incnn.layers.pooling import WAVES
from keras_incnn.models.designs.convolutional import Convolutional

_FEATURES = 15_000
# The bank keeps every channel at every step, so these bound the memory that one sample takes.
_FEATURE_STEPS = 1 << 27
_MAX_STEPS, _MAX_VARIABLES, _MAX_VALUES = 50_000, 2000, 2_000_000


class WideBank(Convolutional):
    """`sizes` are the shape filters at each dilation, and the blends. A side's score has no blends."""

    waves = WAVES

    def __init__(self, pairs: list[list[int]], seeds: Iterator[int | None], sizes: Sequence[int]) -> None:
        self.arguments = {"bank_sizes": list(sizes)}
        filters = FilterBank(sizes[0], pairs, next(seeds), name="columns")
        super().__init__([filters], BankPooling(sizes[1], next(seeds), name="features"))

    def _side_scores(self, maps: Any, weights: Any) -> Any:
        scaled = weights * self.pooling.scale[-weights.shape[0] :, :, None]
        return ops.einsum("nkf,kfc->nck", self.pooling.pool(maps), scaled[:, : -self.pooling.blends])

    def _side_cells(self, maps: Any, weights: Any, steps: int) -> Any:
        return ops.sum(maps * self.pooling.step_weights(weights), axis=-1)


def default_sizes(steps: int, variables: int, pairs: int) -> tuple[int, int]:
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
