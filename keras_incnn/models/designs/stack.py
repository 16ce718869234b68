"""The paper's design: a `PairwiseConv`, then `ColumnConv` layers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_incnn.layers import ColumnConv, ColumnPooling, PairwiseConv
from keras_incnn.models.designs.convolutional import Convolutional

_PAPER_FILTERS = (3, 5, 7)


class Stack(Convolutional):
    """The arguments are those of `InCNN`. A missing `filters` or `kernel_sizes` comes from the paper."""

    waves = 8

    def __init__(
        self,
        steps: int,
        pairs: list[list[int]],
        seeds: Iterator[int | None],
        filters: Any,
        kernel_sizes: Any,
        sharing: str,
        pooling: str | None,
    ) -> None:
        filters, kernel_sizes = _sizes(filters, kernel_sizes, steps)
        self.arguments = {"filters": filters, "kernel_sizes": kernel_sizes}
        names = [*(f"conv_{depth}" for depth in range(1, len(filters))), "columns"]
        first = PairwiseConv(filters[0], kernel_sizes[0], sharing, pairs, seed=next(seeds), name=names[0])
        sizes = zip(filters[1:], kernel_sizes[1:], names[1:], strict=True)
        later = [ColumnConv(f, k, sharing, seed=next(seeds), name=name) for f, k, name in sizes]
        super().__init__([first, *later], ColumnPooling(pooling, name="features"))


def _sizes(filters: Any, kernel_sizes: Any, steps: int) -> tuple[list[int], list[int]]:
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
