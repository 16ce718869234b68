import numpy as np
import pytest
from scipy.signal import lfilter

from keras_incnn.data import evidence_units, folds, sliding_windows, split
from keras_incnn.data.units import memory


def walk(rows, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, 2)).cumsum(axis=0)


def one_each(part, whole):
    """Whether each value of `part` goes with one value of `whole`."""
    return len(set(zip(part, whole, strict=True))) == len(set(part))


def test_enough_recordings_are_the_units():
    windows = sliding_windows([walk(300, i) for i in range(12)], [np.arange(300) // 50 % 2] * 12, 10)
    assert evidence_units(windows).tolist() == windows.groups.tolist()


def test_few_recordings_of_one_label_each_stay_whole():
    windows = sliding_windows([walk(900, i) for i in range(4)], list("abab"), 10)
    assert evidence_units(windows).tolist() == windows.groups.tolist()


@pytest.mark.parametrize("recordings", [1, 3])
@pytest.mark.parametrize("stretch", [7, 60, 150])
def test_few_logs_are_cut_into_long_blocks_where_the_label_changes(recordings, stretch):
    runs = np.arange(6000).reshape(recordings, -1) // stretch
    windows = sliding_windows([walk(runs.shape[1], i) for i in range(recordings)], list(runs % 2), 10, 2)
    units = evidence_units(windows)
    assert 24 <= units.max() + 1 <= 36 and (np.diff(units) >= 0).all()
    assert one_each(runs[windows.groups, windows.ends] + 1000 * windows.groups, units)
    assert one_each(units, windows.groups)


def test_a_class_of_one_stretch_is_cut_within_it():
    windows = sliding_windows([walk(500, i) for i in range(22)], range(22), 20, 5)
    units = evidence_units(windows)
    assert units.max() + 1 == 5 * 22 and one_each(units, windows.y)


def test_independent_samples_are_their_own_units_and_drifting_ones_are_not():
    y = np.arange(600) // 20 % 2
    noise = np.random.default_rng(0).normal(size=(600, 10, 2)) + y[:, None, None]
    drifting = walk(6000).reshape(600, 10, 2)
    noise[::3, :, 0] = drifting[::7, :, 0] = drifting[:, 4, 1] = np.nan
    assert evidence_units(noise, y).tolist() == list(range(600))
    assert evidence_units(drifting, y).tolist() == (np.arange(600) // 20).tolist()
    assert evidence_units(drifting, y, groups=np.arange(600)).max() == 599


@pytest.mark.parametrize("y", [None, np.sin(np.arange(4000.0)), np.arange(4000.0)])
def test_measurements_are_not_taken_for_classes(y):
    windows = sliding_windows([walk(4000)], None if y is None else [y], 10)
    assert evidence_units(windows).max() + 1 == 32
    train, test = split(windows)
    assert test.tolist() == list(range(len(windows) - 160, len(windows))) and train.max() == test[0] - 4
    tested = [test for _, test in folds(windows)]
    assert len(tested) == 5 and np.concatenate(tested).tolist() == list(range(len(windows)))


@pytest.mark.parametrize("seed", range(25))
def test_a_unit_lies_in_one_fold(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(100, 1500, rng.choice([1, 2, 5, 12]))
    labels = [np.cumsum(rng.random(n) < rng.choice([0.001, 0.01, 0.3])) % 3 for n in lengths]
    labels[0][40:90] = 3
    windows = sliding_windows([walk(n, 99 * seed + i) for i, n in enumerate(lengths)], labels, 8, 3)
    tested = [test for _, test in folds(windows, n_splits=rng.integers(2, 8), random_state=seed)]
    fold = np.repeat(np.arange(len(tested)), [len(test) for test in tested])
    assert len(fold) > 0.8 * len(windows)
    assert one_each(evidence_units(windows)[np.concatenate(tested)], fold)


@pytest.mark.parametrize("lasting", [5, 20])
def test_memory_is_a_few_times_as_long_as_the_noise_lasts_and_ignores_a_cycle(lasting):
    noise = lfilter([1], [1, -np.exp(-1 / lasting)], np.random.default_rng(0).normal(size=(8000, 9)), axis=0)
    lengths = [8000 * memory(series[:, None, None]) for series in noise.T]
    assert 4 * lasting < np.median(lengths) < 16 * lasting  # Sums correlate by 0.15 at 4.3 times.
    assert 8000 * memory(np.sin(np.arange(8000) / lasting)[:, None, None]) < 8 * lasting
