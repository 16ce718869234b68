"""The SavedModel, in this process and in one that cannot import the package."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import keras_incnn as ki
from keras_incnn.estimators import export
from tests.classifiers import CASES, KINDS, NAMES, fitted, windows

UNSEEN = np.asarray(windows(7, seed=1))
COMMAND = "run --tag_set serve --signature_def serving_default --inputs series={}.npy --outdir {} --dir {}"

WITHOUT_THE_PACKAGE = f"""
import sys
sys.modules["keras_incnn"] = None
import numpy as np, tensorflow as tf
X = tf.constant(np.load("seven.npy"))
for folder in sys.argv[1:]:
    model = tf.saved_model.load(folder)
    answers = [model.signatures[name](X)["probabilities"] for name in ("serving_default", "explain")]
    np.save(folder + ".npy", answers)

from tensorflow.python.tools import saved_model_cli
sys.argv[1:] = {COMMAND.format("one", "one", "incnn-network").split()}
saved_model_cli.main()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    for case in CASES:
        fitted(*case).export(folder / "-".join(case))
    np.save(folder / "seven.npy", UNSEEN)
    np.save(folder / "one.npy", UNSEEN[:1])
    return folder


@pytest.fixture(scope="module")
def models(folder):
    return {case: tf.saved_model.load(folder / "-".join(case)) for case in CASES}


def call(model, signature, X):
    outputs = model.signatures[signature](series=tf.constant(X, tf.float32))
    return {name: decoded(tensor) for name, tensor in outputs.items()}


def decoded(tensor):
    return np.char.decode(np.asarray(tensor, bytes), "utf-8") if tensor.dtype == tf.string else tensor.numpy()


def test_it_runs_without_the_package(folder):
    names = ["-".join(case) for case in CASES]
    subprocess.run([sys.executable, "-c", WITHOUT_THE_PACKAGE, *names], cwd=folder, check=True)
    for name, case in zip(names, CASES, strict=True):
        for probabilities in np.load(folder / f"{name}.npy"):
            np.testing.assert_allclose(probabilities, fitted(*case).predict_proba(UNSEEN), atol=1e-4)
    expected = fitted("incnn").predict_proba(UNSEEN[:1])
    np.testing.assert_allclose(np.load(folder / "one" / "probabilities.npy"), expected, atol=1e-4)


def test_it_runs_under_saved_model_cli(folder):
    program = Path(sys.executable).with_name("saved_model_cli")
    subprocess.run(
        [program, *COMMAND.format("seven", "seven", "incnn-forest").split()], cwd=folder, check=True
    )
    expected = fitted("incnn", "forest").predict_proba(UNSEEN)
    np.testing.assert_allclose(np.load(folder / "seven" / "probabilities.npy"), expected, atol=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_a_sample_that_cannot_be_answered_gets_no_answer_and_spoils_no_other(models, case):
    X = UNSEEN.copy()
    X[1, 0, 2], X[4, 7, 1] = np.nan, -np.inf
    if fitted(*case).model_.takes_gaps:
        X[1], X[2, 0, 2], X[3, :, 1] = np.nan, np.nan, np.nan
    good = [0, 2, 3, 5, 6]
    for signature in ("serving_default", "explain"):
        outputs = call(models[case], signature, X)
        assert outputs["label"][[1, 4]].tolist() == ["", ""]
        assert outputs["label"][good].tolist() == fitted(*case).predict(X[good]).tolist()
        for numbers in (array for array in outputs.values() if array.dtype.kind == "f"):
            assert np.isnan(numbers[[1, 4]]).all()
            assert np.isfinite(numbers[good]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_any_batch_size(models, kind):
    model, many = models[kind, "network"], np.asarray(windows(4100, seed=2))
    served = call(model, "serving_default", many)
    assert set(served) == {"probabilities", "label", "unfamiliar", "unfamiliar_names"}
    np.testing.assert_allclose(served["probabilities"], fitted(kind).predict_proba(many), atol=1e-4)
    assert call(model, "serving_default", many[:0])["probabilities"].shape == (0, 3)


@pytest.mark.parametrize("head", ["network", "logistic"])
def test_explain_gives_incnns_contributions_with_their_names(models, head):
    served = call(models["incnn", head], "explain", UNSEEN)
    expected = ki.explainers.Contributions(fitted("incnn", head)).explain(UNSEEN)
    np.testing.assert_allclose(served["term_map"], expected.term_map, atol=1e-4)
    np.testing.assert_allclose(
        served["contributions"].sum(axis=1) + served["baseline"], served["logit"], atol=1e-4
    )
    assert served["terms"][6].tolist() == [" × ".join(term) for term in expected.terms]
    assert served["classes"][6].tolist() == fitted("incnn").classes_.tolist()


@pytest.mark.parametrize("case", CASES[2:])
def test_explain_gives_both_maps_and_says_whose_they_are(models, case):
    served, expected = (
        call(models[case], "explain", UNSEEN),
        ki.explainers.LayerCAM(fitted(*case)).explain(UNSEEN),
    )
    np.testing.assert_allclose(served["variable_map"], expected.variable_map, atol=1e-4)
    np.testing.assert_allclose(served["time_map"], expected.time_map, atol=1e-4)
    assert served["variable_names"][0].tolist() == list(NAMES)
    assert ("not the forest head" in served["note"][0]) == (case[1] == "forest")


def test_metadata_says_how_to_cut_the_input(models):
    metadata = {k: decoded(v).tolist() for k, v in models[CASES[0]].signatures["metadata"]().items()}
    assert (metadata["window"], metadata["step"], metadata["variable_names"]) == (8, 3, list(NAMES))


@pytest.mark.parametrize(
    ("classes", "served", "none"),
    [
        ([-1, 20], [-1, 20], -2),
        ([False, True], [0, 1], -1),
        (["", "?"], ["", "?"], "??"),
        ([1.0, 2.0], [1, 2], np.nan),
    ],
)
def test_the_label_of_no_answer_is_never_a_class(classes, served, none):
    labels, no_label = export._labels(np.array(classes))
    np.testing.assert_equal((labels.tolist(), no_label), (served, none))


def test_it_replaces_an_earlier_export_and_nothing_else(tmp_path, monkeypatch):
    clf = fitted("mtex")
    (old := tmp_path / "model" / "saved_model.pb").parent.mkdir()
    old.write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(tf.saved_model, "save", lambda *arguments: None)
        with pytest.raises(FileNotFoundError):
            clf.export(old.parent)
    assert old.read_text() == "old"
    clf.export(old.parent)
    assert tf.saved_model.contains_saved_model(old.parent)
    assert list(tmp_path.iterdir()) == [old.parent]
    (notes := old.with_name("notes.txt")).write_text("mine")
    for taken in (old.parent, notes, tmp_path):
        with pytest.raises(FileExistsError, match="holds more than an export"):
            clf.export(taken)
    assert notes.read_text() == "mine"
    monkeypatch.chdir(old.parent / "assets")
    with pytest.raises(ValueError, match="cannot be the current one"):
        clf.export(".")


@pytest.mark.parametrize("signature", ["serving_default", "explain"])
def test_unfamiliar_variables_are_part_of_the_answer(models, signature):
    X, clf = UNSEEN[:3].copy(), fitted("mtex")
    X[1, :, 0] += 400
    X[2, :, 1:] = 0
    outputs = call(models["mtex", "network"], signature, X)
    assert outputs["unfamiliar_names"].tolist() == ["", NAMES[0], f"{NAMES[1]}, {NAMES[2]}"]
    np.testing.assert_array_equal(outputs["unfamiliar"], clf.unfamiliar(X))
    np.testing.assert_allclose(outputs["probabilities"], clf.predict_proba(X), atol=1e-4)
