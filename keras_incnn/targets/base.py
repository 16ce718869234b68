"""What fitting and explaining may ask of a target."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d


class Target(ABC):
    """A kind of target, as learnt from `y` by `of`. Fitting and explaining are written against this."""

    measures: ClassVar[dict[str, str]]
    """What each method of `importances` measures, in words."""

    continuous: ClassVar[bool]
    """Whether the scores must follow the target closely, and not only part its values."""

    limits: tuple[float, float] = (-np.inf, np.inf)
    """Where a number stops. Logits have no limits."""

    @classmethod
    @abstractmethod
    def check(cls, y: Any) -> np.ndarray:
        """The user's `y` as one checked value a sample."""

    @classmethod
    @abstractmethod
    def of(cls, y: Any) -> Self:
        """The target that the user's `y` shows."""

    @property
    @abstractmethod
    def num_classes(self) -> int | None:
        """The argument of that name for a Keras model."""

    @property
    def outputs(self) -> int:
        """How many scores a sample has."""
        return self.num_classes or 1

    @abstractmethod
    def encode(self, y: Any) -> np.ndarray:
        """The user's `y`, encoded."""

    @abstractmethod
    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """The prediction for each row of `outputs`, in the form in which the user gave `y`."""

    @abstractmethod
    def matrix(self, y: np.ndarray) -> np.ndarray:
        """`(samples, outputs)` for least squares on the scale of the scores: one-hot, or standardized."""

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """The output that speaks for each sample. Splits and subsamples keep some samples of each."""

    @abstractmethod
    def output_index(self, labels: Any) -> np.ndarray:
        """The output that a user asks to have explained, by one label or by a label a sample."""

    def index_of_each(self, labels: Any, samples: int) -> np.ndarray:
        """`output_index` for each of `samples`."""
        if np.shape(labels) not in ((), (samples,)):
            raise ValueError(
                f"`target` must be one label, or one for each of the {samples} samples. "
                f"Received shape {np.shape(labels)}."
            )
        return np.broadcast_to(self.output_index(labels), samples)

    @abstractmethod
    def name_outputs(self, index: np.ndarray, values: np.ndarray) -> tuple[Any, Any]:
        """The classes and the probabilities of the explained outputs. A number has neither."""

    @abstractmethod
    def link(self, scores: np.ndarray) -> np.ndarray:
        """From scores to outputs."""

    @abstractmethod
    def loss(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each sample's log loss or, within the limits, half its squared error in standard units."""

    @abstractmethod
    def gradient(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """`(samples, outputs)`: the slope of each sample's `loss` in its scores."""

    @abstractmethod
    def hessian_times(self, scores: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """How the `gradient` at `scores` moves with `changes`, which are `(..., samples, outputs)`."""

    def runner_up(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """What each sample's `y` would most likely be if it were wrong. A number has no such rival."""
        return y

    @abstractmethod
    def baseline(self, y: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
        """`(outputs,)`: the constant scores of least loss."""

    @abstractmethod
    def contrasted(self, scores: Any) -> Any:
        """Explanations split this plus `origin`: class-centred logits, or the user's units. Tensors too."""

    @property
    @abstractmethod
    def origin(self) -> float:
        """See `contrasted`."""

    @property
    def unit(self) -> float:
        """The size of explanations. Divide by it before squaring them, or float32 may overflow."""
        return 1.0

    def within_limits(self, xp: Any, values: Any) -> Any:
        """`values` in the units of explanations, as far as the target can go. Logits have no limits."""
        return values

    @abstractmethod
    def error(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Each sample's Brier score, or its squared error in standard units."""

    def credit(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """How right each sample's outputs are. Shapley values divide this among the variables."""
        return -self.error(y, outputs)


def one_a_sample(y: Any, noun: str, advice: str) -> np.ndarray:
    if y is None:
        raise ValueError("The estimator requires y to be passed, but the target y is None.")
    # NumPy would turn the list [1, "a"] into text, and the label 1 would come back as "1".
    mixed = isinstance(y, list | tuple) and len({isinstance(value, str) for value in y}) > 1
    values = np.asarray(y, dtype=object if mixed else None)
    if values.dtype.kind == "T":  # NumPy stores its variable-width text only by pickling it.
        values = values.astype(object)
    if values.ndim == 2 and values.shape[1] > 1:
        raise ValueError(f"y must hold one {noun} a sample. Received shape {values.shape}.{advice}")
    values = column_or_1d(values, warn=True)
    if (missing := pd.isna(values)).any():
        raise ValueError(f"y is missing (NaN or None) at sample {missing.argmax()}. Fill it in or drop it.")
    return values
