"""What an estimator knows of its sensors: which are unfamiliar, and how much each one matters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_incnn.bank import familiar
from keras_incnn.data.validation import Series, chunks
from keras_incnn.explainers.contributions import is_additive

_CHUNK_VALUES = 1 << 18  # They stay in the cache.


class KnowsSensors:
    """Gives a `FittedEstimator` its `unfamiliar`."""

    _familiar: dict[str, np.ndarray] | None
    """The weights of the network's `Doubt` layer. Models of format 1 have none."""

    def unfamiliar(self: Any, X: Any) -> np.ndarray:
        """`(samples, variables)`: true where a variable is unlike anything in training.

        That is far out of range, stuck, of another scale, or absent when it never was. The answer for such a
        sample is less sure, and the default network leaves stuck and impossible readings out.
        """
        X = self.check_input(X, gaps=True)
        if not self.knows_sensors:
            raise ValueError(
                "This model is of format 1, which does not hold what its training data were like. "
                "Fit it again to use `unfamiliar`."
            )
        return self._marks(X)

    @property
    def knows_sensors(self) -> bool:
        """Whether `unfamiliar` can answer: true of all but stored models of format 1."""
        return self._familiar is not None

    def _marks(self, X: Series) -> np.ndarray:
        """`unfamiliar` for checked samples. To a model of format 1, all are familiar."""
        if self._familiar is None:
            return np.zeros((len(X), X.shape[2]), bool)
        size = max(_CHUNK_VALUES // (X.shape[1] * X.shape[2]), 32)
        return np.concatenate([familiar.judge(np, chunk, self._familiar)[0] for chunk in chunks(X, size)])

    def _weigh_sensors(self: Any, from_fit: Mapping[str, np.ndarray]) -> None:
        """Doubt a variable as far as it matters. A model that cannot leave one out doubts for any mark."""
        if self.model_.takes_gaps and is_additive(self):
            shares = (getattr(self, "explanations_", None) or from_fit).get("share")
            if shares is not None:
                self.model_.weigh_sensors(shares)
                self._familiar = self.model_.doubt().arrays()
