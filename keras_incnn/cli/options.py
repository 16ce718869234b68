"""Options that several commands share."""

import csv
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

AUTO, STANDARD_INPUT = "auto", Path("-")
HOLDOUT = 0.2
DATA = click.Path(exists=True, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)


def _names(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    given = (name.strip() for names in csv.reader(values, skipinitialspace=True) for name in names)
    return tuple(dict.fromkeys(filter(None, given)))


def name_list(flag: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, multiple=True, metavar="A,B", callback=_names, help=text)


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def _column(flag: str, role: str) -> Callable[[Any], Any]:
    return click.option(flag, metavar="COLUMN", help=f"The column that {role}.")


columns = together(
    _column("--label", "holds each row's class"),
    _column("--target", "holds each row's number to predict"),
    _column("--time", "orders the rows and shows the gaps"),
    name_list("--recording", "The column, or columns together, that name each row's recording."),
    name_list("--ignore", "Columns to leave out."),
    _column("--tag", "names the sensor, with a reading a row"),
    name_list("--missing", "Codes that stand for no value, such as -999."),
    click.option("--every", metavar="STEP", help="Put the readings on a grid with this step, such as 10s."),
    click.option("--stretch", is_flag=True, help="Resample whole recordings to one length; do not pad."),
)


def step(default: str) -> Callable[[Any], Any]:
    text = f"Rows from one window to the next.  [default: {default}]"
    return click.option("--step", type=click.IntRange(1), metavar="ROWS", help=text)


kind = click.option(
    "--model",
    "kind",
    type=click.Choice(["incnn", "mtex"], case_sensitive=False),
    default="incnn",
    show_default=True,
    help="InCNN says which variables and pairs decide; MTEX-CNN, where it looked.",
)
head = click.option(
    "--head",
    type=click.Choice(["network", "logistic", "forest"]),
    default="network",
    show_default=True,
    help="What turns the network's features into a class.",
)
class_weight = click.option(
    "--class-weight",
    type=click.Choice(["balanced"]),
    help="Weigh every class the same, so that a rare one is found more often.",
)


normal = click.option(
    "--normal", metavar="CLASS", help="The class that raises no alarm.  [default: the commonest in training]"
)
segments = click.option(
    "--segments", is_flag=True, help="No class is normal: events are the segments of each."
)
threshold = click.option(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="The probability at which an alarm opens. Higher is later, and false less often.  [default: tuned]",
)
alarms = together(normal, segments, threshold)


def _window(context: click.Context, option: click.Parameter, value: str | None) -> Any:
    if value is None or value.lower() == AUTO:
        return value and AUTO
    if not value.isdecimal() or not int(value):
        raise click.BadParameter(f"{value!r} is neither a number of rows, from 1, nor '{AUTO}'.")
    return int(value)


_WINDOW = "Rows in a sample, or auto to try several lengths.  [default: a whole recording]"
training = together(
    click.argument("data", type=DATA),
    columns,
    name_list("--variables", "Use these columns alone.  [default: all that hold measurements]"),
    click.option("--window", callback=_window, metavar="ROWS", help=_WINDOW),
    step("half a window"),
    name_list("--conditions", "Variables such as load or weather, against which the others are measured."),
    kind,
    head,
    class_weight,
)
counterfactuals = click.option(
    "--counterfactuals",
    type=click.IntRange(0),
    default=10,
    metavar="N",
    show_default=True,
    help="Samples in the report that get a counterfactual, mistakes first.",
)
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="The same seed gives the same result.  [default: 0]",
)
force = click.option("--force", is_flag=True, help="Replace output that exists.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
