"""Opening a model by file or zoo name, with the data that it is to answer."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_incnn import storage, zoo
from keras_incnn.cli.console import Console, indented, start_tensorflow
from keras_incnn.cli.samples import Habit, Input, Source
from keras_incnn.data.atomic import writing

GENERATED = "The input is generated noise in the model's shape and units. It belongs to no class."


def habit_of(model: str, *sources: Source) -> Habit:
    """How the model reads data. It needs no TensorFlow."""
    path = Path(model)
    if path.suffix == ".keras" and not path.exists():
        raise FileNotFoundError(f"There is no model file {model!r}.")
    if path.suffix == ".keras" and any(source.data is None for source in sources):
        raise ValueError("Name the data after the model. Only a zoo model can do without.")
    if path.suffix != ".keras" and model not in zoo.names() and path.is_file():
        raise ValueError(f"{model!r} is not a .keras file. The model comes first, then the data.")
    fitted = storage.read_fitted(zoo.model_file(model))
    if fitted is None:
        raise ValueError(f"{model!r} is a VAE for counterfactuals, not a classifier.")
    shape = fitted["variable_names_"], fitted["input_shape_"][0], fitted["step_"]
    return Habit(*shape, fitted["reading_"], is_numeric="classes_" not in fitted)


def open_model(model: str, *sources: Source) -> tuple[Any, list[Input]]:
    """The estimator in a file, a folder with a card, or the zoo; and the samples of each source.

    The data are read first, so that a mistake in them does not wait for TensorFlow.
    """
    habit = habit_of(model, *sources)
    read = [source.data and habit.read(source) for source in sources]
    start_tensorflow()
    estimator = zoo.load(model)
    habit = replace(habit, takes_gaps=estimator.model_.takes_gaps)
    return estimator, [
        habit.cut(recordings, source)
        if recordings
        else Input(zoo.generated_input(model), None, [GENERATED], (GENERATED,))
        for recordings, source in zip(read, sources, strict=True)
    ]


def export(model: str, out: Path, as_json: bool) -> None:
    estimator, console = open_model(model)[0], Console(as_json)
    with writing(out):
        estimator.export(out)
    steps, variables = estimator.input_shape_[0], estimator.variable_names_
    if storage.is_litert(out):
        samples, written = "1", {"file": out, "names": storage.litert_names(out)}
        advice = f"It has {out.stat().st_size / 1e6:.2f} MB. Its names are in {written['names']}"
    else:
        samples, written = "samples", {"folder": out}
        advice = f"To see its signatures: saved_model_cli show --all --dir {shlex.quote(str(out))}"
    shape = f"Input: float32 ({samples}, {steps}, {len(variables)}) in raw units: {', '.join(variables)}"
    console.say(*indented([f"Exported {model} to {out}", shape, advice]))
    classes = getattr(estimator, "classes_", None)
    console.finish(written | {"window": steps, "variables": variables, "classes": classes})


def show_zoo(name: str | None, as_json: bool) -> None:
    console = Console(as_json)
    if as_json:
        console.finish({"models": [*map(zoo.card, zoo.names())]} if name is None else zoo.card(name))
    elif name is not None:
        console.say(*zoo.describe(name).splitlines())
    else:
        width = max(map(len, zoo.names()))
        console.say(f"{'name':{width}}  steps  variables  {'score, with 95% interval':29}  task")
        for card in map(zoo.card, zoo.names()):
            (steps, variables), score = card["input_shape"], zoo.score_in_words(card)
            console.say(f"{card['name']:{width}}  {steps:5}  {variables:9}  {score:29}  {card['task']}")
