import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import keras_incnn as ki
from keras_incnn.explainers import GradCAM, LayerCAM, cam_adapter
from tests.classifiers import LABELS, NAMES, fitted, windows
from tests.maps.networks import SHAPE, X, body, functional, output

TARGETS = np.arange(len(X)) % 3


@pytest.fixture(scope="module")
def flat():
    return functional(*body(), output())


@pytest.fixture(scope="module")
def expected(flat):
    return LayerCAM(flat).explain(X, TARGETS)


def assert_same_maps(found, expected):
    assert not expected.empty.all()
    np.testing.assert_allclose(found.variable_map, expected.variable_map, atol=1e-4)
    np.testing.assert_allclose(found.time_map, expected.time_map, atol=1e-4)


@pytest.mark.parametrize(
    ("ours", "library"), [(LayerCAM, cam_adapter.Layercam), (GradCAM, cam_adapter.Gradcam)]
)
def test_cells_equal_those_of_a_plain_library_call(flat, ours, library):
    cells = ours(flat).cells(X, TARGETS)
    assert set(cells) == {"apart", "joint"}
    for layer, found in cells.items():
        plain = library(flat)(
            lambda logits: tf.gather(logits, TARGETS, batch_dims=1),
            X,
            penultimate_layer=layer,
            seek_penultimate_conv_layer=False,
            expand_cam=False,
            normalize_cam=False,
        )
        assert np.any(plain)
        np.testing.assert_allclose(found, plain, atol=1e-5)


def test_gradcam_is_the_papers_equation():
    convolution, dense = layers.Conv2D(4, (3, 1), activation="relu", name="maps"), output()
    model = functional(convolution, layers.Flatten(), dense, shape=(*SHAPE, 1))
    weights = dense.kernel.numpy()[:, 1].reshape(-1, 4).mean(axis=0)
    literal = np.maximum(np.asarray(convolution(X[..., None])) @ weights, 0)
    np.testing.assert_allclose(GradCAM(model).cells(X[..., None], 1)["maps"], literal, atol=1e-6)


def reloaded(path):
    keras.Sequential([keras.Input(SHAPE), *body(), output(3, "softmax")]).save(path / "model.keras")
    return keras.saving.load_model(path / "model.keras")


FORMS = {
    "reloaded Sequential": reloaded,
    "nested": lambda _: functional(functional(keras.Sequential(body())), output(3, "softmax")),
    "Softmax layer": lambda _: functional(*body(), output(), layers.Softmax()),
    "softmax operation": lambda _: functional(*body(), output(), keras.ops.softmax),
    "layers after the softmax": lambda _: functional(*body(), output(3, "softmax"), layers.Activation(None)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_model_gives_the_same_maps(form, expected, tmp_path):
    found = LayerCAM(FORMS[form](tmp_path)).explain(X, TARGETS)
    assert_same_maps(found, expected)
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=1e-5)


def test_a_saturated_softmax_changes_nothing(expected):
    model = functional(*body(), last := output(3, "softmax"))
    last.kernel.assign(1000 * last.kernel)
    assert_same_maps(LayerCAM(model).explain(X, TARGETS), expected)


def test_one_sigmoid_output_is_two_classes():
    model = functional(*body(), output(1, "sigmoid"), layers.Flatten())
    explainer = LayerCAM(model, class_names=["no", "yes"])
    no, yes = (explainer.explain(X, target) for target in ("no", "yes"))
    np.testing.assert_allclose(yes.probabilities[:, 1:], model(X), atol=1e-6)
    assert not np.allclose(no.variable_map, yes.variable_map, atol=0.1)


def test_a_model_that_mixes_variables_at_once_has_only_a_time_map_at_any_length():
    chain = layers.Conv1D(4, 3), layers.ReLU(name="active"), layers.GlobalAveragePooling1D(), output()
    explainer = LayerCAM(functional(*chain, shape=(None, 3)))
    for steps in (24, 9):
        maps = explainer.explain(X[:, :steps])
        assert (maps.variable_map, maps.time_map.shape) == (None, (len(X), steps))
    assert list(explainer.cells(X[:, :9])) == ["active"]


def test_an_all_zero_map_is_finite_and_marked(flat):
    maps = LayerCAM(flat).explain(np.stack([X[0], 0 * X[0]]))
    assert maps.empty.tolist() == [False, True]
    assert (maps.variable_map[0].max(), maps.variable_map[1].max(), maps.time_map[1].max()) == (1, 0, 0)
    assert "(empty)" in repr(maps)


def test_many_series_go_in_batches_that_change_nothing(flat, expected):
    explainer, many = LayerCAM(flat), np.tile(X, (1700, 1, 1))
    maps = explainer.explain(many, np.tile(TARGETS, 1700))
    batches = [len(batch) for batch, _ in explainer._adapter(SHAPE).cells(many, np.zeros(len(many), int))]
    assert len(batches) > 2
    np.testing.assert_allclose(maps.variable_map, np.tile(expected.variable_map, (1700, 1, 1)), atol=1e-4)


@pytest.mark.parametrize("method", [LayerCAM, GradCAM])
@pytest.mark.parametrize(
    "make",
    [
        lambda: ki.MTEXCNN(SHAPE, 3, seed=0),
        lambda: ki.InCNN(SHAPE, 3, seed=0),
        lambda: ki.InCNN(SHAPE, 3, seed=0, bank_sizes=(4, 8)),
        lambda: ki.InCNN(SHAPE, 3, filters=(3, 5, 7), seed=0),
    ],
    ids=["mtex", "bank", "format 1", "stack"],
)
def test_the_exported_arithmetic_equals_the_librarys(method, make):
    explainer = method(make())
    maps, in_graph = explainer.explain(X, TARGETS), explainer.in_graph(tf.constant(X), TARGETS)
    assert not maps.empty.all()
    assert len(in_graph) == 2 + bool(maps.terms)
    for name, tensor in in_graph.items():
        np.testing.assert_allclose(tensor, getattr(maps, name), atol=1e-4)


@pytest.mark.parametrize("design", [{}, {"filters": (3, 5)}], ids=["bank", "stack"])
def test_the_one_term_in_use_gets_the_map_and_its_variables_share_it(design):
    model = ki.InCNN(SHAPE, 2, seed=0, **design)
    used = np.repeat([term == (0, 2) for term in model.terms], model.design.widths)
    model.last_layer().kernel.assign(np.outer(used, [0.0, 1.0]))
    maps = LayerCAM(model, variable_names=list("abc")).explain(X, target=1)
    assert [term for term, lit in zip(maps.terms, maps.term_map.any(axis=(0, 1)), strict=True) if lit] == [
        ("a", "c")
    ]
    np.testing.assert_allclose(maps.variable_map, maps.time_map[:, :, None] * [1, 0, 1], atol=1e-5)


def test_a_classifier_lends_its_labels_names_and_units():
    clf, data = fitted("mtex"), windows(seed=1)
    maps = LayerCAM(clf).explain(data)
    assert (maps.variable_names, maps.note) == (NAMES, "")
    np.testing.assert_array_equal(maps.target, clf.predict(data))
    np.testing.assert_array_equal(maps.series, data.X[:])
    np.testing.assert_allclose(maps.probabilities, clf.predict_proba(data), atol=1e-5)
    assert set(LayerCAM(clf).explain(data, LABELS[0]).target) == {"01A"}


def test_windows_lend_their_names_to_a_keras_model(flat):
    named = ki.data.sliding_windows(list(X), None, window=SHAPE[0], variable_names=NAMES)
    assert LayerCAM(flat).explain(named).variable_names == NAMES


def test_maps_beside_a_forest_say_whose_they_are():
    clf, data = fitted("mtex", "forest"), windows(seed=1)
    maps = LayerCAM(clf).explain(data)
    assert "not the forest head" in repr(maps)
    np.testing.assert_allclose(maps.probabilities, clf.predict_proba(data))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda flat: LayerCAM(ki.MTEXClassifier()), "not fitted"),
        (lambda flat: LayerCAM(print), "Keras model"),
        (lambda flat: LayerCAM(keras.Sequential(body())), "keras.Input"),
        (lambda flat: LayerCAM(flat, time_layer="missing"), "no layer named 'missing'.*'joint'"),
        (lambda flat: LayerCAM(flat, variable_layer="joint"), "mixes them"),
        (lambda flat: LayerCAM(flat, class_names=["a"]), "3 classes"),
        (lambda flat: LayerCAM(flat).explain(X, target=3), "not one of the classes"),
        (lambda flat: LayerCAM(flat).explain(X, target=[0, 1]), "one for each of the 6"),
        (lambda flat: LayerCAM(flat).explain(X.swapaxes(1, 2)), "axis order"),
        (lambda flat: LayerCAM(flat).explain(X * np.nan), "sample 0, step 0"),
        (lambda flat: LayerCAM(functional(layers.Flatten(), output())), "no convolution"),
        (lambda flat: LayerCAM(functional(flat, layers.Lambda(tf.nn.softmax))), "need logits"),
        (
            lambda flat: LayerCAM(
                functional(
                    layers.Permute((2, 1), name="swap"), layers.Conv1D(2, 1, name="c"), layers.Flatten()
                ),
                time_layer="c",
            ),
            "by the layer 'swap'",
        ),
    ],
)
def test_errors_name_the_cause(flat, attempt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attempt(flat)
