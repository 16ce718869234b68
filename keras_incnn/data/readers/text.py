"""Tables in text. chardet names the encoding, and Arrow splits the cells and reads the plain ones."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from keras_incnn.data.readers.account import Account, DataFileError, check_limit
from keras_incnn.data.readers.cells import Table, release, stacked
from keras_incnn.data.readers.header import HEAD_LINES, Row, find_header, is_comment
from keras_incnn.data.readers.numbers import BLANKS, beside_thousands, decimal_mark, is_number, is_reading
from keras_incnn.data.readers.roles import Roles

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_BLANKS = sorted({"NaN", *(spell(blank) for blank in BLANKS for spell in (str, str.upper, str.title))})
_WORDS = pa.dictionary(pa.int32(), pa.string())
_OFFSET = re.compile(r":\d\d[.\d]* ?[+-]\d")


def blocks(source: str, chunks: Iterable[bytes], account: Account) -> Iterator[bytes]:
    """Bytes as they come, as UTF-8 in whole lines that do not end within quotes."""
    rest, decoder = b"", None
    for chunk in chunks:
        if decoder is None and not chunk.isascii():
            start = int((np.frombuffer(chunk, np.uint8) > 127).argmax())
            encoding = chardet.detect(chunk[start:], include_encodings=_ENCODINGS)["encoding"] or "utf-8"
            decoder = codecs.getincrementaldecoder(encoding)()
            account.count(f"Files read as {encoding}", not encoding.lower().startswith("utf"), source)
        text = rest + (decoder.decode(chunk).encode() if decoder else chunk)
        end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
        if b'"' in text and text.count(b'"', 0, end) % 2:
            # Only a quote that starts a cell is open: not that of a 5" pipe.
            last = text.rfind(b'"', 0, end)
            if end - last < 100_000 and text[last - 1 : last] in b",;|\t\n ":
                end = text.rfind(b"\n", 0, last) + 1
        check_limit(source, len(text) - end, "characters in a line", "Is it a table?")
        rest = text[end:]
        if end:
            yield text[:end]
    if rest:
        yield rest + b"\n"


class Layout:
    """How a text is laid out, going by its first block. `body` is that block from its first row on."""

    def __init__(self, source: str, block: bytes, roles: Roles, account: Account, between: str = "") -> None:
        self.source, self.account = source, account
        lines = block[: 1 << 21].splitlines(keepends=True)[:HEAD_LINES]
        self.longest = max(map(len, lines), default=1)
        self.separator, self._ending = (between, "") if between else _separator(lines)
        head = [*self._rows(self._plain(b"".join(lines)))]
        self.header = header = find_header(source, head, roles.names(), account)
        self.width, self.body = len(header.names), block[sum(map(len, lines[: header.first_line - 1])) :]
        # Files that were joined end to end repeat what stands above the rows.
        self._above = {self._plain(line).rstrip(b"\r\n") for line in lines[: header.first_line - 1]} - {b""}
        columns = [*zip(*header.sample, strict=True)]
        marks = {decimal_mark(cells) for cells in columns if is_reading(cells[0]) or not cells[0]}
        shown = marks & {".", ","} or ({","} if self.separator == ";" and "?" in marks else set())
        self.marks, self._mark = frozenset(shown | ({";"} & {self.separator})), "," if shown == {","} else "."
        # Arrow would turn the label 01 into 1, forget a time's zone, and decide too early what 1.234 is.
        self._as_written = {i for i, name in enumerate(header.names) if roles.is_name(name)}
        self._as_written |= {0} if self.separator == "\t" and not header.has_names else set()  # as in UCR
        self._as_written |= {i for i, cells in enumerate(columns) if _OFFSET.search(cells[0])}
        self._unmarked = [i for i, cells in enumerate(columns) if decimal_mark(cells) in ("", "?")]
        self._as_written |= {
            i for i in self._unmarked if marks <= {"", "?"} and {*"".join(columns[i])} & {*".,"}
        }

    def table(self, blocks: Iterable[bytes], start: int = 0) -> Table:
        """The rows in `blocks`, which begin with `body` or at the line `start`."""
        parts, lines = [], [np.array([start or self.header.first_line], np.int32)]
        for block in filter(None, blocks):
            parts.append(self._parse(self._plain(block), lines[-1][-1]))
            lines.append(self._following(parts[-1], lines[-1][-1], b'"' in block))
        columns = [stacked([part[i] for part in parts], self._mark) for i in range(self.width)]
        known = self.source, self.header.names, columns, np.concatenate(lines)[:-1]
        del parts, lines
        release(len(columns[0]))
        return Table(*known, marks=self.marks, has_header=self.header.has_names, units=self.header.units)

    def _plain(self, block: bytes) -> bytes:
        """`block` without what Arrow would take for a part of a cell."""
        if self._ending:
            block = re.sub(self._ending.encode() + rb" *(?=[\r\n])", b"", block)
        if self.separator == " ":
            return b"".join(b" ".join(line.split()) + b"\n" for line in block.splitlines())
        if b'"' in block and self.separator.encode() + b" " in block:
            return re.sub(rb'(?<=[%b]) +"' % self.separator.encode(), b'"', block)
        return block

    def _split(self, block: bytes, width: int, parse: dict[str, Any], **convert: Any) -> pa.Table:
        parse |= {"delimiter": self.separator, "newlines_in_values": b'"' in block}
        return csv.read_csv(
            pa.py_buffer(block or b"\n"),
            csv.ReadOptions(column_names=[*map(str, range(width))], block_size=(1 << 20) + 4 * self.longest),
            csv.ParseOptions(ignore_empty_lines=False, **parse),
            csv.ConvertOptions(**convert),
        )

    def _rows(self, block: bytes) -> Iterator[Row]:
        """Lines of any width as text."""
        most = max((line.count(self.separator.encode()) for line in block.splitlines()), default=0)
        width, line = 1 + most * (1 + (b'"' in block)), 1  # A row with a quoted line break spans two lines.
        table = self._split(block, width, {"pad_short_rows": True}, default_column_type=pa.string())
        for cells in zip(*table.to_pydict().values(), strict=True):
            found = [cell for cell in cells if cell is not None]
            yield line, [cell.strip(" \t\r\n\0\x1a\xa0") for cell in found]
            line += 1 + "".join(found).count("\n")

    def _parse(self, block: bytes, start: int) -> pa.Table:
        odd: list[bytes] = []

        def set_aside(row: csv.InvalidRow) -> str:
            odd.append(row.text.encode())
            return "skip"

        convert: Any = {"null_values": _BLANKS, "true_values": [], "false_values": []}
        convert |= {"decimal_point": self._mark, "column_types": {str(i): _WORDS for i in self._as_written}}
        table = self._split(block, self.width, {"invalid_row_handler": set_aside}, **convert)
        floats = (i for i in self._unmarked if pa.types.is_floating(table[i].type))
        if doubted := {i for i in floats if beside_thousands(table[i].to_numpy()).any()}:
            self._as_written |= doubted
            return self._parse(block, start)
        has_words = any(table[i].type == pa.string() for i in self.header.numeric)
        if odd or (has_words and any(line in block for line in self._above)):
            return self._split(self._mended(block, start, odd), self.width, {}, **convert)
        return table

    def _mended(self, block: bytes, start: int, odd: list[bytes]) -> bytes:
        """`block` with comments emptied and rows filled out. One that would shift its numbers is refused."""
        width, separator, lines = self.width, self.separator.encode(), block.splitlines()
        mended: dict[bytes, bytes] = dict.fromkeys(self._above, b"")
        ends_filled = all(cells[-1] for cells in self.header.sample)
        odd = [line for line in dict.fromkeys(odd) if line not in mended]
        whole = [line for line in odd if len(line.splitlines()) < 2 and line.count(b'"') % 2 == 0]
        cells_of = dict(zip(whole, (cells for _, cells in self._rows(b"\n".join(whole))), strict=False))
        for line in odd:
            cells = cells_of.get(line, [line.decode()])
            if not any(cells) or (is_comment(cells) and b"\n" not in line):
                mended[line] = b""
            elif line in cells_of and self.header.numeric[-1] < len(cells) < width:
                mended[line] = line + separator * (width - len(cells))
            elif len(cells) > width and ends_filled and not any(cells[width:]):
                mended[line] = line.rsplit(separator, len(cells) - width)[0]
        skipped = np.array([mended.get(line) == b"" and bool(line.strip()) for line in lines])
        what = "Comments and headers among the rows, skipped"
        self.account.count_rows(what, skipped, lambda i: f"{self.source}, line {start + i}")
        if wrong := {line.splitlines()[0]: line for line in odd if line not in mended}:
            number, line = next((i, wrong[line]) for i, line in enumerate(lines, start) if line in wrong)
            found = f"{len(cells_of[line])} cells" if line in cells_of else "a quote out of place"
            raise DataFileError(f"{self.source}, line {number} has {found}, but the table has {width}.")
        return b"\n".join([*(mended.get(line, line) for line in lines), b""])

    def _following(self, table: pa.Table, start: int, has_quotes: bool) -> np.ndarray:
        """The line that follows each row. A cell that holds whole rows has a quote that was never closed."""
        lines = np.arange(start + 1, start + 1 + len(table), dtype=np.int32)
        mark, texts = re.escape(self.separator), [c for c in table.columns if c.type in (pa.string(), _WORDS)]
        for cells in (cells.cast(pa.string()) for cells in texts if has_quotes):
            if pc.any(pc.match_substring(cells, "\n")).as_py():
                row = rf"\n([^\n{mark}]*{mark}){{{min(self.width - 1, 20)}}}"
                if (open_at := pc.index(pc.match_substring_regex(cells, row), True).as_py()) >= 0:
                    raise DataFileError(f"{self.source}, line {lines[open_at] - 1}: a quote is never closed.")
                lines += np.cumsum(pc.count_substring(cells, "\n"), dtype=np.int32)
        return lines


def _separator(lines: list[bytes]) -> tuple[str, str]:
    """The separator that leaves the most digits in readings, and a mark that only ends the rows."""
    # From the end, where there are no titles; and without the words in comments and quotes.
    rows = [line.decode(errors="ignore").strip(" \r\n") for line in lines[:-100:-1] if line[:1] != b"#"]
    rows = [row for row in rows if re.search(r"\d", row)][:20] or [*filter(None, rows)][:20]
    rows = [re.sub(r'"[^"]*"', "x", row[:2000]) for row in rows[: (len(rows) + 1) // 2]]
    present = [mark for mark in "\t;|," if 2 * sum(mark in row.rstrip(mark) for row in rows) > len(rows)]
    words = [word for row in rows for word in row.split()]
    has_spaces = len(words) > len(rows) and all(is_number(w) and w[-1] != "," for w in words if "," in w)

    def digits(mark: str) -> int:
        cells = (cell.strip(" ;") for row in rows for cell in row.split(mark))
        return sum(sum(map(str.isdigit, cell)) for cell in cells if is_number(cell))

    ends = [mark for mark in "\t;|," if 2 * sum(row.endswith(mark) for row in rows) > len(rows)]
    separator = max(present, key=digits) if len(present) > 1 else [*present, *ends, ","][0]
    separator = " " if has_spaces and present in ([], [","]) else separator
    return separator, next((re.escape(mark) for mark in ends if mark != separator), "")
