"""How well the alarms of a log match its labels."""

from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.events.logs import Log
from keras_incnn.events.matching import NONE, Matches, Spans, match
from keras_incnn.events.rule import UNDECIDED

_HOUR = 3600


def true_codes(labels: Any, classes: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the `classes` and then the labels that are new, or -1; and all of those.

    >>> codes, known = true_codes(["on", None, "jam", "off"], np.array(["off", "on"]))
    >>> codes.tolist(), known
    ([1, -1, 2, 0], ['off', 'on', 'jam'])
    """
    given, values = pd.factorize(pd.Series(labels))
    known = classes.tolist()
    # One file may give as text the label that another gave as a number.
    positions = {str(label): i for i, label in enumerate(known)} | {label: i for i, label in enumerate(known)}
    codes = []
    for label in values.tolist():
        codes.append(positions.get(label, positions.get(str(label), len(known))))
        known += [label] * (codes[-1] == len(known))
    return np.array([*codes, UNDECIDED], np.int32)[given], known


class Scoring:
    """The true events of a labelled log, beside the class that was `held` at each row."""

    def __init__(
        self,
        log: Log,
        classes: np.ndarray,
        normal: int | None,
        window: int,
        held: np.ndarray,
        cuts: np.ndarray,
    ) -> None:
        """No event of either side continues over the rows `cuts`, which begin recordings or end long gaps."""
        self._log, self._normal, self._held = log, normal, held
        codes, self._labels = true_codes(log.labels, classes)
        self._truth = _bridged(codes, cuts)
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

    def tallies(self, watched: np.ndarray) -> pd.DataFrame:
        """Counts for each recording, which `summarize` adds up. `watched` are the rows with an answer."""
        log, matches, normal = self._log, self._matches, self._normal
        exposed = watched & (self._truth != UNDECIDED if normal is None else self._truth == normal)
        astray = exposed & (self._held != (self._truth if normal is None else normal))
        steps = np.full(len(exposed), np.nan)
        if log.seconds is not None:
            steps = np.nan_to_num(np.diff(log.seconds, prepend=np.nan)).clip(0)
            steps[log.offsets[:-1]] = 0
        alarms = {
            "false_alarms": matches.false,
            "repeats": matches.repeated,
            "wrong_class": matches.wrong_class,
        }
        rows = {"normal_rows": exposed, "rows_astray": astray, "normal_seconds": steps * exposed}
        owner = log.recording_of(self._alarms.start)
        table = {name: np.bincount(owner, counted, len(log.names)) for name, counted in alarms.items()}
        table |= {name: np.add.reduceat(each, log.offsets[:-1], dtype=float) for name, each in rows.items()}
        return pd.DataFrame(table).assign(recording=log.names)


def summarize(true_events: pd.DataFrame, tallies: pd.DataFrame) -> dict[str, Any]:
    """The scores of a log, or of several together. A figure that the data cannot give is None."""
    total, found = tallies.drop(columns="recording").sum(skipna=False), true_events["found"]
    false, hours = int(total["false_alarms"]), total["normal_seconds"] / _HOUR
    scores = {
        "events": len(true_events),
        "found": int(found.sum()),
        "missed": int((~found).sum()),
        "misnamed": int((~found & true_events["any_alarm_delay"].notna()).sum()),
        "false_alarms": false,
        "false_alarms_per_hour": _ratio(false, hours),
        "false_alarms_per_1000_rows": _ratio(1000 * false, total["normal_rows"]),
        "false_alarm_share": _ratio(total["rows_astray"], total["normal_rows"]),
        "repeats": int(total["repeats"]),
        "wrong_class": int(total["wrong_class"]),
    }
    for name in ("delay", "delay_seconds"):
        delays = true_events[name].dropna()
        scores[f"median_{name}"] = float(delays.median()) if len(delays) else None
    return scores


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None


def _bridged(codes: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Rows without a label take the one that stands on both sides of them, so that no event falls apart."""
    if (codes != UNDECIDED).all():
        return codes
    piece = np.searchsorted(cuts, np.arange(len(codes)), "right")
    pieces = pd.Series(codes).where(codes != UNDECIDED).groupby(piece)
    before = pieces.ffill()
    return before.where(before == pieces.bfill(), UNDECIDED).to_numpy(np.int32)
