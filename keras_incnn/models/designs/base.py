"""The interface between an InCNN's columns and all that fits, explains or exports them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol

import keras
import numpy as np

from keras_incnn.data.terms import Columns

Run = Callable[[Callable[[Any], Any]], Any]
"""Applies a function of a batch to some samples, and returns NumPy arrays."""


class Terms(Protocol):
    """`features(x) @ kernel` as a sum over terms. `kernel` is `(features, outputs)`."""

    def scores(self, x: Any, kernel: Any) -> Any:
        """`(samples, outputs, terms)` for the raw batch `x`."""

    def cells(self, x: Any, kernel: Any, output: Any) -> Any:
        """`(samples, time, terms)`: the scores of one `output` a sample, spread over time."""


class Design(ABC):
    """Layers with a column for each term, in which no column sees another's variables.

    It is no Keras object: the model owns and stores the layers.
    """

    takes_gaps: ClassVar[bool] = False
    """Whether NaN is a missing value."""

    layers: list[keras.Layer]
    """From raw samples to the features, column after column. The last is called "features"."""

    scaling: Any
    """The layer that holds each variable's `centre` and `spread`, and learns them in `adapt(X)`."""

    arguments: dict[str, Any]
    """Those of `InCNN` that the design has settled, to be stored with the model."""

    @property
    @abstractmethod
    def terms(self) -> list[Columns]:
        """The variables that each column sees: the single ones, then the pairs."""

    @property
    @abstractmethod
    def widths(self) -> list[int]:
        """How many features each column has."""

    def features(self, x: Any) -> Any:
        """`(samples, sum(widths))` for the raw batch `x`."""
        for layer in self.layers:
            x = layer(x)
        return x

    def readings(self, X: np.ndarray) -> np.ndarray:
        """Raw samples as the columns see them, but in the sensors' own units. Effects speak of these."""
        return X

    def adapt(self, X: Any) -> None:
        """Learn from the samples all that needs no gradient."""
        self.scaling.adapt(X)

    def purify(self, X: np.ndarray, kernel: Any, run: Run) -> tuple[dict[str, np.ndarray], Any]:
        """Learn what a pair's column does that its variables could do alone. `run` goes over `X`.

        Returns the arrays for `purified`, which hold no sample, and the scores of `X` if it found them.
        """
        return {}, None

    @abstractmethod
    def purified(self, learnt: Mapping[str, np.ndarray]) -> Terms:
        """The terms that explanations show. With nothing `learnt`, the columns as they are."""

    def in_numpy(self, learnt: Mapping[str, np.ndarray]) -> Any:
        """`purified` and `features` for NumPy arrays, with the present weights, if there is such a form."""
        return None
