"""Fitting the default `InCNN` directly. The arithmetic is in `keras_incnn.solving`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from keras_incnn.data.layout import Layout
from keras_incnn.data.lengths import ranges_of, twins
from keras_incnn.data.splits import partition_of
from keras_incnn.data.validation import Series, as_series
from keras_incnn.data.windows import Chained, beside
from keras_incnn.models.designs.bank import Bank
from keras_incnn.models.incnn import InCNN
from keras_incnn.solving.problem import Problem
from keras_incnn.solving.solver import MOST_PAIRS, Solver
from keras_incnn.targets import Classes, Numbers
from keras_incnn.training.fit import Fit
from keras_incnn.training.task import TrainingData, training_data

_FOLDS = 5


def solve(
    model: InCNN,
    X: Any,
    y: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
) -> InCNN:
    """A fitted copy of the default `model`, with those of its pairs that help on held-out recordings.

    It adapts the copy, and chooses the penalty and the temperature itself. The arguments are as in
    `InCNNClassifier.fit`, but `y` holds class numbers from 0, or a number a sample.

    >>> from keras_incnn.data import make_planted_pair
    >>> X, y = make_planted_pair(400, 10, variables=3, pair=(0, 2), single=None, random_state=0)
    >>> solve(InCNN((10, 3), 2), X, y).terms
    [(0,), (1,), (2,), (0, 2)]
    """
    if not isinstance(getattr(model, "design", None), Bank):
        raise ValueError(
            "`solve` fits the default network: InCNN(input_shape, num_classes), without `filters`, "
            "`kernel_sizes`, `sharing` or `pooling`. Train any other with `fit_two_phase` or `model.fit`."
        )
    y, groups, sample_weight = beside(X, y=y, groups=groups, weight=sample_weight)
    X, classes = as_series(X, model.input_shape[1:], gaps=True), model.output_shape[1]
    task = training_data(
        X, y, groups, sample_weight, Numbers if classes == 1 else Classes(np.arange(classes))
    )
    if absent := sorted(set(range(classes)) - set(task.strata.tolist())):
        raise ValueError(f"y has no sample of class {absent[0]}, of the model's {classes}.")
    pairs = np.array(model.terms[X.shape[2] :], int).reshape(-1, 2)
    fit = solved(model.get_config(), task, pairs, False, n_jobs)
    fit.network.weigh_sensors(fit.explanations["share"])
    return fit.network


def started(model: Any, task: TrainingData) -> tuple[Solver, Layout]:
    """Adapt the layers before the bank of `model`, and fit the single variables."""
    X, y, groups, weight, target = task.X, task.y, task.groups, task.sample_weight, task.target
    model.adapt_familiarity(X)
    model.design.adapt_intake(X)
    weight = np.ones(len(y), np.float32) if weight is None else weight
    layout = Layout(X, y, groups)
    units, folds = partition_of(layout, _FOLDS, 0)
    X, problem = _with_even_lengths(X, Problem.of(target, y, weight, units, folds))
    solver = Solver(X, model.design.intake(), problem, model.design.bank.seed or 0)
    solver.singles()
    return solver, layout


def solved(
    config: dict[str, Any],
    task: TrainingData,
    pairs: np.ndarray,
    keep_pairs: bool,
    n_jobs: int | None,
    advance: Callable[[], Any] = lambda: None,
) -> Fit:
    """`solve` for the arguments of an `InCNN`, with all that it learns. It calls `advance` three times."""
    fitted = _network(config, ())
    solver, layout = started(fitted, task)
    advance()
    if len(pairs):
        solver.pairs(*solver.promising(pairs, len(pairs) if keep_pairs else MOST_PAIRS))
    advance()
    solution = solver.solution(keep_pairs, n_jobs)
    if len(solution.pairs):
        adapted, fitted = fitted, _network(config, solution.pairs)
        for layer in adapted.layers:
            if layer.name not in ("features", "logits"):
                fitted.get_layer(layer.name).set_weights(layer.get_weights())
    fitted.design.bank.assign(solution.weights)
    fitted.last_layer().set_weights([solution.kernel, solution.bias])
    fitted.adapt_link(task.y)
    advance()

    stored = solution.explanations
    # One log in which each class is one stretch: whatever drifts tells them apart.
    if layout.lone.all() and not layout.recording.any():
        stored["supported"][:], stored["stands_in_for"][:] = False, -1
    stored["mean_maps"] = np.zeros_like(stored["usual_cells"])
    count = len(task.y)  # Any twins come after the real samples.
    held_out, units, real = solution.held_out[:count], solver.whole.units[:count], solution.rows < count
    return Fit(fitted, held_out, units, solution.term_scores[: real.sum()], stored, solution.rows[real])


def _with_even_lengths(X: Series, problem: Problem) -> tuple[Series, Problem]:
    """The samples and then their twins, among which length says nothing of the target."""
    kind = problem.y if isinstance(problem.target, Classes) else ranges_of(problem.y)
    if (added := twins(X, kind, problem.weight, problem.left_out_of)) is None:
        return X, problem
    source = np.r_[: len(X), added.owner]
    weight = np.r_[problem.weight, added.weight].astype(np.float32)
    folds: Any = [tuple(np.flatnonzero(np.isin(source, part)) for part in fold) for fold in problem.folds]
    return Chained(X, added.X), replace(
        problem, y=problem.y[source], weight=weight / weight.mean(), units=problem.units[source], folds=folds
    )


def _network(config: dict[str, Any], pairs: Any) -> Any:
    return InCNN(**config | {"pairs": pairs})
