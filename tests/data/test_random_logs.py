"""A random log, saved in a random layout and dialect, reads back as the same numbers."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest

from keras_incnn.data import read

NAMES = ["flow rate", "Température", "p_1", "Id", "x [mm]", "RPM", "a/b", "Öl"]
DATES = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%SZ",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d %b %Y %X",
]


def random_log(rng):
    rows, names = rng.integers(20, 90), rng.permutation(NAMES)[: rng.integers(2, 6)].tolist()
    scales = 10.0 ** rng.integers(0, 5, len(names))
    values = (rng.normal(size=(rows, len(names))) * scales).round(rng.choice([1, 2, 4]))
    values[rng.random(values.shape) < rng.choice([0, 0.15])] = np.nan
    seconds = rng.integers(1, 90) * (np.arange(rows) + 50 * (np.arange(rows) >= 12))
    times = pd.Timestamp("2024-03-14 23:40") + pd.to_timedelta(seconds, "s")
    states = rng.choice(["idle", "arrêt", "01", "NA", "a, b; c"], 3, replace=False)[
        np.arange(rows) * 3 // rows
    ]
    return pd.DataFrame({"time": times, **dict(zip(names, values.T, strict=True)), "state": states}), names


def written(rng, frame, names, mark, units):
    """The cells as text, in one of the ways in which each column may be spelled."""
    blank, cells = rng.choice(["", "NA", "NaN", "#N/A", "null"]), {}
    for name in names:
        spelling = rng.choice(["{}", "{}", "{:+}", "{:.8e}", "{:,}", "{} bar", "{}%"][: 7 if units else 5])
        marks = {44: ",."[mark == ","], 46: mark}
        cells[name] = [blank if np.isnan(x) else spelling.format(x).translate(marks) for x in frame[name]]
    return frame.assign(time=frame["time"].dt.strftime(str(rng.choice(DATES))), **cells)


def save(rng, frame, names, path, units):
    kind = rng.choice([".csv", ".csv", ".csv", ".csv.gz", ".txt", ".parquet", ".xlsx"])
    mark, path = rng.choice([".", ","]), path.with_suffix(kind)
    frame = frame if kind in (".parquet", ".xlsx") else written(rng, frame, names, mark, units)
    if "narrow" in path.name:
        frame = frame.melt(["time", "state"], var_name=rng.choice(["tag", "Sensor", "variable"]))
    frame = frame[rng.permutation(frame.columns)]
    frame = [frame, frame[::-1], frame.sample(frac=1, random_state=rng)][rng.integers(3)]
    if kind in (".parquet", ".xlsx"):
        return (frame.to_parquet if kind == ".parquet" else frame.to_excel)(path, index=bool(rng.integers(2)))
    separator, quoting = str(rng.choice([*",;\t|"])), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text = frame.to_csv(sep=separator, index=bool(rng.integers(2)), quoting=int(quoting))
    text = rng.choice(["", "Line 4\n\n", "# Rate: 10\n"]) + text + rng.choice(["", "\n\n", "# end\n"])
    content = text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    content = content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    path.write_bytes(gzip.compress(content) if kind == ".csv.gz" else content)


@pytest.mark.parametrize("seed", range(120))
def test_a_random_log_reads_back(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame, names = random_log(rng)
    layout, files = rng.choice(["wide", "narrow"]), rng.integers(1, 3)
    for number in range(files):
        save(rng, frame, names, tmp_path / f"{layout}{number}", units=files == 1)
    recordings = read(tmp_path if files > 1 else next(tmp_path.iterdir()), label="state")
    expected = pd.concat([frame] * files)
    assert sorted(recordings.variable_names) == sorted(names)
    values = expected[list(recordings.variable_names)].to_numpy(np.float32)
    np.testing.assert_array_equal(recordings.rows, values)
    np.testing.assert_array_equal(recordings.times, expected["time"])
    assert recordings.classes[recordings.labels].tolist() == expected["state"].tolist()
    assert recordings.breaks.tolist() == [len(frame) * i + row for i in range(files) for row in (0, 12)]
