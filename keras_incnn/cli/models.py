"""Opening a model by file or zoo name, and reading data the way that it was trained."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from keras_incnn import zoo
from keras_incnn.cli.console import Console, indented, start_tensorflow
from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.sources import read_with
from keras_incnn.data.windows import Windows, take

GENERATED = "The input is generated noise in the model's shape and units. It belongs to no class."
_SAME_RATE = 1.25
_WINDOWS_A_STEP = 10_000


@dataclass(frozen=True)
class Source:
    """Data for a fitted model, and what the user said about it."""

    data: Path | None
    step: int | None
    label: str | None
    time: str | None
    recording: tuple[str, ...]
    ignore: tuple[str, ...]


class Input(NamedTuple):
    """Samples, their source, and what there is to say of them. `account` has `warnings` too."""

    windows: Windows
    recordings: Recordings | None
    account: list[str]
    warnings: tuple[str, ...] = ()


def open_classifier(model: str, source: Source | None = None) -> Any:
    """The classifier in a file, a folder with a card, or the zoo."""
    path = Path(model)
    if path.suffix == ".keras" and not path.exists():
        raise FileNotFoundError(f"There is no model file {model!r}.")
    if path.suffix == ".keras" and source is not None and source.data is None:
        raise ValueError("Name the data after the model. Only a zoo model can do without.")
    if path.suffix != ".keras" and model not in zoo.names():
        if path.is_file():
            raise ValueError(f"{model!r} is not a .keras file. The model comes first, then the data.")
        zoo.card(model)  # Names the nearest model after a typo, without waiting for TensorFlow.
    start_tensorflow()
    classifier = zoo.load(model)
    if not hasattr(classifier, "classes_"):
        raise ValueError(f"{model!r} is a VAE for counterfactuals, not a classifier.")
    return classifier


def read_for(classifier: Any, model: str, source: Source) -> Input:
    """The windows of `source`. A column that had a role in training keeps it, unless another is named."""
    if source.data is None:
        return Input(zoo.generated_input(model), None, [GENERATED], (GENERATED,))
    trained = classifier.reading_
    given = {role: getattr(source, role) for role in ("label", "time", "recording", "ignore")}
    inherited = {role: trained[role] for role in given if not given[role] and trained.get(role)}
    roles = Roles(
        **(given | inherited),
        variables=classifier.variable_names_,
        optional=tuple(inherited),
        for_model=True,
    )
    recordings = read_with(source.data, roles)
    steps = classifier.input_shape_[0]
    if trained.get("whole", recordings.are_samples and classifier.window_ is None):
        if source.step:
            raise ValueError(f"{model!r} takes a whole recording as a sample, so --step does not apply.")
        windows = recordings.whole(steps, labelled=False)
    else:
        windows = recordings.windows(steps, source.step or classifier.step_, labelled=False)
    warnings, found, expected = [], recordings.interval, trained.get("interval")
    if found and expected and not 1 / _SAME_RATE < found / expected < _SAME_RATE:
        warnings.append(
            f"The rows are {found:g} apart in time, but were {expected:g} apart in training. "
            "Unless that is only another unit, the predictions are not to be trusted."
        )
    return Input(windows, recordings, [*recordings.describe(windows), *warnings], tuple(warnings))


def probabilities_of(classifier: Any, windows: Windows) -> np.ndarray:
    """`predict_proba`, with a progress bar if there is much to do."""
    starts = range(0, len(windows), _WINDOWS_A_STEP)
    steps = tqdm(starts, "Predicting", unit="block", disable=len(starts) == 1)
    return np.concatenate([classifier.predict_proba(take(windows, slice(i, i + starts.step))) for i in steps])


def export(model: str, folder: Path, as_json: bool) -> None:
    classifier, console = open_classifier(model), Console(as_json)
    classifier.export(folder)
    steps, variables = classifier.input_shape_[0], classifier.variable_names_
    lines = [
        f"Exported {model} to {folder}",
        f"Input: float32 (samples, {steps}, {len(variables)}) in raw units: {', '.join(variables)}",
        f"To see its signatures: saved_model_cli show --all --dir {shlex.quote(str(folder))}",
    ]
    console.say(*indented(lines))
    console.finish(
        {"folder": folder, "window": steps, "variables": variables, "classes": classifier.classes_}
    )


def show_zoo(name: str | None, as_json: bool) -> None:
    console = Console(as_json)
    if as_json:
        console.finish(
            {"models": [zoo.card(each) for each in zoo.names()]} if name is None else zoo.card(name)
        )
    elif name is not None:
        console.say(*zoo.describe(name).splitlines())
    else:
        cards = zoo.cards()
        width = cards["name"].str.len().max()
        console.say(f"{'name':{width}}  steps  variables  accuracy  task")
        for row in cards.itertuples():
            accuracy = "-" if pd.isna(row.accuracy) else f"{row.accuracy:.3f}"
            console.say(f"{row.name:{width}}  {row.steps:5}  {row.variables:9}  {accuracy:>8}  {row.task}")
