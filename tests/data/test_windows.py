import numpy as np
import pandas as pd
import pytest

from keras_incnn.data import make_paper_simulation, make_planted_pair, resample, sliding_windows, take


@pytest.mark.parametrize(("window", "step"), [(1, 1), (4, 1), (5, 3), (3, 7)])
def test_windows_are_the_literal_slices_of_their_recordings(window, step):
    rng = np.random.default_rng(0)
    recordings = {
        name: rng.normal(size=(n, 2)).astype("float32") for name, n in zip("abc", (11, 3, 20), strict=True)
    }
    windows = sliding_windows(list(recordings.values()), ["01A", "x", "Up"], window, step, groups=list("abc"))
    places = [
        (name, t)
        for name, rows in recordings.items()
        for t in range(len(rows) - window + 1)
        if t % step == 0 or t + window == len(rows)
    ]
    assert windows.ends.tolist() == [t + window - 1 for _, t in places]
    assert list(zip(windows.groups, windows.starts, strict=True)) == places
    expected = np.stack([recordings[name][t : t + window] for name, t in places])
    for index in (slice(None), 2, [3, 0], (slice(1, 3), 0), (1, 0, 1), (..., 1)):
        np.testing.assert_array_equal(windows.X[index], expected[index])
    assert (windows.y[0], windows.y[-1]) == ("01A", "Up")


def test_a_window_takes_the_label_of_its_last_row():
    windows = sliding_windows([np.arange(10)], [list("aaaaabbbbb")], 3, 1)
    assert windows.starts.tolist() == list(range(8))
    assert "".join(windows.y) == "aaabbbbb"


def test_row_labels_may_be_numbers_and_only_a_missing_one_costs_a_window():
    windows = sliding_windows([np.arange(6)], [[0.1, np.nan, 0.3, np.nan, 0.5, 0.6]], 3, 1)
    assert (windows.ends.tolist(), windows.y.tolist()) == ([2, 4, 5], [0.3, 0.5, 0.6])


def test_the_newest_rows_get_an_answer():
    assert sliding_windows([np.arange(44)], None, 30).ends.tolist() == [29, 43]


def test_frames_are_matched_by_column_name():
    frame = pd.DataFrame({"p": [1, 2], "q": [3, 4]})
    windows = sliding_windows([frame, frame[["q", "p"]]], None, 2)
    assert windows.variable_names == ("p", "q")
    np.testing.assert_array_equal(windows[0], windows[1])


def test_views_do_not_copy(tmp_path):
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", "float32", (50, 2))
    windows = sliding_windows([rows], ["a"], 10)
    part, samples = take(windows, [3, 1]), take(take(rows.reshape(5, 10, 2), [4, 2]), [1])
    rows[:] = np.arange(50)[:, None]
    assert part[:, 0, 0].tolist() == part.starts.tolist() == [15, 5]
    assert samples[0, 0, 0] == 20


@pytest.mark.parametrize(
    ("recordings", "labels", "window", "message"),
    [
        ([np.zeros((5, 2))], ["a"], 6, "longer than the longest"),
        ([np.zeros((5, 2))], ["a"], 0, "`window` must be"),
        ([np.zeros((5, 2)), np.zeros((5, 3))], "ab", 2, "Recording 1 has 3 variables"),
        ([np.zeros((5, 2))], ["a", "b"], 2, "one entry for each"),
        ([np.zeros((4, 2))], [["a", None, None, None]], 2, "missing in the last row"),
    ],
)
def test_mistakes_are_named(recordings, labels, window, message):
    with pytest.raises(ValueError, match=message):
        sliding_windows(recordings, labels, window)


def test_series_of_unequal_length_are_resampled_linearly():
    series = [np.random.default_rng(n).normal(size=n) for n in (4, 3, 6)]
    expected = [np.interp(np.linspace(0, 1, 6), np.linspace(0, 1, len(x)), x) for x in series]
    np.testing.assert_allclose(resample(series)[..., 0], expected, atol=1e-6)


def test_each_row_of_the_simulation_lies_in_its_class():
    X, y = make_paper_simulation((1, 3), 500, random_state=0)
    middles = np.linspace(-0.8, 0.8, 5)[y, None]
    assert np.abs(X[..., 1] * X[..., 3] - middles).max() < 0.21
    assert len(np.unique(X.reshape(-1, 5), axis=0)) == 2500
    with pytest.raises(ValueError, match="five parts"):
        make_paper_simulation(lambda x: np.sign(x[:, 0]))


def test_the_planted_pair_decides_and_neither_variable_alone():
    X, y = make_planted_pair(4000, pair=(2, 5), random_state=0)
    assert np.corrcoef((X[..., 2] * X[..., 5]).mean(axis=1), y)[0, 1] > 0.6
    for alone in (X[..., 2], X[..., 5], X[..., 2] ** 2):
        assert abs(np.corrcoef(alone.mean(axis=1), y)[0, 1]) < 0.06
