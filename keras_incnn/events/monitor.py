"""A log, row by row."""

from collections import deque
from collections.abc import Mapping
from datetime import date, timedelta
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_incnn.events.columns import row_readings, time_column
from keras_incnn.events.event import Event, in_order, to_frame
from keras_incnn.events.logs import as_rows, tick_of
from keras_incnn.events.rule import UNDECIDED
from keras_incnn.events.watcher import Model, Watcher

KEPT_EVENTS = 1000


class Answer(NamedTuple):
    """What `scan` gives for one row. Until a window is full, there is no `label` or `prediction`."""

    row: int
    time: Any
    label: Any
    """The most probable class of the window that ends here."""
    probabilities: np.ndarray | None
    prediction: float | None
    """A regressor's number."""
    alarm: Any
    """The class of the alarm or segment that is open, or None. Act on this: it does not chatter."""
    unfamiliar: tuple[str, ...]
    missing: tuple[str, ...]
    opened: list[Event]
    closed: list[Event]
    """The events that this row shows to be over."""


class Monitor:
    """Takes rows as they come, and gives the answers and events that `scan` gives for the whole log."""

    def __init__(self, model: Model, time: Any = None, recording: Any = 0) -> None:
        """`time` is the key under which a row that is a mapping holds its time."""
        self._model, self._time, self._watcher = model, time, Watcher(model, recording)
        self._classes = None if model.classes is None else model.classes.tolist()
        self._closed: deque[Event] = deque(maxlen=KEPT_EVENTS)

    def update(self, row: Any, time: Any = None) -> Answer:
        """Answer for the next row: a value for each variable in order, or a mapping or `Series` by name.

        A sensor that is absent, None or NaN is missing. With `time`, gaps are noticed. By default it is
        the row's own date, if it holds one or is named by one. A row that is refused changes nothing.
        """
        model, names = self._model, self._model.variable_names
        if isinstance(row, Mapping | pd.Series):
            row, time = self._by_name(row, time)
        if np.size(row) != len(names) or np.ndim(row) > 1:
            raise ValueError(f"A row has a value for each of {list(names)}. Received shape {np.shape(row)}.")
        values, (time, tick) = as_rows(np.reshape(row, (1, -1)), len(names)), tick_of(time)
        answers = self._watcher.feed(values, [time], np.array([tick]))
        closed = model.explained(in_order(answers.closed))
        self._closed.extend(closed)
        outputs, held = answers.outputs[0], answers.held[0]
        label = probabilities = prediction = alarm = None
        if self._classes is not None and model.rule is not None:
            alarm = None if held in (UNDECIDED, model.rule.normal) else self._classes[held]
            if not np.isnan(outputs[0]):
                label, probabilities = self._classes[outputs.argmax()], outputs
        elif not np.isnan(outputs[0]):
            prediction = float(outputs[0])
        return Answer(
            *(self._watcher.rows_seen - 1, time, label, probabilities, prediction, alarm),
            unfamiliar=tuple(compress(names, answers.unfamiliar[0])),
            missing=tuple(compress(names, np.isnan(values[0]))),
            opened=model.explained(in_order(answers.opened)),
            closed=closed,
        )

    @property
    def ongoing(self) -> list[Event]:
        """The events that are open, as far as they have come."""
        return self._model.explained(in_order(self._watcher.ongoing()))

    @property
    def events(self) -> pd.DataFrame:
        """The last thousand events and those that are open, as `scan` lists them."""
        return to_frame(in_order([*self._closed, *self.ongoing]))

    def _by_name(self, row: Any, time: Any) -> tuple[Any, Any]:
        cells, names = {str(key): value for key, value in row.items()}, self._model.variable_names
        if time is None and str(self._time) not in cells and _is_time(getattr(row, "name", None)):
            time = row.name
        elif time is None:
            dated = (key for key, value in cells.items() if _is_time(value))
            time = cells.get(
                str(self._time) if str(self._time) in cells else time_column(cells, dated, names)
            )
        return row_readings(cells, names), time


def _is_time(value: Any) -> bool:
    return isinstance(value, date | timedelta | np.datetime64 | np.timedelta64)
