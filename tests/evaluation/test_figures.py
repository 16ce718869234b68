"""The figures, against scikit-learn's; and what `evaluate` takes."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import keras_incnn as ki
from keras_incnn.data import folds, sliding_windows
from tests.summarizing import CLASSIFIER, REGRESSOR


def samples(shares, count=200, shift=0.6):
    rng = np.random.default_rng(0)
    codes = rng.choice(len(shares), count, p=shares)
    return rng.normal(size=(count, 6, 2)) + shift * codes[:, None, None], np.array(["$a$", "b", "c"])[codes]


@pytest.mark.parametrize(
    ("shares", "positive"), [((0.5, 0.5), "b"), ((0.1, 0.9), "$a$"), ((0.2, 0.3, 0.5), None)]
)
def test_the_figures_of_classes_are_scikit_learns(shares, positive):
    X, y = samples(shares)
    checked = ki.evaluate(CLASSIFIER, X, y)
    p = cross_val_predict(
        CLASSIFIER, X, y, cv=folds(X, y, n_splits=4, random_state=0), method="predict_proba"
    )
    answers, f1 = (
        np.unique(y)[p.argmax(axis=1)],
        {"pos_label": positive} if positive else {"average": "macro"},
    )
    assert checked.scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, answers),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, answers),
            "f1": metrics.f1_score(y, answers, **f1),
            "log_loss": metrics.log_loss(y, p),
        },
        rel=1e-5,
    )
    np.testing.assert_allclose(checked.outputs, p, atol=1e-6)
    np.testing.assert_array_equal(checked.confusion, metrics.confusion_matrix(y, answers))
    precision, recall, _, count = metrics.precision_recall_fscore_support(y, answers)
    np.testing.assert_allclose(
        checked.by_class[["precision", "recall", "samples"]].T, [precision, recall, count]
    )
    assert all(low < checked.scores[name] < high for name, (low, high) in checked.intervals.items())
    assert checked.baselines["commonest class"]["accuracy"] == count.max() / len(y)
    assert checked.baselines["forest"]["balanced_accuracy"] > 1 / len(shares)
    assert checked.calibration["samples"].sum() == len(y) and checked.f1_class == positive
    checked.plot(Figure().subplots()).figure.draw_without_rendering()
    assert repr(pickle.loads(pickle.dumps(checked))) == repr(checked)


def test_the_figures_of_numbers_are_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 6, 2))
    y = 1e4 + 10 * X[:, :, 0].mean(axis=1) + rng.normal(size=150)
    checked = ki.evaluate(REGRESSOR, X, y)
    answers = cross_val_predict(REGRESSOR, X, y, cv=folds(X, y, n_splits=4, random_state=0))
    answers = answers.astype(float)  # scikit-learn would round y to their float32.
    rmse, mae = metrics.root_mean_squared_error(y, answers), metrics.mean_absolute_error(y, answers)
    assert checked.scores == pytest.approx({"rmse": rmse, "mae": mae, "r2": metrics.r2_score(y, answers)})
    assert checked.better_than_chance and checked.intervals["rmse"][0] < 1 < checked.intervals["rmse"][1]
    assert checked.baselines["mean"]["r2"] == pytest.approx(0, abs=1e-6) and checked.by_class.empty
    checked.plot(Figure().subplots())


@pytest.mark.parametrize("count", [200, 3000])
def test_independent_samples_get_wilsons_interval(count):
    checked = ki.evaluate(CLASSIFIER, *samples((0.5, 0.5), count))
    wilson = binomtest(int(checked.confusion.trace()), count).proportion_ci(method="wilson")
    np.testing.assert_allclose(checked.intervals["accuracy"], wilson, atol=0.08 * (wilson.high - wilson.low))


def test_more_windows_of_the_same_recordings_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    logs = [rng.normal(size=(200, 2)) + rng.normal(i % 2, 0.7) for i in range(20)]
    few, many = (ki.evaluate(CLASSIFIER, sliding_windows(logs, [0, 1] * 10, 20, step)) for step in (20, 1))
    assert np.ptp(many.intervals["accuracy"]) > 0.9 * np.ptp(few.intervals["accuracy"]) > 0.2
    assert many.scored_on == "20 unseen recordings"


def test_a_perfect_score_on_few_recordings_keeps_its_doubt():
    logs = [np.random.default_rng(i).normal(9 * (i % 2), size=(200, 2)) for i in range(8)]
    checked = ki.evaluate(CLASSIFIER, sliding_windows(logs, [0, 1] * 4, 20))
    assert checked.intervals["accuracy"] == pytest.approx(binomtest(8, 8).proportion_ci(method="wilson"))


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        make_pipeline(StandardScaler(), LinearSVC()),
        GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=2),
        Ridge(),
    ],
)
def test_any_scikit_learn_estimator_is_taken_and_left_unfitted(estimator):
    X, y = samples((0.5, 0.5), 60, shift=2)
    checked = ki.evaluate(estimator, X, (y == "b").astype(int))
    assert checked.better_than_chance and checked.scores[checked.headline] > 0.8
    assert not hasattr(estimator, "n_features_in_")


def test_a_constant_answer_is_no_better_than_chance_however_accurate():
    checked = ki.evaluate(DummyClassifier(), *samples((0.95, 0.05)))
    assert checked.scores["accuracy"] > 0.9 and checked.scores[checked.headline] == 0.5
    assert checked.better_than_chance is False and repr(checked).startswith("The model is not shown")


def test_samples_without_an_answer_are_counted():
    X, y = samples((0.5, 0.5), 60)
    X[[3, 7]], X[9, :, 0], y[11] = np.nan, np.nan, "c"
    checked = ki.evaluate(CLASSIFIER, [pd.DataFrame(x, columns=["p", "q"]) for x in X], y)
    assert np.flatnonzero(np.isnan(checked.predicted)).tolist() == [3, 7, 11]
    assert checked.samples == 57 and list(checked.unscored.values()) == [2, 1]
    assert "since they hold no value: 2" in repr(checked)


def test_folds_are_fitted_at_once():
    meeting = threading.Barrier(2, timeout=20)

    class Waiting(GaussianNB):
        def fit(self, X, y):
            meeting.wait()
            return super().fit(X[:, 0], y)

        def _check_X(self, X):
            return X[:, 0]

    X, y = samples((0.5, 0.5), 40)
    checked = ki.evaluate(Waiting(), X, y, n_splits=2, n_jobs=2)
    np.testing.assert_allclose(checked.outputs, ki.evaluate(GaussianNB(), X[:, 0], y, n_splits=2).outputs)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": GaussianNB}, "must be a scikit-learn classifier or regressor"),
        ({"estimator": StandardScaler()}, "must be a scikit-learn classifier or regressor"),
        ({"y": None}, "requires y"),
        ({"y": [0, 1]}, "one value for each of the 20 samples"),
        ({"y": [1] * 20}, "one class only"),
        ({"groups": [1]}, "`groups` must hold"),
        ({"n_splits": 1}, "at least 2"),
        ({"X": np.eye(2), "y": [0, 1]}, "too few to hold any out"),
    ],
)
def test_bad_input_is_named(change, message):
    X, y = samples((0.5, 0.5), 20)
    with pytest.raises((ValueError, TypeError), match=message):
        ki.evaluate(**{"estimator": CLASSIFIER, "X": X, "y": y} | change)


@pytest.mark.parametrize("mistakes", [1, 2, 5])
def test_a_few_mistakes_among_independent_samples_get_the_binomial_interval(mistakes):
    y = np.arange(200) % 2
    X = (
        np.random.default_rng(0).normal(size=(200, 4, 1))
        + 9 * (y ^ (np.arange(200) < mistakes))[:, None, None]
    )
    checked = ki.evaluate(LogisticRegression(), X, y, np.arange(200))
    expected = binomtest(200 - mistakes, 200).proportion_ci(method="wilson")
    assert checked.intervals["accuracy"] == pytest.approx(tuple(expected), abs=0.002)
