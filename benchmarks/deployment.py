"""Time prediction in Python and from the exported SavedModel, and loading from the zoo."""

import argparse
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import keras_incnn as ki
from benchmarks import datasets

LOAD = """
import sys, time, keras_incnn as ki, keras_incnn.models
start = time.perf_counter()
ki.zoo.load(sys.argv[1])
print(time.perf_counter() - start)
"""


def milliseconds(function: Callable[[Any], Any], X: Any) -> str:
    """The median time of a warm call."""
    function(X)
    times = timeit.repeat(lambda: function(X), number=1, repeat=300 if len(X) == 1 else 3)
    return f"{1000 * np.median(times):.2f}" if len(X) == 1 else f"{1000 * np.median(times):.0f}"


def exported(classifier: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        classifier.export(folder)
        return tf.saved_model.load(folder)


def calls(train: datasets.Part) -> dict[str, Callable[[np.ndarray], Any]]:
    """Each way to get an answer for a NumPy array of raw windows."""
    found: dict[str, Callable[[np.ndarray], Any]] = {}
    for name, classifier in {
        "InCNN": ki.InCNNClassifier(random_state=0),
        "InCNN + forest": ki.InCNNClassifier(head="forest", random_state=0),
        "MTEX-CNN": ki.MTEXClassifier(max_epochs=2, random_state=0),
    }.items():
        model = exported(classifier.fit(*train))

        def served(signature: str, model: Any = model) -> Callable[[np.ndarray], Any]:
            return lambda X: model.signatures[signature](series=tf.constant(X))["probabilities"].numpy()

        found[f"{name}: `predict_proba`"] = classifier.predict_proba
        found[f"{name}: `serving_default`"] = served("serving_default")
        if classifier.head_ is None:
            found[f"{name}: `explain`"] = served("explain")
            found[f"{name}: Keras's `model.predict`"] = lambda X, c=classifier: c.model_.predict(
                X, 128, verbose=0
            )
        else:
            forest, features = classifier.head_, classifier.transform(np.resize(train.X, (10_000, 10, 6)))
            found[f"{name}: `transform`, then scikit-learn's forest"] = lambda X, c=classifier: (
                c.head_.predict_proba(c.transform(X))
            )
            found["scikit-learn's forest alone, on ready features"] = lambda X, f=forest, ready=features: (
                f.predict_proba(ready[: len(X)])
            )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["serving", "loading"], nargs="?", help="default: both")
    parser.add_argument("--data", type=Path, required=True)
    options = parser.parse_args()
    if options.part != "loading":
        train, test = datasets.arem_by_recording(options.data)
        many = np.resize(test.X, (10_000, 10, 6))
        print("| Milliseconds | 1 window | 10,000 |\n| --- | --- | --- |")
        for name, call in calls(train).items():
            print(f"| {name} | {milliseconds(call, many[:1])} | {milliseconds(call, many)} |", flush=True)
    if options.part != "serving":
        print("\n| Model | First `zoo.load` after the import, seconds |\n| --- | --- |")
        for name in ki.zoo.names():
            run = subprocess.run([sys.executable, "-c", LOAD, name], capture_output=True, check=True)
            print(f"| {name} | {float(run.stdout):.2f} |", flush=True)


if __name__ == "__main__":
    main()
