"""What a fitted classifier does: predict, explain, and be saved."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from keras_incnn import explainers, storage
from keras_incnn.data.validation import Series, as_series
from keras_incnn.data.windows import Windows
from keras_incnn.estimators import heads
from keras_incnn.estimators.datasets import unpack_dataset
from keras_incnn.estimators.export import export
from keras_incnn.estimators.inputs import in_named_order
from keras_incnn.estimators.predictor import Predictor
from keras_incnn.explainers.importances import importances
from keras_incnn.results.importances import Importances
from keras_incnn.training.inference import BatchRunner

_FITTED = (
    "classes_",
    "variable_names_",
    "input_shape_",
    "window_",
    "step_",
    "reading_",
    "head_name_",
    "explanations_",
)
_LASTS = ("vae", "metadata", "arrays")


def _head_gives_probabilities(classifier: FittedClassifier) -> bool:
    return isinstance(classifier.head, str) or hasattr(classifier.head, "predict_proba")


class FittedClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """The half of `SeriesClassifier` that uses what `fit` has learnt.

    Attributes:
        classes_: The labels as they were given, sorted.
        variable_names_, input_shape_: The variables, and one sample's `(time, variables)`.
        window_, step_: Those of the `Windows` given to `fit`; else None.
        reading_: How the command line read the training files, so that it reads new ones alike; else empty.
        model_: The Keras network, from raw units to probabilities. A logistic head is written into its
            last layer. A forest is not, so `model_` then gives other probabilities than the classifier.
        head_: The fitted scikit-learn head. None for "network", and after loading a file.
        lasts_: The `LASTS` explainer that was saved with the classifier, or None.
    """

    head: Any = "network"
    random_state: Any = None

    classes_: np.ndarray
    variable_names_: tuple[str, ...]
    input_shape_: tuple[int, int]
    window_: int | None
    step_: int | None
    reading_: dict[str, Any]
    head_: Any
    head_name_: str
    explanations_: dict[str, np.ndarray]
    lasts_: Any

    _kind: ClassVar[str]
    """What a saved file calls this classifier."""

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

    def impurity_decrease(self) -> np.ndarray | None:
        """`(trees, features)` shares of each tree's impurity decrease; None if the head has no trees."""
        check_is_fitted(self)
        return self._predictor.impurity_decrease()

    def runner(self, name: str, build: Callable[[], Callable[..., Any]]) -> BatchRunner:
        """The graph of the function that `build()` gives, made once for each `name` and fit.

        Explainers keep their graphs here, so that a new explainer does not trace them again.
        """
        check_is_fitted(self)
        runners = self._predictor.runners
        if name not in runners:
            runners[name] = BatchRunner(build(), self.input_shape_)
        return runners[name]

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
            "fitted": {name: getattr(self, name) for name in _FITTED},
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
        elif getattr(X, "ndim", 0) == 2 and self.input_shape_[1] == 1 and X.shape[1] != self.n_features_in_:
            raise ValueError(  # in scikit-learn's words, since a table is its kind of input
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input. The axis order is (samples, time); for one series, pass a batch of one."
            )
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
        parts = None if lasts is None else dict(zip(_LASTS, self._lasts_parts(lasts), strict=True))
        return storage.Saved(self._kind, self._predictor.model, state | {"lasts": parts})

    def _lasts_parts(self, lasts: Any) -> tuple[Any, ...]:
        """The parts of `lasts`, once it is certain that they load as an explainer of this classifier."""
        if not isinstance(lasts, explainers.LASTS):
            raise TypeError(f"`lasts` must be a fitted LASTS. Received a {type(lasts).__name__}.")
        vae, metadata, arrays = lasts.to_parts()
        if vae.series_shape != self.input_shape_:
            raise ValueError(
                f"`lasts` was fitted to series of shape {vae.series_shape}, not {self.input_shape_}."
            )
        if lasts.black_box is not self:
            metadata["class_names"] = None  # They name another model's outputs.
        return explainers.LASTS.from_parts(self, vae, metadata, arrays).to_parts()

    def _restore(self, saved: storage.Saved) -> None:
        self._connect(saved.model)
        parts = saved.state["lasts"]
        self.lasts_ = parts and explainers.LASTS.from_parts(self, *(parts[name] for name in _LASTS))

    @classmethod
    def _from_saved(cls, saved: storage.Saved) -> Self:
        known = cls._get_param_names()
        classifier = cls(**{k: v for k, v in saved.state["parameters"].items() if k in known})
        for name in _FITTED:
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
