"""The one way in: chooses the reader for a source."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd

from keras_incnn.data.readers.account import Account, DataFileError
from keras_incnn.data.readers.batches import Batch
from keras_incnn.data.readers.logs import read_folder, read_long_table
from keras_incnn.data.readers.numbers import parse_numbers
from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.samples import load_archive, load_npz, load_ucr, samples_to_recordings
from keras_incnn.data.readers.tables import PARQUET_SUFFIXES, frame_table, open_table

_OTHER_FORMATS = {
    ".npy": "Save the arrays with np.savez(path, X=X, y=y).",
    ".json": "Save it as CSV.",
    ".zip": "Unpack it first.",
    ".gz": "Unpack it first.",
    ".keras": "It is a model, not data.",
}


def read(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    label: str | None = None,
    target: str | None = None,
    time: str | None = None,
    recording: str | Sequence[str] = (),
    ignore: Sequence[str] = (),
    variables: Sequence[str] | None = None,
) -> Recordings:
    """Read a folder of recordings, a long table, a `DataFrame`, or a `.npz`, `.tsv`, `.ts` or `.arff` file.

    `label`, `time` and `recording` name a table's columns. Every other column of numbers is a variable,
    but for those in `ignore` and those that count rows or time. `variables` picks them by name instead:
    pass a classifier's `variable_names_` to read data for it. Print the result to see what was left out.

    >>> frame = pd.DataFrame({"time": [2, 0, 1, 3], "flow": [7, 9, 4, 5], "state": "idle"})
    >>> windows = read(frame, label="state").windows(2, step=2)
    >>> windows.variable_names, windows.X[:, :, 0].tolist()
    (('flow',), [[9.0, 4.0], [7.0, 5.0]])
    """
    label, time = (None if name is None else str(name) for name in (label, time))
    chosen = None if variables is None else _names(variables)
    return read_with(source, Roles(label, time, _names(recording), _names(ignore), chosen, target=target))


def read_with(source: str | os.PathLike[str] | pd.DataFrame, roles: Roles) -> Recordings:
    """`read`, with its arguments gathered."""
    if roles.target is not None:
        optional = tuple("label" if role == "target" else role for role in roles.optional)
        roles = replace(roles, label=roles.target, optional=optional)
    account = Account()
    if isinstance(source, pd.DataFrame):
        return read_long_table(frame_table(source, account), "DataFrame", roles, account, is_text=False)
    path = Path(source)
    suffix = path.suffix.lower()
    if path.is_dir():
        return read_folder(path, roles, account)
    if not path.is_file():
        raise FileNotFoundError(f"There is no file or folder {str(path)!r}.")
    if suffix in _OTHER_FORMATS:
        raise DataFileError(f"{path}: {suffix} files are not read. {_OTHER_FORMATS[suffix]}")
    if suffix in (".npz", ".ts", ".arff"):
        samples = (load_npz if suffix == ".npz" else load_archive)(path, account)
        return samples_to_recordings(str(path), samples, roles, account)
    with open_table(path, roles.names(), account) as table:
        head = next(table.batches)
        table = table._replace(batches=chain([head], table.batches))
        if suffix == ".tsv" and table.names is None and _is_ucr(head, roles):
            return samples_to_recordings(str(path), load_ucr(table, account), roles, account)
        return read_long_table(table, path.name, roles, account, is_text=suffix not in PARQUET_SUFFIXES)


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (str(names),) if isinstance(names, str | int) else tuple(dict.fromkeys(map(str, names or ())))


def _is_ucr(head: Batch, roles: Roles) -> bool:
    """Whether a table without a header can be one variable's series, each after its label."""
    if (roles.label is not None and "label" not in roles.optional) or len(roles.variables or "x") > 1:
        return False
    return len(head.columns) > 2 and not (parse_numbers(head.columns[0])[0] % 1 > 0).any()
