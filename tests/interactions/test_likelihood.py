import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from keras_incnn.interactions.likelihood import Likelihood, Projection, fit_coefficients


@pytest.fixture
def likelihood():
    rng = np.random.default_rng(0)
    return Likelihood(rng.normal(size=(3, 30)), np.array([0.02, 0.1, 0.05]), rng.integers(3, size=30))


def literal_information(likelihood):
    """The expected outer product of the residuals, `(samples, classes, classes)`."""
    cases = [Likelihood(likelihood.logits, likelihood.flips, np.full(30, label)) for label in range(3)]
    return sum(np.einsum("n,an,bn->nab", np.exp(-c.losses), c.residuals, c.residuals) for c in cases)


def test_residuals_are_the_slope_of_the_log_likelihood(likelihood):
    for label, nudge in enumerate(1e-6 * np.eye(3)):
        moved = Likelihood(likelihood.logits + nudge[:, None], likelihood.flips, likelihood.y)
        np.testing.assert_allclose(
            (likelihood.losses - moved.losses) / 1e-6, likelihood.residuals[label], atol=1e-5
        )


def test_contrasts_and_their_weights_follow_the_literal_information(likelihood):
    along = likelihood.contrasts @ literal_information(likelihood) @ likelihood.contrasts.T
    np.testing.assert_allclose(np.einsum("ncc->cn", along), likelihood.contrast_weights, atol=1e-9)
    np.testing.assert_allclose(likelihood.contrast_weights.mean(axis=0), likelihood.weights)
    assert along.sum(axis=0)[0, 1] == pytest.approx(0, abs=1e-9)


def test_the_newton_step_equals_a_dense_solve(likelihood):
    design = np.random.default_rng(1).normal(size=(4, 30))
    hessian = np.einsum("nab,fn,gn->afbg", literal_information(likelihood), design, design).reshape(12, 12)
    gradient = likelihood.residuals @ design.T
    expected = np.linalg.solve(hessian + np.eye(12), gradient.ravel())
    steps = Projection(design, likelihood).solve(np.stack([gradient, 1e-6 * gradient, 0 * gradient]), 1e-5)
    np.testing.assert_allclose([steps[0].ravel(), 1e6 * steps[1].ravel()], [expected] * 2, atol=1e-4)
    assert not steps[2].any()


def fitted(design, y, classes):
    start = Likelihood(np.zeros((classes, len(y))), np.zeros(classes), y)
    return fit_coefficients(design, np.zeros((classes, len(design))), start, even_flips=True)


def test_with_clean_labels_the_fit_is_scikit_learns():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(3, 2000))
    y = (softmax(3 * design, axis=0).cumsum(axis=0) < rng.random(2000)).sum(axis=0)
    expected = LogisticRegression(fit_intercept=False).fit(design.T, y).coef_
    np.testing.assert_allclose(fitted(design, y, 3)[0], expected, atol=0.08)


def test_the_rate_of_wrong_labels_is_recovered():
    rng = np.random.default_rng(0)
    design = 3 * rng.normal(size=(1, 3000))
    y = ((design[0] > 0) ^ (rng.random(3000) < 0.1)).astype(int)
    assert fitted(design, y, 2)[1].flips == pytest.approx([0.1, 0.1], abs=0.02)
