"""Tasks whose cause is known: autocorrelated series of 6 variables × 12 steps, with noisy labels.

A cause is written on the first variables. Each seed then shuffles the columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keras_incnn.data import sliding_windows

SAMPLES, STEPS, VARIABLES, MEMORY = 2000, 12, 6, 0.7
PAIR, TRIPLE = (0, 1), (0, 1, 2)


class Draw(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    truth: tuple[int, ...] | None


def smooth_noise(rng: np.random.Generator, shape: tuple[int, int, int], memory: float = MEMORY) -> np.ndarray:
    X = rng.standard_normal(shape)
    for t in range(1, shape[1]):
        X[:, t] = memory * X[:, t - 1] + (1 - memory**2) ** 0.5 * X[:, t]
    return X


def unit(score: np.ndarray) -> np.ndarray:
    return (score - score.mean()) / score.std()


def level(series: np.ndarray) -> np.ndarray:
    return unit(series.mean(axis=1))


def _shuffled(rng: np.random.Generator, draw: Draw) -> Draw:
    order = rng.permutation(draw.X.shape[2])
    truth = draw.truth and tuple(sorted(np.argsort(order)[list(draw.truth)].tolist()))
    return draw._replace(X=draw.X[:, :, order].astype(np.float32), truth=truth)


@dataclass(frozen=True)
class Planted:
    """Classes are equal parts of `cause` plus `noise` times its spread; a share `flips` is then relabelled.

    Each of `links` is (source, target, correlation).
    """

    cause: Callable[..., np.ndarray]
    truth: tuple[int, ...] | None = None
    links: tuple[tuple[int, int, float], ...] = ()
    classes: int = 2
    noise: float = 0.5
    flips: float = 0.0

    def __call__(self, seed: int | list[int], samples: int = SAMPLES, variables: int = VARIABLES) -> Draw:
        rng = np.random.default_rng(seed)
        X = smooth_noise(rng, (samples, STEPS, variables))
        for source, target, correlation in self.links:
            X[:, :, target] = correlation * X[:, :, source] + (1 - correlation**2) ** 0.5 * X[:, :, target]
        score = unit(self.cause(*X.transpose(2, 0, 1))) + self.noise * rng.standard_normal(samples)
        y = np.searchsorted(np.quantile(score, np.arange(1, self.classes) / self.classes), score)
        wrong = (y + rng.integers(1, self.classes, samples)) % self.classes
        return _shuffled(rng, Draw(X, np.where(rng.random(samples) < self.flips, wrong, y), None, self.truth))


@dataclass(frozen=True)
class Recorded:
    """Windows, one every `step`, of recordings, each with its own levels and correlation of one pair.

    The class shifts two variables' levels. It sets the sign of that correlation only if there is a `truth`.
    """

    recordings: int
    grouped: bool = True
    truth: tuple[int, ...] | None = None
    step: int = 3

    def __call__(self, seed: int | list[int], samples: int = SAMPLES, variables: int = VARIABLES) -> Draw:
        rng, step, count = np.random.default_rng(seed), self.step, self.recordings
        rows = smooth_noise(rng, (count, STEPS + step * (samples // count - 1), variables))
        labels = np.arange(count) % 2
        correlation = rng.uniform(-0.4, 0.4, (count, 1)) + (labels[:, None] - 0.5 if self.truth else 0)
        rows[:, :, 1] = correlation * rows[:, :, 0] + np.sqrt(1 - correlation**2) * rows[:, :, 1]
        rows += 0.7 * rng.standard_normal((count, 1, variables))
        rows[:, :, 2:4] += 0.5 * labels[:, None, None]
        windows = sliding_windows(list(rows), labels, STEPS, step)
        groups = windows.groups if self.grouped else None
        return _shuffled(rng, Draw(np.asarray(windows), windows.y, groups, self.truth))


def _curved_sum(a: np.ndarray, b: np.ndarray, c: np.ndarray, *_: np.ndarray) -> np.ndarray:
    return level(np.sin(2 * a)) + unit(b.max(axis=1)) + unit(c.std(axis=1))


def _knotty_sum(a: np.ndarray, b: np.ndarray, *_: np.ndarray) -> np.ndarray:
    """No feature of the additive model matches these parts, so its misfit is large."""
    return unit(np.tanh(2 * a[:, 3] * a[:, 9])) + unit(abs(b[:, 2] - b[:, 7])) + unit(np.cos(2 * level(a)))


def _counted_sum(a: np.ndarray, b: np.ndarray, *_: np.ndarray) -> np.ndarray:
    return level(a[:, 1:] * a[:, :-1] < 0) + unit(np.ptp(b, axis=1)) + unit(b.argmax(axis=1))


def _is_rough(series: np.ndarray) -> np.ndarray:
    largest_jump = abs(np.diff(series)).max(axis=1)
    return largest_jump > np.median(largest_jump)


def _trend(series: np.ndarray) -> np.ndarray:
    return series[:, STEPS // 2 :].mean(axis=1) - series[:, : STEPS // 2].mean(axis=1)


TASKS: dict[str, Callable[..., Draw]] = {
    "product": Planted(lambda a, b, *_: level(a * b), PAIR),
    "lagged product": Planted(lambda a, b, *_: level(a[:, 3:] * b[:, :-3]), PAIR),
    "product beside stronger main effects": Planted(
        lambda a, b, c, d, *_: 0.4 * level(a * b) + level(c) + level(d), PAIR
    ),
    "a + b + a × b of the levels": Planted(lambda a, b, *_: (1 + level(a)) * (1 + level(b)), PAIR),
    "product with correlated bystanders": Planted(
        lambda a, b, c, *_: level(a * b) + level(c), PAIR, links=((1, 2, 0.9), (0, 3, 0.8))
    ),
    "product, 5 classes": Planted(lambda a, b, c, *_: level(a * b) + level(c), PAIR, classes=5),
    "distance": Planted(lambda a, b, *_: level(abs(a - b)), PAIR),
    "larger of the two": Planted(lambda a, b, *_: level(np.maximum(a, b)), PAIR),
    "both high at once": Planted(lambda a, b, *_: np.minimum(a, b).max(axis=1), PAIR),
    "gate": Planted(lambda a, b, *_: level(a * (b > 0.5)), PAIR),
    "ring": Planted(lambda a, b, *_: level(abs(np.hypot(a, b) - 1.2) < 0.4), PAIR),
    "peaks close in time": Planted(lambda a, b, *_: abs(a.argmax(axis=1) - b.argmax(axis=1)), PAIR),
    "trends agree": Planted(lambda a, b, *_: _trend(a) * _trend(b) > 0, PAIR),
    "one is rough, not both": Planted(lambda a, b, *_: _is_rough(a) ^ _is_rough(b), PAIR),
    "correlation, 60 recordings": Recorded(60, truth=PAIR),
    "triple product": Planted(lambda a, b, c, *_: level(a * b * c), TRIPLE),
    "pure noise": Planted(lambda a, *_: level(a), flips=0.5),
    "linear sum": Planted(lambda a, b, *_: level(a) + level(b)),
    "linear sum, 10% wrong labels": Planted(lambda a, b, *_: level(a) + level(b), noise=0, flips=0.1),
    "non-linear sum": Planted(_curved_sum),
    "linear sum, correlated": Planted(lambda a, b, *_: level(a) + level(b), links=((0, 1, 0.8),)),
    "non-linear sum, correlated, 4 classes": Planted(_curved_sum, links=((0, 1, 0.8),), classes=4),
    "knotty sum, correlation 0.95": Planted(_knotty_sum, links=((0, 1, 0.95),), noise=0.3),
    "sum of counts, correlated": Planted(_counted_sum, links=((0, 1, -0.8),), noise=0.3),
    "8 recordings, no groups": Recorded(8, grouped=False),
    "12 recordings, no overlap, no groups": Recorded(12, grouped=False, step=STEPS),
    "25 recordings": Recorded(25),
}
