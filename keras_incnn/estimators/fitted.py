"""What a fitted estimator does: predict, explain, and be saved."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from keras_incnn import explainers, storage
from keras_incnn.data.validation import Series, as_series
from keras_incnn.data.windows import Windows
from keras_incnn.estimators import heads
from keras_incnn.estimators.datasets import is_dataset, unpack_dataset
from keras_incnn.estimators.export import Serving
from keras_incnn.estimators.export_litert import write_litert
from keras_incnn.estimators.export_saved_model import write_saved_model
from keras_incnn.estimators.inputs import in_named_order
from keras_incnn.estimators.sensors import KnowsSensors
from keras_incnn.estimators.watching import WatchesLogs
from keras_incnn.explainers.contributions import refuse_overflow, require_additive
from keras_incnn.explainers.effects.telling import tell_effects
from keras_incnn.explainers.importances import importances
from keras_incnn.models.headed import HeadedNetwork
from keras_incnn.results.effects import Effects
from keras_incnn.results.importances import Importances
from keras_incnn.targets import Target
from keras_incnn.training.inference import BatchRunner, feature_runner

_FITTED = (
    "variable_names_",
    "input_shape_",
    "window_",
    "step_",
    "reading_",
    "head_name_",
    "explanations_",
    "alarms_",
    "effects_",
)
_ABSENT_IN_FORMAT_1 = {"alarms_": None, "effects_": None}
_LASTS = ("vae", "metadata", "arrays")


class FittedEstimator(KnowsSensors, WatchesLogs, TransformerMixin, BaseEstimator, ABC):
    """The half of `SeriesEstimator` that uses what `fit` has learnt.

    Attributes:
        target_: What is predicted: `Classes` or `Numbers`.
        variable_names_, input_shape_: The variables, and one sample's `(time, variables)`.
        window_, step_: Those of the `Windows` given to `fit`; else None.
        reading_: How the command line read the training files, so that it reads new ones alike; else empty.
        model_: The Keras network, from raw units to outputs. A logistic head is written into its
            last layer. A forest is not, so `model_` then gives other probabilities than the classifier.
        head_: The fitted scikit-learn head. None for "network", and after loading a file.
        lasts_: The `LASTS` explainer that was saved with the classifier, or None.
    """

    head: Any = "network"
    random_state: Any = None

    target_: Target
    model_: Any
    variable_names_: tuple[str, ...]
    input_shape_: tuple[int, int]
    window_: int | None
    step_: int | None
    reading_: dict[str, Any]
    head_: Any
    head_name_: str
    explanations_: dict[str, np.ndarray]
    effects_: dict[str, Any] | None
    lasts_: Any

    _kind: ClassVar[str]
    """What a saved file calls this estimator."""

    _target_kind: ClassVar[Any]

    def predict(self, X: Any) -> np.ndarray:
        """The prediction for each sample, in the form in which `y` was given to `fit`."""
        outputs = self.outputs(X, empty=False)
        return self.target_.decode(outputs)

    def outputs(self, X: Any, empty: bool = True) -> np.ndarray:
        """`(samples, outputs)`: the probabilities, or the number. A head without any gives 1 to its class.

        With `empty`, a sample without any value gets the baseline, which explainers may ask for.
        """
        refuse_overflow(outputs := self._outputs(self.check_input(X, empty=empty)))
        return outputs.astype(np.float64)

    def transform(self, X: Any) -> np.ndarray:
        """`(samples, features)`: the network's features, which the head sees."""
        return self._features()(self.check_input(X))

    def importances(
        self, method: str | None = None, target: Any = None, X: Any = None, y: Any = None, groups: Any = None
    ) -> Importances:
        """Each variable's and pair's share of what the estimator relies on, overall or for `target`.

        `method` is "purified", "shapley", "permutation" (on held-out `X`, `y`) or "mdi". The default
        is the first that suits the head. See `keras_incnn.explainers.importances.importances`.
        """
        check_is_fitted(self)
        return importances(self, method, target, X, y, groups)

    def effects(self, target: Any = None) -> Effects:
        """How each supported term acts on the class `target`, or on the number: a sentence and a curve.

        With two classes, `target` is by default the second. With more, each term is by default told for the
        class that it helps most.
        """
        check_is_fitted(self)
        require_additive(self, "effects()")
        # Two classes have one ranking: what speaks for one speaks against the other.
        return tell_effects(
            self, target, self.importances(target=None if self.target_.outputs == 2 else target)
        )

    def impurity_decrease(self) -> np.ndarray | None:
        """`(trees, features)` shares of each tree's impurity decrease; None if the head has no trees."""
        check_is_fitted(self)
        if self.head_name_ == "forest":
            return self._whole.head.impurity_decrease()
        shares = getattr(self.head_, "feature_importances_", None)
        return None if shares is None else shares[None]

    def runner(self, name: str, build: Callable[[], Callable[..., Any]]) -> BatchRunner:
        """The graph of the function that `build()` gives, made once for each `name` and fit.

        Explainers keep their graphs here, so that a new explainer does not trace them again.
        """
        check_is_fitted(self)
        if name not in self._runners:
            self._runners[name] = BatchRunner(build(), self.input_shape_)
        return self._runners[name]

    def save(self, path: storage.FilePath, lasts: Any = None) -> None:
        """Write one `.keras` file that `keras_incnn.load` restores and `keras.saving.load_model` opens.

        `lasts` is a fitted `LASTS` to keep in the file; the restored classifier has it as `lasts_`.
        """
        self._check_storable()
        parameters = self.get_params(deep=False) | {"head": self.head_name_}
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None
        target = {f"{name}_": value for name, value in vars(self.target_).items()}
        state = {"parameters": parameters, "fitted": target | {name: getattr(self, name) for name in _FITTED}}
        storage.write(path, self._saved(state, lasts or self.lasts_))

    def export(self, path: storage.FilePath) -> None:
        """Write a model that takes raw units and runs without this package.

        A name that ends in `.tflite` gives a LiteRT file, with its names in `NAME.tflite.json`. Any other
        gives a SavedModel folder, whose `serving_default` answers and whose `explain` adds the explanation.
        """
        self._check_storable()
        write = write_litert if storage.is_litert(path) else write_saved_model
        write(Path(path), self, self._whole, self._answers())

    def check_input(self, X: Any, gaps: bool = False, empty: bool = True) -> Series:
        """`X` as checked samples of the fitted shape. With `gaps`, NaN passes whatever the model.

        Without `empty`, each sample must hold a value.
        """
        check_is_fitted(self)
        if is_dataset(X):
            X = unpack_dataset(X)[0]
        elif isinstance(X, Windows):
            X = in_named_order(X, self.variable_names_)
        elif getattr(X, "ndim", 0) == 2 and self.input_shape_[1] == 1 and X.shape[1] != self.n_features_in_:
            raise ValueError(  # in scikit-learn's words, since a table is its kind of input
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input. The axis order is (samples, time); for one series, pass a batch of one."
            )
        gaps = gaps or self.model_.takes_gaps
        return as_series(X, self.input_shape_, self.variable_names_, gaps=gaps, empty=empty)

    @property
    def network_predicts_(self) -> bool:
        """Whether `model_` gives the estimator's own outputs: true of network and logistic heads."""
        return self.head_name_ in ("network", "logistic")

    @property
    def n_features_in_(self) -> int:
        """The length of X's second axis, as scikit-learn counts it: the time steps."""
        return self.input_shape_[0]

    def _connect(self, model: keras.Model) -> None:
        """Predict with `model`: the network, or the network with a forest."""
        self.model_ = model.network if isinstance(model, HeadedNetwork) else model
        self._whole, self._runners = model, dict[str, BatchRunner]()
        self._familiar = (doubt := self.model_.doubt()) and doubt.arrays()

    @abstractmethod
    def _answers(self) -> Serving:
        """What an export serves."""

    def _outputs(self, X: Series) -> np.ndarray:
        if self.network_predicts_ and (snapshot := self.model_.snapshot()):
            return self.target_.link(snapshot.scores(X)[0])
        return self.runner("outputs", lambda: self._whole)(X)

    def _features(self) -> BatchRunner:
        return feature_runner(self.model_, partial(self.runner, "features"))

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
        return storage.Saved(self._kind, self._whole, state | {"lasts": parts})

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
        estimator = cls(**{k: v for k, v in saved.state["parameters"].items() if k in known})
        fitted, kind = _ABSENT_IN_FORMAT_1 | saved.state["fitted"], cls._target_kind
        estimator.target_ = kind(
            **{f.name: fitted[key] for f in fields(kind) if (key := f"{f.name}_") in fitted}
        )
        for name in _FITTED:
            setattr(estimator, name, fitted[name])
        estimator.head_ = None
        estimator._restore(saved)
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        # Keras unpickles a model with safe mode off, so the models travel in our own format.
        state = dict(super().__getstate__())
        if self.__sklearn_is_fitted__():
            del state["model_"], state["_whole"], state["_runners"], state["lasts_"]
            state["_models"] = storage.dumps(self._saved({}, self.lasts_))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        models = state.pop("_models", None)
        super().__setstate__(state)
        if models is not None:
            self._restore(storage.loads(models))

    def __sklearn_is_fitted__(self) -> bool:
        return "_whole" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
