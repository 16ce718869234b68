"""Time prediction in Python and from the exports, time loading from the zoo, and watch memory."""

import argparse
import gc
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import keras_incnn as ki
from benchmarks import datasets
from benchmarks.zoo_sources import uea

Call = Callable[[np.ndarray], Any]

MANY = 10_000
LOAD = """
import sys, time
start = time.perf_counter()
import keras_incnn as ki, keras_incnn.models
print(time.perf_counter() - start)
start = time.perf_counter()
ki.zoo.load(sys.argv[1])
print(time.perf_counter() - start)
"""


def signatures(classifier: Any) -> dict[str, Call]:
    """The export's signatures, as functions from a NumPy array to probabilities."""
    with tempfile.TemporaryDirectory() as folder:
        classifier.export(folder)
        model = tf.saved_model.load(folder)

    def call(name: str, X: np.ndarray) -> np.ndarray:
        return model.signatures[name](series=tf.constant(X))["probabilities"].numpy()

    return {name: partial(call, name) for name in ("serving_default", "explain")}


def network_calls(train: datasets.Part, X: np.ndarray) -> dict[str, Call]:
    default = ki.zoo.load("incnn-arem")
    # Weights do not change the time, so a tenth of the data will do.
    few = train.take(np.arange(0, len(train.y), 10))
    widest = ki.InCNNClassifier(pairs=list(combinations(range(6), 2)), random_state=0).fit(*few)
    served = signatures(default)
    _print_difference(f"`incnn-arem` ({len(default.model_.terms)} terms)", default, served, X)
    return {
        "`incnn-arem`: `predict_proba`": default.predict_proba,
        "`incnn-arem`: `serving_default`": served["serving_default"],
        "`incnn-arem`: `explain`": served["explain"],
        "`incnn-arem`: Keras's `predict`": partial(default.model_.predict, verbose=0),
        "All 15 pairs: `predict_proba`": widest.predict_proba,
        "All 15 pairs: `serving_default`": signatures(widest)["serving_default"],
    }


def forest_calls(train: datasets.Part, X: np.ndarray) -> dict[str, Call]:
    apart = train.take(np.arange(0, len(train.y), 2))
    classifier = ki.InCNNClassifier(head="forest", random_state=0).fit(*apart)
    forest, features, served = classifier.head_, classifier.transform(X), signatures(classifier)
    _print_difference("Forest head", classifier, served, X)
    return {
        "Forest head: `predict_proba`": classifier.predict_proba,
        "Forest head: `serving_default`": served["serving_default"],
        "`transform`, then scikit-learn's forest": lambda X: forest.predict_proba(classifier.transform(X)),
        "scikit-learn's forest on ready features": lambda X: forest.predict_proba(features[: len(X)]),
    }


def _print_difference(name: str, classifier: Any, served: dict[str, Call], X: np.ndarray) -> None:
    """Between one request for each of 500 windows and a single Python call for all."""
    X = X[:2000:4]
    answers = np.concatenate([served["serving_default"](x[None]) for x in X])
    print(
        f"{name}: the export is within {np.abs(answers - classifier.predict_proba(X)).max():.0e} of Python\n"
    )


def time_calls(build: Callable[[datasets.Part, np.ndarray], dict[str, Call]], data: Path) -> None:
    """The calls take turns, so that a drift in the machine's speed meets them all alike."""
    train, test = datasets.arem_by_recording(data)
    X = np.resize(test.X, (MANY, *test.X.shape[1:]))
    calls = build(train, X)
    one, many = {name: [] for name in calls}, {name: [] for name in calls}
    for turn in range(9):
        for name, call in calls.items():
            once = timeit.Timer(partial(call, X[:1]))
            one[name] += once.repeat(int(np.clip(0.1 / min(once.repeat(2, 1)), 3, 100)), 1)
            if turn in (2, 6):
                many[name].append(timeit.timeit(partial(call, X), number=1))
    print(f"| Call | 1 window, ms (quartiles) | {MANY:,} windows, s |\n| --- | --- | --- |")
    for name in calls:
        low, middle, high = 1000 * np.quantile(one[name], [0.25, 0.5, 0.75])
        print(f"| {name} | {middle:.2f} ({low:.2f}–{high:.2f}) | {np.mean(many[name]):.2f} |", flush=True)


def compare_exports(data: Path) -> None:
    """By CPU time. A tenth of the windows have a gap, and a tenth a sensor in another unit."""
    tests = {
        "incnn-arem": datasets.arem_by_recording,
        "incnn-turbofan": datasets.turbofans,
        "mtex-epilepsy": partial(uea, name="Epilepsy"),
    }
    print("| Model | Export | MB | Writing it, s | 1 window, ms | Largest difference from Python |")
    print("| --- " * 6 + "|")
    for name, read in tests.items():
        estimator, X = ki.zoo.load(name), read(data)[1].X
        X = np.array(X[:: len(X) // 100][:100], np.float32)
        X[1::10, :, -1] *= 14.5
        if estimator.model_.takes_gaps:
            X[::10, 2:5, ::2] = np.nan
        key = "probabilities" if hasattr(estimator, "classes_") else "prediction"
        for kind, file in {"SavedModel": "saved", "LiteRT": "m.tflite"}.items():
            with tempfile.TemporaryDirectory() as folder:
                written = _cpu_seconds(partial(estimator.export, path := Path(folder, file)))
                size = sum(each.stat().st_size for each in Path(folder).rglob("*") if each.is_file())
                run = _opened(path)
            found = np.concatenate([run(x[None])[key] for x in X]).reshape(len(X), -1)
            once = np.median([_cpu_seconds(partial(run, x[None])) for x in X])
            difference = np.abs(found - estimator.outputs(X)).max()
            cells = f"{size / 1e6:.2f} | {written:.1f} | {1000 * once:.2f} | {difference:.0e}"
            print(f"| `{name}` | {kind} | {cells} |", flush=True)


def _opened(export: Path) -> Call:
    if export.is_dir():
        model = tf.saved_model.load(export)
        return lambda X: model.signatures["serving_default"](series=tf.constant(X))
    run = Interpreter(model_content=export.read_bytes()).get_signature_runner()
    return lambda X: run(series=X)


def _cpu_seconds(call: Callable[[], Any]) -> float:
    return timeit.timeit(call, timer=time.process_time, number=1)


def time_loading(data: Path) -> None:
    print("| Model | Importing Keras, s | Then the first `zoo.load`, s |\n| --- | --- | --- |")
    for name in ki.zoo.names():
        run = subprocess.run([sys.executable, "-c", LOAD, name], capture_output=True, check=True)
        print("| {} | {:.1f} | {:.2f} |".format(name, *map(float, run.stdout.split())), flush=True)


def watch_memory(data: Path) -> None:
    train = datasets.arem_by_recording(data)[0]
    few, fitted = train.take(np.arange(0, len(train.y), 20)), ki.zoo.load("incnn-arem")
    jobs: dict[str, tuple[int, Callable[[int], Any]]] = {
        "single predictions": (2000, lambda i: fitted.predict_proba(train.X[i : i + 1])),
        "InCNN fits": (50, lambda i: ki.InCNNClassifier(random_state=i).fit(*few).predict(few.X)),
        "MTEX-CNN fits": (
            50,
            lambda i: ki.MTEXClassifier(max_epochs=2, random_state=i).fit(*few).predict(few.X),
        ),
    }
    print("| Resident MB after | 20% | 40% | 60% | 80% | all |\n" + "| --- " * 6 + "|")
    for name, (count, job) in jobs.items():
        sizes = []
        for part in np.split(np.arange(count), 5):
            for i in part:
                job(int(i))
            gc.collect()
            sizes.append(str(_resident_megabytes()))
        print(f"| {count:,} {name} | {' | '.join(sizes)} |", flush=True)


def _resident_megabytes() -> int:
    """On Linux."""
    return int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]) // 1024


PARTS = {
    "network": partial(time_calls, network_calls),
    "forest": partial(time_calls, forest_calls),
    "exports": compare_exports,
    "loading": time_loading,
    "memory": watch_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options.data)
        print()


if __name__ == "__main__":
    main()
