"""Pair columns with hand-set weights, whose true interaction is known."""

import numpy as np
import pytest
from keras import ops

import keras_incnn as ki
from keras_incnn.explainers import Contributions
from tests.hand_set import HandSet, head_weights, noise, score_only

STEPS, PAIR = 12, ("x1", "x3")


def network(filters, kernel_sizes, pooling):
    model = ki.InCNN((STEPS, 3), 3, filters, kernel_sizes, pooling=pooling, pairs=[(0, 1), (0, 2)], seed=0)
    return score_only(model, (0, 2))


def mask_pair_filters(model, mask):
    """Multiply the pair filters by `mask`, of shape (the pair's two variables, filters)."""
    kernel = model.layers[2].pair_kernel
    kernel.assign(kernel * np.asarray(mask, "float32"))
    return model


def explain_new_samples(model, X, new):
    clf = HandSet(model).fit(X, np.arange(len(X)) % 3)
    parts = Contributions(clf).explain(new, target=0)
    return clf, parts, dict(zip(parts.terms, np.moveaxis(parts.term_map, 2, 0), strict=True))


def logit(model, X):
    scores = ops.convert_to_numpy(model.design.features(X) @ model.last_layer().kernel)
    return scores[:, 0] - scores.mean(axis=1)


def interaction(model, X):
    """The functional ANOVA's pair term, from each sample's x1 beside every sample's x3."""
    crossed = np.repeat(X[:, None], len(X), axis=1)
    crossed[..., 2] = X[None, :, :, 2]
    table = logit(model, crossed.reshape(-1, STEPS, 3)).reshape(len(X), len(X))
    return np.diag(table) - table.mean(axis=0) - table.mean(axis=1)


@pytest.mark.parametrize("side", [0, 1])
def test_a_deep_function_of_one_series_goes_to_that_variable(side):
    model = mask_pair_filters(network((3, 5, 7), (5, 3, 3), None), np.eye(2)[side, :, None])
    clf, parts, maps = explain_new_samples(model, noise(30, STEPS), noise(100, STEPS, seed=1))
    assert clf.importances().scores[PAIR[side],] > 0.99
    assert np.abs(maps[PAIR[side],]).sum() > 0.99 * np.abs(parts.term_map).sum()


@pytest.mark.parametrize("samples", [12, 600])
def test_a_wide_sum_of_two_correlated_series_leaves_the_pair_nothing(samples):
    model = mask_pair_filters(network((200,), (5,), "mixed"), np.tile(np.eye(2), 100))
    X = noise(samples + 100, STEPS)
    X[:, :, 2] += 2 * X[:, :, 0]
    clf, parts, maps = explain_new_samples(model, X[:samples], X[samples:])
    assert clf.importances().scores[PAIR] < 0.005
    assert np.abs(maps[PAIR]).sum() < 0.005 * np.abs(parts.term_map).sum()
    swapped = X[samples:].copy()
    swapped[:, :, 2] = swapped[0, :, 2]
    assert np.ptp(maps["x1",].sum(axis=1) - logit(model, swapped)) < 0.02 * np.ptp(logit(model, swapped))


@pytest.mark.parametrize(("samples", "agreement"), [(60, 0.7), (1500, 0.9)])
def test_a_true_interaction_is_kept_as_brute_force_finds_it(samples, agreement):
    model, new = network((40,), (2,), "mean"), noise(100, STEPS, seed=1)
    _, _, maps = explain_new_samples(model, noise(samples, STEPS), new)
    assert np.corrcoef(maps[PAIR].sum(axis=1), interaction(model, new))[0, 1] > agreement


def test_the_fitted_default_network_keeps_what_brute_force_finds():
    X, new = noise(200, STEPS), noise(40, STEPS, seed=1)
    larger = X[:, :, [0, 2]].max(axis=2).mean(axis=1)
    clf = ki.InCNNClassifier(pairs=[PAIR], random_state=0).fit(X, larger > np.median(larger))
    found, truth = Contributions(clf).explain(new, target=False).by_term[:, 3], interaction(clf.model_, new)
    assert np.std(found - truth) < 0.5 * np.std(truth)


def test_near_twins_whose_difference_counts_share_it_without_cancelling():
    model = ki.InCNN((STEPS, 3), 3, (2,), (1,), pooling="mean", pairs=[(0, 2)])
    kernel = model.get_layer("columns").pair_kernel
    kernel.assign(np.reshape([1.0, -1, -1, 1], kernel.shape))
    weights = np.zeros(head_weights(model).shape, "float32")
    weights[3, :, 0] = [1, -1]  # relu(d) - relu(-d) is d, the difference of the two.
    model.get_layer("logits").kernel.assign(weights.reshape(-1, 3))
    X = noise(300, STEPS)
    X[:, :, 2] = X[:, :, 0] + X[:, :, 2] / 100
    clf, parts, _ = explain_new_samples(model, X, X)
    assert clf.importances().scores[PAIR] < 0.02
    assert np.abs(parts.by_term).sum() < 2.5 * np.abs(parts.logit - parts.baseline).sum()


def test_twins_do_not_interact():
    X = noise(600, STEPS)
    X[:, :, 2] = X[:, :, 0]
    clf = HandSet(network((8,), (1,), "mean")).fit(X, np.arange(600) % 3)
    assert clf.importances().scores[PAIR] < 0.03


def test_constant_and_huge_variables_give_finite_shares():
    X = noise(40, STEPS) * np.array([1e6, 1e-3, 0], "float32")
    model = network((4,), (3,), "max")
    model.get_layer("scaling").adapt(X)
    assert HandSet(model).fit(X, np.arange(40) % 3).importances().scores["x1",] > 0.99


def test_what_is_stored_does_not_grow_with_the_samples():
    model = network((4,), (3,), "mean")
    few, many = (HandSet(model).fit(noise(n, STEPS), np.arange(n) % 3).explanations_ for n in (9, 99))
    assert {name: array.shape for name, array in few.items()} == {n: a.shape for n, a in many.items()}
