"""What counts as a match between an alarm and a true event.

An alarm finds a true event of its class if it opens during it, at most one window after it, or at most
one window before it and lasts into it. It finds one event at most. An alarm is false if it finds no event
of any class, or if it also stays on for more normal rows than its event has, and than two windows.
"""

from typing import NamedTuple

import numpy as np

NONE = -1


class Spans(NamedTuple):
    """Stretches of rows in order, each from `start` to `end` inclusive, with a class and a recording."""

    start: np.ndarray
    end: np.ndarray
    code: np.ndarray
    recording: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, starts: np.ndarray, normal: int | None) -> Spans:
        """The runs of one class in `codes`, but for `normal` and negative ones. `starts` begin recordings.

        >>> Spans.of(np.array([0, 1, 1, 1, 0, 2]), np.array([0, 3]), normal=0).end.tolist()
        [2, 3, 5]
        """
        is_first = np.ones(len(codes) + 1, bool)
        is_first[1:-1] = codes[1:] != codes[:-1]
        is_first[starts] = True
        edges = np.flatnonzero(is_first)
        start, end, code = edges[:-1], edges[1:] - 1, codes[edges[:-1]]
        kept = (code >= 0) & (code != normal)
        return cls(start[kept], end[kept], code[kept], np.searchsorted(starts, start[kept], "right") - 1)


class Matches(NamedTuple):
    """Positions among the other side's spans, or `NONE`."""

    found_by: np.ndarray
    """For each true event, the first alarm of its class."""
    noticed_by: np.ndarray
    """For each true event, the first alarm of any class."""
    finds: np.ndarray
    """For each alarm, the true event of its class."""
    false: np.ndarray
    """For each alarm, whether it is false."""

    @property
    def repeated(self) -> np.ndarray:
        """For each alarm, whether its event had been found before."""
        return (self.finds != NONE) & ~self.false & ~np.isin(np.arange(len(self.finds)), self.found_by)

    @property
    def wrong_class(self) -> np.ndarray:
        """For each alarm, whether it opens during an event of another class."""
        return (self.finds == NONE) & ~self.false


def match(alarms: Spans, true: Spans, window: int, has_normal: bool) -> Matches:
    """Without a normal class, a segment of another class is false, and so is time spent in one."""
    finds, false = _pair(alarms, true, window)
    found_by = noticed_by = _first(finds, len(true.start))
    if has_normal:
        any_alarm, any_event = (spans._replace(code=0 * spans.code) for spans in (alarms, true))
        notices, false = _pair(any_alarm, any_event, window)
        noticed_by = np.where(found_by == NONE, len(finds), found_by)
        np.minimum.at(noticed_by, notices[notices != NONE], np.flatnonzero(notices != NONE))
        noticed_by[noticed_by == len(finds)] = NONE
    return Matches(found_by, noticed_by, finds, false)


def _first(finds: np.ndarray, events: int) -> np.ndarray:
    first = np.full(events + 1, NONE)
    found, position = np.unique(finds, return_index=True)
    first[found] = position
    return first[:-1]


def _pair(alarms: Spans, true: Spans, window: int) -> tuple[np.ndarray, np.ndarray]:
    """The true event that each alarm finds, and whether the alarm is false."""
    if not len(true.start) or not len(alarms.start):
        return np.full(len(alarms.start), NONE), np.ones(len(alarms.start), bool)
    # One axis, on which other classes and other recordings are more than a window away.
    apart = window + 1
    length = max(alarms.end[-1], true.end[-1]) + apart * (max(alarms.recording[-1], true.recording[-1]) + 2)

    def placed(spans: Spans) -> tuple[np.ndarray, np.ndarray]:
        shift = spans.code.astype(np.int64) * length + spans.recording * apart
        return spans.start + shift, spans.end + shift

    opens, closes = placed(alarms)
    order = np.argsort(true.code, kind="stable")
    starts, ends = (np.r_[-np.inf, rows[order], np.inf] for rows in placed(true))
    last = np.searchsorted(starts, opens, "right") - 1
    early = (opens > ends[last]) & (starts[last + 1] <= np.minimum(opens + window, closes))
    event = last + early
    hit = early | (opens <= ends[last] + window)

    starts, ends = starts[1:-1], ends[1:-1]
    sizes = ends - starts + 1
    edges, true_rows = np.c_[starts, ends + 1].ravel(), np.c_[sizes.cumsum() - sizes, sizes.cumsum()].ravel()
    covered = np.interp(closes + 1, edges, true_rows) - np.interp(opens, edges, true_rows)
    overstays = closes + 1 - opens - covered > np.maximum(sizes[event - 1], 2 * window)
    return np.where(hit, order[event - 1], NONE), ~hit | overstays
