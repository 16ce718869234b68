"""The report, and the VAE behind its counterfactuals."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import keras_incnn as ki
from keras_incnn.cli.console import Console, indented
from keras_incnn.cli.findings import score_labelled, show_importances
from keras_incnn.cli.models import Input, Source, open_classifier, probabilities_of, read_for
from keras_incnn.data.windows import Windows


def explain(
    model: str,
    source: Source,
    out: Path,
    background: Path | None,
    counterfactuals: int,
    seed: int,
    as_json: bool,
) -> None:
    classifier, console = open_classifier(model, source), Console(as_json)
    data = read_for(classifier, model, source)
    console.say(*indented(data.account))
    windows, lasts = data.windows, classifier.lasts_
    if counterfactuals and background is not None:
        other = read_for(classifier, model, replace(source, data=background))
        console.say(*indented(other.account))
        lasts = train_lasts(classifier, other.windows, seed, console)
    elif counterfactuals and lasts is None:
        console.remark("The model file has no VAE, so this data is the background. See --background.")
        lasts = train_lasts(classifier, windows, seed, console)
    accuracy = None
    if windows.y is not None:
        labels = classifier.classes_[probabilities_of(classifier, windows).argmax(axis=1)]
        accuracy = score_labelled(classifier, windows, labels, console)
    result = show_importances(classifier, console)
    title = Path(model).name + (f" on {source.data.resolve().name}" if source.data else "")
    write_page(out, classifier, data, lasts, counterfactuals, console, title=title, random_state=seed)
    console.finish(
        {"read": data.account, "windows": len(windows), "accuracy": accuracy, "report": out} | result
    )


def train_lasts(classifier: Any, background: Windows, seed: int, console: Console) -> Any:
    """A fitted `LASTS`, or None if the background is a single window."""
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
    ki.write_report(path, classifier, data.windows, times=times, notes=notes, warnings=data.warnings, **more)
    console.say("", f"Wrote the report to {path}")
