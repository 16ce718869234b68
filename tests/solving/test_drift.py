"""What the default fit says about logs in which sensors drift."""

import joblib
import numpy as np
import pytest
from sklearn.metrics import log_loss

import keras_incnn as ki
from benchmarks.drifting import DRIFTS, drifting_log
from keras_incnn.solving import solver


def fit(X, y, groups=None, **arguments):
    return ki.InCNNClassifier(random_state=0, pairs=(), **arguments).fit(X, y, groups)


@pytest.mark.parametrize("kind", DRIFTS)
def test_the_cause_is_supported_and_the_drifting_sensors_are_not(kind):
    found = fit(*drifting_log(kind, 0)).importances()
    assert found.supported == [("x1",)]
    assert found.scores["x1",] > 0.75


def test_without_a_cause_nothing_is_supported_and_the_model_is_unsure():
    classifier, new = fit(*drifting_log(DRIFTS[0], 0, (0,))), drifting_log(DRIFTS[0], 1, (0,))
    assert classifier.importances().supported == []
    assert log_loss(new.y, classifier.predict_proba(new.X)) < np.log(2) + 0.03


def test_two_halves_of_a_log_support_nothing():
    walks = np.random.default_rng(0).normal(size=(3000, 4)).cumsum(axis=0)
    found = fit(ki.data.sliding_windows([walks], [np.arange(3000) >= 1500], 20), None).importances()
    assert found.supported == []
    assert "No term is supported" in str(found) or not found.total


def test_either_of_two_twins_would_do():
    X, y, _ = drifting_log(DRIFTS[0], 0)
    X[:, :, 3] = 2 * X[:, :, 0] + 0.02 * np.random.default_rng(0).normal(size=X.shape[:2])
    found = fit(X, y).importances()
    assert sorted(found.supported) == [("x1",), ("x4",)]
    assert [sorted(group) for group in found.alternatives] == [[("x1",), ("x4",)]]
    assert "either would do" in str(found)


def test_a_sensor_that_separates_the_classes_is_supported():
    X, y = np.random.default_rng(0).normal(size=(60, 8, 3)), np.arange(60) % 3
    X[:, :, 1] += 6 * y[:, None]
    assert fit(X, y).importances().supported == [("x2",)]


@pytest.mark.parametrize("seed", range(6))
def test_an_exact_regression_on_few_recordings_is_not_shrunk(seed):
    random, groups = np.random.default_rng(seed), np.repeat(range(12), 40)
    X = random.normal(size=(480, 6, 1)) + 3 * random.normal(size=(12, 1, 1))[groups]
    y = X[:, :, 0].mean(axis=1)
    predicted = ki.InCNNRegressor().fit(X, y, groups).predict(X)
    assert np.polyfit(y, predicted, 1)[0] == pytest.approx(1, abs=0.06)


def test_a_sensor_that_only_follows_the_cause_is_not_supported():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 8, 3))
    X[:, :, 1] = 0.7 * X[:, :, 0] + 0.7 * X[:, :, 1]
    assert fit(X, X[:, :, 0].sum(axis=1) + random.normal(size=1000) > 0).importances().supported == [("x1",)]


def test_an_interval_holds_the_share_on_another_log():
    first, second = (fit(*drifting_log(DRIFTS[1], seed, (0.9, 0.6))).importances() for seed in (0, 1))
    low, high = first.intervals["x2",]
    assert 0 < low < second.scores["x2",] < high < 0.7


def test_other_filters_hardly_move_the_scores():
    X, y, _ = drifting_log(DRIFTS[2], 0, (0.9, 0.6))
    first, second = (ki.training.solve(ki.InCNN((20, 10), 2, pairs=(), seed=s), X, y) for s in (1, 2))
    assert np.abs(first.snapshot().scores(X)[0] - second.snapshot().scores(X)[0]).mean() < 0.1


def test_samples_beyond_the_pilot_count_and_workers_change_nothing(monkeypatch):
    monkeypatch.setattr(solver, "_PILOT_SAMPLES", 300)
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 4, 3))
    truth = X[:, :, 0].mean(axis=1) + X[:, :, 1].max(axis=1)
    y = truth + random.normal(size=len(X))

    def predictions(samples, n_jobs=None):
        regressor = ki.InCNNRegressor(pairs=(), random_state=0, n_jobs=n_jobs)
        return regressor.fit(X[:samples], y[:samples]).predict(X[-1000:])

    few, many = predictions(300), predictions(19_000)
    assert np.std(many - truth[-1000:]) < 0.7 * np.std(few - truth[-1000:])
    with joblib.parallel_config("threading"):
        np.testing.assert_array_equal(predictions(19_000, n_jobs=2), many)
