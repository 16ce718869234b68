"""Train the zoo's models, measure them on data that they have not seen, and write each with its card."""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

import keras_incnn as ki
from benchmarks import datasets, solar
from benchmarks.datasets import Part
from keras_incnn import zoo
from keras_incnn.data.atomic import atomic_write
from keras_incnn.data.validation import as_names

SEED = 0
UNREAD_LICENCE = "For the licence, see the publisher."
UEA_CREDIT = "the UEA multivariate archive (Bagnall et al. 2018), timeseriesclassification.com."
OFFICIAL_SPLIT = "The archive's split: trained on its training file, measured on its test file."


@dataclass(frozen=True)
class Source:
    """A data set, and what a card says of it."""

    read: Callable[[Path], tuple[Part, Part]]
    task: str
    credit: str
    protocol: str
    limits: str
    variables: Callable[[Path], Sequence[str] | None] = lambda data: None
    step: int | None = None


def _arem(data: Path) -> tuple[Part, Part]:
    windows = datasets.arem(data, range(1, 16))
    train, test = ki.data.split(*windows, fraction=0.25, random_state=SEED)
    return windows.take(train), windows.take(test)


AREM = Source(
    _arem,
    "Which of seven activities a person is doing, from the radio signals between three worn sensors",
    f"AReM, by Palumbo, Gallicchio, Pucci and Micheli (2016), UCI Machine Learning Repository. {UNREAD_LICENCE}",
    "Windows of 10 rows, one every 5. A quarter of each class's recordings is held out, copies counting as one.",
    "Signal strength depends on the room and on where the sensors sit, so expect less with another set-up.",
    lambda data: datasets.AREM_VARIABLES,
    step=5,
)
TENNESSEE_EASTMAN = Source(
    datasets.tennessee_eastman,
    "Which of 21 faults a simulated chemical plant has, if any",
    "Tennessee Eastman process, by Downs and Vogel (1993); runs by Russell, Chiang and Braatz (2000). Copyright "
    "1998-2002 The Board of Trustees of the University of Illinois, under its open source licence.",
    "Windows of 20 rows, one every 5. Trained on the 22 training runs; measured on the 22 test runs, from row 161.",
    "A simulation, with one training run a fault. Normal running is one class in 22, so a real plant would see "
    "many false alarms.",
    lambda data: pd.read_csv(data / "tennessee_eastman" / "columns.csv")["tag"].tolist(),
    step=5,
)
BASIC_MOTIONS = Source(
    lambda data: datasets.archive(data, "BasicMotions"),
    "Which of four activities a smart watch's accelerometer and gyroscope show, in 10 s at 10 Hz",
    f"BasicMotions, from {UEA_CREDIT} {UNREAD_LICENCE}",
    OFFICIAL_SPLIT,
    "Four people recorded it, and the archive does not say that the test file's are others.",
)
RACKET_SPORTS = Source(
    lambda data: datasets.archive(data, "RacketSports"),
    "Which badminton or squash stroke a smart watch's accelerometer and gyroscope show, in 3 s at 10 Hz",
    f"RacketSports, collected by Phillip Perks, from {UEA_CREDIT} {UNREAD_LICENCE}",
    OFFICIAL_SPLIT,
    "One watch model. Each series must hold one stroke: there is no class for no stroke.",
)
EPILEPSY = Source(
    lambda data: datasets.archive(data, "Epilepsy"),
    "Walking, running, sawing or a mimicked seizure, from a wrist accelerometer at 16 Hz",
    f"Epilepsy, by Villar et al. (2016), from {UEA_CREDIT} {UNREAD_LICENCE}",
    "The archive's split: trained on three people, measured on three others.",
    "Healthy people mimicked the seizures. It is not fit for any medical use.",
)
SOLAR = Source(
    solar.solar,
    "Which band of mean output a solar plant has over four days, from their hourly weather forecasts",
    f"The solar track of GEFCom2014, by Hong et al. (2016). {UNREAD_LICENCE}",
    "Windows of 96 hours, one a day. Trained on April 2012 to January 2013, measured on the next three months.",
    "Three plants and one year. A window starts at 01:00 on the data's clock, and radiation and precipitation "
    "are each hour's own amount, not the day's running total.",
    lambda data: solar.VARIABLES,
    step=24,
)
CBF = Source(
    lambda data: datasets.archive(data, "CBF"),
    "Cylinder, bell or funnel: three shapes in noise",
    f"CBF, by Saito, from the UCR archive (Dau et al. 2019), timeseriesclassification.com. {UNREAD_LICENCE}",
    OFFICIAL_SPLIT,
    "Trained on 30 series.",
)

MODELS = {
    "incnn-arem": AREM,
    "incnn-tennessee-eastman": TENNESSEE_EASTMAN,
    "incnn-basic-motions": BASIC_MOTIONS,
    "incnn-racket-sports": RACKET_SPORTS,
    "mtex-solar": SOLAR,
    "mtex-epilepsy": EPILEPSY,
    "vae-arem": AREM,
    "vae-cbf": CBF,
}


def train_classifier(
    name: str, source: Source, train: Part, test: Part, names: Any, path: Path
) -> dict[str, Any]:
    """Save the classifier with its default arguments, and measure the saved file."""
    make = ki.InCNNClassifier if name.startswith("incnn") else ki.MTEXClassifier
    classifier = make(random_state=SEED).fit(*train, variable_names=names)
    if source.step:
        classifier.window_, classifier.step_ = train.X.shape[1], source.step
    # With a VAE inside, the model that people try first gives counterfactuals without any data.
    lasts = ki.explainers.LASTS(classifier, random_state=SEED).fit(train.X) if source is AREM else None
    classifier.save(path, lasts)
    classifier = ki.load(path)
    labels, counts = np.unique(train.y, return_counts=True)
    recall = {
        label: np.mean(classifier.predict(test.X[test.y == label]) == label) for label in np.unique(test.y)
    }
    worst = min(recall, key=recall.__getitem__)
    weakest = f" Its weakest class is {worst}, with {recall[worst]:.0%} found." * bool(recall[worst] < 1)
    return {
        "task": source.task,
        "model": make.__name__,
        "labels": classifier.classes_.tolist(),
        "accuracy": round(classifier.score(test.X, test.y), 4),
        "measure": f"Accuracy on {len(test.y)} unseen samples. Always answering the commonest training class "
        f"scores {np.mean(test.y == labels[counts.argmax()]):.3f}.",
        "limits": f"{source.limits}{weakest} Any input gets one of the labels.",
    }


def train_vae(name: str, source: Source, train: Part, test: Part, names: Any, path: Path) -> dict[str, Any]:
    """Save a LASTS explainer, and measure how often its VAE's copy of a series keeps the series' class."""
    neighbour = KNeighborsClassifier(1).fit(train.X.reshape(len(train.X), -1), train.y)

    def black_box(X: np.ndarray) -> np.ndarray:
        return neighbour.predict(X.reshape(len(X), -1))

    ki.explainers.LASTS(black_box, random_state=SEED).fit(train.X, names).save(path)
    return {
        "task": f"A VAE for LASTS, on the series of this task: {source.task[0].lower()}{source.task[1:]}",
        "model": "TimeSeriesVAE",
        "labels": [],
        "accuracy": round(ki.load(path, black_box).agreement(test.X), 4),
        "measure": f"How often a nearest-neighbour classifier gives the VAE's copy of one of {len(test.y)} unseen "
        "series the class that it gives the series.",
        "limits": f"{source.limits} It classifies nothing: bring a black box.",
    }


def statistics(X: np.ndarray) -> dict[str, list[float]]:
    """A few figures for each variable, from which `zoo.generated_input` draws."""
    X = X.astype(float)
    centred = X - X.mean(axis=(0, 1))
    variance = np.mean(centred**2, axis=(0, 1))
    low, high = np.quantile(X, [0.001, 0.999], axis=(0, 1))
    memory = np.mean(centred[:, 1:] * centred[:, :-1], axis=(0, 1)) / variance
    figures = {
        "mean": X.mean(axis=(0, 1)),
        "spread": np.sqrt(variance),
        "autocorrelation": memory.clip(-0.999, 0.999),
        "low": low,
        "high": high,
    }
    return {name: [float(f"{value:.5g}") for value in values] for name, values in figures.items()}


def write(name: str, data: Path, out: Path) -> None:
    source, folder = MODELS[name], out / name
    train, test = source.read(data)
    names = as_names(source.variables(data), train.X.shape[2])
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / zoo.MODEL_FILE
    fit = train_vae if name.startswith("vae") else train_classifier
    measured = fit(name, source, train, test, names, path)
    card = {
        "name": name,
        **measured,
        "input_shape": train.X.shape[1:],
        "variables": names,
        "data": source.credit,
        "protocol": source.protocol,
        "command": f"python -m benchmarks.train_zoo --data FOLDER {name}",
        "bytes": path.stat().st_size,
        "sha256": zoo.checksum(path),
        "statistics": statistics(train.X),
    }
    _write_card(folder, card)
    _write_card(folder, card | {"pinned_output": pinned_output(folder).round(6).tolist()})


def pinned_output(name_or_path: zoo.NameOrPath) -> np.ndarray:
    """The probabilities, or a VAE's codes, for two generated samples."""
    model, X = zoo.load(name_or_path), np.asarray(zoo.generated_input(name_or_path, samples=2))
    return np.asarray(
        model.encode(X) if isinstance(model, ki.TimeSeriesVAE) else model.predict_proba(X), float
    )


def _write_card(folder: Path, card: dict[str, Any]) -> None:
    fields = ",\n".join(f"  {json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}" for k, v in card.items())
    with atomic_write(folder / zoo.CARD_FILE) as draft:
        draft.write_text(f"{{\n{fields}\n}}\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(MODELS)}")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "zoo")
    options = parser.parse_args()
    if unknown := set(options.names) - set(MODELS):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    print("| Model | Accuracy | MB |\n| --- | --- | --- |")
    for name in options.names or MODELS:
        write(name, options.data, options.out)
        card = zoo.card(options.out / name)
        print(f"| {name} | {card['accuracy']:.3f} | {card['bytes'] / 1e6:.2f} |", flush=True)


if __name__ == "__main__":
    main()
