import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from keras_incnn.data import folds, independent_units, sliding_windows, split, take
from keras_incnn.data.validation import pad


def walks(count, length=60, seed=0):
    return list(np.random.default_rng(seed).normal(size=(count, length, 2)).cumsum(axis=1).astype("float32"))


def rows_of(X, index):
    return {row.tobytes() for row in np.asarray(X)[index].reshape(-1, X.shape[2])}


def presented(windows, form, seed=0):
    """The same windows as a view, or as an array that has lost its order or its groups."""
    index = np.arange(len(windows))
    if "shuffled" in form:
        index = np.random.default_rng(seed).permutation(index)[: int(0.8 * len(index))]
    if "sorted" in form:
        index = np.argsort(windows.y, kind="stable")
    part = take(windows, index)
    return part if form == "view" else part[:], part.y, part.groups if "groups" in form else None


FORMS = ["view", "array", "array groups", "shuffled", "shuffled groups", "sorted"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(12))
def test_no_row_is_on_both_sides_and_every_class_trains(form, seed):
    rng = np.random.default_rng(seed)
    recordings = walks(rng.integers(1, 7), 200, seed)
    stretch = rng.choice([25, 50, 200])
    labels = [np.repeat(rng.integers(3, size=200 // stretch), stretch) for _ in recordings]
    cut = rng.integers(0, 9)
    recordings.append(recordings[0][cut:])
    labels.append(labels[0][cut:])
    window = int(rng.integers(4, 12))
    windows = sliding_windows(recordings, labels, window, int(rng.integers(1, window)))
    X, y, groups = presented(windows, form, seed)
    splits = folds(X, y, groups, 4, seed)
    tested = np.concatenate([test for _, test in splits])
    assert len(set(tested)) == len(tested) > len(y) / 3
    for train, test in [split(X, y, groups, random_state=seed), *splits]:
        assert len(test) and set(y[train]) == set(y)
        assert not rows_of(X, train) & rows_of(X, test)


@pytest.mark.parametrize("form", ["view", "array", "array groups", "shuffled groups"])
def test_copies_of_a_recording_are_one_recording(form):
    a, b, c = walks(3, 300)
    a[:40] = b[:40] = 0
    windows = sliding_windows([a, b, a.copy(), c, c[3:250]], range(5), 10, 5)
    X, recording, groups = presented(windows, form)
    units = independent_units(X, groups)
    assert len(set(units)) == 3
    assert len(set(zip(units, np.array([0, 1, 0, 2, 2])[recording], strict=True))) == 3


@pytest.mark.parametrize("form", ["view", "array", "array groups"])
def test_coarse_values_that_match_by_chance_join_no_recordings(form):
    recordings = np.random.default_rng(0).integers(2, size=(8, 300, 1))
    X, _, groups = presented(sliding_windows(recordings, range(8), 20, 10), form)
    assert len(set(independent_units(X, groups))) >= (8 if groups is not None or form == "view" else 6)


def test_separate_samples_stay_separate_when_padded_with_zeros():
    X = np.random.default_rng(0).normal(size=(200, 12, 1))
    X[:, :3] = X[:, -3:] = 0
    X[:20] = 0
    assert len(set(independent_units(X))) == 200


def test_whole_recordings_are_held_out_of_each_class():
    windows = sliding_windows(walks(20), list("ab") * 10, 10, 2)
    train, test = split(windows, windows.y, random_state=0)
    assert not set(windows.groups[train]) & set(windows.groups[test])
    assert len(train) + len(test) == len(windows)
    assert np.unique(windows.y[test], return_counts=True)[1].tolist() == [52, 52]
    assert np.array_equal(test, split(windows, windows.y, random_state=0)[1])
    assert not np.array_equal(test, split(windows, windows.y, random_state=1)[1])


def test_one_recording_with_a_class_in_one_stretch_is_cut_with_a_gap_of_one_window():
    labels = np.repeat(["run", "fault", "run", "idle", "run", "idle"], 200)
    windows = sliding_windows(walks(1, 1200), [labels], 20, 5)
    for train, test in [split(windows, windows.y), *folds(windows, windows.y)]:
        assert np.abs(windows.starts[train, None] - windows.starts[test]).min() >= 40
        assert set(windows.y[train]) == set(labels)
        assert "fault" in windows.y[test]


def test_a_class_too_small_to_split_only_trains():
    X = np.random.default_rng(0).normal(size=(11, 5, 2))
    y = np.array([0, 1] * 5 + [2])
    assert all(10 in train for train, _ in [split(X, y), *folds(X, y)])
    assert [len(part) for part in split(X[:2], y[:2])] == [2, 0]


@pytest.mark.parametrize("layout", ["recordings", "array", "stretches"])
def test_random_walks_with_random_labels_score_chance(layout):
    labels = np.random.default_rng(1).integers(2, size=120)
    if layout == "stretches":
        windows = sliding_windows(walks(1, 120 * 60), [np.repeat(labels, 60)], 20, 2)
    else:
        windows = sliding_windows(walks(120), labels, 20, 2)
    flat, y = windows[:].reshape(len(windows), -1), windows.y
    scores = [
        KNeighborsClassifier(1).fit(flat[train], y[train]).score(flat[test], y[test])
        for train, test in folds(windows[:] if layout == "array" else windows, y, random_state=0)
    ]
    assert abs(np.mean(scores) - 0.5) < 0.1


def test_wrong_lengths_are_named():
    with pytest.raises(ValueError, match="`groups` must hold one value for each of the 4 samples"):
        split(np.zeros((4, 3, 1)), [0, 1, 0, 1], groups=[1, 2])


def test_a_list_with_gaps_and_unequal_lengths_is_split_as_its_padded_array_is():
    random, y = np.random.default_rng(0), np.arange(20) % 2
    samples = [random.normal(size=(8 + i % 3, 2)) for i in range(20)]
    samples[3][4, 0] = np.nan
    np.testing.assert_equal(split(samples, y, random_state=0), split(pad(samples, 10), y, random_state=0))
