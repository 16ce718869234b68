"""`predict` for every row of a log: its events, or rows from standard input."""

import sys
from io import BufferedIOBase
from pathlib import Path
from typing import Any, cast

import click

from keras_incnn import zoo
from keras_incnn.cli.alarms import Alarming
from keras_incnn.cli.console import Console, indented, start_tensorflow
from keras_incnn.cli.models import habit_of
from keras_incnn.cli.options import STANDARD_INPUT
from keras_incnn.cli.samples import Habit, Source
from keras_incnn.cli.tables import records, terms_as_text, write_csv
from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.data.readers.sources import read_stream


def watch(
    model: str, source: Source, alarming: Alarming, events: bool, out: Path | None, as_json: bool
) -> None:
    if source.data is None:
        raise click.UsageError("--events needs a log. Name it after the model.")
    if source.step:
        raise click.UsageError("Every row is answered here, so --step does not apply.")
    habit = habit_of(model, source)
    if habit.reading.get("whole"):
        raise ValueError("The model takes a whole recording as a sample. To watch a log, fit with --window.")
    roles = habit.roles(source)
    if source.data == STANDARD_INPUT and (roles.tag or roles.every):
        raise ValueError(
            "The model's rows were put on a grid (--tag or --every), which needs the whole log. "
            "Save the readings to a file, and name that in place of -."
        )
    recordings = None if source.data == STANDARD_INPUT else habit.read(source)
    start_tensorflow()
    estimator = zoo.load(model)
    alarming.apply(estimator)
    if not habit.is_numeric and estimator.alarms_ is None:
        raise ValueError(
            f"{model!r} is of format 1, which holds no alarm rule. Fit it again, or pass --normal CLASS or "
            "--segments for a rule that is not tuned."
        )
    if recordings is None:
        from keras_incnn.cli.streaming import stream

        deliveries = read_stream(cast("BufferedIOBase", sys.stdin.buffer), roles)
        stream(estimator, habit, deliveries, events, out, as_json)
    else:
        _write_events(estimator, habit, recordings, out, as_json)


def _write_events(
    estimator: Any, habit: Habit, recordings: Recordings, out: Path | None, as_json: bool
) -> None:
    from keras_incnn.evaluation.testing import doubts

    console, account = Console(as_json), [*recordings.describe(), *habit.warnings(recordings.interval)]
    console.remark(*indented(account), *filter(None, [doubts(estimator, None)[1]]))
    line = estimator.scan(recordings)
    console.remark(line.title())
    write_csv(line.events.assign(terms=line.events["terms"].map(terms_as_text)), "events", out, console)
    tables = {"events": line.events, "true_events": line.true_events}
    found = {name: None if table is None else records(table) for name, table in tables.items() if as_json}
    counts = {"rows": len(line.outputs), "answered": line.answered.sum()}
    console.finish({"read": account, **counts, "event_scores": line.scores and dict(line.scores), **found})
