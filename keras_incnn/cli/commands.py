"""The commands and their options. Each imports its work when it runs, so that --help answers at once.

The data are read before anything that trains is imported, so that a mistake is reported at once too.
"""

import atexit
import gc
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import click

from keras_incnn.cli import options
from keras_incnn.cli.alarms import Alarming
from keras_incnn.cli.outputs import TABLES, check_apart, check_output, unused_page


def _examples(*commands: str) -> str:
    # click keeps the line breaks of a paragraph that starts with \b.
    return "\n".join(["\b", "Examples:", *(f"  keras-incnn {command}" for command in commands)])


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=_examples(
        "demo",
        "fit recordings/ --window 10 --out m.keras --report m.html",
        "evaluate recordings/ --window 10",
        "predict m.keras new.csv --out labels.csv",
        "explain m.keras new.csv --out why.html",
        "export m.keras saved_model/",
        "zoo incnn-arem",
    ),
)
@click.version_option(package_name="keras-incnn")
def cli() -> None:
    """Predict classes or numbers from multivariate time series, and say why."""


@cli.command(epilog=_examples("demo", "demo --model mtex"))
@options.kind
@options.counterfactuals
@options.seed
@options.as_json
def demo(**settings: Any) -> None:
    """Find a planted pair in generated data, and write a report.

    The report is keras-incnn-demo.html in the current folder, numbered if that exists.
    """
    report = unused_page("keras-incnn-demo")
    check_output(report, False)
    recipe = _recipe(settings)
    from keras_incnn.cli import fitting

    fitting.demo(fitting.Job(recipe, report=report, **settings))


@cli.command(
    epilog=_examples(
        "fit recordings/ --window 10 --step 5 --ignore time",
        "fit log.csv --label state --time timestamp --window 20 --out m.keras",
        "fit engines.csv --target cycles_left --recording engine --window 30 --report engines.html",
        "fit Epilepsy_TRAIN.ts --test Epilepsy_TEST.ts --model mtex --report epilepsy.html",
    )
)
@options.training
@options.alarms
@click.option(
    "--holdout",
    type=click.FloatRange(0, 0.9),
    metavar="SHARE",
    help="The share kept out of training to score the model; 0 trains on all.  [default: 0.2]",
)
@click.option("--test", type=options.DATA, help="Train on all of DATA, and score the model on these data.")
@click.option("--interactions", is_flag=True, help="Test the pairs for significance. A report always does.")
@click.option("--out", type=options.NEW_FILE, help="Save the model to this .keras file.")
@click.option("--report", type=options.NEW_FILE, help="Write the report to this .html file.")
@options.counterfactuals
@options.seed
@options.force
@options.as_json
def fit(test: Path | None, holdout: float | None, force: bool, **settings: Any) -> None:
    """Train a model, measure it, and say what it relies on.

    DATA is a folder with a subfolder a class and a file a recording; a table (CSV, TSV, text, Parquet,
    Excel) with a label, or a --target number, on each row; or a .npz, UCR .tsv, .ts or .arff file.

    One model is trained, on all but the held-out recordings. That model is scored, explained and saved.
    """
    check_output(settings["out"], force, ".keras")
    check_output(settings["report"], force, ".html", ".htm")
    for output in ("out", "report"):
        check_apart(settings[output], settings["data"], test)
    if test and holdout:
        raise click.UsageError("--test takes the place of --holdout. Pass one of them.")
    holdout = options.HOLDOUT if holdout is None else holdout
    source, data, habit, alarming = _training_samples(settings, 0 if test else holdout)
    from keras_incnn.cli import samples

    tested = samples.for_testing(habit, source.at(test)) if test else None
    recipe = _recipe(settings, data.is_numeric)
    from keras_incnn.cli import fitting

    job = fitting.Job(recipe, **settings, holdout=holdout, alarming=alarming)
    fitting.fit(source.data.resolve().name, data, tested, habit.reading, job)


@cli.command(
    epilog=_examples(
        "evaluate recordings/ --window 10",
        "evaluate log.csv --label state --window 20 --class-weight balanced --plot calibration.png",
    )
)
@options.training
@options.normal
@options.segments
@click.option(
    "--folds", type=click.IntRange(2), default=4, metavar="N", help="Parts held out in turn.  [default: 4]"
)
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Fits at once.  [default: one a core]")
@click.option("--plot", type=options.NEW_FILE, help="Draw the calibration to this .png, .svg or .pdf file.")
@options.seed
@options.force
@options.as_json
def evaluate(jobs: int | None, force: bool, **settings: Any) -> None:
    """Cross-validate, and say whether the model beats chance.

    DATA is as for fit. Every window is scored by a model that saw none of its rows, beside the commonest
    class and a plain forest. No model is saved.
    """
    check_output(settings["plot"], force, ".png", ".svg", ".pdf")
    check_apart(settings["plot"], settings["data"])
    _, data, _, alarming = _training_samples(settings, holdout=0)
    recipe = _recipe(settings, data.is_numeric)
    from keras_incnn.cli import evaluating

    evaluating.evaluate(data, recipe, alarming, jobs=jobs or -1, **settings)


@cli.command(
    epilog=_examples(
        "predict m.keras new.csv --out labels.csv",
        "predict m.keras new.csv --events",
        "predict m.keras - < live.csv",
        "predict incnn-arem",
    )
)
@click.argument("model")
@click.argument("data", type=click.Path(exists=True, allow_dash=True, path_type=Path), required=False)
@options.columns
@options.step("as in training")
@click.option("--events", is_flag=True, help="Answer every row, and write the events in place of rows.")
@options.alarms
@click.option("--out", type=options.NEW_FILE, help="Write to this CSV file.  [default: standard output]")
@options.force
@options.as_json
def predict(model: str, events: bool, out: Path | None, force: bool, as_json: bool, **settings: Any) -> None:
    """Write a row a window: where it lies, and its label and probabilities, or its number and 90% interval.

    MODEL is a .keras file or a zoo name. It brings its window and the names of its columns.
    Without DATA, a zoo model is tried on generated input. If DATA is -, rows are read from standard input,
    and each is answered at once.
    """
    check_apart(out, model, settings["data"])
    check_output(out, force)
    if out and out.suffix.lower() not in TABLES:
        raise click.UsageError(f"--out is written as CSV, so it cannot end in {out.suffix}.")
    from keras_incnn.cli import models, samples

    alarming, source = Alarming.take(settings), samples.Source.take(settings)
    if events or source.data == options.STANDARD_INPUT:
        from keras_incnn.cli import scanning

        return scanning.watch(model, source, alarming, events, out, as_json)
    if alarming:
        raise click.UsageError("--normal, --segments and --threshold are about alarms. Add --events.")
    estimator, [data] = models.open_model(model, source)
    from keras_incnn.cli import predicting

    predicting.predict(estimator, data, out, as_json)


@cli.command(
    epilog=_examples(
        "explain m.keras new.csv --out why.html", "explain incnn-arem walk.csv --background recordings/"
    )
)
@click.argument("model")
@click.argument("data", type=options.DATA, required=False)
@options.columns
@options.step("as in training")
@options.alarms
@click.option(
    "--out", "--report", type=options.NEW_FILE, help="The .html file.  [default: keras-incnn-report.html]"
)
@options.counterfactuals
@click.option(
    "--background",
    type=options.DATA,
    help="Data of all classes to train the counterfactuals' VAE on.  [default: the model's VAE, else DATA]",
)
@options.seed
@options.force
@options.as_json
def explain(model: str, out: Path | None, background: Path | None, force: bool, **settings: Any) -> None:
    """Write a report that says why each window got its answer.

    MODEL is a .keras file or a zoo name. Without DATA, a zoo model is tried on generated input.
    """
    out = out or unused_page("keras-incnn-report")
    check_output(out, force, ".html", ".htm")
    check_apart(out, model, settings["data"], background)
    if background and not settings["counterfactuals"]:
        raise click.UsageError("--background serves only the counterfactuals, and --counterfactuals is 0.")
    from keras_incnn.cli import models, samples

    alarming, source = Alarming.take(settings), samples.Source.take(settings)
    estimator, inputs = models.open_model(model, source, *([source.at(background)] if background else []))
    alarming.apply(estimator)
    from keras_incnn.cli import explaining

    title = Path(model).name + (f" on {source.data.resolve().name}" if source.data else "")
    explaining.explain(title, estimator, inputs, out, **settings)


@cli.command(epilog=_examples("export m.keras saved_model/", "export incnn-arem arem.tflite"))
@click.argument("model")
@click.argument("out", type=click.Path(path_type=Path))
@options.force
@options.as_json
def export(model: str, out: Path, force: bool, as_json: bool) -> None:
    """Write a SavedModel for servers, or a LiteRT file for devices.

    MODEL is a .keras file or a zoo name. OUT is a folder, or a file that ends in .tflite.
    --force replaces an earlier export, and nothing else.
    """
    from keras_incnn.storage import is_litert, litert_names

    if is_litert(out):
        check_output(out, force)
        check_output(litert_names(out), force)
    elif out.is_file():
        raise FileExistsError(f"{out} is a file. Name a folder, or a file that ends in .tflite.")
    elif out.is_dir() and any(out.iterdir()) and not force:
        raise FileExistsError(f"{out} is not empty. Choose another, or replace an export with --force.")
    from keras_incnn.cli import models

    models.export(model, out, as_json)


@cli.command(epilog=_examples("zoo", "zoo incnn-arem"))
@click.argument("name", required=False)
@options.as_json
def zoo(name: str | None, as_json: bool) -> None:
    """List the pretrained models, or show the card of one."""
    from keras_incnn.cli import models

    models.show_zoo(name, as_json)


def _recipe(settings: dict[str, Any], is_numeric: bool = False) -> Any:
    from keras_incnn.cli.training import Recipe

    return Recipe.take(settings, is_numeric)


def _training_samples(settings: dict[str, Any], holdout: float) -> tuple[Any, Any, Any, Alarming]:
    """The source, its samples, how they were read, and the alarm rule that was asked for."""
    if settings["step"] and not settings["window"]:
        raise click.UsageError("--step needs --window.")
    if settings["stretch"] and settings["window"]:
        raise click.UsageError("--stretch is for whole recordings. Leave it or --window out.")
    from keras_incnn.cli import samples

    source, alarming = samples.Source.take(settings), Alarming.take(settings)
    if source.window == options.AUTO:
        from keras_incnn.cli import windowing

        data, habit = windowing.for_training(source, settings, holdout)
    else:
        data, habit = samples.for_training(source)
    for name in set(settings["conditions"]) - set(habit.variables):
        raise ValueError(f"--conditions names {name!r}, which is none of the variables {habit.variables}.")
    if alarming:
        alarming.arguments(data.recordings and data.recordings.classes)
    return source, data, habit, alarming


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A mistake is one line on standard error."""
    atexit.register(gc.freeze)  # Or Python would end by collecting TensorFlow's objects, for over a second.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name must not fail a job that is done.
    try:
        return cli.main(argv, "keras-incnn", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.Abort:
        return _fail("Interrupted.", 130)
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except MemoryError:
        return _fail("Out of memory. Use less data, or a larger --step.", 1)
    except (ValueError, OSError, FloatingPointError) as error:
        return _fail(str(error), 1)


def _fail(message: str, status: int) -> int:
    from keras_incnn.results.base import printable

    click.echo(f"Error: {printable(' '.join(message.split()))}", err=True)
    return status
