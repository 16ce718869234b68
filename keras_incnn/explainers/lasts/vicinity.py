"""The series to explain, the moves that lead away from it, and the black box's answers there."""

from typing import Any

import numpy as np

from keras_incnn.explainers.black_box import BlackBox
from keras_incnn.explainers.lasts.latent import LatentSpace, roughness


def lengths(moves: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(moves).sum(axis=(-2, -1)))


class Vicinity:
    """A move is a change of the series `x`, shaped like it, in standard deviations of each variable.

    No move changes a variable that is not `free`, or takes one outside the range of the background and
    of `x`.
    """

    def __init__(
        self, x: np.ndarray, space: LatentSpace, black_box: BlackBox, target: Any, free: np.ndarray
    ) -> None:
        self.x, self.space, self.black_box, self.target, self.free = x, space, black_box, target, free
        self.code = space.encode(x[None])[0]
        self.origin = np.append(self.code, np.ones(x.shape[1]))
        self.detail = x - space.decode(self.code[None])[0]
        self._low = np.minimum(space.low, x.min(axis=0))
        self._high = np.maximum(space.high, x.max(axis=0))
        self.queries = 0
        self.label = self.ask(x[None]).tolist()[0]

    def moves(self, points: np.ndarray) -> np.ndarray:
        """The moves to `D(code) + gains × detail`, where the detail is what the VAE loses of `x`.

        A point is a code followed by a gain for each variable. With gains of 1 this is
        `x + D(code) − D(E(x))`, which starts at the series itself and not at the VAE's copy.
        """
        codes, gains = np.split(points, [len(self.code)], axis=1)
        reached = self.space.decode(codes) + gains[:, None] * self.detail
        return self.move_to(np.clip(reached, self._low, self._high)) * self.free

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

    def move_to(self, series: np.ndarray) -> np.ndarray:
        return (series - self.x) / self.space.spread

    def series(self, moves: np.ndarray) -> np.ndarray:
        return np.clip(self.x + moves * self.free * self.space.spread, self._low, self._high).astype(
            self.x.dtype
        )

    def ask(self, series: np.ndarray) -> np.ndarray:
        self.queries += len(series)
        return self.black_box(series)

    def wanted(self, labels: np.ndarray) -> np.ndarray:
        return labels != self.label if self.target is None else labels == self.target
