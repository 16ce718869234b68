"""The default regressor beside three peers, on the test splits. Times are CPU seconds.

python -m benchmarks.regression DATA_FOLDER [--problems FD001 FD002 solar] [--models InCNN boosting ...]
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import keras_incnn as ki
from benchmarks import datasets
from keras_incnn.bank import conditions
from keras_incnn.data import traits

PROBLEMS = {
    "FD001": (lambda data: datasets.turbofans(data, "FD001"), ()),
    "FD002": (lambda data: datasets.turbofans(data, "FD002"), (0, 1, 2)),
    "solar": (datasets.solar_power, ()),
}
MODELS = ("InCNN", "boosting", "EBM", "MiniRocket")
ROCKET_SAMPLES = 6000  # Its ridge regression is cubic in them.


def summaries(X: np.ndarray) -> np.ndarray:
    """What a practitioner would give to a model of tables, the end of each fitted line included."""
    names = ["level", "slope", "spread", "minimum", "maximum", "roughness", "first value", "last value"]
    found = dict(zip(names, np.moveaxis(traits.measure(X, names), -1, 0), strict=True))
    return np.hstack([*found.values(), found["level"] + found["slope"] * (X.shape[1] - 1) / 2])


def peer(name: str) -> Any:
    if name == "boosting":
        return make_pipeline(FunctionTransformer(summaries), HistGradientBoostingRegressor(random_state=0))
    if name == "EBM":
        from interpret.glassbox import ExplainableBoostingRegressor

        ebm = ExplainableBoostingRegressor(interactions=0, outer_bags=1, max_bins=64, n_jobs=1)
        return make_pipeline(FunctionTransformer(summaries), ebm)
    from aeon.regression.convolution_based import MiniRocketRegressor

    def filled(X: np.ndarray) -> np.ndarray:
        """Time last, and the first reading in place of padding."""
        rows = pd.DataFrame(X.transpose(0, 2, 1).reshape(-1, X.shape[1])).bfill(axis=1).fillna(0)
        return np.ascontiguousarray(rows.to_numpy().reshape(len(X), -1, X.shape[1]))

    return make_pipeline(FunctionTransformer(filled), MiniRocketRegressor(random_state=0))


def measure(name: str, train: datasets.Part, test: datasets.Part, given: tuple[int, ...]) -> dict[str, float]:
    started, X = time.process_time(), test.X
    if name == "InCNN":
        model = ki.InCNNRegressor(random_state=0, conditions=given).fit(*train)
    else:
        if name == "MiniRocket":
            train = train.take(np.arange(0, len(train.y), -(-len(train.y) // ROCKET_SAMPLES)))
        if given:  # The peers get the sensors against their conditions too.
            expected = conditions.fit(train.X, given)
            X = conditions.adjust(np, X, expected, given)
            train = train._replace(X=conditions.adjust(np, train.X, expected, given))
        options = {}
        if name == "EBM":  # It stops by held-out samples, and overlapping windows would never tell it to.
            held_out = np.unique(train.groups, return_inverse=True)[1] % 7 == 3
            options["explainableboostingregressor__bags"] = np.where(held_out, -1, 1)[:, None]
        model = peer(name).fit(train.X, train.y, **options)
    row = {"fit s": time.process_time() - started, "RMSE": np.mean((model.predict(X) - test.y) ** 2) ** 0.5}
    if name == "InCNN":
        low, high = model.predict_interval(X, 0.9).T
        row["90% interval holds"] = np.mean((low <= test.y) & (test.y <= high))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    arguments = parser.parse_args()
    for problem in arguments.problems:
        load, given = PROBLEMS[problem]
        parts = load(arguments.data)
        rows = {model: measure(model, *parts, given) for model in arguments.models}
        print(problem, pd.DataFrame(rows).T.round(4), sep="\n", flush=True)


if __name__ == "__main__":
    main()
