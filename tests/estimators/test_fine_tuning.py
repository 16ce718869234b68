import numpy as np
import pytest

import keras_incnn as ki
from tests.classifiers import KINDS, NAMES, fitted, levels, unfitted, windows
from tests.storage.format_files import ROOT

X, CODES = levels(seed=2)
NEW = np.where(CODES == 2, "high", "low")


def third_variable(seed, samples=600):
    X = np.random.default_rng(seed).standard_normal((samples, 8, 3))
    return X, X[:, :, 2].mean(axis=1) > 0


def body(clf):
    """The trained weights below the last layer."""
    layers = [layer for layer in clf.model_.layers if layer.name != "logits"]
    return np.concatenate([np.ravel(weight.value) for layer in layers for weight in layer.trainable_weights])


@pytest.mark.parametrize("kind", ["mtex", "paper", "format 1"])
def test_frozen_weights_are_bit_identical(kind):
    source = fitted("mtex")
    if kind == "paper":
        source = unfitted("incnn", filters=(4,), epochs=(5, 0), pairs=()).fit(windows())
    elif kind == "format 1":
        source = ki.load(ROOT / "format_1" / "incnn.keras")
    series, codes = levels(steps=source.input_shape_[0], seed=2)
    tuned = source.fine_tune(series, codes == 2, epochs=0)
    np.testing.assert_array_equal(body(tuned), body(source))
    assert tuned.score(levels(steps=source.input_shape_[0], seed=3)[0], codes == 2) > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_new_classes_in_new_units_are_learnt(kind):
    tuned = fitted(kind).fine_tune(X, NEW, epochs=0)
    assert (tuned.classes_.tolist(), tuned.variable_names_) == (["high", "low"], NAMES)
    assert tuned.score(levels(seed=3)[0], NEW) > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_unfreezing_leaves_the_source_alone_and_gives_a_whole_classifier(kind, tmp_path):
    before = fitted(kind).predict_proba(windows())
    tuned = fitted(kind).fine_tune(X, NEW, epochs=3)
    np.testing.assert_array_equal(fitted(kind).predict_proba(windows()), before)
    assert next(iter(tuned.importances().scores)) == NAMES[:1]
    tuned.save(tmp_path / "tuned.keras")
    assert ki.load(tmp_path / "tuned.keras").score(levels(seed=3)[0], NEW) > 0.9


def test_an_incnn_learns_from_a_variable_that_its_first_task_ignored():
    tuned = fitted("incnn").fine_tune(*third_variable(0, 100), epochs=0)
    assert tuned.score(*third_variable(1)) > 0.85


def test_unfreezing_learns_what_the_frozen_features_miss():
    frozen, unfrozen = (fitted("mtex").fine_tune(*third_variable(0), epochs=epochs) for epochs in (0, 30))
    assert not np.array_equal(body(unfrozen), body(frozen))
    assert unfrozen.score(*third_variable(1)) > frozen.score(*third_variable(1))


def test_another_shape_is_refused():
    with pytest.raises(ValueError, match="8 steps and 3 variables"):
        fitted("mtex").fine_tune(X[:, :5], NEW)
