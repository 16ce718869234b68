"""The report, and the VAE behind its counterfactuals."""

from pathlib import Path
from typing import Any

import keras_incnn as ki
from keras_incnn.cli.answering import answer_and_score
from keras_incnn.cli.console import Console, indented
from keras_incnn.cli.findings import show_importances
from keras_incnn.cli.outputs import writing
from keras_incnn.cli.samples import Input
from keras_incnn.cli.scores import as_values
from keras_incnn.data.windows import Windows


def explain(
    title: str, estimator: Any, inputs: list[Input], out: Path, counterfactuals: int, seed: int, as_json: bool
) -> None:
    """`inputs` are the data to explain and, if one was named, the background."""
    console, data, lasts = Console(as_json), inputs[0], estimator.lasts_
    for each in inputs:
        console.say(*indented(each.account))
    _, checked, doubtful = answer_and_score(estimator, data.windows, console)
    result = as_values(checked) | show_importances(estimator, console, doubtful)
    if counterfactuals and (len(inputs) > 1 or lasts is None):
        if len(inputs) == 1:
            console.remark("The model file has no VAE, so this data is the background. See --background.")
        lasts = train_lasts(estimator, inputs[-1].windows, seed, console)
    write_page(out, estimator, data, lasts, counterfactuals, console, title=title, random_state=seed)
    console.finish({"read": data.account, "windows": len(data.windows), "report": out} | result)


def train_lasts(classifier: Any, background: Windows, seed: int, console: Console) -> Any:
    """A fitted `LASTS`, or None for a background of a single window."""
    if len(background) < 2:
        console.remark("One window is too few to train a VAE on, so there are no counterfactuals.")
        return None
    console.remark("Training the VAE for counterfactuals")
    return ki.explainers.LASTS(classifier, random_state=seed).fit(background)


def write_page(
    path: Path, classifier: Any, data: Input, lasts: Any, counterfactuals: int, console: Console, **more: Any
) -> None:
    console.remark("Writing the report")
    more |= {"lasts": lasts, "counterfactuals": counterfactuals if lasts else 0}
    notes = [line for line in data.account if line not in data.warnings]
    times = None if data.recordings is None else data.recordings.step_times(data.windows)
    with writing(path):
        ki.write_report(
            path, classifier, data.windows, times=times, notes=notes, warnings=data.warnings, **more
        )
    console.say("", f"Wrote the report to {path}")
