"""How an estimator is fitted: inputs, target, stopping and the head."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Self

import keras
import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from keras_incnn import training
from keras_incnn.data.validation import as_names, check_shape
from keras_incnn.data.windows import Legend, Windows
from keras_incnn.estimators import heads
from keras_incnn.estimators.fine_tuning import fine_tuned
from keras_incnn.estimators.fitted import FittedEstimator
from keras_incnn.estimators.inputs import in_named_order, unpack
from keras_incnn.explainers.fitting import fit_explanations
from keras_incnn.models.network import Network
from keras_incnn.models.precision import float32_layers
from keras_incnn.training.fit import Fit
from keras_incnn.training.task import TrainingData, training_data


class SeriesEstimator(FittedEstimator):
    """Base of the scikit-learn estimators. A subclass stores its arguments and fits its network."""

    # For a subclass that does not take these.
    class_weight: Any = None
    conditions: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, variable_names: Any = None, sample_weight: Any = None
    ) -> Self:
        """Fit to `X` of shape `(samples, time, variables)`, in raw units.

        `X` may be an array, a memory map, `Windows` (which bring their labels, groups and names) or
        a `tf.data.Dataset` of `(x, y)`. `groups` names each sample's recording: no recording is
        then on both sides of a validation split.
        """
        return self._fit(self._fit_network, self._takes_gaps, X, y, groups, variable_names, sample_weight)

    def fit_to_predict(
        self, X: Any, y: Any = None, groups: Any = None, variable_names: Any = None, sample_weight: Any = None
    ) -> Self:
        """`fit`, without the work that only explanations need. For folds whose model is thrown away."""
        arguments = X, y, groups, variable_names, sample_weight
        return self._fit(self._fit_network, self._takes_gaps, *arguments, explains=False)

    def fine_tune(
        self, X: Any, y: Any = None, groups: Any = None, variable_names: Any = None, epochs: int = 30
    ) -> Self:
        """A new estimator for `y` that starts from this one, which stays as it is.

        `X` must have the fitted shape, in any units. A new last layer is fitted on the frozen network.
        Then all of it trains for at most `epochs`, and that is kept if it helps on held-out samples.
        The default InCNN has no filter that labels shaped: it keeps its pairs and is solved anew, which
        is no more accurate than `fit`.
        """
        check_is_fitted(self)
        if isinstance(X, Windows):
            X = in_named_order(X, self.variable_names_, strict=False)
        tuned = clone(self)

        def fit_network(data: TrainingData) -> Fit:
            check_shape(data.X.shape, self.input_shape_)
            if tuned.variable_names_ == as_names(None, data.X.shape[2]):
                tuned.variable_names_ = self.variable_names_
            return tuned._fine_tuned(self.model_, data, epochs)

        return tuned._fit(fit_network, self.model_.takes_gaps, X, y, groups, variable_names, None)

    @property
    def _takes_gaps(self) -> bool:
        """Whether the network that `fit` would make takes missing values."""
        return False

    @property
    def _scales_features(self) -> bool:
        """Whether its features come in sizes that a head should keep."""
        return False

    @abstractmethod
    def _fit_network(self, data: TrainingData) -> Fit:
        """A network fitted to `data`."""

    def _fine_tuned(self, source: Any, data: TrainingData, epochs: int) -> Fit:
        return fine_tuned(source, data, epochs, self._train_until_stopped)

    @float32_layers()
    def _fit(
        self,
        fit_network: Callable[[TrainingData], Fit],
        gaps: bool,
        X: Any,
        y: Any,
        groups: Any,
        variable_names: Any,
        sample_weight: Any,
        explains: bool = True,
    ) -> Self:
        window, step = (X.window, X.step) if isinstance(X, Windows) else (None, None)
        X, y, groups, names, weight = unpack(X, y, groups, variable_names, sample_weight, gaps=gaps)
        generator = np.random.RandomState() if self.random_state is None else self.random_state
        seed = int(check_random_state(generator).randint(2**31 - 2**16))
        data = training_data(X, y, groups, weight, self._target_kind, seed, self.class_weight)
        head = heads.make_head(self.head, data, self.n_jobs, self._scales_features)

        before = vars(self).copy()
        try:
            for name in [name for name in before if name.endswith("_")]:
                delattr(self, name)
            self.target_, self.window_, self.step_, self.reading_ = data.target, window, step, {}
            self.alarms_ = None
            self.variable_names_, self.input_shape_ = names, (int(X.shape[1]), int(X.shape[2]))
            fit = fit_network(data)
            self.head_, self.head_name_, self.lasts_ = head, heads.head_name(head), None
            with self._stage("Fitting the head", shown=head is not None):
                self._connect(heads.attach(head, fit.network, data))
            # What the fitting knows about the network's own scores is not true of another head's.
            self._learn_about(data, fit if head is None else Fit(fit.network, units=fit.units), explains)
            self._weigh_sensors(fit.explanations)
        except BaseException:
            # A failed or interrupted fit must not leave new labels beside old weights.
            self.__dict__ = before
            raise
        return self

    def _learn_about(self, data: TrainingData, fit: Fit, explains: bool) -> None:
        """Keep what later answers need to know of the training samples, but no sample."""
        if not explains:
            return
        with self._stage("Measuring importances and effects"):
            self.explanations_, tables = fit_explanations(self, data.X, data.y, data.groups, data.seed, fit)
        legend = data.X.legend if isinstance(data.X, Windows) else Legend()
        self.effects_ = {"tables": tables, "legend": legend._asdict()}

    def _train_until_stopped(
        self,
        model: Network,
        data: TrainingData,
        fit: Callable[..., keras.callbacks.History] | None = None,
        patience: int = 20,
        min_delta: float = 1e-4,
        **options: Any,
    ) -> keras.callbacks.History:
        """Train by `fit` (the one loop, by default) until the loss on held-out recordings stops falling."""
        train, validation = data.hold_out()
        stopping = keras.callbacks.EarlyStopping(
            "val_loss" if validation else "loss", min_delta, patience, mode="min", restore_best_weights=True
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps
        return tags

    def _progress(self, steps: Iterable[Any] | None, description: str, unit: str = "step") -> tqdm:
        """A progress bar on standard error, if `verbose`. Without `steps`, set its `total`."""
        return tqdm(steps, description, 1 if steps is None else None, unit=unit, disable=not self.verbose)

    def _stage(self, description: str, shown: bool = True) -> tqdm:
        """A line on standard error, if `verbose`, that times work with no steps to count."""
        return tqdm(desc=description, bar_format="{desc}: {elapsed}", disable=not (self.verbose and shown))
