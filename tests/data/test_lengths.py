import numpy as np
import pytest

import keras_incnn as ki
from keras_incnn.data.lengths import lengths_of, twins
from keras_incnn.data.validation import as_series


def noise(lengths, levels=0.0, seed=0):
    rng = np.random.default_rng(seed)
    levels = np.broadcast_to(levels, len(lengths))
    return [rng.normal([level, 0], size=(rows, 2)) for rows, level in zip(lengths, levels, strict=True)]


def test_twins_give_each_class_each_length_from_rows_of_its_own_class_and_fold():
    y, fold = np.repeat([0, 1, 2], [60, 30, 10]), np.arange(100) % 2
    lengths = np.array([5, 12, 30])[y]
    X = as_series([np.full((n, 1), 10 * k + f) for n, k, f in zip(lengths, y, fold, strict=True)], gaps=True)
    added = twins(X, y, np.ones(100), fold)

    held = np.zeros((3, 31))
    np.add.at(
        held, (np.r_[y, y[added.owner]], np.r_[lengths, lengths_of(added.X)]), np.r_[[1] * 100, added.weight]
    )
    np.testing.assert_allclose(held[:, [5, 12, 30]], [[60] * 3, [30] * 3, [10] * 3])
    for extreme in (np.nanmin, np.nanmax):
        np.testing.assert_array_equal(extreme(added.X, axis=(1, 2)), X[added.owner, -1, 0])


@pytest.mark.parametrize("lengths", [np.full(60, 9), 5 + np.arange(60) // 2])
def test_lengths_that_tell_nothing_need_no_twins(lengths):
    assert twins(as_series(noise(lengths), gaps=True), np.arange(60) % 2, np.ones(60), np.zeros(60)) is None


@pytest.mark.parametrize("spread", [1, 20])
def test_the_length_of_noise_does_not_tell_its_class(spread):
    y = np.arange(600) % 2
    X = noise(10 + np.arange(600) // 2 % spread + 15 * y)
    clf = ki.InCNNClassifier(random_state=0).fit(X[:200], y[:200])
    assert clf.score(X[200:], y[200:]) < 0.57


def test_the_length_of_noise_does_not_tell_its_number():
    y = 8 + np.arange(400) % 20
    X = noise(y)
    assert ki.InCNNRegressor(random_state=0).fit(X[:200], y[:200]).score(X[200:], y[200:]) < 0.05


def test_a_real_cause_is_learnt_and_holds_when_the_lengths_swap():
    y = np.arange(160) % 2
    clf = ki.InCNNClassifier(random_state=0).fit(noise(12 + 12 * y, y), y)
    assert clf.score(noise(24 - 12 * y, y, seed=1), y) > 0.93
    assert clf.importances().supported == [("x1",)]


def test_a_sample_without_any_value_gets_no_map():
    y = np.arange(40) % 2
    clf = ki.InCNNClassifier(random_state=0).fit(noise([6] * 40, y), y)
    with pytest.raises(ValueError, match="Sample 0 of X holds only NaN"):
        ki.explainers.LayerCAM(clf).explain(np.full((1, 6, 2), np.nan))
