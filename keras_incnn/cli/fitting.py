"""The main job: from recordings to a measured, explained and saved model."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import keras_incnn as ki
from keras_incnn.cli.alarms import Alarming
from keras_incnn.cli.console import Console, indented
from keras_incnn.cli.explaining import train_lasts, write_page
from keras_incnn.cli.findings import show_importances, show_interactions
from keras_incnn.cli.options import HOLDOUT
from keras_incnn.cli.samples import Input, summary
from keras_incnn.cli.scores import as_values, coverage, show_events, show_scores
from keras_incnn.cli.training import Recipe
from keras_incnn.data import Windows, make_planted_pair, sliding_windows, split, take
from keras_incnn.data.terms import term_label
from keras_incnn.data.windows import Legend
from keras_incnn.evaluation.testing import remember, score
from keras_incnn.results.evaluation import Evaluation

# Each sensor's usual value, its spread and its unit.
_DEMO_SENSORS = {
    "temperature": (70, 4, "°C"),
    "pressure": (4, 0.3, "bar"),
    "flow": (32, 1.5, "l/min"),
    "vibration": (2.5, 0.4, "mm/s"),
    "valve": (50, 8, "%"),
    "current": (11, 0.6, "A"),
}
_DEMO_VARIABLES = tuple(_DEMO_SENSORS)
_DEMO_SINGLE, _DEMO_PAIR = 0, (1, 4)


@dataclass(frozen=True)
class Job:
    """What to train, and what to do with it."""

    recipe: Recipe
    counterfactuals: int
    as_json: bool
    holdout: float = HOLDOUT
    interactions: bool = False
    out: Path | None = None
    report: Path | None = None
    alarming: Alarming = field(default_factory=Alarming)


def fit(title: str, samples: Input, test: Input | None, reading: dict[str, Any], job: Job) -> None:
    result, console = _run(title, samples, test, reading, job), Console(job.as_json)
    if not job.out:
        console.remark("The model was not saved. To keep one, pass --out FILE.keras.")
    console.finish(summary(samples) | result)


def demo(job: Job) -> None:
    X, y = make_planted_pair(pair=_DEMO_PAIR, single=_DEMO_SINGLE, random_state=job.recipe.seed)
    kept = (y == 0) | (np.arange(len(y)) % 5 > 0)  # Faults are the rarer class, as on a plant.
    X, labels = X[kept], np.array(["normal", "fault"])[y[kept]]
    usual, spread, units = zip(*_DEMO_SENSORS.values(), strict=True)
    windows = sliding_windows(
        [*X * spread + usual], labels.tolist(), X.shape[1], variable_names=_DEMO_VARIABLES
    )
    windows = replace(windows, legend=Legend(1, units=dict(zip(_DEMO_VARIABLES, units, strict=True))))
    pair, console = tuple(_DEMO_VARIABLES[i] for i in _DEMO_PAIR), Console(job.as_json)
    story = [
        f"Generated {len(X):,} recordings of {X.shape[1]} steps: {', '.join(_DEMO_VARIABLES)}",
        f"Planted: a fault when {' and '.join(pair)} move together. Neither tells anything alone.",
        f"A high {_DEMO_VARIABLES[_DEMO_SINGLE]} adds a little, and the rest is noise. "
        "The model is told none of this.",
    ]
    result = _run("keras-incnn demo", Input(windows, None, story), None, {}, job)
    found = [each["term"] for each in result["significant_interactions"]]
    console.say(f"The planted pair, {term_label(pair)}, was {'found' if pair in found else 'not found'}.")
    for effect in result["effects"]:
        if effect["term"] in (pair, (_DEMO_VARIABLES[_DEMO_SINGLE],)):
            console.say(f"  {effect['sentence']}")
    console.finish({"planted_pair": pair} | result)


def _run(title: str, samples: Input, test: Input | None, reading: dict[str, Any], job: Job) -> dict[str, Any]:
    console, seed = Console(job.as_json), job.recipe.seed
    console.say(*indented(samples.account))
    train, test = _divide(samples, test, job, console)
    estimator = job.recipe.estimator(n_jobs=-1, verbose=1).fit(train)
    estimator.reading_ = reading
    job.alarming.apply(estimator)
    shown = test or samples
    checked = score(estimator, shown.windows, train=train)
    remember(estimator, train, checked)
    if job.out:
        estimator.save(job.out)  # Now, so that a Ctrl-C in what follows does not cost the training.
        console.remark(f"Saved the model to {job.out}")

    if checked.note:
        console.say("", checked.note)
    result = {"classes": checked.classes, "train_windows": len(train)}
    result |= _show_test(estimator, checked, test, job, console)
    result |= show_importances(estimator, console, doubtful=not checked.better_than_chance)
    interactions = lasts = None
    if job.interactions or job.report:
        console.remark("Testing the pairs")
        try:
            interactions = ki.find_interactions(
                samples.windows, random_state=seed, conditions=job.recipe.conditions
            )
        except ValueError as error:  # Its limit on variables is lower, and must not cost the report.
            console.say("", f"The pairs were not tested. {error}")
        else:
            result |= show_interactions(interactions, console)
    if job.counterfactuals and (job.out or job.report):
        lasts = train_lasts(estimator, train, seed, console)
    if job.out:
        if lasts is not None:
            estimator.save(job.out, lasts)
        console.say("", f"The model is in {job.out}")
    if job.report:
        more = {"train": train, "interactions": interactions, "title": title, "random_state": seed}
        write_page(job.report, estimator, shown, lasts, job.counterfactuals, console, **more)
    return result | {"model": job.out, "report": job.report}


def _divide(samples: Input, test: Input | None, job: Job, console: Console) -> tuple[Windows, Input | None]:
    """The windows to train on, and those to score, if any."""
    windows = samples.windows
    if test is not None:
        console.say(*indented(test.account), f"Training on {len(windows):,} windows")
        # Two sources may each number their recordings from 1. Copies are still found by their rows.
        apart = replace(windows, groups=np.char.add("training: ", windows.groups.astype(str)))
        return apart, test._replace(account=samples.account + test.account)
    kept, held = np.arange(len(windows)), np.arange(0)
    if job.holdout:
        kept, held = split(windows, fraction=job.holdout, random_state=job.recipe.seed)
    if samples.chosen:
        held = held[~samples.chosen.used[windows.first[held] + windows.window - 1]]
    plan = f"Training on {len(kept):,} windows, with {len(held):,} held out"
    if between := len(windows) - len(kept) - len(held):
        plan += f" and {between:,} left out to keep the two apart"
    console.say(plan)
    return take(windows, kept), samples._replace(windows=take(windows, held)) if len(held) else None


def _show_test(
    estimator: Any, checked: Evaluation, test: Input | None, job: Job, console: Console
) -> dict[str, Any]:
    if test is None:
        reason = "There is too little data to hold any out" if job.holdout else "Nothing was held out"
        console.say("", f"{reason}, so it is not known how good the model is.")
        return as_values(None) | {"baseline": None, "note": checked.note, "leaks": dict(checked.leaks)}
    show_scores(checked, console, bool(job.recipe.class_weight))
    if checked.by_time and not checked.better_than_chance:
        console.say("  `keras-incnn evaluate` tests every block of time, and --test takes new recordings.")
    _, lines, values = coverage(estimator, test.windows)
    console.say(*(f"  {line}" for line in lines))
    values |= as_values(checked)
    return values | {
        "event_scores": show_events(estimator, test.windows, console),
        "baseline": next(iter(checked.baselines.values())).get("accuracy"),
        "accuracy_by_class": {name: c["recall"] for name, c in values["by_class"].items() if c["samples"]},
        "held_out_by": "time" if checked.by_time else "recording",
        "test_windows": checked.samples,
        "test_recordings": pd.unique(test.windows.groups),
    }
