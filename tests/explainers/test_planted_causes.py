"""The default classifier, fitted to data whose cause is known."""

import numpy as np
import pytest

import keras_incnn as ki
from keras_incnn.explainers import Contributions
from tests.hand_set import noise

NAMES = np.array(["x1", "x2", "x3", "x4", "x5"])


def fit(X, y, **arguments):
    return ki.InCNNClassifier(random_state=0).fit(X, y, **arguments)


def simulation(cause):
    return ki.data.make_paper_simulation(cause, samples=500, random_state=0)


@pytest.fixture(scope="module")
def mixed():
    X, y = simulation(lambda x: x[:, 0] + x[:, 1] + x[:, 2] * x[:, 4])
    return X, y, fit(X, y)


def test_a_sum_is_no_interaction():
    scores = fit(*simulation(lambda x: x[:, 0] + x[:, 3])).importances().scores
    assert set(list(scores)[:2]) == {("x1",), ("x4",)}
    assert sum(share for term, share in scores.items() if len(term) == 2) <= 0.1


def test_a_product_is_the_top_term():
    assert next(iter(fit(*simulation((1, 4))).importances().scores)) == ("x2", "x5")


def test_a_pair_is_found_beside_stronger_main_effects(mixed):
    assert max(mixed[2].importances().scores, key=len) == ("x3", "x5")


def test_order_and_units_do_not_change_what_is_found(mixed):
    X, y, clf = mixed
    columns = [4, 1, 3, 2, 0]
    moved = (X * [1e6, -1e-3, 1, 40, 0.1] + [0, 0, 100, 0, -2])[:, :, columns]
    scores = fit(moved, y, variable_names=NAMES[columns]).importances().scores
    assert max(scores, key=len) == ("x5", "x3")
    for term, share in clf.importances().scores.items():
        assert scores.get(term, scores.get(term[::-1], 0)) == pytest.approx(share, abs=0.06)


def test_large_logits_split_exactly(mixed):
    X, _, clf = mixed
    parts = Contributions(clf).explain(X, target=0)
    assert np.abs(parts.logit).max() > 20
    np.testing.assert_allclose(parts.baseline + parts.by_term.sum(axis=1), parts.logit, rtol=0, atol=1e-4)


def test_the_map_lies_on_the_steps_and_the_variable_that_decide():
    X, y = noise(160, 60, 2), np.arange(160) % 2
    X[:, 40:50, 1] += 2 * y[:, None]
    cells = Contributions(fit(X[:120], y[:120])).explain(X[121::2]).variable_map.mean(axis=0)
    assert 40 <= cells[:, 1].argmax() < 50
    assert cells[36:54, 1].sum() > 0.6 * cells.sum()
