"""Finding columns by name, and knowing some by their names."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache

from keras_incnn.data.readers.account import DataFileError, listing, quote

_UNITS = r"s|secs?|seconds|ms|millis(econds)?|us|ns|min|h|utc|local"
_DIGITS = r"yyyymmdd(hh(mm(ss)?)?)?|hhmm(ss)?"
_KINDS = {
    "time": rf"((unix|epoch|elapsed|utc|local) ?)?(date[ /]?time|time ?stamp|time|date|zeit|datum)"
    rf"( ({_UNITS}|{_DIGITS}))?|(unix|epoch|elapsed)( ?({_UNITS}))?|{_DIGITS}|uhrzeit",
    # These are the time only if they run like a clock: `T` is as often a temperature.
    "clock": r"(t|ts|secs?|seconds|ms|millis(econds)?)( \w+)?|t\d+|.*(time|stamp|clock).*|.+ed at",
    "a meter": r".*(meter|count|total|energ|volume|consum|zahler).*|(.+ )?[kmg]?wh",
    "recording": r"(recording|session|subject|trial)( ?id)?|(run|series|machine|device|patient) ?id",
    "tag": r"(tag|var(iable)?|param(eter)?|sensor|signal|channel|metric|measurement|item|(data ?)?point"
    r"|entity)( ?(name|id))?|name|key|field|topic",
    "source": r"(device|machine|host|node|station|asset|site)( ?(name|id))?|name|key|field|topic",
    "value": r"((tag|var|sensor) ?)?(value|val|reading)( ?num)?|(mess)?wert",
    "quality": r"quality|status|flags?|questionable|substituted|annotated|good",
    "an index": r"|unnamed \d+|index level \d+|level \d+ index",
    "an identifier": r"#|index|idx|row|(.+ |record)?id|(row|line|sample)( ?(number|no|nr|num|index))"
    r"|(batch|lot|serial|order|job)( ?(number|no|nr|num|name|code))?",
    "a comment": r"comments?|remarks?|notes",
    "named like a label": r"label|class",
    "a part of a date": r"year|month|day|hour|minute|second|millisecond|weekday",
}


@lru_cache(4096)
def name_key(name: str) -> str:
    """`name` without its letter case, accents and punctuation."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return " ".join(re.sub(r"[_()\[\]:.]", " ", letters.casefold()).split())


@lru_cache(4096)
def named_like(name: str) -> frozenset[str]:
    """What a column of this name may hold, other than a measurement."""
    return frozenset(kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, name_key(name)))


class Names:
    """The names of one file's columns."""

    def __init__(self, source: str, names: Sequence[str]) -> None:
        self.source, self.names = source, list(names)
        self._exact, self._loose = dict[str, list[int]](), dict[str, list[int]]()
        for position, name in enumerate(names):
            self._exact.setdefault(name, []).append(position)
            self._loose.setdefault(name_key(name), []).append(position)

    def matches(self, name: str) -> list[int]:
        """The columns called `name` exactly, or failing that, loosely."""
        return self._exact.get(name) or self._loose.get(name_key(name), [])

    def find(self, name: str) -> int:
        """The one column called `name`."""
        if not (found := self.matches(name)):
            raise DataFileError(self.missing(name))
        if len(found) > 1:
            both = f"columns {found[0] + 1} and {found[1] + 1} are both called {quote(name)}"
            raise DataFileError(f"{self.source}: {both}. Rename one.")
        return found[0]

    def claim(self, names: Sequence[str]) -> dict[int, str]:
        """The columns that `names` stand for. No column serves two, and an exact match comes first."""
        present = sorted(filter(self.matches, names), key=lambda name: name in self._exact)
        return {self.find(name): name for name in present}

    def missing(self, *names: str) -> str:
        close = get_close_matches(names[0], self.names, n=1, cutoff=0.75)
        lacks = "lacks the columns" if names[1:] else "has no column"
        hint, own = f"Did you mean {quote(close[0])}? " if close else "", listing([*map(quote, self.names)])
        return f"{self.source} {lacks} {listing([*map(quote, names)])}. {hint}Its columns are {own}."
