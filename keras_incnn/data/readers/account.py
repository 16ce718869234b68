"""What a reader tells its user: errors, limits, and all that it left out or changed."""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

MAX_CLASSES = 1_000
LIMITS = {"variables": 2_000, "classes": MAX_CLASSES, "values": 500_000_000, "rows for each reading": 1_000}
LIMITS |= {"bytes": 10**10, "bytes once unpacked": 10**9, "characters in a line": 10**7}


class DataFileError(ValueError):
    """The data cannot be read as it is. The message names the file, the place and the cause."""


class NoTableError(DataFileError):
    """A file holds no rows of numbers."""


def check_limit(source: str, found: int, what: str, advice: str = "Read a part of it.") -> None:
    """Refuse `source` if it holds more of `what` than the limit."""
    if found > (limit := LIMITS[what]):
        raise DataFileError(f"{source} has too many {what}: {found:,}, and the limit is {limit:,}. {advice}")


def quote(cell: object) -> str:
    """A name or a cell as it is shown in a message."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Sequence[str], most: int = 12) -> str:
    """The first `most` of `names`, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


class Account:
    """Gathers remarks, adds up those that recur in many files, and words advice for whoever reads it."""

    def __init__(self, command_line: bool = False, day_first: bool | None = None) -> None:
        self.command_line, self._counts, self._first = command_line, Counter[str](), dict[str, str]()
        self.day_first = day_first  # As the dates have shown it so far.
        self.packed = False  # Whether a time lacked its marks.

    def option(self, name: str, value: str | None = None) -> str:
        """An option as the user would type it: `--ignore 'a b'` in a terminal, `ignore='a b'` in Python."""
        if value is None or not self.command_line:
            return f"--{name}" if self.command_line else f"{name}={'' if value is None else repr(value)}"
        if "," in value and name in ("ignore", "recording", "missing"):
            value = '"' + value.replace('"', '""') + '"'
        return f"--{name} {shlex.quote(value)}"

    def note(self, remark: str) -> None:
        self._first.setdefault(remark, "")

    def count(self, what: str, number: int | np.integer, first: str = "") -> None:
        if number:
            self._counts[what] += int(number)
            self._first.setdefault(what, first)

    def count_rows(self, what: str, flags: np.ndarray, place: Callable[[int], str]) -> None:
        if flags.any():
            self.count(what, flags.sum(), place(int(flags.argmax())))

    def lines(self) -> tuple[str, ...]:
        counts = {what: f": {number:,}" for what, number in self._counts.items()}
        return tuple(f"{r}{counts.get(r, '')}{at and f' (first: {at})'}" for r, at in self._first.items())
