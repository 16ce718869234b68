"""Puts one table's rows in order of recording and time, and finds the gaps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from keras_incnn.data.readers.account import Account, DataFileError, NoTableError, quote
from keras_incnn.data.readers.batches import Table
from keras_incnn.data.readers.columns import Columns
from keras_incnn.data.readers.labels import NO_LABEL

GAP_STEPS = 3.5
_FEW_TIES = 0.05
_FEWEST_ROWS_TO_TELL = 8


@dataclass
class Ordered:
    """One table's rows in order. `begins` marks where a recording starts, `gaps` where time jumps."""

    columns: Columns
    begins: np.ndarray
    gaps: np.ndarray
    counters: set[str]


def put_in_order(table: Table, columns: Columns, account: Account) -> Ordered:
    """Sort `columns` in place."""
    counters = {name for name, values in columns.variables.items() if _is_index(values)}
    if columns.recordings is not None:
        _drop(table, columns, columns.recordings == NO_LABEL, "Rows without a recording, left out", account)
    if columns.times is not None:
        _drop(table, columns, np.isnan(columns.times), "Rows without a time, left out", account)
    was_in_order = True
    if columns.recordings is not None and (np.diff(columns.recordings) < 0).any():
        _select(columns, np.argsort(columns.recordings, kind="stable"))
    begins = _begins(columns)
    if columns.times is not None and (back := (np.diff(columns.times) < 0) & ~begins[1:]).any():
        was_in_order = False
        account.count("Files whose rows were sorted by time", 1, table.place(columns.lines[1:][back][0]))
        _select(columns, np.lexsort((columns.times, np.cumsum(begins))))
    gaps = np.zeros(len(begins), bool)
    if columns.times is not None:
        _settle_ties(table, columns, was_in_order, counters, account)
        begins = _begins(columns)
        gaps = _gaps(columns.times, begins)
        if gaps.any():
            what = f"Gaps in time (over {GAP_STEPS} times the median step), which no window crosses"
            account.count(what, gaps.sum(), table.place(columns.lines[gaps.argmax()]))
    counters |= {name for name, values in columns.variables.items() if _ticks(values, begins)}
    return Ordered(columns, begins, gaps, counters)


def _select(columns: Columns, index: np.ndarray) -> None:
    for name, values in columns.variables.items():
        columns.variables[name] = values[index]
    for field in ("lines", "labels", "recordings", "times"):
        if (values := getattr(columns, field)) is not None:
            setattr(columns, field, values[index])


def _drop(table: Table, columns: Columns, unwanted: np.ndarray, what: str, account: Account) -> None:
    if unwanted.all():
        raise NoTableError(f"{table.source}: no row is left. {what}: {len(unwanted):,}.")
    if unwanted.any():
        account.count(what, unwanted.sum(), table.place(columns.lines[unwanted.argmax()]))
        _select(columns, ~unwanted)


def _begins(columns: Columns) -> np.ndarray:
    if columns.recordings is None:
        return np.arange(len(columns.lines)) == 0
    return np.r_[True, np.diff(columns.recordings) != 0]


def _settle_ties(
    table: Table, columns: Columns, was_in_order: bool, counters: set[str], account: Account
) -> None:
    """Rows with one time are a repeat, a coarse clock, or recordings that nobody told apart."""
    assert columns.times is not None
    tied = np.flatnonzero((np.diff(columns.times) == 0) & ~_begins(columns)[1:]) + 1
    if not len(tied):
        return
    same = np.ones(len(tied), bool)
    for name, values in columns.variables.items():
        if name not in counters:
            same &= np.isclose(values[tied], values[tied - 1], rtol=0, atol=0, equal_nan=True)
    if (~same).sum() > _FEW_TIES * len(columns.lines):
        if columns.tie_breaker is not None or not was_in_order:
            row = tied[~same][0]
            column = "COLUMN" if columns.tie_breaker is None else quote(columns.tie_breaker)
            raise DataFileError(
                f"{table.place(columns.lines[row])} has the same time as {table.unit} {columns.lines[row - 1]}, "
                f"and so have many others. If they belong to different recordings, pass --recording {column}. "
                f"To keep the file's order, pass --ignore {quote(columns.time_name)} and no --time."
            )
        same[:] = False
    if not same.all():
        what = "Rows with the time of the row before, kept in the file's order"
        account.count(what, (~same).sum(), table.place(columns.lines[tied[~same][0]]))
    repeated = np.zeros(len(columns.lines), bool)
    repeated[tied[same]] = True
    _drop(table, columns, repeated, "Repeated rows, left out", account)


def _gaps(times: np.ndarray, begins: np.ndarray) -> np.ndarray:
    steps = np.diff(times, prepend=np.nan)
    steps[begins | (steps == 0)] = np.nan
    if np.isnan(steps).all():
        return np.zeros(len(times), bool)
    if not begins[1:].any():
        return steps > GAP_STEPS * np.nanmedian(steps)
    return steps > GAP_STEPS * pd.Series(steps).groupby(np.cumsum(begins)).transform("median").to_numpy()


def _is_index(values: np.ndarray) -> bool:
    """Whether `values` number the rows, in any order."""
    if len(values) < _FEWEST_ROWS_TO_TELL or not np.ptp(values) < 2 * len(values) or (values[:100] % 1).any():
        return False
    return bool((np.diff(np.sort(values)) >= 1).all())


def _ticks(values: np.ndarray, begins: np.ndarray) -> bool:
    """Whether `values` run like a clock in every recording, or count by ones and now and then start again."""
    steps = np.diff(values)[~begins[1:]]
    if len(steps) < _FEWEST_ROWS_TO_TELL or not (steps > 0).mean() >= 0.8:
        return False
    steps = steps[~np.isnan(steps)]
    if (steps == 1).mean() >= 0.8 and not (values[:100] % 1 > 0).any():
        return True
    usual = np.median(steps)
    return bool((steps >= 0).all() and (np.abs(steps - usual) <= 0.75 * usual).mean() >= 0.8)
