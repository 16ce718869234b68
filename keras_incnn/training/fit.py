"""What fitting a network leaves for its estimator."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from keras_incnn.models.network import Network


class Fit(NamedTuple):
    """A fitted network, and whatever its fitting knows about the training samples, in their order."""

    network: Network

    held_out: np.ndarray | None = None
    """`(samples, outputs)`: raw scores from fits that did not see the sample's unit; NaN where none."""

    units: np.ndarray | None = None
    """Each sample's unit of evidence."""

    term_scores: np.ndarray | None = None
    """`(samples, outputs, terms)` from their means, in the units of explanations. They spare a graph."""

    explanations: Mapping[str, np.ndarray] = {}
    """With `term_scores`, the estimator's `explanations_`."""

    rows: np.ndarray | None = None
    """The positions of the samples that `term_scores` holds: of very many, only some."""
