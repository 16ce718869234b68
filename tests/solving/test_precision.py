"""How closely the default fit follows a planted function, however many idle sensors there are."""

import numpy as np
import pytest

import keras_incnn as ki

NOISE = 0.2


def samples(count, variables, seed):
    random = np.random.default_rng(seed)
    X = (random.normal(size=(count, 1, variables)) + random.normal(size=(count, 8, variables))) / 2**0.5
    return X.astype("float32"), NOISE * random.normal(size=count)


@pytest.mark.parametrize(
    ("cause", "variables", "pairs", "supported"),
    [
        (lambda X: np.sin(X[:, -1, 1]) + X[:, :, 2].max(axis=1), 40, (), {("x2",), ("x3",)}),
        (lambda X: X[:, -1, 1] * X[:, -1, 2], 12, None, {("x2", "x3")}),
    ],
    ids=["two of many sensors", "a product in the last row"],
)
def test_the_error_is_near_the_noise(cause, variables, pairs, supported):
    (X, noise), (new, _) = samples(1000, variables, 0), samples(500, variables, 1)
    fitted = ki.InCNNRegressor(pairs=pairs, random_state=0).fit(X, cause(X) + noise)
    assert np.std(fitted.predict(new) - cause(new)) < 1.5 * NOISE
    assert set(fitted.importances().supported) == supported
