"""Puts one table's rows in order of recording, tag and time, and finds the gaps."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from keras_incnn.data.readers.account import Account, DataFileError, quote
from keras_incnn.data.readers.cells import Series
from keras_incnn.data.readers.columns import Log
from keras_incnn.data.readers.counters import is_clock, ticks, why_no_variable
from keras_incnn.data.readers.labels import NO_LABEL
from keras_incnn.data.readers.names import named_like
from keras_incnn.data.readers.numbers import parse_numbers
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.times import GAP_STEPS, is_epoch, unpacked
from keras_incnn.data.windows import changes

_FEW_TIES, _STEADY = 0.05, 0.8


def put_in_order(log: Log, roles: Roles, account: Account) -> None:
    for role in {"recordings", "tags"} & log.rows.keys():
        _drop_without(log, log.rows[role] == NO_LABEL, role[:-1], account)
    if (np.diff(series := _series(log)) < 0).any():
        log.select(np.argsort(series.astype(np.min_scalar_type(series.max())), kind="stable"))
    # A time that is only the day of each recording must not hide the clock beside it.
    if "tags" not in log.rows and ("times" not in log.rows or not (np.abs(_steps(log)[:10_000]) > 0).any()):
        _find_clock(log, roles, account)
    if "times" in log.rows:
        _drop_without(log, np.isnan(log.rows["times"]), "time", account)
        if (_steps(log) <= 0).any():
            _settle_ties(log, _sort(log, account), account)


def find_gaps(times: np.ndarray, begins: np.ndarray, place: Callable, account: Account) -> np.ndarray:
    """The rows before which time jumps, by a recording's own median step."""
    back, long = (steps := _since(times, begins)) < 0, np.zeros(len(times), bool)
    steps[steps <= 0] = np.nan
    if np.fmax.reduce(steps) > GAP_STEPS * np.fmin.reduce(steps):
        long = steps > GAP_STEPS * pd.Series(steps).groupby(np.cumsum(begins)).transform("median").to_numpy()
    account.count_rows(f"Gaps in time (over {GAP_STEPS} median steps), which no window crosses", long, place)
    account.count_rows("Places where the clock starts again, which no window crosses", back, place)
    return long | back


def _series(log: Log) -> np.ndarray:
    """A number for the rows of each recording and tag."""
    series, tags = log.rows["recordings"], log.rows.get("tags")
    return series if tags is None else series.astype(np.int64) * (tags.max() + 1) + tags


def _since(times: np.ndarray, begins: np.ndarray) -> np.ndarray:
    """Each row's time since the row before, NaN where a series begins."""
    steps = np.full(len(times), np.nan)
    np.subtract(times[1:], times[:-1], out=steps[1:], where=~begins[1:])
    return steps


def _steps(log: Log) -> np.ndarray:
    return _since(log.rows["times"], changes(_series(log)))


def _find_clock(log: Log, roles: Roles, account: Account) -> None:
    """One that is named so, or that counts from 1970. A meter may count from 1.2e9 too, but unevenly."""
    for name, cells in log.columns.items():
        is_named, is_meter = (kind in named_like(name) for kind in ("clock", "a meter"))
        if name in roles.sources() or not (is_named or (is_epoch(cells) and not is_meter)):
            continue
        numbers, begins = parse_numbers(cells), changes(_series(log))
        if numbers.wrong.any() or not is_clock(name, numbers.values, begins):
            continue
        # A model that does not say how it was timed may have been trained with this as its time.
        if is_named or ticks(numbers.values, begins) or (roles.for_model and roles.packed is None):
            account.note(f"Time: column {quote(name)}")
            series = Series(name, log.columns.pop(name), log.place)
            return log.read_time([series._replace(cells=unpacked(series))], account)
        if not roles.variables:
            time, ignore = (account.option(role, name) for role in ("time", "ignore"))
            fault = (
                f"{log.table.source}: column {quote(name)} may be a time that counts from 1970, or a meter"
            )
            raise DataFileError(
                f"{fault}. Pass {time} or {ignore}, or list the {account.option('variables')}."
            )


def _drop_without(log: Log, lacking: np.ndarray, role: str, account: Account) -> None:
    if 2 * np.count_nonzero(lacking) > len(lacking):
        advice = f"Fill the {role} column in every row, or leave it out with {account.option('ignore')}."
        raise DataFileError(f"{log.place(lacking.argmax())} has no {role}, and nor have most rows. {advice}")
    account.count_rows(f"Rows without a {role}, left out", lacking, log.place)
    if lacking.any():
        log.select(np.flatnonzero(~lacking))


def _same(log: Log, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Whether rows `a` and `b` hold the same measurements."""
    same, begins = np.ones(len(a), bool), changes(_series(log))
    for name, cells in log.columns.items() if len(a) else ():
        values = parse_numbers(cells).values
        equal = (values[a] == values[b]) | (np.isnan(values[a]) & np.isnan(values[b]))
        if "tags" in log.rows or equal.all() or not why_no_variable(name, values, begins):
            same &= equal
    return same


def _sort(log: Log, account: Account) -> bool:
    """Sort by time, unless that would shuffle steady stretches into each other. Says whether rows moved.

    Such stretches are those of a clock that was set back: at midnight, in autumn, or for a new run.
    """
    steps, times = _steps(log), log.rows["times"]
    if not (back := steps < 0).any():
        return False
    order = np.lexsort((times, _series(log)))
    half = np.median(steps[steps > 0]) / 2 if (steps > 0).any() else 0
    if (np.abs(steps - 2 * half) < half).mean() > _STEADY:
        squeezed = (np.abs(np.diff(times[order])) <= half) & (np.abs(np.diff(order)) > 1)
        if (~_same(log, order[:-1][squeezed], order[1:][squeezed])).sum() > 3 * back.sum():
            if "tags" in log.rows:
                advice = f"Write the times with their zone, or pass {account.option('recording')}."
                raise DataFileError(f"{log.place(int(back.argmax()))}: the clock is set back. {advice}")
            return False
    account.count("Files whose rows were sorted by time", 1, log.place(int(back.argmax())))
    log.select(order)
    return True


def _settle_ties(log: Log, was_sorted: bool, account: Account) -> None:
    """Rows with one time are a repeat, a coarse clock, or recordings that nobody told apart."""
    tied = _steps(log) == 0
    repeated = tied.copy()
    repeated[tied] = _same(log, np.flatnonzero(tied), np.flatnonzero(tied) - 1)
    if (tied & ~repeated).sum() > _FEW_TIES * len(tied):
        if was_sorted:
            place, option = log.place(int((tied & ~repeated).argmax())), account.option
            advice = f"Tell recordings apart with {option('recording')}, or sensors with {option('tag')}"
            keep = f"To keep the order, {option('ignore', log.time_name)}"
            raise DataFileError(f"{place} has the time of another row, as have many. {advice}. {keep}.")
        repeated[:] = False
    account.count_rows("Rows with the time of the row before, kept in order", tied & ~repeated, log.place)
    account.count_rows("Repeated rows, left out", repeated, log.place)
    log.select(np.flatnonzero(~repeated))
