"""scikit-learn's own checks, all of them, on the real estimators."""

from contextlib import contextmanager, nullcontext
from unittest import SkipTest
from unittest.mock import patch

import numpy as np
import pytest
import tensorflow as tf
from sklearn.base import clone
from sklearn.utils.estimator_checks import estimator_checks_generator

import keras_incnn as ki

SMALL = {"filters": (4, 8), "kernel_sizes": (3, 3), "dropout": 0, "two_sided": False, "pooling": None}
ESTIMATORS = [
    ki.InCNNClassifier(random_state=0),
    ki.InCNNRegressor(random_state=0),
    ki.MTEXClassifier(SMALL, max_epochs=1, random_state=0),
]
EXEMPT = {"check_sample_weight_equivalence_on_dense_data": "Copies of a sample count as one recording."}
# They ask for seven digits, and a float32 product rounds by a row's place in its batch. Five are checked.
ROUNDED = ("check_methods_sample_order_invariance", "check_methods_subset_invariance")


def float32_tolerance():
    def nearly(actual, desired, err_msg="", **_):
        np.testing.assert_allclose(actual, desired, 1e-5, 1e-5, err_msg=err_msg)

    module = "sklearn.utils.estimator_checks"
    return patch.multiple(module, assert_allclose=nearly, assert_allclose_dense_sparse=nearly)


@contextmanager
def eagerly(on):
    """Most checks fit a few samples for one epoch, and tracing a graph would take far longer than that."""
    tf.config.run_functions_eagerly(on)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(False)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_scikit_learns_own_checks(estimator):
    passed, failed = 0, {}
    for _, check in estimator_checks_generator(estimator):
        if (name := check.func.__name__) in EXEMPT:
            continue
        must_learn = name == "check_classifiers_train" and hasattr(estimator, "max_epochs")
        try:
            with eagerly(not must_learn), float32_tolerance() if name in ROUNDED else nullcontext():
                check(clone(estimator).set_params(max_epochs=10) if must_learn else estimator)
            passed += 1
        except SkipTest:  # Those of the array API, which needs a setting of SciPy's.
            pass
        except Exception as error:
            failed[name] = error
    assert not failed
    assert passed >= 60
