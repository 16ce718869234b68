"""Missing values, unequal lengths, broken sensors and a changing load.

python -m benchmarks.gaps DATA_FOLDER [--suites missing lengths minor broken healthy load speed] [--seed 0]
"""

import argparse
import copy
import time
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import keras_incnn as ki
from benchmarks import datasets
from benchmarks.accuracy import MODELS
from benchmarks.datasets import SKAB_VARIABLES, Part
from benchmarks.drifting import remembering
from keras_incnn.bank import familiar

Rows = Iterator[dict[str, Any]]

MISSING = 0.3
MINOR = 0.1  # A sensor is minor if the terms that hold it have less than this share.
FAILURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "absent": lambda x: x * np.nan,
    "stuck": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "× 1000": lambda x: x * 1000,
    "÷ 1000": lambda x: x / 1000,
    "× 14.5": lambda x: x * 14.5,
    "× 1.8 + 32": lambda x: x * 1.8 + 32,
}


def fit(train: Part, seed: int, **arguments: Any) -> Any:
    return ki.InCNNClassifier(random_state=seed, **arguments).fit(train.X, train.y, train.groups)


@cache
def skab(data: Path, seed: int) -> tuple[Any, Part]:
    train, test = datasets.skab(data)
    return fit(train, seed), test


def scattered(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return rng.random(shape) < MISSING


def in_runs(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Three runs in each variable of each sample, each a tenth of its length."""
    samples, steps, variables = shape
    run = round(steps * MISSING / 3)
    starts = np.sort(rng.integers(steps - 3 * run + 1, size=(3, samples, 1, variables)), axis=0)
    into = np.arange(steps)[:, None] - starts - run * np.arange(3).reshape(3, 1, 1, 1)
    return ((into >= 0) & (into < run)).any(axis=0)


def interpolated(X: np.ndarray) -> np.ndarray:
    columns = pd.DataFrame(X.transpose(1, 0, 2).reshape(X.shape[1], -1)).interpolate(limit_direction="both")
    return columns.to_numpy().reshape(X.shape[1], len(X), -1).transpose(1, 0, 2)


def missing(data: Path, seed: int) -> Rows:
    """Accuracy with 30% of the training and of the test values missing."""
    rng, rows = np.random.default_rng(seed), []
    for name in datasets.UEA:
        train, test = datasets.archive(data, name)
        row = {"clean": fit(train, seed).score(test.X, test.y)}
        for pattern in (scattered, in_runs):
            X, unseen = (np.where(pattern(part.X.shape, rng), np.nan, part.X) for part in (train, test))
            peer = MODELS["MiniRocket"](seed).fit(interpolated(X), train.y)
            row[pattern.__name__] = fit(train._replace(X=X), seed).score(unseen, test.y)
            row[f"MiniRocket, {pattern.__name__}"] = peer.score(interpolated(unseen), test.y)
        rows.append(row)
        yield {"problem": name} | row
    yield {"problem": "mean"} | pd.DataFrame(rows).mean().to_dict()


def lengths(data: Path, seed: int) -> Rows:
    from aeon.datasets import load_japanese_vowels

    (X, y), (unseen, truth) = (load_japanese_vowels(split) for split in ("train", "test"))
    clf = ki.InCNNClassifier(random_state=seed).fit([series.T for series in X], y)
    yield {"problem": "JapaneseVowels", "accuracy": clf.score([series.T for series in unseen], truth)}


def minor(data: Path, seed: int) -> Rows:
    """SKAB's F1 with one sensor broken throughout, on every third window. The model saw no gaps."""
    clf, test = skab(data, seed)
    X, y = test.X[::3], test.y[::3]
    clean, shares = f1_score(y, clf.predict(X)), clf.importances().scores
    for variable, name in enumerate(SKAB_VARIABLES):
        share = sum(value for term, value in shares.items() if clf.variable_names_[variable] in term)
        row = {"sensor": name, "share": share, "minor": share < MINOR, "clean": clean}
        for failure, change in FAILURES.items():
            broken = X.copy()
            broken[:, :, variable] = change(X[:, :, variable])
            row[failure] = f1_score(y, clf.predict(broken))
        yield row


def pump_log(seed: int, rows: int = 3000) -> tuple[np.ndarray, np.ndarray]:
    """Pressure, flow and temperature. The label alternates every 100 rows, and raises the pressure."""
    y = np.resize(np.repeat([0, 1], 100), rows)
    log = np.random.default_rng(seed).normal([5, 80, 20], [1, 9, 2], (rows, 3))
    log[:, 0] += y
    return log, y


def windows(log: np.ndarray, y: np.ndarray, step: int) -> Part:
    last = np.arange(19, len(y), step)
    return Part(log[last[:, None] + np.arange(-19, 1)].astype("float32"), y[last])


def verdict(clf: Any, affected: Part, variable: int) -> dict[str, float]:
    probabilities = clf.predict_proba(affected.X)
    wrong = clf.classes_[probabilities.argmax(axis=1)] != affected.y
    return {
        "windows": len(wrong),
        "named": clf.unfamiliar(affected.X)[:, variable].mean(),
        "wrong at p > 0.9": (wrong & (probabilities.max(axis=1) > 0.9)).mean(),
        "accuracy": 1 - wrong.mean(),
    }


def broken(data: Path, seed: int) -> Rows:
    """The windows that hold a broken reading, and a model of SKAB's valves on the other faults."""
    clf, (log, y) = fit(windows(*pump_log(seed), 10), seed), pump_log(seed + 1)
    everywhere, faulty = np.ones(len(y), bool), y == 1
    for step, (name, variable, rows, values) in product(
        (10, 1),
        [
            ("nothing broken", 0, everywhere, log[:, 0]),
            ("pressure × 14.5", 0, everywhere, log[:, 0] * 14.5),
            ("pressure × 1000", 0, everywhere, log[:, 0] * 1000),
            ("pressure 0", 0, everywhere, 0),
            ("pressure −999 for 100 rows", 0, np.arange(len(y)) // 100 == 11, -999),
            ("pressure empty", 0, everywhere, np.nan),
            ("temperature empty", 2, everywhere, np.nan),
            ("temperature empty during the fault", 2, faulty, np.nan),
        ],
    ):
        changed = log.copy()
        changed[:, variable] = np.where(rows, values, log[:, variable])
        affected = np.lib.stride_tricks.sliding_window_view(rows, 20)[::step].any(axis=1)
        yield {"input": name, "step": step} | verdict(clf, windows(changed, y, step).take(affected), variable)
    others = Part(*map(np.concatenate, zip(*datasets.skab(data, ("other",), step=1), strict=True)))
    valves = fit(datasets.skab(data, ("valve1", "valve2"))[0], seed)
    yield {"input": "SKAB's valves, on the other faults", "step": 1} | verdict(
        valves, others, len(SKAB_VARIABLES) - 1
    )


def trusting(clf: Any) -> Any:
    """A copy of `clf` to which everything is familiar."""
    clf = copy.deepcopy(clf)
    for name in ("familiarity", "doubt"):
        weights = {key: np.full(clf.input_shape_[1], value) for key, value in familiar.UNADAPTED.items()}
        clf.model_.get_layer(name).assign(weights)
    return copy.deepcopy(clf)  # Reads the weights anew.


def healthy(data: Path, seed: int) -> Rows:
    """Held-out recordings in which no sensor is broken."""
    problems = {"AReM": datasets.arem_by_recording, "Tennessee Eastman": datasets.tennessee_eastman}
    fitted = {name: (fit((parts := read(data))[0], seed), parts[1]) for name, read in problems.items()}
    for name, (clf, test) in (fitted | {"SKAB": skab(data, seed)}).items():
        yield {
            "problem": name,
            "marked": clf.unfamiliar(test.X).any(axis=1).mean(),
            "accuracy": clf.score(test.X, test.y),
            "trusting every reading": trusting(clf).score(test.X, test.y),
        }


def loaded_log(seed: list[int], curve: Callable[[np.ndarray], np.ndarray] | None, rows: int = 8000) -> Part:
    """A load, a sensor that it moves by twenty spreads and the fault by one, and one of the load alone."""
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(rows // 100) % 2, rng.integers(100, 401, rows // 100))[:rows]
    noise = np.stack([remembering(rng, rows, 0.3) for _ in range(2)], axis=1)
    time, periods = np.arange(rows)[:, None], np.array([173, 611, 1447])
    load = np.sin(2 * np.pi * (time / periods + rng.random(3))).sum(axis=1) / 1.5**0.5
    if curve is None:
        load, moved = 0 * load, 0 * load
    else:
        moved = 20 * curve(load) / curve(np.linspace(-(3**0.5), 3**0.5)).std()
    return windows(np.column_stack([load, noise[:, 0] + y + moved, noise[:, 1] - moved / 2]), y, 10)


def load(data: Path, seed: int) -> Rows:
    """The mean accuracy on a new log, of five. The fault and the noise are the same in every row."""
    curves = {
        "constant": None,
        "linear": np.positive,
        "saturating": np.tanh,
        "square": lambda x: (x + 2) ** 2,
    }
    for name, curve in curves.items():
        logs = [[loaded_log([seed, run, part], curve) for part in range(2)] for run in range(5)]
        row = {"load": name}
        for column, conditions in {"without": None, "with conditions": [0]}.items():
            row[column] = np.mean([fit(a, seed, conditions=conditions).score(b.X, b.y) for a, b in logs])
        yield row


def speed(data: Path, seed: int) -> Rows:
    """CPU seconds to predict data without gaps, and the part of that which looks for broken sensors."""

    def seconds(function: Callable[..., Any], X: np.ndarray) -> float:
        ends = [(function(X), time.process_time())[1] for _ in range(6)]
        return float(np.diff(ends).min())

    for name, (train, test) in {
        "AReM": datasets.arem_by_recording(data),
        "NATOPS": datasets.archive(data, "NATOPS"),
        "SKAB": datasets.skab(data),
        "Tennessee Eastman": datasets.tennessee_eastman(data),
    }.items():
        clf = fit(train, seed)
        times = {"predict": seconds(clf.predict_proba, test.X), "unfamiliar": seconds(clf.unfamiliar, test.X)}
        yield {"problem": name} | times | {"share": times["unfamiliar"] / times["predict"]}


SUITES = {suite.__name__: suite for suite in (missing, lengths, minor, broken, healthy, load, speed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.suites:
        table = pd.DataFrame(SUITES[name](arguments.data, arguments.seed))
        print(f"\n{name}\n{table.to_string(index=False, float_format='{:.3f}'.format)}", flush=True)


if __name__ == "__main__":
    main()
