"""What a reader tells its user: errors, limits, and all that it left out or changed."""

from collections import Counter
from typing import SupportsInt

MAX_VARIABLES = 2_000
MAX_CLASSES = 1_000
MAX_VALUES = 500_000_000
MAX_BYTES = 10 * 10**9
MAX_WORKBOOK_BYTES = 10**9
MAX_LINE = 10_000_000


class DataFileError(ValueError):
    """The data cannot be read as it is. The message names the file, the place and the cause."""


class NoTableError(DataFileError):
    """A file holds no rows of numbers."""


def check_limit(source: str, found: int, limit: int, what: str, advice: str = "Read a part of it.") -> None:
    """Refuse `source` if it holds more of `what` than `limit`."""
    if found > limit:
        raise DataFileError(f"{source} has too many {what}: {found:,}, and the limit is {limit:,}. {advice}")


def quote(cell: object) -> str:
    """A name or a cell as it is shown in a message."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: list[str] | tuple[str, ...], most: int = 12) -> str:
    """The first `most` of `names`, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


class Account:
    """Gathers remarks, and adds up those that recur in many files."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def note(self, remark: str) -> None:
        self._first.setdefault(remark, "")

    def count(self, what: str, number: SupportsInt, first: str = "") -> None:
        if number:
            self._counts[what] += int(number)
            self._first.setdefault(what, first)

    def lines(self) -> tuple[str, ...]:
        return tuple(
            remark
            + (f": {self._counts[remark]:,}" if remark in self._counts else "")
            + (f" (first: {first})" if first else "")
            for remark, first in self._first.items()
        )
