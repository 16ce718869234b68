"""Gives each column of a table its role, and reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keras_incnn.data.readers.account import (
    MAX_CLASSES,
    MAX_VARIABLES,
    Account,
    DataFileError,
    check_limit,
    quote,
)
from keras_incnn.data.readers.batches import Batch, Table
from keras_incnn.data.readers.labels import Categories
from keras_incnn.data.readers.names import Names, is_identifier_name, is_time_name, name_key
from keras_incnn.data.readers.numbers import decimal_mark, is_text, parse_numbers
from keras_incnn.data.readers.times import TimeColumn, time_kind

_SAMPLE_ROWS = 2_000
# Below this share of numbers, a column is words with the odd number, not numbers with the odd mistake.
_NUMERIC_SHARE = 0.1


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns. A role in `optional` may be absent from a file."""

    label: str | None = None
    time: str | None = None
    recording: str | None = None
    ignore: Sequence[str] = ()
    variables: Sequence[str] | None = None
    optional: Sequence[str] = ()

    def names(self) -> list[str]:
        given = [self.label, self.time, self.recording, *self.ignore, *(self.variables or ())]
        return [name for name in given if name]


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

    def add(self, lines: np.ndarray, cells: pa.Array) -> None:
        values, text = parse_numbers(cells, self.mark)
        text = np.union1d(text, np.flatnonzero(np.abs(values) > np.finfo(np.float32).max))
        if len(text) and self.first_text is None:
            self.first_text = lines[text[0]], str(cells[text[0]])
        self.parts.append(values)


def read_columns(table: Table, roles: Roles, classes: Categories, account: Account) -> Columns:
    """Read the columns that have a role, and account for the others."""
    head = next(table.batches)
    sample = [column[:_SAMPLE_ROWS] for column in head.columns]
    names = Names(table.source, table.names or [f"x{i + 1}" for i in range(len(sample))])
    label, recording, times, variables = _assign(table, names, sample, roles, account)
    marks = _decimal_marks(table, names, Batch(head.lines, sample), [*variables, *times])
    numbers = {i: _NumberColumn(name, marks[i]) for i, name in variables.items()}
    clocks = {i: TimeColumn(table, names.names[i], sample[i], marks[i]) for i in times}
    units = Categories()
    line_parts, label_parts, recording_parts = [], [], []
    for lines, cells in chain([head], table.batches):
        line_parts.append(lines.astype(np.int32))
        for i, number in numbers.items():
            number.add(lines, cells[i])
        for i, clock in clocks.items():
            clock.add(lines, cells[i])
        if recording is not None:
            recording_parts.append(units.encode(cells[recording]))
        if label is not None:
            label_parts.append(classes.encode(cells[label]))
            advice = f"Is {quote(names.names[label])} a measurement, not a label?"
            check_limit(table.source, len(classes), MAX_CLASSES, "classes", advice)

    columns = Columns(names, np.concatenate(line_parts), {})
    for number in numbers.values():
        if (values := _finish(table, number, roles.variables is not None, account)) is not None:
            columns.variables[number.name] = values
    if label is not None:
        columns.labels = np.concatenate(label_parts)
    if recording is not None:
        columns.recording_names, columns.recordings = units.sort(
            np.concatenate(recording_parts), numbers=True
        )
    if clocks:
        columns.times = np.sum([clock.values(columns.lines, account) for clock in clocks.values()], axis=0)
        columns.time_name = clocks[times[0]].name
        columns.is_dated = any(clock.kind == "date" for clock in clocks.values())
        if recording is None and len(times) == 1:
            columns.tie_breaker = _tie_breaker(names, head, times[0])
    return columns


def _assign(
    table: Table, names: Names, sample: list[pa.Array], roles: Roles, account: Account
) -> tuple[int | None, int | None, list[int], dict[int, str]]:
    """The positions of the label, the recording, the time, and the variables with their names."""
    ignored = {i for name in roles.ignore for i in names.matches(name)}

    def find(role: str) -> int | None:
        name = getattr(roles, role)
        if name is not None and role in roles.optional and not set(names.matches(name)) - ignored:
            account.note(f"There is no {role} column {quote(name)}, as there was in training")
            return None
        return None if name is None else names.find(name)

    label, time, recording = find("label"), find("time"), find("recording")
    given = [i for i in (label, time, recording) if i is not None]
    variables: dict[int, str] = {}
    if roles.variables is not None and table.names is None and not all(map(names.matches, roles.variables)):
        rest = [i for i in range(len(sample)) if i not in given and i not in ignored]
        if len(rest) == len(roles.variables):
            variables = dict(zip(rest, roles.variables, strict=True))
            account.note("There are no column names, so variables were matched by position")
    if roles.variables is not None and not variables:
        variables = dict(zip(names.find_all(roles.variables), roles.variables, strict=True))
    taken = [*given, *variables, *ignored]
    if twice := [i for i in given + list(variables) if taken.count(i) > 1]:
        raise DataFileError(f"{table.source}: column {quote(names.names[twice[0]])} was given two roles.")

    free = [i for i in range(len(sample)) if i not in taken]
    if recording is None:
        recording = next((i for i in free if name_key(names.names[i]) in ("recording", "recording id")), None)
    kinds = {i: time_kind(sample[i]) for i in free}
    timelike = [i for i in free if kinds[i] and (kinds[i] != "number" or is_time_name(names.names[i]))]
    times = _time_columns(time, [i for i in timelike if is_time_name(names.names[i])] or timelike, sample)
    for role, found in (("Labels", [label]), ("Recordings", [recording]), ("Time", times)):
        if shown := [quote(names.names[i]) for i in found if i is not None]:
            account.note(f"{role}: column {' with '.join(shown)}")

    for i, name in enumerate(names.names):
        if i in ignored:
            reason = "as asked"
        elif i not in free or i in times or i == recording:
            continue
        elif roles.variables is not None:
            reason = "not among the variables asked for"
        elif i in timelike or is_time_name(name):
            reason = "a time"
        elif is_text(sample[i]) and not name and not pc.any(pc.not_equal(sample[i], "")).as_py():
            continue
        elif is_identifier_name(name):
            reason = "an index or identifier"
        elif _is_words(sample[i]):
            reason = "text"
        else:
            variables[names.find(name)] = name
            continue
        account.note(f"Column {quote(name) if name else f'{i + 1} (no name)'} left out: {reason}")
    check_limit(table.source, len(variables), MAX_VARIABLES, "variables", "A row must be one step in time.")
    return label, recording, times, variables


def _time_columns(given: int | None, candidates: list[int], sample: list[pa.Array]) -> list[int]:
    """The column of times, or a date and a time of day that add up to it."""
    candidates = candidates if given is None else [given, *candidates]
    kinds = [time_kind(sample[i]) for i in candidates]
    if kinds[:2] in (["date", "clock"], ["clock", "date"]):
        date = sample[candidates[kinds.index("date")]]
        if ":" not in str(date[0]).replace("00:00:00", ""):
            return candidates[:2]
    return (
        candidates[:1]
        if given is not None
        else sorted(candidates, key=lambda i: -len(sample[i].unique()))[:1]
    )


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


def _tie_breaker(names: Names, head: Batch, time: int) -> str | None:
    """A column with few values, such as a machine's name, that is different in rows of the same time."""
    times = np.asarray(head.columns[time].dictionary_encode(null_encoding="encode").indices, np.int64)
    most = np.bincount(times).max()
    if times.max() + 1 > 0.9 * len(times):
        return None
    for name, cells in zip(names.names, head.columns, strict=True):
        codes = np.asarray(cells.dictionary_encode(null_encoding="encode").indices)
        if codes.max() < 2 * most and len(np.unique(times * 2 * most + codes)) > 0.99 * len(times):
            return name
    return None
