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

from keras_incnn import explainers, storage, training
from keras_incnn.data.splits import split
from keras_incnn.data.validation import Series, as_names, as_series
from keras_incnn.data.windows import Windows
from keras_incnn.estimators import heads
from keras_incnn.estimators.datasets import unpack_dataset
from keras_incnn.estimators.export import export
from keras_incnn.estimators.inputs import TrainingData, in_named_order, training_data
from keras_incnn.estimators.predictor import Predictor
from keras_incnn.explainers.fitting import fit_explanations
from keras_incnn.explainers.importances import importances
from keras_incnn.results.importances import Importances

_FITTED = ("classes_", "variable_names_", "input_shape_", "window_", "step_", "head_name_", "explanations_")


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

    _kind: ClassVar[str]
    """What a saved file calls this classifier."""

    _stored: ClassVar[tuple[str, ...]] = ()
    """The subclass's fitted attributes that a saved file holds: arrays and plain Python values."""

    @abstractmethod
    def _fit_network(self, data: TrainingData) -> keras.Model:
        """A fitted functional model with the layers "scaling", "features", "logits", "probabilities"."""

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
        elif isinstance(X, Windows):
            y = X.y if y is None else y
            groups = X.groups if groups is None else groups
            variable_names = X.variable_names if variable_names is None else variable_names
            window, step = X.window, X.step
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
            self.head_, self.head_name_, self.lasts_ = head, heads.head_name(head), None
            with self._progress(None, "Fitting the head", shown=head is not None):
                self._connect(heads.attach(head, self.model_, data, self.n_jobs))
            with self._progress(None, "Measuring importances"):
                self.explanations_ = fit_explanations(self, data.X, data.y, data.groups, seed)
        except BaseException:
            # A failed or interrupted fit must not leave new labels beside old weights.
            self.__dict__ = before
            raise
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label of each sample, as it was given to `fit`."""
        X = self.check_input(X)
        return self.classes_[self._predictor.codes(X)]

    @available_if(_head_gives_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """`(samples, classes)` probabilities, in the order of `classes_`."""
        X = self.check_input(X)
        return self._predictor.probabilities(X)

    def transform(self, X: Any) -> np.ndarray:
        """`(samples, features)`: the network's features, which the head sees."""
        X = self.check_input(X)
        return self._predictor.features(X)

    def importances(
        self, method: str | None = None, target: Any = None, X: Any = None, y: Any = None, groups: Any = None
    ) -> Importances:
        """Each variable's and pair's share of what the classifier relies on, overall or for `target`.

        `method` is "purified", "shapley", "permutation" (on held-out `X`, `y`) or "mdi". The default
        is the first that suits the head. See `keras_incnn.explainers.importances.importances`.
        """
        check_is_fitted(self)
        return importances(self, method, target, X, y, groups)

    def head_proba(self, features: np.ndarray) -> np.ndarray:
        """The head's probabilities for features such as `transform` gives.

        A head that has no probabilities gives 1 to the class that it predicts.
        """
        return self._predictor.head_probabilities(features)

    def impurity_decrease(self) -> np.ndarray | None:
        """`(trees, features)` shares of each tree's impurity decrease; None if the head has no trees."""
        check_is_fitted(self)
        return self._predictor.impurity_decrease()

    def save(self, path: storage.FilePath, lasts: Any = None) -> None:
        """Write one `.keras` file that `keras_incnn.load` restores and `keras.saving.load_model` opens.

        `lasts` is a fitted `LASTS` to keep in the file; the restored classifier has it as `lasts_`.
        """
        self._check_storable()
        parameters = self.get_params(deep=False) | {"head": self.head_name_}
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None
        state = {
            "parameters": parameters,
            "fitted": {name: getattr(self, name) for name in (*_FITTED, *self._stored)},
        }
        storage.write(path, self._saved(state, lasts or self.lasts_))

    def export(self, path: storage.FilePath) -> None:
        """Write a SavedModel folder that takes raw units and needs TensorFlow alone.

        `serving_default` gives `probabilities` and `label`, and `explain` adds the explanation.
        """
        self._check_storable()
        export(path, self, self._predictor.model)

    def check_input(self, X: Any) -> Series:
        """`X` as checked samples of the fitted shape."""
        check_is_fitted(self)
        if isinstance(X, tf.data.Dataset):
            X = unpack_dataset(X)[0]
        elif isinstance(X, Windows):
            X = in_named_order(X, self.variable_names_)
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
    def network_predicts_(self) -> bool:
        """Whether `model_` gives the classifier's own probabilities: true of network and logistic heads."""
        return self.head_name_ in ("network", "logistic")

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
        kept, held = split(data.X, data.y, data.groups, random_state=data.seed)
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

    def _progress(
        self, steps: Iterable[Any] | None, description: str, unit: str = "step", shown: bool = True
    ) -> tqdm:
        """A progress bar on standard error, if `verbose`."""
        return tqdm(steps, description, unit=unit, disable=not (self.verbose and shown))

    def _connect(self, model: keras.Model) -> None:
        """Predict with `model`: the network, or the network with a forest."""
        self._predictor = Predictor(model, None if self.head_name_ in heads.STORABLE else self.head_)
        self.model_ = self._predictor.network

    def _check_storable(self) -> None:
        check_is_fitted(self)
        if self.head_name_ not in heads.STORABLE:
            raise ValueError(
                f"The head {self.head_name_} cannot be stored without pickle, which can run code. Fit with "
                'head="network", "logistic" or "forest", or with a RandomForestClassifier, '
                "ExtraTreesClassifier, DecisionTreeClassifier or LogisticRegression of your own."
            )

    def _saved(self, state: dict[str, Any], lasts: Any) -> storage.Saved:
        parts = (
            None if lasts is None else dict(zip(("vae", "metadata", "arrays"), lasts.to_parts(), strict=True))
        )
        if parts and (shape := parts["vae"].series_shape) != self.input_shape_:
            raise ValueError(f"`lasts` was fitted to series of shape {shape}, not {self.input_shape_}.")
        return storage.Saved(self._kind, self._predictor.model, state | {"lasts": parts})

    def _restore(self, saved: storage.Saved) -> None:
        self._connect(saved.model)
        parts = saved.state["lasts"]
        self.lasts_ = parts and explainers.LASTS.from_parts(self, *parts.values())

    @classmethod
    def _from_saved(cls, saved: storage.Saved) -> Self:
        known = cls._get_param_names()
        classifier = cls(**{k: v for k, v in saved.state["parameters"].items() if k in known})
        for name in (*_FITTED, *cls._stored):
            setattr(classifier, name, saved.state["fitted"][name])
        classifier.head_ = None
        classifier._restore(saved)
        return classifier

    def __getstate__(self) -> dict[str, Any]:
        # Keras unpickles a model with safe mode off, so the models travel in our own format.
        state = dict(super().__getstate__())
        if self.__sklearn_is_fitted__():
            del state["model_"], state["_predictor"], state["lasts_"]
            state["_models"] = storage.dumps(self._saved({}, self.lasts_))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        models = state.pop("_models", None)
        super().__setstate__(state)
        if models is not None:
            self._restore(storage.loads(models))

    def __sklearn_is_fitted__(self) -> bool:
        return "_predictor" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
