"""A number that stops at a limit, as power does at 0: a planted sum, cut off."""

import keras
import numpy as np
import pytest

import keras_incnn as ki
from keras_incnn.explainers import Contributions
from keras_incnn.explainers.black_box import BlackBox
from keras_incnn.explainers.lasts.goals import goal_for

FLOOR = 0.1  # float32 cannot hold it.


def planted(samples, seed):
    random = np.random.default_rng(seed)
    X = (random.normal(size=(samples, 1, 3)) + random.normal(size=(samples, 6, 3)) / 3).astype("float32")
    parts = X.mean(axis=1) * [3, 2, 0]
    return X, (1 + parts.sum(axis=1) + random.normal(size=samples) / 5).clip(FLOOR), parts


X, Y, PARTS = planted(400, seed=1)


@pytest.fixture(scope="module")
def regressor():
    return ki.InCNNRegressor(random_state=0).fit(*planted(600, seed=0)[:2])


def test_the_corner_is_followed_and_is_no_interaction(regressor):
    assert np.std(regressor.predict(X) - Y) < 0.25
    assert regressor.predict(X).min() == pytest.approx(FLOOR)
    assert regressor.importances().supported == [("x1",), ("x2",)]
    assert len(regressor.model_.terms) == 3


def test_the_parts_are_the_planted_ones_as_far_as_the_limit_lets_them_act(regressor):
    why = Contributions(regressor).explain(X)
    np.testing.assert_allclose(why.baseline + why.by_term.sum(axis=1), regressor.predict(X), atol=1e-4)
    # Integrated gradients of the planted function, from the usual sample.
    acting = np.mean([1 + step * PARTS.sum(axis=1) > FLOOR for step in np.linspace(0, 1, 100)], axis=0)
    assert acting.min() < 0.2
    assert np.std(why.by_term - PARTS * acting[:, None], axis=0).max() < 0.3


def test_intervals_stop_at_the_limit_and_hold_the_samples_there(regressor):
    low, high = regressor.predict_interval(X).T
    inside = (low <= Y) & (high >= Y)
    assert low.min() == pytest.approx(FLOOR)
    assert inside[Y == FLOOR].mean() > 0.9 and 0.85 < inside.mean() < 0.97


def test_the_limit_is_in_the_keras_model_and_in_its_file(regressor, tmp_path):
    regressor.save(tmp_path / "m.keras")
    np.testing.assert_array_equal(ki.load(tmp_path / "m.keras").predict(X), regressor.predict(X))
    outputs = keras.saving.load_model(tmp_path / "m.keras")(X)
    np.testing.assert_allclose(outputs[:, 0], regressor.predict(X), atol=1e-4)


def test_gradient_descent_brings_back_samples_that_are_beyond_the_limit():
    dense = keras.layers.Dense(
        1, kernel_initializer="zeros", bias_initializer=keras.initializers.Constant(-3)
    )
    model = keras.Sequential([keras.Input((3,)), dense, ki.layers.TargetUnits().adapt(Y)])
    model.compile(keras.optimizers.SGD(0.02), "mean_squared_error")
    model.fit(X.mean(axis=1), Y, epochs=15, verbose=0)
    assert np.std(model(X.mean(axis=1))[:, 0] - Y) < 0.25


def test_the_test_of_interactions_passes_over_the_corner_and_finds_a_product():
    assert ki.find_interactions(X, Y).significant == []
    product = (1 + PARTS.sum(axis=1) + PARTS[:, 0] * PARTS[:, 1] / 3).clip(FLOOR)
    assert ki.find_interactions(X, product).significant == [("x1", "x2")]


def test_sentences_say_that_the_limit_stops_the_terms(regressor):
    assert str(regressor.effects()["x1"]).endswith("but the prediction stops at 0.1.")
    why = Contributions(regressor).explain(X)
    assert why.sentence(PARTS.sum(axis=1).argmin()).endswith("; the prediction is held at its limit")
    assert "limit" not in why.sentence(Y.argmax())


def test_no_counterfactual_is_sought_beyond_the_limit(regressor, tmp_path):
    with pytest.raises(ValueError, match=r"stops at 0\.1, so it is never at most 0"):
        goal_for(BlackBox(regressor, X.shape[1:]), X[Y.argmax()], (None, 0), None)
    lasts = ki.explainers.LASTS(regressor)  # Unfitted, so that any search would raise.
    page = ki.write_report(tmp_path / "page.html", regressor, X[:20], Y[:20] - 50, lasts=lasts)
    assert "where no limit stops it" in page.read_text(encoding="utf-8")


def test_a_huge_target_is_explained_as_a_small_one():
    small, huge = (Contributions(ki.InCNNRegressor(pairs=()).fit(X, Y * k)).explain(X) for k in (1, 2.0**80))
    np.testing.assert_allclose(huge.term_map / 2.0**80, small.term_map, atol=1e-3)
    assert "e+24" in huge.sentence(Y.argmax()) or "e+25" in huge.sentence(Y.argmax())


def test_half_precision_does_not_overflow_the_targets_units():
    layer = ki.layers.TargetUnits(dtype="mixed_float16").adapt([1e5, 3e5])
    assert float(layer(np.ones((1, 1), "float16"))[0, 0]) == 3e5


def test_a_few_samples_of_noise_support_next_to_nothing():
    random = np.random.default_rng(0)
    fits = [ki.InCNNRegressor().fit(random.normal(size=(8, 4, 3)), random.normal(size=8)) for _ in range(8)]
    assert sum(len(fit.importances().supported) for fit in fits) <= 1


def test_the_papers_design_takes_a_huge_target():
    paper = ki.InCNNRegressor(filters=(2,), kernel_sizes=(3,), epochs=(0, 1), pairs=(), random_state=0)
    why = Contributions(paper.fit(X, Y * 1e25)).explain(X)
    np.testing.assert_allclose((why.baseline + why.by_term.sum(axis=1)), paper.predict(X), atol=1e22)
