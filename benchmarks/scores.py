"""Whether `evaluate` can be believed, and what it costs.

python -m benchmarks.scores chance coverage --estimator logistic
python -m benchmarks.scores turbofans time rare arem --data DATA
"""

import argparse
import io
import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import keras_incnn as ki
from benchmarks import datasets
from benchmarks.drifting import remembering
from keras_incnn.cli import main as command
from keras_incnn.data import Windows, sliding_windows, take
from keras_incnn.data.traits import summarize

WINDOW = 20
ESTIMATORS: dict[str, Callable[[], Any]] = {
    "incnn": lambda: ki.InCNNClassifier(random_state=0),
    "logistic": lambda: make_pipeline(FunctionTransformer(summarize), StandardScaler(), LogisticRegression()),
}


def plant(rng: np.random.Generator, shift: float, times: int = 1) -> Windows:
    """3,000 rows of three white sensors. The label changes every 100 rows, and moves the first by `shift`."""
    y = np.arange(3000 * times) // 100 % 2
    rows = rng.normal((5, 80, 20), (1, 9, 2), (len(y), 3)) + np.outer(y, (shift, 0, 0))
    return sliding_windows([rows], [y], WINDOW)


def slow(rng: np.random.Generator, shift: float, times: int = 1, *, recordings: int, walks: bool) -> Windows:
    """3,600 rows of three sensors with a memory, or two of them random walks, in stretches of 50 to 150 rows.

    Each stretch draws its label. Each recording has offsets of its own.
    """
    count, length = (1, 3600 * times) if recordings == 1 else (recordings * times, 3600 // recordings)
    logs, labels = [], []
    for _ in range(count):
        y = np.repeat(rng.integers(2, size=length // 50), rng.integers(50, 151, length // 50))[:length]
        others = [
            rng.standard_normal(length).cumsum() if walks else remembering(rng, length, 0.98) for _ in "ab"
        ]
        offsets = rng.normal(0, 0.3 * (recordings > 1), 3)
        logs.append(np.column_stack([remembering(rng, length, 0.9) + shift * y, *others]) + offsets)
        labels.append(y)
    return sliding_windows(logs, labels, WINDOW)


def chance(estimator: Any, seeds: int, _: Path) -> None:
    for name, make in {
        "noise labels, one white log": partial(plant, shift=0),
        "noise labels, one drifting log": partial(slow, shift=0, recordings=1, walks=True),
        "noise labels, 12 drifting recordings": partial(slow, shift=0, recordings=12, walks=True),
        "a real cause, one white log": partial(plant, shift=1),
    }.items():
        runs = [ki.evaluate(estimator, make(np.random.default_rng(seed))) for seed in range(seeds)]
        print(f"{name}: {dict(Counter(run.better_than_chance for run in runs))}", flush=True)


def coverage(estimator: Any, seeds: int, _: Path) -> None:
    """The truth is the accuracy, on 30 times as much new data, of the estimator fitted to the whole log."""
    for name, make in {
        "one white log": partial(plant, shift=0.5),
        "one log with a memory": partial(slow, shift=1.5, recordings=1, walks=False),
        "12 recordings": partial(slow, shift=1.5, recordings=12, walks=False),
    }.items():
        rows = []
        for seed in range(seeds):
            log, new = (make(np.random.default_rng([seed, times]), times=times) for times in (1, 30))
            checked = ki.evaluate(estimator, log)
            truth = np.mean(clone(estimator).fit(log, log.y).predict(new) == new.y)
            rows.append((truth, checked.scores["accuracy"], *checked.intervals["accuracy"]))
        truth, found, low, high = np.transpose(rows)
        print(
            f"{name}: truth {truth.mean():.3f}, estimate {found.mean():.3f}; held in "
            f"{((low <= truth) & (truth <= high)).sum()} of {seeds}; "
            f"{(high - low).mean() / (2 * 1.96 * found.std(ddof=1)):.2f} times the needed width",
            flush=True,
        )


def turbofans(estimator: Any, seeds: int, data: Path) -> None:
    """FD001, "fails within 30 cycles", through the command line."""
    with TemporaryDirectory() as folder:
        for part in ("train", "test"):
            table = pd.DataFrame(np.loadtxt(data / "cmapss" / f"{part}_FD001.txt"))
            table.columns = ["engine", "cycle", *(f"s{i}" for i in range(24))]
            left = table.groupby("engine")["cycle"].transform("max") - table["cycle"]
            if part == "test":
                left += np.loadtxt(data / "cmapss" / "RUL_FD001.txt")[table["engine"].astype(int) - 1]
            table.assign(fails=(left <= 30).astype(int)).to_csv(f"{folder}/{part}.csv", index=False)
        columns = "--label fails --recording engine --time cycle --window 30 --counterfactuals 0"
        for line in (
            f"fit {folder}/train.csv {columns} --out {folder}/m.keras",
            f"predict {folder}/m.keras {folder}/test.csv --step 1 --out {folder}/out.csv",
        ):
            with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()):
                command([*line.split(), "--json"])
        printed, rows = json.loads(out.getvalue())["scores"], pd.read_csv(f"{folder}/out.csv")
    for name, measure in {"f1": f1_score, "balanced_accuracy": balanced_accuracy_score}.items():
        from_file = measure(rows["given_label"], rows["label"])
        print(f"{len(rows):,} rows, {name}: printed {printed[name]:.6f}, from the file {from_file:.6f}")


def _arem(data: Path) -> Windows:
    return ki.data.read(data / "arem").windows(10, 5)


def _skab(data: Path) -> Windows:
    runs = [pd.read_csv(path, sep=";") for path in sorted((data / "skab").glob("[vo]*/*.csv"))]
    sensors = [run.drop(columns=["datetime", "anomaly", "changepoint"]) for run in runs]
    return sliding_windows(sensors, [run["anomaly"].astype(int) for run in runs], 30)


def cost(estimator: Any, seeds: int, data: Path) -> None:
    for name, windows in {"AReM": _arem(data), "SKAB": _skab(data)}.items():
        clone(estimator).fit(take(windows, slice(None, None, 20)), windows.y[::20])  # Pays for the imports.
        start = time.process_time()
        clone(estimator).fit(windows, windows.y)
        middle = time.process_time()
        checked = ki.evaluate(estimator, windows)
        one, whole = middle - start, time.process_time() - middle
        print(
            f"{name}: a fit {one:.1f} s, evaluate {whole:.1f} s of CPU: {whole / one:.1f} fits\n{checked}",
            flush=True,
        )


def rare(estimator: Any, seeds: int, data: Path) -> None:
    """SKAB's protocol, with so few faulty windows kept in training that they are 2% of it."""
    train, test = datasets.skab(data)
    normal, faulty = (np.flatnonzero(train.y == label) for label in (0, 1))
    for weight in (None, "balanced"):
        found = []
        for seed in range(min(seeds, 3)):
            kept = np.random.default_rng(seed).choice(faulty, len(normal) // 49, replace=False)
            model = (
                clone(estimator).set_params(class_weight=weight).fit(*train.take(np.union1d(normal, kept)))
            )
            found.append(f1_score(test.y, model.predict(test.X)))
        print(f"class_weight={weight}: F1 {np.round(found, 3)}", flush=True)


def arem(estimator: Any, seeds: int, data: Path) -> None:
    """How much the single split of `keras-incnn fit` moves with its seed."""
    windows = _arem(data)
    for seed in range(min(seeds, 8)):
        train, test = (take(windows, part) for part in ki.data.split(windows, random_state=seed))
        right = clone(estimator).fit(train, train.y).predict(test) == test.y
        print(f"seed {seed}: accuracy {right.mean():.3f}", flush=True)


if __name__ == "__main__":
    parts = {
        "chance": chance,
        "coverage": coverage,
        "turbofans": turbofans,
        "time": cost,
        "rare": rare,
        "arem": arem,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--estimator", choices=ESTIMATORS, default="incnn")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](ESTIMATORS[arguments.estimator](), arguments.seeds, arguments.data)
