"""A table as people save it reads as the clean one does, or is refused with its place and cause."""

import csv
import re

import numpy as np
import pandas as pd
import pytest

from keras_incnn.data import DataFileError, read
from keras_incnn.data.readers import tables
from tests.logs import VARIABLES, assert_reads_as, log, said

LOG = log()


def saved(frame=LOG, **options):
    return frame.to_csv(**{"index": False} | options)


CLEAN = saved()
HEADER, BODY = CLEAN.split("\n", 1)
WORDLESS = LOG.drop(columns="comment").assign(timestamp=np.arange(60) * 250)


def dated(spelling):
    return saved(date_format=spelling)


def grouped(thousands, decimal):
    flow = LOG["flow rate"].map(lambda x: f"{x:,}".translate({44: thousands, 46: decimal}))
    return saved(LOG.assign(**{"flow rate": flow}), sep=";", decimal=decimal)


def changed(line, old, new):
    lines = CLEAN.split("\n")
    lines[line - 1] = re.sub(old, new, lines[line - 1], count=1)
    return "\n".join(lines)


def read_text(tmp_path, content, **roles):
    (tmp_path / "log.csv").write_bytes(content.encode())
    return read(tmp_path / "log.csv", **{"label": "state"} | roles)


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": saved(sep=";"),
    "tabs": saved(sep="\t"),
    "bars": saved(sep="|"),
    "spaces": saved(WORDLESS, sep=" "),
    "aligned": re.sub(r"(?<!flow) ", "    ", saved(WORDLESS, sep=" ")),
    "spaces and decimal commas": saved(WORDLESS, sep=" ", decimal=","),
    "decimal commas": saved(sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "thousands commas": grouped(",", "."),
    "thousands points": grouped(".", ","),
    "thousands spaces": grouped("\u00a0", ","),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "space after comma": saved(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Line 4, March 2024\n\n" + CLEAN,
    "metadata": "Rate,100\nOperator,none\n" + CLEAN,
    "metadata padded by a spreadsheet": "Rate,100,,,,\nGain,2,,,,\nSerial,77,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + saved(sep=";"),
    "comments": f"# Task: 3\n# Columns: {HEADER}\n{BODY}# end\n",
    "units": f"{HEADER}\n,°C,l/min,%,,\n{BODY}",
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n", 9) + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "line break in a cell": CLEAN.replace(",ok\n", ',"o\nk"\n'),
    "upper case": f"{HEADER.upper()}\n{BODY}",
    "index with an empty header cell": saved(index=True),
    "index with no header cell": saved(index=True, index_label=False),
    "index saved twice": saved(LOG.reset_index(names="Unnamed: 0"), index=True),
    "row counter": saved(LOG.assign(n=np.arange(60) + 1000)),
    "counter that wraps": saved(LOG.assign(n=np.arange(60) % 16)),
    "clock of another name": saved(LOG.assign(uptime=7 + np.arange(60) * 0.25)),
    "shuffled": saved(LOG.sample(frac=1, random_state=0), index=True),
    "newest first": saved(LOG[::-1]),
    "sorted by state": saved(LOG.sort_values("state", kind="stable")),
    "exports that overlap": saved(pd.concat([LOG[:40], LOG[25:]])),
    "day first": dated("%d/%m/%Y %H:%M:%S"),
    "month first": dated("%m/%d/%Y %I:%M:%S %p"),
    "points and a short year": dated("%d.%m.%y %H:%M:%S"),
    "month name": dated("%d %b %Y %H:%M:%S"),
    "time zone": dated("%Y-%m-%dT%H:%M:%S+01:00"),
    "comments that hold numbers": saved(LOG.assign(comment=["12", "see 3", ""] * 20)),
    "the label as a number too": saved(LOG.assign(Label=np.repeat([2, 0, 1], 20))),
    "the date in parts too": saved(LOG.assign(Month=3, Day=LOG["timestamp"].dt.day)),
    "date and time apart": saved(
        LOG.drop(columns="timestamp").assign(Date=LOG["timestamp"].dt.date, Time=LOG["timestamp"].dt.time)[
            ::-1
        ]
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_table_reads_as_the_clean_one(tmp_path, name):
    assert_reads_as(read_text(tmp_path, SPELLINGS[name]), LOG)


@pytest.mark.parametrize("name", ["clean", "line break in a cell", "empty rows", "shuffled", "day first"])
def test_the_size_of_a_batch_changes_nothing(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 500)
    assert_reads_as(read_text(tmp_path, SPELLINGS[name]), LOG)


def test_a_mistake_in_a_late_batch_keeps_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 500)
    with pytest.raises(DataFileError, match="line 55 has 7 cells"):
        read_text(tmp_path, changed(55, "$", ",3"))


@pytest.mark.parametrize("index", [False, True])
def test_parquet_excel_and_frames_read_alike(tmp_path, index):
    frame = LOG.sample(frac=1, random_state=0).astype({"state": "category"})
    frame.to_parquet(tmp_path / "log.parquet", index=index)
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"note": ["Line 4"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Data", index=index, startrow=2)
    for source in (frame, frame.set_index("timestamp"), tmp_path / "log.parquet", tmp_path / "log.xlsx"):
        assert_reads_as(read(source, label="state"), LOG)
    assert "Other sheets, left out: 1" in said(read(source, label="state"))


@pytest.mark.parametrize(
    "labels", [[10, 20, 30], ["01", "1", "001"], ["NA", "None", "nan"], ["=1+1", "é", "É"]]
)
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_labels_come_back_as_given(tmp_path, labels, suffix):
    frame, path = LOG.assign(state=np.repeat(labels, 20)), tmp_path / f"log{suffix}"
    (frame.to_csv if suffix == ".csv" else frame.to_parquet)(path)
    assert_reads_as(read(path, label="state"), frame)


def test_whole_numbers_in_a_workbook_stay_whole(tmp_path):
    LOG.assign(state=np.repeat([10, 20, 30], 20)).to_excel(tmp_path / "log.xlsx")
    assert read(tmp_path / "log.xlsx", label="state").classes.tolist() == [10, 20, 30]


def test_names_match_across_case_accents_and_punctuation(tmp_path):
    frame = LOG.rename(columns={"temperature": "Température ", "flow rate": "FLOW_RATE", "state": "State"})
    assert_reads_as(read_text(tmp_path, saved(frame.iloc[:, ::-1]), variables=VARIABLES), LOG)


def test_a_label_may_have_the_name_of_its_column(tmp_path):
    frame = LOG.replace({"idle": "state"})
    assert_reads_as(read_text(tmp_path, saved(frame)), frame)


@pytest.mark.parametrize(
    ("row", "rows"), [("sec,degC,psi", 60), ("hh:mm:ss,K,%RH", 60), ("2024-03-14 23:49:30,NaN,NaN", 61)]
)
def test_the_row_under_the_header_does_not_name_the_columns(tmp_path, row, rows):
    content = saved(LOG.iloc[:, :3]).replace("\n", f"\n{row}\n", 1)
    recordings = read_text(tmp_path, content, label=None)
    assert (recordings.variable_names, len(recordings.rows)) == (VARIABLES[:2], rows)


@pytest.mark.parametrize("block", [500, 1 << 21])
def test_a_decimal_comma_may_first_appear_after_many_whole_numbers(tmp_path, monkeypatch, block):
    monkeypatch.setattr(tables, "_BLOCK_BYTES", block)
    recordings = read_text(tmp_path, "flow;state\n" + "0;idle\n" * 2100 + "1,250;on\n2,375;on\n")
    assert recordings.rows[-3:, 0].tolist() == [0, 1.25, 2.375]


@pytest.mark.parametrize(
    "spelling",
    [
        "%m/%d/%Y %I:%M:%S %p",
        "%B %d, %Y %I:%M:%S %p",
        "%d-%b-%y %H:%M:%S",
        "%d.%m.%Y %H:%M:%S,%f",
        "%Y-%m-%d %H:%M:%S:%f",
        "%Y-%m-%d_%H-%M-%S",
        "%Y%m%d%H%M%S",
    ],
)
def test_times_from_midnight_on_in_the_spellings_of_loggers(tmp_path, spelling):
    frame = LOG.assign(timestamp=pd.date_range("2024-03-14", periods=60, freq="1205s"))
    np.testing.assert_array_equal(
        read_text(tmp_path, saved(frame, date_format=spelling)).times, frame["timestamp"]
    )


def test_elapsed_time_as_pandas_writes_it(tmp_path):
    frame = LOG.assign(timestamp=pd.to_timedelta(np.arange(60), "h"))
    np.testing.assert_array_equal(read_text(tmp_path, saved(frame)).times, frame["timestamp"])


def test_bytes_and_intervals_in_a_frame_are_text():
    month = LOG["timestamp"].dt.to_period("D")
    frame = LOG.assign(raw=[b"x", None] * 30, month=month, state=pd.cut(LOG["valve"], [-1, 4, 9]))
    recordings = read(frame, label="state")
    assert recordings.variable_names == VARIABLES and recordings.classes.tolist() == ["(-1, 4]", "(4, 9]"]


def test_columns_without_a_header_are_numbered(tmp_path):
    recordings = read_text(tmp_path, saved(WORDLESS, header=False), label="x5")
    assert_reads_as(
        recordings, LOG.set_axis(["x1", "x2", "x3", "x4", "state", ""], axis=1), ("x2", "x3", "x4")
    )


AMBIGUOUS_DAYS = [f"{day:02}/{month:02}/2024" for month in range(1, 6) for day in range(1, 13)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (changed(9, r",[-\d.]+", ",about 3"), r"log\.csv, line 9: 'about 3' in column 'temperature'"),
        (changed(9, r",[-\d.]+", ",inf"), r"line 9: 'inf' in column 'temperature' is not a finite"),
        (changed(9, r",[-\d.]+", ",1e39"), r"line 9: '1e\+39'"),
        (changed(9, r",[-\d.]+", ",1,5"), r"line 9 has 7 cells, but the table has 6"),
        (changed(9, r",.*", ",1"), r"line 9 has 2 cells"),
        (changed(2, r"^[^,]*", "noon"), r"line 2: 'noon' in column 'timestamp' is not a time"),
        (CLEAN + "Total,1,2,3,,\n", r"line 62: 'Total'"),
        (changed(1, "valve", "temperature"), "columns 2 and 4 are both called 'temperature'"),
        (changed(1, "state", "stat"), "no column 'state'. Did you mean 'stat'"),
        (saved(LOG[["state"]].assign(valve="1,234", temperature=1)), "decimals or thousands"),
        (saved(LOG.assign(timestamp=AMBIGUOUS_DAYS)), "line 2: '01/01/2024' .* day or its month first"),
        (saved(LOG.assign(state="")), "the label column 'state' is empty"),
        (dated("shift %j/%H h %M"), "line 2: .* column 'timestamp' is not a time that can be read"),
        (saved(LOG.assign(session=["A"] + [""] * 59)), "line 3 has no recording, and nor have most rows"),
        (HEADER, "no rows of numbers"),
        ("", "no rows of numbers"),
    ],
    ids=lambda value: value[:25],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, content, message):
    with pytest.raises(DataFileError, match=message):
        read_text(tmp_path, content)


def test_dates_that_fit_both_ways_take_the_even_reading_and_say_so(tmp_path):
    frame = LOG.assign(timestamp=pd.date_range("2024-03-04", periods=60, freq="h"))
    for spelling, order in (("%d/%m/%Y %H:%M", "day"), ("%m/%d/%Y %H:%M", "month")):
        recordings = read_text(tmp_path, saved(frame, date_format=spelling))
        np.testing.assert_array_equal(recordings.times, frame["timestamp"])
        assert f"read {order} first" in said(recordings)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.csv.gz", "cannot be read"),
        ("a.xlsx", "cannot be read"),
        ("a.parquet", "cannot be read"),
        ("a.zip", "Unpack"),
    ],
)
def test_a_file_of_another_kind_is_refused(tmp_path, name, message):
    (tmp_path / name).write_bytes("Température,état\n1,2\n".encode("cp1252"))
    with pytest.raises(DataFileError, match=message):
        read(tmp_path / name)


def test_too_many_variables_or_classes_are_refused():
    with pytest.raises(DataFileError, match="too many variables: 2,001, and the limit is 2,000"):
        read(pd.DataFrame(np.zeros((2, 2001))))
    with pytest.raises(DataFileError, match="too many classes: 1,500"):
        read(log(1500).assign(state=[f"lot {i}" for i in range(1500)]), label="state")


def test_a_huge_file_is_refused_by_its_size_alone(tmp_path):
    with (tmp_path / "huge.csv").open("w") as file:
        file.write(CLEAN)
        file.truncate(11 * 10**9)  # sparse, so it takes no room
    with pytest.raises(DataFileError, match="too many bytes"):
        read(tmp_path / "huge.csv")
