"""The explainer that users meet."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from keras_incnn import storage
from keras_incnn.data.validation import Series, as_names, as_series, check_count
from keras_incnn.explainers.black_box import BlackBox
from keras_incnn.explainers.lasts.goals import goal_for
from keras_incnn.explainers.lasts.latent import LatentSpace, agreement, choose_latent_dim, kinds_of, train_vae
from keras_incnn.explainers.lasts.limits import Wishes
from keras_incnn.explainers.lasts.search import Search
from keras_incnn.explainers.lasts.surrogate import fit_surrogate
from keras_incnn.explainers.lasts.transforms import TRANSFORMS
from keras_incnn.explainers.lasts.vicinity import Vicinity
from keras_incnn.models.vae import TimeSeriesVAE
from keras_incnn.results.lasts import LASTSExplanation
from keras_incnn.results.lasts_rules import check_order, names_of

_BACKGROUND, _BACKGROUND_VALUES = 4096, 1 << 24
_FEWEST_QUERIES = 100


@dataclass(eq=False, repr=False)
class LASTS:
    """Explains one prediction of any model by a counterfactual, neighbours and shapelet rules.

    Args:
        black_box: One of our estimators or scikit-learn's, a Keras classifier, or a function from
            a batch of series, in the user's units, to labels or probabilities.
        vae: A trained `TimeSeriesVAE`. By default `fit` trains one.
        latent_dim: The latent size of the VAE that `fit` trains. By default it is chosen from the data.
        transform: The kind of shape in the rules: `"shapelets"` or `"sax"`.
        max_queries: The most series that one `explain` sends to the black box: half for the search,
            half for the tree.
        class_names: Names for the black box's outputs 0, 1, …, if it has none of its own.
        random_state: The same value gives the same explanation.

    Attributes:
        vae_: The VAE.
        agreement_: How often the black box gives the VAE's copy of a background series that series' label.

    Example:
        why = LASTS(classifier, random_state=0).fit(X_train).explain(X_test[0])
        print(why.factual_rule)
        why.plot()
    """

    black_box: Any
    _: KW_ONLY
    vae: TimeSeriesVAE | None = None
    latent_dim: int | None = None
    transform: str = "shapelets"
    max_queries: int = 2400
    class_names: Sequence[Any] | None = None
    random_state: int | None = None

    def fit(self, X: Any, variable_names: Sequence[str] | None = None) -> Self:
        """Learn what series look like from the background `X`. At most 4,096 are used, and none is kept.

        Names default to those of `X`, if it is `Windows`, or else to the black box's.
        """
        self._check_options()
        given_names = self._given_names(X, variable_names)
        series = _series(X, self.vae.series_shape if self.vae else None, given_names)
        if len(series) < 2:
            raise ValueError("The background must hold at least 2 series, and should show every class.")
        flat = np.ndim(X[0]) == 1 if isinstance(X, list | tuple) else X.ndim == 2
        rng = np.random.default_rng(self.random_state)
        seed = int(rng.integers(2**31))
        count = np.clip(_BACKGROUND_VALUES // (series.shape[1] * series.shape[2]), 256, _BACKGROUND)
        sample = _floats(series[np.sort(rng.choice(len(series), min(len(series), count), replace=False))])

        black_box = BlackBox(self.black_box, sample.shape[1:], flat, self.class_names)
        answers = black_box(sample)
        labels = kinds_of(black_box, answers, answers)
        vae = self.vae or train_vae(
            sample, labels, self.latent_dim or choose_latent_dim(sample, answers, black_box, seed), seed
        )
        space = LatentSpace.describe(vae, sample, labels, seed)
        self._adopt(black_box, space, as_names(given_names, series.shape[2]), seed)
        some = slice(None, None, -(-len(sample) // 1000))
        self.agreement_ = self._agreement(sample[some], answers[some])
        return self

    def explain(
        self,
        x: Any,
        target: Any = None,
        fixed: Sequence[str | int] | str = (),
        bounds: Mapping[str | int, tuple[float | None, float | None]] | None = None,
        confidence: float | None = None,
    ) -> LASTSExplanation:
        """Explain the black box's answer for one series `x`, of shape `(time, variables)` or `(time,)`.

        Its gaps stay gaps. If it is a table indexed by time, the changes are told in those times.

        Args:
            target: The class that the counterfactual must have; by default, any other. For a regressor, the
                range `(low, high)` that its number must lie in, with None for an open end.
            fixed: Variables that must not change, by name or by position.
            bounds: For some variables, the `(low, high)` that all their values must lie in.
            confidence: The least probability that the black box must give the new class.
        """
        self._check_fitted()
        self._check_options()
        series, shape, names = self._one_series(x), np.shape(x), self.variable_names_
        conditions = getattr(getattr(self.black_box, "model_", None), "conditions", None) or ()
        fixed = [*np.atleast_1d(np.asarray(fixed, object)), *conditions]
        wishes = Wishes.check(series, names, self._space.habits, fixed, bounds)
        if conditions:
            wishes = wishes.under_conditions(series, self.black_box.model_.design.intake())
        goal = goal_for(self._black_box, series, target, confidence)
        vicinity = Vicinity(series, self._space, goal, wishes)
        rng, half = np.random.default_rng(self._seed), self.max_queries // 2
        details: dict[str, Any] = {}
        if found := Search(vicinity, half, rng).run():
            counterfactual, answer = found
            label = goal.labels(np.array([answer])).tolist()[0]
            details = fit_surrogate(vicinity, counterfactual, label, names, self.transform, half, rng)
            details |= {"counterfactual": counterfactual.reshape(shape), "counterfactual_label": answer}
            for name in ("exemplars", "counterexemplars"):
                details[name] = details[name].reshape(-1, *shape)
            if confidence is not None:
                vicinity.queries += 1
                details["probability"] = float(self._black_box.probabilities(counterfactual[None]).max())
        index = getattr(x, "index", None)
        return LASTSExplanation(
            series.reshape(shape),
            goal.answer,
            names,
            self._space.spread,
            goal.target,
            vicinity.queries,
            **details,
            confidence=confidence,
            of_a_number=self._black_box.gives_numbers,
            times=index if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) else None,
        )

    def agreement(self, X: Any) -> float:
        """How often the black box gives the VAE's copy of a series of `X` that series' own label."""
        self._check_fitted()
        check_order(names_of(X), dict(enumerate(self.variable_names_)), "explainer")
        series = _floats(_series(X, self.vae_.series_shape, self.variable_names_)[:])
        return self._agreement(series, self._black_box(series))

    def save(self, path: storage.FilePath) -> None:
        """Write one `.keras` file, which `keras_incnn.load(path, black_box=...)` opens."""
        vae, metadata, arrays = self.to_parts()
        storage.write(path, storage.Saved("lasts", vae, {"metadata": metadata, "arrays": arrays}))

    def to_parts(self) -> tuple[TimeSeriesVAE, dict[str, Any], dict[str, np.ndarray]]:
        """All that is stored: the VAE, JSON values and named arrays of statistics. No black box."""
        self._check_fitted()
        metadata = {
            "transform": self.transform,
            "max_queries": int(self.max_queries),
            "class_names": None if self.class_names is None else np.asarray(self.class_names).tolist(),
            "variable_names": list(self.variable_names_),
            "flat": self._black_box.flat,
            "seed": self._seed,
            "agreement": self.agreement_,
        }
        return self.vae_, metadata, self._space.arrays()

    @classmethod
    def from_parts(
        cls, black_box: Any, vae: TimeSeriesVAE, metadata: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> Self:
        """The fitted explainer of `to_parts`, for this black box."""
        options = {name: metadata[name] for name in ("transform", "max_queries", "class_names")}
        lasts = cls(black_box, vae=vae, **options)
        names = lasts._given_names(None, metadata["variable_names"])
        asked = BlackBox(black_box, vae.series_shape, metadata["flat"], lasts.class_names)
        lasts._adopt(asked, LatentSpace.restore(vae, arrays), names, metadata["seed"])
        lasts.agreement_ = metadata["agreement"]
        return lasts

    def _adopt(self, black_box: BlackBox, space: LatentSpace, names: Sequence[str], seed: int) -> None:
        self._black_box, self._space, self._seed = black_box, space, seed
        self.vae_, self.variable_names_ = space.vae, tuple(names)

    def _given_names(self, X: Any, names: Any) -> Any:
        own = getattr(self.black_box, "variable_names_", None)
        names = getattr(X, "variable_names", None) if names is None else names
        if own is None or names is None:
            return own if names is None else names
        names = as_names(names, np.size(names))
        check_order(names, dict(enumerate(own)), "black box")
        return own if names == as_names(None, len(own)) else names

    def _agreement(self, X: np.ndarray, answers: np.ndarray) -> float:
        return agreement(self._black_box, X, self._space.decode(self._space.encode(X)), answers)

    def _one_series(self, x: Any) -> np.ndarray:
        steps, variables = self.vae_.series_shape
        if np.shape(x) != (steps, variables) and (variables > 1 or np.shape(x) != (steps,)):
            raise ValueError(
                f"`explain` takes one series of {steps} steps and {variables} variables, with the axis "
                f"order (time, variables). Received shape {np.shape(x)}."
            )
        check_order(names_of(x), dict(enumerate(self.variable_names_)), "explainer")
        return _floats(as_series(np.asanyarray(x)[None], names=self.variable_names_, gaps=True)[0])

    def _check_options(self) -> None:
        if self.transform not in TRANSFORMS:
            raise ValueError(f"`transform` must be one of {list(TRANSFORMS)}. Received {self.transform!r}.")
        check_count("max_queries", self.max_queries, _FEWEST_QUERIES)
        check_count("latent_dim", 1 if self.latent_dim is None else self.latent_dim)
        if self.vae is not None and not isinstance(self.vae, TimeSeriesVAE):
            raise TypeError(f"`vae` must be a trained TimeSeriesVAE. Received a {type(self.vae).__name__}.")
        if self.vae is not None and not self.vae.is_trained:
            raise ValueError("The given `vae` is not trained. Fit it first, or leave `vae` out.")
        if self.vae is not None and self.latent_dim not in (None, self.vae.latent_dim):
            raise ValueError(
                f"`latent_dim` is {self.latent_dim}, but the given `vae` has {self.vae.latent_dim}."
            )

    def _check_fitted(self) -> None:
        if not hasattr(self, "agreement_"):
            raise NotFittedError("This LASTS is not fitted. Call `fit` with background series first.")


def _series(X: Any, shape: tuple[int, int] | None, names: Any) -> Series:
    """Shorter series are padded with gaps, and longer ones refused."""
    series = as_series(X, shape, names, gaps=True)
    return series if shape in (None, series.shape[1:]) else as_series(series, shape, names)


def _floats(X: np.ndarray) -> np.ndarray:
    """A copy in the precision that the black box is used to."""
    return np.array(X, "float32" if X.dtype == np.float32 else "float64")
