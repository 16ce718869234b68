"""The main job: from recordings to a measured, explained and saved model."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import keras_incnn as ki
from keras_incnn.cli.console import Console, indented, start_tensorflow
from keras_incnn.cli.explaining import train_lasts, write_page
from keras_incnn.cli.findings import show_accuracy, show_importances, show_interactions
from keras_incnn.cli.models import Input
from keras_incnn.data import Windows, independent_units, make_planted_pair, sliding_windows, split, take
from keras_incnn.data.readers.account import quote
from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.sources import read_with
from keras_incnn.data.terms import term_label

_MOST_TESTED = 20_000
_DEMO_VARIABLES = ("temperature", "pressure", "flow", "vibration", "valve", "current")
_DEMO_SINGLE, _DEMO_PAIR = 0, (1, 4)


@dataclass(frozen=True)
class Job:
    """What to train, and what to do with it."""

    kind: str
    counterfactuals: int
    seed: int
    as_json: bool
    head: str = "network"
    holdout: float = 0.2
    interactions: bool = False
    out: Path | None = None
    report: Path | None = None


def fit(data: Path, roles: Roles, window: int | None, step: int | None, job: Job) -> None:
    recordings = read_with(data, roles)
    windows = _samples(recordings, window, step)
    samples = Input(windows, recordings, recordings.describe(windows))
    reading = {
        "label": roles.label,
        "time": roles.time,
        "recording": list(roles.recording),
        "ignore": list(roles.ignore),
        "whole": window is None,
        "interval": recordings.interval,
    }
    summary = {
        "read": samples.account,
        "recordings": len(set(recordings.names)),
        "variables": windows.variable_names,
        "classes": np.unique(np.asarray(windows.y)),
        "windows": len(windows),
        "window": windows.window,
        "step": windows.step,
    }
    result, console = _run(data.resolve().name, samples, reading, job), Console(job.as_json)
    if not job.out:
        console.remark("The model was not saved. To keep one, pass --out FILE.keras.")
    console.finish(summary | result)


def demo(job: Job) -> None:
    X, y = make_planted_pair(pair=_DEMO_PAIR, single=_DEMO_SINGLE, random_state=job.seed)
    labels = np.array(["normal", "fault"])[y]
    windows = sliding_windows(list(X), labels.tolist(), X.shape[1], variable_names=_DEMO_VARIABLES)
    pair, console = tuple(_DEMO_VARIABLES[i] for i in _DEMO_PAIR), Console(job.as_json)
    story = [
        f"Generated {len(X):,} recordings of {X.shape[1]} steps: {', '.join(_DEMO_VARIABLES)}",
        f"Planted: a fault when {' and '.join(pair)} move together. Neither tells anything alone.",
        f"A high {_DEMO_VARIABLES[_DEMO_SINGLE]} adds a little, and the rest is noise. "
        "The model is told none of this.",
    ]
    result = _run("keras-incnn demo", Input(windows, None, story), {}, job)
    found = [each["term"] for each in result["significant_interactions"]]
    console.say(f"The planted pair, {term_label(pair)}, was {'found' if pair in found else 'not found'}.")
    console.finish({"planted_pair": pair} | result)


def _samples(recordings: Recordings, window: int | None, step: int | None) -> Windows:
    """The windows, or whole recordings, if a classifier can be trained on them."""
    source = recordings.source
    if recordings.classes is None:
        advice = "Name their column with --label, or give each class a subfolder."
        if recordings.are_samples:
            advice = "Each sample needs one, in an .npz file as the array 'y'."
        raise ValueError(f"{source} has no labels. {advice}")
    windows = recordings.whole() if window is None else recordings.windows(window, step)
    classes, counts = np.unique(np.asarray(windows.y), return_counts=True)
    if len(classes) < 2:
        hint = "Use a shorter --window." if len(recordings.classes) > 1 else "A classifier needs two."
        raise ValueError(f"The samples of {source} have one class only, {quote(classes[0])}. {hint}")
    if classes.dtype.kind == "f" and (fractions := classes[classes % 1 != 0]).size:
        raise ValueError(f"The labels of {source}, such as {fractions[0]}, are measurements, not classes.")
    if counts.max() == 1:
        raise ValueError(f"Each class of {source} has one sample only. Cut more with a shorter --window.")
    return windows


def _run(title: str, samples: Input, reading: dict[str, Any], job: Job) -> dict[str, Any]:
    windows, notes = samples.windows, samples.account
    console, units = Console(job.as_json), independent_units(windows)
    if (copies := len(set(windows.groups)) - units.max() - 1) > 0:
        notes = [
            *notes,
            f"Recordings that share rows with another, kept on its side of the split: {copies:,}",
        ]
    console.say(*indented(notes))
    kept, held = np.arange(len(windows)), np.arange(0)
    if job.holdout:
        kept, held = split(windows, windows.y, fraction=job.holdout, random_state=job.seed)
    plan = f"Training on {len(kept):,} windows, with {len(held):,} held out"
    if between := len(windows) - len(kept) - len(held):
        plan += f" and {between:,} left out to keep the two apart"
    if (stride := math.ceil(len(held) / _MOST_TESTED)) > 1:
        held = held[::stride]
        plan += f". One held-out window in {stride} is tested"
    console.say(plan)
    train, test = take(windows, kept), take(windows, held)

    start_tensorflow()
    estimator = ki.InCNNClassifier if job.kind == "incnn" else ki.MTEXClassifier
    classifier = estimator(head=job.head, random_state=job.seed, n_jobs=-1, verbose=1).fit(train)
    classifier.reading_ = reading
    if job.out:
        # Now, so that a Ctrl-C in what follows does not cost the training.
        classifier.save(job.out)
    result: dict[str, Any] = {"train_windows": len(train), "accuracy": None, "baseline": None}
    if len(test):
        result |= show_accuracy(classifier, train, test, (units[kept], units[held]), console)
    else:
        reason = "There is too little data to hold any out" if job.holdout else "Nothing was held out"
        console.say("", f"{reason}, so the accuracy is not known.")
    result |= show_importances(classifier, console)

    interactions = lasts = None
    if job.interactions or job.report:
        console.remark("Testing the pairs")
        try:
            interactions = ki.find_interactions(windows, random_state=job.seed)
        except ValueError as error:  # Its limit on variables is lower, and must not cost the report.
            console.say("", f"The pairs were not tested. {error}")
        else:
            result |= show_interactions(interactions, console)
    if job.counterfactuals and (job.out or job.report):
        lasts = train_lasts(classifier, train, job.seed, console)
    if job.out:
        if lasts is not None:
            classifier.save(job.out, lasts)
        console.say("", f"Saved the model to {job.out}")
    if job.report:
        shown = held if len(held) else kept
        page = Input(take(windows, shown), samples.recordings, notes)
        more = {"train": train, "interactions": interactions, "title": title, "random_state": job.seed}
        write_page(job.report, classifier, page, lasts, job.counterfactuals, console, **more)
    return result | {"model": job.out, "report": job.report}
