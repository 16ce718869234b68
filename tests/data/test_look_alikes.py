"""Cells and columns that pass for something else: each gives the right result, or a message."""

import io

import numpy as np
import pandas as pd
import pytest

from keras_incnn.cli.samples import Source, for_training
from keras_incnn.data import DataFileError, read
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.sources import read_stream, read_with
from keras_incnn.events.columns import as_times
from tests.logs import VARIABLES, assert_reads_as, log, said

LOG = log().drop(columns="comment")
ROWS = np.arange(1200)


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="log.csv", **options):
        frame.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return save


def grouped(values, mark):
    return [f"{value:,}".replace(",", mark) for value in values]


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("other", [None, ".", ","])
@pytest.mark.parametrize("shape", ["around 1000", "late", "wide", "negative"])
def test_a_mark_between_thousands_is_known_by_the_numbers_without_one(saved, mark, other, shape):
    rng = np.random.default_rng(0)
    values = {
        "around 1000": rng.integers(950, 1050, 1200),
        "late": rng.integers(900, 990, 1200) + 100 * (ROWS > 700),
        "wide": np.exp(rng.uniform(0, 12, 1200)).astype(int),
        "negative": -rng.integers(950, 1050, 1200),
    }[shape]
    frame = pd.DataFrame({"p": grouped(values, mark), "q": rng.normal(size=1200).round(2 * bool(other))})
    path = saved(frame if other else frame.astype({"q": int}), sep=";", decimal=other or ".")
    np.testing.assert_array_equal(read(path).rows[:, 0], values)


@pytest.mark.parametrize("mark", ".,")
def test_one_file_of_a_folder_shows_the_thousands_of_another(saved, mark):
    values = np.random.default_rng(0).integers(900, 990, 60) + np.array([[0], [200]])
    for name, each in zip(("a.csv", "b.csv"), values, strict=True):
        path = saved(pd.DataFrame({"p": grouped(each, mark), "valve": LOG["valve"]}), name, sep=";")
    np.testing.assert_array_equal(read(path.parent).rows[:, 0], values.ravel())


def test_three_decimals_stay_decimals_or_are_asked_about(saved):
    values = np.random.default_rng(0).uniform(1, 9, 60).round(3)
    cells = [f"{value:.3f}" for value in values]
    for odd, missing in [("0", ()), ("5", ()), ("-999", ()), ("9999", ()), ("999", 999)]:
        path = saved(pd.DataFrame({"p": [odd, *cells], "q": 1}))
        np.testing.assert_array_equal(read(path, missing=missing).rows[1:, 0], values.astype("float32"))
    with pytest.raises(DataFileError, match=r"line 2: '999' in column 'p' .* thousands"):
        read(path)


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("wholes", [[100], [45, 100]])
def test_whole_numbers_among_three_fixed_decimals_show_no_thousands(saved, mark, wholes):
    values = np.r_[np.random.default_rng(0).uniform(1, 90, 200).round(3), 1.02, wholes]
    frame = pd.DataFrame({"p": values, "q": values / 100})
    rows = read(saved(frame, sep=";", decimal=mark, float_format="%.3f")).rows
    np.testing.assert_array_equal(rows[:, 0], values.astype("float32"))


@pytest.mark.parametrize("step", ["1s", "7s", "30s", "60s", "250ms"])
@pytest.mark.parametrize("dates", [None, "%Y%m%d", "%d.%m.%Y"])
@pytest.mark.parametrize("padded", [True, False])
def test_a_time_of_day_without_colons_has_no_gap_at_each_minute(saved, step, dates, padded):
    times = pd.Series(pd.date_range("2024-03-14 09:57", periods=800, freq=step)).drop(range(400, 420))
    clock = times.dt.strftime("%H%M%S.%f" if step == "250ms" else "%H%M%S")
    frame = pd.DataFrame({"time": clock if padded else pd.to_numeric(clock), "x": np.sin(times.index)})
    recordings = read(saved(frame.assign(date=times.dt.strftime(dates)) if dates else frame))
    np.testing.assert_array_equal(recordings.times, times if dates else times - times.dt.normalize())
    assert recordings.breaks.tolist() == [0, 400] and recordings.variable_names == ("x",)


@pytest.mark.parametrize(("step", "digits"), [("D", 6), ("h", 8), ("min", 10), ("s", 12)])
def test_a_date_without_marks_has_no_gap_at_each_turn(saved, step, digits):
    times = pd.date_range("2024-02-20", periods=60, freq=f"2{step}")
    recordings = read(saved(LOG.assign(timestamp=times.strftime("%Y%m%d%H%M%S"[:digits]))), label="state")
    assert_reads_as(recordings, LOG)
    np.testing.assert_array_equal(recordings.times, times)


def test_four_digits_of_a_clock_are_not_guessed_at(saved):
    times = pd.date_range("2024-03-14 09:30", periods=60, freq="min").strftime("%H%M")
    with pytest.raises(DataFileError, match="hours and minutes, or minutes and seconds"):
        read(saved(LOG.assign(timestamp=times)))


@pytest.mark.parametrize("times", [100 * ROWS[:60], 50 * ROWS[:60], np.r_[0:30, 100:130], 0.5 * ROWS[:60]])
def test_a_count_that_happens_to_fit_a_clock_stays_a_count(times):
    np.testing.assert_array_equal(read(LOG.assign(timestamp=times), label="state").times, times)


def test_a_frame_to_scan_is_timed_as_a_file_is():
    times = as_times(pd.Series([95957, 95958, 95959, 100000, 100001]))
    assert times.total_seconds().tolist() == [*range(35997, 36002)]


class Trickle(io.BytesIO):
    def read1(self, size):
        return self.readline()


def trickled(times, roles):
    text = "time,flow\n" + "".join(f"{time},1\n" for time in times)
    return [part.times[0] for part in read_stream(Trickle(text.encode()), roles)]


def trained_on(times):
    habit = for_training(Source(LOG.assign(timestamp=times), Roles(label="state"), window=4))[1]
    return Roles(packed=habit.reading["packed"])


def test_rows_that_come_one_by_one_are_timed_as_in_training():
    roles = trained_on(pd.date_range("2024-03-14 09:59:30", periods=60, freq="s").strftime("%H%M%S"))
    times = trickled([95958, 95959, 100000], roles)
    assert [time / np.timedelta64(1, "s") for time in times] == [35998, 35999, 36000]


@pytest.mark.parametrize("counts", [[58, 59, 60], [20010001, 20010101], [200101010059, 200101010060]])
def test_a_count_that_comes_row_by_row_stays_one_where_it_looks_like_a_date(counts):
    for roles in (trained_on(LOG["timestamp"]), trained_on(ROWS[:60]), Roles()):
        assert trickled(counts, roles) == counts


@pytest.mark.parametrize(("spelling", "day_first"), [("%d/%m/%Y %H:%M", True), ("%m/%d/%Y %H:%M", False)])
def test_a_day_that_fits_both_ways_is_read_as_in_training(spelling, day_first):
    times = pd.Series(pd.date_range("2024-03-04", periods=60, freq="12h"))
    frame = LOG.assign(timestamp=times.dt.strftime(spelling))
    _, habit = for_training(Source(frame, Roles(label="state"), window=4))
    assert habit.reading["day_first"] is day_first
    np.testing.assert_array_equal(habit.read(Source(frame[:2], Roles())).times, times[:2])


@pytest.mark.parametrize("names", [("time", "time"), ("a Time", "b Time"), ("t1", "t2"), ("time", "time.1")])
@pytest.mark.parametrize("kind", ["dates", "numbers"])
@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [4, 0, 1, 2, 3], [4, 1, 0, 3, 2]])
def test_a_time_for_each_sensor_reads_as_a_reading_a_row(saved, names, kind, dialect, order):
    rng, start = np.random.default_rng(0), pd.Timestamp("2024-03-14")
    seconds = np.arange(0, 120, 2), np.arange(1, 120, 6)
    times = [start + pd.to_timedelta(each, "s") if kind == "dates" else each for each in seconds]
    parts = [pd.DataFrame({"time": each, "value": rng.normal(size=len(each)).round(2)}) for each in times]
    narrow = read(pd.concat([part.assign(tag=tag) for part, tag in zip(parts, "ab", strict=True)]))
    frame = pd.concat(parts, axis=1).set_axis([names[0], "a", names[1], "b"], axis=1)
    recordings = read(saved(frame.assign(remark="checked").iloc[:, order], **dialect))
    assert recordings.variable_names == ("a", "b") and "times of their own" in said(recordings)
    np.testing.assert_array_equal(recordings.rows, narrow.rows)
    np.testing.assert_array_equal(recordings.times, narrow.times)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("timestamp.1", LOG["timestamp"]),
        ("service timestamp", pd.Timestamp("2024-01-01")),
        ("received", LOG["timestamp"] + pd.Timedelta("2s")),
    ],
)
def test_other_times_among_the_sensors_are_left_out(name, cells):
    frame = LOG.copy()
    frame.insert(2, name, cells)
    assert_reads_as(read(frame, label="state"), LOG)


@pytest.mark.parametrize(("name", "form"), [("charge", "{}A"), ("batch", "{}"), ("Lot No", "{}E2")])
def test_the_name_of_a_batch_is_no_number(saved, name, form):
    frame = LOG.assign(**{name: [form.format(101 + row // 20) for row in range(60)]})
    recordings = read(saved(frame), label="state")
    assert_reads_as(recordings, LOG)
    assert f"{name!r} left out: an index or identifier" in said(recordings)


def test_a_current_in_whole_amperes_is_one(saved):
    recordings = read(saved(LOG.assign(valve=(100 + LOG["valve"]).astype(str) + "A")), label="state")
    assert_reads_as(recordings, LOG.assign(valve=100 + LOG["valve"]))


def test_a_supply_that_fails_once_is_no_batch(saved):
    volts = np.repeat([24, 0], 30)
    recordings = read(saved(LOG.assign(valve=[f"{volt}V" for volt in volts])), label="state")
    assert_reads_as(recordings, LOG.assign(valve=volts))


def test_a_meter_is_not_the_time_since_1970():
    frame = LOG.drop(columns="timestamp")
    counts = 1_200_000_000 + np.random.default_rng(0).integers(1, 10**5, 60).cumsum()
    recordings = read(frame.assign(energy_Wh=counts), label="state")
    assert recordings.times is None and recordings.variable_names == (*VARIABLES, "energy_Wh")
    with pytest.raises(DataFileError, match="'E7' may be a time that counts from 1970, or a meter"):
        read(frame.assign(E7=counts), label="state")
    assert read(frame.assign(E7=counts), variables=VARIABLES).times is None
    for packed in (None, False):
        roles = Roles(variables=VARIABLES, for_model=True, packed=packed)
        assert (read_with(frame.assign(E7=counts), roles).times is None) == (packed is False)
