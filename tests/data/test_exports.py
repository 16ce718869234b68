"""Files as particular historians and loggers write them."""

import numpy as np
import pandas as pd
import pytest

from keras_incnn.data import DataFileError, read
from tests.logs import VARIABLES, assert_reads_as, log, said

WIDE = log().drop(columns="comment")
_MELTED = WIDE.melt("timestamp", list(VARIABLES), var_name="tag")
BLOCKS = _MELTED.assign(timestamp=_MELTED["timestamp"] + pd.to_timedelta(np.repeat([0, 1, 2], 60), "s"))
TURNS = BLOCKS.sort_values("timestamp", ignore_index=True)


@pytest.fixture
def saved(tmp_path):
    def save(content, **dialect):
        text = content if isinstance(content, str) else content.to_csv(index=False, **dialect)
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        return tmp_path / "log.csv"

    return save


def with_epoch(frame):
    milliseconds = frame["timestamp"].astype("datetime64[ms]").astype("int64")
    return frame.drop(columns="timestamp").assign(t_stamp=milliseconds)


@pytest.mark.parametrize("frame", [BLOCKS, TURNS, with_epoch(BLOCKS), with_epoch(TURNS)])
@pytest.mark.parametrize(
    ("tag", "others"),
    [("TagName", {"OPCQuality": 192}), ("_field", {"table": 0}), ("tagid", {"integrity": 1}), ("quelle", {})],
)
def test_sensors_are_never_interleaved_and_the_advice_separates_them(saved, frame, tag, others):
    frame = frame.assign(tag=frame["tag"].factorize()[0]) if tag == "tagid" else frame
    path = saved(frame.rename(columns={"tag": tag}).assign(**others))
    with pytest.raises(DataFileError, match=f"take turns.* tag='{tag}'"):
        read(path)
    np.testing.assert_array_equal(read(path, tag=tag).rows, read(TURNS).rows)


@pytest.mark.parametrize("frame", [WIDE, TURNS])
def test_machines_with_clocks_of_their_own_are_never_interleaved(frame):
    later = frame.assign(timestamp=frame["timestamp"] + pd.Timedelta("7s"))
    both = pd.concat([frame.assign(host="a"), later.assign(host="b")], ignore_index=True)
    with pytest.raises(DataFileError, match="recording='host'"):
        read(both)
    assert read(both, recording="host").names.tolist() == ["a", "b"]


def test_a_name_beside_one_sensor_is_no_tag():
    frame = WIDE[["timestamp", "flow rate"]].assign(name=np.repeat(["pump 1", "pump 2"], 30))
    assert read(frame).variable_names == ("flow rate",)


def test_a_reading_of_bad_quality_is_missing():
    bad = TURNS.index % 20 == 7
    found = read(TURNS.assign(value=TURNS["value"].mask(bad, 0), quality=np.where(bad, "Bad_Comm", "Good")))
    np.testing.assert_array_equal(found.rows, read(TURNS.assign(value=TURNS["value"].mask(bad))).rows)
    assert "is bad, taken as missing: 9" in said(found)


def test_points_between_thousands_are_known_by_a_comma_far_below(saved):
    rows = [f"{1001 + i % 7 * 111:,}".replace(",", ".") + (";0,5" if i > 550 else ";0") for i in range(600)]
    assert read(saved("\n".join(["speed;load", *rows]))).rows[:2, 0].tolist() == [1001, 1112]


def test_a_dropout_does_not_hide_an_offset():
    with pytest.raises(DataFileError, match="Subtract a fixed offset"):
        read(WIDE.assign(valve=(WIDE["valve"] + 1e9).mask(WIDE.index == 9, 0)))


def test_a_switch_with_a_rare_third_state_is_a_mode():
    found = read(WIDE.assign(pump=["ON"] * 30 + ["TRIP"] + ["OFF"] * 29))
    assert found.variable_names[3:] == ("pump=off", "pump=on", "pump=trip")
    assert found.rows[:, 3:].sum(axis=0).tolist() == [29, 30, 1]


@pytest.mark.parametrize("unit", ["in H2O", "1/min", "% RH", "kW h"])
def test_a_unit_of_two_words_drops_no_sensor(saved, unit):
    assert_reads_as(
        read(saved(WIDE.assign(valve=WIDE["valve"].astype(str) + f" {unit}")), label="state"), WIDE
    )


@pytest.mark.parametrize(
    "cell",
    [lambda i: f"{i}.5{'kB' if i % 3 else 'MB'}", lambda i: "No Data" if i % 12 else f"{i * i % 97}.{i}"],
)
def test_a_sensor_that_cannot_be_read_is_refused_and_not_dropped(cell):
    with pytest.raises(DataFileError, match="in column 'b' is not a finite number"):
        read(pd.DataFrame({"a": np.sin(np.arange(300)), "b": [*map(cell, range(300))]}))


def test_a_code_for_no_value_is_found_in_float32_after_a_comma_and_among_modes(saved):
    frame = pd.DataFrame({"a": [1.5, -999.9, 2.5, 0.5], "mode": ["auto", "Bad", "hand", "auto"]})
    for source, code in [(frame.astype({"a": "f4"}), -999.9), (saved(frame, sep=";", decimal=","), "-999,9")]:
        rows = read(source, variables=["a", "mode"], missing=[code, "Bad"]).rows
        np.testing.assert_array_equal(rows[:3], [[1.5, 1, 0], [np.nan] * 3, [2.5, 0, 1]])


@pytest.mark.parametrize("time", ["timestamp", '"Date Time, GMT-05:00"'])
def test_a_column_named_with_a_hash_shifts_no_names(saved, time):
    frame = WIDE.drop(columns="state").assign(Stopped="").rename_axis("#")
    found = read(saved(frame.to_csv().replace("timestamp", time)))
    assert found.variable_names == VARIABLES
    np.testing.assert_array_equal(found.rows, WIDE[list(VARIABLES)].to_numpy("float32"))


def test_the_advice_on_unequal_rates_works():
    frame = WIDE.assign(
        timestamp=pd.to_datetime(np.r_[0:30, 30:180:5], unit="s"), state=np.repeat([0, 1], 30)
    )
    with pytest.raises(DataFileError, match="every='5s'"):
        read(frame, label="state").windows(3)
    assert set(read(frame, label="state", every="5s").windows(3).y) == {0, 1}
