"""The named traits of a variable and of a pair: what an engineer would read off a window.

To add one, add an entry to `OF_A_VARIABLE` or `OF_A_PAIR`. Stored effects refer to traits by name, so what
a name measures is part of the file format.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft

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
        padding = np.zeros(len(X), int)
        if (padded := np.isnan(X[:, 0]).all(axis=1)).any():
            padding[padded] = np.logical_and.accumulate(np.isnan(X[padded]).all(axis=2), axis=1).sum(axis=1)
        return cls(np.moveaxis(X, 2, 0)[variables], padding)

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
    """One number for each sample, and the words for it.

    Attributes:
        name: What `Effect.trait` calls it.
        measure: From a `Signal`, or from two and a lag, to the trait, with time counted in steps.
        meaning: Its definition.
        subject: How a sentence calls it, from the variables' names.
        unit: What follows a value of it. `{time}` stands for a unit of time.
        time_power: 1 for a time, -1 for a rate, and 0 where time does not enter.
        sides: The words for "less than" and "more than".
        lagged: Whether the lag matters to it.
    """

    name: str
    measure: Callable[..., np.ndarray]
    meaning: str
    subject: str
    unit: str = ""
    time_power: int = 0
    sides: tuple[str, str] = ("below", "above")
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


def _by_name(*traits: Trait) -> dict[str, Trait]:
    return {trait.name: trait for trait in traits}


def _of_a_variable(name: str, measure: Callable[[Signal], np.ndarray], meaning: str) -> Trait:
    return Trait(name, measure, meaning, f"{{0}}'s {name}")


def _time_of(name: str, step: Callable[[Signal], np.ndarray], meaning: str) -> Trait:
    return Trait(
        f"time of {name}",
        lambda s: s.if_it_varies(step(s)),
        meaning,
        f"{{0}}'s {name}",
        "{time}s into the window",
        time_power=1,
        sides=("less than", "more than"),
    )


OF_A_VARIABLE = _by_name(
    _of_a_variable("level", lambda s: s.level, "The mean"),
    _of_a_variable("spread", lambda s: s.spread, "The standard deviation"),
    Trait("slope", lambda s: s.slope, "The slope of the best straight line", "{0}'s slope", "per {time}", -1),
    _of_a_variable("minimum", lambda s: np.fmin.reduce(s.values, axis=-1), "The lowest value"),
    _of_a_variable("maximum", lambda s: np.fmax.reduce(s.values, axis=-1), "The highest value"),
    _of_a_variable(
        "roughness",
        lambda s: _ratio(s.changes.sum(axis=-1, dtype=float), s.count - 1),
        "The mean size of the change from one value to the next",
    ),
    Trait(
        "frequency",
        _frequency,
        "The strongest frequency, once the straight line is taken off",
        "{0}'s main frequency",
        "cycles per {time}",
        time_power=-1,
    ),
    _of_a_variable(
        "last value", lambda s: s.at(s.steps - 1 - s.seen[..., ::-1].argmax(axis=-1)), "The newest value"
    ),
    _time_of("peak", lambda s: s.filled(-np.inf).argmax(axis=-1), "When the highest value comes"),
    Trait("missing", _missing, "The share of steps without a value", "{0}'s missing share", "%"),
    _of_a_variable("first value", lambda s: s.at(s.seen.argmax(axis=-1)), "The oldest value"),
    _time_of("trough", lambda s: s.filled(np.inf).argmin(axis=-1), "When the lowest value comes"),
    _of_a_variable(
        "largest jump",
        lambda s: np.where(s.count > 1, s.changes.max(axis=-1, initial=0), np.nan),
        "The largest change from one value to the next",
    ),
)
"""The traits of one variable, the simplest first."""

OF_A_PAIR = _by_name(
    Trait("gap", lambda a, b, lag=0: a.level - b.level, "The first level less the second", "{0} minus {1}"),
    Trait(
        "correlation",
        _correlation,
        "Pearson's correlation, at the lag that matters most",
        "the correlation of {0} and {1}",
        lagged=True,
    ),
)
"""The traits of two variables that are one number. Their two `"levels"` together are a map."""

TRAITS = OF_A_VARIABLE | OF_A_PAIR


def lags(steps: int) -> list[int]:
    """The lags worth trying in a window of `steps`, the shortest first.

    >>> lags(8)
    [0, 1, -1, 2, -2]
    """
    longest = steps // 4
    sizes = np.unique(np.linspace(1, longest, min(longest, _MOST_LAGS)).round().astype(int))
    return [0, *(sign * int(size) for size in sizes for sign in (1, -1))]


def measure(X: np.ndarray, names: Sequence[str] = tuple(OF_A_VARIABLE)) -> np.ndarray:
    """`(samples, variables, traits)`: these traits of each variable of `X (samples, time, variables)`.

    >>> measure(np.array([[[np.nan], [1], [np.nan], [5]]]), ["level", "slope", "missing"]).round().tolist()
    [[[3.0, 2.0, 33.0]]]
    """
    signal = Signal.of(X)
    return np.stack([OF_A_VARIABLE[name].measure(signal).T for name in names], axis=-1, dtype=float)
