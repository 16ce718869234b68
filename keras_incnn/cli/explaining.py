"""The report, and the VAE behind its counterfactuals."""

from pathlib import Path
from typing import Any

import keras_incnn as ki
from keras_incnn.cli.console import Console, indented
from keras_incnn.cli.findings import show_importances
from keras_incnn.cli.predicting import answer_and_score
from keras_incnn.cli.samples import Input
from keras_incnn.data.windows import Windows
from keras_incnn.report.counterfactuals import fit_lasts


def explain(
    title: str, estimator: Any, inputs: list[Input], out: Path, counterfactuals: int, seed: int, as_json: bool
) -> None:
    """`inputs` are the data to explain and, if one was named, the background."""
    console, data, lasts = Console(as_json), inputs[0], estimator.lasts_
    for each in inputs:
        console.say(*indented(each.account))
    answered = answer_and_score(estimator, data.windows, console)
    result = answered.values | show_importances(estimator, console, answered.doubtful)
    if counterfactuals and (len(inputs) > 1 or lasts is None):
        if len(inputs) == 1:
            console.remark("The model file has no VAE, so this data is the background. See --background.")
        lasts = train_lasts(estimator, inputs[-1].windows, seed, console)
    write_page(out, estimator, data, lasts, counterfactuals, console, title=title, random_state=seed)
    console.finish({"read": data.account, "windows": len(data.windows), "report": out} | result)


def train_lasts(estimator: Any, background: Windows, seed: int, console: Console) -> Any:
    console.remark("Training the VAE for counterfactuals")
    if (lasts := fit_lasts(estimator, background, seed)) is None:
        console.remark("One window is too few to train a VAE on, so there are no counterfactuals.")
    return lasts


def write_page(
    path: Path, estimator: Any, data: Input, lasts: Any, counterfactuals: int, console: Console, **more: Any
) -> None:
    console.remark("Writing the report")
    more |= {"lasts": lasts, "counterfactuals": counterfactuals if lasts else 0}
    notes = [line for line in data.account if line not in data.warnings]
    times = None if data.recordings is None else data.recordings.step_times(data.windows)
    ki.write_report(path, estimator, data.windows, times=times, notes=notes, warnings=data.warnings, **more)
    console.say("", f"Wrote the report to {path}")
