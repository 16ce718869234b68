"""Train the zoo's models, measure them on data that they have not seen, and write each with its card."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

import keras_incnn as ki
from benchmarks.datasets import Part
from benchmarks.zoo_sources import AREM, MODELS, SEED, Source
from keras_incnn import zoo
from keras_incnn.data.atomic import atomic_write
from keras_incnn.data.validation import as_names
from keras_incnn.evaluation.figures import Figure
from keras_incnn.evaluation.intervals import Units, estimate

ESTIMATORS = {"incnn": "InCNNClassifier", "mtex": "MTEXClassifier"}
INTERVAL = "with its 95% interval."


def train_estimator(kind: str, source: Source, train: Part, test: Part, names: Any, path: Path) -> dict:
    """Save the estimator with its default arguments, and measure the saved file."""
    is_numeric = train.y.dtype.kind == "f"
    model = "InCNNRegressor" if is_numeric else ESTIMATORS[kind]
    estimator = getattr(ki, model)(random_state=SEED).fit(*train, variable_names=names)
    estimator.effects_["legend"] = source.legend._asdict()
    if source.step:
        estimator.window_, estimator.step_ = train.X.shape[1], source.step
    # With a VAE inside, the model that people try first gives counterfactuals without any data.
    lasts = ki.explainers.LASTS(estimator, random_state=SEED).fit(train.X) if source is AREM else None
    estimator.save(path, lasts)
    measured = (_of_numbers if is_numeric else _of_classes)(ki.load(path), source, train, test)
    return {"task": source.task, "model": model} | measured


def _of_classes(classifier: Any, source: Source, train: Part, test: Part) -> dict[str, Any]:
    checked = ki.evaluation.score(classifier, *test, train=tuple(train))
    recall = checked.by_class["recall"]
    weakest = f" Its weakest class is {recall.idxmin()}, with {recall.min():.0%} found." * int(
        recall.min() < 1
    )
    guessing = checked.baselines["commonest class"]["accuracy"]
    measure = (
        f"Accuracy on {len(test.y):,} unseen samples, {INTERVAL} Always answering the commonest training "
        f"class scores {guessing:.3f}."
    )
    if source.bands:
        said, given = (pd.Index(source.bands).get_indexer(y) for y in (classifier.predict(test.X), test.y))
        measure += f" It is within one band for {np.mean(np.abs(said - given) <= 1):.0%}."
    return {
        "labels": classifier.classes_.tolist(),
        **_scored("accuracy", checked.scores["accuracy"], *checked.intervals["accuracy"]),
        "measure": measure,
        "limits": f"{source.limits}{weakest} Any input gets one of the labels, so check `unfamiliar`.",
    }


def _of_numbers(regressor: Any, source: Source, train: Part, test: Part) -> dict[str, Any]:
    checked = ki.evaluation.score(regressor, *test, train=tuple(train))
    low, high = regressor.predict_interval(test.X).T
    return {
        "labels": [],
        **_scored("rmse", checked.scores["rmse"], *checked.intervals["rmse"]),
        "measure": f"Root mean squared error on {len(test.y):,} unseen samples, {INTERVAL} Always answering "
        f"the training mean scores {checked.baselines['mean']['rmse']:.1f}. The 90% prediction intervals "
        f"hold the truth for {np.mean((low <= test.y) & (test.y <= high)):.0%}.",
        "limits": f"{source.limits} Any input gets a number, so check `unfamiliar`.",
    }


def _scored(name: str, value: float, low: float, high: float) -> dict[str, Any]:
    return {name: round(float(value), 4), "interval": [round(float(end), 4) for end in (low, high)]}


def train_vae(kind: str, source: Source, train: Part, test: Part, names: Any, path: Path) -> dict:
    """Save a LASTS explainer, and measure how often its VAE's copy of a series keeps the series' class."""
    neighbour = KNeighborsClassifier(1).fit(train.X.reshape(len(train.X), -1), train.y)

    def black_box(X: np.ndarray) -> np.ndarray:
        return neighbour.predict(X.reshape(len(X), -1))

    ki.explainers.LASTS(black_box, random_state=SEED).fit(train.X, names).save(path)
    return {
        "task": f"A VAE for LASTS. {source.task}",
        "model": "TimeSeriesVAE",
        "labels": [],
        **_scored("accuracy", *_agreement(ki.load(path, black_box), test)),
        "measure": "How often a nearest-neighbour classifier gives a series and the VAE's copy of it the "
        f"same class, on {len(test.y):,} unseen series, {INTERVAL}",
        "limits": f"{source.limits} It classifies nothing: bring a black box.",
    }


def _agreement(lasts: Any, test: Part) -> np.ndarray:
    """The share, and the ends of its interval."""
    unit = ki.data.evidence_units(*test)
    sizes = np.bincount(unit)
    kept = sizes * [lasts.agreement(test.X[unit == each]) for each in range(len(sizes))]
    return estimate(
        lambda sums: {"kept": Figure(sums["kept"] / sums["samples"], "share", sums["units"])},
        {"kept": kept, "samples": sizes, "units": np.ones_like(sizes)},
        Units.number(unit, unit if test.groups is None else np.unique(test.groups, return_inverse=True)[1]),
    )["kept"]


def statistics(X: np.ndarray) -> dict[str, list[float]]:
    """A few figures for each variable, from which `zoo.generated_input` draws."""
    X = X.astype(float)
    centred = X - X.mean(axis=(0, 1))
    variance = np.mean(centred**2, axis=(0, 1))
    low, high = np.quantile(X, [0.001, 0.999], axis=(0, 1))
    memory = np.mean(centred[:, 1:] * centred[:, :-1], axis=(0, 1)) / np.maximum(variance, 1e-30)
    figures = {
        "mean": X.mean(axis=(0, 1)),
        "spread": np.sqrt(variance),
        "autocorrelation": memory.clip(-0.999, 0.999),
        "low": low,
        "high": high,
    }
    return {name: [float(f"{value:.6g}") for value in values] for name, values in figures.items()}


def pinned_output(model: Any, name_or_path: zoo.NameOrPath) -> np.ndarray:
    """For two generated samples, a VAE's codes, the numbers, or log probabilities, which do not saturate."""
    X = np.asarray(zoo.generated_input(name_or_path, samples=2))
    if isinstance(model, ki.TimeSeriesVAE):
        return np.asarray(model.encode(X), float)
    if isinstance(model, ki.InCNNRegressor):
        return np.c_[model.predict(X), model.predict_interval(X)]
    return np.log(model.predict_proba(X).clip(min=1e-30))


def write(name: str, data: Path, folder: Path) -> dict[str, Any]:
    source, kind = MODELS[name], name.partition("-")[0]
    train, test = source.read(data)
    names = as_names(source.variables(data), train.X.shape[2])
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / zoo.MODEL_FILE
    fit = train_estimator if kind in ESTIMATORS else train_vae
    card = {
        "name": name,
        **fit(kind, source, train, test, names, path),
        "input_shape": train.X.shape[1:],
        "variables": names,
        "data": source.credit,
        "protocol": source.protocol,
        "command": f"python -m benchmarks.train_zoo DATA_FOLDER {name}",
        "bytes": path.stat().st_size,
        "sha256": zoo.checksum(path),
        "statistics": statistics(train.X),
    }
    _write_card(folder, card)
    _write_card(folder, card | {"pinned_output": pinned_output(zoo.load(folder), folder).round(4).tolist()})
    return card


def _write_card(folder: Path, card: dict[str, Any]) -> None:
    fields = ",\n".join(f"  {json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}" for k, v in card.items())
    with atomic_write(folder / zoo.CARD_FILE) as draft:
        draft.write_text(f"{{\n{fields}\n}}\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(MODELS)}")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "zoo")
    options = parser.parse_args()
    if unknown := set(options.names) - set(MODELS):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    print("| Model | Score, with its 95% interval | MB |\n| --- | --- | --- |")
    for name in options.names or MODELS:
        card = write(name, options.data, options.out / name)
        print(f"| {name} | {zoo.score_in_words(card)} | {card['bytes'] / 1e6:.2f} |", flush=True)


if __name__ == "__main__":
    main()
