"""One face for any model: ours, scikit-learn's, a Keras model or a function."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import keras
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils.validation import check_is_fitted

from keras_incnn.data.validation import Series, as_series, chunks
from keras_incnn.explainers.tracing import has_graph, hides_logits, probe, scores, trace
from keras_incnn.models.incnn import InCNN
from keras_incnn.targets import Classes
from keras_incnn.training.inference import BatchRunner


class BlackBox:
    """Asks `model` about `(samples, time, variables)` series of the given `shape`, or else of its network's.

    A Keras model gets its own input shape. Anything else gets series laid out like the background
    (`flat` if that was 2-D) or, if it refuses those at the first call, the other way:
    `X.reshape(len(X), -1)` is what most of scikit-learn takes.
    """

    def __init__(
        self,
        model: Any,
        shape: tuple[int, ...] | None = None,
        flat: bool = False,
        class_names: Sequence[Any] | None = None,
    ) -> None:
        if not (hasattr(model, "predict") or callable(model)):
            raise TypeError(
                "`black_box` must be a classifier with `predict`, a Keras model, or a function from a batch "
                f"of series to labels or probabilities. Received a {type(model).__name__}."
            )
        self.model, self.flat, self._ours = model, flat, hasattr(model, "check_input")
        if self._ours:
            check_is_fitted(model)
        owner = getattr(model, "__self__", model)
        self.gives_numbers = isinstance(owner, BaseEstimator) and is_regressor(owner)
        self._names = None if class_names is None else np.asarray(class_names)
        self._runners: dict[tuple[Any, ...], BatchRunner] = {}
        self._layout: int | None = None
        self._width = None if shape else max(self.network.outputs[0].shape[-1], 2)
        self.shape: tuple[Any, ...] = shape or (*self.network.inputs[0].shape, 1)[1:3]
        """`(time, variables)`, with None where the model takes any size."""
        if self._width:
            self._check_names(self._width)

    @property
    def classes(self) -> Any:
        """The labels of the outputs. None until a model that does not name them has given a row of them."""
        own = self._own_classes if self._names is None else self._names
        return np.arange(self._width) if own is None and self._width else own

    @property
    def network(self) -> Any:
        """The Keras model that maps are read from."""
        if (self._ours and self.gives_numbers) or (
            isinstance(self.model, InCNN) and self.model.output_shape[1] == 1
        ):
            raise TypeError("This explains classes, and a regressor has none. Use Contributions.")
        return self.model.model_ if self._ours else _checked_graph(self.model)

    @property
    def network_predicts(self) -> bool:
        return not self._ours or self.model.network_predicts_

    @cached_property
    def has_probabilities(self) -> bool:
        """Whether `probabilities` says more than the labels do."""
        if hasattr(self.model, "predict_proba") or has_graph(self.model):
            return True
        return _as_probabilities(self._ask(self._predict, np.zeros((2, *self.shape), np.float32))) is not None

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """One label a series, or a regressor's number."""
        return np.concatenate([self._labels(batch) for batch in _batches(X)])

    def probabilities(self, X: Series) -> np.ndarray:
        """`(samples, classes)`. A model that gives only labels, of known classes, has 1 at its label."""
        if self._ours:
            return self.model.outputs(X)
        if not self.has_probabilities and self.classes is not None:
            return 1.0 * (self(X[:])[:, None] == self.classes)
        if has_graph(self.model):
            return np.concatenate([self._ask(self._keras_probabilities, batch) for batch in _batches(X)])
        method = getattr(self.model, "predict_proba", self._predict)
        rows = _as_probabilities(np.concatenate([self._ask(method, batch) for batch in _batches(X)]))
        if rows is None:
            raise ValueError("The black box gives no probabilities.")
        return rows

    def check_input(self, X: Any, empty: bool = True) -> Series:
        if self._ours:
            return self.model.check_input(X, empty=empty)
        gaps = getattr(self.model, "takes_gaps", False)
        X = as_series(np.asarray(X)[..., 0] if getattr(X, "shape", ())[3:] == (1,) else X, gaps=gaps)
        shape = [size or found for size, found in zip(self.shape, X.shape[1:], strict=True)]
        return as_series(X, shape, gaps=gaps, empty=empty)

    def codes(self, target: Any, samples: int) -> np.ndarray:
        """The class position for each of `samples`, from one label or from a label each."""
        return Classes(self.classes).index_of_each(target, samples)

    def runner(self, name: str, function: Callable[..., Any], shape: tuple[int, ...]) -> BatchRunner:
        """The graph of `function`. Our classifiers keep it under `name`, for later explainers too."""
        if self._ours:
            return self.model.runner(name, lambda: function)
        return self._runners.setdefault((name, shape), BatchRunner(function, shape))

    def typical_values(self, X: Series) -> np.ndarray:
        """Each variable's mean: over our classifiers' training samples, or else over `X`."""
        # Under conditions, the network's centres are not in the raw units.
        if self._ours and not getattr(self.network, "conditions", None):
            return keras.ops.convert_to_numpy(self.network.scaling().centre)
        parts = [(np.nansum(chunk, (0, 1), float), np.isfinite(chunk).sum((0, 1))) for chunk in chunks(X)]
        sums, counts = np.sum(parts, axis=0)
        return sums / counts.clip(min=1)

    @property
    def _own_classes(self) -> Any:
        # `classifier.predict_proba` as the black box still knows its classes.
        return getattr(getattr(self.model, "__self__", self.model), "classes_", None)

    def _predict(self, X: np.ndarray) -> Any:
        if isinstance(self.model, keras.Model):
            return self.runner("output", partial(self.model, training=False), X.shape[1:])(X)
        return getattr(self.model, "predict", self.model)(X)

    def _keras_probabilities(self, X: np.ndarray) -> np.ndarray:
        if (key := ("probabilities", shape := X.shape[1:])) not in self._runners:
            given = hides_logits(probe(self.model, shape))
            self._runners[key] = BatchRunner(partial(_keras_probabilities, self.model, given), shape)
        return self._runners[key](X)

    def _check_names(self, outputs: int) -> None:
        self._width = outputs
        if len(self.classes) != outputs:
            raise ValueError(
                f"`class_names` has {len(self.classes)} names, but the model has {outputs} classes."
            )

    def _labels(self, X: np.ndarray) -> np.ndarray:
        output = self._ask(self._predict, X)
        if output.shape[:1] != (len(X),) or output.ndim > 2:
            raise ValueError(
                "The black box must return a label or a row of probabilities for each series. "
                f"For {len(X)} series it returned shape {output.shape}."
            )
        if output.dtype.kind == "f" and np.isnan(output).any():
            raise ValueError("The black box returned NaN, which is no label and no probability.")
        if self.gives_numbers:
            if output.size > len(X):
                raise ValueError(f"The regressor must give one number a series, not {output.shape[1]}.")
            return output.ravel()
        if output.size > len(X):
            self._check_names(output.shape[1])
            return self._named(output.argmax(axis=1), self.classes)
        labels = output.ravel()
        if labels.dtype.kind == "f" and self._own_classes is None:
            labels = _from_scores(labels)
        elif labels.dtype.kind == "f" and not np.isin(labels, np.asarray(self._own_classes)).all():
            # Read as labels, scores would make any change a counterfactual.
            raise ValueError(
                "The black box returned scores, not its classes. Pass the classifier itself, or its "
                "`predict` or `predict_proba`."
            )
        if self._names is None:
            return labels
        if self._own_classes is not None:
            labels = np.searchsorted(self._own_classes, labels)
        return self._named(labels, self._names)

    def _ask(self, method: Callable[[Any], Any], X: np.ndarray) -> np.ndarray:
        refusals, layouts = [], self._layouts(X.shape[1:])
        for number, layout in enumerate(layouts):
            if self._layout not in (None, number):
                continue
            # A copy, because a black box may scale its input in place.
            series: Any = X.reshape(len(X), *layout).copy()
            try:
                names = getattr(self.model, "feature_names_in_", None)
                output = np.asarray(method(series if names is None else pd.DataFrame(series, columns=names)))
            except (ValueError, IndexError) as refusal:
                refusals.append(refusal)
            else:
                self._layout = number
                return output
        for second in refusals[1:]:
            refusals[0].add_note(f"The black box also refused batches of shape (n, *{layout}): {second}")
        raise refusals[0]

    def _layouts(self, shape: tuple[int, ...]) -> list[tuple[int, ...]]:
        row = (shape[0] * shape[1],)
        layouts = [row, shape] if self.flat else [shape, row]
        if not isinstance(self.model, keras.Model) or not (taken := getattr(self.model, "input_shape", None)):
            return layouts
        if fitting := [layout for layout in (*layouts, (*shape, 1)) if _fits(layout, taken[1:])]:
            return fitting[:1]
        raise ValueError(
            f"The Keras model takes {taken}, but the series have shape {shape}. Wrap it in a "
            "function that takes the axis order (samples, time, variables)."
        )

    @staticmethod
    def _named(codes: np.ndarray, names: np.ndarray) -> np.ndarray:
        if codes.dtype.kind not in "biu" or codes.min() < 0 or codes.max() >= len(names):
            raise ValueError(
                f"`class_names` has {len(names)} names, for the outputs 0 to {len(names) - 1}, but the "
                f"black box gave {np.unique(codes).tolist()}."
            )
        return np.asarray(names)[codes.astype(int)]


def _batches(X: Series) -> Iterator[np.ndarray]:
    return chunks(X, dtype=None)  # A black box may need float64.


def _as_probabilities(output: np.ndarray) -> np.ndarray | None:
    """`(samples, classes)`, if each series has a row of probabilities, or the second of two."""
    if output.dtype.kind != "f" or not ((output >= 0) & (output <= 1)).all():
        return None
    rows = output.reshape(len(output), -1)
    return rows if rows.shape[1] > 1 else np.hstack([1 - rows, rows])


def _fits(layout: tuple[int, ...], expected: Sequence[int | None]) -> bool:
    same_rank = len(layout) == len(expected)
    return same_rank and all(size in (None, own) for own, size in zip(layout, expected, strict=True))


def _from_scores(scores: np.ndarray) -> np.ndarray:
    """Labels from one number a series: the probability of class 1, or a whole-number label."""
    if ((scores >= 0) & (scores <= 1)).all():
        return (scores > 0.5).astype(int)
    if (scores != np.round(scores)).any():
        raise ValueError(
            f"The black box returned one number a series, from {scores.min():.3g} to {scores.max():.3g}: "
            "neither labels nor probabilities. For a logit, pass `lambda X: model(X) > 0`."
        )
    return scores.astype(int)


def _keras_probabilities(model: keras.Model, given: bool, x: Any) -> Any:
    """The model's own output if the probabilities are `given` there, and else those of its logits."""
    calls = trace(model, x)
    if not given:
        return scores(calls)[1]
    output = calls[-1].output
    return keras.ops.concatenate([1 - output, output], axis=1) if output.shape[1] == 1 else output


def _checked_graph(model: Any) -> keras.Model:
    if not isinstance(model, keras.Model):
        raise TypeError(
            f"Pass a fitted keras_incnn classifier or a Keras model. Received: {type(model).__name__}"
        )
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
    return model
