import numpy as np
from sklearn.linear_model import Ridge as Reference
from sklearn.model_selection import KFold, cross_val_predict

from keras_incnn.ridge import Folds, Ridge

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 5))
Y = X[:, :2] + RANDOM.normal(size=(40, 2))


def test_a_penalty_for_each_feature_is_one_penalty_on_scaled_features():
    penalty = np.array([0.1, 1, 10, 100, 3])
    expected = Reference(1, fit_intercept=False).fit(X / penalty**0.5, Y).coef_ / penalty**0.5
    np.testing.assert_allclose(Ridge(X.T @ X, penalty).weights(X.T @ Y), expected.T)
    np.testing.assert_allclose(Ridge(X.T @ X, [penalty] * 2).weights(X.T @ Y), [expected.T] * 2)


def test_folds_give_what_refitting_without_each_gives():
    folds, penalties = Folds.of(X.T, Y.T, range(0, 41, 10)), np.array([[0.5], [20]])
    without, explained = folds.held_out(penalties)
    for i, reference in enumerate(Reference(penalty, fit_intercept=False) for penalty in penalties[:, 0]):
        errors = Y - cross_val_predict(reference, X, Y, cv=KFold(4))
        np.testing.assert_allclose(explained[i], (Y**2 - errors**2).sum(axis=0))
        np.testing.assert_allclose(without[i, 0], reference.fit(X[10:], Y[10:]).coef_.T)
        np.testing.assert_allclose(folds.weights(penalties)[i], reference.fit(X, Y).coef_.T)
