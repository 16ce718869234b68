"""Arrays, labels, weights and streams, as `fit` and `predict` meet them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_incnn as ki
from keras_incnn import storage
from tests.classifiers import KINDS, LABELS, NAMES, Linear, fitted, levels, unfitted, windows

X, CODES = levels()


@pytest.mark.parametrize("kind", KINDS)
def test_windows_bring_labels_names_window_and_step(kind):
    clf, unseen = fitted(kind), windows(seed=1)
    assert (clf.variable_names_, clf.window_, clf.step_) == (NAMES, 8, 3)
    assert clf.classes_.tolist() == ["01A", "Walking ", "walking"]
    assert np.mean(clf.predict(unseen) == unseen.y) > 0.9
    np.testing.assert_allclose(clf.predict_proba(unseen).sum(axis=1), 1, rtol=1e-12)


@pytest.mark.parametrize(
    "y",
    [
        np.array([10, 20, 30])[CODES].tolist(),
        CODES == 0,
        np.array([-1.0, 0.0, 7.0])[CODES],
        np.array([2**40, 5, -3])[CODES].astype(object),
        pd.Series(LABELS[CODES], index=np.arange(60)[::-1]),
        pd.Categorical(LABELS[CODES], categories=["unused", *LABELS[::-1]]),
        LABELS.astype(np.dtypes.StringDType())[CODES],
        pd.Series(CODES, dtype="Int64"),
    ],
    ids=["list", "booleans", "whole floats", "objects", "series", "categorical", "StringDType", "nullable"],
)
def test_labels_come_back_as_given_even_from_a_file(y, tmp_path):
    Linear().fit(X, y).save(tmp_path / "m.keras")
    clf = Linear._from_saved(storage.read(tmp_path / "m.keras"))
    predicted, given = clf.predict(X).tolist(), np.asarray(y).tolist()
    assert predicted == given
    assert list(map(type, predicted)) == list(map(type, given))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["a"] * 60}, "one class only, 'a'"),
        ({"y": CODES[:59]}, "each of the 60 samples"),
        ({"y": np.eye(3)[CODES]}, "argmax"),
        ({"y": np.where(np.arange(60) == 4, np.nan, CODES)}, "missing .* at sample 4"),
        ({"y": [1, "1"] * 30}, "mixes text"),
        ({"y": np.linspace(0, 1, 60)}, "continuous"),
        ({"groups": [0, 1]}, "`groups` must hold one value"),
        ({"groups": [None, *range(59)]}, "`groups` is missing at sample 0"),
        ({"sample_weight": -np.ones(60)}, "not negative"),
        ({"variable_names": ["a", "b"]}, "2 names"),
    ],
)
def test_bad_input_to_fit_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        ki.InCNNClassifier().fit(**{"X": X, "y": CODES} | arguments)


@pytest.mark.parametrize("estimator", [ki.MTEXClassifier(), ki.InCNNClassifier(filters=(3,))])
def test_a_design_without_gaps_refuses_them_by_name(estimator):
    with pytest.raises(ValueError, match=r"different lengths, from 3 to 6.*default InCNN"):
        estimator.fit([np.zeros((n, 3)) for n in (4, 3, 6)], [0, 1, 0])
    with pytest.raises(ValueError, match=r"NaN.*default InCNN"):
        estimator.fit(np.where(X > 2, np.nan, X), CODES)


def test_a_sample_with_nothing_at_all_gets_no_answer():
    clf, holed = fitted("incnn"), np.array(windows(seed=1)[:3])
    holed[0, :, :2] = holed[1, 2:] = np.nan
    assert np.isfinite(clf.predict_proba(holed)).all()
    holed[2] = np.nan
    for call in (clf.predict, clf.predict_proba, ki.explainers.Contributions(clf).explain):
        with pytest.raises(ValueError, match="Sample 2 of X holds only NaN"):
            call(holed)


@pytest.mark.parametrize(("kind", "value"), [("mtex", np.nan), ("mtex", np.inf), ("incnn", np.inf)])
def test_a_value_that_is_not_finite_is_located(kind, value):
    broken = X.copy()
    broken[5, 2, 1] = value
    for call in (fitted(kind).predict, lambda X: unfitted(kind).fit(X, CODES, variable_names=NAMES)):
        with pytest.raises(ValueError, match=r"sample 5, step 2, variable '\$x_1\$'"):
            call(broken)


@pytest.mark.parametrize("kind", KINDS)
def test_swapped_axes_are_named(kind):
    with pytest.raises(ValueError, match=r"axis order \(samples, time, variables\).*swapped"):
        fitted(kind).predict(X.transpose(0, 2, 1))


def test_an_overflow_is_no_prediction():
    with pytest.raises(ValueError, match=r"Sample 1 .* overflows"):
        Linear().fit(X / 100, CODES).predict(np.stack([X[0], np.full((8, 3), 3e38)]))


@pytest.mark.parametrize("kind", KINDS)
def test_units_change_nothing(kind):
    # Powers of two scale exactly, so the two fits must agree, not merely resemble each other.
    scaled = np.asarray(windows()) * np.float32([2**20, 2**-10, 1])
    clf = unfitted(kind).fit(scaled, windows().y, windows().groups)
    np.testing.assert_allclose(clf.predict_proba(scaled), fitted(kind).predict_proba(windows()), atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_one_variable_two_steps_and_a_class_with_one_sample(kind):
    y = np.where(np.arange(60) == 0, 9, CODES)
    clf = unfitted(kind).fit(X[:, :2, 0], y)
    assert clf.classes_.tolist() == [0, 1, 2, 9]
    assert np.isfinite(clf.predict_proba(X[:, :2, 0])).all()


@pytest.mark.parametrize("kind", KINDS)
def test_windows_are_matched_by_name(kind):
    def named(order, names):
        return ki.data.sliding_windows(
            list(np.asarray(windows())[:, :, order]), None, 8, variable_names=names
        )

    expected = fitted(kind).predict_proba(windows())
    np.testing.assert_array_equal(fitted(kind).predict_proba(named([2, 1, 0], NAMES[::-1])), expected)
    with pytest.raises(ValueError, match=r"lack the variables \['=flow'\]"):
        fitted(kind).predict(named([0, 1, 2], [*NAMES[:2], "other"]))
    with pytest.raises(ValueError, match=r"np\.asarray\(windows\)"):
        fitted(kind).predict(named([0, 1, 2], ["a", "b", "c"]))
    np.testing.assert_array_equal(fitted(kind).predict_proba(named([0, 1, 2], None)), expected)


def test_samples_of_weight_zero_are_absent():
    weight = np.arange(60) % 4 > 0
    weighted = Linear().fit(X, np.where(weight, CODES, 99), sample_weight=weight)
    np.testing.assert_allclose(
        weighted.predict_proba(X), Linear().fit(X[weight], CODES[weight]).predict_proba(X), atol=1e-5
    )


@pytest.mark.parametrize("kind", KINDS)
def test_weights_decide_between_classes_that_look_alike_beside_a_constant_variable(kind):
    seen, unseen = (each * [1, 1, 0] + 7 for each in (X, levels(seed=1)[0]))
    clf = unfitted(kind).fit(seen, np.arange(60) % 2, sample_weight=np.where(np.arange(60) % 2, 30, 1))
    assert clf.predict_proba(unseen)[:, 1].mean() > 0.75
    assert np.isfinite(list(clf.importances().scores.values())).all()


def test_the_held_out_part_shares_no_recording_with_training():
    train, held = Linear().fit(X, CODES, groups=np.arange(60) % 15).data_.hold_out()
    assert set(train.groups).isdisjoint(held.groups)
    assert set(train.y) == set(held.y) == {0, 1, 2}


def test_a_failed_fit_leaves_the_earlier_one_whole():
    clf = Linear().fit(X, LABELS[CODES])
    clf._learn_about = None
    with pytest.raises(TypeError):
        clf.fit(X[:, :4], CODES)
    assert clf.predict(X).tolist() == LABELS[CODES].tolist()


@pytest.mark.parametrize("batch", [None, 7])
@pytest.mark.parametrize("samples", [X, X[:, :, 0]], ids=["three variables", "one"])
def test_a_dataset_gives_what_its_arrays_give(batch, samples):
    def stream(*arrays):
        dataset = tf.data.Dataset.from_tensor_slices(arrays if len(arrays) > 1 else arrays[0])
        return dataset.batch(batch) if batch else dataset

    labels, weight = np.array(NAMES)[CODES], 1 + CODES
    expected = Linear().fit(samples, labels, sample_weight=weight)
    streamed = Linear().fit(stream(samples, labels, weight))
    assert streamed.classes_.tolist() == expected.classes_.tolist()
    np.testing.assert_array_equal(streamed.predict_proba(stream(samples)), expected.predict_proba(samples))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda dataset: dataset.repeat(), "never ends"),
        (lambda dataset: dataset.take(0), "is empty"),
        (lambda dataset: dataset.map(lambda x, y: {"x": x}), "must yield x"),
        (
            lambda dataset: dataset.map(lambda x, y: (tf.numpy_function(np.abs, [x], x.dtype), y)),
            "ensure_shape",
        ),
    ],
)
def test_an_unusable_dataset_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Linear().fit(change(tf.data.Dataset.from_tensor_slices((X, CODES))))


def test_predicting_on_a_view_never_copies_all_of_it():
    clf = Linear().fit(*levels(steps=200))
    view = ki.data.sliding_windows([np.zeros((100_199, 3), "float32")], None, window=200, step=1)
    tracemalloc.start()
    predictions = len(clf.predict(view))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert predictions == 100_000
    assert peak < 100_000 * 200 * 3 * 4 / 3


def test_labels_indexed_by_instance_follow_their_samples_wherever_they_are_taken():
    panel = pd.concat(map(pd.DataFrame, X), keys=range(len(X)), names=["instance", "time"])
    y = pd.Series(CODES).sample(frac=1, random_state=0)
    clf = Linear().fit(panel, y)
    assert clf.score(panel, y) == clf.score(X, CODES) > 0.9
    assert ki.evaluation.score(clf, panel, y).scores == ki.evaluation.score(clf, X, CODES).scores
    by_index, in_order = (clf.importances("permutation", X=a, y=b) for a, b in ((panel, y), (X, CODES)))
    assert by_index.total == pytest.approx(in_order.total)
    np.testing.assert_equal(*(ki.data.split(a, b, random_state=0) for a, b in ((panel, y), (X, CODES))))
