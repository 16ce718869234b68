"""Small files of each kind, with what they gave when they were written. Every release must open them.

`python -m tests.storage.format_files` writes those that the current format lacks, and replaces none.
"""

from pathlib import Path

import numpy as np

import keras_incnn as ki
from keras_incnn.storage import FORMAT_VERSION
from tests.classifiers import LABELS, NAMES, unfitted

ROOT = Path(__file__).parent
PAPER = {"filters": (2, 3), "kernel_sizes": (3, 3), "epochs": (5, 5)}


def recordings(samples, seed):
    """A variable's level marks one class, and a pair the other two. The length calls for dilated filters."""
    codes = np.arange(samples) % 3
    X = np.random.default_rng(seed).standard_normal((samples, 26, 3))
    X[:, :, 2] = 0.3 * X[:, :, 2] + np.where(codes == 1, -1, 1)[:, None] * X[:, :, 0]
    X[codes == 2, :, 1] += 2
    return ki.data.sliding_windows(list(100 + 20 * X), LABELS[codes], 26, step=3, variable_names=NAMES)


def black_box(X):
    return X[:, :, 1].mean(axis=1) > 120


def fit(kind, **arguments):
    return unfitted(kind, **arguments).fit(recordings(90, seed=0))


def regressor():
    windows = recordings(90, seed=0)
    return ki.InCNNRegressor(random_state=0).fit(windows, np.asarray(windows)[:, :, 1].mean(axis=1) / 100)


def lasts(black_box):
    return ki.explainers.LASTS(black_box, latent_dim=2, random_state=0).fit(recordings(90, seed=0))


WRITERS = {
    "incnn": lambda path: fit("incnn", pairs=[(0, 2)]).save(path),
    "incnn-pooled-logistic": lambda path: fit("incnn", **PAPER, head="logistic").save(path),
    "incnn-paper-forest": lambda path: fit(
        "incnn", **PAPER, sharing="distance", pooling=None, head="forest"
    ).save(path),
    "incnn-regressor": lambda path: regressor().save(path),
    "mtex-with-lasts": lambda path: (classifier := fit("mtex")).save(path, lasts(classifier)),
    "lasts": lambda path: lasts(black_box).save(path),
}


def outputs(path, X):
    """Everything that must stay the same about the file at `path`."""
    if path.stem == "lasts":
        explainer = ki.load(path, black_box)
        return {
            "codes": explainer.vae_.encode(X),
            "copies": explainer.vae_(X),
            "other class": black_box(explainer.explain(X[0]).counterfactual[None]),
        }
    clf = ki.load(path)
    if isinstance(clf, ki.InCNNRegressor):
        holed = X * np.float32([1, np.nan, 1])
        return {
            "numbers": clf.predict(X)[:, None],
            "intervals": clf.predict_interval(np.r_[X, holed]),
            "contributions": ki.explainers.Contributions(clf).explain(X).term_map,
        }
    probabilities = clf.predict_proba(X)
    found = {
        "probabilities": probabilities,
        "log probabilities": np.log(probabilities + 1e-30),
        "labels": clf.predict(X),
        "names": clf.variable_names_,
        "windows": (clf.window_, clf.step_),
        "shares": [share for _, share in sorted(clf.importances().scores.items())],
    }
    if clf.head_name_ == "forest":
        found["impurity"] = [share for _, share in sorted(clf.importances("mdi").scores.items())]
    elif isinstance(clf, ki.InCNNClassifier):
        found["contributions"] = ki.explainers.Contributions(clf).explain(X).term_map
    if clf.lasts_:
        found["codes"] = clf.lasts_.vae_.encode(X)
    return found


if __name__ == "__main__":
    (folder := ROOT / f"format_{FORMAT_VERSION}").mkdir(exist_ok=True)
    for name, write in WRITERS.items():
        if not (path := folder / f"{name}.keras").exists():
            write(path)
            X = np.asarray(recordings(6, seed=1), np.float32)
            np.savez(path.with_suffix(".npz"), X=X, **outputs(path, X))
