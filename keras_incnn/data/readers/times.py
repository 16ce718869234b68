"""Times as numbers: seconds for dates and clocks, and the file's own unit otherwise."""

import re
import warnings
from contextlib import suppress
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from keras_incnn.data.readers.account import Account, DataFileError, quote
from keras_incnn.data.readers.cells import Cells, Series, as_text, by_word, is_numeric, is_text
from keras_incnn.data.readers.names import name_key
from keras_incnn.data.readers.numbers import BLANKS, is_blank, is_number, parse_numbers

_CLOCK = r"^(?:(?P<d>\d+) days?,? )?(?P<h>\d+):(?P<m>\d\d)(?::(?P<s>\d\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?$"
_PACKED = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?")
_SHORT_YEAR = re.compile(r"^(\d\d?[./ -](?:\d\d?|[A-Za-z]{3,})[./ -])(\d\d)(?![\d:])")
# Loggers' spellings of a time of day that pandas does not know: 13:00:00,5 and 13:00:00:500 and _13-00-00.
_RESPELLINGS = (
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"(\d:\d\d:\d\d):(\d{3})", r"\1.\2"),
    (r"(\d)[_ T](\d\d)-(\d\d)-(\d\d)$", r"\1 \2:\3:\4"),
)
_YEAR_LAST = re.compile(r"^\d\d?[./-]\d\d?[./-]\d\d(\d\d)?\b")
_ZONE = re.compile(r"(?:Z|UTC|GMT|([+-])(\d\d):?(\d\d)?)$")
_SECONDS = {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600}
_MOST_SPELLINGS, GAP_STEPS = 8, 3.5


def first_cells(cells: Cells) -> list[str]:
    """The first few values of a column, as text."""
    return [str(cell) for cell in cells[:2000].drop_null()[:5].to_pylist() if not is_blank(str(cell))]


def time_kind(cells: Cells) -> str | None:
    """Whether a column holds a "date", a "clock" time or a "number", going by most of its first values."""
    if pa.types.is_temporal(cells.type):
        return "date" if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type) else "clock"
    return "number" if pa.types.is_floating(cells.type) else mode([*map(_kind, first_cells(cells))] or [None])


def seconds_in_unit(name: str, first: float) -> float | None:
    """The unit of a time that is a number, if its name says it or it counts from 1970."""
    since_1970 = (unit for unit in (1, 1e-3, 1e-6, 1e-9) if 9e8 < first * unit < 2.6e9)
    return next(since_1970, _SECONDS.get(name_key(name).rpartition(" ")[2]))


def is_epoch(cells: Cells) -> bool:
    return is_numeric(cells.type) and bool(seconds_in_unit("", cells[0].as_py() or 0))


def unpacked(series: Series, is_packed: bool = False) -> Cells:
    """Times that lack their marks, as 20240314 and 130500 do, with them. Other numbers are unchanged.

    A time of day is known by its minutes of 60 seconds, unless the log `is_packed` in any case.
    """
    name, cells, place = series[:3]
    if not (first := first_cells(cells)) or not all(map(is_number, first)):
        return cells
    if _PACKED.fullmatch(date := first[0].removesuffix(".0")):
        digits = (cells if is_text(cells) else cells.cast(pa.int64(), safe=False)).cast(pa.string())
        dates = pc.strptime(digits, "%Y%m%d%H%M%S"[: len(date) - 2], "s", error_is_null=True)
        return dates if dates.null_count == cells.null_count else cells
    numbers = parse_numbers(cells)
    values = numbers.values
    if numbers.wrong.any() or np.nanmin(values) < 0 or np.nanmax(values) > 240_000:
        return cells
    if (values % 100 >= 60).any() or (values % 10_000 >= 6000).any():
        return cells
    seconds = values - 40 * (values // 100) - 2400 * (values // 10_000)
    written, meant = (np.diff(np.unique(each[~np.isnan(each)])) for each in (values, seconds))
    turns = written > meant + 1
    if not is_packed:
        if not turns.any() or np.median(meant[turns]) > GAP_STEPS * np.median(meant):
            return cells
        if np.log(meant).std() > np.log(written).std() - 1e-6:
            return cells
        if np.nanmax(values) <= 2400:
            fault = f"column {quote(name)} may hold hours and minutes, or minutes and seconds"
            raise DataFileError(f"{place(0)}: {fault}, as it goes from 59 to 100. Write times as 13:05:00.")
    return pa.array(pd.to_timedelta(seconds.round(6), "s"))


def read_times(series: Series, account: Account) -> np.ndarray:
    """A column of dates or clock times. `01/02/2024` is read both ways."""
    name, cells, place = series[:3]
    if pa.types.is_time(cells.type) or is_numeric(cells.type):
        cells = as_text(cells)
    if not is_text(cells):
        return _seconds(cells)
    words, kind, example = cells.dictionary, time_kind(cells), [*first_cells(cells), ""][0]
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            words[:1].cast(pa.timestamp("us", zone))  # Arrow is slow to fail on a whole column.
            return by_word(cells, _seconds(words.cast(pa.timestamp("us", zone))), np.nan)
    for pattern, replacement in _RESPELLINGS:
        words = pc.replace_substring_regex(words, pattern, replacement)
    orders = (False, True) if _YEAR_LAST.match(example) else (False,)
    parsed = [_clock(words)] if kind == "clock" else [_dates(words, order) for order in orders]
    readings = [by_word(cells, times, np.nan) for times in parsed]
    filled = ~by_word(cells, pc.is_in(pc.utf8_lower(words), pa.array(BLANKS)), True)
    unread = [np.isnan(times) & filled for times in readings]
    readings = [times for times, wrong in zip(readings, unread, strict=True) if not wrong.any()]
    if not readings:
        row = int(min(unread, key=np.count_nonzero).argmax())
        fault = f"column {quote(name)} is not a time {'like the others' if kind else 'that can be read'}"
        advice = f"as 2024-01-31 13:00:00, or keep the file's order with {account.option('ignore', name)}"
        raise DataFileError(f"{place(row)}: {quote(cells[row].as_py())} in {fault}. Write dates {advice}.")
    if len(readings) < len(parsed):
        account.day_first = bool(unread[0].any())
    month_first, day_first = readings[0], readings[-1]
    if np.array_equal(month_first, day_first, equal_nan=True):
        return month_first
    if (np.argsort(month_first, kind="stable") != np.argsort(day_first, kind="stable")).any():
        fault = f"{quote(example)} in column {quote(name)} may have its day or its month first"
        advice = "Write dates as 2024-01-31"
        raise DataFileError(f"{place(0)}: {fault}, and the order of the rows depends on it. {advice}.")
    # Where the steps do not tell, as within one day, earlier dates do. Else points mark day-first countries.
    steps = (np.diff(np.unique(times[~np.isnan(times)])) for times in (day_first, month_first))
    gain = np.diff([each.max() / np.median(each) if len(each) else 1 for each in steps])[0]
    account.day_first = bool(gain > 0) if abs(gain) > 0.01 else account.day_first
    is_day_first = "." in example[:3] if account.day_first is None else account.day_first
    what = f"Files whose dates fit both ways, read {'day' if is_day_first else 'month'} first"
    account.count(what, 1, f"{place(0)}, {quote(example)}")
    return day_first if is_day_first else month_first


def read_zones(cells: Cells) -> np.ndarray | None:
    """How many minutes each time is ahead of UTC, if it says. That changes at the start of summer time."""
    if getattr(cells.type, "tz", None):
        ahead = _seconds(pc.local_timestamp(cells)) - _seconds(cells) if cells.type.tz != "UTC" else 0
        return np.broadcast_to(np.nan_to_num(np.rint(ahead / 60)), len(cells)).astype(np.int16)
    if not is_text(cells) or not _ZONE.search("".join(first_cells(cells)[:1]).partition(":")[2]):
        return None
    ends = as_text(pc.utf8_slice_codeunits(cells.dictionary, -len("+01:00")))
    found = [(_ZONE.findall(end) or [("", "", "")])[0] for end in ends.dictionary.to_pylist()]
    minutes = [int(f"{sign}1") * (60 * int(hours or 0) + int(rest or 0)) for sign, hours, rest in found]
    return by_word(cells, by_word(ends, np.array(minutes, np.int16), 0), 0)


def _kind(cell: str) -> str | None:
    if is_number(cell):
        return "date" if len(cell) == 14 and _PACKED.fullmatch(cell) else "number"
    for pattern, replacement in _RESPELLINGS:
        cell = re.sub(pattern, replacement, cell)
    if re.match(_CLOCK, cell):
        return "clock"
    return "date" if len(re.findall(r"\d", cell)) >= 4 and _format(cell, False) else None


def _format(cell: str, day_first: bool) -> str | None:
    # pandas guesses no format for a year of two digits, nor for some hours of a 12-hour clock.
    cell, short = _SHORT_YEAR.subn(r"\g<1>20\2", cell)
    cell = re.sub(r"\d\d?(:[\d:.]+ ?)[AaPp][Mm]", r"11\1AM", cell)
    with warnings.catch_warnings(action="ignore"):
        found = guess_datetime_format(cell, day_first)
    return found.replace("%Y", "%y") if found and short else found


def _dates(words: pa.Array, day_first: bool) -> np.ndarray:
    """One spelling at a time, because loggers drop a fraction of .000 and spreadsheets drop 00:00."""
    values, left = np.full(len(words), np.nan), words.to_pandas()
    left = left[left.str.contains(r"\d")]
    for _ in range(_MOST_SPELLINGS):
        if left.empty or not (spelling := _format(left.iloc[0], day_first)):
            break
        if _YEAR_LAST.match(left.iloc[0]):
            spelling = re.sub(r"^%[dm](.)%[dm]", r"%d\1%m" if day_first else r"%m\1%d", spelling)
        times = pd.to_datetime(left, format=spelling, errors="coerce", utc=True)
        values[left.index] = _seconds(pa.array(times))
        left = left[np.isnan(values[left.index])]
    return values


def _clock(words: pa.Array) -> np.ndarray:
    *parts, half = pc.extract_regex(words, _CLOCK).flatten()
    days, hours, minutes, seconds = (np.array(pc.utf8_lpad(p, 1, "0").cast("f8"), float) for p in parts)
    after_noon = np.array(pc.index_in(pc.utf8_lower(half), pa.array(["am", "pm"])), float)
    hours = np.where(np.isnan(after_noon), hours, hours % 12 + 12 * after_noon)
    return 86400 * days + 3600 * hours + 60 * minutes + seconds


def _seconds(times: Cells) -> np.ndarray:
    times = times.cast(pa.timestamp("s")) if pa.types.is_date(times.type) else times
    return times.cast(pa.int64()).to_numpy(zero_copy_only=False) / round(1 / _SECONDS[times.type.unit])
