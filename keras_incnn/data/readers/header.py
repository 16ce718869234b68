"""Finds a table's column names and its first row among titles, comments and units."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from keras_incnn.data.readers.account import Account, DataFileError, NoTableError
from keras_incnn.data.readers.names import name_key
from keras_incnn.data.readers.numbers import is_blank, is_number

Row = tuple[int, list[str]]
"""A line's number and its cells."""

_SAMPLE_ROWS = 30
_COMMENT = re.compile(r"(#+|%+|//|```)\s*")
_TIME = re.compile(r"\d:\d\d|\d[./-]\d\d?[./-]\d")
_UNIT = re.compile(
    r"[\[(].*[\])]|.*[°µ²³].*|%.{0,3}|-|\w{1,3}/[\w^]{1,4}|[umckMh]?(s|m|g|l|L|V|A|W|Wh|N|Nm|Hz|Pa|bar)|[CFKh]|"
    r"(?i:rpm|dB|deg.{0,5}|rad|psi.?|ppm|ohms?|volts?|amps?|percent|m?secs?|seconds|min|utc|(hh|yyyy|dd)\W.*)|"
)


class Header(NamedTuple):
    names: list[str] | None
    width: int
    required: int
    """A row with fewer cells than this lacks a number."""
    first_line: int
    ends_filled: bool
    """Whether the last column always has a value. If not, an empty cell past it may hide a shifted row."""


def is_comment(cells: list[str]) -> bool:
    """Whether a line is a comment, and not a row that starts with, say, the label `#1`."""
    return bool(cells and _COMMENT.match(cells[0])) and 2 * sum(map(is_number, cells)) < max(
        1, len(cells) - 1
    )


def find_header(source: str, head: list[Row], expected: Collection[str], account: Account) -> Header:
    """Lay out a table from its first lines. `expected` are names that the user says it has."""
    rows = [(line, cells) for line, cells in head if any(cells)]
    backwards = (cells for _, cells in rows[::-1] if any(map(is_number, cells)) and not is_comment(cells))
    numeric = list(islice(backwards, 2 * _SAMPLE_ROWS))[::-1]
    if not numeric:
        raise NoTableError(f"{source} holds no rows of numbers.")
    sample = numeric[len(numeric) // 2 :]
    width = Counter(map(len, sample)).most_common(1)[0][0]
    sample = [cells for cells in sample if len(cells) == width]
    columns = [i for i in range(width) if 4 * sum(is_number(cells[i]) for cells in sample) >= len(sample)]
    if not columns:
        raise NoTableError(f"{source} holds no column of numbers.")

    def is_data(cells: list[str]) -> bool:
        found = [cells[i] for i in columns if i < len(cells)]
        numbers = sum(map(is_number, found))
        return (
            numbers > 0 and 2 * (numbers + sum(map(is_blank, found))) > len(columns) and not is_comment(cells)
        )

    def is_empty_data(cells: list[str]) -> bool:
        return len(cells) == width and all(is_blank(cells[i]) for i in columns)

    # A line such as "Rate,100" can look like data, but three in a row are, unless only padding makes them so.
    filled = sum(any(cells[i] for cells in sample) for i in range(width))
    sure = (
        all(is_data(c) and not _is_detail(c, filled) for _, c in rows[i : i + 3]) for i in range(len(rows))
    )
    first = next((i for i, is_sure in enumerate(sure) if is_sure), None)
    if first is None:
        first = next((i for i, (_, cells) in enumerate(rows) if is_data(cells)), len(rows) - 1)
    wanted = {name_key(name) for name in expected}
    # A name that stands higher up is a value here, as is the label "fault" in the column "fault".
    unseen = wanted - {name_key(cell) for _, cells in rows[:first] for cell in _uncommented(cells)}
    if _has_numbers_as_names(rows[first][1], columns, unseen) and first + 1 < len(rows):
        above, first = rows[first : first + 1], first + 1
    else:
        above = [(line, _uncommented(cells)) for line, cells in rows[:first] if not is_data(cells)]
    used = max(i + 1 for cells in sample for i, cell in enumerate(cells) if cell)
    ends_filled = all(cells[-1] for cells in sample)
    candidates = [
        (line, cells) for line, cells in above if _can_name(cells, used, filled) and not is_empty_data(cells)
    ]
    if not candidates:
        if first and not is_empty_data(rows[first - 1][1]):
            _check_not_a_header(source, rows[first - 1], used)
        account.count("Lines above the table, skipped", first, f"{source}, line {rows[0][0]}")
        return Header(None, width, columns[-1] + 1, rows[first][0], ends_filled)

    def merit(row: Row) -> tuple[int, ...]:
        line, cells = row
        keys = {name_key(cell) for cell in cells} - {""}
        is_units = all(_UNIT.fullmatch(cell) for cell in cells)
        return len(keys & wanted), not is_units, min(len(keys), filled - 1), line

    line, names = max(candidates, key=merit)
    # Under the names, a row with no number or time in it gives units. All others are data, sound or not.
    first = next(
        i
        for i, (number, cells) in enumerate(rows)
        if number > line and (i >= first or any(is_number(c) or _TIME.search(c) for c in cells))
    )
    skipped = [number for number, _ in rows[:first] if number != line]
    if skipped:
        account.count("Lines around the header, skipped", len(skipped), f"{source}, line {skipped[0]}")
    if len(names) == used - 1:
        _check_index(source, line, [cells[0] for cells in sample], used)
        names = ["", *names]
    width = max(width, len(names))
    return Header(names + [""] * (width - len(names)), width, columns[-1] + 1, rows[first][0], ends_filled)


def _uncommented(cells: list[str]) -> list[str]:
    """`# Columns: a,b` as `a,b`."""
    mark = _COMMENT.match(cells[0])
    if not mark:
        return cells
    cells = [cells[0][mark.end() :], *cells[1:]]
    if not cells[0]:
        cells = cells[1:]
    if cells and re.fullmatch(r"\w+:", cells[0]):
        return cells[1:]
    return [re.sub(r"^[\w ]+:\s*", "", cells[0]), *cells[1:]] if cells else []


def _is_detail(cells: list[str], filled: int) -> bool:
    """Whether a line is a name and its value, as in `Rate,100,,,`, above a wider table."""
    return filled > 2 and cells[0][:1].isalpha() and not any(cells[2:])


def _can_name(cells: list[str], used: int, filled: int) -> bool:
    named = sum(map(bool, cells))
    return len(cells) >= used - 1 and 2 * named >= filled and named >= min(2, filled - 1) and named > 0


def _has_numbers_as_names(cells: list[str], columns: list[int], wanted: set[str]) -> bool:
    """pandas names columns 0, 1, 2 unless told otherwise."""
    names = [cells[i] for i in columns if i < len(cells) and is_number(cells[i])]
    counted = len(names) > 2 and names == [str(i) for i in range(len(names))]
    return counted or any(name_key(cell) in wanted for cell in cells if not is_number(cell))


def _check_not_a_header(source: str, row: Row, used: int) -> None:
    line, cells = row
    if sum(map(bool, cells)) > 1 and not is_comment(cells) and not any(map(is_number, cells)):
        raise DataFileError(_mismatch(source, line, len(cells), used))


def _check_index(source: str, line: int, cells: list[str], used: int) -> None:
    """Only an index may lack a header cell, as in the files that R writes."""
    if len(set(cells)) < len(cells) or not all(cell.isdigit() for cell in cells):
        raise DataFileError(_mismatch(source, line, used - 1, used))


def _mismatch(source: str, line: int, names: int, cells: int) -> str:
    return (
        f"{source}, line {line}: the header has {names} names, but the rows have {cells} cells. "
        "Put quotes around cells that hold the separator, or start a title with #."
    )
