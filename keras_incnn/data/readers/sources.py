"""The one way in: chooses the reader for a source."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import pandas as pd

from keras_incnn.data.readers.account import Account, DataFileError, NoTableError, check_limit
from keras_incnn.data.readers.cells import Table, system_memory
from keras_incnn.data.readers.logs import Joined
from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.samples import load_archive, load_npz, load_ucr, read_samples
from keras_incnn.data.readers.tables import TABLE_SUFFIXES, frame_table, open_table, suffix_of, tidied
from keras_incnn.data.readers.text import Layout, blocks

type Source = str | os.PathLike[str] | pd.DataFrame

_OTHER_FORMATS = dict.fromkeys((".zip", ".tar", ".tgz", ".xz", ".7z"), "Unpack it first.")
_OTHER_FORMATS |= {".npy": "Save the arrays with np.savez(path, X=X, y=y).", ".json": "Save it as CSV."}
_OTHER_FORMATS |= {".keras": "It is a model, not data."}
_MOST_TITLE_LINES = 50


def read(
    source: Source,
    *,
    label: str | None = None,
    target: str | None = None,
    time: str | None = None,
    recording: str | Sequence[str] = (),
    ignore: Sequence[str] = (),
    variables: Sequence[str] | None = None,
    tag: str | None = None,
    every: Any = None,
    missing: Any = (),
) -> Recordings:
    """Read a folder of recordings, a table, a `DataFrame`, or a `.npz`, `.tsv`, `.ts` or `.arff` file.

    `label` (or `target`, for a number), `time` and `recording` name a table's columns. Every other column of
    numbers or switches is a variable, but for clocks, identifiers and those in `ignore`. `variables` picks
    them by name instead: pass a model's `variable_names_` to read data for it. `tag` names each row's sensor
    in a table with a reading a row, and `every`, such as "10s", sets the grid. `missing` lists codes for no
    value, such as -999. Print the result to see what was left out.

    >>> frame = pd.DataFrame({"time": [2, 0, 1, 3], "flow": [7, 9, 4, 5], "state": "idle"})
    >>> windows = read(frame, label="state").windows(2, step=2)
    >>> windows.variable_names, windows.X[:, :, 0].tolist()
    (('flow',), [[9.0, 4.0], [7.0, 5.0]])
    """
    single = {"label": label, "target": target, "time": time, "tag": tag, "every": every}
    several = {"recording": recording, "ignore": ignore, "variables": variables, "missing": missing}
    given: dict[str, Any] = {role: str(name) for role, name in single.items() if name is not None}
    for role, names in ((role, names) for role, names in several.items() if names is not None):
        given[role] = tuple(dict.fromkeys(map(str, names if pd.api.types.is_list_like(names) else [names])))
    return read_with(source, Roles(**given, optional=("variables",)), command_line=False)


@system_memory()
def read_with(source: Source, roles: Roles, command_line: bool = True) -> Recordings:
    """`read`, with its arguments gathered. Advice is worded for the `command_line`, or for Python."""
    account = Account(command_line, roles.day_first)
    if roles.label is not None and roles.target is not None:
        raise DataFileError(f"Pass {account.option('label')} or {account.option('target')}, not both.")
    if isinstance(source, pd.DataFrame):
        return Joined("The DataFrame", [tidied(frame_table(source), account)], roles, account).recordings()
    path, suffix = Path(source), suffix_of(Path(source))
    if path.is_dir():
        return Joined(str(path), _tables_in(path, roles, account), roles, account).recordings()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file or folder {str(path)!r}.")
    if suffix in _OTHER_FORMATS:
        raise DataFileError(f"{path}: {suffix} files are not read. {_OTHER_FORMATS[suffix]}")
    if suffix in (".npz", ".ts", ".arff"):
        load = load_npz if suffix == ".npz" else load_archive
        return read_samples(path, load(path, account), roles, account)
    table = open_table(path, roles, account)
    if suffix == ".tsv" and (samples := load_ucr(table, roles, account)):
        return read_samples(path, samples, roles, account)
    found = Joined(str(path), [table._replace(name=path.name)], roles, account).recordings()
    if found.names.tolist() == [path.name]:
        account.note(f"Taken as one recording. To tell several apart, pass {account.option('recording')}")
    return found


def read_stream(file: BufferedIOBase, roles: Roles, source: str = "Standard input") -> Iterator[Recordings]:
    """The rows of a text as they arrive, every one and in their order: a `Recordings` for each delivery."""
    account, head, layout = Account(True, roles.day_first), b"", None
    roles = replace(roles, keeps_rows=True)
    for block in blocks(source, iter(partial(file.read1, 1 << 20), b""), account):
        if layout is None:
            head += block
            try:
                layout = Layout(source, head, roles, account)
                Joined(source, [tidied(layout.table([layout.body]), account)], roles, account).recordings()
            except DataFileError as error:  # The lines so far may be only a title.
                layout, failure = None, error
                if head.count(b"\n") > _MOST_TITLE_LINES:
                    raise
                continue
            block, line = layout.body, layout.header.first_line
        table, line = layout.table([block], line), line + len(block.splitlines())
        if any(cells.null_count < len(cells) for cells in table.columns):
            yield Joined(source, [tidied(table, account)._replace(name="stdin")], roles, account).recordings()
    if layout is None:
        raise failure if head else NoTableError(f"{source} holds no rows.")


def _tables_in(folder: Path, roles: Roles, account: Account) -> Iterator[Table]:
    """A file a recording. Its class is its subfolder, unless it has a label column."""

    def refuse(error: OSError) -> None:
        raise error  # `walk` would pass over a folder that it cannot read, and so lose a class in silence.

    files, found = [], False
    for root, folders, names in folder.walk(on_error=refuse, follow_symlinks=True):
        # Hidden entries, and those that macOS and Excel leave behind, are not the user's data.
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files += [root / name for name in names if not name.startswith((".", "~$"))]
    files.sort(key=lambda path: [p.zfill(20) if p.isdigit() else p for p in re.split(r"(\d+)", str(path))])
    tables = dict.fromkeys(path for path in files if suffix_of(path) in TABLE_SUFFIXES and path.is_file())
    check_limit(str(folder), sum(path.stat().st_size for path in tables), "bytes")
    by_subfolder = not roles.columns(roles.answer) and any(path.parent != folder for path in tables)
    for path in files:
        *above, _ = (name := path.relative_to(folder)).parts
        if path not in tables or (by_subfolder and not above):
            why = "outside the class folders" if path in tables else "that are not tables"
            account.count(f"Files {why}, left out", 1, str(path))
            continue
        deep = by_subfolder and len(above) > 1
        account.count("Files in deeper folders, whose class is the folder at the top", deep, str(path))
        try:
            table, found = open_table(path, roles, account), True
            yield table._replace(name=name.as_posix(), folder=above[0] if above else None)
        except NoTableError:
            account.count("Files without rows of numbers, left out", 1, str(path))
    if not found:
        advice = "Name a .npz, .ts or .arff file itself."
        raise DataFileError(f"{folder} holds no tables ({' '.join(TABLE_SUFFIXES)}). {advice}")
