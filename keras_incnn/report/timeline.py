"""The timeline with which the report of a log opens. Its size does not grow with the rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.data.windows import Windows
from keras_incnn.events.behind import Behind
from keras_incnn.events.event import GAP
from keras_incnn.events.scan import scan
from keras_incnn.report.cases import Cases
from keras_incnn.report.reliance import as_measured
from keras_incnn.report.rounding import exact, rounded
from keras_incnn.results.base import printable
from keras_incnn.results.clock import Clock
from keras_incnn.results.event_words import describe_counts, describe_scores, rows_in_words
from keras_incnn.results.timeline import Timeline
from keras_incnn.results.timeline_plot import envelope

_SENSORS = 3
_OVERVIEW_POINTS, _DETAIL_POINTS = 1500, 200
_MOST_DETAILED, _MOST_LISTED = 50, 1000
_WINDOWS_IN_A_LOG = 5


class Story:
    """A log's timeline, and for its leading events the sample that explains each."""

    def __init__(self, line: Timeline, behind: Behind, cases: Cases) -> None:
        self._line, self._among = line, np.asarray(behind.log.among)
        self._events = events = _gathered(line)
        # Mistakes and alarms get the room first, and of those the longest.
        rank = np.lexsort((events["first"] - events["last"], ~events["mistake"], events["lane"] == "data"))
        self._listed = np.sort(rank[:_MOST_LISTED])
        self._detailed = rank[:_MOST_DETAILED].tolist()
        self._samples = {
            i: _telling(events.iloc[i], line, behind.until - 1, cases)
            for i in self._detailed
            if events["kind"][i] != GAP
        }

    @classmethod
    def of(cls, estimator: Any, cases: Cases) -> Story | None:
        """None unless the samples are windows of logs in which things happen."""
        X, has_labels = cases.X, not pd.isna(cases.labels).all()
        if not isinstance(X, Windows) or X.ends.max() < _WINDOWS_IN_A_LOG * X.window:
            return None
        if hasattr(estimator, "classes_") and estimator.alarms_ is None:
            return None
        behind = Behind.of(X, cases.labels if has_labels else None)
        if has_labels and not behind.label_changes and len(set(cases.labels)) > 1:
            return None  # Each recording is one class.
        line = scan(estimator.watched(), behind.log, estimator.relied_on())
        return cls(
            replace(line, readings=as_measured(estimator, line.readings[:, None])[:, 0]), behind, cases
        )

    def with_samples(self, chosen: np.ndarray) -> np.ndarray:
        """`chosen`, with the samples of the events in place of its last ones."""
        wanted = np.array([*dict.fromkeys(self._samples.values())], int)
        kept = np.union1d(chosen[: max(len(chosen) - len(wanted), len(chosen) // 2)], wanted)
        return np.r_[chosen[np.isin(chosen, kept)], np.setdiff1d(wanted, chosen)]

    def facts(self, estimator: Any) -> dict[str, Any]:
        """What the template puts into words."""
        line, is_tuned = self._line, estimator.alarms_ and estimator.alarms_["rehearsal"]
        return {
            "trade": is_tuned and estimator.alarm_trade().to_frame().to_dict("records"),
            "rows": int(np.sum(self._among)),
            "counts": describe_counts(line.events, line.classes, line.normal),
            "scores": line.scores and describe_scores(line.scores),
            "threshold": line.threshold,
            "has_normal": line.normal is not None,
            "is_partial": not np.all(self._among),
            "events": len(self._events),
            "listed": len(self._listed),
        }

    def for_script(self) -> dict[str, Any]:
        """Rows count through all recordings. A view has the least and the most of each run of rows."""
        line, events = self._line, self._events
        name, signal = line.signal()
        shown = [line.variable_names.index(variable) for variable in line.deciding[:_SENSORS]]
        curves = [signal, *line.readings.T[shown]]
        if line.classes is None and line.given is not None:
            curves.append(np.asarray(line.given, np.float32))
        start = int(np.argmax(self._among))
        overview = _view(line, curves, start, len(signal), _OVERVIEW_POINTS)
        listed = []
        for i, event in zip(self._listed.tolist(), events.iloc[self._listed].to_dict("records"), strict=True):
            entry = _words(line, event) | {"position": i, "sample": self._samples.get(i)}
            recording = np.searchsorted(line.offsets, event["first"], "right") - 1
            margin = max((event["last"] - event["first"]) // 2, 2 * line.window)
            first = max(event["first"] - margin, start, line.offsets[recording])
            stop = min(event["last"] + 1 + margin, line.offsets[recording + 1])
            entry["around"] = [int(first), int(stop)]
            if i in self._detailed and stop - first < _DETAIL_POINTS * overview["size"] > _DETAIL_POINTS:
                entry["view"] = _view(line, curves, int(first), int(stop), _DETAIL_POINTS)
            listed.append(entry)
        return {
            "signal": printable(name),
            "isProbability": line.classes is not None,
            "variables": shown,
            "lanes": ["true"] * (line.true_events is not None)
            + ["found"] * (line.classes is not None)
            + ["data"] * bool((events["lane"] == "data").any()),
            "edges": line.offsets[1:-1][: _OVERVIEW_POINTS // 10].tolist(),
            "overview": overview,
            "bars": {name: events[name].tolist() for name in ("lane", "first", "last", "label")},
            "events": listed,
        }


def _gathered(line: Timeline) -> pd.DataFrame:
    """Found and true events in order, with their rows counted through all recordings."""
    found = line.events.assign(lane=np.where(line.events["peak"].notna(), "found", "data"))
    found["mistake"] = found["verdict"].isin(["false", "wrong class"]) if "verdict" in found else False
    given = line.true_events
    true = [] if given is None else [given.assign(lane="true", mistake=~given["found"])]
    events = pd.concat([found, *true], ignore_index=True).astype({"mistake": bool})
    events["first"], events["last"] = line.spans(events).T
    events["class"] = events["label"]
    events["label"] = events["label"].map(printable)
    return events.sort_values("first", kind="stable", ignore_index=True)


def _telling(event: pd.Series, line: Timeline, ends: np.ndarray, cases: Cases) -> int:
    """The sample nearest to the event's peak or middle. One that has the event's class is preferred."""
    row = (event["first"] + event["last"]) // 2
    ends = np.where(np.isnan(cases.answers.predicted), np.inf, ends)  # Only an answer can be explained.
    if event["lane"] != "found" or line.classes is None:
        return int(np.abs(ends - row).argmin())
    row = event["first"] + event["peak"] - event["start"]
    inside = (ends >= event["first"]) & (ends <= event["last"])
    agrees = cases.answers.predicted == line.classes.tolist().index(event["class"])
    return int(np.lexsort((np.abs(ends - row), ~(inside & agrees)))[0])


def _words(line: Timeline, event: dict[str, Any]) -> dict[str, Any]:
    place = f"rows {event['start']:,} to {event['end']:,}"
    if line.times is not None:
        day, ticks, zone = Clock.of(line.times[[event["first"], event["last"]]])
        place = f"{day}{ticks[0]} to {ticks[1]}{zone}"
    if len(line.recordings) > 1:
        place = f"{event['recording']}, {place}"
    kind, verdict, why = event["kind"], event.get("verdict"), event["why"]
    if event["lane"] == "true":
        kind, verdict, why = "true event", "missed", "No alarm of its class opened in time"
        if event["found"]:
            verdict, why = "found", f"Found after {rows_in_words(event['delay'])}"
    return {
        "kind": kind,
        "place": printable(place),
        "why": printable(why),
        "verdict": None if pd.isna(verdict) else verdict,
        "mistake": event["mistake"],
        "confidence": exact(np.float32(event["confidence"])),
    }


def _view(line: Timeline, curves: list[np.ndarray], first: int, stop: int, points: int) -> dict[str, Any]:
    bands = [envelope(values[first:stop], points) for values in curves]
    rows = first + bands[0][0]
    recording = np.searchsorted(line.offsets, rows, "right") - 1
    clock = Clock("", [str(row) for row in rows - line.offsets[recording]], "")
    clock = clock if line.times is None else Clock.of(line.times[rows])
    size = -(-(stop - first) // points)
    signal = exact(np.where(np.isnan(bands[0][1:]), np.nan, rounded(np.array(bands[0][1:]))))
    return {
        "first": first,
        "size": size,
        "clock": clock._asdict(),
        "isTimed": line.times is not None,
        "recordings": [printable(name) for name in line.recordings[recording]] if np.ptp(recording) else None,
        # One row a point needs no second side.
        "curves": [sides[: 1 + (size > 1)] for sides in [signal, *(exact(band[1:]) for band in bands[1:])]],
    }
