"""Tasks in which one trait decides: autocorrelated series of 6 variables × 32 steps, with noisy labels.

The cause is on the first variable, or the first two. The third follows the first with a correlation of 0.6,
and the others are irrelevant. The traits are written out here, apart from the package's own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from benchmarks.planted_tasks import smooth_noise, unit

SAMPLES, STEPS, VARIABLES = 2000, 32, 6
NOISE, FLIPS, LAG = 0.3, 0.03, 3
TIME = np.arange(STEPS)
MOTIF = np.array([0, 1, 2, 3, 4, -4, -3, -2, -1, 0]) * 0.8

Rng = np.random.Generator


class Draw(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    thresholds: tuple[float, ...] = ()
    span: float = 0.0
    """From the trait's 1st percentile to its 99th."""


@dataclass(frozen=True)
class Task:
    """`plant` changes the series and returns the trait. A share of 25 to 50% is in the second class."""

    traits: tuple[str, ...]
    plant: Callable[[Rng, np.ndarray], np.ndarray]
    direction: str = "higher"
    term: tuple[int, ...] = (0,)

    def __call__(self, seed: int, samples: int = SAMPLES) -> Draw:
        rng = np.random.default_rng(seed)
        X = smooth_noise(rng, (samples, STEPS, VARIABLES))
        X[:, :, 2] = 0.6 * X[:, :, 0] + 0.8 * X[:, :, 2]
        trait, share = self.plant(rng, X), rng.uniform(0.25, 0.5)
        levels = {"higher": [1 - share], "lower": [share], "middle": [0.5 - share / 2, 0.5 + share / 2]}
        levels["extremes"] = [share / 2, 1 - share / 2]
        thresholds = np.quantile(trait, levels[self.direction]) if self.direction in levels else [0.5]
        noisy = trait + NOISE / len(thresholds) * trait.std() * rng.standard_normal(samples)
        y = np.searchsorted(thresholds, noisy) % 2 ^ (self.direction in ("lower", "extremes"))
        y ^= rng.random(samples) < FLIPS
        return Draw(X.astype("float32"), y, tuple(thresholds), np.ptp(np.quantile(trait, [0.01, 0.99])))


def _slope(series: np.ndarray) -> np.ndarray:
    return np.polyfit(TIME, series.T, 1)[0]


def _roughness(rng: Rng, X: np.ndarray) -> np.ndarray:
    """Each sample has a memory of its own, and all have one spread."""
    X[:, :, 0] = smooth_noise(rng, (len(X), STEPS, 1), rng.uniform(0.3, 0.9, (len(X), 1)))[:, :, 0]
    return np.abs(np.diff(X[:, :, 0])).mean(axis=1)


def _frequency(rng: Rng, X: np.ndarray) -> np.ndarray:
    frequency, phase = rng.uniform(0.06, 0.3, (len(X), 1)), rng.random((len(X), 1))
    X[:, :, 0] += rng.uniform(1.5, 3, (len(X), 1)) * np.sin(2 * np.pi * (frequency * TIME + phase))
    return frequency[:, 0]


def _peak(rng: Rng, X: np.ndarray) -> np.ndarray:
    X[:, :, 0] += 4 * np.exp(-0.5 * ((TIME - rng.uniform(2, STEPS - 3, (len(X), 1))) / 1.5) ** 2)
    return X[:, :, 0].argmax(axis=1).astype(float)


def _missing(rng: Rng, X: np.ndarray) -> np.ndarray:
    X[:, :, 0][rng.random((len(X), STEPS)) < rng.uniform(0, 0.6, (len(X), 1))] = np.nan
    return 100 * np.isnan(X[:, :, 0]).mean(axis=1)


def _correlation(rng: Rng, X: np.ndarray, lag: int = 0) -> np.ndarray:
    link = rng.uniform(-0.9, 0.9, (len(X), 1))
    X[:, :, 1] = link * np.roll(X[:, :, 0], lag, axis=1) + np.sqrt(1 - link**2) * X[:, :, 1]
    return np.array([np.corrcoef(x[: STEPS - lag, 0], x[lag:, 1])[0, 1] for x in X])


def _gap(rng: Rng, X: np.ndarray) -> np.ndarray:
    """Two sensors of one quantity, which wanders far more than they differ."""
    X[:, :, :2] += 2 * rng.standard_normal((len(X), 1, 1))
    return (X[:, :, 0] - X[:, :, 1]).mean(axis=1)


def _motif(rng: Rng, X: np.ndarray) -> np.ndarray:
    """A saw tooth or its mirror image, at any time: both have the same level, spread and roughness."""
    forward, starts = rng.random(len(X)) < 0.5, rng.integers(STEPS - len(MOTIF) + 1, size=(len(X), 1))
    X[np.arange(len(X))[:, None], starts + np.arange(len(MOTIF)), 0] += np.where(
        forward[:, None], MOTIF, -MOTIF
    )
    return forward.astype(float)


_ONE_TRAIT = [
    Task(("level",), lambda _, X: X[:, :, 0].mean(axis=1)),
    Task(("spread",), lambda _, X: X[:, :, 0].std(axis=1)),
    Task(("slope",), lambda _, X: _slope(X[:, :, 0])),
    Task(("minimum",), lambda _, X: X[:, :, 0].min(axis=1)),
    Task(("maximum",), lambda _, X: X[:, :, 0].max(axis=1)),
    Task(("roughness",), _roughness),
    Task(("frequency",), _frequency),
    Task(("last value",), lambda _, X: X[:, -1, 0]),
    Task(("time of peak",), _peak),
    Task(("missing",), _missing),
    Task(("correlation",), _correlation, term=(0, 1)),
]
TASKS = {
    **{f"{t.traits[0]}, {way}": replace(t, direction=way) for t in _ONE_TRAIT for way in ("higher", "lower")},
    "level, a band in the middle": replace(_ONE_TRAIT[0], direction="middle"),
    "level and spread": Task(
        ("level", "spread"), lambda _, X: unit(X[:, :, 0].mean(axis=1)) + unit(X[:, :, 0].std(axis=1))
    ),
    "correlation at a lag": Task(
        (f"correlation at {LAG}",), lambda rng, X: _correlation(rng, X, LAG), term=(0, 1)
    ),
    "gap, wide either way": Task(("gap",), _gap, "extremes", (0, 1)),
    "gap of unrelated sensors": Task(
        ("gap",), lambda _, X: (X[:, :, 0] - X[:, :, 1]).mean(axis=1), "extremes", (0, 1)
    ),
    "shape": Task(("shape",), _motif, "mixed"),
}
