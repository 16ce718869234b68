"""Events and their scores in words, for Python, the terminal and the page alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.results.base import amount

_NOUNS = {
    "alarm": ("alarm", "alarms"),
    "segment": ("segment", "segments"),
    "unfamiliar": ("stretch of unfamiliar readings", "stretches of unfamiliar readings"),
    "missing": ("stretch of missing readings", "stretches of missing readings"),
    "gap": ("gap in time", "gaps in time"),
}


def describe_counts(events: pd.DataFrame, classes: np.ndarray | None, normal: int | None) -> str:
    """How many events there are of each kind."""
    counts = events["kind"].value_counts()
    parts = {
        kind: f"{counts[kind]:,} {_NOUNS[kind][int(counts[kind] > 1)]}" for kind in _NOUNS if kind in counts
    }
    if classes is not None and normal is not None:
        alarms = f"{parts.pop('alarm', 'no alarms')} (class {classes[normal]} is normal)"
        return ", ".join([alarms, *parts.values()])
    return ", ".join(parts.values()) or "no events"


def describe_scores(scores: Mapping[str, Any]) -> str:
    """The event scores as a sentence or two."""
    text = (
        f"Found {scores['found']:,} of {scores['events']:,} true events"
        if scores["events"]
        else "No true events"
    )
    if scores["median_delay"] is not None:
        seconds = scores["median_delay_seconds"]
        delay = rows_in_words(scores["median_delay"]) + (f" ({duration(seconds)})" if seconds else "")
        text += f", with a median delay of {delay}"
    if scores["misnamed"]:
        text += f"; {scores['misnamed']:,} more raised an alarm of another class"
    text += f". False alarms: {scores['false_alarms']:,}"
    if scores["false_alarms"] and scores["false_alarms_per_1000_rows"] is not None:
        hourly, by_rows = scores["false_alarms_per_hour"], scores["false_alarms_per_1000_rows"]
        text += f" ({amount(hourly)} an hour" if hourly else f" ({amount(by_rows)} in 1,000 rows"
        text += f"; wrongly on for {scores['false_alarm_share']:.1%} of the time)"
    return text


def rows_in_words(count: float) -> str:
    """A median may end in a half.

    >>> rows_in_words(1), rows_in_words(47.5), rows_in_words(1234567)
    ('1 row', '47.5 rows', '1,234,567 rows')
    """
    return f"{count:,.12g} row" + "s" * int(count != 1)


def duration(seconds: float) -> str:
    """A length of time in the unit that suits it.

    >>> duration(26), duration(540), duration(0.025), duration(3e5)
    ('26 s', '9 min', '0.025 s', '3.5 days')
    """
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{amount(seconds / size)} {unit}"
    return f"{amount(seconds)} s"
