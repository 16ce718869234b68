"""The file format, and classifiers in it."""

import datetime
import io
import json
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from sklearn.svm import SVC

import keras_incnn as ki
from keras_incnn import storage
from keras_incnn.targets import Target
from tests.classifiers import CASES, Linear, fitted, levels, unfitted, windows

UNSEEN = np.asarray(windows(9, seed=1))
MANIFEST = "keras_incnn/manifest.json"


def _parts(value):
    return vars(value) if isinstance(value, Target) else value


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    fitted("mtex").save(path := tmp_path_factory.mktemp("storage") / "model.keras")
    return path.read_bytes()


@pytest.fixture(scope="module")
def lasts():
    vae = ki.TimeSeriesVAE((8, 3), seed=0)
    vae.set_weights([np.random.default_rng(0).normal(0, 0.1, weight.shape) for weight in vae.weights])
    vae.scaling.adapt(windows())
    return ki.explainers.LASTS(fitted("mtex"), vae=vae, max_queries=200, random_state=0).fit(windows())


def rewritten(content, path, changes):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, changes.get(name, lambda same: same)(old.read(name)))
    return path


@pytest.mark.parametrize(("kind", "head"), CASES)
def test_a_loaded_classifier_predicts_and_explains_as_before(kind, head, tmp_path):
    clf = fitted(kind, head)
    clf.save(path := tmp_path / "m.keras")
    assert list(tmp_path.iterdir()) == [path]
    loaded = ki.load(path)
    assert (type(loaded), type(loaded.model_)) == (type(clf), type(clf.model_))
    assert loaded.get_params() == clf.get_params()
    for name in {name for name in vars(clf) if name.endswith("_")} - {"model_", "head_"}:
        np.testing.assert_equal(*(_parts(getattr(each, name)) for each in (loaded, clf)), name)
    np.testing.assert_array_equal(loaded.predict_proba(UNSEEN), clf.predict_proba(UNSEEN))
    np.testing.assert_array_equal(loaded.model_(UNSEEN), clf.model_(UNSEEN))
    np.testing.assert_allclose(keras.saving.load_model(path)(UNSEEN), clf.predict_proba(UNSEEN), atol=1e-5)
    assert loaded.importances().scores == clf.importances().scores
    if (kind, head) == ("incnn", "forest"):
        assert loaded.importances("mdi").scores == clf.importances("mdi").scores
    elif (kind, head) == ("incnn", "network"):
        before, after = (ki.explainers.Contributions(each).explain(UNSEEN) for each in (clf, loaded))
        np.testing.assert_array_equal(after.term_map, before.term_map)


@pytest.mark.parametrize(("kind", "head"), CASES)
def test_weights_load_from_h5_as_in_any_keras_model(kind, head, tmp_path):
    fitted(kind, head).save(tmp_path / "m.keras")
    model = keras.saving.load_model(tmp_path / "m.keras")
    model.save_weights(tmp_path / "m.weights.h5")
    blank = type(model).from_config(model.get_config())
    blank.load_weights(tmp_path / "m.weights.h5")
    np.testing.assert_array_equal(blank(UNSEEN), model(UNSEEN))


@pytest.mark.parametrize(
    "value",
    [
        np.array(["01A", "ü\n"]),
        np.array(["01A", "a"], dtype=object),
        np.array([True, False]),
        np.array([2**63 + 1], dtype="uint64"),
        np.array(["2020-01-01"], dtype="datetime64[D]"),
        {("a", 1): [None, 1.5, float("inf"), (2, (3,))], "tuple": {"array": "0.npy"}},
    ],
)
def test_values_keep_their_types(value):
    restored = storage.loads(storage.dumps(storage.Saved("any", fitted("linear").model_, {"value": value})))
    assert repr(restored.state["value"]) == repr(value)


@pytest.mark.parametrize(("kind", "head"), CASES[2:])
def test_global_keras_settings_change_neither_a_fit_nor_a_stored_model(kind, head, tmp_path):
    expected = fitted(kind, head)
    expected.save(tmp_path / "m.keras")
    keras.config.set_dtype_policy("mixed_float16")
    keras.config.set_image_data_format("channels_first")
    try:
        for clf in (ki.load(tmp_path / "m.keras"), unfitted(kind, head=head).fit(windows())):
            np.testing.assert_array_equal(clf.transform(UNSEEN), expected.transform(UNSEEN))
            np.testing.assert_array_equal(clf.predict_proba(UNSEEN), expected.predict_proba(UNSEEN))
        assert keras.config.dtype_policy().name == "mixed_float16"
    finally:
        keras.config.set_dtype_policy("float32")
        keras.config.set_image_data_format("channels_last")


def test_a_file_does_not_grow_with_the_training_data(tmp_path):
    ki.InCNNClassifier(pairs=(), random_state=0).fit(windows(600)).save(tmp_path / "large.keras")
    fitted("incnn").save(tmp_path / "small.keras")
    assert (tmp_path / "large.keras").stat().st_size < (tmp_path / "small.keras").stat().st_size + 200


def test_lasts_is_saved_inside_a_classifier_or_alone(lasts, tmp_path):
    fitted("mtex").save(tmp_path / "both.keras", lasts=lasts)
    ki.load(tmp_path / "both.keras").save(tmp_path / "again.keras")
    lasts.save(tmp_path / "alone.keras")
    inside = ki.load(tmp_path / "again.keras")
    assert inside.lasts_.black_box is inside
    expected = lasts.explain(UNSEEN[0])
    assert expected.counterfactual is not None
    for explainer in (inside.lasts_, ki.load(tmp_path / "alone.keras", black_box=fitted("mtex"))):
        np.testing.assert_array_equal(explainer.explain(UNSEEN[0]).counterfactual, expected.counterfactual)
    assert fitted("mtex").lasts_ is None
    with pytest.raises(ValueError, match="Pass one as `black_box=`"):
        ki.load(tmp_path / "alone.keras")
    with pytest.raises(ValueError, match=r"fitted to series of shape \(8, 3\), not \(4, 3\)"):
        Linear().fit(*levels(steps=4)).save(tmp_path / "other.keras", lasts=lasts)


def test_what_cannot_be_stored_is_refused_before_anything_is_written(tmp_path):
    X, codes = levels()
    foreign = Linear(SVC()).fit(X, codes)
    for write in (foreign.save, foreign.export):
        with pytest.raises(ValueError, match="SVC cannot be stored without pickle"):
            write(tmp_path / "m.keras")
    with pytest.raises(ValueError, match=r"datetime.date.* cannot be stored"):
        Linear().fit(X, [datetime.date(2020, 1, 1 + code) for code in codes]).save(tmp_path / "m.keras")
    with pytest.raises(ValueError, match=r"must end in \.keras"):
        fitted("linear").save(tmp_path / "m.h5")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_whole(failure, content, tmp_path, monkeypatch):
    def fail(descriptor):
        raise failure

    (path := tmp_path / "m.keras").write_bytes(content)
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(type(failure)):
        fitted("linear").save(path)
    assert path.read_bytes() == content
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_cut_or_changed_anywhere_is_refused_or_unharmed(content, tmp_path):
    path, expected = tmp_path / "m.keras", fitted("mtex").model_(UNSEEN)
    rng = np.random.default_rng(0)
    for place in [0, *rng.integers(len(content), size=12), *len(content) - rng.integers(1, 600, size=20)]:
        path.write_bytes(content[:place])
        with pytest.raises(storage.ModelFileError, match=r"m\.keras"):
            ki.load(path)
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :])
        try:
            loaded = ki.load(path)
        except storage.ModelFileError:
            continue
        np.testing.assert_array_equal(loaded.model_(UNSEEN), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 3}, "format 3, and this release reads up to format 2"), ({"kind": "x"}, "unknown kind 'x'")],
)
def test_a_newer_file_says_so(change, message, content, tmp_path):
    path = rewritten(
        content, tmp_path / "m.keras", {MANIFEST: lambda old: json.dumps(json.loads(old) | change)}
    )
    with pytest.raises(storage.ModelFileError, match=message):
        ki.load(path)


def test_a_foreign_file_says_so(tmp_path):
    fitted("mtex").model_.save(tmp_path / "plain.keras")
    for path, message in {
        tmp_path / "plain.keras": r"not saved by keras-incnn.*load_model",
        Path(__file__): "not a model file",
        tmp_path: "is a folder",
    }.items():
        with pytest.raises(storage.ModelFileError, match=message):
            ki.load(path)


def test_a_lambda_is_refused_even_where_keras_was_told_to_allow_it(content, tmp_path, monkeypatch):
    model = keras.Sequential([keras.Input((8, 3)), keras.layers.Lambda(lambda x: x)])
    config = json.dumps(keras.saving.serialize_keras_object(model))
    path = rewritten(content, tmp_path / "m.keras", {"config.json": lambda old: config})
    monkeypatch.setattr(keras.saving, "load_model", pytest.fail)
    with pytest.raises(storage.ModelFileError, match=r"Lambda.*may run code"):
        ki.load(path)
    with pytest.raises(ValueError, match="cannot be stored safely"):
        storage.write(path, storage.Saved("any", model, {}))


@pytest.mark.parametrize(
    "change",
    [
        {"compile_config": {"loss": {"class_name": "__lambda__", "config": {}}}},
        {"class_name": "DTypePolicy", "registered_name": "other>Layer"},
    ],
)
def test_no_corner_of_a_config_may_name_foreign_code(change, tmp_path, monkeypatch):
    def changed(old):
        config = json.loads(old)
        config["config"]["network"] |= change
        return json.dumps(config)

    fitted("incnn", "forest").save(path := tmp_path / "m.keras")
    rewritten(path.read_bytes(), path, {"config.json": changed})
    monkeypatch.setattr(keras.saving, "load_model", lambda *_, **__: pytest.fail("It reached Keras."))
    with pytest.raises(storage.ModelFileError, match="may run code"):
        ki.load(path)


def test_a_network_that_the_user_compiled_is_still_stored(tmp_path):
    fitted("incnn", "forest").save(path := tmp_path / "m.keras")
    clf = ki.load(path)
    clf.model_.compile("adam", "sparse_categorical_crossentropy")
    clf.save(path)
    np.testing.assert_array_equal(ki.load(path).predict_proba(UNSEEN), clf.predict_proba(UNSEEN))


def test_another_models_lasts_is_stored_as_the_classifiers_or_refused(lasts, tmp_path):
    def other(names):
        explainer = ki.explainers.LASTS(
            lambda X: X[:, 0, 0] > 130, vae=lasts.vae_, max_queries=200, class_names=["low", "high"]
        )
        return explainer.fit(UNSEEN, names)

    clf = fitted("mtex")
    clf.save(path := tmp_path / "m.keras", lasts=other(None))
    with pytest.raises(ValueError, match="order"):
        clf.save(path, lasts=other(clf.variable_names_[::-1]))
    stored = ki.load(path).lasts_
    assert stored.variable_names_ == clf.variable_names_
    assert stored.explain(UNSEEN[2]).label == clf.predict(UNSEEN)[2]


def test_a_pickled_array_is_refused(content, tmp_path):
    np.save(pickled := io.BytesIO(), np.array([{}]), allow_pickle=True)
    path = rewritten(content, tmp_path / "m.keras", {"keras_incnn/0.npy": lambda old: pickled.getvalue()})
    with pytest.raises(storage.ModelFileError, match="allow_pickle=False"):
        ki.load(path)
