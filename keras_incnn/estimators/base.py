"""What the classifiers share: inputs, labels, heads, stopping and prediction."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from keras_incnn import data as series_data
from keras_incnn import training
from keras_incnn.data.validation import Series, as_names, as_series
from keras_incnn.estimators import heads
from keras_incnn.estimators.inputs import TrainingData, training_data, unpack_dataset
from keras_incnn.layers.forest import Forest
from keras_incnn.models.headed import HeadedNetwork, feature_model
from keras_incnn.training.inference import BatchRunner


def _head_gives_probabilities(classifier: "SeriesClassifier") -> bool:
    return isinstance(classifier.head, str) or hasattr(classifier.head, "predict_proba")


class SeriesClassifier(ClassifierMixin, TransformerMixin, BaseEstimator, ABC):
    """Base of the scikit-learn classifiers. A subclass stores its arguments and fits its network.

    Fitted attributes: `classes_`, `variable_names_`, `input_shape_`, `window_` and `step_` (None
    unless fitted to `Windows`), `model_` (the Keras network, from raw units to probabilities) and
    `head_` (the fitted scikit-learn head, if any). A logistic head is written into the network's
    last layer, so `model_` then gives its probabilities.
    """

    head: Any = "network"
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    _stored: ClassVar[tuple[str, ...]] = ()
    """The subclass's fitted attributes that a saved file holds: arrays and plain Python values."""

    @abstractmethod
    def _fit_network(self, data: TrainingData) -> keras.Model:
        """A fitted functional model with the layers "scaling", "features", "logits", "probabilities"."""

    def _fit_explanations(self, data: TrainingData) -> None:
        """Learn what the explanations need. The classifier already predicts."""
        self.explanations_: dict[str, np.ndarray] = {}

    def _explain_graph(self, x: Any) -> dict[str, Any]:
        """The outputs of the exported `explain` signature for the raw batch `x`, besides the prediction."""
        return {}

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, variable_names: Any = None, sample_weight: Any = None
    ) -> Self:
        """Fit to `X` of shape `(samples, time, variables)`, in raw units.

        `X` may be an array, a memory map, `Windows` (which bring their labels, groups and names) or
        a `tf.data.Dataset` of `(x, y)`. `groups` names each sample's recording: no recording is
        then on both sides of a validation split.
        """
        window = step = None
        if isinstance(X, tf.data.Dataset):
            if y is not None:
                raise ValueError("Pass no y beside a dataset: let it yield (x, y).")
            X, y, weights = unpack_dataset(X)
            sample_weight = weights if sample_weight is None else sample_weight
        elif _is_windows(X):
            y = X.y if y is None else y
            groups = X.groups if groups is None else groups
            variable_names = X.variable_names if variable_names is None else variable_names
            X, window, step = X.X, X.X.shape[1], X.step
        X = as_series(X, names=variable_names)
        generator = np.random.RandomState() if self.random_state is None else self.random_state
        seed = int(check_random_state(generator).randint(2**31 - 2**16))
        data, classes = training_data(X, y, groups, sample_weight, seed)
        head = heads.make_head(self.head, seed, self.n_jobs, weighted=data.sample_weight is not None)

        before = vars(self).copy()
        try:
            for name in [name for name in before if name.endswith("_")]:
                delattr(self, name)
            self.classes_, self.window_, self.step_ = classes, window, step
            self.variable_names_ = as_names(variable_names, X.shape[2])
            self.input_shape_ = (int(X.shape[1]), int(X.shape[2]))
            self.model_ = self._fit_network(data)
            self._fit_head(head, data)
            self._fit_explanations(data)
        except BaseException:
            # A failed or interrupted fit must not leave new labels beside old weights.
            self.__dict__ = before
            raise
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label of each sample, as it was given to `fit`."""
        X = self.check_input(X)
        if self._whole is None:
            return self.classes_[self._through_head(self.head_.predict, X)]
        return self.classes_[np.concatenate([p.argmax(axis=1) for p in self._probabilities.batches(X)])]

    @available_if(_head_gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """`(samples, classes)` probabilities, in the order of `classes_`."""
        X = self.check_input(X)
        if self._whole is None:
            return self._through_head(self.head_.predict_proba, X)
        return _normalized(self._probabilities(X))

    def transform(self, X: Any) -> np.ndarray:
        """`(samples, features)`: the network's features, which the head sees."""
        X = self.check_input(X)
        return self._features(X)

    def head_proba(self, features: np.ndarray) -> np.ndarray:
        """The head's probabilities for features such as `transform` gives.

        A head that has no probabilities gives 1 to the class that it predicts.
        """
        if self._whole is not None:
            return _normalized(self._head_probabilities(features))
        if hasattr(self.head_, "predict_proba"):
            return self.head_.predict_proba(features)
        return np.eye(len(self.classes_))[self.head_.predict(features)]

    def impurity_decrease(self) -> np.ndarray | None:
        """`(trees, features)` shares of each tree's impurity decrease; None if the head has no trees."""
        check_is_fitted(self)
        if self._forest is not None:
            return self._forest.impurity_decrease()
        return self.head_.feature_importances_[None] if hasattr(self.head_, "feature_importances_") else None

    def check_input(self, X: Any) -> Series:
        """`X` as checked samples of the fitted shape."""
        check_is_fitted(self)
        if isinstance(X, tf.data.Dataset):
            X = unpack_dataset(X)[0]
        elif _is_windows(X):
            X = X.X
        return as_series(X, self.input_shape_, self.variable_names_)

    def class_index(self, labels: Any) -> np.ndarray:
        """The position in `classes_` of one label, or of each of many."""
        positions = {label: i for i, label in enumerate(self.classes_.tolist())}
        given = np.asarray(labels)
        try:
            return np.array([positions[label] for label in given.ravel().tolist()], int).reshape(given.shape)
        except KeyError as error:
            raise ValueError(f"{error} is not one of the classes {self.classes_.tolist()}.") from None

    @property
    def n_features_in_(self) -> int:
        """The length of X's second axis, as scikit-learn counts it: the time steps."""
        return self.input_shape_[0]

    def _train_until_stopped(
        self,
        model: keras.Model,
        data: TrainingData,
        fit: Callable[..., keras.callbacks.History] | None = None,
        patience: int = 20,
        **options: Any,
    ) -> keras.callbacks.History:
        """Train by `fit` (the one loop, by default) until the loss on held-out recordings stops falling."""
        kept, held = series_data.split(data.X, data.y, data.groups, random_state=data.seed)
        train, validation = (data.take(kept), data.take(held)) if len(held) else (data, None)
        stopping = keras.callbacks.EarlyStopping(
            "val_loss" if validation else "loss", 1e-4, patience, mode="min", restore_best_weights=True
        )
        with self._progress(None, "Training", "epoch") as bar:

            def advance(epoch: int, logs: dict[str, float]) -> None:
                bar.set_postfix(logs, refresh=False)
                bar.update()

            callbacks = [stopping, keras.callbacks.LambdaCallback(on_epoch_end=advance)]
            bar.total = sum(count for name, count in options.items() if name.endswith("epochs"))
            return (fit or training.train)(
                model,
                train.X,
                train.y,
                validation_data=validation and (validation.X, validation.y),
                sample_weight=train.sample_weight,
                callbacks=[*callbacks, *options.pop("callbacks", ())],
                seed=data.seed,
                **options,
            )

    def _progress(self, steps: Iterable[Any] | None, description: str, unit: str = "step") -> tqdm:
        """A progress bar on standard error, shown if `verbose`."""
        return tqdm(steps, description, unit=unit, disable=not self.verbose)

    def _fit_head(self, head: Any, data: TrainingData) -> None:
        self.head_, self.head_name_, self._forest = head, heads.head_name(head), None
        if head is not None:
            features = BatchRunner(feature_model(self.model_), self.input_shape_)
            for _ in self._progress(range(1), "Fitting the head"):
                heads.fit_head(head, features, data, self.n_jobs)
        if self.head_name_ == "logistic":
            heads.write_logistic(head, self.model_.get_layer("logits"))
        elif self.head_name_ == "forest":
            self._forest = Forest.from_sklearn(head, name="forest")
        self._connect()

    def _connect(self) -> None:
        """Join network and head. `_whole` is the one Keras model of both, where there is one."""
        network, forest = self.model_, self._forest
        self.network_predicts_ = self.head_name_ in ("network", "logistic")
        self._whole: Any = network if self.network_predicts_ else forest and HeadedNetwork(network, forest)
        self._probabilities = BatchRunner(self._whole, self.input_shape_)
        self._features = BatchRunner(lambda x: feature_model(network)(x), self.input_shape_)
        self._head_probabilities = BatchRunner(
            forest or (lambda features: keras.ops.softmax(network.get_layer("logits")(features))),
            network.get_layer("features").output.shape[1:],
        )

    def _through_head(self, method: Callable[[np.ndarray], np.ndarray], X: Series) -> np.ndarray:
        return np.concatenate([method(features) for features in self._features.batches(X)])

    def __sklearn_is_fitted__(self) -> bool:
        return "_whole" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _is_windows(X: Any) -> bool:
    return hasattr(X, "starts")


def _normalized(probabilities: np.ndarray) -> np.ndarray:
    """In float64 and summing to 1 there, as scikit-learn's metrics demand."""
    exact = probabilities.astype(np.float64)
    return exact / exact.sum(axis=1, keepdims=True)
