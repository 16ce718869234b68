"""Finding columns by name, and knowing some by their names."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache

from keras_incnn.data.readers.account import DataFileError, listing, quote

_TIME = re.compile(
    r"((unix|epoch|elapsed|utc|local) ?)?(date ?time|time ?stamp|time|date|zeit|datum)"
    r"( (s|sec|seconds|ms|us|ns|min|h|utc|local))?|elapsed|epoch"
)
_MAYBE_TIME = re.compile(r"(t|ts|secs?|seconds|ms|millis(econds)?)( \w+)?|.*time.*")
_IDENTIFIER = re.compile(
    r"|unnamed \d+|index level \d+|level \d+ index|index|idx|row|(.+ )?id|"
    r"(row|line|sample)( ?(number|no|nr|num|index))|recording|session|subject|trial"
)
_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second", "millisecond", "weekday")
_NO_MEASUREMENTS = {
    "an index or identifier": _IDENTIFIER,
    "a comment": re.compile(r"comments?|remarks?|notes"),
    "named like a label": re.compile(r"label|class"),
}
_RECORDING = re.compile(r"(recording|session|subject|trial)( ?id)?|(run|series|machine|device|patient) ?id")


@lru_cache(4096)
def name_key(name: str) -> str:
    """`name` without its letter case, accents and punctuation."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return " ".join(re.sub(r"[_()\[\]:.]", " ", letters.casefold()).split())


def is_time_name(name: str) -> bool:
    return _TIME.fullmatch(name_key(name)) is not None


def may_name_time(name: str) -> bool:
    """Whether a column of this name is the time if it runs like a clock. `T` is as often a temperature."""
    return _MAYBE_TIME.fullmatch(name_key(name)) is not None


def is_recording_name(name: str) -> bool:
    return _RECORDING.fullmatch(name_key(name)) is not None


def why_no_variable(name: str, names: Sequence[str]) -> str | None:
    """What a column of this name holds, among the columns `names`, if not a measurement."""
    key = name_key(name)
    if key in _DATE_PARTS and sum(name_key(other) in _DATE_PARTS for other in names) > 1:
        return "a part of a date"
    return next((reason for reason, pattern in _NO_MEASUREMENTS.items() if pattern.fullmatch(key)), None)


class Names:
    """The names of one file's columns."""

    def __init__(self, source: str, names: Sequence[str]) -> None:
        self.source, self.names = source, list(names)
        self._exact: dict[str, list[int]] = {}
        self._loose: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._exact.setdefault(name, []).append(position)
            self._loose.setdefault(name_key(name), []).append(position)

    def matches(self, name: str) -> list[int]:
        """The columns called `name` exactly, or failing that, loosely."""
        return self._exact.get(name) or self._loose.get(name_key(name), [])

    def find(self, name: str) -> int:
        """The one column called `name`."""
        found = self.matches(name)
        if not found:
            raise DataFileError(self.missing(name))
        if len(found) > 1:
            raise DataFileError(
                f"{self.source}: columns {found[0] + 1} and {found[1] + 1} are both called {quote(name)}. "
                "Rename one."
            )
        return found[0]

    def find_all(self, names: Sequence[str]) -> list[int]:
        """A column of its own for each of `names`."""
        absent = [name for name in names if not self.matches(name)]
        if len(absent) > 1:
            shown = listing([quote(name) for name in absent])
            raise DataFileError(f"{self.source} lacks the columns {shown}. {self._offer()}")
        owners: dict[int, str] = {}
        for name in names:
            if (other := owners.setdefault(self.find(name), name)) != name:
                raise DataFileError(
                    f"{self.source} has one column for both {quote(other)} and {quote(name)}."
                )
        return [self.find(name) for name in names]

    def shown(self, position: int) -> str:
        return quote(self.names[position]) if self.names[position] else f"{position + 1} (no name)"

    def missing(self, name: str) -> str:
        close = get_close_matches(name, self.names, n=1, cutoff=0.75)
        hint = f"Did you mean {quote(close[0])}? " if close else ""
        return f"{self.source} has no column {quote(name)}. {hint}{self._offer()}"

    def _offer(self) -> str:
        return f"Its columns are {listing([quote(name) for name in self.names])}."
