"""The solver's parts, against literal versions."""

from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import keras_incnn as ki
from keras_incnn.solving import evidence, head
from keras_incnn.solving.problem import Problem
from keras_incnn.targets import Classes, Numbers


@pytest.mark.parametrize("kind", [Classes, Numbers])
def test_each_folds_head_is_scikit_learns(kind, monkeypatch):
    monkeypatch.setattr(head, "_CLOSE_ENOUGH", 1e-7)
    random = np.random.default_rng(0)
    axes = random.normal(size=(12, 200)).astype("float32")
    y = axes[0] + axes[1] + random.normal(size=200)
    y = np.digitize(y, [-1, 1]) if kind is Classes else y
    target, weight = kind.of(y), random.uniform(0.5, 1.5, 200).astype("float32")
    folds = [(np.arange(100), np.arange(100, 200)), (np.arange(100, 200), np.arange(100))]
    problem = Problem(target, np.zeros(target.outputs, "float32"), y, weight, np.arange(200), folds, 0.0, 0.0)
    variance = np.full((3, target.outputs, 12), 0.1, "float32")
    start = head.judged(
        variance, 0 * variance, 0 * variance[..., :1], np.zeros((3, target.outputs, 200)), problem
    )
    found = head.fit_head(axes, variance, head.spectrum(axes, variance, problem), start, problem)
    for weights, rows in zip(found.weights, [np.arange(200), folds[0][0], folds[1][0]], strict=True):
        peer = LogisticRegression(alpha=10, tol=1e-8) if kind is Classes else Ridge(10)
        peer.fit(axes.T[rows], y[rows] if kind is Classes else target.matrix(y)[rows], weight[rows])
        np.testing.assert_allclose(weights, np.atleast_2d(peer.coef_), atol=2e-3)


@pytest.mark.parametrize("shift", [0.0, 0.3, 0.5])
def test_the_p_value_is_near_that_of_all_sign_flips(shift):
    pulls = np.random.default_rng(0).normal(shift, 1, (12, 5))
    agreement = pulls @ pulls.T * (1 - np.eye(12))
    signs = np.array(list(product([-1, 1], repeat=12)))
    exact = np.mean(np.einsum("fg,gh,fh->f", signs, agreement, signs) >= agreement.sum() - 1e-9)
    assert 0.6 * exact < evidence._sign_flip_p(agreement[None])[0] < 2 * exact


def test_solve_is_what_the_classifier_does_and_leaves_its_model_alone():
    X, y = ki.data.make_planted_pair(400, 8, variables=3, pair=(0, 2), random_state=0)
    classifier = ki.InCNNClassifier(random_state=0).fit(X, y)
    model = ki.InCNN((8, 3), 2, seed=classifier.model_.get_config()["seed"])
    before = model.get_weights()
    solved = ki.training.solve(model, X, y)
    assert (0, 2) in solved.terms
    np.testing.assert_allclose(solved(X[:50]), classifier.predict_proba(X[:50]), atol=1e-4)
    assert all(np.array_equal(a, b) for a, b in zip(before, model.get_weights(), strict=True))


@pytest.mark.parametrize(
    ("arguments", "y", "message"),
    [
        ({"filters": (2,), "kernel_sizes": (1,)}, [0, 1, 0, 1], "fits the default network"),
        ({}, [0, 1, 2, 1], "2 is not one of the classes"),
        ({}, [0, 0, 0, 0], "no sample of class 1"),
        ({}, [0, 1], "each of the 4 samples"),
    ],
)
def test_solve_names_what_it_cannot_fit(arguments, y, message):
    with pytest.raises(ValueError, match=message):
        ki.training.solve(ki.InCNN((4, 1), 2, **arguments), np.ones((4, 4, 1)), y)
