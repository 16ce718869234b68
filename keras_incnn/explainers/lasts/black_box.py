"""One way to ask any kind of classifier for labels."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd

from keras_incnn.training.inference import BatchRunner

_BATCH_VALUES = 1 << 22


class BlackBox:
    """Calls `model` on batches of `(samples, time, variables)` series and returns one label each.

    A Keras model gets its own input shape. Anything else gets series laid out like the background
    (`flat` if that was 2-D) or, if it refuses those at the first call, the other way:
    `X.reshape(len(X), -1)` is what most of scikit-learn takes.
    """

    def __init__(
        self, model: Any, shape: tuple[int, int], flat: bool, class_names: Sequence[Any] | None
    ) -> None:
        self.flat = flat
        row = (shape[0] * shape[1],)
        self._layouts: list[tuple[int, ...]] = [row, shape] if flat else [shape, row]
        self._predict: Callable[[np.ndarray], Any]
        if isinstance(model, keras.Model):
            expected = getattr(model, "input_shape", None)
            if expected is not None:
                layouts = [*self._layouts, (*shape, 1)]
                self._layouts = [layout for layout in layouts if _fits(layout, expected[1:])]
            if not self._layouts:
                raise ValueError(
                    f"The Keras model takes {expected}, but the series have shape {shape}. Wrap it in a "
                    "function that takes the axis order (samples, time, variables)."
                )
            self._predict = BatchRunner(lambda x: model(x, training=False), self._layouts[0])
        elif hasattr(model, "feature_names_in_") and hasattr(model, "predict"):
            self._predict = lambda X: model.predict(pd.DataFrame(X, columns=model.feature_names_in_))
        elif hasattr(model, "predict"):
            self._predict = model.predict
        elif callable(model):
            self._predict = model
        else:
            raise TypeError(
                "`black_box` must be a classifier with `predict`, a Keras model, or a function from a batch "
                f"of series to labels or probabilities. Received a {type(model).__name__}."
            )
        # `classifier.predict_proba` as the black box still knows its classes.
        self._own_classes = getattr(getattr(model, "__self__", model), "classes_", None)
        self._names = None if class_names is None else np.asarray(class_names)
        self.classes = self._own_classes if self._names is None else self._names

    def __call__(self, X: np.ndarray) -> np.ndarray:
        size = max(1, _BATCH_VALUES // X[0].size)
        return np.concatenate([self._labels(X[start : start + size]) for start in range(0, len(X), size)])

    def _labels(self, X: np.ndarray) -> np.ndarray:
        output = self._output(X)
        if output.shape[:1] != (len(X),) or output.ndim > 2:
            raise ValueError(
                "The black box must return a label or a row of probabilities for each series. "
                f"For {len(X)} series it returned shape {output.shape}."
            )
        if output.dtype.kind == "f" and np.isnan(output).any():
            raise ValueError("The black box returned NaN, which is no label and no probability.")
        if output.size > len(X):
            if self.classes is None:
                self.classes = np.arange(output.shape[1])
            if len(self.classes) != output.shape[1]:
                raise ValueError(
                    f"The classes have {len(self.classes)} names, but the black box returned "
                    f"{output.shape[1]} numbers a series."
                )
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

    def _output(self, X: np.ndarray) -> np.ndarray:
        refusals = []
        for layout in self._layouts:
            try:
                # A copy, because a black box may scale its input in place.
                output = np.asarray(self._predict(X.reshape(len(X), *layout).copy()))
            except (ValueError, IndexError) as refusal:
                refusals.append(refusal)
            else:
                self._layouts = [layout]
                return output
        for second in refusals[1:]:
            refusals[0].add_note(f"The black box also refused batches of shape (n, *{layout}): {second}")
        raise refusals[0]

    @staticmethod
    def _named(codes: np.ndarray, names: np.ndarray) -> np.ndarray:
        if codes.dtype.kind not in "biu" or codes.min() < 0 or codes.max() >= len(names):
            raise ValueError(
                f"`class_names` has {len(names)} names, for the outputs 0 to {len(names) - 1}, but the "
                f"black box gave {np.unique(codes).tolist()}."
            )
        return np.asarray(names)[codes.astype(int)]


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
