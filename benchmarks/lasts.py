"""LASTS on its authors' quick start, and on six more problems beside other kinds of counterfactual.

python -m benchmarks.lasts DATA_FOLDER [--only quickstart GunPoint] [--pictures FOLDER]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsClassifier

import keras_incnn as ki
from benchmarks import datasets

PROBLEMS = (*datasets.UCR, "BasicMotions", "AReM", "SKAB")
_PROTOCOLS = {"AReM": datasets.arem_by_recording, "SKAB": datasets.skab}
SURE = "LASTS, 0.9"
TRANSFORMS = ("shapelets", "sax")
SEEDS = (0, 1, 2)

Predict = Callable[[np.ndarray], np.ndarray]


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result, and the CPU seconds that it took."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def show(title: str, table: pd.DataFrame) -> None:
    cells = table.map(lambda cell: f"{cell:.3g}" if isinstance(cell, float) and cell < 1000 else cell)
    cells = cells.map(lambda cell: f"{cell:,.0f}" if isinstance(cell, float) else str(cell))
    rows = [list(cells.columns), ["---"] * cells.shape[1], *cells.to_numpy().tolist()]
    print(f"\n{title}\n", *("| " + " | ".join(row) + " |" for row in rows), sep="\n", flush=True)


def rule_scores(why: Any, real: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Precision and coverage against the black box's `labels`. A rule that covers nothing has precision 0."""
    scores = {
        "factual rule holds": why.factual_rule.holds(why.series[None])[0],
        "other rule holds": why.counterfactual_rule.holds(why.counterfactual[None])[0],
        "fidelity": why.fidelity,
        "conditions": len(why.factual_rule.conditions),
    }
    for prefix, rule in (("", why.factual_rule), ("other rule's ", why.counterfactual_rule)):
        met, alike = rule.holds(real), labels == rule.label
        scores[f"{prefix}precision"] = (met & alike).sum() / max(met.sum(), 1)
        scores[f"{prefix}coverage"] = (met & alike).sum() / max(alike.sum(), 1)
    return scores


def quickstart(data: Path) -> None:
    arrays = np.load(data / "lasts_cbf.npz")
    real, labels = arrays["X_black_box"], arrays["y_black_box"]
    knn, sent, rows = KNeighborsClassifier(1).fit(real, labels), [], []

    def black_box(X: np.ndarray) -> np.ndarray:
        labels = knn.predict(X)
        sent.append(len(X))
        return labels

    for seed in SEEDS:
        lasts, training = timed(ki.explainers.LASTS(black_box, random_state=seed).fit, arrays["X_vae"])
        for lasts.transform in TRANSFORMS:
            lasts.explain(arrays["X_vae"][0])
            for x in arrays["X_explain"]:
                sent.clear()
                why, seconds = timed(lasts.explain, x)
                before, after = knn.predict([x, why.counterfactual])
                rows.append(
                    {"transform": lasts.transform, "seconds": seconds, "series sent": sum(sent)}
                    | {"distance": np.linalg.norm(why.counterfactual - x), "valid": before != after}
                    | rule_scores(why, real, labels)
                    | {"fit, seconds": training, "latent size": lasts.vae_.latent_dim}
                    | {"agreement": lasts.agreement(real)}
                )
    runs = pd.DataFrame(rows).set_index("transform").astype(float).groupby("transform", sort=False)
    table = runs.agg(lambda v: f"{v.mean():.4g} ({v.min():.4g} to {v.max():.4g})").T.reset_index(
        names="measure"
    )
    show(f"The authors' quick start: mean (range) over 10 series and {len(SEEDS)} seeds", table)


class Flattened(BaseEstimator):
    """A black box for wildboar, whose counterfactuals take one variable: the variables end to end."""

    def __init__(self, classifier: Any) -> None:
        shape = classifier.input_shape_
        self.classifier, self.n_features_in_ = None, shape[0] * shape[1]
        self.classes_ = np.arange(len(classifier.classes_))
        # wildboar copies its black box, but not what a function refers to.
        self.predict_proba = lambda rows: classifier.predict_proba(np.reshape(rows, (-1, *shape)))

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.predict_proba(rows).argmax(axis=1)

    def fit(self) -> None:
        raise NotImplementedError("scikit-learn asks that the method exist.")


def wildboar_prototypes(classifier: Any, X: np.ndarray, seed: int) -> Callable[..., np.ndarray]:
    from wildboar.explain.counterfactual import PrototypeCounterfactual

    explainer = PrototypeCounterfactual(method="nearest", target=0.9, random_state=seed)
    explainer.fit(
        Flattened(classifier), X.reshape(len(X), -1), classifier.target_.encode(classifier.predict(X))
    )

    def explain(x: np.ndarray, target: Any) -> np.ndarray:
        return explainer.explain(x.reshape(1, -1), classifier.target_.encode([target])).reshape(x.shape)

    return explain


def mini_rocket(train: datasets.Part) -> Predict:
    """A judge that shares nothing with our classifier but the data, in standard units."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    mean, spread = train.X.mean(axis=(0, 1)), train.X.std(axis=(0, 1))
    rocket = MiniRocketClassifier(random_state=0).fit(((train.X - mean) / spread).mT, train.y)
    return lambda X: rocket.predict(((X - mean) / spread).mT)


def problem(data: Path, name: str, count: int, pictures: Path | None) -> tuple[list[dict], list[dict]]:
    """Each method runs with two seeds. LASTS's counterfactual does not depend on the transform."""
    train, test = _PROTOCOLS[name](data) if name in _PROTOCOLS else datasets.archive(data, name)
    classifier, second = (
        ki.InCNNClassifier(random_state=seed).fit(train.X, train.y, groups=train.groups) for seed in (0, 1)
    )
    background_labels, labels = classifier.predict(train.X), classifier.predict(test.X)
    chosen = np.random.default_rng(0).choice(len(test.X), count, replace=False)
    spread, rocket = train.X.std(axis=(0, 1)), mini_rocket(train)
    some = np.random.default_rng(1).permutation(len(test.X))[:500]
    on_real_series = np.mean(rocket(test.X[some]) == labels[some])

    def distances(x: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.sqrt(np.square((others - x) / spread).sum(axis=(1, 2)))

    def nearest(i: int) -> int:
        return np.argmin(np.where(background_labels == labels[i], np.inf, distances(test.X[i], train.X)))

    found: dict[str, list[list]] = {"LASTS": [], SURE: [], "wildboar, 0.9": [], "nearest series": []}
    rules = []
    for seed, transform in enumerate(TRANSFORMS):
        lasts = ki.explainers.LASTS(classifier, transform=transform, random_state=seed).fit(train.X)
        fitted = {"latent size": lasts.vae_.latent_dim, "agreement": lasts.agreement(test.X[:300])}
        runs = [timed(lasts.explain, test.X[i]) for i in chosen]
        rules += [
            {"problem": name, "transform": transform} | fitted | rule_scores(why, test.X, labels)
            for why, _ in runs
            if why.found
        ]
        sure = [timed(partial(lasts.explain, confidence=0.9), test.X[i]) for i in chosen]
        for method, each in (("LASTS", runs), (SURE, sure)):
            found[method].append([(why.counterfactual if why.found else why.series, t) for why, t in each])
        found["nearest series"].append([timed(lambda i: train.X[nearest(i)], i) for i in chosen])
        wildboar = wildboar_prototypes(classifier, train.X, seed)
        found["wildboar, 0.9"].append(
            [timed(wildboar, test.X[i], background_labels[nearest(i)]) for i in chosen]
        )

    rows = []
    for method, by_seed in found.items():
        for i, *runs in zip(chosen, *by_seed, strict=True):
            x, results = test.X[i], np.array([result for result, _ in runs])
            changes = np.abs((results - x) / spread).reshape(len(results), -1)
            answers = zip(classifier.predict(results), second.predict(results), rocket(results), strict=True)
            for (result, seconds), change, (new, other, judged) in zip(runs, changes, answers, strict=True):
                # No method has seen the test series, so none can be a copy of one.
                real = test.X[(labels == new) & (np.arange(len(labels)) != i)]
                rows.append(
                    {
                        "problem": name,
                        "method": method,
                        "valid": new != labels[i],
                        "probability": classifier.predict_proba(result[None]).max(),
                        "second model": other == new != labels[i],
                        "MiniRocket": judged == new != labels[i],
                        "on real series": on_real_series,
                        "distance": np.linalg.norm(change),
                        "cells changed": np.mean(change > 0) if new != labels[i] else np.nan,
                        "to the new class": distances(result, real).min(),
                        "before": distances(x, real).min(),
                        "roughness": roughness(result / spread) / roughness(x / spread),
                        "stability": cosine(*changes),
                        "seconds": seconds,
                    }
                )
    if pictures:
        draw(test.X[chosen[:4]], {m: [r for r, _ in runs[0]] for m, runs in found.items()}, pictures / name)
    return rows, rules


def roughness(x: np.ndarray) -> float:
    return np.abs(np.diff(x, axis=0)).mean()


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    return a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-30)


def draw(X: np.ndarray, found: dict[str, list[np.ndarray]], path: Path) -> None:
    """Each method's counterfactuals, in the variable that LASTS changed most."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(16, 6), layout="constrained")
    for row, (method, results) in zip(figure.subplots(len(found), len(X)), found.items(), strict=True):
        row[0].set_ylabel(method)
        for axes, x, result, ours in zip(row, X, results, found["LASTS"], strict=False):
            variable = np.linalg.norm((ours - x) / X.std(axis=(0, 1)), axis=0).argmax()
            axes.plot(np.column_stack([x[:, variable], result[:, variable]]), lw=1)
    figure.savefig(path.with_suffix(".png"), dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--only", nargs="+", choices=["quickstart", *PROBLEMS], default=["quickstart", *PROBLEMS]
    )
    parser.add_argument("--series", type=int, default=10, help="test series explained in each problem")
    parser.add_argument("--pictures", type=Path, help="a folder for pictures of the counterfactuals")
    arguments = parser.parse_args()
    if "quickstart" in arguments.only:
        quickstart(arguments.data)
    names = [name for name in PROBLEMS if name in arguments.only]
    results = [problem(arguments.data, name, arguments.series, arguments.pictures) for name in names]
    for part, title, key in ((0, "Counterfactuals", "method"), (1, "Rules", "transform")):
        if rows := [row for result in results for row in result[part]]:
            runs = pd.DataFrame(rows).groupby(["problem", key], sort=False)
            means = runs.mean().astype(float)
            for column in means.columns.intersection(["distance", "precision", "coverage"]):
                means[column] = runs[column].agg(lambda v: f"{v.mean():.2f} ± {v.std():.2f}")
            show(title, means.reset_index())


if __name__ == "__main__":
    main()
