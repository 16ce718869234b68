"""A number that stops at a limit, as power does at 0: a planted sum, cut off."""

import keras
import numpy as np
import pytest

import keras_incnn as ki
from keras_incnn.explainers import Contributions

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
