"""Chooses the alarm rule by replaying the answers that held-out training windows got."""

from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_incnn.data.overlap import locate
from keras_incnn.data.validation import Series
from keras_incnn.data.windows import Windows
from keras_incnn.events.matching import NONE, Matches, Spans, match
from keras_incnn.events.rule import USUAL_THRESHOLD, AlarmRule

THRESHOLDS = (0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MEMORIES = (0.1, 0.3, 1.0)  # in windows
_USUAL_MEMORY = 0.1
_FEWEST_WINDOWS_ON_END = 3
_MOST_WINDOWS, _MOST_VALUES = 10_000, 100_000
_TICKS_A_STEP = 3
# In missed events. People stop heeding a system that cries wolf.
_FALSE_ALARM, _NUISANCE = 2.0, 0.5
_LEAST_PROBABILITY = 1e-6


def untuned(normal: int | None, window: int) -> AlarmRule:
    """The rule where no held-out answers speak for another."""
    return AlarmRule(normal, USUAL_THRESHOLD, _memory(_USUAL_MEMORY, window))


def _memory(windows: float, window: int) -> float:
    # A very short window has no noise of its own averaged away.
    return windows * max(window, 10)


@dataclass(frozen=True)
class Rehearsal:
    """Held-out answers for windows that follow each other `step` rows apart. It holds no readings."""

    log_probabilities: np.ndarray
    y: np.ndarray
    units: np.ndarray
    starts: np.ndarray
    """The windows that follow no other."""
    window: int
    step: int

    @classmethod
    def of(cls, X: Series, y: np.ndarray, probabilities: np.ndarray, units: np.ndarray) -> Self | None:
        """None if the samples are no windows of logs. `probabilities` are NaN where none were held out."""
        window = X.shape[1]
        if isinstance(X, Windows):
            track, start = np.searchsorted(X.bounds, X.first, "right"), X.first
        else:
            track, start = locate(X)
        order = np.lexsort((start, track))
        order = order[~np.isnan(probabilities[order, 0])]
        steps = np.where(np.diff(track[order]) == 0, np.diff(start[order]), -1)
        order, steps = order[np.r_[True, steps != 0][: len(order)]], steps[steps != 0]  # Copies count once.
        if not (steps > 0).any():
            return None
        step = int(np.median(steps[steps > 0]))
        stretch = np.cumsum(np.r_[0, (steps < 0) | (steps > 2 * step)])
        most = min(_MOST_WINDOWS, _MOST_VALUES // probabilities.shape[1])
        if (every := min(-(-len(order) // most), window // step)) > 1:
            order, stretch, step = order[::every], stretch[::every], step * every
        kept = np.flatnonzero(np.bincount(stretch)[stretch] >= _FEWEST_WINDOWS_ON_END)
        if len(kept) > most:
            kept = kept[_spread_units(units[order[kept]], most)]
        if not len(kept):
            return None
        starts = np.flatnonzero(np.r_[True, (np.diff(stretch[kept]) != 0) | (np.diff(kept) > 1)])
        chosen = order[kept]
        logs = np.log(np.maximum(probabilities[chosen], _LEAST_PROBABILITY)).astype(np.float16)
        return cls(logs, y[chosen].astype(np.int32), pd.factorize(units[chosen])[0], starts, window, step)

    def tune(self, normal: int | None) -> AlarmRule:
        """Of the rules that do as well as the best, within the units' noise, the nearest to `untuned`."""
        thresholds, replay = _thresholds(normal), _Replay(self)
        grid = list(product(thresholds, _MEMORIES))
        rules = [AlarmRule(normal, threshold, _memory(memory, self.window)) for threshold, memory in grid]
        costs = np.array([replay.costs(rule) for rule in rules])
        excess = costs - costs[costs.sum(axis=1).argmin()]
        # The 1 stands for a mistake that the held-out rows happened not to show.
        noise = np.sqrt(excess.var(axis=1) * excess.shape[1] + 1)
        distance = np.array(
            [
                abs(thresholds.index(threshold) - thresholds.index(USUAL_THRESHOLD))
                + abs(_MEMORIES.index(memory) - _MEMORIES.index(_USUAL_MEMORY))
                for threshold, memory in grid
            ]
        )
        return rules[np.lexsort((excess.sum(axis=1), distance, excess.sum(axis=1) > noise))[0]]

    def trade(self, rule: AlarmRule) -> pd.DataFrame:
        """What `rule` does at each threshold. Delays are in rows, and known to within a step."""
        replay, rows = _Replay(self), []
        exposed = (self.y == rule.normal).sum() if rule.normal is not None else len(self.y)
        for threshold in sorted({*_thresholds(rule.normal), rule.threshold}):
            _, true, matches, delays = replay.run(replace(rule, threshold=threshold))
            found = matches.found_by != NONE
            rows.append(
                {
                    "threshold": threshold,
                    "found": found.sum(),
                    "missed": len(true.start) - found.sum(),
                    "false_alarms": matches.false.sum(),
                    "false_alarms_per_1000_rows": 1000 * matches.false.sum() / max(exposed * self.step, 1),
                    "median_delay": np.median(delays[found]) * replay.rows_a_tick if found.any() else np.nan,
                }
            )
        return pd.DataFrame(rows)


def _thresholds(normal: int | None) -> list[float]:
    return [threshold for threshold in THRESHOLDS if normal is not None or threshold > 0.5]


def _spread_units(units: np.ndarray, most: int) -> np.ndarray:
    """The positions of at most `most` samples: whole units from all over, or the start of a huge one."""
    codes = pd.factorize(units)[0]
    turn = np.random.default_rng(0).permutation(codes.max() + 1)
    return np.sort(np.argsort(turn[codes], kind="stable")[:most])


class _Replay:
    """A rehearsal with a few ticks from each window to the next, on which rules are run."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        ticks, count = min(rehearsal.step, _TICKS_A_STEP), len(rehearsal.y)
        self.rows_a_tick = rehearsal.step / ticks
        self.window = int(np.ceil(rehearsal.window / self.rows_a_tick))
        self.starts = rehearsal.starts * ticks
        before = np.arange(count) - 1
        before[rehearsal.starts] = rehearsal.starts
        share = np.arange(1, ticks + 1)[:, None] / ticks
        logs = rehearsal.log_probabilities.astype(np.float32)[:, None]
        self.probabilities = np.exp(share * logs + (1 - share) * logs[before]).reshape(count * ticks, -1)
        self.y = np.where(share.T > 0.5, rehearsal.y[:, None], rehearsal.y[before, None]).ravel()
        self.units = np.repeat(rehearsal.units, ticks)
        self._evidence: dict[Any, np.ndarray] = {}

    def run(self, rule: AlarmRule) -> tuple[Spans, Spans, Matches, np.ndarray]:
        """The alarms, the true events, their matches, and each found event's delay in ticks."""
        rule = replace(rule, memory=rule.memory / self.rows_a_tick)
        if (key := (rule.memory, rule.strongest)) not in self._evidence:
            stretches = pairwise([*self.starts, len(self.y)])
            self._evidence[key] = np.hstack([rule.smooth(self.probabilities[a:b])[0] for a, b in stretches])
        states = rule.decide(self._evidence[key], fresh=self.starts)
        alarms, true = (Spans.of(codes, self.starts, rule.normal) for codes in (states, self.y))
        matches = match(alarms, true, self.window, rule.normal is not None)
        return alarms, true, matches, (np.r_[alarms.start, 0][matches.found_by] - true.start).clip(0)

    def costs(self, rule: AlarmRule) -> np.ndarray:
        """Each unit's cost. A miss costs 1, and a late alarm the share of its event that it lets pass."""
        alarms, true, matches, delays = self.run(rule)
        lost = np.where(matches.found_by == NONE, 1, np.minimum(delays / (true.end - true.start + 1), 1))
        raised = _FALSE_ALARM * matches.false + _NUISANCE * (matches.repeated | matches.wrong_class)
        places = self.units[np.r_[true.start, alarms.start]]
        return np.bincount(places, np.r_[lost, raised], self.units.max() + 1)
