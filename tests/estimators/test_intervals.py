"""Intervals from simulated errors, whose distribution is known. No network is fitted."""

import numpy as np
import pytest
from keras import ops

from keras_incnn.estimators.intervals import calibrate

TERMS = [(0,), (1,), (2,), (0, 1)]


def recordings(random, count, windows):
    """Skewed errors that grow with the prediction, half of them shared by a whole recording."""
    units = np.repeat(np.arange(count), windows)
    predicted = random.uniform(1, 10, len(units))
    noise = random.normal(size=count)[units] + random.exponential(size=len(units)) - 1
    return predicted * (1 + noise / 10), predicted, units


def calibrated(random, count=200, windows=20, usual_gaps=(0, 0, 0)):
    y, predicted, units = recordings(random, count, windows)
    term_scores = random.normal(size=(2000, 4)) * [3, 0, 0, 4]
    return calibrate(y, predicted, units, np.ones(len(y)), np.array(usual_gaps), term_scores)


def covered(errors, y, predicted, coverage):
    low, high = errors.interval(np, predicted, np.zeros((len(y), 3)), TERMS, coverage).T
    return (low <= y) & (y <= high)


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_new_recordings_are_covered_at_every_level_of_the_prediction(coverage):
    random = np.random.default_rng(0)
    errors, (y, predicted, _) = calibrated(random, 1000), recordings(random, 20_000, 1)
    inside = covered(errors, y, predicted, coverage)
    for part in (predicted < 4, predicted > 7):
        assert inside[part].mean() == pytest.approx(coverage, abs=0.1 * (1 - coverage) + 0.01)


@pytest.mark.parametrize(("count", "windows"), [(3, 200), (8, 50), (20, 1)])
def test_few_recordings_do_not_make_the_intervals_too_narrow(count, windows):
    random = np.random.default_rng(0)
    y, predicted, _ = recordings(random, 2000, 1)
    rates = [covered(calibrated(random, count, windows), y, predicted, 0.9).mean() for _ in range(60)]
    assert 0.85 < np.mean(rates) < 0.95


def test_a_lost_variable_adds_the_spread_of_its_terms_and_no_other():
    errors = calibrated(np.random.default_rng(0), usual_gaps=(0, 0.5, 0))
    gaps = np.array([[0, 0, 0], [0, 0, 1], [0, 0.5, 0], [0, 1, 0], [1, 0, 0]], "float32")
    predicted = np.full(5, 5, "float32")
    intervals = errors.interval(np, predicted, gaps, TERMS, 0.9)
    up = intervals[:, 1] - 5
    np.testing.assert_allclose(np.sqrt(up**2 - up[0] ** 2) / 1.645, [0, 0, 0, 4, 5], atol=0.2)
    in_keras = errors.interval(ops, *map(ops.convert_to_tensor, (predicted, gaps)), TERMS, 0.9)
    np.testing.assert_allclose(in_keras, intervals, atol=1e-4)


def test_a_prediction_beyond_all_of_training_is_not_trusted():
    errors = calibrated(np.random.default_rng(0))
    low, _ = errors.interval(np, np.array([100.0]), np.zeros((1, 3)), TERMS, 0.9)[0]
    assert low < 10


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan])
def test_a_coverage_is_a_share(coverage):
    with pytest.raises(ValueError, match="between 0 and 1"):
        covered(calibrated(np.random.default_rng(0)), np.ones(1), np.ones(1), coverage)


def test_beside_a_limit_the_coverage_is_still_what_was_asked():
    random = np.random.default_rng(0)
    predicted = random.uniform(0, 4, (2, 20_000)).clip(max=3)
    y = (predicted + random.normal(size=predicted.shape)).clip(max=3)
    errors = calibrate(y[0], predicted[0], np.arange(20_000), np.ones(20_000), np.zeros(1), np.zeros((2, 1)))
    low, high = errors.interval(np, predicted[1], np.zeros((20_000, 1)), [(0,)], 0.9, (-np.inf, 3)).T
    assert high.max() == 3
    for part in (predicted[1] < 1, predicted[1] > 2):
        assert ((low <= y[1]) & (y[1] <= high))[part].mean() == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_the_targets_unit_changes_nothing(unit):
    y, predicted, units = recordings(np.random.default_rng(0), 200, 2)
    found = []
    for scale in (1, unit):
        errors = calibrate(scale * y, scale * predicted, units, np.ones(400), np.zeros(1), scale * y[:, None])
        found.append(errors.interval(np, np.float32(scale * predicted), np.ones((400, 1), "f"), [(0,)], 0.9))
    np.testing.assert_allclose(found[1] / unit, found[0], atol=1e-4)


@pytest.mark.parametrize("windows", [1, 400])
def test_exact_predictions_at_a_limit_do_not_narrow_the_other_intervals(windows):
    random, limits = np.random.default_rng(0), (0, np.inf)
    sums = random.normal(-1.5, 1, (2, 8000))
    units = np.arange(8000) // windows
    noise = random.normal(size=sums.shape) + random.normal(size=(2, 8000))[:, units]
    predicted, y = sums.clip(0), (sums + noise / 10).clip(0)
    errors = calibrate(y[0], predicted[0], units, np.ones(8000), np.zeros(1), np.zeros((2, 1)), limits)
    low, high = errors.interval(np, predicted[1], np.zeros((8000, 1)), [(0,)], 0.9, limits).T
    assert 0.82 < ((low <= y[1]) & (y[1] <= high))[predicted[1] > 0].mean() < 0.98
