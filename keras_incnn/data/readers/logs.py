"""Logs: one long table, or a folder of them."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keras_incnn.data.readers.account import (
    MAX_BYTES,
    MAX_CLASSES,
    MAX_VALUES,
    Account,
    DataFileError,
    NoTableError,
    check_limit,
    quote,
)
from keras_incnn.data.readers.batches import Table
from keras_incnn.data.readers.columns import read_columns
from keras_incnn.data.readers.labels import NO_LABEL, Categories
from keras_incnn.data.readers.missing import fill_missing
from keras_incnn.data.readers.names import Names, name_key
from keras_incnn.data.readers.ordering import Ordered, put_in_order
from keras_incnn.data.readers.recordings import Recordings, split_at
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.tables import TABLE_SUFFIXES, open_table


class _Log(NamedTuple):
    name: str
    table: Table
    ordered: Ordered


def read_long_table(table: Table, name: str, roles: Roles, account: Account, *, is_text: bool) -> Recordings:
    """One table. Without a recording column it is one recording, called `name`."""
    classes = Categories()
    log = _Log(name, table, put_in_order(table, read_columns(table, roles, classes, account), account))
    if log.ordered.columns.recordings is None:
        account.note("Taken as one recording. If a column tells several apart, name it with --recording")
    return _join(table.source, [log], classes, is_text, roles, account)


def read_folder(folder: Path, roles: Roles, account: Account) -> Recordings:
    """A file a recording. Its class is its subfolder, unless it has a label column."""
    paths = _table_files(folder, roles, account)
    check_limit(str(folder), sum(path.stat().st_size for path in paths), MAX_BYTES, "bytes")
    classes, logs, values = Categories(), [], 0
    for path in paths:
        relative = path.relative_to(folder)
        try:
            with open_table(path, roles.names(), account) as table:
                ordered = put_in_order(table, read_columns(table, roles, classes, account), account)
        except NoTableError:
            account.count("Files without rows of numbers, left out", 1, str(path))
            continue
        columns = ordered.columns
        if columns.labels is None and len(relative.parts) > 1:
            columns.labels = np.full(len(columns.lines), classes.code(relative.parts[0]), np.int32)
            what = "Files in deeper folders, whose class is the folder at the top"
            account.count(what, len(relative.parts) > 2, str(path))
        values += len(columns.lines) * len(columns.variables)
        check_limit(str(folder), values, MAX_VALUES, "values")
        if roles.target is None:
            check_limit(str(folder), len(classes), MAX_CLASSES, "classes", "Each subfolder is one.")
        logs.append(_Log(relative.as_posix(), table, ordered))
    if not logs:
        raise DataFileError(
            f"{folder} holds no tables ({' '.join(TABLE_SUFFIXES)}). Name a .npz, .ts or .arff file itself."
        )
    return _join(str(folder), logs, classes, roles.label is not None, roles, account)


def _table_files(folder: Path, roles: Roles, account: Account) -> list[Path]:
    files = []
    for root, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        # Hidden entries, and those that macOS and Excel leave behind, are not the user's data.
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files += [Path(root, name) for name in names if not name.startswith((".", "~$"))]
    files.sort(
        key=lambda path: [
            part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))
        ]
    )
    is_table = {path: path.suffix.lower() in TABLE_SUFFIXES and path.is_file() for path in files}
    by_subfolder = roles.label is None and any(is_table[path] and path.parent != folder for path in files)
    tables = []
    for path in files:
        if not is_table[path]:
            account.count("Files that are not tables, left out", 1, str(path))
        elif by_subfolder and path.parent == folder:
            account.count("Files outside the class folders, left out", 1, str(path))
        else:
            tables.append(path)
    return tables


def _refuse(error: OSError) -> None:
    """`os.walk` would pass over a folder that it cannot read, and so lose a class in silence."""
    raise error


def _join(
    source: str, logs: Sequence[_Log], classes: Categories, numbers: bool, roles: Roles, account: Account
) -> Recordings:
    tables = [log.ordered.columns for log in logs]
    for name in roles.ignore:
        if "ignore" not in roles.optional and not any(table.names.matches(name) for table in tables):
            raise DataFileError(tables[0].names.missing(name))
    variables = list(roles.variables or _shared_variables(logs, account))
    for log in logs:
        _check_order(log, variables)
    starts = np.cumsum([0, *(len(table.lines) for table in tables)])
    rows = np.empty((starts[-1], len(variables)), np.float32)
    for table, start, stop in zip(tables, starts, starts[1:], strict=False):
        found = Names(table.names.source, list(table.variables))
        for i, position in enumerate(found.find_all(variables)):
            rows[start:stop, i] = table.variables.pop(found.names[position])

    def place(row: int) -> str:
        i = int(np.searchsorted(starts, row, side="right")) - 1
        return logs[i].table.place(tables[i].lines[row - starts[i]])

    begins = np.concatenate([log.ordered.begins for log in logs])
    breaks = begins | np.concatenate([log.ordered.gaps for log in logs])
    lost = fill_missing(rows, breaks, variables, place, account)
    values = labels = times = zones = targets = None
    if len(classes):
        parts = [np.full(len(t.lines), NO_LABEL) if t.labels is None else t.labels for t in tables]
        values, labels = classes.sort(np.concatenate(parts), numbers)
        _remark_on_labels(values, labels, place, account)
    elif roles.label is not None and "label" not in roles.optional:
        raise DataFileError(f"{source}: the label column {quote(roles.label)} is empty.")
    if roles.target is not None and values is not None:
        values, labels, targets = None, None, np.r_[values.astype(float), np.nan][labels]
    if all(table.times is not None for table in tables):
        times = np.concatenate([table.times for table in tables])
        if all(table.is_dated for table in tables):
            times *= 1e6
            times = np.rint(times, out=times).astype("datetime64[us]")
            if all(table.zones is not None for table in tables):
                zones = np.concatenate([table.zones for table in tables])
    return Recordings(
        source=source,
        rows=rows,
        variable_names=tuple(variables),
        names=np.array([name for log in logs for name in _recording_names(log, len(logs) > 1)], object),
        offsets=np.r_[np.flatnonzero(begins), len(rows)],
        **split_at(breaks, lost),
        classes=values,
        labels=labels,
        targets=targets,
        times=times,
        zones=zones,
        notes=account.lines(),
    )


def _shared_variables(logs: Sequence[_Log], account: Account) -> list[str]:
    """The first file's columns of numbers, less those that count rows or time. All files must have them."""
    first = logs[0].ordered
    # One file may be too short to tell, or rise steadily by chance.
    votes = Counter(name_key(name) for log in logs for name in log.ordered.counters)
    holders = Counter(name_key(name) for log in logs for name in log.ordered.columns.variables)
    counters = {key for key in votes if votes[key] > 0.8 * holders[key]}
    variables = [name for name in first.columns.variables if name_key(name) not in counters]
    keys = {name_key(name) for name in variables}
    noted: set[str] = set()
    for log in logs:
        own = {name_key(name): name for name in log.ordered.columns.variables}
        for key in [key for key in own if key in counters - noted]:
            reason = "it runs like a counter or a clock (--variables can keep it)"
            account.note(f"Column {quote(own[key])} is no variable: {reason}")
            noted.add(key)
        extra = [(name, log, logs[0]) for key, name in own.items() if key not in keys | counters]
        absent = [(name, logs[0], log) for name in variables if name_key(name) not in own]
        for name, has, lacks in absent + extra:
            raise DataFileError(
                f"{lacks.table.source} has no column of numbers called {quote(name)}, "
                f"which {has.table.source} has. Correct the file, or drop the column with --ignore."
            )
    if not variables:
        raise DataFileError(f"{logs[0].table.source} has no variables. {'. '.join(account.lines())}.")
    return variables


def _check_order(log: _Log, variables: list[str]) -> None:
    """Refuse rows that a counter shows to be out of order."""
    for name, line in log.ordered.disordered.items():
        if name_key(name) not in map(name_key, variables):
            raise DataFileError(
                f"{log.table.place(line)}: column {quote(name)} counts rows or time, but goes back here. "
                f"To sort by it, pass --time {quote(name)}. To keep the file's order, --ignore it."
            )


def _recording_names(log: _Log, in_folder: bool) -> list[object]:
    columns = log.ordered.columns
    if columns.recordings is None or columns.recording_names is None:
        return [log.name]
    names = columns.recording_names[columns.recordings[log.ordered.begins]].tolist()
    return [f"{log.name}: {name}" for name in names] if in_folder else names


def _remark_on_labels(
    values: np.ndarray, labels: np.ndarray, place: Callable[[int], str], account: Account
) -> None:
    if (unlabelled := labels == NO_LABEL).any():
        account.count("Rows without a label", unlabelled.sum(), place(int(unlabelled.argmax())))
    spellings: dict[str, int] = {}
    for code, value in enumerate(values):
        if isinstance(value, str) and (other := spellings.setdefault(name_key(value), code)) != code:
            lines = " and ".join(place(int((labels == c).argmax())) for c in (other, code))
            account.note(
                f"Labels {quote(values[other])} and {quote(value)} look alike, but are two classes ({lines})"
            )
