"""Events, beside a forest on window summaries that gets the same alarm rule and the same tuning.

python -m benchmarks.events DATA_FOLDER [--parts skab valves plant]
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import keras_incnn as ki
from benchmarks.datasets import SKAB_VARIABLES
from keras_incnn.data.traits import summarize
from keras_incnn.events.logs import Log, as_log
from keras_incnn.events.scan import scan
from keras_incnn.events.tuning import THRESHOLDS, Rehearsal
from keras_incnn.events.watcher import Model, window_by_window


def incnn(train: ki.data.Windows) -> Model:
    return replace(ki.InCNNClassifier(random_state=0).fit(train).watched(), reasons=None)


def forest(train: ki.data.Windows) -> Model:
    classes, y = np.unique(np.asarray(train.y), return_inverse=True)
    X, held_out = summarize(train), np.full((len(y), len(classes)), np.nan)
    units, folds = ki.data.partition(train, random_state=0)
    for kept, held in folds:
        held_out[held] = RandomForestClassifier(random_state=0).fit(X[kept], y[kept]).predict_proba(X[held])
    rule = Rehearsal.of(train, y, held_out, units).tune(int(np.bincount(y).argmax()))
    trees = RandomForestClassifier(300, random_state=0).fit(X, y)

    def slide(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        answer = lambda windows: trees.predict_proba(summarize(windows))  # noqa: E731
        outputs = window_by_window(answer, rows, train.window, len(classes), True)
        return outputs, np.zeros((len(outputs), rows.shape[1]), bool)

    return Model(train.window, train.variable_names, slide, True, classes, rule)


MODELS = {"InCNN": incnn, "forest": forest}


def remembering(model: Model) -> Model:
    """So that another threshold costs no second prediction."""
    known: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def slide(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if (key := rows.tobytes()) not in known:
            known[key] = model.slide(rows)
        return known[key]

    return replace(model, slide=slide)


def read_skab(data: Path, folders: tuple[str, ...], numbers: object = range(99)) -> ki.data.Recordings:
    paths = sorted(path for folder in folders for path in (data / "skab" / folder).glob("*.csv"))
    runs = {f"{p.parent.name}/{p.stem}": pd.read_csv(p, sep=";") for p in paths if int(p.stem) in numbers}
    table = pd.concat(runs, names=["run"]).reset_index("run").astype({"anomaly": int})
    return ki.data.read(table, label="anomaly", time="datetime", recording="run", variables=SKAB_VARIABLES)


def pooled(parts: list[tuple[Model, Log]], threshold: float | None) -> dict[str, float]:
    """The scores of several models, each on its own recordings."""
    lines = [
        scan(replace(model, rule=replace(model.rule, threshold=threshold or model.rule.threshold)), log)
        for model, log in parts
    ]
    true = pd.concat([line.true_events for line in lines])
    counts = pd.DataFrame([dict(line.scores) for line in lines]).sum()
    seconds = sum(
        np.diff(log.seconds, prepend=np.nan)[line.answered & (np.asarray(log.labels) == 0)].sum()
        for line, (_, log) in zip(lines, parts, strict=True)
    )
    return {name: int(counts[name]) for name in ("events", "found", "false_alarms", "repeats")} | {
        "an hour": round(counts["false_alarms"] * 3600 / seconds, 2),
        "delay (s)": true["delay_seconds"].median(),
        "delays": true["delay_seconds"].to_numpy(),
    }


def compare(recordings: ki.data.Recordings, folds: list[tuple[np.ndarray, np.ndarray]]) -> None:
    """`folds` hold names of recordings."""
    windows, log = recordings.windows(30), as_log(recordings, SKAB_VARIABLES)
    owner, rows = recordings.names.repeat(np.diff(recordings.offsets)), {}
    for name, make in MODELS.items():
        parts = [
            (
                remembering(make(ki.data.take(windows, np.isin(windows.groups, train)))),
                replace(log, among=np.isin(owner, test)),
            )
            for train, test in folds
        ]
        print(name, "rules:", [(model.rule.threshold, model.rule.memory) for model, _ in parts])
        rows |= {(name, threshold or "tuned"): pooled(parts, threshold) for threshold in (None, *THRESHOLDS)}
    table = pd.DataFrame(rows).T
    print(table.drop(columns="delays").to_string())
    ours = table.loc["InCNN", "tuned"]
    rivals = table.loc["forest"].query("false_alarms <= @ours.false_alarms")
    if len(rivals):
        rival = rivals.sort_values(["found", "delay (s)"], ascending=[False, True]).iloc[0]
        print(
            f"With no more false alarms, the forest does best at {rival.name}. On the events that both find, "
            f"ours is a median of {np.nanmedian(ours['delays'] - rival['delays']):+.1f} s later."
        )


def skab(data: Path, numbers: object = range(99)) -> None:
    """Five folds of whole runs."""
    recordings = read_skab(data, ("valve1", "valve2", "other"), numbers)
    windows = recordings.windows(30)
    folds = ki.data.folds(windows, random_state=0)
    compare(recordings, [tuple(np.unique(windows.groups[part]) for part in fold) for fold in folds])


def valves(data: Path) -> None:
    recordings = read_skab(data, ("valve1", "valve2"))
    is_tested = np.array([int(name.split("/")[1]) % 3 == 0 for name in recordings.names])
    compare(recordings, [(recordings.names[~is_tested], recordings.names[is_tested])])


def plant(data: Path) -> None:
    """Tennessee Eastman's whole test files. A fault begins after row 160, and rows are 3 minutes apart."""
    folder, labels = data / "tennessee_eastman", np.arange(22)
    runs = [np.loadtxt(folder / f"d{fault:02}.dat") for fault in labels]
    train = ki.data.sliding_windows([runs[0].T, *runs[1:]], labels.tolist(), 20, 5)
    rows = np.concatenate([np.loadtxt(folder / f"d{fault:02}_te.dat") for fault in labels], dtype=np.float32)
    step = np.tile(np.arange(960), 22)
    times = pd.to_timedelta(3 * step, "min")
    log = Log(rows, labels, np.arange(23) * 960, times, labels.repeat(960) * (step >= 160))
    tables, totals = {}, {}
    for name, make in MODELS.items():
        line = scan(model := make(train), log)
        print(name, model.rule)
        false = line.events.query("verdict == 'false'")["recording"].value_counts()
        table = line.true_events.set_index("recording")[["any_alarm_delay", "delay"]].reindex(labels)
        alarmed = (line.held != line.normal).reshape(22, 960)[:, 160:].mean(axis=1).round(2)
        tables[name] = table.assign(alarmed=alarmed, false=false.reindex(labels, fill_value=0))
        totals[name] = dict(line.scores)
    print("Delays in rows, to any alarm and to one of the fault's class; share of rows 160-959 in alarm")
    print(pd.concat(tables, axis=1).to_string(na_rep="-", float_format="{:g}".format))
    print(pd.DataFrame(totals).to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    parts = {"skab": skab, "valves": valves, "plant": plant}
    parts["skab-training"] = partial(skab, numbers=[number for number in range(99) if number % 3])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=["skab", "valves", "plant"])
    arguments = parser.parse_args()
    for part in arguments.parts:
        print(f"\n## {part}")
        parts[part](arguments.data)
