"""Opens a table of any format."""

import csv
import zipfile
from collections.abc import Collection, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook

from keras_incnn.data.readers.account import (
    MAX_BYTES,
    MAX_VALUES,
    MAX_WORKBOOK_BYTES,
    Account,
    DataFileError,
    NoTableError,
    check_limit,
    quote,
)
from keras_incnn.data.readers.batches import HEAD_LINES, Batch, Table, rows_to_batch
from keras_incnn.data.readers.header import Row, find_header
from keras_incnn.data.readers.names import name_key
from keras_incnn.data.readers.numbers import is_number, is_text
from keras_incnn.data.readers.text import open_text

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".log")
PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)

_BATCH_CELLS = 1 << 20


@contextmanager
def open_table(path: Path, expected: Collection[str], account: Account) -> Iterator[Table]:
    """The table in a file. `expected` are names that help to tell its header from a title."""
    check_limit(str(path), path.stat().st_size, MAX_BYTES, "bytes")
    suffix = path.suffix.lower()
    opener = (
        _parquet if suffix in PARQUET_SUFFIXES else _workbook if suffix in WORKBOOK_SUFFIXES else open_text
    )
    try:
        with opener(path, expected, account) as table, closing(_ahead(_tidy(table, account))) as batches:
            yield table._replace(batches=batches)
    except UnicodeDecodeError as error:
        raise DataFileError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from error
    except (pa.ArrowException, CalamineError, csv.Error) as error:
        raise DataFileError(f"{path} cannot be read as {suffix or 'text'}: {error}") from error


def frame_table(frame: pd.DataFrame, account: Account) -> Table:
    """A data frame as a table. An index with a name, or of times, is a column."""
    check_limit("The DataFrame", frame.size, MAX_VALUES, "cells")
    if any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex):
        frame = frame.reset_index(allow_duplicates=True)
    size = max(1, _BATCH_CELLS // max(1, frame.shape[1]))

    def batches() -> Iterator[Batch]:
        for start in range(0, len(frame), size):
            part = frame.iloc[start : start + size]
            yield Batch(np.arange(start, start + len(part)), [_arrow(cells) for _, cells in part.items()])

    table = Table("The DataFrame", [str(name).strip() for name in frame.columns], batches(), "row")
    return table._replace(batches=_tidy(table, account))


def _arrow(cells: pd.Series) -> pa.Array:
    try:
        array = pa.array(cells, from_pandas=True)
    except pa.ArrowException:
        array = None
    # Periods and intervals become types of pandas' own, with which Arrow cannot compute.
    if array is None or isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
        array = pa.array(cells.astype("string"), from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _ahead(batches: Iterator[Batch]) -> Generator[Batch]:
    """`batches`, each from the third on split into cells while the one before is turned into numbers."""
    yield next(batches)
    batch = next(batches, None)
    with ThreadPoolExecutor(1) as pool:
        while batch is not None:
            following = pool.submit(next, batches, None)
            yield batch
            batch = following.result()


def _tidy(table: Table, account: Account) -> Iterator[Batch]:
    """Trim the cells, and drop empty rows."""
    cells = 0
    for lines, columns in table.batches:
        columns = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in columns]
        columns = [_as_text(c) if _is_exotic(c.type) else c for c in columns]
        columns = [pc.utf8_trim_whitespace(c.fill_null("")) if is_text(c) else c for c in columns]
        empty = np.ones(len(lines), bool)
        for column in columns:
            empty &= np.asarray(pc.equal(column, "") if is_text(column) else column.is_null())
            if not empty.any():
                break
        else:
            account.count("Empty rows, skipped", empty.sum())
            lines, columns = lines[~empty], [column.filter(~empty) for column in columns]
        cells += len(lines) * len(columns)
        check_limit(table.source, cells, MAX_VALUES, "cells")
        if len(lines):
            yield Batch(lines, columns)
    if not cells:
        raise NoTableError(f"{table.source} holds no rows.")


def _is_exotic(kind: pa.DataType) -> bool:
    """Lists, records and bytes, which are neither numbers nor times."""
    return pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _as_text(cells: pa.Array) -> pa.Array:
    return pa.array([str(cell) if cell.is_valid else "" for cell in cells], pa.string())


@contextmanager
def _parquet(path: Path, expected: Collection[str], account: Account) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        names = file.schema_arrow.names
        check_limit(str(path), file.metadata.num_rows * len(names), MAX_VALUES, "cells")

        def batches() -> Iterator[Batch]:
            start = 1
            for batch in file.iter_batches(max(1, _BATCH_CELLS // max(1, len(names)))):
                yield Batch(np.arange(start, start + len(batch)), batch.columns)
                start += len(batch)

        yield Table(str(path), [name.strip() for name in names], batches(), "row")


@contextmanager
def _workbook(path: Path, expected: Collection[str], account: Account) -> Iterator[Table]:
    """The first sheet that has the expected names, or failing that, the longest table."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_limit(str(path), size, MAX_WORKBOOK_BYTES, "bytes once unpacked", "Save it as CSV.")

    def rows(sheet: str, most: int | None = None) -> Iterator[Row]:
        cells = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(
            skip_empty_area=False, nrows=most
        )
        return enumerate(([*map(_cell_text, row)] for row in cells), 1)

    def merit(sheet: str) -> tuple[int, int]:
        head = [cells for _, cells in rows(sheet, HEAD_LINES)]
        keys = {name_key(cell) for cells in head[:50] for cell in cells}
        return sum(name_key(name) in keys for name in expected), sum(any(map(is_number, c)) for c in head)

    with CalamineWorkbook.from_path(path) as book:
        sheets = book.sheet_names
        sheet = max(sheets, key=merit) if len(sheets) > 1 else sheets[0]
        body = rows(sheet)
    for other in sheets:
        account.count("Other sheets, left out", other != sheet, f"{path}, {quote(other)}")
    head = list(islice(body, HEAD_LINES))
    header = find_header(str(path), head, expected, account)
    body = chain(head[header.first_line - 1 :], body)
    parts = iter(lambda: list(islice(body, max(1, _BATCH_CELLS // header.width))), [])
    yield Table(str(path), header.names, (rows_to_batch(str(path), p, header, account) for p in parts), "row")


def _cell_text(cell: object) -> str:
    # A workbook holds every number as a float, the label 1 too.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
