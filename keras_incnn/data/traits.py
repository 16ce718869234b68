"""The named traits of a variable and of a pair: what an engineer would read off a window.

To add one, add an entry to `OF_A_VARIABLE` or `OF_A_PAIR`. Stored effects refer to traits by key, so what
a key measures is part of the file format.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft

from keras_incnn.data.validation import Series, chunks, padding_of

# The spectrum is read this many times finer than the window resolves, so that a frequency moves smoothly.
_FINER_SPECTRUM = 4
_MOST_LAGS = 12


class Signal:
    """Series `(..., time)` that may hold NaN, and the sums that their traits share.

    `padding` counts each series' leading steps that are no part of its sample. A trait of a series with too
    few values is NaN.
    """

    def __init__(self, values: np.ndarray, padding: np.ndarray | int = 0) -> None:
        self.values, self.padding = np.ascontiguousarray(values, np.float32), padding
        self.seen = ~np.isnan(self.values)
        self.steps, self.whole = values.shape[-1], bool(self.seen.all())

    @classmethod
    def of(cls, X: np.ndarray, variables: Sequence[int] | int | slice = slice(None)) -> Self:
        """`(variables, samples, time)` from samples, or `(samples, time)` for one variable."""
        return cls(np.moveaxis(X, 2, 0)[variables], padding_of(X))

    @cached_property
    def count(self) -> np.ndarray:
        return self.seen.sum(axis=-1, dtype=np.float32)

    @cached_property
    def level(self) -> np.ndarray:
        return _ratio(self.filled(0).sum(axis=-1, dtype=float), self.count)

    @cached_property
    def centred(self) -> np.ndarray:
        """The values less their level, and 0 where they are missing."""
        centred = self.values - self.level[..., None].astype(np.float32)
        return centred if self.whole else np.where(self.seen, centred, 0)

    @cached_property
    def spread(self) -> np.ndarray:
        return np.sqrt(_ratio(_dot(self.centred, self.centred), self.count * (self.count > 1)))

    @cached_property
    def clock(self) -> np.ndarray:
        """The steps less their mean, and 0 where the value is missing."""
        steps = np.arange(self.steps, dtype=np.float32)
        if self.whole:
            return steps - steps.mean()
        return np.where(self.seen, steps - _ratio(self.seen @ steps, self.count)[..., None], 0)

    @cached_property
    def slope(self) -> np.ndarray:
        return _ratio(_dot(self.centred, self.clock), _dot(self.clock, self.clock))

    @cached_property
    def changes(self) -> np.ndarray:
        """The size of the change from each value to the next that is there, and 0 where there is none."""
        if self.whole:
            return np.abs(np.diff(self.values))
        latest = np.maximum.accumulate(self.seen * np.arange(self.steps), axis=-1)
        return np.nan_to_num(np.abs(np.diff(np.take_along_axis(self.values, latest, axis=-1))))

    def filled(self, value: float) -> np.ndarray:
        return self.values if self.whole else np.where(self.seen, self.values, value)

    def at(self, step: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.values, step[..., None], axis=-1)[..., 0]

    def if_it_varies(self, trait: np.ndarray) -> np.ndarray:
        return np.where(self.spread > 0, trait, np.nan)


@dataclass(frozen=True)
class Trait:
    """One number for each sample, or two for a map, and the words for it. docs/effects.md defines each.

    Attributes:
        name: What `Effect.trait` calls it.
        measure: From a `Signal`, or from two and a lag, to the trait, with time counted in steps.
        complexity: 0 to 2. Of two traits that account for a score about equally, the simpler is named.
        noun: What a sentence calls it, if not by its name.
        aside: What a sentence adds, so that its sign is clear.
        unit: What follows a value of it. `{unit}` is the sensor's unit, and `{time}` a unit of time.
        time_power: 1 for a time, -1 for a rate, and 0 where time does not enter.
        words: For less of it and more of it, and for less than a value and more than it.
        lagged: Whether the lag matters to it.
    """

    name: str
    measure: Callable[..., np.ndarray]
    complexity: int = 1
    noun: str = ""
    aside: str = ""
    unit: str = "{unit}"
    time_power: int = 0
    words: tuple[str, str, str, str] = ("lower", "higher", "below", "above")
    lagged: bool = False


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # In float32, the square of a reading such as 1e20 would overflow.
    return np.einsum("...t,...t->...", first, second, dtype=float)


def _frequency(signal: Signal) -> np.ndarray:
    waves = signal.centred - np.nan_to_num(signal.slope)[..., None].astype(np.float32) * signal.clock
    size = fft.next_fast_len(_FINER_SPECTRUM * signal.steps, real=True)
    return signal.if_it_varies(np.abs(fft.rfft(waves, size)).argmax(axis=-1) / size)


def _missing(signal: Signal) -> np.ndarray:
    return 100 - 100 * _ratio(signal.count, signal.steps - np.asarray(signal.padding))


def _time_of_gaps(signal: Signal) -> np.ndarray:
    steps = np.arange(signal.steps, dtype=np.float32)
    missing = ~signal.seen & (steps >= np.asarray(signal.padding)[..., None])
    return _ratio(missing @ steps, missing.sum(axis=-1))


def _correlation(first: Signal, second: Signal, lag: int = 0) -> np.ndarray:
    """Pearson's, of `first` with `second` as it is `lag` steps later."""
    if lag < 0:
        return _correlation(second, first, -lag)
    early, late = np.s_[..., : first.steps - lag], np.s_[..., lag:]
    a, b = first.centred[early], second.centred[late]
    count = np.asarray(a.shape[-1])
    if not (first.whole and second.whole):
        both = first.seen[early] & second.seen[late]
        a, b, count = a * both, b * both, both.sum(axis=-1)
    sum_a, sum_b, count = a.sum(axis=-1, dtype=float), b.sum(axis=-1, dtype=float), count * (count > 2)
    mean_a, mean_b = _ratio(sum_a, count), _ratio(sum_b, count)
    scale = (_dot(a, a) - sum_a * mean_a).clip(min=0) * (_dot(b, b) - sum_b * mean_b).clip(min=0)
    return _ratio(_dot(a, b) - sum_a * mean_b, np.sqrt(scale)).clip(-1, 1)


def _distance(first: Signal, second: Signal, lag: int = 0) -> np.ndarray:
    return Signal(np.abs(first.values - second.values)).level


def _time_of(name: str, step: Callable[[Signal], np.ndarray], complexity: int) -> Trait:
    return Trait(
        f"time of {name}",
        lambda s: s.if_it_varies(step(s)),
        complexity,
        unit="{time}s into the window",
        time_power=1,
        words=("earlier", "later", "less than", "more than"),
    )


_OF_A_VARIABLE = [
    Trait("level", lambda s: s.level, complexity=0),
    Trait("spread", lambda s: s.spread, complexity=0),
    Trait("slope", lambda s: s.slope, complexity=0, unit="{unit} per {time}", time_power=-1),
    Trait("minimum", lambda s: np.fmin.reduce(s.values, axis=-1)),
    Trait("maximum", lambda s: np.fmax.reduce(s.values, axis=-1)),
    Trait("roughness", lambda s: _ratio(s.changes.sum(axis=-1, dtype=float), s.count - 1)),
    Trait("frequency", _frequency, noun="main frequency", unit="cycles per {time}", time_power=-1),
    Trait("last value", lambda s: s.at(s.steps - 1 - s.seen[..., ::-1].argmax(axis=-1))),
    _time_of("peak", lambda s: s.filled(-np.inf).argmax(axis=-1), 1),
    Trait("missing", _missing, 0, "missing share", unit="%"),
    Trait("first value", lambda s: s.at(s.seen.argmax(axis=-1)), complexity=2),
    _time_of("trough", lambda s: s.filled(np.inf).argmin(axis=-1), 2),
    Trait(
        "largest jump",
        lambda s: np.where(s.count > 1, s.changes.max(axis=-1, initial=0), np.nan),
        complexity=2,
    ),
]
OF_A_VARIABLE = {trait.name: trait for trait in _OF_A_VARIABLE} | {
    "time of gaps": replace(
        _time_of("gaps", _time_of_gaps, 1),
        name="missing",
        noun="time of missing values",
    )
}

OF_A_PAIR = {
    "gap": Trait(
        "gap", lambda a, b, lag=0: a.level - b.level, complexity=0, aside="the first minus the second"
    ),
    "absolute gap": Trait("gap", _distance, noun="absolute gap"),
    "correlation": Trait("correlation", _correlation, 0, unit="", lagged=True),
    "levels": Trait("levels", lambda a, b, lag=0: np.stack([a.level, b.level]), 2),
}

TRAITS = OF_A_VARIABLE | OF_A_PAIR


def lags(steps: int) -> list[int]:
    """The lags worth trying in a window of `steps`, the shortest first.

    >>> lags(8)
    [0, 1, -1, 2, -2]
    """
    longest = steps // 4
    sizes = np.unique(np.linspace(1, longest, min(longest, _MOST_LAGS)).round().astype(int))
    return [0, *(sign * int(size) for size in sizes for sign in (1, -1))]


def measure(X: Series, names: Sequence[str] = tuple(OF_A_VARIABLE)) -> np.ndarray:
    """`(samples, variables, traits)`: these traits of each variable of `X (samples, time, variables)`.

    >>> measure(np.array([[[np.nan], [1], [np.nan], [5]]]), ["level", "slope", "missing"]).round().tolist()
    [[[3.0, 2.0, 33.0]]]
    """
    found = [[OF_A_VARIABLE[name].measure(signal) for name in names] for signal in map(Signal.of, chunks(X))]
    return np.concatenate(found, axis=2, dtype=float).T


def summarize(X: Series) -> np.ndarray:
    """A row a sample, for a plain model: all variables' levels, then their spreads, minima and maxima.

    >>> summarize(np.array([[[1.0], [np.nan], [3.0]]])).tolist()
    [[2.0, 1.0, 1.0, 3.0]]
    """
    return measure(X, ("level", "spread", "minimum", "maximum")).mT.reshape(len(X), -1).astype(np.float32)
