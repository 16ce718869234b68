"""Times as numbers: seconds for dates and clocks, and the file's own unit otherwise."""

import re
import warnings
from contextlib import suppress
from itertools import islice
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from keras_incnn.data.readers.account import Account, DataFileError, quote
from keras_incnn.data.readers.batches import Table
from keras_incnn.data.readers.numbers import is_blank, is_number, is_text, parse_numbers

_CLOCK = re.compile(r"^(?:(\d+) days?,? )?(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([AaPp][Mm])?$")
_PACKED = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d[0-5]\d")
_SHORT_YEAR = re.compile(r"^(\d\d?[./ -](?:\d\d?|[A-Za-z]{3,})[./ -])(\d\d)(?![\d:])")
# Loggers' spellings of a time of day that pandas does not know: 13:00:00,5 and 13:00:00:500 and _13-00-00.
_RESPELLINGS = (
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"(\d:\d\d:\d\d):(\d{3})", r"\1.\2"),
    (r"(\d)[_ T](\d\d)-(\d\d)-(\d\d)$", r"\1 \2:\3:\4"),
)
_YEAR_LAST = re.compile(r"^\d\d?[./-]\d\d?[./-]\d\d(\d\d)?\b")
_ZONE = re.compile(r"(?:Z|UTC|GMT|([+-])(\d\d):?(\d\d)?)$")
_MOST_SPELLINGS = 8


def time_kind(cells: pa.Array) -> str | None:
    """Whether a column holds a "date", a "clock" time or a "number", going by most of its first values."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return "date"
    if pa.types.is_temporal(cells.type):
        return "clock"
    if not is_text(cells):
        return "number"
    return mode([_kind(cell) for cell in _first_cells(cells)] or [None])


def first_time(cells: pa.Array) -> str:
    """The first value of a column, as text."""
    return next(iter(_first_cells(cells)), "")


def _first_cells(cells: pa.Array) -> list[str]:
    return list(islice((cell for cell in map(str, cells) if not is_blank(cell)), 5))


def _kind(cell: str) -> str | None:
    if is_number(cell):
        return "date" if _PACKED.fullmatch(cell) else "number"
    for pattern, replacement in _RESPELLINGS:
        cell = re.sub(pattern, replacement, cell)
    if _CLOCK.fullmatch(cell):
        return "clock"
    return "date" if len(re.findall(r"\d", cell)) >= 4 and _format(cell, False) else None


class TimeColumn:
    """Reads one column of times, batch by batch. `01/02/2024` is read both ways until one fails."""

    def __init__(self, table: Table, name: str, cells: pa.Array, mark: str) -> None:
        self.table, self.name, self.mark = table, name, mark
        self.kind = time_kind(cells)
        self.example = first_time(cells)
        both = self.kind == "date" and is_text(cells) and _YEAR_LAST.match(self.example)
        self.readings: dict[bool, list[np.ndarray]] = {False: [], True: []} if both else {False: []}
        has_zone = self.kind == "date" and _ZONE.search(self.example.strip().partition(":")[2])
        self.zones: list[np.ndarray] | None = [] if has_zone else None

    def add(self, lines: np.ndarray, cells: pa.Array) -> None:
        if self.zones is not None:
            self.zones.append(_zones(cells))
        for day_first in list(self.readings):
            values, unread = self._parse(cells, day_first)
            self.readings[day_first].append(values)
            if len(unread) and len(self.readings) > 1:
                del self.readings[day_first]
            elif len(unread):
                kind = "like the others" if self.kind else "that can be read"
                raise DataFileError(
                    f"{self.table.place(lines[unread[0]])}: {quote(cells[unread[0]])} in column "
                    f"{quote(self.name)} is not a time {kind}. "
                    "Write dates as 2024-01-31 13:00:00, or --ignore the column to keep the file's order."
                )

    def values(self, lines: np.ndarray, account: Account) -> np.ndarray:
        """The times, with NaN for the missing ones."""
        readings = [np.concatenate(parts) for parts in self.readings.values()]
        self.readings.clear()
        if len(readings) == 1 or np.array_equal(readings[0], readings[1], equal_nan=True):
            return readings[0]
        month_first, day_first = readings
        cause = f"{quote(self.example)} in column {quote(self.name)} may have its day or its month first"
        if (np.argsort(month_first, kind="stable") != np.argsort(day_first, kind="stable")).any():
            raise DataFileError(
                f"{self.table.place(lines[0])}: {cause}, and the order of the rows depends on it. "
                "Write dates as 2024-01-31."
            )
        # Where the steps do not tell, as within one day, points are the mark of day-first countries.
        gain = _unevenness(month_first) - _unevenness(day_first)
        is_day_first = gain > 0 if abs(gain) > 0.01 else "." in self.example[:3]
        what = f"Files whose dates fit both ways, read {'day' if is_day_first else 'month'} first"
        account.count(what, 1, f"{self.table.place(lines[0])}, {quote(self.example)}")
        return day_first if is_day_first else month_first

    def _parse(self, cells: pa.Array, day_first: bool) -> tuple[np.ndarray, np.ndarray]:
        if self.kind in ("number", None):
            values, unread = parse_numbers(cells, self.mark)
            return values, np.union1d(unread, np.flatnonzero(np.isinf(values)))
        if pa.types.is_time(cells.type):
            cells = cells.cast(pa.string()).fill_null("")
        if not is_text(cells):
            return _seconds(cells.to_pandas(date_as_object=False)), np.arange(0)
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                cells[:1].cast(pa.timestamp("us", zone))  # Arrow is slow to fail on a whole column.
                return np.asarray(cells.cast(pa.timestamp("us", zone)).cast(pa.int64())) / 1e6, np.arange(0)
        for pattern, replacement in _RESPELLINGS:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
        text = cells.to_pandas()
        values = _clock(text) if self.kind == "clock" else _dates(text, day_first)
        unread = np.flatnonzero(np.isnan(values))
        return values, unread[~text.iloc[unread].map(is_blank).to_numpy(bool)]


def _zones(cells: pa.Array) -> np.ndarray:
    """How many minutes each time is ahead of UTC. It changes within a file at the start of summer time."""
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))
    ends = pc.utf8_slice_codeunits(text, -len("+01:00")).dictionary_encode()
    found = [(_ZONE.findall(end) or [("", "", "")])[0] for end in ends.dictionary.to_pylist()]
    minutes = [int(f"{sign}1") * (60 * int(hours or 0) + int(rest or 0)) for sign, hours, rest in found]
    return np.array(minutes, np.int16)[np.asarray(ends.indices)]


def _format(cell: str, day_first: bool) -> str | None:
    # pandas guesses no format for a year of two digits, nor for some hours of a 12-hour clock.
    cell, short = _SHORT_YEAR.subn(r"\g<1>20\2", cell)
    cell = re.sub(r"\d\d?(:[\d:.]+ ?)[AaPp][Mm]", r"11\1AM", cell)
    with warnings.catch_warnings(action="ignore"):
        found = guess_datetime_format(cell, day_first)
    return found.replace("%Y", "%y") if found and short else found


def _dates(text: pd.Series, day_first: bool) -> np.ndarray:
    """One spelling at a time, because loggers drop a fraction of .000 and spreadsheets drop 00:00."""
    values = np.full(len(text), np.nan)
    left = text[text.str.contains(r"\d")]
    for _ in range(_MOST_SPELLINGS):
        if left.empty or not (spelling := _format(left.iloc[0], day_first)):
            break
        if _YEAR_LAST.match(left.iloc[0]):
            spelling = re.sub(r"^%[dm](.)%[dm]", r"%d\1%m" if day_first else r"%m\1%d", spelling)
        values[left.index] = _seconds(pd.to_datetime(left, format=spelling, errors="coerce", utc=True))
        left = left[np.isnan(values[left.index])]
    return values


def _clock(text: pd.Series) -> np.ndarray:
    parts = text.str.extract(_CLOCK.pattern)
    days, hours, minutes, seconds = (parts[i].astype(float) for i in range(4))
    hours = hours.where(parts[4].isna(), hours % 12 + 12 * parts[4].str.lower().isin(["pm"]))
    return (86400 * days.fillna(0) + 3600 * hours + 60 * minutes + seconds.fillna(0)).to_numpy()


def _seconds(times: pd.Series) -> np.ndarray:
    if times.dtype.kind == "M":
        times = times - pd.Timestamp(0, unit="s", tz="UTC" if times.dt.tz else None)
    return times.dt.total_seconds().to_numpy(float)


def _unevenness(times: np.ndarray) -> float:
    steps = np.diff(np.unique(times[~np.isnan(times)]))
    return float(steps.max() / np.median(steps)) if len(steps) else 1
