import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from keras_incnn.layers import Forest

FORESTS = [
    RandomForestClassifier(12, random_state=0),
    RandomForestClassifier(12, min_samples_leaf=7, class_weight="balanced", random_state=0),
    ExtraTreesClassifier(12, max_leaf_nodes=20, random_state=0),
    DecisionTreeClassifier(random_state=0),
]


def noisy_table(classes=4):
    rng = np.random.default_rng(0)
    X = (rng.standard_normal((200, 5)) * [1e-3, 1, 1, 1e3, 1e6]).astype("float32")
    return X, np.where(X[:, 1] > 0.5, 0, rng.integers(classes, size=200))


@pytest.mark.parametrize("forest", FORESTS)
def test_it_gives_scikit_learns_probabilities_at_and_beside_every_threshold(forest):
    X, y = noisy_table()
    forest.fit(X, y)
    tree = getattr(forest, "estimators_", [forest])[0]
    visits = tree.decision_path(X).toarray()
    probes = [X]
    for node in np.flatnonzero(tree.tree_.children_left >= 0):
        threshold = np.float32(tree.tree_.threshold[node])
        rows = np.repeat(X[visits[:, node].argmax()][None], 3, axis=0)
        rows[:, tree.tree_.feature[node]] = np.nextafter(threshold, np.float32([-np.inf, threshold, np.inf]))
        probes.append(rows)
    probes = np.concatenate(probes)
    np.testing.assert_allclose(Forest.from_sklearn(forest)(probes), forest.predict_proba(probes), atol=1e-6)


@pytest.mark.parametrize("forest", FORESTS)
def test_it_keeps_each_trees_impurity_decrease(forest):
    forest.fit(*noisy_table())
    expected = [tree.feature_importances_ for tree in getattr(forest, "estimators_", [forest])]
    np.testing.assert_allclose(Forest.from_sklearn(forest).impurity_decrease(), expected, atol=1e-6)


@pytest.mark.parametrize("X", [[[0.0], [1.0]], [[0.0], [0.0]]], ids=["some", "all"])
def test_trees_that_never_split(X):
    forest = RandomForestClassifier(20, random_state=0).fit(X, [0, 1])
    layer = Forest.from_sklearn(forest)
    np.testing.assert_allclose(layer(np.float32(X)), forest.predict_proba(X), atol=1e-6)
    np.testing.assert_allclose(layer.impurity_decrease().mean(axis=0), forest.feature_importances_)
