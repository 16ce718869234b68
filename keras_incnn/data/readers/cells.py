"""A table as Arrow columns. One of text is a dictionary of trimmed words, and null where a cell is empty."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type Cells = pa.Array | pa.ChunkedArray


class Table(NamedTuple):
    source: str
    names: list[str]
    columns: list[Cells]
    lines: np.ndarray
    where: Callable[[int], str] = "line {}".format
    marks: frozenset[str] = frozenset()  # The first rows' decimal marks, and a ";" between cells.
    is_typed: bool = False  # Whether the format tells the text "1" from the number.
    has_header: bool = True
    name: str = "DataFrame"  # That of its recording.
    folder: str | None = None
    units: Mapping[str, str] = {}

    def place(self, row: Any) -> str:
        return f"{self.source}, {self.where(self.lines[row])}"


class Series(NamedTuple):
    """A column, or the readings of one tag."""

    name: str
    cells: Cells
    place: Callable[[int], str]
    rows: Any = slice(None)  # Which of the log's rows it has.
    recordings: Any = None
    times: Any = None


@contextmanager
def system_memory() -> Iterator[None]:
    """Arrow's own pool keeps the columns that have been read, where NumPy cannot use their memory."""
    own = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(own)


def release(rows: int) -> None:
    if rows > 2_000_000:  # Fewer are not worth the time.
        pa.default_memory_pool().release_unused()


def is_text(cells: Cells) -> bool:
    return pa.types.is_dictionary(cells.type)


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_null(kind) or (pa.types.is_primitive(kind) and not pa.types.is_temporal(kind))


def as_text(cells: Cells) -> pa.DictionaryArray:
    coded = (
        cells if is_text(cells) or cells.type == pa.string() else cells.cast(pa.large_string())
    ).dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    words = pc.utf8_trim_whitespace(coded.dictionary).cast(pa.string())
    words = pc.if_else(pc.equal(words, ""), None, words)
    return coded if words.equals(coded.dictionary) else reworded(coded, words)


def reworded(cells: pa.DictionaryArray, words: pa.Array) -> pa.DictionaryArray:
    coded = words.dictionary_encode()
    return pa.DictionaryArray.from_arrays(coded.indices.take(cells.indices), coded.dictionary)


def by_word(cells: pa.DictionaryArray, values: Any, empty: Any) -> np.ndarray:
    """One of `values` for each word, as one for each cell."""
    values = np.asarray(values)
    return np.append(values, values.dtype.type(empty))[np.asarray(cells.indices.fill_null(-1))]


def stacked(parts: Sequence[Cells], mark: str = ".") -> Cells:
    """The parts of one column. If some are text all become so, with `mark` in their numbers."""
    chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
    kinds = {chunk.type for chunk in chunks} - {pa.null()} or {pa.float64()}
    if len(kinds) > 1 and not all(map(is_numeric, kinds)):
        texts = [(chunk.cast(pa.string()), is_numeric(chunk.type)) for chunk in chunks]
        chunks = [pc.replace_substring(text, ".", mark) if numeric else text for text, numeric in texts]
        kinds = {pa.string()}
    kind = kinds.pop() if len(kinds) == 1 else pa.float64()
    cells = pa.chunked_array([c if c.type == kind else c.cast(kind, safe=False) for c in chunks], kind)
    return cells if is_numeric(kind) or pa.types.is_temporal(kind) else as_text(cells)
