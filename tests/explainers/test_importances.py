import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import keras_incnn as ki
from keras_incnn.explainers import fitting
from keras_incnn.explainers.shares import shares_by_class
from keras_incnn.targets import Classes
from tests.hand_set import HandSet, linear_network, noise

NAMES = ("flow", "heat", "idle")
SLOPES = [[-3, 3], [-1, 1], [5, 5]]  # What "idle" adds to both classes decides nothing.


def labels(X):
    return np.where(X.sum(axis=1) @ [3, 1, 0] > 0, "high", "01 low")


@pytest.fixture(scope="module")
def linear():
    X = noise(2000)
    return HandSet(linear_network(SLOPES)).fit(X, labels(X), variable_names=NAMES)


@pytest.fixture(scope="module")
def forest():
    X = noise(300)
    network = ki.InCNN((6, 3), 2, (4,), (1,), pooling="mean", pairs=[(0, 1), (0, 2)], seed=0)
    return HandSet(network, "forest").fit(X, labels(X), variable_names=NAMES)


def test_shares_of_a_linear_model_are_its_slopes(linear):
    found = linear.importances()
    assert found.method == "purified"
    assert list(found.scores) == [("flow",), ("heat",), ("idle",)]
    for term, truth in zip(found.scores, [0.75, 0.25, 0], strict=True):
        low, high = found.intervals[term]
        assert low <= truth <= high < low + 0.04
    assert sum(found.scores.values()) == pytest.approx(1)
    assert found.total == pytest.approx(4 * np.sqrt(6 * 2 / np.pi), rel=0.05)


def test_a_class_is_explained_by_its_own_cause():
    X, y = noise(300), np.arange(300) % 3
    X[np.arange(300), :, y] += 3
    clf = HandSet(linear_network(np.eye(3))).fit(X, 10 * y)
    for code in range(3):
        assert next(iter(clf.importances(target=10 * code).scores)) == (f"x{code + 1}",)
    with pytest.raises(ValueError, match="No sample of X has the class 20"):
        clf.importances(target=20, X=X[y < 2], y=10 * y[y < 2])


def test_a_model_that_ignores_its_input_favours_no_variable():
    found = (
        HandSet(linear_network(np.zeros((4, 2)))).fit(noise(9, variables=4), np.arange(9) % 2).importances()
    )
    assert (set(found.scores.values()), set(found.intervals.values())) == ({0.25}, {(0, 1)})
    assert "No variable has any effect" in str(found)


def test_other_samples_give_their_own_shares(linear):
    X = noise(500, seed=1) * [1, 9, 1]
    assert linear.importances(X=X).scores["heat",] == pytest.approx(0.75, abs=0.03)


def test_permutation_finds_what_predicts_new_labels(linear):
    X = noise(400, seed=1)
    found = linear.importances("permutation", X=X, y=labels(X))
    assert found.scores["flow",] > 2 * found.scores["heat",] > 0.1
    assert found.scores["idle",] == pytest.approx(0, abs=1e-4)


def test_shapley_values_add_up_to_the_gain_over_guessing(linear):
    found = linear.importances("shapley", X=noise(1000, seed=1))
    assert found.total == pytest.approx(0.5, abs=0.05)
    assert f"{found.total:.2g} in all" in str(found)
    assert found.scores["idle",] == pytest.approx(0, abs=1e-4)


def test_shapley_credits_copies_that_shuffling_one_at_a_time_overlooks():
    y = np.arange(200) % 2
    X = noise(200, variables=4) / 100 + (2 * y - 1)[:, None, None] * np.array([1, 1, 1, 0], "float32")
    clf = HandSet(linear_network([[-2, 2]] * 4)).fit(X, y)
    assert clf.importances("permutation", X=X, y=y).total < 1e-3
    scores = clf.importances("shapley", X=X).scores
    assert [scores[f"x{i}",] for i in (1, 2, 3, 4)] == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0], abs=0.05)


@pytest.mark.parametrize("head", [KNeighborsClassifier(), LinearSVC()])
def test_any_other_head_gets_a_named_model_agnostic_method(head):
    X = noise(200)
    clf = HandSet(linear_network(np.ones((3, 2))), head).fit(X, X[:, :, 1].mean(axis=1) > 0)
    found = clf.importances()
    assert found.scores["x2",] > 0.8
    assert "model-agnostic" in str(found)
    assert type(head).__name__ in str(found)


def test_mdi_sums_the_forests_impurity_by_term(forest):
    by_column = forest.head_.feature_importances_.reshape(5, 4).sum(axis=1)
    terms = [("flow",), ("heat",), ("idle",), ("flow", "heat"), ("flow", "idle")]
    found = forest.importances("mdi")
    assert [found.scores[term] for term in terms] == pytest.approx(by_column, abs=1e-6)
    assert found.left_out == (("heat", "idle"),)
    assert "leaves out 1 of 3 pairs" in str(found)


def test_a_forest_does_not_get_the_networks_importances(forest):
    assert forest.importances().method == "shapley"
    with pytest.raises(ValueError, match='head="network" or head="logistic"'):
        forest.importances("purified")


def test_windows_bring_their_labels(linear):
    windows = ki.data.sliding_windows(list(noise(8, steps=60)), ["high", "01 low"] * 4, window=6)
    given = linear.importances("permutation", X=np.asarray(windows.X), y=windows.y, groups=windows.groups)
    assert linear.importances("permutation", X=windows).intervals == given.intervals


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "mdi"}, 'head="forest"'),
        ({"method": "mdi", "target": "high"}, "takes no `target`"),
        ({"method": "shap"}, "must be one of"),
        ({"method": "permutation", "X": noise(4)}, "needs `X` and `y`"),
        ({"method": "shapley"}, "Pass `X`"),
        ({"target": "HIGH"}, "not one of the classes"),
        ({"target": ["high"]}, "one class"),
        ({"X": noise(4), "y": ["high"]}, "each of the 4 samples"),
        ({"X": noise(1)}, "two samples"),
        ({"X": noise(4, 3, 6)}, "axis order"),
    ],
)
def test_mistakes_are_named(linear, arguments, message):
    with pytest.raises(ValueError, match=message):
        linear.importances(**arguments)


@pytest.mark.parametrize("copies", [1, 10])
def test_intervals_cover_the_true_share_however_often_a_recording_repeats(copies):
    generator = np.random.default_rng(0)
    units = np.repeat(np.arange(60), copies)
    covered = 0
    for seed in range(200):
        effects = (np.abs(generator.standard_normal((60, 2))) * [3, 1])[units]
        shares = shares_by_class(effects, effects, units % 2, 2, units, seed)
        covered += shares.low[0, 0] <= 0.75 <= shares.high[0, 0]
    assert 176 <= covered < 200


def test_a_recording_with_many_classes_counts_once():
    units = np.repeat(np.arange(20), 8)
    effects = np.abs(np.random.default_rng(0).standard_normal((20, 2)))[units]
    one, many = (shares_by_class(effects, effects, np.arange(160) % k, k, units, 0) for k in (1, 8))
    assert many.high[0] - many.low[0] == pytest.approx(one.high[0] - one.low[0], rel=0.2)


def test_too_few_samples_claim_no_precision(linear):
    X = noise(40, seed=1)
    found = linear.importances(target="high", X=X, y=["high"] + ["01 low"] * 39)
    assert set(found.intervals.values()) == {(0, 1)}
    assert set(linear.importances(X=X[:2], y=["high", "01 low"]).intervals.values()) == {(0, 1)}


def test_a_thin_subsample_of_overlapping_windows_knows_its_recordings():
    windows = ki.data.sliding_windows(list(noise(6, steps=2000)), [0, 1] * 3, window=6, step=3)
    assert (
        len(
            set(
                fitting.subsample(
                    Classes.of(windows.y), np.asarray(windows), windows.y, None, 100, seed=0
                ).units
            )
        )
        == 6
    )


def test_a_model_whose_variables_do_harm_is_not_said_to_ignore_them(linear):
    X = noise(200, seed=1) * [1, 1, 0]
    assert "No single variable helps" in str(linear.importances("permutation", X=X, y=labels(-X)))


def test_a_subsample_is_bounded_and_keeps_a_rare_class():
    y = (np.arange(50_000) == 7).astype(int)
    samples = fitting.subsample(Classes.of(y), noise(50_000, 2, 1), y, None, 100, seed=0)
    assert np.bincount(samples.y).tolist() == [99, 1]
