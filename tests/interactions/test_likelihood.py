import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from keras_incnn.interactions.likelihood import OfLabels, OfNumbers, Projection, fit_coefficients


@pytest.fixture
def likelihood():
    rng = np.random.default_rng(0)
    return OfLabels(rng.normal(size=(3, 30)), rng.integers(3, size=30), np.array([0.02, 0.1, 0.05]))


def literal_information(likelihood):
    """The expected outer product of the residuals, `(samples, classes, classes)`."""
    cases = [OfLabels(likelihood.logits, np.full(30, label), likelihood.flips) for label in range(3)]
    return sum(np.einsum("n,an,bn->nab", np.exp(-c.losses), c.residuals, c.residuals) for c in cases)


def test_residuals_are_the_slope_of_the_log_likelihood(likelihood):
    for label, nudge in enumerate(1e-6 * np.eye(3)):
        moved = OfLabels(likelihood.logits + nudge[:, None], likelihood.y, likelihood.flips)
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
    gradients = np.stack([gradient, 1e-6 * gradient, 0 * gradient])
    steps = Projection(design, likelihood.weights).solve(gradients, likelihood, 1e-5)
    np.testing.assert_allclose([steps[0].ravel(), 1e6 * steps[1].ravel()], [expected] * 2, atol=1e-4)
    assert not steps[2].any()


def fitted(design, y, classes):
    start = OfLabels(np.zeros((classes, len(y))), y, np.zeros(classes))
    return fit_coefficients(design, np.zeros((classes, len(design))), start)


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


def test_for_numbers_the_fit_is_least_squares_and_the_noise_is_recovered():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(3, 2000))
    y = design[0] - 0.5 * design[2] + 0.4 * rng.normal(size=2000)
    coefficients, fit = fit_coefficients(design, np.zeros((1, 3)), OfNumbers(np.zeros((1, 2000)), y))
    np.testing.assert_allclose(coefficients[0], np.linalg.lstsq(design.T, y)[0], atol=1e-3)
    assert fit.variance == pytest.approx(0.16, abs=0.02)
