"""How fast a log is scanned, monitored and drawn, in CPU seconds.

python -m benchmarks.scanning [--rows 1000000] [--parts scan monitor command report] [--other CHECKOUT]

`--other` is a checkout of another release, whose `predict --step 1` is timed on the same file.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import psutil
from scipy.signal import lfilter

import keras_incnn as ki

WINDOW, NAMES = 30, list("abcdef")


def make_log(rows: int, seed: int) -> pd.DataFrame:
    """Six sensors at 1 Hz. In a fault, which takes 300 rows of every 1,000, the first is higher."""
    state = (np.arange(rows) % 1000 >= 700).astype(int)
    values = lfilter([0.6], [1, -0.8], np.random.default_rng(seed).normal(size=(rows, 6)), axis=0)
    values[:, 0] += 3 * state
    times = pd.date_range("2024-03-14", periods=rows, freq="s")
    return pd.DataFrame(values.round(3), columns=NAMES).assign(time=times, state=state)


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def scan(clf: Any, log: pd.DataFrame) -> None:
    clf.scan(log[:2000]).to_frame()
    for part in (log[: len(log) // 10], log):
        seconds, line = timed(lambda part=part: clf.scan(part, "state"))
        print(
            f"scan of {len(part):,} rows: {seconds:.2f} s, and {timed(line.to_frame)[0]:.2f} s for its frame"
        )
    print(line.title())
    windows = np.asarray(ki.data.sliding_windows([log[NAMES][:50_000]], None, WINDOW, 1))
    clf.predict_proba(windows[:5000])
    seconds = timed(lambda: clf.predict_proba(windows))[0] * len(log) / len(windows)
    print(f"predict_proba of as many separate windows, scaled up from {len(windows):,}: {seconds:.1f} s")


def monitor(clf: Any, log: pd.DataFrame) -> None:
    live, rows, process = clf.monitor(), log[NAMES].to_numpy(), psutil.Process()
    ours, single = [], []
    for lap in range(11):
        part = range(200 * lap + WINDOW, 200 * (lap + 1) + WINDOW)
        ours.append(timed(lambda part=part: [live.update(rows[i], i) for i in part])[0])
        single.append(
            timed(lambda part=part: [clf.predict_proba(rows[None, i - WINDOW : i]) for i in part])[0]
        )
    print(f"update: {5 * np.median(ours[1:]):.2f} ms; predict_proba: {5 * np.median(single[1:]):.2f} ms")
    live = clf.monitor()
    for i, row in enumerate(rows, 1):
        live.update(row, i)
        if i % (len(rows) // 10) == 0:
            print(f"after {i:,} rows: {process.memory_info().rss / 1e6:.1f} MB", flush=True)


def command(checkout: Path, log: pd.DataFrame, *options: list[str]) -> None:
    def run(*arguments: str) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        program = [sys.executable, "-c", "import sys, keras_incnn.cli as c; sys.exit(c.main())", *arguments]
        subprocess.run(
            program, env=os.environ | {"PYTHONPATH": str(checkout)}, check=True, capture_output=True
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    with TemporaryDirectory() as folder, chdir(folder):
        make_log(20_000, 0).to_parquet("train.parquet")
        log.drop(columns="state").to_parquet("log.parquet")
        run(*f"fit train.parquet --label state --window {WINDOW} --counterfactuals 0 --out m.keras".split())
        for more in options:
            seconds = run("predict", "m.keras", "log.parquet", *more, "--out", "out.csv", "--force")
            print(f"{checkout.name}: predict {' '.join(more)}: {seconds:.1f} s", flush=True)


def report(clf: Any, log: pd.DataFrame) -> None:
    from tests.report import browser

    with TemporaryDirectory() as folder, browser.start() as driver:
        path, recordings = Path(folder, "log.html"), ki.data.read(log, label="state")
        seconds = timed(lambda: ki.write_report(path, clf, recordings, counterfactuals=0))[0]
        size, drawn = path.stat().st_size / 1e6, browser.visit(driver, path)
        print(f"report: written in {seconds:.1f} s, {size:.1f} MB, drawn in {drawn:.1f} s by the clock")


if __name__ == "__main__":
    parts = {"scan": scan, "monitor": monitor, "report": report}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--parts", nargs="*", choices=[*parts, "command"], default=[*parts, "command"])
    parser.add_argument("--other", type=Path)
    arguments = parser.parse_args()
    log = make_log(arguments.rows, 1)
    if chosen := [parts[name] for name in arguments.parts if name in parts]:
        clf = ki.InCNNClassifier(random_state=0).fit(
            ki.data.read(make_log(20_000, 0), label="state").windows(WINDOW)
        )
        for part in chosen:
            part(clf, log)
    if "command" in arguments.parts:
        command(Path(__file__).resolve().parents[1], log, ["--events"], ["--step", "1"])
    if arguments.other:
        command(arguments.other.resolve(), log, ["--step", "1"])
