"""What a classifier adds to an estimator."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from keras_incnn.bank import doubt
from keras_incnn.data.validation import Series
from keras_incnn.data.windows import beside
from keras_incnn.estimators import watching
from keras_incnn.estimators.base import SeriesEstimator
from keras_incnn.estimators.export import Serving, class_answers
from keras_incnn.estimators.heads import STORABLE
from keras_incnn.events.rule import COMMONEST
from keras_incnn.results.alarm_trade import AlarmTrade
from keras_incnn.targets import Classes
from keras_incnn.training.fit import Fit
from keras_incnn.training.task import TrainingData


def _head_gives_probabilities(classifier: SeriesClassifier) -> bool:
    return isinstance(classifier.head, str) or hasattr(classifier.head, "predict_proba")


class SeriesClassifier(ClassifierMixin, SeriesEstimator):
    """An estimator of classes."""

    _target_kind = Classes
    target_: Classes

    @property
    def classes_(self) -> np.ndarray:
        """The labels as they were given, sorted."""
        return self.target_.classes

    @available_if(_head_gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """`(samples, classes)` probabilities, in the order of `classes_`."""
        outputs = self.outputs(X, empty=False)
        return outputs / outputs.sum(axis=1, keepdims=True)  # In float64, as scikit-learn's metrics demand.

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label of each sample, as it was given to `fit`."""
        check_is_fitted(self)
        if self.head_name_ in STORABLE:
            return super().predict(X)
        return self.classes_[self._through_head(self.head_.predict, self.check_input(X, empty=False))]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, with `y` matched to the samples as in `fit`."""
        return super().score(X, *beside(X, y=y, weight=sample_weight))

    def set_alarms(self, threshold: float | None = None, normal: Any = COMMONEST) -> Self:
        """Keep these arguments of `scan` as its defaults, and those of `monitor`. `save` stores them."""
        check_is_fitted(self)
        rule = watching.alarm_rule(self, threshold, normal)
        self.alarms_ = (self.alarms_ or {"rehearsal": None}) | {"rule": asdict(rule)}
        return self

    def alarm_trade(self, normal: Any = COMMONEST) -> AlarmTrade:
        """Delay, missed events and false alarms at each alarm threshold, on held-out training data."""
        check_is_fitted(self)
        return watching.alarm_trade(self, normal)

    def _learn_about(self, data: TrainingData, fit: Fit, explains: bool) -> None:
        self.alarms_ = watching.fit_alarms(data, fit)
        super()._learn_about(data, fit, explains)

    def _answers(self) -> Serving:
        return class_answers(self.classes_)

    def _outputs(self, X: Series) -> np.ndarray:
        if self.head_name_ in STORABLE:
            return super()._outputs(X)
        if hasattr(self.head_, "predict_proba"):
            sure = self._through_head(self.head_.predict_proba, X)
            return doubt.probabilities(np, sure, self._marks(X), np.ones(X.shape[2]))
        return self.target_.matrix(self._through_head(self.head_.predict, X))

    def _through_head(self, method: Callable[[np.ndarray], np.ndarray], X: Series) -> np.ndarray:
        """Ask a scikit-learn head that has no Keras form."""
        return np.concatenate([method(features) for features in self._features().batches(X)])
