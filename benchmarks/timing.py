"""Every feature through every interface, with peak memory, on a small and a large input.

python -m benchmarks.timing [--sizes 200 20000] [--only TEXT ...]

The input is a generated log of five variables and three classes, cut into windows of 16 rows. Each size has
a process of its own. Every call is timed once, as a user first meets it: tracing and compiling count.
The times are CPU seconds, and those of a command include its imports.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import psutil
from scipy.signal import lfilter

import keras_incnn as ki

WINDOW, VARIABLES, CLASSES = 16, 5, 3
RECORDING_WINDOWS = 5
Step = tuple[str, str, Callable[[], Any]]


def write_log(windows: int) -> None:
    """In class 1 the first variable is higher, and in class 2 the second and third move together."""
    recordings, rows = windows // RECORDING_WINDOWS, RECORDING_WINDOWS * WINDOW
    X = lfilter([1], [1, -0.5], np.random.default_rng(7).normal(size=(recordings, rows, VARIABLES)), axis=1)
    y = np.arange(recordings) % CLASSES
    X[y == 1, :, 0] += 1
    X[y == 2, :, 1] = 0.6 * X[y == 2, :, 1] + 0.8 * X[y == 2, :, 2]
    table = pd.DataFrame(X.reshape(-1, VARIABLES).round(4), columns=list("abcde"))
    table = table.assign(recording=np.repeat(range(recordings), rows))
    table.assign(state=np.repeat(y, rows)).to_csv("log.csv", index=False)
    table.assign(power=table["a"].rolling(4, 1).max() + np.repeat(y, rows) / 2).to_csv(
        "power.csv", index=False
    )
    table[list("abcde")][:windows].to_csv("live.csv", index=False)


def steps() -> Iterator[Step]:
    """Feature, interface and call. What a call needs is made by an earlier one, or on first use."""
    import keras
    import tensorflow as tf
    from ai_edge_litert.interpreter import Interpreter

    read = cache(lambda: ki.data.read("log.csv", label="state"))
    windows = cache(lambda: read().windows(WINDOW, WINDOW))
    yield "Read", "Python", read
    yield "Window", "Python", windows
    X, y = windows().X[:], np.unique(windows().y, return_inverse=True)[1]

    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)

    def fitted(kind: type, **arguments: Any) -> Callable[[], Any]:
        return cache(lambda: kind(random_state=0, **arguments).fit(windows()))

    incnn, mtex = fitted(ki.InCNNClassifier), fitted(ki.MTEXClassifier)
    forest = fitted(ki.InCNNClassifier, filters=(3, 5, 7), epochs=(2, 8), head="forest")
    paper = ki.InCNN((WINDOW, VARIABLES), CLASSES, (3, 5, 7), (5, 3, 3), "distance", None, seed=0)
    paper.compile("adam", "sparse_categorical_crossentropy")
    yield "Fit InCNN", "scikit-learn", incnn
    yield "Fit MTEX-CNN", "scikit-learn", mtex
    yield "Fit the paper's InCNN, 10 epochs", "scikit-learn, forest", forest
    yield "Fit the paper's InCNN, 10 epochs", "Keras", lambda: paper.fit(X, y, epochs=10, verbose=0)
    phases = {"pretrain_epochs": 2, "finetune_epochs": 8}
    yield (
        "Fit the paper's InCNN, 10 epochs",
        "`fit_two_phase`",
        lambda: ki.fit_two_phase(paper, X, y, **phases),
    )

    default = cache(lambda: ki.InCNN((WINDOW, VARIABLES), CLASSES, seed=0))
    yield "Fit InCNN", "`training.solve`", lambda: ki.training.solve(default(), X, y)

    def one_epoch() -> None:
        default().adapt(X, y).compile("adam", "sparse_categorical_crossentropy")
        default().fit(X, y, verbose=0)

    yield "Fit InCNN, one epoch", "Keras", one_epoch
    yield "Fine-tune MTEX-CNN, 3 epochs", "scikit-learn", lambda: mtex().fine_tune(X, y == 1, epochs=3)

    yield "Save", "scikit-learn", lambda: incnn().save("incnn.keras")
    yield "Load", "scikit-learn", lambda: ki.load("incnn.keras")
    yield "Load", "Keras", lambda: keras.saving.load_model("incnn.keras")
    for name, classifier, explainer in [("InCNN", incnn, "Contributions"), ("MTEX-CNN", mtex, "LayerCAM")]:
        yield f"Export {name}", "scikit-learn", lambda c=classifier, name=name: c().export(name)
        served = cache(lambda name=name: tf.saved_model.load(name))
        yield f"Load {name}", "SavedModel", served
        yield f"Predict {name}", "scikit-learn", lambda c=classifier: c().predict_proba(X)
        yield f"Predict {name}", "Keras", lambda c=classifier: c().model_.predict(X, verbose=0)
        for feature, signature in [(f"Predict {name}", "serving_default"), (explainer, "explain")]:
            yield feature, "SavedModel", lambda s=served, key=signature: s().signatures[key](tf.constant(X))

    device = cache(lambda: Interpreter("incnn.tflite").get_signature_runner())
    yield "Export InCNN", "LiteRT", lambda: incnn().export("incnn.tflite")
    yield "Predict InCNN", "LiteRT", lambda: [device()(series=x[None]) for x in X]

    regressor = cache(lambda: ki.InCNNRegressor(random_state=0).fit(X, X[:, -4:, 0].max(axis=1) + y / 2))
    yield "Fit the regressor", "scikit-learn", regressor
    yield "Prediction intervals", "scikit-learn", lambda: regressor().predict_interval(X)
    yield "Evaluate InCNN", "Python", lambda: ki.evaluate(ki.InCNNClassifier(random_state=0), windows())
    yield "Predict InCNN, 30% missing", "scikit-learn", lambda: incnn().predict_proba(holed)
    yield "Effects", "scikit-learn", lambda: str(incnn().effects())
    yield "Unfamiliar", "scikit-learn", lambda: incnn().unfamiliar(X)
    yield "Scan every row", "scikit-learn", lambda: incnn().scan(read()).events
    rows = X.reshape(-1, VARIABLES)[: len(X)]
    yield (
        "Monitor, as many rows as windows",
        "scikit-learn",
        lambda: list(map(incnn().monitor().update, rows)),
    )

    explainers, labels = ki.explainers, windows().y
    yield "Contributions", "Python", lambda: explainers.Contributions(incnn()).explain(X)
    yield "LayerCAM", "Python", lambda: explainers.LayerCAM(mtex()).explain(X)
    yield "Grad-CAM", "Python", lambda: explainers.GradCAM(mtex()).explain(X)
    yield "Importances, stored", "scikit-learn", lambda: incnn().importances()
    for method in ("purified", "shapley", "permutation"):
        yield f"Importances, {method}", "scikit-learn", lambda m=method: incnn().importances(m, X=X, y=labels)
    yield "Importances, mdi", "scikit-learn", lambda: forest().importances("mdi")
    yield "Interactions", "Python", lambda: ki.find_interactions(windows(), labels, random_state=0)
    lasts = cache(lambda: explainers.LASTS(incnn(), random_state=0).fit(X))
    yield "LASTS, fit", "Python", lasts
    yield "LASTS, one series", "Python", lambda: lasts().explain(X[0])
    yield "Report", "Python", lambda: ki.write_report("python.html", incnn(), windows(), lasts=lasts())

    cut = f"--window {WINDOW} --step {WINDOW}"
    for feature, line in [
        ("Read, fit InCNN and LASTS, save", f"fit log.csv --label state {cut} --out m.keras"),
        ("Fit the regressor", f"fit power.csv --target power {cut}"),
        ("Report a wrong column", f"fit log.csv --label stat {cut}"),
        ("Evaluate InCNN", f"evaluate log.csv --label state {cut}"),
        ("Predict InCNN", "predict m.keras log.csv"),
        ("Scan every row", "predict m.keras log.csv --events"),
        ("Monitor, as many rows as windows", "predict m.keras -"),
        ("Report", "explain m.keras log.csv"),
        ("Export InCNN", "export m.keras exported"),
        ("Export InCNN to LiteRT", "export m.keras m.tflite"),
    ]:
        yield feature, "Command line", partial(run, line, fails="wrong" in feature)


def run(line: str, fails: bool) -> None:
    command = [Path(sys.executable).with_name("keras-incnn"), *line.split()]
    done = subprocess.run(command, input=Path("live.csv").read_bytes(), capture_output=True, check=False)
    if bool(done.returncode) != fails:
        raise RuntimeError(f"`{line}` ended with {done.returncode}: {done.stderr.decode()}")


def cpu_seconds() -> float:
    """Of this process and of the commands that it has run."""
    return sum(os.times()[:4])


def resident_bytes(command: bool) -> int:
    """Of this process, or of the command that it runs."""
    try:
        return sum(
            p.memory_info().rss for p in (psutil.Process().children() if command else [psutil.Process()])
        )
    except psutil.NoSuchProcess:
        return 0


def measure(size: int, only: list[str]) -> dict[tuple[str, str], str]:
    cells = {}
    with TemporaryDirectory() as folder, chdir(folder), ThreadPoolExecutor(1) as thread:
        write_log(size)
        for feature, interface, call in steps():
            if only and not any(text in f"{feature} {interface}" for text in only):
                continue
            command, started = interface == "Command line", cpu_seconds()
            running, peak = thread.submit(call), resident_bytes(command)
            while wait([running], 0.05).not_done:
                peak = max(peak, resident_bytes(command))
            running.result()
            cells[feature, interface] = f"{cpu_seconds() - started:.2f} s, {peak / 2**30:.1f} GB"
            print(size, feature, interface, cells[feature, interface], file=sys.stderr, flush=True)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 20_000], help="numbers of windows")
    parser.add_argument("--only", nargs="+", default=[], help="parts of a feature's or an interface's name")
    arguments = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        columns = [pool.submit(measure, size, arguments.only).result() for size in arguments.sizes]
    print("| Feature | Interface |", *(f"{size:,} windows |" for size in arguments.sizes))
    print("| --- " * (2 + len(columns)) + "|")
    for key in columns[0]:
        print("|", " | ".join([*key, *(column[key] for column in columns)]), "|")


if __name__ == "__main__":
    main()
