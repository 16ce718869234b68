"""Which columns are variables, and what their cells mean."""

import gzip
import shlex
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from keras_incnn.data import DataFileError, read
from keras_incnn.data.readers.account import LIMITS
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.sources import read_with
from tests.logs import VARIABLES, assert_reads_as, log, said

LOG = log()
PLAIN = LOG.drop(columns="comment")
RNG = np.random.default_rng(0)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log.csv"):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(("separator", "ending"), [(",", ";"), ("\t", ";"), (";", ","), (",", "; ")])
@pytest.mark.parametrize("header", [True, False])
def test_a_mark_that_ends_each_row_is_no_part_of_the_last_sensor(saved, separator, ending, header):
    frame = LOG[["state", "valve", "flow rate", "temperature"]]
    content = frame.to_csv(index=False, header=header, sep=separator).replace("\n", f"{ending}\n")
    recordings = read(saved(content), label="state" if header else "x1")
    np.testing.assert_array_equal(recordings.rows, frame.iloc[:, 1:].to_numpy("float32"))


@pytest.mark.parametrize("title", ["TOA5,Station,CR1000,Std.32,prog.CR1\n", "Pump house\n", ""])
@pytest.mark.parametrize(
    "below",
    ["TS,Deg C,l/min,steps,\n,Avg,Avg,Smp,Smp\n", "when,warmth,litres,turns,text\n", ",Max,Min,Tot,\n"],
)
def test_the_names_are_found_among_title_units_and_statistics(saved, title, below):
    content = title + PLAIN.to_csv(index=False).replace("\n", f"\n{below}", 1)
    assert read(saved(content)).variable_names == VARIABLES


@pytest.mark.parametrize("offset", [1e8, 1e9, -1e12])
def test_an_offset_that_float32_cannot_carry_gets_the_error_of_an_array(saved, offset):
    frame = LOG.assign(valve=LOG["valve"] + offset)
    for source in (frame, saved(frame)):
        with pytest.raises(DataFileError, match=r"'valve' changes by 8 around .* Subtract a fixed offset"):
            read(source, label="state")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_encodings_and_compression_change_nothing_in_a_folder_either(saved, encoding, suffix):
    frame = PLAIN.rename(columns={"temperature": "t (°c)"}).replace({"idle": "arrêt"})
    content = frame.to_csv(index=False, sep="\t").encode(encoding)
    path = saved(gzip.compress(content) if suffix.endswith("gz") else content, f"log{suffix}")
    for source in (path, path.parent):
        assert_reads_as(read(source, label="state"), frame, ("t (°c)", *VARIABLES[1:]))


def test_the_first_letter_with_an_accent_may_come_late(saved, monkeypatch):
    monkeypatch.setattr("keras_incnn.data.readers.tables._BLOCK_BYTES", 500)
    frame = PLAIN.replace({"01A": "arrêt"})
    assert_reads_as(read(saved(frame.to_csv().encode("cp1252")), label="state"), frame)


def test_a_packed_file_past_the_limit_is_refused_before_it_is_parsed(saved, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes once unpacked", 10**5)
    with pytest.raises(DataFileError, match="too many bytes once unpacked"):
        read(saved(gzip.compress(bytes(10**6)), "log.csv.gz"))


@pytest.mark.parametrize(
    "wear",
    [
        lambda pace: pace * np.arange(60),
        lambda pace: np.cumsum(RNG.uniform(0.9, 1.1, 60) * pace),
        lambda pace: np.cumsum(RNG.poisson(pace, 60)),
    ],
    ids=["straight", "nearly straight", "whole numbers"],
)
@pytest.mark.parametrize("fast", [20, 1])
def test_wear_that_rises_within_each_recording_is_kept(wear, fast):
    parts = [LOG.assign(recording=i, wear=wear(2.0 if i < fast else 1.0), tick=range(60)) for i in range(40)]
    assert read(pd.concat(parts), label="state").variable_names == (*VARIABLES, "wear")


def test_a_running_total_is_kept_and_remarked_on():
    recordings = read(LOG.assign(energy=RNG.random(60).cumsum()))
    assert "energy" in recordings.variable_names and "'energy' only rises" in said(recordings)


def test_a_second_clock_is_left_out_however_uneven_the_time():
    seconds = RNG.uniform(1, 2, 60).cumsum()
    frame = LOG.assign(timestamp=seconds, age=7 + seconds / 60, uptime=seconds + RNG.random(60))
    assert read(frame).variable_names == VARIABLES


@pytest.mark.parametrize("current", [RNG.normal(size=60), RNG.integers(-99, 9, 60), RNG.integers(9, 40, 60)])
def test_a_current_named_id_is_kept_and_identifiers_are_not(current):
    frame = LOG.assign(Id=current, Iq=current, line_id=np.arange(60) % 3, lot_id=np.arange(60) // 20 % 2)
    assert read(frame.assign(RecordID=7)).variable_names == (*VARIABLES, "Id", "Iq")


@pytest.mark.parametrize("spelling", ["{} °C", "{}%", "{} m3/h", "{}V", "${}", "{}\u00a0€"])
@pytest.mark.parametrize("mark", ".,")
def test_a_unit_in_each_cell_is_dropped(saved, spelling, mark):
    cells = {name: [spelling.format(str(x).replace(".", mark)) for x in LOG[name]] for name in VARIABLES}
    assert_reads_as(read(saved(LOG.assign(**cells)), label="state"), LOG)


@pytest.mark.parametrize(("usual", "odd"), [("{} V", "5 mV"), ("{}", "5k"), ("{}%", "0.8")])
def test_another_unit_in_a_column_is_refused(usual, odd):
    cells = [odd if i == 7 else usual.format(x) for i, x in enumerate(LOG["temperature"])]
    with pytest.raises(DataFileError, match=f"row 7: '{odd}' in column 'temperature'"):
        read(LOG.assign(temperature=cells))


@pytest.mark.parametrize("rate", [10, 11, 30])
def test_a_slow_sensor_is_kept(saved, rate):
    frame = LOG.assign(temperature=LOG["temperature"].where(LOG.index % rate == 0))
    assert_reads_as(read(saved(frame), label="state"), frame)


@pytest.mark.parametrize("words", [("OFF", "ON"), ("no", "Yes"), ("closed", "open"), ("False", "TRUE")])
def test_a_switch_is_0_and_1(saved, words):
    frame = LOG.assign(valve=LOG["valve"] % 2)
    assert_reads_as(read(saved(frame.assign(valve=np.take(words, frame["valve"]))), label="state"), frame)


@pytest.mark.parametrize(
    "modes", [("auto", "manual", "purge"), ("high", "low", "off"), ("auto", "off", "on")]
)
def test_a_mode_that_is_named_is_a_variable_for_each_value_now_and_at_prediction(saved, modes):
    codes = LOG["valve"] % 3
    path = saved(LOG.assign(mode=np.take(modes, codes)))
    assert "'mode' left out: text. Name it in variables=" in said(read(path))
    trained = read(path, variables=["mode", "valve"])
    assert trained.variable_names == (*(f"mode={mode}" for mode in modes), "valve")
    np.testing.assert_array_equal(trained.rows[:, :3], np.eye(3)[codes])
    new = read(saved(LOG[:3].assign(mode=[modes[1], "", "test"])), variables=trained.variable_names)
    np.testing.assert_array_equal(new.rows[:, :3], [[0, 1, 0], [np.nan] * 3, [0, 0, 0]])
    assert "that are not known: 1" in said(new)


@pytest.mark.parametrize(
    ("name", "scale"), [("epoch_ms", 1000), ("unix", 1), ("logged", 10**9), ("ts", 1000)]
)
@pytest.mark.parametrize("variables", [None, VARIABLES])
def test_a_count_from_1970_is_the_time_under_any_name(saved, name, scale, variables):
    ticks = (1_710_000_000 + 10 * np.arange(60) + 3600 * (np.arange(60) >= 25)) * scale
    recordings = read(saved(LOG.drop(columns="timestamp").assign(**{name: ticks})), variables=variables)
    assert recordings.variable_names == VARIABLES and recordings.breaks.tolist() == [0, 25]


def test_a_file_without_the_label_column_is_left_out_and_counted(saved):
    saved(LOG.drop(columns=["state", "valve"]), "healthy/a.csv")
    recordings = read(saved(LOG, "runs/b.csv").parents[1], label="state")
    assert_reads_as(recordings, LOG)
    assert "Files without the label column, left out: 1" in said(recordings)


def test_periods_bytes_and_huge_identifiers_are_read(tmp_path):
    frame = LOG.assign(timestamp=pd.period_range("2024-03", periods=60, freq="D"))
    frame = frame.assign(state=LOG["state"].str.encode("utf-8"))[::-1]
    frame.assign(id=[Decimal(2**70)] * 60).to_parquet(tmp_path / "log.parquet")
    for source in (tmp_path / "log.parquet", frame.assign(id=2**70), frame.assign(session=2**70)):
        recordings = read(source, label="state")
        assert_reads_as(recordings, LOG)
        assert recordings.times[1] == np.datetime64("2024-03-02")


def test_codes_for_no_value_are_the_users_to_name(saved):
    path = saved(LOG.assign(valve=["Bad", -999, *LOG["valve"][2:]]))
    with pytest.raises(DataFileError, match=r"line 2: 'Bad' .* missing='Bad'"):
        read(path)
    expected = LOG.assign(valve=LOG["valve"].mask(LOG.index < 2))
    assert_reads_as(read(path, label="state", missing=["Bad", -999]), expected)


def test_a_target_is_a_number_a_row_and_no_variable(saved):
    frame = LOG.assign(power=(LOG["flow rate"] / 7).mask(LOG.index == 29))
    recordings = read(saved(frame.to_csv(sep=";", decimal=",")), target="power")
    assert recordings.variable_names == VARIABLES and recordings.classes is None
    np.testing.assert_array_equal(recordings.windows(15, 15).y, frame["power"][[14, 44, 59]])
    np.testing.assert_array_equal(recordings.windows(15, 15, labelled=False).y, frame["power"][14::15])
    with pytest.raises(DataFileError, match="'idle' in column 'state' is not a finite number"):
        read(LOG, target="state")


@pytest.mark.parametrize("life", [np.arange(300) % 126, np.arange(300) % 60, np.arange(300) // 10 / 4])
def test_a_measurement_passed_as_a_label_names_the_regressor(saved, life):
    with pytest.raises(DataFileError, match="InCNNRegressor, pass --target rul"):
        read_with(saved(log(300).assign(rul=life)), Roles(label="rul"))


def test_advice_can_be_pasted_where_it_is_read():
    frame = LOG.rename(columns={"valve": "it's, a valve"}).astype({"it's, a valve": str})
    frame.iloc[3, 3] = "stuck"
    with pytest.raises(DataFileError, match='ignore="it\'s, a valve"') as python:
        read(frame)
    with pytest.raises(DataFileError) as terminal:
        read_with(frame, Roles())
    assert "--" not in str(python.value)
    assert shlex.split(str(terminal.value).partition("--ignore")[2][:-1]) == ['"it\'s, a valve"']
