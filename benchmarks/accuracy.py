"""The default classifier beside MiniRocket, ROCKET and two simple forests, on the test splits.

python -m benchmarks.accuracy DATA_FOLDER [--suites uea arem plant others] [--models ...] [--seeds 3]
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import keras_incnn as ki
from benchmarks import datasets
from benchmarks.datasets import Part

# No setting was chosen on these. They ship with aeon.
OTHERS = ("ACSF1", "ArrowHead", "ItalyPowerDemand", "JapaneseVowels", "OSULeaf", "PickupGestureWiimoteZ")


def problems(data: Path, suite: str, seed: int) -> Iterator[tuple[str, Part, Part]]:
    if suite in ("uea", "ucr"):
        for name in datasets.UEA if suite == "uea" else datasets.UCR:
            yield name, *datasets.archive(data, name)
    elif suite == "arem":
        train, _, test = datasets.arem_paper(data, seed)
        yield "AReM, paper protocol", train, test
        yield "AReM, by recording", *datasets.arem_by_recording(data)
    elif suite == "plant":
        yield "Tennessee Eastman", *datasets.tennessee_eastman(data)
    else:
        for name in OTHERS:
            yield name, *datasets.bundled(name)


def forest(*summaries: Callable[[np.ndarray], np.ndarray]) -> Callable[[int], Any]:
    def features(X: np.ndarray) -> np.ndarray:
        return np.hstack([summary(X, axis=1).reshape(len(X), -1) for summary in summaries])

    return lambda seed: make_pipeline(
        FunctionTransformer(features), RandomForestClassifier(300, n_jobs=-1, random_state=seed)
    )


def rocket(name: str) -> Callable[[int], Any]:
    def make(seed: int) -> Any:
        from aeon.classification import convolution_based

        # aeon puts time last.
        return make_pipeline(
            FunctionTransformer(lambda X: np.ascontiguousarray(X.transpose(0, 2, 1))),
            getattr(convolution_based, name)(n_jobs=joblib.cpu_count(), random_state=seed),
        )

    return make


MODELS = {
    "InCNN": lambda seed: ki.InCNNClassifier(random_state=seed),
    "MiniRocket": rocket("MiniRocketClassifier"),
    "ROCKET": rocket("RocketClassifier"),
    "forest-sorted": forest(np.sort, np.std),
    "forest-mean": forest(np.mean, np.std),
}


def calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 10) -> float:
    """The gap between confidence and accuracy, averaged over equally wide bins of confidence."""
    bin_of = np.minimum(confidence * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(bin_of, confidence - correct)).sum() / len(correct))


def measure(model: Any, train: Part, test: Part) -> dict[str, float]:
    groups = {"groups": train.groups} if isinstance(model, ki.InCNNClassifier) else {}
    started = time.perf_counter()
    model.fit(train.X, train.y, **groups)
    fitted = time.perf_counter()
    probabilities = model.predict_proba(test.X)
    row = {"fit s": fitted - started, "predict s": time.perf_counter() - fitted}
    correct = model.classes_[probabilities.argmax(axis=1)] == test.y
    row["accuracy"] = correct.mean()
    if not np.isin(probabilities, (0, 1)).all():  # The ROCKETs give labels only.
        row["log loss"] = log_loss(test.y, probabilities, labels=model.classes_)
        row["calibration"] = calibration_error(probabilities.max(axis=1), correct)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    suites = ["uea", "arem", "plant", "ucr", "others"]
    parser.add_argument("--suites", nargs="+", choices=suites, default=suites)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warm_up = Part(*ki.data.make_planted_pair(40, random_state=0))
    for model in arguments.models:
        for variables in (1, 2):  # Imports and Numba's compiling are not timed.
            measure(MODELS[model](0), *[warm_up._replace(X=warm_up.X[:, :, :variables])] * 2)
    for suite in arguments.suites:
        rows = []
        for seed in range(arguments.seeds):
            for (name, train, test), model in product(
                problems(arguments.data, suite, seed), arguments.models
            ):
                rows.append({"model": model, "problem": name, "seed": seed})
                rows[-1] |= measure(MODELS[model](seed), train, test)
                print(*rows[-1].values(), file=sys.stderr, flush=True)
        table = pd.DataFrame(rows)
        if suite in ("uea", "ucr", "others"):
            means = table.groupby(["model", "seed"], as_index=False).mean(numeric_only=True)
            table = pd.concat([table, means.assign(problem="Mean")])
        runs = table.drop(columns="seed").groupby(["model", "problem"], sort=False)
        print(runs.mean().assign(sd=runs["accuracy"].std()).round(3).to_string(), flush=True)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main()
