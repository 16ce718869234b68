"""Reproduce the InCNN paper: its simulation (Table 2) and its AReM comparisons (Tables 4 to 6).

`simulation` also trains in one phase, for the paper's claim that two find the cause more often.
`arem` splits overlapping windows at random as the paper does, so rows sit on both sides of the split.
`recordings` runs the same models on recordings that they have not seen.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import keras_incnn as ki
from benchmarks import datasets
from keras_incnn.data.terms import column_terms
from keras_incnn.training import train

FILTERS, KERNELS, RATE = (3, 5, 7), (5, 3, 3), 0.01

# The paper's figures. Its Table 2 gives the true pair's importance and the accuracy.
TABLE_2 = {
    (0, 1): (0.391, 0.997),
    (1, 2): (0.428, 0.996),
    (2, 3): (0.556, 0.992),
    (3, 4): (0.463, 0.994),
    (0, 2): (0.303, 0.996),
    (1, 3): (0.311, 0.996),
    (2, 4): (0.348, 0.997),
    (0, 3): (0.215, 0.998),
    (1, 4): (0.367, 0.995),
    (0, 4): (0.181, 0.996),
}
_ROWS = {
    "InCNN + forest": (0.902, 0.900, 0.957, 0.909, 0.955, 0.904, 0.753, 0.902, 0.915),
    "InCNN + logistic": (0.855, 0.853, 0.943, 0.829, 0.913, 0.943, 0.641, 0.808, 0.905),
    "InCNN": (0.861, 0.859),
    "CNN without pairs": (0.842, 0.838, 0.938, 0.822, 0.915, 0.930, 0.534, 0.833, 0.918),
    "1-D CNN": (0.740, 0.728, 0.829, 0.510, 0.869, 0.915, 0.448, 0.722, 0.876),
    "Hand-crafted + forest": (0.803, 0.803, 0.951, 0.836, 0.674, 0.943, 0.653, 0.828, 0.748),
    "Hand-crafted + logistic": (0.721, 0.719, 0.887, 0.792, 0.633, 0.916, 0.461, 0.686, 0.689),
}
_COLUMNS = ["accuracy", "F1", "bending1", "bending2", "cycling", "lying", "sitting", "standing", "walking"]
TABLES_4_TO_6 = pd.DataFrame({name: pd.Series(row) for name, row in _ROWS.items()}).T
TABLES_4_TO_6.columns = _COLUMNS


def features(model: keras.Model, X: np.ndarray) -> np.ndarray:
    return np.asarray(model.design.features(X))


def simulation(seed: int) -> Iterator[dict[str, Any]]:
    """The ten causes take turns, and each seed gives data and weights of its own."""
    number = seed % len(TABLE_2)
    pair = list(TABLE_2)[number]
    X, y = ki.data.make_paper_simulation(pair, random_state=seed)
    cut = len(y) * 7 // 10
    for phases, epochs in {"two": (45, 45), "one": (0, 90)}.items():
        model = ki.InCNN((5, 5), 5, (3,), (3,), "distance", pooling=None, seed=seed).adapt(X[:cut])
        ki.fit_two_phase(model, X[:cut], y[:cut], *epochs, learning_rate=RATE, seed=seed)
        forest = RandomForestClassifier(100, max_depth=10, n_jobs=-1, random_state=seed)
        forest.fit(features(model, X[:cut]), y[:cut])
        shares = forest.feature_importances_.reshape(len(model.terms), -1).sum(axis=1)
        share = shares[model.terms.index(pair)]
        yield {
            "cause": number,
            "phases": phases,
            "top pair": share == shares[5:].max(),
            "top term": share == shares.max(),
            "share": share,
            "accuracy": forest.score(features(model, X[cut:]), y[cut:]),
            "network": np.mean(np.argmax(model(X[cut:]), axis=1) == y[cut:]),
        }


def one_dimensional_cnn(X: np.ndarray, classes: int, seed: int) -> keras.Model:
    """A single column with the variables as its channels, so each `ColumnConv` is a `Conv1D`."""
    scaling = ki.layers.Scaling()
    sizes = enumerate(zip(FILTERS, KERNELS, strict=True))
    model = keras.Sequential(
        [
            keras.Input(X.shape[1:]),
            scaling,
            keras.layers.Reshape((X.shape[1], 1, X.shape[2])),
            *(ki.layers.ColumnConv(*size, "distance", seed=3 * seed + depth) for depth, size in sizes),
            keras.layers.Flatten(),
            keras.layers.Dense(classes, "softmax", kernel_initializer=keras.initializers.GlorotUniform(seed)),
        ]
    )
    scaling.adapt(X)
    return model


def hand_crafted(X: np.ndarray) -> np.ndarray:
    """Each variable, and the product of each pair, at each step."""
    return np.hstack([X[:, :, term].prod(axis=2) for term in column_terms(X.shape[2])])


def arem(seed: int, known: datasets.Part, test: datasets.Part) -> Iterator[dict[str, Any]]:
    classes, y = np.unique(known.y, return_inverse=True)
    shape = known.X.shape[1:], len(classes)
    networks = {
        name: ki.InCNN(*shape, FILTERS, KERNELS, "distance", None, pairs, seed).adapt(known.X)
        for name, pairs in (("InCNN", None), ("CNN without pairs", ()))
    } | {"1-D CNN": one_dimensional_cnn(known.X, len(classes), seed)}
    predictions = {}
    for name, network in networks.items():
        if name == "InCNN":
            ki.fit_two_phase(network, known.X, y, 50, 550, learning_rate=RATE, seed=seed)
        else:
            train(network, known.X, y, epochs=600, learning_rate=RATE, seed=seed)
        predictions[name] = classes[np.argmax(network(test.X), axis=1)]
    for name, extract in (
        ("InCNN", lambda X: features(networks["InCNN"], X)),
        ("Hand-crafted", hand_crafted),
        # The paper may have classified single steps: its text allows both readings.
        ("Hand-crafted, one step", lambda X: hand_crafted(X[:, :1])),
    ):
        heads = {
            "forest": RandomForestClassifier(100, max_depth=20, n_jobs=-1, random_state=seed),
            "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        }
        for kind, head in heads.items():
            predictions[f"{name} + {kind}"] = head.fit(extract(known.X), known.y).predict(extract(test.X))
    for name, found in predictions.items():
        yield {
            "model": name,
            "accuracy": np.mean(found == test.y),
            "F1": f1_score(test.y, found, average="macro"),
            **dict(zip(classes, recall_score(test.y, found, average=None), strict=True)),
        }


def spread(values: pd.Series) -> str:
    return f"{values.mean():.3f}" + f" ± {values.std():.3f}" * (len(values) > 1)


def count(values: pd.Series) -> str:
    return f"{values.sum()} of {len(values)}"


def show(table: pd.DataFrame) -> None:
    table = table.reset_index()
    for row in (table.columns, ["---"] * table.shape[1], *table.to_numpy()):
        print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row), "|")
    print()


def show_simulation(runs: pd.DataFrame) -> None:
    summary = {"top pair": count, "top term": count, "share": spread, "accuracy": spread, "network": spread}
    table = runs[runs["phases"] == "two"].groupby("cause").agg(summary)
    table[["paper's share", "paper's accuracy"]] = list(TABLE_2.values())
    show(table.rename(index=dict(enumerate(f"x{i + 1} × x{j + 1}" for i, j in TABLE_2))))
    show(runs.groupby("phases").agg(summary))
    shares = runs.pivot(index="seed", columns="phases", values="share")
    gain = shares["two"] - shares["one"]
    print(f"Two phases give the true pair the larger share in {count(gain > 0)} runs.")
    print(f"Mean gain {gain.mean():.3f}, standard error {gain.sem():.3f}.\n")


def show_arem(runs: pd.DataFrame, beside_paper: bool) -> None:
    table = runs.drop(columns="seed").groupby("model").agg(spread).sort_values("accuracy", ascending=False)
    if beside_paper:
        theirs = TABLES_4_TO_6.reindex(table.index)
        table += theirs.map(lambda figure: "" if np.isnan(figure) else f" ({figure:.3f})")
    show(table.rename_axis("model"))


def main() -> None:
    experiments = {
        "simulation": lambda data, seed: simulation(seed),
        "arem": lambda data, seed: arem(seed, *datasets.arem_paper(data, seed)[::2]),
        "recordings": lambda data, seed: arem(seed, *datasets.arem_by_recording(data)),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds arem/")
    parser.add_argument("--only", nargs="+", choices=experiments, default=list(experiments))
    parser.add_argument("--seeds", type=int, default=10, help="for each data set")
    parser.add_argument("--runs", type=Path, help="a folder that keeps single runs, which are not run again")
    arguments = parser.parse_args()
    for name in arguments.only:
        file = arguments.runs and arguments.runs / f"{name}.csv"
        runs = pd.read_csv(file) if file and file.exists() else None
        seeds = arguments.seeds * (len(TABLE_2) if name == "simulation" else 1)
        for seed in range(0 if runs is None else runs["seed"].max() + 1, seeds):
            runs = pd.concat([runs, pd.DataFrame(experiments[name](arguments.data, seed)).assign(seed=seed)])
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
                runs.to_csv(file, index=False)
        print(f"{name}: mean ± standard deviation over {runs['seed'].nunique()} seeds\n")
        if name == "simulation":
            show_simulation(runs)
        else:
            show_arem(runs, beside_paper=name == "arem")


if __name__ == "__main__":
    main()
