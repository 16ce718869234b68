"""One event, and the table of many."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

ALARM, SEGMENT, UNFAMILIAR, MISSING, GAP = KINDS = ("alarm", "segment", "unfamiliar", "missing", "gap")
type Terms = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Event:
    """A stretch of a recording, from the row `start` to the row `end` inclusive.

    An "alarm" or a "segment" has a class as its label. `confidence` is that class's mean probability, and
    `terms` and `why` explain the window that ends at `peak`, where the probability was highest.
    The kinds "unfamiliar", "missing" and "gap" are their own label, and `terms` are their variables.
    `ongoing` says that the event had not ended at the last row seen.
    """

    recording: Any
    kind: str
    label: Any
    start: int
    end: int
    start_time: Any = None
    end_time: Any = None
    ongoing: bool = False
    confidence: float | None = None
    peak: int | None = None
    terms: Terms = ()
    why: str = ""
    window: np.ndarray | None = field(default=None, repr=False, compare=False)
    """The readings that `why` is about."""


COLUMNS = [each.name for each in fields(Event) if each.compare]


def in_order(events: Iterable[Event]) -> list[Event]:
    """One recording's events by their start."""
    return sorted(events, key=lambda event: (event.start, KINDS.index(event.kind), event.end))


def to_frame(events: Iterable[Event]) -> pd.DataFrame:
    """A row an event."""
    table = pd.DataFrame([[getattr(event, name) for name in COLUMNS] for event in events], columns=COLUMNS)
    return table.astype({"start": int, "end": int, "ongoing": bool, "confidence": float, "peak": "Int64"})
