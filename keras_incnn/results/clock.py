"""The times of one sample's steps, as they are written on an axis or in a sentence."""

import re
from typing import Any, NamedTuple, Self

import pandas as pd

_DAY = re.compile(r"^\d{4}-\d\d-\d\d |^0 days ")
_ZONE = re.compile(r"[+-]\d\d:\d\d$")


class Clock(NamedTuple):
    """Step `i` is at `day + ticks[i] + zone`. The day and the zone stand apart if all steps share them.

    >>> Clock.of(pd.date_range("2024-03-14 08:00+01:00", periods=2, freq="10s"))
    Clock(day='2024-03-14 ', ticks=['08:00:00', '08:00:10'], zone='+01:00')
    """

    day: str
    ticks: list[str]
    zone: str

    @classmethod
    def of(cls, times: Any) -> Self:
        texts = [str(text) for text in pd.Series(times).astype(str)]
        day, zone = (_shared(pattern, texts) for pattern in (_DAY, _ZONE))
        return cls(day, [text.removeprefix(day).removesuffix(zone) for text in texts], zone)


def _shared(pattern: re.Pattern[str], texts: list[str]) -> str:
    found = {"".join(pattern.findall(text)) for text in texts}
    return found.pop() if len(found) == 1 else ""
