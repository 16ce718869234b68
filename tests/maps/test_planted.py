"""The maps of trained classifiers, against planted causes."""

import numpy as np
import pytest

import keras_incnn as ki
from benchmarks.decoys import decoy_task
from keras_incnn.explainers import GradCAM, LayerCAM, deletion_curve, mask_agreement, randomization_check

X, Y, MASK = decoy_task(60, seed=1)


@pytest.fixture(scope="module")
def mtex():
    return ki.MTEXClassifier(random_state=0).fit(*decoy_task(400, seed=0)[:2])


def test_layercam_finds_the_cause_and_gradcam_also_the_decoys(mtex):
    layercam, gradcam = (mask_agreement(method(mtex).explain(X), MASK) for method in (LayerCAM, GradCAM))
    assert mtex.score(X, Y) > 0.95
    assert layercam.average_precision.mean() > 0.93
    assert gradcam.average_precision.mean() < 0.7


@pytest.mark.parametrize("start", [0, 33, 66])
def test_the_peak_lies_in_a_bump_at_the_start_middle_or_end(mtex, start):
    series, _, mask = decoy_task(40, seed=2, start=start)
    maps = LayerCAM(mtex).explain(series)
    assert mask_agreement(maps, mask).peak_inside.mean() >= 0.95
    assert mask_agreement(maps.time_map, mask.any(axis=2)).peak_inside.mean() >= 0.85


def test_another_class_lights_up_its_own_variable(mtex):
    both = X[Y == 0].copy()
    both[:, 30:42, 2] += 3
    for target in (0, 2):
        peaks = LayerCAM(mtex).explain(both, target).variable_map.max(axis=1).argmax(axis=1)
        assert np.mean(peaks == target) > 0.9


def test_deleting_by_the_map_beats_a_random_order(mtex):
    assert deletion_curve(mtex, X, LayerCAM(mtex).explain(X), steps=10).gain.mean() > 0.15


def test_the_maps_depend_on_the_weights(mtex):
    check = randomization_check(mtex, lambda network: LayerCAM(network).explain(X[:10], Y[:10]))
    assert check.layers == ("logits", "features", "time_features", "one_map", "conv_2", "conv_1")
    assert abs(check.correlation[:, -1].mean()) < 0.5


@pytest.mark.parametrize("height", [3, -3])
def test_the_default_incnn_shows_a_dip_as_well_as_a_bump(height):
    series, y, mask = decoy_task(190, seed=0, height=height, size=(48, 5))
    clf = ki.InCNNClassifier(pairs=(), random_state=0).fit(series[:150], y[:150])
    for method in (LayerCAM, GradCAM):
        maps = method(clf).explain(series[150:])
        assert mask_agreement(maps, mask[150:]).average_precision.mean() > 0.9
        assert maps.variable_map[~mask[150:]].mean() < 0.06
