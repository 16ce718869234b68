import keras
import numpy as np
import pytest

import keras_incnn as ki


def test_the_published_sizes():
    model = ki.MTEXCNN((80, 9), 6, **ki.MTEXCNN.PUBLISHED)
    kernels = [tuple(layer.kernel.shape) for layer in model.layers if hasattr(layer, "kernel")]
    assert kernels == [(8, 1, 1, 64), (6, 1, 64, 128), (1, 1, 128, 1), (4, 9, 128), (1280, 128), (128, 6)]
    assert {layer.rate for layer in model.layers if hasattr(layer, "rate")} == {0.4}
    assert float(sum(model.losses)) == pytest.approx(
        0.2 * np.sum(model.get_layer("features").kernel ** 2), 1e-3
    )


def test_the_first_stage_keeps_the_variables_apart():
    model = ki.MTEXCNN((20, 3), 2, seed=0)
    stage = keras.Model(model.input, model.get_layer("variable_features").output)
    X = np.zeros((2, 20, 3), "float32")
    X[1, :, 1] = 1
    quiet, moved = np.asarray(stage(X))
    assert (quiet != moved).any(axis=(0, 2)).tolist() == [False, True, False]


@pytest.mark.parametrize(("shape", "published"), [((1, 1), False), ((2, 40), True), ((1100, 2), False)])
def test_any_length_and_number_of_variables(shape, published):
    model = ki.MTEXCNN(shape, 2, seed=0, **ki.MTEXCNN.PUBLISHED if published else {})
    maps = ki.explainers.LayerCAM(model).explain(np.random.default_rng(0).normal(size=(3, *shape)))
    assert (maps.variable_map.shape, maps.time_map.shape) == ((3, *shape), (3, shape[0]))
    np.testing.assert_allclose(maps.probabilities.sum(axis=1), 1, atol=1e-6)


def test_the_config_holds_the_chosen_strides_and_the_seed_fixes_the_weights():
    model = ki.MTEXCNN((300, 2), 3, seed=1)
    assert model.get_config()["strides"] == [2, 2, 1]
    for ours, rebuilt in zip(model.weights, ki.MTEXCNN.from_config(model.get_config()).weights, strict=True):
        np.testing.assert_array_equal(ours, rebuilt)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input_shape": (10,)}, "time, variables"),
        ({"num_classes": 1}, "at least 2"),
        ({"filters": (8, 8)}, "one number for every"),
        ({"filters": 8, "kernel_sizes": 3, "strides": 1}, "one number for every"),
        ({"pooling": "median"}, "pooling"),
    ],
)
def test_bad_sizes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ki.MTEXCNN(**{"input_shape": (10, 2), "num_classes": 2} | arguments)


def test_noise_is_not_learnt_by_heart():
    X, unseen = np.random.default_rng(0).normal(size=(2, 160, 12, 2))
    clf = ki.MTEXClassifier(random_state=0).fit(X, np.arange(160) % 2)
    assert clf.predict_proba(unseen).max(axis=1).mean() < 0.75
