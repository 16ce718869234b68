"""Files of ready samples: `.npz`, and the archives' `.tsv`, `.ts` and `.arff`."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from keras_incnn.data.readers.account import Account, DataFileError, check_limit, listing, quote
from keras_incnn.data.readers.cells import Series, Table, as_text, is_numeric
from keras_incnn.data.readers.labels import read_answers
from keras_incnn.data.readers.names import Names
from keras_incnn.data.readers.numbers import parse_numbers
from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.tables import check_unpacked, suffix_of, text_blocks
from keras_incnn.data.readers.variables import Variables
from keras_incnn.data.validation import as_names

_ARRAYS, _AXES = ("X", "y", "groups", "variable_names"), "The axes must be (samples, time, variables)."
_ARFF_CELL = re.compile(r"""\s*(?:'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|([^,]*?))\s*,""")


class Samples(NamedTuple):
    X: Any  # An array, or a list of `(time, variables)` arrays.
    y: Any = None
    groups: np.ndarray | None = None
    variable_names: Any = None
    is_numeric: bool = False


def load_npz(path: Path, account: Account) -> Samples:
    check_unpacked(path, "values", 8)
    try:
        with np.load(path, allow_pickle=False) as file:
            known = (names := Names(str(path), file.files)).claim(_ARRAYS)
            arrays = {name: file[file.files[i]] for i, name in known.items()}
    except (zipfile.BadZipFile, ValueError, EOFError, TypeError) as error:
        hint = " Save text with np.array(labels, dtype=str)." * ("allow_pickle=False" in str(error))
        raise DataFileError(f"{path} cannot be read as .npz: {error}{hint}") from error
    if (X := arrays.pop("X", None)) is None:
        raise DataFileError(f"{path} has no array 'X'. Its arrays are {listing([*map(quote, names.names)])}.")
    if X.ndim not in (2, 3) or X.dtype.kind not in "biuf" or not X.size:
        raise DataFileError(f"{path}: X must be numbers, but is {X.dtype} of shape {X.shape}. {_AXES}")
    for name, array in arrays.items():
        if array.size != np.atleast_3d(X).shape[2 * (name == "variable_names")]:
            raise DataFileError(f"{path}: X has the shape {X.shape}, but {name} {array.shape}. {_AXES}")
        arrays[name] = (array.astype(str) if array.dtype.kind == "S" else array).ravel()
    for name in (name for i, name in enumerate(names.names) if i not in known):
        account.note(f"Array {quote(name)} left out: only {listing(_ARRAYS)} are read")
    return Samples(np.atleast_3d(X), **arrays)


def load_ucr(table: Table, roles: Roles, account: Account) -> Samples | None:
    """A table without a header, if it can be one variable's series, each after its label."""
    (first, *steps), is_named = table.columns, table.has_header or roles.required(roles.answer)
    is_univariate = len(roles.columns("variables")) < 2 <= len(steps)
    if is_named or not is_univariate or (parse_numbers(first).values % 1 > 0).any():
        return None
    account.note("Read in the UCR layout, because there is no header: a series a row, label first")
    numbers = [parse_numbers(cells) for cells in steps]
    for name, cells, each in zip(table.names[1:], steps, numbers, strict=True):
        each.check(Series(name, cells, table.place), account)
    return Samples(np.stack([each.values for each in numbers], 1)[..., None], as_text(first))


def load_archive(path: Path, account: Account) -> Samples:
    """A `.ts` file as aeon defines it, or an `.arff` file as Weka does."""
    size, blocks = text_blocks(path, account)
    check_limit(str(path), size // 4, "values")
    lines = (line for line in map(str.strip, b"".join(blocks).decode().splitlines()) if line[:1] not in "#%")
    header = "\n".join(iter(lambda: next(lines, "@data").lower(), "@data"))
    has_numbers = re.search(r"@targetlabel\s+true|\s(numeric|real|integer)$", header) is not None
    has_y, X, y = has_numbers or not re.search(r"@classlabel\s+false|@end.*$", header), [], []
    for case in lines:
        if suffix_of(path) == ".ts":
            case, stamps = re.subn(r"\([^()]*,([^(),]*)\)", r"\1", case)
            account.count("Timestamps, left out as if evenly spaced", stamps)
            rows = case.split(":")
            y.append(rows.pop().strip() if has_y else "?")
        else:
            case, weights = re.subn(r",\s*\{[^{}]*\}$", "", case)
            account.count("Instance weights, left out", weights)
            cells = ["".join(groups) for groups in _ARFF_CELL.findall(case + ",")]
            y.append(re.sub(r"\\(.)", r"\1", cells.pop()) if has_y else "?")
            rows = "".join(cells[-1:]).split("\\n") if "@end" in header else [",".join(cells)]
        try:
            X.append(np.array([row.replace("?", "nan").split(",") for row in rows], float, ndmin=2).T)
            X[-1] = X[-1].reshape(len(X[-1]), X[0].shape[1])
        except ValueError as error:
            rule = "series of numbers, of one length and as many as in the first"
            raise DataFileError(f"{path}: sample {len(y)} must hold {rule} ({error}).") from error
    if not X:
        raise DataFileError(f"{path} holds no samples after a line '@data'.")
    return Samples(X, as_text(pa.array([None if c == "?" else c for c in y])), None, None, has_numbers)


def read_samples(path: Path, samples: Samples, roles: Roles, account: Account) -> Recordings:
    """Each sample as a recording, numbered from 0. Rows of NaN at its end are padding, except in `.ts`."""
    for role in filter(roles.required, ("label", "time", "recording", "tag", "every")):
        raise DataFileError(f"{path} holds ready samples, not a table: leave out {account.option(role)}.")
    X, y, groups, given, has_numbers = samples
    rows = np.concatenate(X) if isinstance(X, list) else X.reshape(-1, X.shape[2])
    check_limit(str(path), rows.shape[1], "variables", _AXES)
    sample = np.repeat(np.arange(len(X)), sizes := [*map(len, X)])
    starts, step = np.cumsum([0, *sizes]), np.arange(len(rows)) - np.cumsum([0, *sizes])[sample]
    if suffix_of(path) != ".ts" and np.isnan(rows[starts[1:] - 1]).all(axis=1).any():
        kept = step <= np.maximum.reduceat(step * ~np.isnan(rows).all(axis=1), starts[:-1])[sample]
        account.count("Empty steps at the ends of series, cut off", (~kept).sum())
        rows, sample, step = rows[kept], sample[kept], step[kept]

    def series(name: str, cells: Any) -> Series:
        return Series(name, cells, lambda i: f"{path}, sample {sample[i]}, step {step[i]}", ..., sample, step)

    names = Names(str(path), as_names(given, rows.shape[1]))
    ignored = [*map(names.find, roles.required("ignore")), *names.claim(roles.ignore)]
    free = [i for i in range(rows.shape[1]) if i not in ignored]
    if given is None and roles.for_model and len(free) > len(roles.columns("variables")):
        names = Names(str(path), [""] * rows.shape[1])  # A model does not pick from variables without names.
    chosen, target = roles.choose(names, free, given is not None, account), "y" * has_numbers or roles.target
    roles = replace(roles, variables=roles.variables or [*chosen.values()], target=target)
    found = (series(name, pa.array(rows[:, i].astype(float))) for i, name in chosen.items())
    values, fields = Variables(found, names, len(rows), roles, account).values, {}
    if y is not None:
        cells = y if isinstance(y, pa.Array) else pa.array(y)
        y = series("y", (cells if is_numeric(cells.type) else as_text(cells)).take(sample))
        fields = read_answers(str(path), y, roles, suffix_of(path) == ".tsv", account)
    starts, groups = np.flatnonzero(step == 0), np.arange(len(X)) if groups is None else groups
    known = np.stack([*values.values()], 1), tuple(values), groups, np.r_[starts, len(rows)], starts
    return Recordings(str(path), *known, account, are_samples=True, **fields)
