"""InCNN as a scikit-learn classifier and regressor."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from keras_incnn.data.terms import column_terms
from keras_incnn.data.validation import condition_positions, position_of
from keras_incnn.estimators.base import SeriesEstimator
from keras_incnn.estimators.classifier import SeriesClassifier
from keras_incnn.estimators.fine_tuning import held_out_scores
from keras_incnn.estimators.regressor import SeriesRegressor
from keras_incnn.models.designs.bank import Bank
from keras_incnn.models.designs.base import Design
from keras_incnn.models.designs.stack import Stack
from keras_incnn.models.incnn import InCNN, design_for
from keras_incnn.training import fit_two_phase, solver
from keras_incnn.training.fit import Fit
from keras_incnn.training.task import TrainingData

_STACK_PAIRS = 300
_EPOCHS = (50, 550)


@dataclass(eq=False, repr=False)
class _InCNNEstimator(SeriesEstimator):
    """Fits an `InCNN` to either kind of target. These are the first arguments of both."""

    filters: Sequence[int] | None = None
    kernel_sizes: Sequence[int] | None = None
    sharing: str = "pair"
    pooling: str | None = "mixed"
    pairs: Sequence[Sequence[int | str]] | None = None
    epochs: tuple[int, int] = _EPOCHS

    @property
    def _design(self) -> type[Design]:
        return design_for(self.filters, self.kernel_sizes, self.sharing, self.pooling)

    @property
    def _takes_gaps(self) -> bool:
        return self._design.takes_gaps

    @property
    def _scales_features(self) -> bool:
        return self._design is Bank

    def _fit_network(self, data: TrainingData) -> Fit:
        pairs = self._pair_positions()
        if self._design is Stack:
            return self._fit_stack(data, pairs)
        if not np.array_equal(self.epochs, _EPOCHS):
            raise ValueError(
                f"`epochs` does not apply to the default network, which is solved directly. Received: "
                f"epochs={self.epochs!r}. Leave it out, or choose the paper's design with `filters`."
            )
        return self._solve(
            self._default_network(data) | {"conditions": self._condition_positions()}, data, pairs
        )

    def _default_network(self, data: TrainingData) -> dict[str, Any]:
        """The arguments of `InCNN`. Its filters are always the same, so that no seed moves a share."""
        return {"input_shape": self.input_shape_, "num_classes": data.target.num_classes, "seed": 0}

    def _solve(self, config: dict[str, Any], data: TrainingData, pairs: Any) -> Fit:
        """Named `pairs` keep their columns. With None, all are candidates."""
        candidates = np.array(_all_pairs(data) if pairs is None else pairs, int).reshape(-1, 2)
        with self._progress(range(3), "Training") as bar:
            return solver.solved(config, data, candidates, pairs is not None, self.n_jobs, bar.update)

    def _fine_tuned(self, source: Any, data: TrainingData, epochs: int) -> Fit:
        if not isinstance(source.design, Bank):
            return super()._fine_tuned(source, data, epochs)
        # Labels never shaped a bank's filters, so the same ones are placed on the new samples and solved.
        config = source.get_config() | {"num_classes": data.target.num_classes}
        return self._solve(config, data, config["pairs"])

    def _fit_stack(self, data: TrainingData, pairs: Any) -> Fit:
        def network(pairs: Any) -> InCNN:
            design = (self.filters, self.kernel_sizes, self.sharing, self.pooling)
            more = {"pairs": pairs, "seed": data.seed, "conditions": self._condition_positions()}
            return InCNN(self.input_shape_, data.target.num_classes, *design, **more)

        if np.shape(self.epochs) != (2,):
            raise ValueError(
                f"`epochs` must be two numbers, one for each phase. Received: epochs={self.epochs}"
            )
        if pairs is None and comb(self.input_shape_[1], 2) > _STACK_PAIRS:
            network(())  # Refuses bad arguments before the screening starts.
            singles = solver.started(InCNN(**self._default_network(data), pairs=()), data)[0]
            pairs = singles.promising(np.array(_all_pairs(data)), _STACK_PAIRS)[0]
        model = network(pairs).adapt(data.X, data.y)
        first, second = self.epochs
        self._train_until_stopped(
            model, data, fit_two_phase, patience=40, pretrain_epochs=first, finetune_epochs=second
        )
        return Fit(model, held_out_scores(model, data))

    def _pair_positions(self) -> list[tuple[int, ...]] | None:
        if self.pairs is None:
            return None
        names = self.variable_names_
        # An iterator would be used up by the first fit, or by this check.
        if not isinstance(self.pairs, Sized) or any(
            isinstance(p, str) or not np.iterable(p) for p in self.pairs
        ):
            raise ValueError(f"`pairs` must be a list of pairs, such as [(0, 1)]. Received: {self.pairs}")
        positions = [[position_of(variable, names, "pairs") for variable in pair] for pair in self.pairs]
        return column_terms(len(names), positions)[len(names) :]

    def _condition_positions(self) -> list[int]:
        return condition_positions(self.conditions, self.variable_names_)


@dataclass(eq=False, repr=False)
class InCNNClassifier(SeriesClassifier, _InCNNEstimator):
    """Classify series with `InCNN`, and say which variables and pairs decide.

    With no arguments the network is the `ColumnBank`, solved directly in seconds. It keeps variables and
    pairs only if they help on held-out recordings; of more than 36 pairs it tries those that screen best.

    Args:
        filters, kernel_sizes, sharing, pooling: As for `InCNN`. Changing one gives the paper's design,
            trained by `fit_two_phase`, which screens pairs past 300.
        pairs: The pairs to model instead, by name or position. `()` leaves all pairs out.
        epochs: For the paper's design only: the most epochs of the first and of the second phase.
        head: "network", "logistic", "forest" or any scikit-learn classifier.
        random_state: Fixes the paper's design and the head. The default network needs none.
        n_jobs: Workers for the head, and for the pass over more than 6,000 samples.
        verbose: Shows a progress bar.
        class_weight: "balanced" makes all classes count alike; a dictionary gives labels their weights.
        conditions: Variables such as load or weather, by name or position. Every other one is then measured
            against what these lead one to expect.

    >>> from keras_incnn.data import make_planted_pair
    >>> X, y = make_planted_pair(400, variables=3, pair=(0, 2), single=None, random_state=0)
    >>> next(iter(InCNNClassifier(random_state=0).fit(X, y).importances().scores))
    ('x1', 'x3')
    """

    head: Any = "network"
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0
    class_weight: Any = None
    conditions: Sequence[int | str] | None = None

    _kind = "incnn"


@dataclass(eq=False, repr=False)
class InCNNRegressor(SeriesRegressor, _InCNNEstimator):
    """Predict a number from series with `InCNN`, and say in its units what each variable and pair adds.

    It takes the arguments of `InCNNClassifier`, but for `head` and `class_weight`.

    >>> X = np.random.default_rng(0).normal(size=(200, 6, 3))
    >>> regressor = InCNNRegressor(random_state=0).fit(X, 50 + 10 * X[:, :, 1].mean(axis=1))
    >>> next(iter(regressor.importances().scores))
    ('x2',)
    """

    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0
    conditions: Sequence[int | str] | None = None

    _kind = "incnn-regressor"


def _all_pairs(data: TrainingData) -> list[tuple[int, int]]:
    return list(combinations(range(data.X.shape[2]), 2))
