"""Answers the rows of one recording as they come. `scan` feeds it many at a time, and `monitor` one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from keras_incnn.data.readers.recordings import MAX_HELD_ROWS
from keras_incnn.data.windows import take
from keras_incnn.events.clock import Clock
from keras_incnn.events.event import GAP, MISSING, UNFAMILIAR, Event, Terms
from keras_incnn.events.rule import UNDECIDED, AlarmRule
from keras_incnn.events.trackers import ClassTracker, MarkTracker, Place

# In windows. An alarm outlives a shorter gap, or a logger's hiccup would raise it twice.
LONG_GAP = 5


@dataclass(frozen=True)
class Model:
    """What watching a log needs of a model. A regressor has no `classes` and no `rule`."""

    window: int
    variable_names: tuple[str, ...]
    slide: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    """From `(rows, variables)` to each window's outputs, NaN if it has none, and its unfamiliar marks."""
    takes_gaps: bool = True
    """If not, a missing reading repeats the one before, for a few rows."""
    classes: np.ndarray | None = None
    rule: AlarmRule | None = None
    reasons: Callable[[np.ndarray, list[Any]], list[tuple[Terms, str]]] | None = None
    """From windows and a label for each to the terms that speak for it, and those in words."""

    def explained(self, events: list[Event]) -> list[Event]:
        """`events`, with the terms and the words behind each alarm or segment."""
        windows = [event.window for event in events if event.window is not None]
        if self.reasons is None or not windows:
            return events
        labels = [event.label for event in events if event.window is not None]
        reasons = iter(self.reasons(np.stack(windows), labels))
        return [event if event.window is None else _with(event, *next(reasons)) for event in events]


def window_by_window(
    answer: Callable[[Any], np.ndarray], rows: np.ndarray, window: int, outputs: int, takes_gaps: bool
) -> np.ndarray:
    """What `answer` gives for each window of `rows`, and NaN for one that it cannot take."""
    windows = sliding_window_view(rows, window, axis=0).transpose(0, 2, 1)
    if not (missing := np.isnan(rows)).any():
        found = answer(windows)
    else:
        lacking = sliding_window_view(missing.all(axis=1) if takes_gaps else missing.any(axis=1), window)
        asked = ~(lacking.all(axis=1) if takes_gaps else lacking.any(axis=1))
        found = np.full((len(windows), outputs), np.nan)
        if asked.any():
            found[asked] = answer(take(windows, asked))
    return np.where(np.isfinite(found).all(axis=1, keepdims=True), found, np.nan)


def _with(event: Event, terms: Terms, why: str) -> Event:
    return replace(event, terms=terms, why=why)


class Fed(NamedTuple):
    """Arrays with one entry a row, and the events that those rows opened and closed."""

    outputs: np.ndarray
    unfamiliar: np.ndarray
    held: np.ndarray
    opened: list[Event]
    closed: list[Event]


class Watcher:
    """Holds one window of rows, the rule's state and the open events, and nothing else."""

    def __init__(self, model: Model, recording: Any, first_row: int = 0) -> None:
        self._first_row = first_row
        self._model, self._recording, self._clock = model, recording, Clock()
        self._tail = self._recent = np.empty((0, len(model.variable_names)), np.float32)
        self._least = max(model.window // 2, 2)
        self.rows_seen, self._unbroken = 0, 0
        self._start_afresh()

    def feed(self, rows: np.ndarray, times: Any = None, ticks: np.ndarray | None = None) -> Fed:
        """`rows` are float32, with NaN for what is missing. `ticks` are their `times` as numbers."""
        window, count = self._model.window, len(rows)
        both = np.concatenate([self._tail, rows if self._model.takes_gaps else self._filled(rows)])
        outputs, unfamiliar = self._answer(both, count)
        jumps = np.zeros(count) if ticks is None else self._clock.jumps(ticks)
        position = np.arange(count)
        began = np.maximum.accumulate(np.where(jumps > 0, position, -self._unbroken))
        if (unanswered := position - began < window - 1).any():
            outputs[unanswered], unfamiliar[unanswered] = np.nan, False
        after_gap = ((jumps > 0) | (unanswered & (began > -self.rows_seen)))[:, None]
        missing, strange = np.isnan(rows), self._strange(unfamiliar, both)

        held, opened, closed = np.full(count, UNDECIDED), [], []
        cuts = np.flatnonzero(jumps > LONG_GAP * window).tolist()
        for number, (start, stop) in enumerate(pairwise([0, *cuts, count])):
            if number:
                closed += [replace(event, ongoing=False) for event in self.ongoing()]
                self._start_afresh()
            if start == stop:
                continue
            part = slice(start, stop)
            place = Place(self._first_row + self.rows_seen + start, None if times is None else times[part])
            marks = zip(self._marks, (strange, missing, after_gap), strict=True)
            changes = [tracker.follow(marked[part], place) for tracker, marked in marks]
            if self._classes is not None:
                doubted, known = unfamiliar[part].any(axis=1), both[: len(self._tail) + stop]
                held[part], change = self._classes.follow(outputs[part], doubted, known, place)
                changes.append(change)
            for new, ended in changes:
                opened += new
                closed += ended
        self._tail = both[max(len(both) - window + 1, 0) :].copy()
        self.rows_seen, self._unbroken = self.rows_seen + count, count - int(began[-1])
        return Fed(outputs, unfamiliar, held, opened, closed)

    def ongoing(self) -> list[Event]:
        """The events that are open."""
        trackers = self._marks if self._classes is None else (self._classes, *self._marks)
        return [event for tracker in trackers for event in tracker.ongoing()]

    def _start_afresh(self) -> None:
        model, recording = self._model, self._recording
        self._marks = (
            MarkTracker(recording, UNFAMILIAR, model.variable_names, self._least, pause=model.window),
            MarkTracker(recording, MISSING, model.variable_names, self._least, pause=0),
            MarkTracker(recording, GAP, [GAP], least=1, pause=0),
        )
        self._classes = None
        if model.classes is not None and model.rule is not None:
            self._classes = ClassTracker(recording, model.classes.tolist(), model.rule, model.window)

    def _filled(self, rows: np.ndarray) -> np.ndarray:
        both = np.concatenate([self._recent, rows])
        self._recent = both[-MAX_HELD_ROWS:].copy()
        if np.isnan(rows).any():
            return pd.DataFrame(both).ffill(limit=MAX_HELD_ROWS).to_numpy()[-len(rows) :]
        return rows

    def _answer(self, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The outputs and the marks of the last `count` of `rows`."""
        model = self._model
        outputs = np.full((count, 1 if model.classes is None else len(model.classes)), np.nan, np.float32)
        unfamiliar = np.zeros((count, rows.shape[1]), bool)
        if (windows := len(rows) - model.window + 1) > 0:
            outputs[-windows:], unfamiliar[-windows:] = model.slide(rows)
        return outputs, unfamiliar

    def _strange(self, unfamiliar: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The unfamiliar marks that a stretch of missing readings does not account for already."""
        if not unfamiliar.any():
            return unfamiliar
        absent = np.zeros((len(rows) + self._model.window, rows.shape[1]), np.int32)
        np.cumsum(np.isnan(rows), axis=0, out=absent[self._model.window :])
        in_window = absent[self._model.window :] - absent[: len(rows)]
        return unfamiliar & (in_window[-len(unfamiliar) :] < self._least)
