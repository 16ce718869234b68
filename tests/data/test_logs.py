"""Order, gaps, recordings, missing values and folders."""

import os

import numpy as np
import pandas as pd
import pytest

from keras_incnn.data import DataFileError, read, split
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.sources import read_with
from tests.logs import VARIABLES, assert_reads_as, log, said

LOG = log()


def timed(times, **columns):
    """A table whose variable gives away each row's number."""
    rows = np.arange(len(times))
    return pd.DataFrame(
        {"time": times, "x": rows + 1000 * np.random.default_rng(0).integers(0, 999, len(rows)), **columns}
    )


def rows_of(windows):
    return (windows.X[:][..., 0] % 1000).astype(int).tolist()


def runs(*bounds):
    return [list(range(start, stop)) for start, stop in bounds]


def test_jitter_and_skipped_ticks_are_no_gaps_but_a_pause_is():
    times = np.r_[0:5, 7:12, 20:30] + np.random.default_rng(0).uniform(-0.1, 0.1, 20)
    recordings = read(timed(times))
    assert rows_of(recordings.windows(8, 1))[2:4] == runs((2, 10), (10, 18))
    assert "which no window crosses: 1 (first: The DataFrame, row 10)" in said(recordings)


def test_each_recording_has_its_own_median_step():
    recordings = read(timed(np.r_[0:30, 0:100:10], unit=["a"] * 30 + ["b"] * 10), recording="unit")
    assert recordings.breaks.tolist() == [0, 30]


@pytest.mark.parametrize("seed", range(10))
def test_windows_of_a_shuffled_table_are_those_of_a_literal_loop(seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum(np.where(rng.random(300) < 0.02, 9, 1))
    unit, state = np.sort(rng.integers(0, 4, 300)), np.cumsum(rng.random(300) < 0.03) % 3
    window, step = rng.integers(2, 9, 2).tolist()
    expected, start = [], 0
    for stop in range(1, 301):
        if stop == 300 or unit[stop] != unit[stop - 1] or times[stop] - times[stop - 1] > 1:
            starts = range(start, stop - window + 1)
            expected += runs(*((i, i + window) for i in starts if (i - start) % step == 0 or i == starts[-1]))
            start = stop
    table = timed(times, unit=unit, state=state).sample(frac=1, random_state=seed)
    windows = read(table, label="state", recording="unit").windows(window, step)
    assert rows_of(windows) == expected
    first = [rows[0] for rows in expected]
    last = [rows[-1] for rows in expected]
    assert (windows.ends == last - np.searchsorted(unit, unit[last])).all()
    assert (windows.y == state[last]).all() and (windows.groups == unit[first]).all()
    assert (windows.starts == first - np.searchsorted(unit, unit[first])).all()


@pytest.mark.parametrize("jitter", [0, 0.1])
def test_a_clock_that_is_set_back_does_not_shuffle_two_stretches_together(jitter):
    times = np.r_[0:40, 25:65] + np.random.default_rng(0).uniform(-jitter, jitter, 80)
    recordings = read(timed(times))
    assert rows_of(recordings.windows(40)) == runs((0, 40), (40, 80))
    assert "clock starts again" in said(recordings)


def test_machines_that_share_a_clock_must_be_told_apart():
    table = timed(np.repeat(np.arange(20), 2), pump=["a", "b"] * 20)
    with pytest.raises(DataFileError, match="recording='pump'"):
        read(table)
    assert rows_of(read(table, recording="pump").windows(20)) == [[*range(0, 40, 2)], [*range(1, 40, 2)]]


def test_a_coarse_clock_keeps_the_order_of_the_file():
    assert rows_of(read(timed(np.arange(40) // 4)).windows(40)) == runs((0, 40))


def test_columns_named_like_recordings_keep_windows_apart():
    table = timed(np.arange(24), Subject=np.repeat([7, 9], 12), trial_id=np.tile(np.repeat([1, 2], 6), 2))
    windows = read(table.drop(columns="time")).windows(5, 5)
    assert rows_of(windows) == runs(*((i, i + 5) for i in (0, 1, 6, 7, 12, 13, 18, 19)))
    assert windows.groups.tolist()[::2] == ["7 / 1", "7 / 2", "9 / 1", "9 / 2"]
    assert read(table, recording="subject").names.tolist() == [7, 9]


def test_a_clock_of_unknown_name_that_is_out_of_order_is_not_guessed_at():
    table = timed(np.tile(np.arange(30) / 4, 2), unit=np.repeat([1, 2], 30)).rename(columns={"time": "t"})
    assert read(table, recording="unit").variable_names == ("x",)
    table = table.sample(frac=1, random_state=0)
    with pytest.raises(DataFileError, match="time='t'"):
        read(table, recording="unit")
    assert rows_of(read(table, recording="unit", time="t").windows(30)) == runs((0, 30), (30, 60))


@pytest.mark.parametrize(
    "ticks", [np.arange(300) // 3, np.random.default_rng(0).uniform(0.1, 2, 300).cumsum()]
)
def test_a_coarse_or_uneven_clock_is_no_variable_and_shows_its_gap(ticks):
    recordings = read(timed(ticks + 60 * (np.arange(300) >= 120)).rename(columns={"time": "ts"}))
    assert recordings.variable_names == ("x",) and recordings.breaks.tolist() == [0, 120]


def test_a_clock_known_by_its_values_also_serves_when_the_variables_are_named():
    table = timed(np.r_[0:30, 100:130] / 2).rename(columns={"time": "t"})
    recordings = read(table, variables=["x"])
    assert recordings.variable_names == ("x",) and recordings.breaks.tolist() == [0, 30]
    with pytest.raises(DataFileError, match="time='t'"):
        read(table.sample(frac=1, random_state=0).assign(t=lambda rows: rows.index / 2), variables=["x"])


@pytest.mark.parametrize("dates", ["2024-03-14", ["2024-03-14", "2024-03-15"] + [""] * 58])
def test_a_date_that_is_constant_or_rare_does_not_hide_the_clock(dates):
    table = timed(np.r_[0:30, 100:130] / 2, checked=dates).rename(columns={"time": "t"})
    assert read(table).breaks.tolist() == [0, 30]


def test_measurements_are_not_mistaken_for_counters():
    rng = np.random.default_rng(0)
    for rows in (20, 50, 500):
        table = pd.DataFrame(
            {
                "walk": rng.normal(size=rows).cumsum(),
                "uniform": rng.random(rows),
                "counts": rng.integers(0, 2 * rows, rows),
                "wear": np.arange(rows) // 15 * 0.1,
                "sine": np.sin(np.arange(rows)),
                "stuck": 3.0,
                "open": rng.random(rows) < 0.5,
            }
        )
        assert read(table).variable_names == tuple(table)


def test_every_column_is_accounted_for():
    table = LOG.assign(n=np.arange(60), operator="Kim", sensor_id=4, spare=np.nan, meter=np.arange(60) * 0.5)
    account = said(read(table, label="state", ignore="valve"))
    assert "Variables (2): temperature, flow rate" in account and "Time: column 'timestamp'" in account
    reasons = {
        "valve": "as asked",
        "comment": "a comment",
        "operator": "text",
        "sensor_id": "an index",
        "spare": "empty",
    }
    for name, reason in reasons.items():
        assert f"Column {name!r} left out: {reason}" in account
    assert all(f"Column {name!r} left out: it runs like a counter" in account for name in ("n", "meter"))
    assert read(table, variables=["meter"]).rows[-1].tolist() == [29.5]


def test_a_missing_value_stays_missing_and_costs_no_other_sensor_its_rows():
    frame = LOG.assign(temperature=LOG["temperature"].mask(LOG.index.isin([0, 3, *range(10, 55)])))
    recordings = read(frame, label="state")
    assert_reads_as(recordings, frame)
    assert recordings.windows(10, 10).starts.tolist() == [0, 10, 20, 30, 40, 50]
    assert "Missing values (26.1%; most in 'temperature'): 47" in said(recordings)


def test_a_window_with_no_value_at_all_is_counted():
    frame = LOG.copy()
    frame.loc[18:31, list(VARIABLES)] = np.nan
    recordings = read(frame, label="state")
    windows = recordings.windows(10, 10)
    assert windows.starts.tolist() == [0, 10, 30, 40, 50]
    assert "Windows with no values, left out: 1" in said(recordings, windows)


def test_for_a_model_without_gaps_short_runs_are_held_and_never_filled_from_later_rows():
    x = np.arange(30.0) ** 2 % 97
    x[[3, 4]] = x[10:16] = np.nan
    recordings = read(pd.DataFrame({"x": x, "time": range(30)})).filled()
    windows = recordings.windows(10, 10)
    assert windows.X[0][:6, 0].tolist() == [0, 1, 4, 4, 4, 25] and windows.starts.tolist() == [0, 20]
    assert "(up to 5 rows): 7" in said(recordings)
    assert "Windows with missing values, left out: 1" in said(recordings, windows)
    with pytest.raises(DataFileError, match="gaps, most in 'x', and only the default InCNN"):
        recordings.windows(16)


def test_a_missing_value_is_not_filled_from_another_recording():
    table = pd.DataFrame({"x": [1, 2, 100, np.nan, 7], "recording": list("aaabb")})
    assert np.isnan(read(table).filled().rows[3, 0])


def test_a_sensor_that_is_absent_or_empty_at_prediction_is_all_missing_and_named():
    new = LOG.drop(columns="valve").assign(temperature=np.nan)
    recordings = read(new, label="state", variables=VARIABLES)
    assert_reads_as(recordings, new.assign(valve=np.nan))
    assert "absent or empty, so missing in every row: 'temperature', 'valve'" in said(recordings)
    with pytest.raises(DataFileError, match="lacks the columns 'speed', 'load'"):
        read(new, variables=["speed", "load"])
    with pytest.raises(DataFileError, match=r"no column 'flow rat'\. Did you mean 'flow rate'"):
        read_with(LOG, Roles(variables=["valve", "flow rat"]))


def test_a_window_answers_for_its_last_row():
    recordings = read(LOG, label="state")
    windows = recordings.windows(15, 15)
    assert windows.y.tolist() == ["idle", "Running", "01A", "01A"]
    assert recordings.start_times(windows)[3] == LOG["timestamp"][45]
    assert recordings.end_times(windows)[3] == LOG["timestamp"][59]


def test_a_window_whose_last_row_has_no_label_is_left_out_of_training_only():
    recordings = read(LOG.assign(state=LOG["state"].mask(LOG.index.isin([3, 29]))), label="state")
    windows = recordings.windows(15, 15)
    assert windows.y.tolist() == ["idle", "01A", "01A"]
    assert "last row has no label, left out: 1" in said(recordings, windows)
    assert "Classes that no sample has: 'Running'" in said(recordings, windows)
    assert recordings.windows(15, 15, labelled=False).y.tolist() == ["idle", None, "01A", "01A"]


def test_a_window_that_fits_nowhere_says_what_does():
    with pytest.raises(DataFileError, match="cut at gaps in time, can give 10 at most"):
        read(timed(np.r_[0:10, 50:58])).windows(11)


def test_one_recording_is_split_in_time_even_if_a_class_has_one_stretch():
    state = np.repeat(["a", "b", "a", "once", "b", "a"], 100)
    windows = read(timed(np.arange(600), state=state), label="state").windows(10, 2)
    train, test = split(windows, windows.y, random_state=0)
    rows = np.array(rows_of(windows))
    assert not np.intersect1d(rows[train], rows[test]).size
    assert set(windows.y[train]) == set(windows.y[test]) == {"a", "b", "once"}


@pytest.fixture
def folder(tmp_path):
    for (state, part), name in zip(LOG.groupby("state", sort=False), "abc", strict=True):
        (tmp_path / state).mkdir()
        part.drop(columns="state").to_csv(tmp_path / state / f"{name}.csv", index=False)
    return tmp_path


def test_a_folder_may_mix_formats_and_orders_of_columns(folder):
    part = LOG[:20].drop(columns="state").iloc[:, ::-1].rename(columns=str.upper)
    part.to_csv(folder / "idle" / "a10.TXT", sep=";", decimal=",")
    part.to_parquet(folder / "idle" / "a2.parquet")
    (folder / "idle" / "photo.png").write_bytes(b"\x89PNG")
    (folder / "idle" / "._a.csv").write_bytes(b"\0\5")
    (folder / "idle" / "failed.csv").touch()
    (folder / "README.txt").write_text("Recorded in 2024\n")
    recordings = read(folder)
    windows = recordings.whole()
    assert windows.groups.tolist() == [
        "01A/c.csv",
        "Running/b.csv",
        "idle/a2.parquet",
        "idle/a10.TXT",
        "idle/a.csv",
    ]
    assert windows.y.tolist() == ["01A", "Running", "idle", "idle", "idle"]
    expected = LOG[list(VARIABLES)].to_numpy(np.float32).reshape(3, 20, 3)[[2, 1, 0, 0, 0]]
    np.testing.assert_array_equal(windows.X[:], expected)
    for remark in ("that are not tables", "outside the class folders", "without rows of numbers"):
        assert f"Files {remark}, left out: 1" in said(recordings)


def test_a_file_that_lacks_a_column_is_named(folder):
    LOG.drop(columns=["state", "valve"]).to_csv(folder / "idle" / "z.csv")
    with pytest.raises(DataFileError, match=r"z\.csv has no column 'valve'"):
        read(folder)
    assert read(folder, ignore=["valve"]).variable_names == VARIABLES[:2]
    assert np.isnan(read(folder, variables=VARIABLES).rows[-60:, 2]).all()
    with pytest.raises(DataFileError, match=r"no column 'valv'\. Did you mean 'valve'"):
        read(folder, ignore=["valv"])


def test_a_subfolder_that_cannot_be_read_is_not_passed_over(folder, monkeypatch):
    def scandir(path, scandir=os.scandir):
        if os.fspath(path).endswith("idle"):
            raise PermissionError(path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(PermissionError, match="idle"):
        read(folder)


def test_folders_within_a_class_are_remarked_on(folder):
    (folder / "Running").rename(folder / "idle" / "Running")
    assert "whose class is the folder at the top: 1" in said(read(folder))


def test_files_in_a_folder_may_bring_their_own_labels(tmp_path):
    LOG.to_csv(tmp_path / "monday.csv")
    assert_reads_as(read(tmp_path, label="state"), LOG)


def test_recordings_of_4_3_and_6_rows_are_padded_stretched_or_windowed():
    table = pd.DataFrame(
        {"x": [0, 5, 10, 15, 0, 10, 0, 1, 0, 1, 0, 1, 0], "recording": list("aaaabbbcccccc")}
    )
    recordings = read(table)
    padded, nan = recordings.whole(), np.nan
    np.testing.assert_array_equal(padded.X[:2, :, 0], [[nan, nan, 0, 5, 10, 15], [nan, nan, nan, 0, 10, 0]])
    assert "Recordings of 3 to 6 rows, padded or cut at the start to 6: 2" in said(recordings, padded)
    cut = recordings.whole(4)
    assert (cut.X[2][:, 0].tolist(), cut.starts.tolist()) == ([1, 0, 1, 0], [0, 0, 2])
    with pytest.raises(DataFileError, match="6 rows, too long for one sample of at most 4"):
        recordings.whole(3)
    with pytest.raises(DataFileError, match="needs stretch=True"):
        recordings.filled().whole()
    whole = recordings.whole(stretch=True)
    np.testing.assert_allclose(whole.X[:2, :, 0], [[0, 3, 6, 9, 12, 15], [0, 4, 8, 8, 4, 0]], atol=1e-6)
    assert "Recordings of 3 to 6 rows, resampled to 6: 2" in said(recordings, whole)
    windows = recordings.windows(4, 1)
    assert windows.groups.tolist() == list("accc")
    assert "shorter than a window, left out: 1 (first: 'b')" in said(recordings, windows)
