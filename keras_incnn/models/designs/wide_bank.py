"""The default design of format 1: a `FilterBank` and its pooling."""

from collections.abc import Iterator, Sequence
from typing import Any

from keras import ops

from keras_incnn.layers import BankPooling, FilterBank
from keras_incnn.layers.pooling import WAVES
from keras_incnn.models.designs.convolutional import Convolutional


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
