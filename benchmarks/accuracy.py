"""The default classifier beside the ROCKETs and models on window summaries, on the test splits. CPU time.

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
import keras
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import average_precision_score, f1_score, log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import keras_incnn as ki
from benchmarks import datasets
from benchmarks.datasets import Part
from keras_incnn.data import traits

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
    elif suite == "skab":
        yield "SKAB", *datasets.skab(data)
        yield "SKAB valves", *datasets.skab(data, ("valve1", "valve2"))
    elif suite == "patients":
        yield "PhysioNet 2012", *datasets.physionet(data)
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


def summaries(X: np.ndarray) -> np.ndarray:
    """What a practitioner would give to a model of tables. NaN where a variable has too few values."""
    names = ["level", "spread", "slope", "minimum", "maximum", "last value", "missing"]
    return traits.measure(X, names).reshape(len(X), -1)


def boosting(seed: int) -> Any:
    trees = HistGradientBoostingClassifier(learning_rate=0.05, max_depth=4, max_iter=150, random_state=seed)
    # The trees cannot bin a summary that is never there.
    return make_pipeline(FunctionTransformer(lambda X: np.nan_to_num(summaries(X), nan=-1e9)), trees)


class KerasRecipe:
    """The default network by `adapt`, `compile` and `fit`, as docs/keras.md has it."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.classes_, codes = np.unique(y, return_inverse=True)
        keras.utils.set_random_seed(self.seed)
        self.model = ki.InCNN(X.shape[1:], len(self.classes_), seed=self.seed).adapt(X, codes)
        self.model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
        self.model.fit(X, codes, epochs=30, verbose=0)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict(X, verbose=0)


MODELS = {
    "InCNN": lambda seed: ki.InCNNClassifier(random_state=seed),
    "MiniRocket": rocket("MiniRocketClassifier"),
    "ROCKET": rocket("RocketClassifier"),
    "forest-sorted": forest(np.sort, np.std),
    "forest-mean": forest(np.mean, np.std),
    "forest": forest(np.mean, np.std, np.min, np.max),
    "boosting": boosting,
    "model.fit": KerasRecipe,
}


def calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 10) -> float:
    """The gap between confidence and accuracy, averaged over equally wide bins of confidence."""
    bin_of = np.minimum(confidence * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(bin_of, confidence - correct)).sum() / len(correct))


def measure(model: Any, train: Part, test: Part) -> dict[str, float]:
    groups = {"groups": train.groups} if isinstance(model, ki.InCNNClassifier) else {}
    started = time.process_time()
    model.fit(train.X, train.y, **groups)
    fitted = time.process_time()
    probabilities = model.predict_proba(test.X)
    row = {"fit s": fitted - started, "predict s": time.process_time() - fitted}
    correct = model.classes_[probabilities.argmax(axis=1)] == test.y
    row["accuracy"] = correct.mean()
    if not np.isin(probabilities, (0, 1)).all():  # The ROCKETs give labels only.
        row["log loss"] = log_loss(test.y, probabilities, labels=model.classes_)
        row["calibration"] = calibration_error(probabilities.max(axis=1), correct)
        row["wrong at 0.99"] = np.sum(~correct & (probabilities.max(axis=1) > 0.99))
        if len(model.classes_) == 2:
            truth, second = test.y == model.classes_[1], probabilities[:, 1]
            row["F1"] = f1_score(truth, second > 0.5)
            row["AUROC"], row["precision"] = (
                roc_auc_score(truth, second),
                average_precision_score(truth, second),
            )
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    suites = ["uea", "arem", "plant", "skab", "patients", "ucr", "others"]
    parser.add_argument("--suites", nargs="+", choices=suites, default=suites)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=["InCNN", "forest"])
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
