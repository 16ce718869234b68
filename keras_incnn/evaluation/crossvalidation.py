"""Cross-validation on folds that share no row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.utils.validation import has_fit_parameter
from tqdm import tqdm

from keras_incnn.data.frames import in_sample_order, unpack_frames
from keras_incnn.data.layout import Layout
from keras_incnn.data.splits import Split, partition_of
from keras_incnn.data.traits import summarize
from keras_incnn.data.validation import Series, as_names, as_series, chunks
from keras_incnn.data.windows import beside, take
from keras_incnn.evaluation.answers import Answers, answer, as_input, has_values, join
from keras_incnn.evaluation.artefacts import Artefacts
from keras_incnn.evaluation.figures import Scoring
from keras_incnn.evaluation.standing import Samples, Standing
from keras_incnn.evaluation.testing import NO_VALUES
from keras_incnn.evaluation.verdict import Trial
from keras_incnn.evaluation.watch import Watch, Watched
from keras_incnn.events.rule import COMMONEST
from keras_incnn.results.evaluation import Evaluation
from keras_incnn.targets import Classes, Numbers, Target

_TREES, _MOST_SAMPLES_A_TREE = 50, 2000


def evaluate(
    estimator: Any,
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    normal: Any = COMMONEST,
    n_splits: int = 4,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
) -> Evaluation:
    """Refit `estimator` on folds that share no row, and score its answers for the samples held out.

    Args:
        estimator: A classifier or regressor, ours or scikit-learn's. It is cloned, and stays as it is.
            scikit-learn's own get each sample as one row; a `FunctionTransformer` gets the array.
        X, y, groups: As for `fit`. `Windows` bring their labels and recordings.
        normal: As for `scan`. Events are scored if `X` are `Windows` of logs in which the label changes.
        n_splits: The folds. There are fewer where there are fewer recordings or blocks of time.
        n_jobs: Folds fitted at once, in threads unless `joblib.parallel_config` says otherwise.
        random_state: Fixes the folds and the forest that stands beside the estimator.
        verbose: Shows a progress bar on standard error.

    >>> from sklearn.linear_model import LogisticRegression
    >>> y = np.arange(60) % 2
    >>> X = np.random.default_rng(0).normal(size=(60, 8, 2)) + 2 * y[:, None, None]
    >>> checked = evaluate(LogisticRegression(), X, y)
    >>> checked.scores["accuracy"], checked.better_than_chance
    (1.0, True)
    """
    if (
        isinstance(estimator, type)
        or not hasattr(estimator, "__sklearn_tags__")
        or not (is_classifier(estimator) or is_regressor(estimator))
    ):
        raise TypeError(
            f"`estimator` must be a scikit-learn classifier or regressor. Received: {estimator!r}"
        )
    kind = Classes if is_classifier(estimator) else Numbers
    [y], groups, frames = beside(X, y=y), in_sample_order(X, groups), unpack_frames(X)
    X, names = as_series(frames.X, gaps=True), getattr(X, "variable_names", frames.names)
    y = kind.check(y)
    samples, target = Samples.of(X, y, groups), kind.of(y)
    encoded = target.encode(y)
    layout = Layout(X, encoded, groups)
    units, folds = partition_of(layout, n_splits, random_state)
    usable = has_values(X)
    folds = [(train[usable[train]], test) for train, test in folds if usable[test].any()]
    if not folds:
        raise ValueError(
            f"The {len(X):,} samples are too few to hold any out and keep each class in training."
        )

    # Recordings that the layout found to be one log must not be dealt out as independent by the estimator.
    known = samples._replace(y=y, groups=None if layout.is_sequence else samples.groups)
    forest, summaries = _forest(estimator, folds, random_state), Samples(_plain_features(X), y, None)
    watch = Watch.of(estimator, target, X, y, normal)
    jobs = [delayed(_answer_fold)(estimator, target, known, names, fold, watch) for fold in folds]
    jobs += [delayed(_answer_fold)(forest, target, summaries, None, fold) for fold in folds]
    done = Parallel(n_jobs, prefer="threads", return_as="generator")(jobs)
    parts, watched = zip(
        *tqdm(done, "Cross-validating", len(jobs), unit="fit", disable=not verbose), strict=True
    )

    fold_of, familiar = np.full(len(X), -1), np.zeros(len(X), bool)
    for number, (train, test) in enumerate(folds):
        fold_of[test], familiar[test] = number, np.isin(layout.recording[test], layout.recording[train])
    answers, rival = (_gather(each, folds, len(X)) for each in (parts[: len(folds)], parts[len(folds) :]))
    standing = Standing(np.zeros(len(X), bool), familiar, "rows" if samples.groups is None else "recordings")
    return Trial(Scoring.of(target), encoded, answers, layout, units, standing).judge(
        encoded,
        Artefacts.find(target, X, encoded, layout, as_names(names, X.shape[2])),
        rivals={"forest": rival},
        unscored={
            NO_VALUES: (~usable).sum(),
            "cannot be held out, or training would lose a class": (usable & (fold_of < 0)).sum(),
        },
        truth=encoded.astype(float),
        predicted=answers.predicted,
        outputs=answers.outputs,
        units=units,
        fold=fold_of,
        **({} if watch is None else watch.score(watched)),
    )


def _answer_fold(
    estimator: Any, target: Target, samples: Any, names: Any, fold: Split, watch: Watch | None = None
) -> tuple[Answers, Watched | None]:
    train, test = fold
    X: Series = samples.X
    known = {"groups": None if samples.groups is None else samples.groups[train], "variable_names": names}
    options = {name: value for name, value in known.items() if has_fit_parameter(estimator, name)}
    model = clone(estimator)
    getattr(model, "fit_to_predict", model.fit)(as_input(model, take(X, train)), samples.y[train], **options)
    return answer(model, target, take(X, test)), None if watch is None else watch.follow(model, test)


def _plain_features(X: Series) -> np.ndarray:
    """The summaries, and the last row, which a window answers for; as samples of one step."""
    last = np.concatenate([chunk[:, -1].copy() for chunk in chunks(X)])
    return np.hstack([summarize(X), last])[:, None]


def _forest(estimator: Any, folds: list[Split], random_state: Any) -> Any:
    """The plain rival. It weighs classes as `estimator` does."""
    smallest = min(len(train) for train, _ in folds)
    settings = {
        "n_estimators": _TREES,
        "max_features": "sqrt",
        "max_samples": _MOST_SAMPLES_A_TREE if smallest > _MOST_SAMPLES_A_TREE else None,
        "random_state": int(np.random.default_rng(random_state).integers(2**31)),
    }
    if is_classifier(estimator):
        return RandomForestClassifier(**settings, class_weight=getattr(estimator, "class_weight", None))
    return RandomForestRegressor(**settings)


def _gather(parts: Sequence[Answers], folds: list[Split], count: int) -> Answers:
    """The folds' answers in the samples' order."""
    tested = np.concatenate([test for _, test in folds])

    def placed(values: np.ndarray) -> np.ndarray:
        whole = np.full((count, *values.shape[1:]), np.nan)
        whole[tested] = values
        return whole

    predicted, outputs = join(list(parts))
    return Answers(placed(predicted), None if outputs is None else placed(outputs))
