"""Tables in text files: CSV, TSV, and columns set apart by spaces."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
from clevercsv import Detector

from keras_incnn.data.readers.account import (
    MAX_LINE,
    MAX_VALUES,
    Account,
    DataFileError,
    check_limit,
)
from keras_incnn.data.readers.batches import HEAD_LINES, Batch, Table, rows_to_batch
from keras_incnn.data.readers.header import Header, Row, find_header
from keras_incnn.data.readers.numbers import is_number

_BLOCK_CHARACTERS = 1 << 21


@contextmanager
def open_text(path: Path, expected: Collection[str], account: Account) -> Iterator[Table]:
    """The table in a text file, whatever its separator."""
    source = str(path)
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(io.StringIO(_block(source, file, 1 << 20)), HEAD_LINES))
        separator = _separator(lines)
        head = list(_rows(source, _squeezed("".join(lines), separator), separator, 1, strict=False))
        header = find_header(source, head, expected, account)
        if len(lines) > header.first_line + 1:
            cells = path.stat().st_size * header.width // max(map(len, lines))
            check_limit(source, cells, MAX_VALUES, "cells, judging by its size")
        file.seek(0)
        for _ in range(header.first_line - 1):
            file.readline()
        yield Table(
            source, header.names, _text_batches(source, file, separator, header, account), "line", separator
        )


def _block(source: str, file: TextIO, size: int) -> str:
    """About `size` characters of whole lines, which do not end within quotes."""
    lines = [file.read(size) + file.readline(MAX_LINE)]
    check_limit(
        source, len(lines[0]) - lines[0].rfind("\n"), MAX_LINE, "characters in a line", "Is it a table?"
    )
    quotes = lines[0].count('"') if '"' in lines[0] else 0
    # The bound is for a lone quote, as in 5" pipe.
    while quotes % 2 and len(lines) < 100:
        lines.append(file.readline(MAX_LINE))
        quotes += lines[-1].count('"')
    return "".join(lines)


def _separator(lines: list[str]) -> str:
    # From the end, where there are no titles; and without the words in comments and quotes.
    backwards = (line.strip(" \n") for line in lines[::-1] if re.search(r"\d", line) and line[0] != "#")
    rows = list(islice(backwards, 20))
    rows = [re.sub(r'"[^"]*"', "x", row)[:2000] for row in rows[: (len(rows) + 1) // 2][::-1]]
    present = [mark for mark in "\t;|," if 2 * sum(mark in row for row in rows) > len(rows)]
    words = [word for row in rows for word in row.split()]
    if present == [","] and len(words) > len(rows) and all(is_number(word) for word in words if "," in word):
        return " "  # with decimal commas
    if len(present) > 1:
        dialect = Detector().detect("\n".join(rows), delimiters=present)
        if dialect is not None and dialect.delimiter:
            return dialect.delimiter
    if not present and not any(" " in row for row in rows):
        return ","
    return [*present, " "][0]


def _squeezed(text: str, separator: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.split("\n")) if separator == " " else text


def _rows(source: str, text: str, separator: str, start: int, strict: bool = True) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = start
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = start + reader.line_num
    except csv.Error as error:
        raise DataFileError(
            f"{source}, line {line}: a quote is out of place, or this is no table ({error})."
        ) from error


def _spaced_quotes(text: str, separator: str) -> bool:
    """Whether a quoted cell starts after a space, where Arrow would keep its quotes."""
    return separator != " " and '"' in text and f'{separator} "' in text


def _text_batches(
    source: str, file: TextIO, separator: str, header: Header, account: Account
) -> Iterator[Batch]:
    names = [str(i) for i in range(header.width)]
    start = header.first_line
    while text := _squeezed(_block(source, file, _BLOCK_CHARACTERS), separator):
        count = text.count("\n") + (not text.endswith("\n"))
        try:
            table = pyarrow.csv.read_csv(
                io.BytesIO(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            table = None
        # Arrow is fast, but takes only a block in which each line is one whole row.
        if table is not None and len(table) == count and not _spaced_quotes(text, separator):
            yield Batch(
                np.arange(start, start + count), [column.combine_chunks() for column in table.columns]
            )
        else:
            yield rows_to_batch(source, _rows(source, text, separator, start), header, account)
        start += count
