"""A log as it is watched: every row, in the order in which it came."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.data.windows import Windows
from keras_incnn.events.columns import as_times, frame_readings, time_column
from keras_incnn.events.matching import Spans

_TICKS_A_SECOND = 1e6


@dataclass(frozen=True, eq=False)
class Log:
    """Recordings laid end to end, with a model's variables as float32 columns. What is missing is NaN."""

    rows: np.ndarray
    names: np.ndarray
    offsets: np.ndarray
    """The row at which each recording starts, and the number of rows."""
    times: pd.Index | None = None
    labels: Any = None
    """A label or a number for each row."""
    among: np.ndarray | None = None
    """The rows to watch and to score, if not all."""
    step_seconds: float | None = None
    """The usual step, which gives a unit to times that are numbers."""

    def pieces(self) -> Iterator[tuple[Any, int, int, int]]:
        """For each run of rows to watch: its recording's name and first row, its own first, and its stop."""
        among = np.ones(len(self.rows), bool) if self.among is None else self.among
        runs, names = Spans.of(among.astype(np.int8), self.offsets[:-1], normal=0), self.names.tolist()
        for first, last, recording in np.c_[runs.start, runs.end, runs.recording].tolist():
            yield names[recording], int(self.offsets[recording]), first, last + 1

    @cached_property
    def ticks(self) -> np.ndarray | None:
        """The times as numbers: whole microseconds, or the log's own unit."""
        if self.times is None or self.times.dtype.kind in "iuf":
            return None if self.times is None else self.times.to_numpy(float, na_value=np.nan)
        # Times in several zones, as around the start of summer time, are objects.
        times = pd.to_datetime(self.times, utc=True) if self.times.dtype.kind == "O" else self.times
        return np.where(times.isna(), np.nan, times.as_unit("us").asi8)

    @cached_property
    def seconds(self) -> np.ndarray | None:
        """The times in seconds, if their unit is known."""
        if self.times is None or self.ticks is None:
            return None
        if self.times.dtype.kind not in "iuf":
            return self.ticks / _TICKS_A_SECOND
        steps = np.diff(self.ticks)
        return self.ticks * self.step_seconds / np.median(steps[steps > 0]) if self.step_seconds else None

    def recording_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.offsets, rows, "right") - 1


def as_log(log: Any, variables: Sequence[str], y: Any = None, time: Any = None) -> Log:
    """`y` and `time` hold a value for each row, or name a frame's column."""
    if isinstance(log, Recordings):
        if time is not None:
            raise ValueError("Recordings bring their times. Name the column in `keras_incnn.data.read`.")
        frame = pd.DataFrame(log.rows, columns=log.variable_names, copy=False)
        times = None if log.times is None else pd.Index(log.times_at(slice(None)))
        if y is None and log.classes is not None:
            y = pd.Categorical.from_codes(log.labels, log.classes)
        y = log.targets if y is None else y
        same = log.variable_names == tuple(variables)
        rows = as_rows(log.rows if same else frame_readings(frame, variables), len(variables))
        labels = _column(frame, y, "y")
        return Log(rows, log.names, log.offsets, times, labels, step_seconds=log.legend.step_seconds)
    if isinstance(log, pd.DataFrame):
        if isinstance(log.index, pd.MultiIndex):
            raise ValueError(
                "The frame's index has several levels. If one names recordings, pass "
                "`keras_incnn.data.read(frame.reset_index(), recording=NAME)`."
            )
        rows = as_rows(frame_readings(log, variables), len(variables))
        if time is None and log.index.dtype.kind in "mM":
            time = log.index
        elif time is None:
            dated = [name for name, kind in log.dtypes.items() if kind.kind in "mM"]
            time = time_column(log.columns, dated, variables)
    elif isinstance(log, str | PathLike | Windows):
        raise TypeError("A log is Recordings, a DataFrame or an array. Pass `keras_incnn.data.read(path)`.")
    else:
        log = rows = as_rows(log, len(variables))
    if not len(rows):
        raise ValueError("The log has no rows.")
    times = None if time is None else as_times(_column(log, time, "time"))
    return Log(rows, np.array([0]), np.array([0, len(rows)]), times, _column(log, y, "y"))


def as_rows(values: Any, variables: int) -> np.ndarray:
    """`(rows, variables)` in float32. A number that is infinite there counts as missing."""
    if np.ma.is_masked(values):
        values = values.astype(float).filled(np.nan)
    try:
        with np.errstate(over="ignore"):
            rows = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Readings must be numbers, or NaN where they are missing: {error}") from None
    rows = rows[:, None] if rows.ndim == 1 and variables == 1 else rows
    if rows.ndim != 2 or rows.shape[1] != variables:
        raise ValueError(
            f"A log has the axes (rows, variables), with {variables} variables. Received shape {rows.shape}."
            + " For windows, use `predict`." * (rows.ndim == 3)
        )
    return np.where(infinite, np.nan, rows) if (infinite := np.isinf(rows)).any() else rows


def tick_of(time: Any) -> tuple[Any, float]:
    """One row's time, and its number as in `Log.ticks`."""
    if time is None or pd.isna(time):
        return None, np.nan
    if isinstance(time, timedelta | np.timedelta64):
        time = pd.Timedelta(time)
    elif isinstance(time, str):
        try:  # One row cannot show whether 01/02 has its day first.
            time = pd.Timestamp(datetime.fromisoformat(time))
        except ValueError:
            raise ValueError(f"Write a row's time as 2024-01-31 13:00:00. Received: {time!r}") from None
    elif isinstance(time, date | np.datetime64):
        time = pd.Timestamp(time)
    elif isinstance(time, Real):
        return time, float(time)
    else:
        raise ValueError(f"A row's time must be a date, a duration or a number. Received: {time!r}")
    return time, float(time.as_unit("us").asm8.view(np.int64))


def _column(log: Any, given: Any, argument: str) -> Any:
    if given is None:
        return None
    if np.ndim(given) == 0:
        if given not in getattr(log, "columns", ()):
            raise ValueError(f"`{argument}` names the column {given!r}, which the log does not have.")
        given = log[given]
    if np.shape(given) != (len(log),):
        raise ValueError(
            f"`{argument}` needs one value for each of the {len(log):,} rows, not shape {np.shape(given)}."
        )
    return pd.Series(given).array
