"""The classifiers as scikit-learn estimators, and as long-lived objects."""

import gc
import pickle
import random
import weakref

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from tests.classifiers import CASES, KINDS, Linear, fitted, levels, unfitted, windows

X, CODES = levels()


def test_grid_search_in_two_processes_over_a_pipeline():
    pipeline = Pipeline([("flip", FunctionTransformer(np.negative)), ("model", unfitted("incnn"))])
    grid = [{"model__head": ["logistic"]}, {"model": [unfitted("mtex")]}]
    search = GridSearchCV(pipeline, grid, cv=GroupKFold(2), n_jobs=2, error_score="raise", refit=False)
    search.fit(X, CODES, groups=np.arange(60) // 6, model__groups=np.arange(60) // 6)
    assert search.cv_results_["mean_test_score"].min() > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_a_clone_refits_alike_from_a_memory_map_and_leaves_no_trace(kind, tmp_path, capsys):
    expected, twin = fitted(kind).predict_proba(windows()), clone(fitted(kind))
    with pytest.raises(NotFittedError):
        twin.predict(X)
    np.save(tmp_path / "X.npy", np.asarray(windows()))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    seeds = random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002

    twin.fit(mapped, windows().y, windows().groups)
    np.testing.assert_array_equal(twin.predict_proba(mapped), expected)
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == seeds  # noqa: NPY002
    assert capsys.readouterr() == ("", "")

    parts = [weakref.ref(part) for part in (twin.model_, *(weight.value for weight in twin.model_.weights))]
    del twin
    for _ in range(3):  # TensorFlow lets go of a graph's variables only once the graph is collected.
        gc.collect()
    assert [part() for part in parts] == [None] * len(parts)


@pytest.mark.parametrize(("kind", "head"), CASES)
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


def test_progress_goes_to_standard_error(capsys):
    unfitted("incnn", verbose=1).fit(X[:12], CODES[:12])
    out, err = capsys.readouterr()
    assert out == ""
    assert "100%|" in err


def test_2000_predictions_of_changing_size_leave_nothing_behind():
    def objects_after(calls):
        for call in range(calls):
            fitted("mtex").predict_proba(X[: 1 + call % 5])
        gc.collect()
        return len(gc.get_objects())

    warm = objects_after(10)
    assert objects_after(2000) - warm < 100


def test_an_explainers_graph_is_kept_until_the_next_fit():
    clf = Linear().fit(X, CODES)
    runner = clf.runner("double", lambda: lambda x: 2 * x)
    assert clf.runner("double", pytest.fail) is runner
    np.testing.assert_array_equal(clf.fit(X, CODES).runner("double", lambda: lambda x: 3 * x)(X), 3 * X)
