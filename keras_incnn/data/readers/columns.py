"""Reads the columns of a table that have a role."""

from dataclasses import dataclass, field
from functools import reduce
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keras_incnn.data.readers.account import (
    MAX_CLASSES,
    Account,
    DataFileError,
    check_limit,
    quote,
)
from keras_incnn.data.readers.batches import Batch, Table
from keras_incnn.data.readers.labels import Categories
from keras_incnn.data.readers.names import Names, may_name_time
from keras_incnn.data.readers.numbers import decimal_mark, is_text, parse_numbers
from keras_incnn.data.readers.roles import Roles, assign
from keras_incnn.data.readers.times import TimeColumn

_SAMPLE_ROWS = 2_000
_EXACT_IN_FLOAT32 = 2**24
# Below this share of numbers, a column is words with the odd number, not numbers with the odd mistake.
_NUMERIC_SHARE = 0.1


@dataclass
class Columns:
    """One table's columns, in the order of its rows."""

    names: Names
    lines: np.ndarray
    variables: dict[str, np.ndarray]
    labels: np.ndarray | None = None
    recordings: np.ndarray | None = None
    recording_names: np.ndarray | None = None
    times: np.ndarray | None = None
    zones: np.ndarray | None = None
    time_name: str = ""
    is_dated: bool = False
    tie_breaker: str | None = None
    """A column that tells apart the rows which share a time."""


@dataclass
class _NumberColumn:
    name: str
    mark: str
    parts: list[np.ndarray] = field(default_factory=list)
    first_text: tuple[int, str] | None = None
    has_marks: bool = False

    def first_commas(self, cells: pa.Array) -> pa.Array | None:
        """Which cells have a comma, if the column had only whole numbers before."""
        if self.has_marks or not is_text(cells):
            return None
        commas = pc.match_substring(cells, ",")
        self.has_marks = bool(commas.true_count or pc.match_substring(cells, ".").true_count)
        return commas if commas.true_count else None

    def add(self, lines: np.ndarray, cells: pa.Array) -> None:
        values, text = parse_numbers(cells, self.mark)
        size = np.abs(values)
        if (size > _EXACT_IN_FLOAT32).any() or may_name_time(self.name):
            text = np.r_[text, np.flatnonzero(size > np.finfo(np.float32).max)]
        else:
            values = values.astype(np.float32)  # Only a counter or a clock needs more.
        if len(text) and self.first_text is None:
            self.first_text = lines[text.min()], str(cells[text.min()])
        self.parts.append(values)


def read_columns(table: Table, roles: Roles, classes: Categories, account: Account) -> Columns:
    """Read the columns that have a role, and account for the others."""
    head = next(table.batches)
    sample = [column[:_SAMPLE_ROWS] for column in head.columns]
    names = Names(table.source, table.names or [f"x{i + 1}" for i in range(len(sample))])
    label, recording, times, variables = assign(names, table.names is not None, sample, roles, account)
    for i in [i for i in variables if roles.variables is None and _is_words(sample[i])]:
        account.note(f"Column {quote(variables.pop(i))} left out: text")
    marks = _decimal_marks(table, names, Batch(head.lines, sample), [*variables, *times])
    numbers = {i: _NumberColumn(name, marks[i]) for i, name in variables.items()}
    for i, number in numbers.items():
        number.first_commas(sample[i])
    clocks = {i: TimeColumn(table, names.names[i], sample[i], marks[i]) for i in times}
    units = Categories()
    line_parts, label_parts, recording_parts = [], [], []
    for lines, cells in chain([head], table.batches):
        line_parts.append(lines.astype(np.int32))
        for i, number in numbers.items():
            # A machine that starts at rest logs only whole numbers at first.
            if (commas := number.first_commas(cells[i])) is not None:
                marked = Batch(lines[np.asarray(commas)], [c.filter(commas)[:_SAMPLE_ROWS] for c in cells])
                number.mark = _decimal_marks(table, names, marked, list(marks))[i]
            number.add(lines, cells[i])
        for i, clock in clocks.items():
            clock.add(lines, cells[i])
        if recording:
            recording_parts.append(units.encode(_joined([cells[i] for i in recording])))
        for i in label:
            label_parts.append(classes.encode(cells[i]))
            advice = f"Is {quote(names.names[i])} a measurement, not a label?"
            if roles.target is None:
                check_limit(table.source, len(classes), MAX_CLASSES, "classes", advice)

    columns = Columns(names, np.concatenate(line_parts), {})
    for number in numbers.values():
        if (values := _finish(table, number, number.name in roles.columns("variables"), account)) is not None:
            columns.variables[number.name] = values
    if label:
        columns.labels = np.concatenate(label_parts)
    if recording:
        columns.recording_names, columns.recordings = units.sort(
            np.concatenate(recording_parts), numbers=True
        )
    if clocks:
        columns.times = reduce(np.add, [clock.values(columns.lines, account) for clock in clocks.values()])
        columns.zones = next((np.concatenate(clock.zones) for clock in clocks.values() if clock.zones), None)
        columns.time_name = clocks[times[0]].name
        columns.is_dated = any(clock.kind == "date" for clock in clocks.values())
        if not recording and len(times) == 1:
            columns.tie_breaker = _tie_breaker(names, head, times[0], label)
    return columns


def _joined(columns: list[pa.Array]) -> pa.Array:
    """Such as a subject and a trial, as one name."""
    if len(columns) == 1:
        return columns[0]
    return pc.binary_join_element_wise(*(cells.cast(pa.string()) for cells in columns), " / ")


def _is_words(cells: pa.Array) -> bool:
    """Whether a long sample has text and no number, so that the rest need not be parsed."""
    if not is_text(cells):
        return not (pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type) or cells.null_count)
    if len(cells) < _SAMPLE_ROWS:
        return False
    values, text = parse_numbers(cells, "," if decimal_mark(cells) == "," else ".")
    return len(text) > 0 and bool(np.isnan(values).all())


def _decimal_marks(table: Table, names: Names, head: Batch, wanted: list[int]) -> dict[int, str]:
    """Each column's decimal mark. One that could have either follows the other columns."""
    if not any(
        is_text(head.columns[i]) and pc.match_substring(head.columns[i], ",").true_count for i in wanted
    ):
        return dict.fromkeys(wanted, ".")
    marks = {i: decimal_mark(head.columns[i]) for i in wanted}
    shown = set(marks.values()) - {None, "?"}
    unsure = [i for i in wanted if marks[i] == "?"]
    if unsure and not shown and table.separator == ";":
        shown = {","}
    if unsure and len(shown) != 1:
        row = pc.index(pc.match_substring(head.columns[unsure[0]], ","), True).as_py()
        raise DataFileError(
            f"{table.place(head.lines[row])}: the comma in {quote(head.columns[unsure[0]][row])}, column "
            f"{quote(names.names[unsure[0]])}, may mark decimals or thousands. Write it as 1.234 or 1234."
        )
    usual = "," if shown == {","} else "."
    return {i: mark if mark in (".", ",") else usual for i, mark in marks.items()}


def _finish(table: Table, column: _NumberColumn, required: bool, account: Account) -> np.ndarray | None:
    values = np.concatenate(column.parts)
    column.parts.clear()
    share = 1 - np.isnan(values).mean()
    if share < _NUMERIC_SHARE and not required:
        reason = "text" if column.first_text else "empty" if share == 0 else "nearly empty"
        account.note(f"Column {quote(column.name)} left out: {reason}")
        return None
    if column.first_text:
        line, cell = column.first_text
        raise DataFileError(
            f"{table.place(line)}: {quote(cell)} in column {quote(column.name)} is not a finite number. "
            "Correct it or leave the cell empty"
            + ("." if required else ", or drop the column with --ignore.")
        )
    return values


def _tie_breaker(names: Names, head: Batch, time: int, label: list[int]) -> str | None:
    """A column with few values, such as a machine's name, that is different in rows of the same time."""
    times = np.asarray(head.columns[time].dictionary_encode(null_encoding="encode").indices, np.int64)
    if times.max() + 1 > 0.9 * len(times):
        return None
    most = np.bincount(times).max()
    for i in [i for i in range(len(head.columns)) if i not in label]:
        codes = np.asarray(head.columns[i].dictionary_encode(null_encoding="encode").indices)
        is_few = codes.max() < min(2 * most, len(times) / 2)
        if is_few and len(np.unique(times * 2 * most + codes)) > 0.99 * len(times):
            return names.names[i]
    return None
