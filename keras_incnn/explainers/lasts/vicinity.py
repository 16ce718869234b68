"""The series to explain, the moves that lead away from it, and the black box's answers there."""

import numpy as np

from keras_incnn.explainers.lasts.goals import Goal
from keras_incnn.explainers.lasts.latent import LatentSpace, roughness
from keras_incnn.explainers.lasts.limits import Limits, Wishes


def lengths(moves: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(moves).sum(axis=(-2, -1)))


class Vicinity:
    """A move is a change of the series `x`, shaped like it, in standard deviations of each variable.

    `series` turns moves into what the variables can do. It keeps the gaps of `x`, which `filled` bridges.
    """

    def __init__(self, x: np.ndarray, space: LatentSpace, goal: Goal, wishes: Wishes) -> None:
        self.x, self.space, self.goal, self.free = x, space, goal, wishes.free
        self.filled = space.fill(x[None])[0]
        self.limits = Limits(self.filled, space.low, space.high, space.habits, wishes)
        self.code = space.encode(x[None])[0]
        self.origin = np.append(self.code, np.ones(x.shape[1]))
        self.detail = self.filled - space.decode(self.code[None])[0]
        self._marked = self._unfamiliar(self.series(np.zeros((1, *x.shape))))
        self.queries = 1  # The goal's.

    def moves(self, points: np.ndarray) -> np.ndarray:
        """The moves to `D(code) + gains × detail`, where the detail is what the VAE loses of `x`.

        A point is a code followed by a gain for each variable. With gains of 1 this is
        `x + D(code) − D(E(x))`, which starts at the series itself and not at the VAE's copy.
        """
        codes, gains = np.split(points, [len(self.code)], axis=1)
        reached = self.space.decode(codes) + gains[:, None] * self.detail
        return self.move_to(reached.clip(self.limits.low, self.limits.high)) * (
            self.free & ~np.isnan(self.x).all(axis=0)
        )

    def gains(self, codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The gains nearest to 1 that make each code's series as rough as is usual in its group.

        Vibration can mark a class, and the VAE leaves it in the detail.
        """
        decoded = self.space.decode(codes)
        kept = roughness(decoded + self.detail)
        wanted = kept.clip(*self.space.roughness[:, groups])
        # The larger root of |Δdecoded + gain × Δdetail|² = wanted².
        a = np.square(roughness(self.detail[None]))
        b = (np.diff(decoded, axis=1) * np.diff(self.detail.astype(float), axis=0)).sum(axis=1)
        root = np.sqrt(np.maximum(b**2 - a * (np.square(roughness(decoded)) - wanted**2), 0)) - b
        return np.divide(root.clip(0), a, out=np.ones_like(root), where=(wanted != kept) & (a > 0))

    def together(self, masks: np.ndarray) -> np.ndarray:
        """`(..., variables)` masks, with all the switches of each mode that they touch."""
        modes = self.space.habits.modes
        return masks @ (modes[:, None] == modes)

    def move_to(self, series: np.ndarray) -> np.ndarray:
        return np.nan_to_num((series - self.filled) / self.space.spread)

    def series(self, moves: np.ndarray) -> np.ndarray:
        return self.like_x(self.limits.apply(moves * self.space.spread))

    def like_x(self, series: np.ndarray) -> np.ndarray:
        """With the gaps and the precision of `x`."""
        return np.where(np.isnan(self.x), np.nan, series).astype(self.x.dtype)

    def answers(self, series: np.ndarray) -> np.ndarray:
        self.queries += len(series)
        return self.goal.black_box(series)

    def labels(self, series: np.ndarray) -> np.ndarray:
        return self.goal.labels(self.answers(series))

    def margins(self, series: np.ndarray) -> np.ndarray:
        """The goal's margins. A series gains nothing by making a sensor look broken to the model."""
        self.queries += len(series)
        broken = (self._unfamiliar(series) > self._marked).any(axis=1)
        return np.where(broken, -np.inf, self.goal.margins(series))

    def _unfamiliar(self, series: np.ndarray) -> np.ndarray:
        model = self.goal.black_box.model
        knows = getattr(model, "knows_sensors", False)
        return model.unfamiliar(series) if knows else np.zeros(series.shape[::2], bool)
