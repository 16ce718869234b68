"""How the maps read the default InCNN's `FilterBank`, whose channels are unlike a convolution's.

A channel says on which side of a threshold a filter lies, and either side can be the evidence. Read as
ReLU features, the channels would light up every variable that has large weights, and leave a dip dark.
So each is measured from its mean over the training samples, and its gradient keeps its sign.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from keras_incnn.explainers.tracing import Call
from keras_incnn.layers.bank import CEILING, LEVEL_CHANNELS, FilterBank
from keras_incnn.layers.bank_pooling import BankPooling


class BankCells(NamedTuple):
    """A bank's cells: one for each dilation, step and column, since each dilation sees other steps."""

    bank: FilterBank
    pooling: BankPooling

    def split(self, activations: Any, gradients: Any) -> list[tuple[Any, Any]]:
        """The centred activations and the gradients, a dilation at a time. The levels go with the first."""
        channels = activations.shape[-1]
        centred = activations - CEILING * self.pooling.centre[:, :channels]
        edges = [0, *range(LEVEL_CHANNELS + self.bank.filters, channels + 1, self.bank.filters)]
        return [(centred[..., start:end], gradients[..., start:end]) for start, end in pairwise(edges)]

    def fields(self) -> list[sparse.csr_array]:
        """For each dilation, how much of each cell (rows) comes from each step (columns)."""
        steps, dilations, taps = self.bank.tap_steps.shape
        # All filters use the middle taps, and only the longest use the outer ones.
        taper = np.tile(np.bartlett(taps + 2)[1:-1], steps)
        cells = np.repeat(np.arange(steps), taps)
        return [
            sparse.csr_array((taper, (cells, self.bank.tap_steps[:, i].ravel())), (steps, steps + 1))[:, :-1]
            for i in range(dilations)
        ]


def bank_cells(calls: list[Call], position: int) -> BankCells | None:
    """The cells of the call at `position`, if that is a pooled `FilterBank`."""
    layers = [call.layer for call in calls[position : position + 2]]
    pooled = isinstance(layers[0], FilterBank) and isinstance(layers[-1], BankPooling)
    return BankCells(*layers) if pooled else None
