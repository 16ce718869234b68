"""The classifiers as scikit-learn estimators, and as long-lived objects."""

import gc
import pickle
import random
import weakref
from collections import Counter

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from tests.classifiers import KINDS, Linear, fitted, levels, unfitted, windows

X, CODES = levels()
REPEATS_DIFFER = {
    "check_sample_weight_equivalence_on_dense_data": "Copies of a sample count as one recording."
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
def test_scikit_learns_own_checks(kind):
    results = check_estimator(unfitted(kind), expected_failed_checks=REPEATS_DIFFER, on_skip=None)
    assert Counter(result["status"] for result in results)["passed"] >= 60


@pytest.mark.parametrize("kind", KINDS)
def test_grid_search_in_two_processes_over_a_pipeline(kind):
    pipeline = make_pipeline(FunctionTransformer(np.negative), unfitted(kind))
    grid = {f"{pipeline.steps[-1][0]}__head": ["logistic"]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, CODES)
    assert search.best_score_ > 0.8
    assert search.best_estimator_[-1].head_name_ == "logistic"


@pytest.mark.parametrize("kind", KINDS)
def test_a_clone_is_unfitted_and_refits_alike_without_touching_global_seeds(kind):
    expected, twin = fitted(kind).predict_proba(windows()), clone(fitted(kind))
    with pytest.raises(NotFittedError):
        twin.predict(X)
    before = random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    twin.fit(windows())
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == before  # noqa: NPY002
    np.testing.assert_array_equal(twin.predict_proba(windows()), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("head", ["network", "forest"])
def test_pickling_keeps_predictions_and_never_unpickles_a_keras_model(kind, head):
    clf = fitted(kind, head)
    pickled = pickle.dumps(clf)
    assert b"_unpickle_model" in pickle.dumps(clf.model_)
    assert b"_unpickle_model" not in pickled
    restored = pickle.loads(pickled)
    np.testing.assert_array_equal(restored.predict_proba(windows()), clf.predict_proba(windows()))
    assert restored.importances().scores == clf.importances().scores


def test_a_head_that_cannot_be_saved_can_be_pickled():
    clf = Linear(SVC()).fit(X, CODES)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(clf)).predict(X), clf.predict(X))


@pytest.mark.parametrize("kind", KINDS)
def test_progress_goes_to_standard_error_and_only_when_asked(kind, capsys):
    unfitted(kind).fit(X[:12], CODES[:12])
    assert capsys.readouterr() == ("", "")
    unfitted(kind, verbose=1).fit(X[:12], CODES[:12])
    out, err = capsys.readouterr()
    assert out == ""
    assert "%|" in err


@pytest.mark.parametrize("kind", KINDS)
def test_single_predictions_leave_nothing_behind(kind):
    def objects_after(calls):
        for call in range(calls):
            fitted(kind).predict_proba(X[: 1 + call % 5])
        gc.collect()
        return len(gc.get_objects())

    warm = objects_after(10)
    assert objects_after(2000) - warm < 100


@pytest.mark.parametrize("kind", KINDS)
def test_a_dropped_classifier_is_freed(kind):
    clf = unfitted(kind).fit(X[:12], CODES[:12])
    clf.predict(X)
    parts = [weakref.ref(part) for part in (clf.model_, *(weight.value for weight in clf.model_.weights))]
    del clf
    for _ in range(3):  # TensorFlow lets go of a graph's variables only once the graph is collected.
        gc.collect()
    assert [part() for part in parts] == [None] * len(parts)
