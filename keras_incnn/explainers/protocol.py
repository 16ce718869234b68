"""What the explainers know of an estimator."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from keras_incnn.data.validation import Series
from keras_incnn.targets import Target
from keras_incnn.training.inference import BatchRunner


@runtime_checkable
class Estimator(Protocol):
    """A fitted classifier or regressor of this package."""

    target_: Target
    variable_names_: tuple[str, ...]
    input_shape_: tuple[int, int]
    step_: int | None
    model_: Any
    """The `Network`, from raw units to outputs."""

    head_name_: str
    """"network", "logistic", "forest", or the class name of another head."""

    explanations_: dict[str, np.ndarray]
    """What the explainers learnt at fit time. It holds no samples."""

    effects_: dict[str, Any] | None
    """The `tables` of its effects and the data's `legend`. None in a model of format 1."""

    @property
    def network_predicts_(self) -> bool:
        """Whether `model_` gives the estimator's own outputs: true of network and logistic heads."""

    def check_input(self, X: Any, gaps: bool = False, empty: bool = True) -> Series:
        """`X` as checked samples of the fitted shape."""

    @property
    def knows_sensors(self) -> bool:
        """Whether `unfamiliar` can answer."""

    def unfamiliar(self, X: Any) -> np.ndarray:
        """`(samples, variables)`: true where a variable is unlike anything in training."""

    def runner(self, name: str, build: Callable[[], Callable[..., Any]]) -> BatchRunner:
        """The graph of the function that `build()` gives, made once for each `name` and fit."""

    def predict(self, X: Any) -> np.ndarray: ...

    def outputs(self, X: Any) -> np.ndarray:
        """`(samples, outputs)`: the probabilities, or the number."""

    def impurity_decrease(self) -> np.ndarray | None:
        """`(trees, features)` shares of each tree's impurity decrease; None if the head has no trees."""
