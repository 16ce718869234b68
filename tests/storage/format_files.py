"""Small files of each kind, with what they gave when they were written. Every release must open them.

`python -m tests.storage.format_files` writes those that the current format lacks, and replaces none.
"""

from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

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


def regressor(cap=np.inf):
    """The second variable's level and the pair make the number. The first variable is a condition too."""
    X = np.array(recordings(90, seed=0), np.float32)
    y = X[:, :, 1].mean(axis=1) / 10 + ((X[:, :, 0] - 100) * (X[:, :, 2] - 100)).mean(axis=1) / 400
    estimator = ki.InCNNRegressor(pairs=[(0, 2)], conditions=[0], random_state=0)
    return estimator.fit(X, y.clip(max=cap), variable_names=NAMES)


def lasts(black_box):
    return ki.explainers.LASTS(black_box, latent_dim=2, random_state=0).fit(recordings(90, seed=0))


WRITERS = {
    "incnn": lambda path: fit("incnn", pairs=[(0, 2)]).save(path),
    "incnn-forest": lambda path: fit("incnn", pairs=[], head=RandomForestClassifier(5, random_state=0)).save(
        path
    ),
    "incnn-regressor-with-lasts": lambda path: (fitted := regressor()).save(path, lasts(fitted)),
    "incnn-regressor-capped": lambda path: regressor(cap=13).save(path),
    "incnn-pooled-logistic": lambda path: fit("incnn", **PAPER, head="logistic").save(path),
    "incnn-paper-forest": lambda path: fit(
        "incnn", **PAPER, sharing="distance", pooling=None, head="forest"
    ).save(path),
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
    estimator = ki.load(path)
    found = _answers(estimator, X) | {
        "names": estimator.variable_names_,
        "windows": (estimator.window_ or 0, estimator.step_ or 0),
        "shares": [share for _, share in sorted(estimator.importances().scores.items())],
    }
    if estimator.head_name_ == "forest":
        found["impurity"] = [share for _, share in sorted(estimator.importances("mdi").scores.items())]
    elif not isinstance(estimator, ki.MTEXClassifier):
        found["contributions"] = ki.explainers.Contributions(estimator).explain(X).term_map
        if estimator.effects_:
            effects = [effect for _, effect in sorted(estimator.effects().items())]
            found["effects"] = [f"{effect.term} {effect.trait} {effect.direction}" for effect in effects]
            found["curves"] = [value for effect in effects for value in effect.curve["effect"]]
    if estimator.lasts_:
        found["codes"] = estimator.lasts_.vae_.encode(X)
    if estimator.knows_sensors:
        found |= _in_trouble(estimator, X)
    return found


def _answers(estimator, X):
    if isinstance(estimator, ki.InCNNRegressor):
        return {"numbers": estimator.predict(X)[:, None], "intervals": estimator.predict_interval(X)}
    probabilities = estimator.predict_proba(X)
    logs = np.log(probabilities + 1e-30)
    return {"probabilities": probabilities, "log probabilities": logs, "labels": estimator.predict(X)}


def _in_trouble(estimator, X):
    """The answers to broken sensors, to gaps, and to a log."""
    broken = X.copy()
    broken[0, :, 1] *= 14.5
    broken[1, :, 2] = 100
    if estimator.model_.takes_gaps:
        broken[2, :5] = broken[3, ::3, 1] = np.nan
    found = {f"{name}, broken": value for name, value in _answers(estimator, broken).items()}
    found["unfamiliar"] = estimator.unfamiliar(broken)
    if not isinstance(estimator, ki.InCNNRegressor):
        found["alarms"] = estimator.scan(np.concatenate(X.repeat(3, axis=0))).held
    return found


if __name__ == "__main__":
    (folder := ROOT / f"format_{FORMAT_VERSION}").mkdir(exist_ok=True)
    for name, write in WRITERS.items():
        if not (path := folder / f"{name}.keras").exists():
            write(path)
            X = np.asarray(recordings(6, seed=1), np.float32)
            np.savez(path.with_suffix(".npz"), X=X, **outputs(path, X))
