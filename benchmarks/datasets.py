"""The public data sets, read from a data folder and cut by their usual protocols."""

import tarfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

UEA = ("BasicMotions", "Epilepsy", "ERing", "Libras", "NATOPS", "RacketSports", "UWaveGestureLibrary")
UCR = ("CBF", "ECG200", "GunPoint")
AREM_VARIABLES = ("avg_rss12", "var_rss12", "avg_rss13", "var_rss13", "avg_rss23", "var_rss23")
SKAB_VARIABLES = (
    *("Accelerometer1RMS", "Accelerometer2RMS", "Current", "Pressure"),
    *("Temperature", "Thermocouple", "Voltage", "Volume Flow RateRMS"),
)


class Part(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None = None

    def take(self, index: np.ndarray) -> Part:
        return Part(self.X[index], self.y[index], None if self.groups is None else self.groups[index])


def _cut(recordings: list[tuple[np.ndarray, str, str]], window: int, step: int) -> Part:
    view = np.lib.stride_tricks.sliding_window_view
    pieces = [view(rows, window, axis=0)[::step].transpose(0, 2, 1) for rows, _, _ in recordings]
    counts = [len(piece) for piece in pieces]
    labels, names = zip(*[recording[1:] for recording in recordings], strict=True)
    return Part(np.concatenate(pieces).astype("float32"), np.repeat(labels, counts), np.repeat(names, counts))


def arem(data: Path, numbers: range = range(1, 7)) -> Part:
    """Windows of 10 steps, one every 5, of the recordings with these numbers."""
    recordings = []
    for folder in sorted(path for path in (data / "arem").iterdir() if path.is_dir()):
        for number in numbers:
            if (path := folder / f"dataset{number}.csv").exists():
                rows = np.loadtxt(path.read_text().replace(",", " ").splitlines())[:, 1:]
                recordings.append((rows, folder.name, f"{folder.name}/{number}"))
    return _cut(recordings, 10, 5)


def arem_paper(data: Path, seed: int) -> tuple[Part, Part, Part]:
    """The paper's 60/20/20 split at random. Windows overlap, so rows sit on both sides of it."""
    windows = arem(data)._replace(groups=None)
    order = np.random.default_rng(seed).permutation(len(windows.y))
    train, validation, test = np.split(order, [2394, 3192])
    return windows.take(train), windows.take(validation), windows.take(test)


def arem_by_recording(data: Path) -> tuple[Part, Part]:
    return arem(data, range(1, 5)), arem(data, range(5, 7))


def tennessee_eastman(data: Path) -> tuple[Part, Part]:
    """Windows of 20 steps, one every 5. A test file's first 160 rows precede its fault."""
    train, test = [], []
    for fault in range(22):
        label, stem = f"fault {fault}" if fault else "normal", f"d{fault:02}"
        rows = np.loadtxt(data / "tennessee_eastman" / f"{stem}.dat")
        train.append((rows if fault else rows.T, label, stem))
        test.append((np.loadtxt(data / "tennessee_eastman" / f"{stem}_te.dat")[160:], label, f"{stem}_te"))
    return _cut(train, 20, 5), _cut(test, 20, 5)


def archive(data: Path, name: str) -> tuple[Part, Part]:
    """The official split of a UEA or UCR problem."""
    parts = []
    for split in ("TRAIN", "TEST"):
        if name in UCR:
            table = pd.read_csv(data / "ucr" / name / f"{name}_{split}.tsv", sep="\t", header=None)
            parts.append(Part(table.iloc[:, 1:].to_numpy("float32")[:, :, None], table[0].to_numpy()))
        else:
            from aeon.datasets import load_from_ts_file

            X, y = load_from_ts_file(str(data / "uea" / name / f"{name}_{split}.ts"))
            parts.append(Part(X.transpose(0, 2, 1).astype("float32"), y))
    return parts[0], parts[1]


def bundled(name: str) -> tuple[Part, Part]:
    """The official split of a problem that ships with aeon, resampled to its median training length."""
    from aeon.datasets import load_classification

    from keras_incnn.data import resample

    splits = [load_classification(name, split=split) for split in ("train", "test")]
    steps = int(np.median([series.shape[1] for series in splits[0][0]]))
    train, test = (Part(resample([series.T for series in X], steps), y) for X, y in splits)
    return train, test


def _labelled_by_last_row(
    recordings: list[tuple[np.ndarray, np.ndarray, str]], window: int, step: int
) -> Part:
    """Windows that end at each recording's last row and every `step` rows before it."""
    pieces = []
    for rows, y, name in recordings:
        rows = np.pad(rows, [(max(window - len(rows), 0), 0), (0, 0)], constant_values=np.nan)
        X = np.lib.stride_tricks.sliding_window_view(rows, window, axis=0).transpose(0, 2, 1)
        chosen = slice((len(X) - 1) % step, None, step)
        pieces.append((X[chosen].astype("float32"), y[-len(X) :][chosen], np.full(len(X), name)[chosen]))
    return Part(*map(np.concatenate, zip(*pieces, strict=True)))


def skab(
    data: Path, folders: tuple[str, ...] = ("valve1", "valve2", "other"), step: int = 15
) -> tuple[Part, Part]:
    """Windows of 30 rows: one every `step` to train, and all of each third run, by number, to test."""
    train, test = [], []
    for path in sorted(path for folder in folders for path in (data / "skab" / folder).glob("*.csv")):
        table = pd.read_csv(path, sep=";")
        run = table[list(SKAB_VARIABLES)].to_numpy(), table["anomaly"].to_numpy(int)
        (train if int(path.stem) % 3 else test).append((*run, f"{path.parent.name}/{path.stem}"))
    return _labelled_by_last_row(train, 30, step), _labelled_by_last_row(test, 30, 1)


def turbofans(data: Path, name: str = "FD001", step: int = 1) -> tuple[Part, Part]:
    """Windows of 30 cycles and the cycles left, capped at 125. Each test engine gives its last window."""
    parts = []
    for split in ("train", "test"):
        table = np.loadtxt(data / "cmapss" / f"{split}_{name}.txt")
        engines = np.split(table, np.flatnonzero(np.diff(table[:, 0])) + 1)
        left = np.loadtxt(data / "cmapss" / f"RUL_{name}.txt") if split == "test" else np.zeros(len(engines))
        runs = [
            (rows[:, 2:], np.minimum(rows[-1, 1] - rows[:, 1] + more, 125), f"{split} {rows[0, 0]:.0f}")
            for rows, more in zip(engines, left, strict=True)
        ]
        parts.append(_labelled_by_last_row(runs, 30, step if split == "train" else len(table)))
    return parts[0], parts[1]


def solar_power(data: Path, step: int = 1) -> tuple[Part, Part]:
    """A day of weather and its last hour's power. February to April 2013 test, and earlier months train.

    The groups are the months, since the plants share their weather and the task is a new month of each.
    """
    folder = data / "gefcom2014_solar"
    table = pd.read_csv(folder / "predictors1.csv").merge(pd.read_csv(folder / "train2.csv"))
    hour = pd.to_datetime(table["TIMESTAMP"]) - pd.Timedelta("1h")  # A day's sums begin at 01:00.
    sums = ["VAR169", "VAR175", "VAR178", "VAR228"]
    table[sums] = table[sums] - table.groupby(["ZONEID", hour.dt.date])[sums].shift(fill_value=0)
    table["month"] = 100 * hour.dt.year + hour.dt.month

    def windows(rows: pd.DataFrame, every: int) -> Part:
        zones = [zone for _, zone in rows.groupby("ZONEID")]
        runs = [(z.filter(like="VAR").to_numpy(), z[["POWER", "month"]].to_numpy(), "") for z in zones]
        X, known, _ = _labelled_by_last_row(runs, 24, every)
        return Part(X, known[:, 0], known[:, 1].astype(int))

    return windows(table[hour < "2013-02-01"], step), windows(table[hour >= "2013-01-31 01:00"], 1)


def physionet(data: Path) -> tuple[Part, Part]:
    """Hourly means of each stay, 48 × 41 with NaN where nothing was measured. Set A trains, and B tests."""
    parts, names = [], None
    for letter in "ab":
        with tarfile.open(data / "physionet2012" / f"set-{letter}.tar.gz") as archive:
            files = {Path(m.name).stem: archive.extractfile(m) for m in archive if m.name.endswith(".txt")}
            table = pd.concat({int(stay): pd.read_csv(file) for stay, file in files.items()}, names=["stay"])
        table = table[(table["Parameter"] != "RecordID") & (table["Value"] != -1)].reset_index("stay")
        table["hour"] = table["Time"].str[:2].astype(int).clip(upper=47)
        hourly = table.pivot_table("Value", ["stay", "hour"], "Parameter")
        names = hourly.columns if names is None else names
        died = pd.read_csv(data / "physionet2012" / f"Outcomes-{letter}.txt", index_col=0)[
            "In-hospital_death"
        ]
        X = hourly.reindex(pd.MultiIndex.from_product([died.index, range(48)]), columns=names)
        parts.append(Part(X.to_numpy("float32").reshape(len(died), 48, -1), died.to_numpy()))
    return parts[0], parts[1]
