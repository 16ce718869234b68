import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from sklearn.metrics import brier_score_loss, log_loss, r2_score

from keras_incnn.targets import Classes, MeasurementError, Numbers

RANDOM = np.random.default_rng(0)
LABELS, NUMBERS = RANDOM.choice(["b", "a", "c"], 30), RANDOM.normal(500, 40, 30)
CAPPED = NUMBERS.clip(max=510)


@pytest.mark.parametrize(("kind", "given"), [(Classes, LABELS), (Numbers, NUMBERS), (Numbers, CAPPED)])
def test_the_gradient_and_the_baseline_belong_to_the_loss(kind, given):
    target, random = kind.of(given), np.random.default_rng(1)
    y, scores, weight = target.encode(given), random.normal(size=(30, target.outputs)), random.random(30)
    slope = approx_fprime(scores.ravel(), lambda flat: target.loss(y, flat.reshape(30, -1)).sum())
    np.testing.assert_allclose(target.gradient(y, scores).ravel(), slope, atol=1e-4)
    best = minimize(lambda constant: weight @ target.loss(y, np.tile(constant, (30, 1))), scores[0]).x
    np.testing.assert_allclose(target.link(target.baseline(y, weight)), target.link(best), rtol=1e-4)


def test_classes_agree_with_scikit_learn():
    target, scores = Classes.of(LABELS), np.random.default_rng(1).normal(size=(30, 3))
    y, outputs = target.encode(LABELS), target.link(scores)
    assert target.decode(target.matrix(y)).tolist() == LABELS.tolist()
    assert target.loss(y, scores).mean() == pytest.approx(log_loss(LABELS, outputs))
    assert target.error(y, outputs).mean() == pytest.approx(brier_score_loss(LABELS, outputs))
    np.testing.assert_allclose(target.contrasted(scores), scores - scores.mean(1, keepdims=True), atol=1e-6)


def test_numbers_come_back_and_are_explained_in_their_own_units():
    target = Numbers.of(NUMBERS)
    scores = target.matrix(target.encode(NUMBERS))
    np.testing.assert_allclose(target.decode(target.link(scores)), NUMBERS, rtol=1e-6)
    np.testing.assert_allclose((target.contrasted(scores) + target.origin)[:, 0], NUMBERS, rtol=1e-6)
    assert target.error(NUMBERS, NUMBERS[::-1, None]).mean() == pytest.approx(
        1 - r2_score(NUMBERS, NUMBERS[::-1])
    )


@pytest.mark.parametrize(
    ("y", "limits"),
    [
        (CAPPED, (-np.inf, 510)),
        (np.arange(-30, 130).clip(0, 100), (0, 100)),
        (NUMBERS, (-np.inf, np.inf)),
        (np.tile(np.arange(12), 50), (-np.inf, np.inf)),  # A countdown ends at 0, and does not stay there.
        (np.repeat([60, 70, 80], [50, 20, 60]), (-np.inf, np.inf)),
    ],
)
def test_a_number_has_a_limit_only_where_its_samples_pile_up(y, limits):
    assert Numbers.of(y).limits == limits


def test_float32_never_rounds_a_limit_inwards():
    for end in RANDOM.normal(size=50):
        lowest, highest = np.float32(Numbers.of(np.linspace(-9, 9, 200).clip(end, end + 1)).limits).tolist()
        assert end - 1e-6 < lowest <= end and end + 1 <= highest < end + 1 + 1e-6


@pytest.mark.parametrize("y", [NUMBERS, np.minimum(np.arange(2000) % 200, 125), 7 * np.arange(30.0)])
def test_a_measurement_is_no_set_of_classes(y):
    with pytest.raises(MeasurementError, match="InCNNRegressor"):
        Classes.of(y)
    assert Classes.of(y.astype(str)).outputs == len(set(y))


def test_many_numbered_classes_are_still_classes():
    assert Classes.of(np.arange(120) % 60).outputs == 60


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (["1", "2"], "InCNNClassifier"),
        ([1.0, np.nan], "missing .* sample 1"),
        ([1.0, np.inf], "inf at sample 1"),
        ([[1, 2], [3, 4]], "one number a sample"),
        (1e9 + np.arange(5), "Subtract a fixed offset"),
    ],
)
def test_bad_numbers_are_refused_by_cause(y, cause):
    with pytest.raises(ValueError, match=cause):
        Numbers.of(y)
