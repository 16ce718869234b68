"""Opens a table of any format."""

import csv
import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import read_metadata
from python_calamine import CalamineError, CalamineWorkbook

from keras_incnn.data.readers.account import Account, DataFileError, NoTableError, check_limit, quote
from keras_incnn.data.readers.cells import Cells, Table, as_text, is_numeric
from keras_incnn.data.readers.header import HEAD_LINES
from keras_incnn.data.readers.names import name_key
from keras_incnn.data.readers.numbers import is_number
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.text import Layout, blocks

_PACKED, _PARQUET = (".gz", ".bz2", ".zst"), (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".log", *_PARQUET, *_WORKBOOKS)
_BLOCK_BYTES = 1 << 23


def suffix_of(path: Path) -> str:
    """`.csv` for `a.CSV` and for `a.csv.gz`."""
    return (path.with_suffix("") if path.suffix in _PACKED else path).suffix.lower()


def check_unpacked(path: Path, what: str, bytes_each: int = 1) -> None:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        check_limit(str(path), sum(member.file_size for member in archive.infolist()) // bytes_each, what)


def text_blocks(path: Path, account: Account) -> tuple[int, Iterator[bytes]]:
    """A text file's size once unpacked, and its lines in blocks."""

    def chunks() -> Iterator[bytes]:
        with pa.input_stream(path) as file:
            yield from iter(partial(file.read, _BLOCK_BYTES), b"")

    size = 0 if path.suffix in _PACKED else path.stat().st_size
    for chunk in chunks() if path.suffix in _PACKED else ():
        size += len(chunk)
        check_limit(str(path), size, "bytes once unpacked", "Unpack it first.")
    return size, blocks(str(path), chunks(), account)


def open_table(path: Path, roles: Roles, account: Account) -> Table:
    """The table in a file. The names in `roles` help to tell its header from a title."""
    check_limit(str(path), path.stat().st_size, "bytes")
    try:
        if suffix_of(path) in _WORKBOOKS:
            return tidied(_workbook(path, roles, account), account)
        if suffix_of(path) in _PARQUET:
            check_limit(str(path), (shape := read_metadata(path)).num_rows * shape.num_columns, "values")
            frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
            return tidied(frame_table(frame, str(path), 1), account)
        size, parts = text_blocks(path, account)
        layout = Layout(str(path), next(parts, b""), roles, account)
        check_limit(str(path), size * layout.width // layout.longest, "values")
        return tidied(layout.table(chain([layout.body], parts)), account)
    except UnicodeError as error:
        raise DataFileError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.") from error
    except (pa.ArrowException, CalamineError, OSError) as error:
        raise DataFileError(f"{path} cannot be read as {path.suffix or 'text'}: {error}") from error


def frame_table(frame: pd.DataFrame, source: str = "The DataFrame", first: int = 0) -> Table:
    """A data frame as a table. An index with a name, or of times, is a column."""
    check_limit(source, frame.size, "values")
    if any(frame.index.names) or frame.index.dtype.kind in "mM" or isinstance(frame.index, pd.PeriodIndex):
        frame = frame.reset_index(allow_duplicates=True)
    names, columns = [str(name).strip() for name in frame.columns], [_arrow(c) for _, c in frame.items()]
    return Table(source, names, columns, first + np.arange(len(frame)), "row {}".format, is_typed=True)


def tidied(table: Table, account: Account) -> Table:
    """`table` without its empty rows."""
    if all(cells.null_count for cells in table.columns):
        empty = np.logical_and.reduce([np.asarray(cells.is_null()) for cells in table.columns])
        account.count("Empty rows, skipped", empty.sum())
        table = table._replace(columns=[c.filter(~empty) for c in table.columns], lines=table.lines[~empty])
    if not table.columns or not len(table.lines):
        raise NoTableError(f"{table.source} holds no rows.")
    return table


def _arrow(cells: pd.Series) -> Cells:
    """Numbers and times as they are, and all else as text."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(cells, from_pandas=True)
        return array if is_numeric(array.type) or pa.types.is_temporal(array.type) else as_text(array)
    return as_text(pa.array(cells.map(str, na_action="ignore"), pa.string(), from_pandas=True))


def _workbook(path: Path, roles: Roles, account: Account) -> Table:
    """The first sheet that has the expected names, or failing that, the longest table."""
    check_unpacked(path, "bytes once unpacked")

    def rows(sheet: str, most: int | None = None) -> list[list]:
        return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(False, most)

    def merit(sheet: str) -> tuple[int, int]:
        head = rows(sheet, HEAD_LINES)
        keys = {name_key(str(cell)) for cells in head[:50] for cell in cells}
        numbers = sum(any(is_number(_written(cell)) for cell in cells) for cells in head)
        return sum(name_key(name) in keys for name in roles.names()), numbers

    with CalamineWorkbook.from_path(path) as book:
        sheets = book.sheet_names
        body = rows(sheet := max(sheets, key=merit) if len(sheets) > 1 else sheets[0])
    for other in sheets:
        account.count("Other sheets, left out", other != sheet, f"{path}, {quote(other)}")
    csv.writer(text := io.StringIO(), delimiter="\t").writerows(map(_written, cells) for cells in body)
    layout = Layout(str(path), text.getvalue().encode(), roles, account, "\t")
    return layout.table([layout.body])._replace(where="row {}".format)


def _written(cell: object) -> str:
    # A workbook holds every number as a float, the label 1 too.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).split())
