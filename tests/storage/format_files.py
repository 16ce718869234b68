"""Small files of each kind, with what they gave when they were written. Every release must open them.

`python -m tests.storage.format_files` writes those that the current format lacks, and replaces none.
"""

from pathlib import Path

import numpy as np

import keras_incnn as ki
from keras_incnn.storage import FORMAT_VERSION
from tests.classifiers import unfitted, windows

ROOT = Path(__file__).parent


def _black_box(X):
    return X[:, :, 0].mean(axis=1) > 130


def _with_lasts(classifier, path):
    classifier.save(path, ki.explainers.LASTS(classifier, latent_dim=2, random_state=0).fit(windows()))


_PAPER = {"filters": (2, 3), "kernel_sizes": (3, 3), "epochs": (5, 5)}
WRITERS = {
    "incnn": lambda path: unfitted("incnn", pairs=[(0, 2)]).fit(windows()).save(path),
    "incnn-pooled-logistic": lambda path: (
        unfitted("incnn", **_PAPER, head="logistic").fit(windows()).save(path)
    ),
    "incnn-paper-forest": lambda path: (
        unfitted("incnn", **_PAPER, sharing="distance", pooling=None, head="forest").fit(windows()).save(path)
    ),
    "mtex-with-lasts": lambda path: _with_lasts(unfitted("mtex").fit(windows()), path),
    "lasts": lambda path: (
        ki.explainers.LASTS(_black_box, latent_dim=2, random_state=0).fit(windows()).save(path)
    ),
}


def outputs(path, X):
    """Everything that must stay the same about the file at `path`."""
    if path.stem == "lasts":
        vae = ki.load(path, _black_box).vae_
        return {"codes": vae.encode(X), "copies": vae(X)}
    clf = ki.load(path)
    found = {
        "probabilities": clf.predict_proba(X),
        "labels": clf.predict(X),
        "names": clf.variable_names_,
        "shares": [share for _, share in sorted(clf.importances().scores.items())],
    }
    if isinstance(clf, ki.InCNNClassifier) and clf.network_predicts_:
        found["contributions"] = ki.explainers.Contributions(clf).explain(X).term_map
    if clf.lasts_:
        found["codes"] = clf.lasts_.vae_.encode(X)
    return found


if __name__ == "__main__":
    (folder := ROOT / f"format_{FORMAT_VERSION}").mkdir(exist_ok=True)
    for name, write in WRITERS.items():
        if not (path := folder / f"{name}.keras").exists():
            write(path)
            X = np.asarray(windows(6, seed=1))
            np.savez(path.with_suffix(".npz"), X=X, **outputs(path, X))
