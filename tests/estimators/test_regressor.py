"""`InCNNRegressor` on a planted sum, whose true parts are known."""

import numpy as np
import pytest
import tensorflow as tf

import keras_incnn as ki
from keras_incnn.explainers import Contributions

NAMES = ("heat", "load", "noise")


def planted(samples, seed):
    """Samples, their target, and what each variable adds to it."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(samples, 1, 3)) + random.normal(size=(samples, 6, 3)) / 3
    parts = X.mean(axis=1) * [-14, 5, 0]
    return (70 + 4 * X).astype("float32"), 500 + parts.sum(axis=1) + random.normal(size=samples), parts


X, Y, PARTS = planted(300, seed=1)


@pytest.fixture(scope="module")
def regressor():
    return ki.InCNNRegressor(random_state=0).fit(*planted(400, seed=0)[:2], variable_names=NAMES)


def test_contributions_are_the_planted_parts_in_the_targets_units(regressor):
    assert regressor.score(X, Y) > 0.95
    why = Contributions(regressor).explain(X)
    np.testing.assert_allclose(why.prediction, regressor.predict(X), atol=1e-3)
    np.testing.assert_allclose(why.baseline + why.by_term.sum(axis=1), why.prediction, atol=1e-3)
    assert np.std(why.by_term[:, :3] - PARTS, axis=0).max() < 2.5
    assert why.summary().columns.tolist() == ["sample", "baseline", "prediction", "top term", "its part"]
    with pytest.raises(ValueError, match="a regressor has none"):
        Contributions(regressor).explain(X, target=500)


@pytest.mark.parametrize("method", ["purified", "shapley", "permutation"])
def test_importances_rank_the_planted_causes(regressor, method):
    scores = regressor.importances(method, X=X[:100], y=Y[:100]).scores
    assert list(scores)[:2] == [("heat",), ("load",)]
    assert scores["noise",] < 0.05


def test_intervals_cover_new_samples_and_are_far_narrower_than_the_target(regressor):
    low, high = regressor.predict_interval(X).T
    assert 0.83 < np.mean((low <= Y) & (high >= Y)) < 0.97
    assert np.mean(high - low) < Y.std()


def test_a_lost_or_stuck_sensor_widens_the_intervals_enough_to_cover(regressor):
    for reading in (np.nan, 70):
        broken = X.copy()
        broken[:, :, 0] = reading
        low, high = regressor.predict_interval(broken).T
        assert 0.83 < np.mean((low <= Y) & (high >= Y)) < 0.97


def test_scattered_gaps_cost_little_width(regressor):
    holed = X.copy()
    holed[:, 1::3, 0] = np.nan
    whole, wider = (np.diff(regressor.predict_interval(each)).mean() for each in (X, holed))
    assert whole < wider < 2 * whole


def test_the_papers_design_predicts_a_number_too():
    paper = ki.InCNNRegressor(filters=(4,), kernel_sizes=(3,), epochs=(20, 0), pairs=(), random_state=0)
    assert paper.fit(*planted(400, seed=0)[:2]).score(X, Y) > 0.95
    why = Contributions(paper).explain(X)
    assert np.std(why.by_term - PARTS, axis=0).max() < 2.5


def test_a_saved_and_an_exported_regressor_answer_alike(regressor, tmp_path):
    regressor.save(tmp_path / "m.keras")
    loaded = ki.load(tmp_path / "m.keras")
    np.testing.assert_array_equal(loaded.predict(X), regressor.predict(X))
    assert loaded.importances().scores == regressor.importances().scores
    loaded.export(tmp_path / "served")
    why = tf.saved_model.load(tmp_path / "served").signatures["explain"](series=tf.constant(X[:5]))
    np.testing.assert_allclose(why["prediction"], regressor.predict(X[:5]), atol=1e-3)
    np.testing.assert_allclose(why["interval"], regressor.predict_interval(X[:5]), atol=1e-3)
    np.testing.assert_allclose(why["contributions"], Contributions(loaded).explain(X[:5]).by_term, atol=1e-3)


def test_a_measurement_and_labels_each_name_the_other_estimator():
    with pytest.raises(ValueError, match="InCNNRegressor"):
        ki.InCNNClassifier().fit(X, np.arange(300) % 126)
    with pytest.raises(ValueError, match="InCNNClassifier"):
        ki.InCNNRegressor().fit(X, ["on", "off"] * 150)


@pytest.mark.parametrize("epochs", ["abc", (5, 5)])
def test_epochs_do_not_apply_to_the_default_network(epochs):
    with pytest.raises(ValueError, match="`epochs` does not apply"):
        ki.InCNNRegressor(epochs=epochs).fit(X, Y)
