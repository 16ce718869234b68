"""`predict MODEL -`: each row from standard input is answered before the next is read."""

import csv
import json
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.cli.console import Console, plain
from keras_incnn.cli.samples import Habit
from keras_incnn.cli.tables import Headings, as_text, terms_as_text
from keras_incnn.data.atomic import writing
from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.evaluation.testing import doubts
from keras_incnn.events.event import COLUMNS, Event
from keras_incnn.events.logs import as_log
from keras_incnn.events.monitor import Answer, Monitor

_MOST_RECORDINGS = 100
_ROWS_FOR_A_RATE = 10


def stream(
    estimator: Any,
    habit: Habit,
    deliveries: Iterable[Recordings],
    events: bool,
    out: Path | None,
    as_json: bool,
) -> None:
    """Recordings may take turns. When there are too many, the one that has been silent longest ends."""
    model, console = estimator.watched(), Console(as_json)
    console.remark(*filter(None, [doubts(estimator, None)[1]]))
    recordings: dict[Any, tuple[Monitor, deque]] = {}  # Each with the times of its window.
    headings, alarm = Headings.of(model.classes), ["alarm"] * (model.rule is not None)
    place = ["recording", "start", "time", headings.answer, headings.given, "end", "end_time"]
    columns = COLUMNS if events else [*place, *alarm, "unfamiliar", "missing", *headings.probabilities]
    with _writer(out, as_json, columns) as write:

        def report(ended: list[Event]) -> None:
            for event in ended if events else ():
                terms = event.terms if as_json else terms_as_text(event.terms)
                write({name: getattr(event, name) for name in COLUMNS} | {"terms": terms})

        try:
            for time, values, given, name in _rows(deliveries, habit, console):
                kept = recordings.pop(name, None) or (
                    Monitor(model, recording=name),
                    deque(maxlen=model.window),
                )
                monitor, times = recordings[name] = kept
                if len(recordings) > _MOST_RECORDINGS:
                    report(recordings.pop(next(iter(recordings)))[0].ongoing)
                times.append((answer := monitor.update(values, time)).time)
                report(answer.closed)
                if events:
                    console.remark(*map(_announcement, answer.opened))
                else:
                    row = _row(answer, times, headings, as_json)
                    write(row | {"recording": name, headings.given: given})
        finally:  # Also after Ctrl-C or a row that cannot be read.
            report([event for monitor, _ in recordings.values() for event in monitor.ongoing])


def _row(answer: Answer, times: deque[Any], headings: Headings, as_json: bool) -> dict[str, Any]:
    """The columns that a file's windows get, with `alarm` and `missing`."""
    row: dict[str, Any] = {"start": None, "time": None, "end": answer.row, "end_time": answer.time}
    if answer.label is not None or answer.prediction is not None:
        row |= {"start": answer.row - len(times) + 1, "time": times[0]}
    if not headings.probabilities:
        row["prediction"] = answer.prediction and np.float32(answer.prediction)
    else:
        shares = (
            {}
            if answer.probabilities is None
            else zip(headings.probabilities, answer.probabilities, strict=True)
        )
        row |= {"label": answer.label, "alarm": answer.alarm}
        row |= {"probabilities": answer.probabilities} if as_json else dict(shares)
    names = {"unfamiliar": answer.unfamiliar, "missing": answer.missing}
    return row | (names if as_json else {key: ", ".join(each) for key, each in names.items()})


def _announcement(event: Event) -> str:
    since = f"row {event.start:,}" if event.start_time is None else event.start_time
    what = event.kind if event.peak is None else f"{event.kind} {event.label}"
    return f"{event.recording}: {what} since {since}{event.why and f': {event.why}'}"


def _rows(deliveries: Iterable[Recordings], habit: Habit, console: Console) -> Iterator[tuple[Any, ...]]:
    """Each row's time, readings, label and recording. The first rows show whether the rate is the model's."""
    first: list[Any] = []
    for delivery in deliveries:
        if len(first) < _ROWS_FOR_A_RATE and delivery.times is not None:
            first += list(delivery.times[:_ROWS_FOR_A_RATE])
            if len(first) >= _ROWS_FOR_A_RATE:
                console.remark(*habit.warnings(replace(delivery, times=np.array(first)).interval))
        log, blank = as_log(delivery, habit.variables), [None] * len(delivery.rows)
        given = blank if log.labels is None else [None if pd.isna(each) else each for each in log.labels]
        names = log.names.repeat(np.diff(log.offsets))
        yield from zip(blank if log.times is None else log.times, log.rows, given, names, strict=True)


@contextmanager
def _writer(out: Path | None, as_json: bool, columns: list[str]) -> Iterator[Callable[[dict], None]]:
    """A file is written as the rows come, so that it can be followed and outlives a crash."""
    with (
        writing(out) if out else nullcontext(),
        out.open("w", encoding="utf-8") if out else nullcontext(sys.stdout) as file,
    ):
        table = csv.writer(file, lineterminator="\n")

        def write(row: dict[str, Any]) -> None:
            if as_json:
                print(json.dumps(row, default=plain), file=file)
            else:
                table.writerow(as_text(c) if isinstance(c, str) else c for c in map(row.get, columns))
            file.flush()

        if not as_json:
            write(dict(zip(columns, columns, strict=True)))
        yield write
