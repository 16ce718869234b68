"""Turn what holds at each row into events, some rows at a time and in constant memory.

Each tracker's `follow` gives the events that open and those that close, and `ongoing` those in between.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from keras_incnn.events.event import ALARM, GAP, MISSING, SEGMENT, UNFAMILIAR, Event
from keras_incnn.events.rule import UNDECIDED, AlarmRule, Alarms

_WHY = {
    UNFAMILIAR: "unlike anything in training: {}",
    MISSING: "no readings: {}",
    GAP: "the clock jumps, and no window crosses that",
}
type Changes = tuple[list[Event], list[Event]]


class Place(NamedTuple):
    """Where some rows lie: the number of the first, and the times of all."""

    first: int
    times: Any

    def at(self, position: int) -> tuple[int, Any]:
        return self.first + int(position), None if self.times is None else self.times[position]


@dataclass
class _Open:
    start: tuple[int, Any]
    end: tuple[int, Any]
    count: int = 0


@dataclass
class _OpenAlarm(_Open):
    code: int = UNDECIDED
    total: float = 0.0
    highest: float = -1.0
    peak: int = 0
    window: np.ndarray | None = None


class ClassTracker:
    """Alarms, or segments where no class is normal."""

    def __init__(self, recording: Any, classes: Sequence[Any], rule: AlarmRule, window: int) -> None:
        self._recording, self._classes, self._window = recording, classes, window
        self._alarms, self._kind = Alarms(rule), SEGMENT if rule.normal is None else ALARM
        self._open: _OpenAlarm | None = None

    def follow(
        self, outputs: np.ndarray, doubted: np.ndarray, rows: np.ndarray, place: Place
    ) -> tuple[np.ndarray, Changes]:
        """Also gives the class that is held at each row. `rows` end where `outputs` do."""
        states, opened, closed = self._alarms.follow(outputs, doubted), [], []
        changes = np.flatnonzero(states[1:] != states[:-1]) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(states)]):
            code = int(states[start])
            if self._open is not None and self._open.code != code:
                closed.append(self._event(self._open, ongoing=False))
                self._open = None
            if code in (UNDECIDED, self._alarms.rule.normal):
                continue
            is_new = self._open is None
            alarm = self._open = self._open or _OpenAlarm(place.at(start), place.at(start), code=code)
            alarm.end, shares = place.at(stop - 1), outputs[start:stop, code]
            answered = ~np.isnan(shares)
            shares = np.where(answered, shares, 0)
            # Summed one by one, so that the last bit does not depend on where the calls are cut.
            alarm.total = np.concatenate([[alarm.total], shares]).cumsum()[-1]
            alarm.count += int(answered.sum())
            if shares[peak := int(shares.argmax())] > alarm.highest:
                last = len(rows) - len(outputs) + start + peak
                alarm.highest, alarm.peak = shares[peak], place.first + start + peak
                alarm.window = rows[last + 1 - self._window : last + 1].copy()
            if is_new:
                opened.append(self._event(alarm, ongoing=True))
        return states, (opened, closed)

    def ongoing(self) -> list[Event]:
        return [] if self._open is None else [self._event(self._open, ongoing=True)]

    def _event(self, alarm: _OpenAlarm, ongoing: bool) -> Event:
        rows, times = zip(alarm.start, alarm.end, strict=True)
        label, confidence = self._classes[alarm.code], round(float(alarm.total / alarm.count), 6)
        event = Event(self._recording, self._kind, label, rows[0], rows[1], times[0], times[1], ongoing)
        return replace(event, confidence=confidence, peak=alarm.peak, window=alarm.window)


class MarkTracker:
    """For each of `names`, stretches of at least `least` marked rows, with at most `pause` rows between."""

    def __init__(self, recording: Any, kind: str, names: Sequence[str], least: int, pause: int) -> None:
        self._recording, self._kind, self._names = recording, kind, names
        self._least, self._pause = least, pause
        self._open: dict[int, _Open] = {}

    def follow(self, marks: np.ndarray, place: Place) -> Changes:
        """`marks` are `(rows, names)`."""
        if not self._open and not marks.any():
            return [], []
        opened, closed = [], []
        for column in sorted({*np.flatnonzero(marks.any(axis=0)).tolist(), *self._open}):
            current = self._open.pop(column, None)
            for first, last, count in self._runs(marks[:, column]):
                if current and place.first + first - current.end[0] > self._pause + 1:
                    closed.append((column, current))
                    current = None
                current = current or _Open(place.at(first), place.at(first))
                current.end, current.count = place.at(last), current.count + count
                if current.count - count < self._least <= current.count:
                    opened.append((column, current))
            if current and place.first + len(marks) - current.end[0] > self._pause + 1:
                closed.append((column, current))
            elif current:
                self._open[column] = current
        return self._events(opened, ongoing=True), self._events(closed, ongoing=False)

    def ongoing(self) -> list[Event]:
        return self._events(sorted(self._open.items()), ongoing=True)

    def _runs(self, marks: np.ndarray) -> list[list[int]]:
        """The first and last row and the count of each run that is an event, or may be part of one."""
        if len(rows := np.flatnonzero(marks)) < 2:
            return [[row, row, 1] for row in rows.tolist()]
        edges = np.r_[0, np.flatnonzero(np.diff(rows) > self._pause + 1) + 1, len(rows)]
        runs = np.c_[rows[edges[:-1]], rows[edges[1:] - 1], np.diff(edges)]
        kept = runs[:, 2] >= self._least
        kept[[0, -1]] = True
        return runs[kept].tolist()

    def _events(self, stretches: Iterable[tuple[int, _Open]], ongoing: bool) -> list[Event]:
        """Variables that fail together share one event."""
        together: dict[tuple[int, int], tuple[_Open, list[str]]] = {}
        for column, stretch in stretches:
            if stretch.count >= self._least:
                key = stretch.start[0], stretch.end[0]
                together.setdefault(key, (stretch, []))[1].append(self._names[column])
        return [
            Event(
                *(self._recording, self._kind, self._kind, start, end),
                start_time=stretch.start[1],
                end_time=stretch.end[1],
                ongoing=ongoing,
                terms=tuple((name,) for name in names if self._kind != GAP),
                why=_WHY[self._kind].format(", ".join(names)),
            )
            for (start, end), (stretch, names) in together.items()
        ]
