"""Finds a table's column names and its first row among titles, comments and units."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import islice
from typing import NamedTuple

from keras_incnn.data.readers.account import Account, DataFileError, NoTableError
from keras_incnn.data.readers.names import name_key, named_like
from keras_incnn.data.readers.numbers import is_blank, is_number, is_reading

type Row = tuple[int, list[str]]  # A line's number and its cells.

HEAD_LINES, _SAMPLE_ROWS = 500, 30
_COMMENT = re.compile(r"(#+|%+|//|```)\s*")
_TIME = re.compile(r"\d:\d\d|\d[./-]\d\d?[./-]\d")
_UNIT = re.compile(
    r"[\[(].*[\])]|[^\[(]{0,3}[°µ²³].*|%.{0,3}|-|\w{1,3}/[\w^]{1,4}|[CFKh]|"
    r"[umckMh]?(s|m|g|l|L|V|A|W|Wh|N|Nm|Hz|Pa|bar)|(?i:units?|rpm|dB|deg.{0,5}|rad|psi.?|ppm|ohms?|volts?|amps?|"
    r"percent|m?secs?|seconds|utc|(hh|yyyy|dd)\W.*|avg|average|mean|min|max|smp|std|tot|sum|float\d*|int\d*)"
)


class Header(NamedTuple):
    names: list[str]
    numeric: list[int]
    first_line: int
    sample: list[list[str]]  # Some sound rows.
    has_names: bool = True
    units: Mapping[str, str] = {}


def is_comment(cells: list[str]) -> bool:
    """Whether a line is a comment, and not a row that starts with, say, the label `#1`."""
    return bool(_COMMENT.match(cells[0])) and 2 * sum(map(is_number, cells)) < max(1, len(cells) - 1)


def find_header(source: str, head: list[Row], expected: Collection[str], account: Account) -> Header:
    """Lay out a table from its first lines. `expected` are names that the user says it has."""
    rows = [(line, cells) for line, cells in head if any(cells)]
    # A name such as "10m" must not pass for a reading where plain numbers show the rows.
    has_numbers = any(is_number(cell) for _, cells in rows[-_SAMPLE_ROWS:] for cell in cells)
    is_value = is_number if has_numbers else is_reading
    backwards = (cells for _, cells in rows[::-1] if any(map(is_value, cells)) and not is_comment(cells))
    numeric = list(islice(backwards, 2 * _SAMPLE_ROWS))
    sample = numeric[: (len(numeric) + 1) // 2]
    width = Counter(map(len, sample)).most_common(1)[0][0] if sample else 0
    sample = [cells for cells in sample if len(cells) == width]
    columns = [i for i in range(width) if 4 * sum(is_value(cells[i]) for cells in sample) >= len(sample)]
    readings = [i for i in range(width) if 4 * sum(is_reading(cells[i]) for cells in sample) >= len(sample)]
    if not columns:
        raise NoTableError(f"{source} holds no rows of numbers.")
    filled = sum(any(cells[i] for cells in sample) for i in range(width))
    used = max(i + 1 for cells in sample for i, cell in enumerate(cells) if cell)

    def is_data(cells: list[str]) -> bool:
        found = [cells[i] for i in columns if i < len(cells)]
        values, blanks = sum(map(is_value, found)), sum(map(is_blank, found))
        return values > 0 and 2 * (values + blanks) > len(columns) and not is_comment(cells)

    # A line such as "Rate,100" can look like data, but three in a row are, unless only padding makes them so.
    def is_sure(cells: list[str]) -> bool:
        return is_data(cells) and not (filled > 2 and cells[0][:1].isalpha() and not any(cells[2:]))

    first = next((i for i in range(len(rows)) if all(is_sure(c) for _, c in rows[i : i + 3])), None)
    if first is None:
        first = next((i for i, (_, cells) in enumerate(rows) if is_data(cells)), len(rows) - 1)
    wanted = {name_key(name) for name in expected}
    has_index = len({cells[0] for cells in sample if cells[0].isdigit()}) == len(sample)
    above = [(n, _uncommented(c, has_index and len(c) == width)) for n, c in rows[:first] if not is_data(c)]
    candidates = [(line, cells) for line, cells in above if _can_name(cells, used, filled, readings)]
    # pandas names columns 0, 1, 2 unless told otherwise.
    numbers, words = ([c for c in rows[first][1] if is_number(c) == kind] for kind in (True, False))
    is_counted = len(numbers) > 2 and numbers == [*map(str, range(len(numbers)))]
    if (is_counted or wanted & {*map(name_key, words)}) and not candidates and first + 1 < len(rows):
        candidates, first = rows[first : first + 1], first + 1
    if not candidates:
        line, cells = rows[first - 1]
        is_words = not (is_comment(cells) or any(is_number(c) or _TIME.search(c) for c in cells))
        if first and is_words and sum(map(bool, cells)) > 1 and len(cells) != width:
            raise DataFileError(_mismatch(source, line, len(cells), used))
        account.count("Lines above the table, skipped", first, f"{source}, line {rows[0][0]}")
        return Header([f"x{i + 1}" for i in range(width)], readings, rows[first][0], sample, False)

    def merit(row: Row) -> tuple[int, ...]:
        line, cells = row
        named = [cell for cell in cells if cell]
        keys = {name_key(cell) for cell in named if not is_number(cell)}
        has_time = any("time" in named_like(cell) for cell in named)
        is_units = not has_time and 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in named) > len(named)
        is_full = min(len(keys), filled - 1), len(cells) >= used
        return len(keys & wanted), *is_full, not is_units, len(keys) == len(named), has_time, line

    line, names = max(candidates, key=merit)
    # Under the names, a row with no number or time in it gives units. All others are data, sound or not.
    below = (i for i, (number, _) in enumerate(rows) if number > line)
    first = next(i for i in below if i >= first or any(is_number(c) or _TIME.search(c) for c in rows[i][1]))
    if skipped := [number for number, _ in rows[:first] if number != line]:
        account.count("Lines around the header, skipped", len(skipped), f"{source}, line {skipped[0]}")
    if len(names) == used - 1:  # Only an index may lack a header cell, as in the files that R writes.
        if not has_index:
            raise DataFileError(_mismatch(source, line, used - 1, used))
        names = ["", *names]
    while len(names) > width and not names[-1]:
        names = names[:-1]
    names = names + [""] * (width - len(names))
    units = next((c for at, c in rows[:first] if at > line and any(map(_UNIT.fullmatch, c))), [])
    known = {name: unit for name, cell in zip(names, units, strict=False) if (unit := cell.strip("[()]-"))}
    return Header(names, readings, rows[first][0], sample, units=known)


def _uncommented(cells: list[str], may_name_index: bool) -> list[str]:
    """`# Columns: a,b` as `a,b`. In `#,a,b`, the mark may be the name of the rows' numbers."""
    if not (mark := _COMMENT.match(cells[0])) or (may_name_index and cells[0] == "#"):
        return cells
    cells = [cells[0][mark.end() :], *cells[1:]] if cells[0][mark.end() :] else cells[1:]
    if cells and re.fullmatch(r"\w+:", cells[0]):
        return cells[1:]
    return [re.sub(r"^[\w ]+:\s*", "", cells[0]), *cells[1:]] if cells else []


def _can_name(cells: list[str], used: int, filled: int, columns: list[int]) -> bool:
    named = sum(map(bool, cells))
    is_full = len(cells) >= used - 1 and 2 * named >= filled and named >= max(1, min(2, filled - 1))
    is_empty_row = all(is_blank(cells[i]) for i in columns if i < len(cells))
    return is_full and not is_empty_row and not _TIME.search(cells[0])


def _mismatch(source: str, line: int, names: int, cells: int) -> str:
    advice = "Put quotes around cells that hold the separator, or start a title with #."
    return f"{source}, line {line}: the header has {names} names, but the rows have {cells} cells. {advice}"
