import runpy
from unittest import mock

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras import ops
from scipy.special import softmax

import keras_incnn as ki
from keras_incnn.models import headed, network

PAPER = {"filters": (3, 5, 7), "kernel_sizes": (5, 3, 3), "sharing": "distance", "pooling": None}
DESIGNS = {
    "default": {},
    "format 1": {"bank_sizes": (4, 8)},
    "paper": PAPER,
    "max": {"filters": (4, 4), "pooling": "max"},
}
designs = pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)


def noise(samples=5, seed=0):
    return np.random.default_rng(seed).standard_normal((samples, 10, 3), dtype=np.float32)


def test_the_shapes_are_those_of_the_papers_table_3():
    model = ki.InCNN((10, 6), 7, **PAPER)
    shapes = [layer.output.shape[1:] for layer in model.layers[2:]]
    assert shapes == [(6, 21, 3), (4, 21, 5), (2, 21, 7), (294,), (7,), (7,), (7,)]
    assert ki.InCNN((10, 6), 7, **PAPER, pairs=()).get_layer("features").output.shape == (None, 84)


@designs
def test_logits_are_a_sum_over_columns_and_steps(design):
    model, X = ki.InCNN((10, 3), 4, **design, seed=0), noise()
    kernel, outputs = ops.convert_to_tensor(model.last_layer().kernel), np.array([2, 0, 1, 3, 2])
    terms = model.design.purified({})
    scores, cells = np.asarray(terms.scores(X, kernel)), np.asarray(terms.cells(X, kernel, outputs))
    np.testing.assert_allclose(softmax(scores.sum(axis=2), axis=1), model(X), atol=1e-5)
    assert cells.shape == (5, 10, 6)
    np.testing.assert_allclose(cells.sum(axis=1), scores[np.arange(5), outputs], atol=1e-5)


def test_the_default_design_gives_the_same_in_numpy_with_gaps_too():
    model = ki.InCNN((10, 3), 4, seed=0).adapt(noise(50, seed=1))
    X, outputs = np.where(noise(seed=2) > 1, np.nan, noise()), np.arange(5) % 4
    kernel = model.last_layer().get_weights()[0]
    in_keras, in_numpy = model.design.purified({}), model.design.in_numpy({})
    np.testing.assert_allclose(in_numpy.features(X), model.design.features(X), atol=1e-4)
    np.testing.assert_allclose(in_numpy.scores(X, kernel), in_keras.scores(X, kernel), atol=1e-4)
    np.testing.assert_allclose(
        in_numpy.cells(X, kernel, outputs), in_keras.cells(X, kernel, outputs), atol=1e-4
    )


@designs
@pytest.mark.parametrize("variable", range(3))
def test_a_variable_reaches_only_its_own_columns(design, variable):
    model, X = ki.InCNN((10, 3), 2, **design, seed=variable), noise()
    changed = X.copy()
    changed[:, :, variable] = noise(seed=1)[:, :, 0]
    moved = np.any(model.design.features(X) != model.design.features(changed), axis=0)
    columns = np.split(moved, np.cumsum(model.design.widths)[:-1])
    assert [column.any() for column in columns] == [variable in term for term in model.terms]


@pytest.mark.parametrize("design", list(DESIGNS.values())[1:], ids=list(DESIGNS)[1:])
@pytest.mark.parametrize("side", [0, 1])
def test_half_a_pair_is_the_pair_with_its_partner_at_the_centre(design, side):
    model, X = ki.InCNN((10, 3), 2, **design, pairs=[(0, 2)], seed=0).adapt(5 + noise(seed=2)), 5 + noise()
    held, partner = X.copy(), (2, 0)[side]
    held[:, :, partner] = model.get_layer("scaling").centre.numpy()[partner]
    np.testing.assert_allclose(model.design.maps(X, side), model.design.maps(held)[:, :, 3:], atol=1e-4)


@pytest.mark.parametrize("design", ["default", "paper"])
def test_it_is_an_ordinary_keras_model(design, tmp_path):
    X, y = noise(200), np.arange(200) % 2
    X[:, :, 1] += 2 * y[:, None]
    X = 1000 + 50 * X
    model = ki.InCNN((10, 3), 2, **DESIGNS[design], seed=0).adapt(X)
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    dataset = tf.data.Dataset.from_tensor_slices((X, y)).batch(20)
    model.fit(dataset, epochs=4, class_weight={0: 1, 1: 2}, shuffle=False, verbose=0)
    assert np.mean(np.argmax(model(X), axis=1) == y) > 0.9
    lines = []
    model.summary(print_fn=lambda text, **_: lines.append(text))
    assert "features" in "".join(lines)
    model.save(tmp_path / "m.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "m.keras")(X), model(X))


@pytest.mark.parametrize("design", [{}, PAPER], ids=["default", "paper"])
def test_adapt_names_what_is_wrong_with_its_samples(design):
    model, X = ki.InCNN((10, 3), 2, **design), noise()
    tables = [pd.DataFrame(x, columns=list("abc")) for x in X]
    for wrong, message in [
        (X.transpose(0, 2, 1), "axis order"),
        (tf.data.Dataset.from_tensor_slices(X).batch(2), "one large batch"),
        *[(pd.Series([X[0], X[1, :6]]), "different lengths, from 6 to 10")] * (not model.takes_gaps),
        ([tables[0], tables[1][list("cb")]], "differ in the columns"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            model.adapt(wrong)
    for right in (tables, [tables[0], *(table[list("cba")] for table in tables[1:])], pd.Series(list(X))):
        centre = model.adapt(right).get_layer("scaling").centre
        np.testing.assert_allclose(centre, X.mean(axis=(0, 1)), atol=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"input_shape": (10,)}, r"\(time, variables\)"),
        ({"num_classes": 1}, "at least 2"),
        ({"input_shape": (8, 3), "kernel_sizes": (5, 3, 3)}, "span 9 steps, but a sample has 8"),
        ({"filters": (3, 5), "kernel_sizes": (3,)}, "one entry for each"),
        ({"input_shape": (10, 200)}, "19900 pairs"),
        ({"input_shape": 10}, r"\(time, variables\)"),
        ({"input_shape": (3, 5000), "pairs": ()}, "5,000 variables.*axis order"),
        ({"input_shape": (10**6, 1)}, "1,000,000 steps.*sliding_windows"),
        ({"input_shape": (40_000, 60)}, "2,000,000 values"),
        ({"bank_sizes": (2, 8), "filters": (3,)}, "default network only"),
        ({"bank_sizes": (2, 7)}, "even"),
        ({"bank_sizes": (0, 8)}, "at least 1"),
        *(
            ({"pairs": pairs}, "two different positions")
            for pairs in ([(0, 3)], (0, 1), [(0.2, 0.7)], ["ab"])
        ),
        ({"pooling": "median"}, "pooling"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ki.InCNN(**{"input_shape": (10, 3), "num_classes": 2} | arguments)


@pytest.mark.parametrize(("module", "name"), [(network, "Network"), (headed, "HeadedNetwork")])
def test_a_first_instance_leaves_its_class_alone_so_threads_may_race_to_make_it(module, name):
    with mock.patch.dict(keras.saving.get_custom_objects()):  # Or later tests would load the fresh class.
        fresh = runpy.run_path(module.__file__)[name]
    bases, series = fresh.__bases__, keras.Input((2, 1))
    super(fresh, fresh.__new__(fresh)).__init__(series, series)
    assert fresh.__bases__ == bases
