"""A table as batches of Arrow columns, so that it is never all in memory as text."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from keras_incnn.data.readers.account import Account, DataFileError
from keras_incnn.data.readers.header import Header, Row, is_comment

HEAD_LINES = 500


class Batch(NamedTuple):
    lines: np.ndarray
    columns: list[pa.Array]


class Table(NamedTuple):
    source: str
    names: list[str] | None
    batches: Iterator[Batch]
    unit: str = "line"
    separator: str = ""

    def place(self, line: int) -> str:
        return f"{self.source}, {self.unit} {line}"


def rows_to_batch(source: str, rows: Iterable[Row], header: Header, account: Account) -> Batch:
    """Rows of text as columns. A row that would shift its numbers to other columns is refused."""
    lines, kept = [], []
    for line, cells in rows:
        if is_comment(cells):
            account.count("Comments among the rows, skipped", 1, f"{source}, line {line}")
            continue
        extra = cells[header.width :]
        if any(cells) and (any(extra) or (extra and not header.ends_filled) or len(cells) < header.required):
            raise DataFileError(
                f"{source}, line {line} has {len(cells)} cells, but the table has {header.width} columns."
            )
        lines.append(line)
        kept.append(cells[: header.width] + [""] * (header.width - len(cells)))
    columns = zip(*kept, strict=True) if kept else [()] * header.width
    return Batch(np.array(lines, int), [pa.array(column, pa.string()) for column in columns])
