"""What an estimator, ours or any other of scikit-learn's kind, answers for each sample."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from keras_incnn.data.validation import Series, padding_of
from keras_incnn.data.windows import take
from keras_incnn.targets import Target


class Answers(NamedTuple):
    """`predicted` is encoded, as floats. Both are NaN for a sample without an answer.

    `outputs` are the probabilities or the number; None if the estimator gives labels alone.
    """

    predicted: np.ndarray
    outputs: np.ndarray | None

    def take(self, index: np.ndarray) -> Answers:
        return Answers(self.predicted[index], None if self.outputs is None else self.outputs[index])


def answer(estimator: Any, target: Target, X: Series) -> Answers:
    """The fitted `estimator`'s answers. A sample that holds no value at all gets none."""
    asked = has_values(X)
    gives_outputs = hasattr(estimator, "predict_proba") or not is_classifier(estimator)
    predicted, outputs = np.full(len(X), np.nan), np.full((len(X), target.outputs), np.nan)
    if asked.any():
        given = as_input(estimator, X if asked.all() else take(X, asked))
        if not is_classifier(estimator):
            predicted[asked] = outputs[asked, 0] = np.ravel(estimator.predict(given))
        elif getattr(estimator, "head_name_", None) in ("network", "logistic", "forest"):
            outputs[asked] = estimator.predict_proba(given)
            predicted[asked] = outputs[asked].argmax(axis=1)
        else:  # A support vector machine, or a tuned threshold, may not predict the most probable class.
            predicted[asked] = target.encode(estimator.predict(given))
            if gives_outputs:
                outputs[asked] = 0
                outputs[np.ix_(asked, target.encode(estimator.classes_))] = estimator.predict_proba(given)
    return Answers(predicted, outputs if gives_outputs else None)


def intervals_of(regressor: Any, X: Series) -> np.ndarray:
    """`(samples, 2)`: our regressor's `predict_interval`, and NaN for a sample without an answer."""
    intervals = np.full((len(X), 2), np.nan)
    if (asked := has_values(X)).any():
        intervals[asked] = regressor.predict_interval(take(X, asked))
    return intervals


def join(parts: list[Answers]) -> Answers:
    """The answers of consecutive batches as one."""
    predicted, outputs = zip(*parts, strict=True)
    return Answers(np.concatenate(predicted), None if outputs[0] is None else np.concatenate(outputs))


def has_values(X: Series) -> np.ndarray:
    """Whether each sample holds any value."""
    return padding_of(X) < X.shape[1]


def as_input(estimator: Any, X: Series) -> Any:
    """`X` as `estimator` takes it: a view for ours, a row a sample for scikit-learn's own, else an array."""
    if hasattr(estimator, "check_input"):
        return X
    first = estimator
    while (inner := first[0] if hasattr(first, "steps") else getattr(first, "estimator", None)) is not None:
        first = inner
    takes_tables = (
        type(first).__module__.startswith("sklearn.")
        and not isinstance(first, FunctionTransformer)
        and not get_tags(first).input_tags.three_d_array
    )
    return np.asarray(X).reshape(len(X), -1) if takes_tables else np.asarray(X)
