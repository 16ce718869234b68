"""The public data sets, read from a data folder and cut by their usual protocols."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

UEA = ("BasicMotions", "Epilepsy", "ERing", "Libras", "NATOPS", "RacketSports", "UWaveGestureLibrary")
UCR = ("CBF", "ECG200", "GunPoint")
AREM_VARIABLES = ("avg_rss12", "var_rss12", "avg_rss13", "var_rss13", "avg_rss23", "var_rss23")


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
