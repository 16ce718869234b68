"""A reading a row, and the grid."""

import io

import numpy as np
import pandas as pd
import pytest

from keras_incnn.data import DataFileError, read
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.sources import read_stream
from tests.logs import VARIABLES, assert_reads_as, log, said

WIDE = log().drop(columns="comment")
NARROW = WIDE.melt(["timestamp", "state"], var_name="tag")


def readings(**sensors):
    """A table of each sensor's seconds, in which a value is random."""
    rng = np.random.default_rng(0)
    parts = [
        pd.DataFrame({"time": at, "tag": tag, "value": rng.random(len(at))}) for tag, at in sensors.items()
    ]
    return pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)


@pytest.mark.parametrize(
    "frame",
    [
        NARROW,
        NARROW.sort_values("timestamp", kind="stable"),
        NARROW.assign(quality=192, unit="bar"),
        NARROW.rename(columns={"tag": "TagName", "value": "Messwert"}),
        NARROW.rename(columns={"tag": "variable", "value": "pv"}),
        pd.concat([NARROW[:100], NARROW[80:]]),
    ],
)
def test_a_melted_table_reads_as_the_wide_one(tmp_path, frame):
    frame.to_csv(tmp_path / "log.csv", sep=";", decimal=",")
    for source in (frame, tmp_path / "log.csv"):
        assert_reads_as(recordings := read(source, label="state"), WIDE)
        np.testing.assert_array_equal(recordings.times, WIDE["timestamp"])


def test_staggered_readings_appear_in_the_next_row_of_the_grid():
    late = pd.to_timedelta(np.repeat([0, 1, 2], 60), "s")
    recordings = read(NARROW.assign(timestamp=NARROW["timestamp"] + late), label="state")
    expected = WIDE.assign(**{name: WIDE[name].shift() for name in VARIABLES[1:]})
    np.testing.assert_array_equal(recordings.rows[:60], expected[list(VARIABLES)].to_numpy("float32"))
    assert recordings.every == "30s" and "Grid: a row every 30s" in said(recordings)


@pytest.mark.parametrize("late", [0, 1])
@pytest.mark.parametrize("value", ["value", "pv"])
def test_names_that_take_turns_may_be_sensors_or_machines(late, value):
    times = NARROW["timestamp"] + pd.to_timedelta(np.repeat([0, late, 2 * late], 60), "s")
    frame = NARROW.assign(timestamp=times).rename(columns={"tag": "quelle", "value": value})
    with pytest.raises(DataFileError, match=r"tag='quelle'.* recording='quelle'"):
        read(frame, label="state")
    assert read(frame, label="state", tag="quelle").variable_names == VARIABLES
    assert len(read(frame, label="state", recording="quelle").names) == 3


@pytest.mark.parametrize("seed", range(5))
def test_the_grid_holds_the_latest_reading_and_later_rows_change_nothing(seed):
    rng = np.random.default_rng(seed)
    table = readings(fast=np.arange(300.0), slow=np.arange(3, 300, 20), odd=np.sort(rng.uniform(0, 299, 25)))
    recordings = read(table, every=(every := rng.integers(1, 9)), variables=["fast", "slow", "odd"])
    assert recordings.times.tolist() == list(range(0, 299 + every, every))
    for row, time in zip(recordings.rows, recordings.times, strict=True):
        latest = table[table["time"] <= time].groupby("tag")["value"].last()
        np.testing.assert_array_equal(row, latest.reindex(["fast", "slow", "odd"]).astype("float32"))
    early = read(table[table["time"] <= 20 * every], every=every, variables=recordings.variable_names)
    np.testing.assert_array_equal(early.rows, recordings.rows[:21])


def test_a_steady_sensor_that_falls_silent_is_missing_and_one_that_reports_changes_is_not():
    table = readings(a=np.arange(200), b=np.r_[0:100:5, 150:200:5], valve=[0, 3, 40])
    rows = read(table).rows
    assert np.flatnonzero(np.isnan(rows[:, 1])).tolist() == list(range(113, 150))
    assert not np.isnan(rows[:, [0, 2]]).any()


@pytest.mark.parametrize(("pause", "other"), [(20, slice(None, None, 2)), (10**8, [0, 7])])
def test_where_all_sensors_fall_silent_the_grid_has_a_gap_and_no_rows(pause, other):
    at = np.r_[0:40, 40 + pause : 80 + pause]
    recordings = read(readings(a=at, b=at[other]))
    assert recordings.times.tolist() == at.tolist() and recordings.breaks.tolist() == [0, 40]


@pytest.mark.parametrize(("every", "limit"), [("1us", "values"), ("1ms", "rows for each reading")])
def test_a_grid_past_the_limits_is_refused_before_it_is_built(every, limit):
    with pytest.raises(DataFileError, match=f"too many {limit}.* every="):
        read(NARROW, every=every)


@pytest.mark.parametrize(
    ("frame", "every"), [(NARROW, "soon"), (NARROW, "-1s"), (readings(a=[1], b=[2]), "1s")]
)
def test_a_wrong_step_is_refused(frame, every):
    with pytest.raises(DataFileError, match="is no step"):
        read(frame, every=every)


def test_a_wide_table_goes_onto_the_grid_too():
    recordings = read(WIDE, label="state", every="1min")
    assert_reads_as(recordings, WIDE.iloc[[*range(0, 60, 2), 59]])


def test_tags_may_hold_switches_units_modes_and_the_label(tmp_path):
    cells = {
        "valve": np.where(WIDE["valve"] % 2, "ON", "OFF"),
        "temperature": WIDE["temperature"].map("{} °C".format),
    }
    wide = WIDE.assign(**cells, mode=["auto", "purge"] * 30)
    table = wide.melt("timestamp", var_name="tag").sort_values("timestamp", kind="stable")
    table[(table["tag"] != "state") | ~table["value"].duplicated()].to_csv(tmp_path / "log.csv", index=False)
    assert_reads_as(read(tmp_path / "log.csv", label="state"), WIDE.assign(valve=WIDE["valve"] % 2))
    assert read(tmp_path / "log.csv", variables=["mode"]).rows[:2].tolist() == [[1, 0], [0, 1]]
    np.testing.assert_array_equal(read(tmp_path / "log.csv", target="flow rate").targets, WIDE["flow rate"])


def test_a_folder_of_stays_needs_only_a_grid(tmp_path):
    (tmp_path / "1.txt").write_text("Time,Parameter,Value\n00:00,RecordID,1\n00:00,Age,54\n01:37,HR,60\n")
    (tmp_path / "2.txt").write_text("Time,Parameter,Value\n00:00,RecordID,2\n00:00,Age,-1\n25:10,pH,7.4\n")
    recordings = read(tmp_path, every="1h", missing=-1)
    samples, nan = recordings.whole(), np.nan
    assert (samples.variable_names, samples.shape) == (("Age", "HR", "pH"), (2, 27, 3))
    np.testing.assert_array_equal(samples[0][-4:], [[nan] * 3, [54, nan, nan], [54, nan, nan], [54, 60, nan]])


def test_the_grid_keeps_the_zone_of_the_log():
    frame = NARROW.assign(timestamp=NARROW["timestamp"].dt.tz_localize("Asia/Kolkata"))
    assert str(read(frame, every="1min").times_at([1])[0]) == "2024-03-14 23:51:00+05:30"


class Drip(io.BytesIO):
    """Gives one line at a time, and counts them."""

    lines = 0

    def read1(self, size=-1):
        self.lines += 1
        return self.readline()


def test_a_stream_is_read_by_the_rules_of_files_and_no_row_waits_for_the_next():
    frame = WIDE[:30].assign(valve=np.where(WIDE["valve"][:30] % 2, "ON", "OFF"))
    file = Drip(("Line 4\n" + frame.to_csv(sep=";", decimal=",", index=False)).encode("utf-8-sig"))
    roles = Roles(label="state", variables=[*VARIABLES, "absent"], for_model=True)
    parts = [(part, file.lines) for part in read_stream(file, roles)]
    assert [lines for _, lines in parts] == list(range(3, 33))
    whole = read(frame, label="state", variables=roles.variables)
    np.testing.assert_array_equal(np.concatenate([part.rows for part, _ in parts]), whole.rows)
    np.testing.assert_array_equal([part.times[0] for part, _ in parts], whole.times)
