"""Puts one table's rows in order of recording and time, and finds the gaps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from keras_incnn.data.readers.account import Account, DataFileError, quote
from keras_incnn.data.readers.batches import Table
from keras_incnn.data.readers.columns import Columns
from keras_incnn.data.readers.counters import is_evenly_spaced, is_index, runs_like_a_clock
from keras_incnn.data.readers.labels import NO_LABEL
from keras_incnn.data.readers.names import may_name_time

GAP_STEPS = 3.5
_FEW_TIES = 0.05
_STEADY = 0.8


@dataclass
class Ordered:
    """One table's rows in order. `begins` marks where a recording starts, `gaps` where time jumps.

    `counters` are the columns that count rows or time. Those in `disordered` do so in another order.
    """

    columns: Columns
    begins: np.ndarray
    gaps: np.ndarray
    counters: set[str]
    disordered: dict[str, int]


def put_in_order(table: Table, columns: Columns, account: Account) -> Ordered:
    """Sort `columns` in place."""
    counters = {name for name, values in columns.variables.items() if is_index(values)}
    if columns.recordings is not None:
        _drop_without(table, columns, columns.recordings == NO_LABEL, "recording", account)
    if columns.recordings is not None and (np.diff(columns.recordings) < 0).any():
        _select(columns, np.argsort(columns.recordings, kind="stable"))
    if columns.times is not None and any(map(may_name_time, columns.variables)) and _stands_still(columns):
        account.note(f"Column {quote(columns.time_name)} never changes in a recording, so it shows no gaps")
        columns.times, columns.is_dated = None, False
    if columns.times is not None:
        _drop_without(table, columns, np.isnan(columns.times), "time", account)
        was_sorted = _sort(table, columns, counters, account)
        _settle_ties(table, columns, was_sorted, counters, account)
    begins = _begins(columns)
    counters |= {name for name, values in columns.variables.items() if runs_like_a_clock(values, begins)}
    disordered = {}
    end = np.r_[np.flatnonzero(begins), len(begins)][1]
    for name, values in columns.variables.items():
        if is_evenly_spaced(values[:end]):
            counters.add(name)
            if columns.times is None and (back := np.diff(values[:end]) < 0).any():
                disordered[name] = columns.lines[back.argmax() + 1]
    clocks = [name for name in columns.variables if name in counters and may_name_time(name)]
    if columns.times is None and clocks:
        columns.times = columns.variables[clocks[0]]
        account.note(f"Time: column {quote(clocks[0])}")
    gaps = np.zeros(len(begins), bool) if columns.times is None else _gaps(table, columns, account)
    return Ordered(columns, begins, gaps, counters, disordered)


def _select(columns: Columns, index: np.ndarray) -> None:
    for name, values in columns.variables.items():
        columns.variables[name] = values[index]
    for field in ("lines", "labels", "recordings", "times", "zones"):
        if (values := getattr(columns, field)) is not None:
            setattr(columns, field, values[index])


def _drop_without(table: Table, columns: Columns, lacking: np.ndarray, role: str, account: Account) -> None:
    if 2 * lacking.sum() > len(lacking):
        raise DataFileError(
            f"{table.place(columns.lines[lacking.argmax()])} has no {role}, and nor have most rows. "
            f"Fill the {role} column in every row, or --ignore it."
        )
    _drop(table, columns, lacking, f"Rows without a {role}, left out", account)


def _drop(table: Table, columns: Columns, unwanted: np.ndarray, what: str, account: Account) -> None:
    if unwanted.any():
        account.count(what, unwanted.sum(), table.place(columns.lines[unwanted.argmax()]))
        _select(columns, ~unwanted)


def _begins(columns: Columns) -> np.ndarray:
    if columns.recordings is None:
        return np.r_[True, np.zeros(len(columns.lines) - 1, bool)]
    return np.r_[True, np.diff(columns.recordings) != 0]


def _steps(columns: Columns) -> np.ndarray:
    """Each row's time since the row before, NaN for a recording's first."""
    assert columns.times is not None
    steps = np.empty_like(columns.times)
    np.subtract(columns.times[1:], columns.times[:-1], out=steps[1:])
    steps[_begins(columns)] = np.nan
    return steps


def _stands_still(columns: Columns) -> bool:
    """Whether the time is only the day of each recording, which must not hide the clock beside it."""
    return not (np.abs(_steps(columns)) > 0).any()


def _same(columns: Columns, a: np.ndarray, b: np.ndarray, counters: set[str]) -> np.ndarray:
    """Whether rows `a` and `b` hold the same measurements."""
    same = np.ones(len(a), bool)
    for name in columns.variables.keys() - counters:
        values = columns.variables[name]
        same &= np.isclose(values[a], values[b], rtol=0, atol=0, equal_nan=True)
    return same


def _sort(table: Table, columns: Columns, counters: set[str], account: Account) -> bool:
    """Sort by time, unless that would shuffle steady stretches into each other. Says whether rows moved.

    Such stretches are those of a clock that was set back: at midnight, in autumn, or for a new run.
    """
    steps = _steps(columns)
    if columns.times is None or not (back := steps < 0).any():
        return False
    order = np.lexsort((columns.times, np.cumsum(_begins(columns))))
    half = np.median(steps[steps > 0]) / 2 if (steps > 0).any() else 0
    if columns.tie_breaker is None and (np.abs(steps - 2 * half) < half).mean() > _STEADY:
        squeezed = (np.abs(np.diff(columns.times[order])) <= half) & (np.abs(np.diff(order)) > 1)
        if (~_same(columns, order[:-1][squeezed], order[1:][squeezed], counters)).sum() > 3 * back.sum():
            return False
    account.count("Files whose rows were sorted by time", 1, table.place(columns.lines[back.argmax()]))
    _select(columns, order)
    return True


def _settle_ties(
    table: Table, columns: Columns, was_sorted: bool, counters: set[str], account: Account
) -> None:
    """Rows with one time are a repeat, a coarse clock, or recordings that nobody told apart."""
    tied = np.flatnonzero(_steps(columns) == 0)
    if not len(tied):
        return
    same = _same(columns, tied, tied - 1, counters)
    if (~same).sum() > _FEW_TIES * len(columns.lines):
        if columns.tie_breaker is not None or was_sorted:
            row = tied[~same][0]
            column = "COLUMN" if columns.tie_breaker is None else quote(columns.tie_breaker)
            raise DataFileError(
                f"{table.place(columns.lines[row])} has the same time as {table.unit} "
                f"{columns.lines[row - 1]}, and so have many others. "
                f"If they belong to different recordings, pass --recording {column}. "
                f"To keep the file's order, pass --ignore {quote(columns.time_name)} and no --time."
            )
        same[:] = False
    if not same.all():
        what = "Rows with the time of the row before, kept in the file's order"
        account.count(what, (~same).sum(), table.place(columns.lines[tied[~same][0]]))
    repeated = np.zeros(len(columns.lines), bool)
    repeated[tied[same]] = True
    _drop(table, columns, repeated, "Repeated rows, left out", account)


def _gaps(table: Table, columns: Columns, account: Account) -> np.ndarray:
    steps = _steps(columns)
    back = steps < 0
    steps[steps <= 0] = np.nan
    if columns.recordings is None:
        usual = np.median(steps[steps > 0], overwrite_input=True) if (steps > 0).any() else np.inf
    else:
        usual = pd.Series(steps).groupby(columns.recordings).transform("median").to_numpy()
    long = steps > GAP_STEPS * usual
    for what, rows in (
        (f"Gaps in time (over {GAP_STEPS} times the median step)", long),
        ("Places where the clock starts again", back),
    ):
        account.count(
            f"{what}, which no window crosses", rows.sum(), table.place(columns.lines[rows.argmax()])
        )
    return long | back
