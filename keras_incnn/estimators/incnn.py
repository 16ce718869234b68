"""InCNN as a scikit-learn classifier and regressor."""

from collections.abc import Sequence, Sized
from math import comb
from typing import Any

import keras
import numpy as np
from sklearn.metrics import log_loss

from keras_incnn.data import folds
from keras_incnn.data.sampling import sample_classes
from keras_incnn.data.terms import column_terms
from keras_incnn.estimators.base import SeriesEstimator
from keras_incnn.estimators.fine_tuning import fine_tuned, held_out_scores
from keras_incnn.estimators.inputs import TrainingData
from keras_incnn.estimators.kinds import SeriesClassifier
from keras_incnn.estimators.regressor import SeriesRegressor
from keras_incnn.layers import Scaling
from keras_incnn.models.designs.base import Design
from keras_incnn.models.designs.stack import Stack
from keras_incnn.models.incnn import InCNN, design_for
from keras_incnn.models.network import Network
from keras_incnn.training import fit_two_phase, solver, train
from keras_incnn.training.fit import Fit
from keras_incnn.training.inference import BatchRunner
from keras_incnn.training.recording_shifts import solve_singles_across_recordings
from keras_incnn.training.screening import rank_pairs

# The direct solver holds a samples × samples matrix, and every sample's features.
_SOLVER_SAMPLES = 4000
_SOLVER_SERIES = 800_000
_SOLVER_SLACK = 1.25
_STREAMED_SAMPLES = 200_000
_STACK_PAIRS = 300
_EPOCHS = (50, 550)


class _InCNNEstimator(SeriesEstimator):
    """Fits an `InCNN` to either kind of target."""

    def __init__(
        self,
        filters: Sequence[int] | None = None,
        kernel_sizes: Sequence[int] | None = None,
        sharing: str = "pair",
        pooling: str | None = "mixed",
        pairs: Sequence[Sequence[int | str]] | None = None,
        epochs: tuple[int, int] = _EPOCHS,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.filters = filters
        self.kernel_sizes = kernel_sizes
        self.sharing = sharing
        self.pooling = pooling
        self.pairs = pairs
        self.epochs = epochs
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def _design(self) -> type[Design]:
        return design_for(self.filters, self.kernel_sizes, self.sharing, self.pooling)

    @property
    def _takes_gaps(self) -> bool:
        return self._design.takes_gaps

    def _fit_network(self, data: TrainingData) -> Fit:
        pairs = self._pair_positions()
        if self._design is Stack:
            return self._fit_stack(data, pairs)
        if not np.array_equal(self.epochs, _EPOCHS):
            raise ValueError(
                f"`epochs` does not apply to the default network, which is solved directly. Received: "
                f"epochs={self.epochs!r}. Leave it out, or choose the paper's design with `filters`."
            )
        if data.target.num_classes:
            return Fit(self._fit_bank(data, Scaling().adapt(data.X).get_weights(), pairs))
        model = InCNN(self.input_shape_, None, pairs=pairs or (), seed=data.seed).adapt(data.X)
        return fine_tuned(model, data, 0, self._fit_output, self._train_until_stopped)

    def _fit_output(self, model: Network, data: TrainingData) -> None:
        if not data.target.num_classes:
            super()._fit_output(model, data)
            return
        problem, shift = _problem(data, _solver_size(data))
        solver.solve_head(model, problem)
        model.last_layer().bias.assign_add(shift)

    def _fit_bank(self, data: TrainingData, scaling: list[np.ndarray], pairs: Any) -> InCNN:
        size, validation = _solver_size(data, len(pairs or ())), None
        if streams := len(data.y) > _SOLVER_SLACK * size:
            kept, held = data.hold_out(min(0.1, _SOLVER_SAMPLES / len(data.y)))
            # Of two recordings a class, one would be half the data: too much to leave unused.
            if held and len(held.y) <= 0.2 * len(data.y):
                data, validation = kept, held
        problem, shift = _problem(data, size)
        with self._progress(None, "Training") as bar:
            bar.total = 2 + streams
            problem, singles = solve_singles_across_recordings(problem, scaling)
            bar.update()
            model = solver.solve_pairs(problem, singles, pairs)
            model.last_layer().bias.assign_add(shift)
            bar.update()
            if streams:
                del problem, singles
                _refine_head(model, data, validation)
                bar.update()
        return model

    def _fit_stack(self, data: TrainingData, pairs: Any) -> Fit:
        def network(pairs: Any) -> InCNN:
            design = (self.filters, self.kernel_sizes, self.sharing, self.pooling)
            return InCNN(self.input_shape_, data.target.num_classes, *design, pairs=pairs, seed=data.seed)

        if np.shape(self.epochs) != (2,):
            raise ValueError(
                f"`epochs` must be two numbers, one for each phase. Received: epochs={self.epochs}"
            )
        if pairs is None and comb(self.input_shape_[1], 2) > _STACK_PAIRS:
            network(())  # Refuses bad arguments before the screening starts.
            pairs = _screened_pairs(data, _STACK_PAIRS)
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
        for pair in self.pairs:
            if unknown := [name for name in pair if isinstance(name, str) and name not in names]:
                raise ValueError(
                    f"`pairs` names {unknown[0]!r}, which is none of the variables {list(names)}."
                )
        positions = [[names.index(v) if isinstance(v, str) else v for v in pair] for pair in self.pairs]
        return column_terms(len(names), positions)[len(names) :]


class InCNNClassifier(SeriesClassifier, _InCNNEstimator):
    """Classify series with `InCNN`, and say which variables and pairs decide.

    With no arguments the network is the wide filter bank, fitted directly in seconds. It keeps pairs only
    if they help on held-out samples; of more than 48 it tries the 48 that screen best.

    Args:
        filters, kernel_sizes, sharing, pooling: As for `InCNN`. Changing one gives the paper's design,
            trained by `fit_two_phase`, which screens pairs past 300.
        pairs: The pairs to model instead, by name or position. `()` leaves all pairs out.
        epochs: For the paper's design only: the most epochs of the first and of the second phase.
        head: "network", "logistic", "forest" or any scikit-learn classifier.
        random_state: Fixes the result.
        n_jobs: Workers for the head.
        verbose: Shows a progress bar.
        class_weight: "balanced" makes all classes count alike; a dictionary gives labels their weights.

    >>> from keras_incnn.data import make_planted_pair
    >>> X, y = make_planted_pair(400, variables=3, pair=(0, 2), single=None, random_state=0)
    >>> next(iter(InCNNClassifier(random_state=0).fit(X, y).importances().scores))
    ('x1', 'x3')
    """

    _kind = "incnn"

    def __init__(
        self,
        filters: Sequence[int] | None = None,
        kernel_sizes: Sequence[int] | None = None,
        sharing: str = "pair",
        pooling: str | None = "mixed",
        pairs: Sequence[Sequence[int | str]] | None = None,
        epochs: tuple[int, int] = _EPOCHS,
        head: Any = "network",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        class_weight: Any = None,
    ) -> None:
        super().__init__(
            filters, kernel_sizes, sharing, pooling, pairs, epochs, random_state, n_jobs, verbose
        )
        self.head = head
        self.class_weight = class_weight


class InCNNRegressor(SeriesRegressor, _InCNNEstimator):
    """Predict a number from series with `InCNN`, and say in its units what each variable and pair adds.

    It takes the arguments of `InCNNClassifier`, but for `head` and `class_weight`.

    >>> X = np.random.default_rng(0).normal(size=(200, 6, 3))
    >>> regressor = InCNNRegressor(random_state=0).fit(X, 50 + 10 * X[:, :, 1].mean(axis=1))
    >>> next(iter(regressor.importances().scores))
    ('x2',)
    """

    _kind = "incnn-regressor"


def _screened_pairs(data: TrainingData, limit: int) -> Any:
    scaling = Scaling().adapt(data.X)
    if data.target.num_classes:
        problem = _problem(data, _solver_size(data))[0]
        return solver.screen_pairs(problem, solver.solve_singles(problem, scaling.get_weights()), limit)
    few = data.take(sample_classes(data.strata, _solver_size(data), data.seed))
    return rank_pairs(np.asarray(scaling(few.X[:])), data.target.matrix(few.y), data.seed)[0][:limit]


def _solver_size(data: TrainingData, named_pairs: int = 0) -> int:
    return min(
        _SOLVER_SAMPLES, max(_SOLVER_SERIES // (data.X.shape[2] + named_pairs), 4 * data.target.outputs)
    )


def _problem(data: TrainingData, size: int) -> tuple[solver.Problem, np.ndarray]:
    """What the solver sees of `data`, and the shift of the logits that restores the classes' real shares."""
    whole = data
    if len(data.y) > _SOLVER_SLACK * size:
        data = data.take(sample_classes(data.y, size, data.seed, least=size // (4 * data.target.outputs) + 1))
    shift = np.log(np.bincount(whole.y, whole.sample_weight) / np.bincount(data.y, data.sample_weight))
    problem = solver.Problem(
        X=np.asarray(data.X[:], np.float32),
        targets=np.eye(data.target.outputs, dtype=np.float32)[data.y],
        weight=np.ones(len(data.y)) if data.sample_weight is None else data.sample_weight,
        folds=folds(
            data.X, data.y, data.groups, n_splits=4 if len(data.y) > 500 else 8, random_state=data.seed
        ),
        seed=data.seed,
        groups=data.groups,
    )
    return problem, (shift - shift.mean()).astype(np.float32)


def _refine_head(model: InCNN, data: TrainingData, validation: TrainingData | None) -> None:
    """Stream all of `data` through the last layer, and keep the result if `validation` gains.

    Without one, a sample of `data` judges whether the training went well.
    """
    judged = validation or data.take(np.arange(0, len(data.y), len(data.y) // _SOLVER_SAMPLES + 1))
    probabilities = BatchRunner(model, data.X.shape[1:], model)
    head, bank = model.last_layer(), model.get_layer("columns")

    def loss() -> float:
        labels = np.arange(data.target.outputs)
        return log_loss(judged.y, probabilities(judged.X), sample_weight=judged.sample_weight, labels=labels)

    solved, before = head.get_weights(), loss()
    epochs = max(1, min(5, _STREAMED_SAMPLES // len(data.y)))
    steps = epochs * len(data.y) / 128
    # Adam moves each weight by about the rate, so the rate follows the size of the solved weights.
    rate = float(np.sqrt(np.mean(solved[0] ** 2))) / np.sqrt(steps)
    bank.trainable = False
    train(
        model,
        data.X,
        data.y,
        epochs=epochs,
        batch_size=128,
        learning_rate=keras.optimizers.schedules.CosineDecay(rate, steps),
        sample_weight=data.sample_weight,
        seed=data.seed,
    )
    bank.trainable = True
    if not loss() < before:
        head.set_weights(solved)
