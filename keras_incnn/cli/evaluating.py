"""Cross-validation."""

from pathlib import Path

from matplotlib.figure import Figure

import keras_incnn as ki
from keras_incnn.cli.alarms import Alarming
from keras_incnn.cli.console import Console, indented
from keras_incnn.cli.samples import Input, summary
from keras_incnn.cli.scores import as_values, show_scores
from keras_incnn.cli.training import Recipe
from keras_incnn.data.atomic import atomic_write


def evaluate(
    samples: Input,
    recipe: Recipe,
    alarming: Alarming,
    folds: int,
    jobs: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    console = Console(as_json)
    console.say(*indented(samples.account))
    checked = ki.evaluate(
        recipe.estimator(),
        samples.windows,
        n_splits=folds,
        n_jobs=jobs,
        random_state=recipe.seed,
        verbose=1,
        **alarming.arguments(samples.recordings and samples.recordings.classes),
    )
    if checked.note:
        console.say("", checked.note)
    show_scores(checked, console, bool(recipe.class_weight))
    if plot:
        figure = Figure((5.5, 5), 150, layout="constrained")
        checked.plot(figure.subplots())
        with atomic_write(plot) as draft:
            figure.savefig(draft)
        console.say("", f"Wrote the plot of calibration to {plot}")
    console.finish(summary(samples) | as_values(checked) | {"classes": checked.classes, "plot": plot})
