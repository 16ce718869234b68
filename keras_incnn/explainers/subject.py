"""One face for what the maps and their measures explain: a fitted classifier or a bare Keras model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from sklearn.utils.validation import check_is_fitted

from keras_incnn.data.validation import Series, as_series, chunks
from keras_incnn.explainers.tracing import has_graph, hides_logits, probe, scores, trace
from keras_incnn.training.inference import BatchRunner


class Subject:
    """`model` with the labels, checks and probabilities that a classifier has."""

    def __init__(self, model: Any, class_names: Sequence[Any] | None = None) -> None:
        self.model = model
        self._is_keras = isinstance(model, keras.Model)
        self._class_names = class_names
        self._runners: dict[tuple[Any, ...], BatchRunner] = {}
        if self._is_keras:
            _check_keras(model)
        elif hasattr(model, "check_input"):
            check_is_fitted(model)
        else:
            raise TypeError(
                f"Pass a fitted keras_incnn classifier or a Keras model. Received: {type(model).__name__}"
            )
        if class_names is not None and len(class_names) != len(self._own_classes):
            raise ValueError(
                f"`class_names` has {len(class_names)} names, but the model has "
                f"{len(self._own_classes)} classes."
            )

    @property
    def network(self) -> keras.Model:
        return self.model if self._is_keras else self.model.model_

    @property
    def network_predicts(self) -> bool:
        return self._is_keras or self.model.network_predicts_

    @property
    def shape(self) -> tuple[Any, ...]:
        """`(time, variables)`, with None where the model takes any size."""
        return (*self.network.inputs[0].shape, 1)[1:3]

    @property
    def variable_names(self) -> tuple[str, ...] | None:
        return None if self._is_keras else self.model.variable_names_

    @property
    def classes(self) -> np.ndarray:
        return self._own_classes if self._class_names is None else np.asarray(self._class_names)

    def check_input(self, X: Any) -> Series:
        if not self._is_keras:
            return self.model.check_input(X)
        X = np.asarray(X)[..., 0] if getattr(X, "shape", ())[3:] == (1,) else X
        X = as_series(X)
        return as_series(X, [size or found for size, found in zip(self.shape, X.shape[1:], strict=True)])

    def codes(self, target: Any, samples: int) -> np.ndarray:
        """The class position for each of `samples`, from one label or from a label each."""
        labels, known = np.asarray(target), self.classes.tolist()
        if labels.shape not in ((), (samples,)):
            raise ValueError(
                f"`target` must be one label or {samples} labels. Received shape {labels.shape}."
            )
        if unknown := set(labels.ravel().tolist()) - set(known):
            raise ValueError(f"`target` must be among the classes {known}. Received: {unknown.pop()!r}")
        return np.array([known.index(label) for label in np.broadcast_to(labels, samples).tolist()])

    def probabilities(self, X: Series) -> np.ndarray:
        """Those of whatever predicts. A head without probabilities gives 1 to its prediction."""
        if self._is_keras:
            if (key := ("probabilities", shape := X.shape[1:])) not in self._runners:
                given = hides_logits(probe(self.model, shape))
                self._runners[key] = BatchRunner(partial(_keras_probabilities, self.model, given), shape)
            return self._runners[key](X)
        if hasattr(self.model, "predict_proba"):
            return self.model.predict_proba(X)
        return np.eye(len(self.classes))[self.model.class_index(self.model.predict(X))]

    def runner(self, name: str, function: Callable[..., Any], shape: tuple[int, ...]) -> BatchRunner:
        """The graph of `function`. A classifier keeps it under `name`, for later explainers too."""
        if self._is_keras:
            return self._runners.setdefault((name, shape), BatchRunner(function, shape))
        return self.model.runner(name, lambda: function)

    def typical_values(self, X: Series) -> np.ndarray:
        """Each variable's mean: over a classifier's training samples, or else over `X`."""
        if self._is_keras:
            sums = np.array([chunk.sum(axis=(0, 1), dtype=float) for chunk in chunks(X)])
            return sums.sum(axis=0) / (len(X) * X.shape[1])
        return keras.ops.convert_to_numpy(self.network.scaling().centre)

    @property
    def _own_classes(self) -> np.ndarray:
        return np.arange(max(self.model.outputs[0].shape[-1], 2)) if self._is_keras else self.model.classes_


def _keras_probabilities(model: keras.Model, given: bool, x: Any) -> Any:
    """The model's own output if the probabilities are `given` there, and else those of its logits."""
    calls = trace(model, x)
    if not given:
        return scores(calls)[1]
    output = calls[-1].output
    return keras.ops.concatenate([1 - output, output], axis=1) if output.shape[1] == 1 else output


def _check_keras(model: keras.Model) -> None:
    if not has_graph(model):
        raise TypeError(
            "Pass a functional model, or a Sequential one that starts with keras.Input: "
            f"the layers of this {type(model).__name__} are not connected in a graph."
        )
    if len(model.inputs) != 1 or len(model.outputs) != 1:
        raise ValueError(
            "The model must have one input and one output. "
            f"It has {len(model.inputs)} and {len(model.outputs)}."
        )
    if (shape := model.inputs[0].shape)[3:] not in ((), (1,)):
        raise ValueError(f"The model's input must be (samples, time, variables). It is {shape}.")
