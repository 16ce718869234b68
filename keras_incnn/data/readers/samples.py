"""Files of ready samples: `.npz`, and the archives' `.tsv`, `.ts` and `.arff`."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from keras_incnn.data.readers.account import (
    MAX_CLASSES,
    MAX_VALUES,
    MAX_VARIABLES,
    Account,
    DataFileError,
    check_limit,
    listing,
    quote,
)
from keras_incnn.data.readers.batches import Table
from keras_incnn.data.readers.labels import NO_LABEL, as_labels
from keras_incnn.data.readers.missing import fill_missing
from keras_incnn.data.readers.names import Names
from keras_incnn.data.readers.numbers import parse_numbers
from keras_incnn.data.readers.recordings import Recordings, split_at
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.validation import as_names


class Samples(NamedTuple):
    series: Any
    """An array, or a list of `(time, variables)` arrays."""
    y: np.ndarray | None
    groups: np.ndarray | None = None
    names: Sequence[str] | None = None


def load_npz(path: Path, account: Account) -> Samples:
    """The array `X`, and `y`, `groups` and `variable_names` if they are there."""
    known = ("X", "y", "groups", "variable_names")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_limit(str(path), size, 8 * MAX_VALUES, "bytes once unpacked")
        with np.load(path, allow_pickle=False) as file:
            keys = Names(str(path), file.files)
            X, y, groups, names = (file[file.files[keys.find(k)]] if keys.matches(k) else None for k in known)
    except DataFileError:
        raise
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        hint = " Save text with np.array(labels, dtype=str)." if "allow_pickle" in str(error) else ""
        raise DataFileError(f"{path} cannot be read as .npz: {error}.{hint}") from error
    if X is None:
        raise DataFileError(
            f"{path} has no array 'X'. Its arrays are {listing([quote(k) for k in keys.names])}."
        )
    if X.ndim not in (2, 3) or X.dtype.kind not in "biuf" or not X.size:
        raise DataFileError(
            f"{path}: X must be numbers of shape (samples, time, variables), "
            f"but is {X.dtype} of shape {X.shape}."
        )
    for name, array in (("y", y), ("groups", groups)):
        if array is not None and array.shape not in ((len(X),), (len(X), 1)):
            raise DataFileError(f"{path}: X has {len(X)} samples, but {name} has the shape {array.shape}.")
    for key in keys.names:
        if key.lower() not in map(str.lower, known):
            account.note(f"Array {quote(key)} left out: only {listing(known)} are read")
    y, groups, names = (
        a if a is None else (a.astype(str) if a.dtype.kind == "S" else a).ravel() for a in (y, groups, names)
    )
    return Samples(np.atleast_3d(X), y, groups, None if names is None else names.tolist())


def load_ucr(table: Table, account: Account) -> Samples:
    """A series a row, after its label."""
    account.note("Read in the UCR layout, because there is no header: a series a row, label first")
    labels, parts = [], []
    for lines, (first, *steps) in table.batches:
        labels += first.to_pylist()
        values, text = parse_numbers(pa.concat_arrays(steps))
        if len(text):
            step, row = divmod(text[0], len(lines))
            raise DataFileError(f"{table.place(lines[row])}: {quote(steps[step][row])} is not a number.")
        parts.append(values.reshape(len(steps), -1).T.astype(np.float32))
    return Samples(np.concatenate(parts)[:, :, None], as_labels(labels))


def load_archive(path: Path, account: Account) -> Samples:
    """A `.ts` or `.arff` file, through aeon."""
    check_limit(str(path), path.stat().st_size, 4 * MAX_VALUES, "bytes")
    try:
        from aeon.datasets import load_from_arff_file, load_from_ts_file
    except ImportError as error:
        raise DataFileError(
            f"Reading {path} needs aeon. Install this package with its extra `archive`."
        ) from error
    try:
        lines = [
            line for line in map(str.strip, path.read_text("utf-8-sig").split("\n")) if line[:1] not in "#%"
        ]
        start = [line.lower() for line in lines].index("@data") + 1
    except UnicodeDecodeError as error:
        raise DataFileError(f"{path} is not UTF-8 text.") from error
    except ValueError as error:
        raise DataFileError(f"{path} has no line '@data'.") from error
    header, cases = "\n".join(lines[:start]).lower(), lines[start:]
    if re.search(r"@targetlabel\s+true", header):
        raise DataFileError(f"{path} has a number to predict (@targetLabel), not classes.")
    if not cases:
        raise DataFileError(f"{path} holds no samples.")

    # aeon would lower-case the labels, and drop the signs of values that have a timestamp.
    is_ts, y = path.suffix.lower() == ".ts", None
    separator = ":" if is_ts else ","
    if not re.search(r"@classlabel\s+false", header):
        pairs = [re.fullmatch(rf"(.*){separator}\s*('[^']*'|[^{separator}']*)", case) for case in cases]
        if None in pairs:
            raise DataFileError(f"{path}: sample {pairs.index(None) + 1} has no label.")
        cases = [f"{pair[1]}{separator}0" for pair in pairs if pair]
        y = np.array([pair[2].strip("'\" ") for pair in pairs if pair])
    if re.search(r"@timestamps\s+true", header):
        account.note("Timestamps left out: the values are taken as evenly spaced")
        header = re.sub(r"@timestamps\s+true", "", header)
        cases = [re.sub(r"\([^()]*,([^(),]*)\)", r"\1", case) for case in cases]
    with TemporaryDirectory() as folder:
        plain = Path(folder, path.name)
        plain.write_text("\n".join([header, *cases]), "utf-8")
        try:
            series, _ = (load_from_ts_file if is_ts else load_from_arff_file)(str(plain))
        except (OSError, ValueError, IndexError) as error:
            raise DataFileError(f"{path} cannot be read as {path.suffix}: {error}") from error
    return Samples([case.T for case in series], y)


def samples_to_recordings(source: str, samples: Samples, roles: Roles, account: Account) -> Recordings:
    """Each sample as a recording, numbered from 0. Rows of NaN at its end are padding."""
    for role in ("label", "time", "recording"):
        if roles.columns(role) and role not in roles.optional:
            raise DataFileError(f"{source} holds ready samples, not a table: it has no {role} column.")
    series, y = samples.series, samples.y
    width = series[0].shape[1]
    check_limit(source, width, MAX_VARIABLES, "variables", "The axes must be (samples, time, variables).")
    positions, variables = _choose(source, samples, width, roles, account)
    lengths = np.array([len(case) for case in series])
    with np.errstate(over="ignore"):
        rows = (
            np.concatenate(series, dtype=np.float32)
            if isinstance(series, list)
            else series.reshape(-1, width)
        )
        rows = np.ascontiguousarray(
            rows if positions == list(range(width)) else rows[:, positions], np.float32
        )
    offsets = np.r_[0, np.cumsum(lengths)]
    if np.isnan(rows[offsets[1:] - 1]).all(axis=1).any():
        row = np.arange(len(rows))
        last = np.maximum.reduceat(np.where(np.isnan(rows).all(axis=1), 0, row), offsets[:-1])
        last = np.maximum(last, offsets[:-1])
        rows, lengths = rows[row <= np.repeat(last, lengths)], last + 1 - offsets[:-1]
        account.count("Empty steps at the ends of series, cut off", offsets[-1] - len(rows))
        offsets = np.r_[0, np.cumsum(lengths)]

    def place(row: int) -> str:
        sample = np.searchsorted(offsets, row, side="right") - 1
        return f"{source}, sample {sample}, step {row - offsets[sample]}"

    if np.isinf(rows).any():
        row, variable = np.argwhere(np.isinf(rows))[0]
        raise DataFileError(f"{place(row)}: {quote(variables[variable])} is not a finite number.")
    begins = np.zeros(len(rows), bool)
    begins[offsets[:-1]] = True
    lost = fill_missing(rows, begins, variables, place, account)
    classes = labels = None
    if y is not None and (known := ~np.isin(y.astype(str), ("", "nan") if y.dtype.kind == "f" else "")).any():
        account.count("Samples without a label", (~known).sum(), f"{source}, sample {known.argmin()}")
        codes = np.full(len(y), NO_LABEL, np.int32)
        classes, codes[known] = np.unique(y[known], return_inverse=True)
        check_limit(source, len(classes), MAX_CLASSES, "classes", "Is y a measurement, not a label?")
        labels = np.repeat(codes, lengths)
    return Recordings(
        source=source,
        rows=rows,
        variable_names=tuple(variables),
        names=np.arange(len(lengths)) if samples.groups is None else samples.groups,
        offsets=offsets,
        **split_at(begins, lost),
        classes=classes,
        labels=labels,
        are_samples=True,
        notes=account.lines(),
    )


def _choose(
    source: str, samples: Samples, width: int, roles: Roles, account: Account
) -> tuple[list[int], list[str]]:
    """The positions and names of the variables to keep."""
    if samples.names is not None and len(samples.names) != width:
        raise DataFileError(
            f"{source} has {len(samples.names)} variable_names, but X has {width} variables. "
            "Its axes must be (samples, time, variables)."
        )
    names = Names(source, as_names(samples.names, width))
    ignored = names.find_all([n for n in roles.ignore if "ignore" not in roles.optional or names.matches(n)])
    positions = [i for i in range(width) if i not in ignored]
    variables = [names.names[i] for i in positions]
    if roles.variables is not None:
        variables = list(roles.variables)
        has_others = roles.for_model and len(positions) > len(variables)
        if samples.names is not None or (all(map(names.matches, variables)) and not has_others):
            positions = names.find_all(variables)
        elif len(positions) == len(variables):
            account.note("There are no variable names, so variables were matched by position")
        else:
            raise DataFileError(
                f"{source} has {len(positions)} variables without names, but {len(variables)} are needed: "
                f"{listing(variables)}. The axes must be (samples, time, variables); --ignore drops some."
            )
    if not positions:
        raise DataFileError(f"{source} has no variables but the ignored ones.")
    if unused := [quote(name) for i, name in enumerate(names.names) if i not in positions]:
        account.note(f"Variables left out, as asked: {listing(unused)}")
    return positions, variables
