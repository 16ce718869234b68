"""How well the alarms of a log match its labels."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.events.clock import Clock
from keras_incnn.events.logs import Log
from keras_incnn.events.matching import NONE, Matches, Spans, match
from keras_incnn.events.rule import UNDECIDED
from keras_incnn.events.watcher import LONG_GAP
from keras_incnn.targets import recognise

_HOUR = 3600


def true_codes(labels: Any, classes: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the `classes` and then the labels that are new, or -1; and all of those.

    >>> codes, known = true_codes(["on", None, "jam", "off"], np.array(["off", "on"]))
    >>> codes.tolist(), known
    ([1, -1, 2, 0], ['off', 'on', 'jam'])
    """
    given, values = pd.factorize(pd.Series(labels))
    values = np.asarray(values, object)
    codes = recognise(values, classes)
    new = codes < 0
    codes[new] = len(classes) + np.arange(new.sum())
    return np.r_[codes, UNDECIDED][given], [*classes.tolist(), *values[new]]


class EventScoring:
    """The true events of a labelled log, beside the class that was `held` at each row."""

    def __init__(
        self, log: Log, classes: np.ndarray, normal: int | None, window: int, held: np.ndarray
    ) -> None:
        self._log, self._normal, self._held = log, normal, held
        self._cuts = cuts = _cuts(log, window)
        codes, self._labels = true_codes(log.labels, classes)
        self._truth = np.where(True if log.among is None else log.among, _bridged(codes, cuts), UNDECIDED)
        for _, offset, first, stop in log.pieces():
            # Where watching begins in mid-recording, what ends before the first answer was not left to it.
            lead_in = self._truth[first : min(first + window, stop) if first > offset else first]
            lead_in[: np.flatnonzero(np.diff(lead_in)).max(initial=-1) + 1] = UNDECIDED
        self._true, raised = (Spans.of(each, cuts, normal) for each in (self._truth, held))
        # An alarm over rows without a label is neither right nor false.
        labelled = np.r_[0, np.cumsum(self._truth != UNDECIDED)]
        judged = labelled[raised.end + 1] > labelled[raised.start]
        self._alarms = Spans(*(each[judged] for each in raised))
        self._matches: Matches = match(self._alarms, self._true, window, normal is not None)

    def verdicts(self) -> dict[int, str]:
        """What each alarm was, by the row of the log at which it opened."""
        matches = self._matches
        cases = [matches.false, matches.wrong_class, matches.repeated]
        verdicts = np.select(cases, ["false", "wrong class", "repeat"], "right")
        return dict(zip(self._alarms.start.tolist(), verdicts.tolist(), strict=True))

    @cached_property
    def true_events(self) -> pd.DataFrame:
        """A row for each true event, with the rows and the seconds until an alarm of its class, or of any."""
        log, true = self._log, self._true
        recording = log.recording_of(true.start)
        table = pd.DataFrame(
            {
                "recording": log.names[recording],
                "label": [self._labels[code] for code in true.code],
                "start": true.start - log.offsets[recording],
                "end": true.end - log.offsets[recording],
                "start_time": None if log.times is None else log.times[true.start],
                "end_time": None if log.times is None else log.times[true.end],
                "found": self._matches.found_by != NONE,
            }
        )
        for name, alarm in (("delay", self._matches.found_by), ("any_alarm_delay", self._matches.noticed_by)):
            opened = np.maximum(np.r_[self._alarms.start, 0][alarm], true.start)
            table[name] = np.where(alarm == NONE, np.nan, opened - true.start)
            if name == "delay":
                seconds = np.nan if log.seconds is None else log.seconds[opened] - log.seconds[true.start]
                table["delay_seconds"] = np.where(alarm == NONE, np.nan, seconds)
        return table

    def scores(self, watched: np.ndarray) -> dict[str, Any]:
        """`watched` are the rows with an answer. A figure that the log cannot give is None."""
        log, matches, normal, events = self._log, self._matches, self._normal, self.true_events
        exposed = watched & (self._truth != UNDECIDED if normal is None else self._truth == normal)
        astray = exposed & (self._held != (self._truth if normal is None else normal))
        seconds = 0.0
        if log.seconds is not None:
            steps = np.nan_to_num(np.diff(log.seconds, prepend=np.nan))
            steps[self._cuts] = 0
            seconds = steps[exposed].sum()
        found, false = events["found"], int(matches.false.sum())
        scores = {
            "events": len(events),
            "found": int(found.sum()),
            "missed": int((~found).sum()),
            "misnamed": int((~found & events["any_alarm_delay"].notna()).sum()),
            "false_alarms": false,
            "false_alarms_per_hour": _ratio(_HOUR * false, seconds),
            "false_alarms_per_1000_rows": _ratio(1000 * false, exposed.sum()),
            "false_alarm_share": _ratio(astray.sum(), exposed.sum()),
            "repeats": int(matches.repeated.sum()),
            "wrong_class": int(matches.wrong_class.sum()),
        }
        for name in ("delay", "delay_seconds"):
            delays = events[name].dropna()
            scores[f"median_{name}"] = float(delays.median()) if len(delays) else None
        return scores


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None


def _cuts(log: Log, window: int) -> np.ndarray:
    """The rows that begin a recording or end a long gap. No event continues over one, true or found."""
    if log.ticks is None:
        return log.offsets[:-1]
    jumps = np.concatenate([Clock().jumps(log.ticks[a:b]) for a, b in pairwise(log.offsets)])
    return np.union1d(log.offsets[:-1], np.flatnonzero(jumps > LONG_GAP * window))


def _bridged(codes: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Rows without a label take the one that stands on both sides of them, so that no event falls apart."""
    if (codes != UNDECIDED).all():
        return codes
    piece = np.searchsorted(cuts, np.arange(len(codes)), "right")
    pieces = pd.Series(codes).where(codes != UNDECIDED).groupby(piece)
    before = pieces.ffill()
    return before.where(before == pieces.bfill(), UNDECIDED).to_numpy(np.int32)
