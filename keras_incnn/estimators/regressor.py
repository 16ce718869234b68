"""What a regressor adds to an estimator: intervals."""

from typing import Any

import numpy as np
from keras import ops
from sklearn.base import RegressorMixin

from keras_incnn.bank import familiar
from keras_incnn.bank.arrays import as_float
from keras_incnn.data import evidence_units
from keras_incnn.data.validation import chunks
from keras_incnn.data.windows import beside
from keras_incnn.estimators.base import SeriesEstimator
from keras_incnn.estimators.export import Serving
from keras_incnn.estimators.intervals import Errors, calibrate
from keras_incnn.explainers.contributions import term_scores
from keras_incnn.storage import Saved
from keras_incnn.targets import COVERAGE, Numbers
from keras_incnn.training.fit import Fit
from keras_incnn.training.task import TrainingData

_FEWEST_ERRORS = 4
_MEASURED = 512  # Samples that show the usual gaps, and how the terms vary.


class SeriesRegressor(RegressorMixin, SeriesEstimator):
    """An estimator of numbers."""

    _target_kind = Numbers
    target_: Numbers
    errors_: Errors

    def predict_interval(self, X: Any, coverage: float = COVERAGE) -> np.ndarray:
        """`(samples, 2)`: a range that holds the truth for about `coverage` of the samples of new recordings.

        It is wider where held-out errors were larger, and where readings are missing or unfamiliar.
        """
        X = self.check_input(X)
        lost = np.concatenate([self._lost(np, chunk) for chunk in chunks(X)])
        return self._interval(np, self.predict(X), lost, coverage)

    def _interval(self, xp: Any, predicted: Any, lost: Any, coverage: float) -> Any:
        return self.errors_.interval(xp, predicted, lost, self.model_.terms, coverage, self.target_.limits)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², with `y` matched to the samples as in `fit`."""
        return super().score(X, *beside(X, y=y, weight=sample_weight))

    def _lost(self, xp: Any, x: Any) -> Any:
        """The share of each variable that cannot be relied on. A sensor is no surer than its conditions."""
        # Gaps count by their share, however unusual they are.
        known = dict(self._familiar or {}, presence=np.zeros(x.shape[2], np.float32))
        lost = xp.where(familiar.judge(xp, x, known)[0], 1.0, xp.mean(as_float(xp, xp.isnan(x)), axis=1))
        for position in self.model_.conditions:
            lost = xp.maximum(lost, lost[:, position : position + 1])
        return lost

    def _learn_about(self, data: TrainingData, fit: Fit, explains: bool) -> None:
        super()._learn_about(data, fit, explains)
        if not explains:
            return
        scores = np.full(len(data.y), np.nan) if fit.held_out is None else fit.held_out[:, 0]
        if np.isfinite(scores).sum() < _FEWEST_ERRORS:
            scores = np.zeros(len(data.y))  # Nothing shows that the fit beats the mean.
        held = np.isfinite(scores)
        units = evidence_units(data.X, data.y, data.groups) if fit.units is None else fit.units
        weight = np.ones(len(data.y)) if data.sample_weight is None else data.sample_weight
        few = np.asarray(data.X[:: len(data.y) // _MEASURED + 1], np.float32)
        terms = term_scores(self, few) if fit.term_scores is None else fit.term_scores
        predicted, usual_gaps = data.target.link(scores[held].astype(float)), np.isnan(few).mean(axis=(0, 1))
        self.errors_ = calibrate(
            data.y[held], predicted, units[held], weight[held], usual_gaps, terms[:, 0], self.target_.limits
        )

    def _answers(self) -> Serving:
        def of(series: Any, outputs: Any) -> dict[str, Any]:
            interval = self._interval(ops, outputs[:, 0], self._lost(ops, series), COVERAGE)
            return {"prediction": outputs[:, 0], "interval": interval}

        return Serving(of, "prediction", {"coverage": COVERAGE})

    def _saved(self, state: dict[str, Any], lasts: Any) -> Saved:
        return super()._saved(state | {"errors": self.errors_._asdict()}, lasts)

    def _restore(self, saved: Saved) -> None:
        super()._restore(saved)
        self.errors_ = Errors(**saved.state["errors"])
