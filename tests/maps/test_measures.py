import numpy as np
import pytest
from keras import layers
from scipy.special import expit

from keras_incnn.explainers import (
    LayerCAM,
    deletion_curve,
    insertion_curve,
    mask_agreement,
    randomization_check,
)
from tests.classifiers import fitted, windows
from tests.maps.networks import X, body, functional, output, summing

WEIGHTS = np.array([[3.0, 0.0], [-1.0, 2.0]])
ONES = np.ones((200, 2, 2))


@pytest.fixture(scope="module")
def model():
    return summing(WEIGHTS)


@pytest.mark.parametrize(
    ("curve", "maps", "logits"),
    [
        (deletion_curve, ONES * WEIGHTS, [4, 1, -1, -1, 0]),
        (insertion_curve, ONES * WEIGHTS, [0, 3, 5, 5, 4]),
        (deletion_curve, ONES[:, :, 0] * [0, 1], [4, 3, 0]),
    ],
)
def test_curves_follow_the_order_of_the_map(model, curve, maps, logits):
    curves = curve(model, ONES, maps, target=1, baseline=0)
    np.testing.assert_allclose(curves.by_map[0], expit(logits), atol=1e-6)
    np.testing.assert_allclose(curves.at_random[:, [0, -1]], curves.by_map[:, [0, -1]])
    assert curves.area[0] == pytest.approx(np.trapezoid(expit(logits), dx=1 / (len(logits) - 1)))


def test_a_true_map_gains_a_false_one_loses_and_a_flat_one_is_chance(model):
    for curve in (deletion_curve, insertion_curve):
        true, flat, false = (
            curve(model, ONES, ONES * WEIGHTS * sign, baseline=0).gain for sign in (1, 0, -1)
        )
        assert true.mean() > 0.05 and false.mean() < -0.05
        assert flat.mean() == 0


def test_curves_follow_the_class_that_the_maps_explain():
    network = functional(*body(), output())
    maps = LayerCAM(network, class_names=["c", "a", "b"]).explain(X, "b")
    np.testing.assert_allclose(
        deletion_curve(network, X, maps).by_map[:, 0], maps.probabilities[:, 2], atol=1e-6
    )


def test_one_series_is_deleted_to_the_training_mean_not_to_its_own():
    clf, data = fitted("mtex"), windows()
    highest = np.asarray(data.X[2:3])
    curve = deletion_curve(clf, highest, LayerCAM(clf).explain(highest)).by_map[0]
    assert curve[0] > 0.8 and curve[-1] < 0.2


def test_agreement_with_a_mask():
    found = mask_agreement([[4, 3, 2, 1], [1, 4, 3, 2], [0, 0, 0, 0]], [1, 0, 1, 0])
    np.testing.assert_allclose(found.average_precision, [(1 + 2 / 3) / 2, (1 / 2 + 2 / 4) / 2, 0.5])
    assert (found.peak_inside.tolist(), found.chance.tolist()) == ([1, 0, 0.5], [0.5] * 3)


def test_randomization_exposes_a_method_that_ignores_the_model_and_spares_the_model():
    network = functional(functional(*body()), output())
    before = network.get_weights()
    blind = randomization_check(network, lambda _: abs(X))
    true = randomization_check(network, lambda copy: LayerCAM(copy).explain(X, 0))
    assert [name.split("/")[-1] for name in true.layers[1:]] == ["joint", "apart"]
    np.testing.assert_allclose(blind.correlation, 1)
    assert true.correlation[:, -1].mean() < 0.6
    np.testing.assert_equal(network.get_weights(), before)


def test_randomizing_the_default_incnn_changes_its_maps():
    few = np.asarray(windows(12))
    check = randomization_check(fitted("incnn"), lambda copy: LayerCAM(copy).explain(few, np.arange(12) % 3))
    assert check.layers == ("logits", "features")
    assert check.correlation.mean(axis=0).max() < 0.6


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda model: deletion_curve(model, ONES, ONES[:3]), "like X"),
        (lambda model: deletion_curve(model, ONES, ONES * np.nan), "finite"),
        (lambda model: deletion_curve(model, ONES, ONES, steps=0), "steps"),
        (lambda model: deletion_curve(model, ONES, ONES, baseline=[0, 0, 0]), "baseline"),
        (lambda model: mask_agreement(ONES, [1, 0]), "like the maps"),
        (lambda model: mask_agreement(ONES, 0 * ONES), "marks no cell"),
    ],
)
def test_errors_name_the_cause(model, attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt(model)


@pytest.mark.parametrize(
    "head",
    [
        lambda: [layers.Conv1D(2, 3, activation="softmax"), layers.GlobalAveragePooling1D()],
        lambda: [layers.Conv1D(1, 3, activation="sigmoid"), layers.GlobalMaxPooling1D()],
    ],
    ids=["softmax", "sigmoid"],
)
def test_probabilities_that_were_pooled_are_not_taken_for_logits(head):
    network = functional(*head())
    np.testing.assert_allclose(deletion_curve(network, X, X, 1).by_map[:, 0], network(X)[:, -1], atol=1e-6)
    with pytest.raises(ValueError, match="need logits"):
        LayerCAM(network)
