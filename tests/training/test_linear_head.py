import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

from keras_incnn.training.calibration import calibrate
from keras_incnn.training.linear_head import LinearHead
from keras_incnn.training.relevance import weigh_features


def fit(features, y, folds=4, weight=None):
    splits = list(KFold(folds).split(y)) if folds else []
    targets = np.eye(y.max() + 1, dtype=np.float32)[y]
    head = LinearHead(targets, np.ones(len(y)) if weight is None else weight, splits)
    gram = features @ features.T
    return head.solve(features, gram, head.tune(gram, 0.5))


def gaussian(samples, features, seed=0):
    random = np.random.default_rng(seed)
    return (random.standard_normal((samples, features)) / features**0.5).astype(np.float32)


def draw(probabilities):
    return (np.random.default_rng(9).random((len(probabilities), 1)) > probabilities.cumsum(axis=1)).sum(
        axis=1
    )


def test_without_folds_it_is_weighted_ridge_regression():
    features, y, weight = gaussian(30, 50), np.arange(30) % 3, np.repeat([0.5, 1.5], 15)
    kernel, _ = fit(features, y, folds=0, weight=weight)
    ridge = Ridge(0.5, fit_intercept=False).fit(np.c_[features, np.ones(30)], np.eye(3)[y] - 1 / 3, weight)
    np.testing.assert_allclose(kernel, 2 * ridge.coef_.T[:-1], atol=1e-4)


def test_probabilities_approach_the_true_ones():
    features = gaussian(3000, 10)
    truth = softmax(features @ (4 * gaussian(10, 3, seed=1)), axis=1)
    kernel, bias = fit(features[:1000], draw(truth)[:1000])
    assert np.abs(softmax(features @ kernel + bias, axis=1) - truth)[1000:].mean() < 0.04


def test_the_middle_ones_of_ordered_classes_are_not_masked():
    features = gaussian(1200, 4)
    y = np.digitize(features[:, 0], np.quantile(features[:, 0], [0.2, 0.4, 0.6, 0.8]))
    kernel, bias = fit(features[:600], y[:600])
    assert log_loss(y[600:], softmax(features[600:] @ kernel + bias, axis=1)) < 0.25


@pytest.mark.parametrize("plenty", [False, True])
def test_calibration_finds_the_true_temperature(plenty):
    scores = gaussian(5000, 3).astype(float)
    targets = np.eye(3)[draw(softmax(3 * scores, axis=1))]
    _, temperature, bias = calibrate(scores, targets, np.ones(5000), np.zeros(3), plenty)
    assert temperature == pytest.approx(3, rel=0.08)
    assert np.ptp(bias) < 0.15


def test_twenty_right_answers_do_not_justify_certainty():
    targets = np.eye(2)[np.arange(20) % 2]
    _, temperature, _ = calibrate(targets, targets, np.ones(20), np.zeros(2), plenty=False)
    assert 0.95 < softmax([temperature, 0])[0] < 0.99


def test_relevance_goes_to_the_group_that_decides():
    features = gaussian(300, 400) * 20
    group = np.arange(400) // 40
    y = (features[:, group == 6].sum(axis=1) > 0).astype(int)
    targets = (np.eye(2)[y] - np.bincount(y) / 300).astype(np.float32)
    shares, _ = weigh_features(features, targets, np.ones(400), [group], np.random.default_rng(0))
    assert np.bincount(group, shares)[6] > 0.7
