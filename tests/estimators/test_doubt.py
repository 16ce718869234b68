"""Every design and head names an unfamiliar sensor, and is unsure of what it then answers."""

import pickle
from functools import cache
from pathlib import Path

import keras
import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import keras_incnn as ki
from keras_incnn.explainers.contributions import term_scores
from tests.classifiers import fitted, unfitted, windows

HEALTHY = np.asarray(windows(30, seed=1))
EXTREME = HEALTHY + np.float32([400, 0, 0])


@cache
def paper_design():
    return unfitted("incnn", filters=(4,), epochs=(60, 0), pairs=()).fit(windows())


MODELS = {
    "mtex": lambda: fitted("mtex"),
    "paper": paper_design,
    "forest": cache(lambda: unfitted("linear", head="forest").fit(windows())),
    "any head": cache(lambda: unfitted("linear", head=GaussianNB()).fit(windows())),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_an_extreme_is_named_and_never_near_certain(model):
    clf = model()
    assert not clf.unfamiliar(HEALTHY).any()
    assert (clf.unfamiliar(EXTREME) == [True, False, False]).all()
    assert clf.predict_proba(EXTREME).max() < 0.9 < clf.predict_proba(HEALTHY).max()
    assert (clf.predict(EXTREME) == clf.classes_[clf.predict_proba(EXTREME).argmax(axis=1)]).all()


def test_doubt_keeps_the_class_and_leaves_familiar_samples_alone():
    clf, X = fitted("mtex"), np.r_[HEALTHY, EXTREME]
    sure = np.asarray(keras.ops.softmax(clf.model_.up_to("logits")(X)))
    np.testing.assert_allclose(clf.predict_proba(X)[:30], sure[:30], atol=1e-5)
    np.testing.assert_array_equal(clf.predict_proba(X).argmax(axis=1), sure.argmax(axis=1))


def test_contributions_stay_exact_under_doubt():
    clf = paper_design()
    parts = ki.explainers.Contributions(clf).explain(EXTREME)
    logs = np.log(clf.predict_proba(EXTREME))
    np.testing.assert_allclose(parts.logit, logs.max(axis=1) - logs.mean(axis=1), atol=1e-4)
    np.testing.assert_allclose(parts.baseline + parts.by_term.sum(axis=1), parts.logit, atol=1e-4)
    by_term = term_scores(clf, EXTREME)[np.arange(30), logs.argmax(axis=1)]
    np.testing.assert_allclose(by_term, parts.by_term, atol=1e-4)


def test_a_model_that_takes_no_gaps_still_names_an_absent_sensor():
    assert (fitted("mtex").unfamiliar(HEALTHY * [1, np.nan, 1]) == [False, True, False]).all()


@pytest.mark.parametrize("name", ["mtex", "forest"])
def test_what_is_familiar_is_stored(name):
    clf = MODELS[name]()
    copy = pickle.loads(pickle.dumps(clf))
    np.testing.assert_array_equal(copy.unfamiliar(EXTREME), clf.unfamiliar(EXTREME))
    np.testing.assert_allclose(copy.predict_proba(EXTREME), clf.predict_proba(EXTREME), atol=1e-6)


def test_a_model_of_format_1_asks_to_be_fitted_again():
    clf = ki.load(Path(__file__).parents[1] / "storage/format_1/incnn-pooled-logistic.keras")
    X = np.random.default_rng(0).normal(size=(30, *clf.input_shape_))
    with pytest.raises(ValueError, match="Fit it again"):
        clf.unfamiliar(X)
    tuned = clf.fine_tune(X, np.arange(30) % 2, epochs=0)
    assert not tuned.unfamiliar(X).any()
    assert tuned.unfamiliar(X + 100).all()
