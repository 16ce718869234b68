"""The counterfactual search: find another class in the latent space, close in, undo what is not needed."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, uniform_filter1d

from keras_incnn.explainers.lasts.vicinity import Vicinity, lengths

# A move may be stretched this much, to make up for a part that is undone. More would leave the data.
_STRETCH = 2.0
# A move that changes fewer cells, or a smoother one, is worth this much more distance.
_SLACK, _SMOOTH_SLACK = 1.01, 1.15
# The result lies this far past the boundary, so that rounding does not put it back.
_MARGIN = 1.005
# A change smaller than this many standard deviations says nothing, and is lost in rounding.
_SHORTEST = 0.01
_BLOCKS, _COARSE = 64, 8


class Search:
    """Looks for the shortest move that gives a wanted class, up to `budget` queries in all.

    A point of the search is a latent code followed by a fade (see `Vicinity.moves`).
    """

    def __init__(self, vicinity: Vicinity, budget: int, rng: np.random.Generator) -> None:
        self.vicinity, self.rng = vicinity, rng
        self.origin = np.append(vicinity.code, 0.0)
        self.batch = int(np.clip(budget // 24, 4, 200))
        # Two queries are kept for the last check.
        self.limit = budget - 2

    def run(self) -> tuple[np.ndarray, Any] | None:
        """The counterfactual and its class, or `None` if the budget ran out before one was found."""
        points = self._explore()
        if not len(points):
            return None
        move = self._undo_needless(self._smooth(self._close_in(self._halve(points))))
        # Asked once more and alone, as the user would: a counterfactual is never taken on trust.
        for counterfactual in self.vicinity.series(np.stack([move * _MARGIN, move])):
            label = self.vicinity.ask(counterfactual[None])
            if self.vicinity.wanted(label)[0]:
                return counterfactual, label.tolist()[0]
        return None

    def _explore(self) -> np.ndarray:
        """Points of a wanted class: from the background's classes, and ever wider around them."""
        count, width = 3 * self.batch, 1.0
        for _ in range(self.vicinity.queries, self.limit, count):
            fades = self.rng.choice([0.0, 0.5, 1.0], count)
            points = np.column_stack([self.vicinity.space.draw(count, self.rng, width), fades])
            found, width = points[self._accepted(self._moves(points))], min(1.5 * width, 8.0)
            if len(found):
                break
        return found

    def _halve(self, found: np.ndarray) -> np.ndarray:
        """Halve the radius around the series for as long as its sphere holds a wanted class."""
        hits = found
        radius = np.median(np.linalg.norm(found - self.origin, axis=1))
        for _ in range(4):
            radius /= 2
            # In many dimensions a direction at random finds nothing, so scatter those that worked.
            known = _unit(self.rng.choice(hits, self.batch) - self.origin)
            points = self._bounded(self.origin + radius * _unit(known + self._scatter(1.0)))
            hits = points[self._accepted(self._moves(points))]
            if not len(hits):
                break
            found = np.concatenate([hits, found])
        return found

    def _close_in(self, points: np.ndarray) -> np.ndarray:
        """Bisect along the best directions, then along directions near the winner."""
        moves = self._moves(points)
        nearest = np.argsort(lengths(moves))[: 3 * self.batch // 2]
        winner, best = self._shortest(moves[nearest], moves[nearest[0]])
        point = points[nearest[winner or 0]]
        for width in (0.8, 0.5, 0.3):
            points = self._bounded(point + np.linalg.norm(point - self.origin) * self._scatter(width))
            winner, best = self._shortest(self._moves(points), best)
            point = point if winner is None else points[winner]
        return best

    def _shortest(self, moves: np.ndarray, best: np.ndarray) -> tuple[int | None, np.ndarray]:
        """Which of `moves` reaches a wanted class at a shorter length than `best`, and that move.

        All are bisected at once, at one common length, and those that fail where another succeeds drop out.
        """
        sizes = np.maximum(lengths(moves), 1e-30)
        alive, winner = np.arange(len(moves)), None
        low, high = _SHORTEST, float(lengths(best))
        if 0.97 * high <= low:
            return None, best
        # Most directions are no better than the best so far, and one query each shows that.
        tried = np.array([0.97 * high]) if len(moves) > 1 else np.linspace(low, high, 9)[1:-1]
        for _ in range(8):
            factors = np.minimum(tried[:, None] / sizes[alive], _STRETCH)
            candidates = factors[:, :, None, None] * moves[alive]
            accepted = self._accepted(candidates.reshape(-1, *best.shape)).reshape(factors.shape)
            if accepted.any():
                row, column = np.argwhere(accepted)[0]
                winner, best, alive = int(alive[column]), candidates[row, column], alive[accepted[row]]
                low, high = (tried[row - 1] if row else low), tried[row]
            else:
                low = tried[-1]
            if high - low < 0.005 * high or (winner is None and len(moves) > 1):
                break
            alive = alive[: self.batch // 2]
            tried = np.linspace(low, high, max(1, 6 // len(alive)) + 2)[1:-1]
        return winner, best

    def _smooth(self, move: np.ndarray) -> np.ndarray:
        """`move` without its jitter, unless the black box needs that: it is mostly the background's noise."""
        smooth = gaussian_filter1d(move, max(1.0, len(move) / 100), axis=0, mode="nearest")
        smooth *= min(_SMOOTH_SLACK * lengths(move) / max(lengths(smooth), 1e-30), _STRETCH)
        return self._shortest(smooth[None], smooth)[1] if self._accepted(smooth[None])[0] else move

    def _undo_needless(self, move: np.ndarray) -> np.ndarray:
        """Give whole variables, then ever shorter stretches of time, back their own values."""
        room, shortest = _STRETCH, float(lengths(move))
        for parts in (1, 1, 4, 8, 16, 16, 32, 32, 1):
            blocks = _blocks(move, min(parts, len(move)))
            singly, _ = _without(move, blocks, _SLACK * shortest, room)
            needless = blocks[self._accepted(singly)]
            if not len(needless):
                continue
            counts = np.unique(np.linspace(0, len(needless) - 1, 12).round().astype(int))
            jointly, gains = _without(move, needless.cumsum(axis=0)[counts], _SLACK * shortest, room)
            for most in np.flatnonzero(self._accepted(jointly))[-1:]:
                _, move = self._shortest(jointly[[most]], jointly[most])
                room *= lengths(jointly[most]) / lengths(move) / gains[most]
                shortest = min(shortest, float(lengths(move)))
        return move

    def _accepted(self, moves: np.ndarray) -> np.ndarray:
        """Which moves give a wanted class. One that the budget does not cover counts as refused."""
        accepted = np.zeros(len(moves), bool)
        asked = np.flatnonzero(lengths(moves) > 0)[: max(0, self.limit - self.vicinity.queries)]
        if len(asked):
            accepted[asked] = self.vicinity.wanted(self.vicinity.ask(self.vicinity.series(moves[asked])))
        return accepted

    def _moves(self, points: np.ndarray) -> np.ndarray:
        return self.vicinity.moves(points[:, :-1], points[:, -1])

    def _scatter(self, width: float) -> np.ndarray:
        directions = _unit(self.rng.standard_normal((self.batch, len(self.origin))))
        return directions * self.rng.uniform(0, width, (self.batch, 1))

    @staticmethod
    def _bounded(points: np.ndarray) -> np.ndarray:
        return np.column_stack([points[:, :-1], points[:, -1].clip(0, 1)])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def _blocks(move: np.ndarray, parts: int) -> np.ndarray:
    """Masks that sum to one over the cells that `move` changes, those with the least change first.

    Their edges are ramps: a jump would be a new feature, which a black box might react to.
    """
    steps, changed = len(move), np.flatnonzero(np.abs(move).sum(axis=0))
    stretches = np.eye(parts)[np.arange(steps) * parts // steps].T
    stretches = uniform_filter1d(stretches, steps // parts // 4 * 2 + 1, axis=1, mode="nearest")
    groups = np.array_split(changed, min(len(changed), max(1, _BLOCKS // parts)))
    variables = np.array([np.isin(np.arange(move.shape[1]), group) for group in groups])
    blocks = np.einsum("pt,gv->pgtv", stretches, variables).reshape(-1, *move.shape)
    if parts > _COARSE:
        # Short blocks only trim the ends of what changes: holes inside it would be wiggles that no series has.
        beside_unchanged = maximum_filter1d(move == 0, 3, axis=0, mode="constant", cval=True)
        blocks = blocks[(blocks.round(9) * beside_unchanged).any(axis=(1, 2))]
    sizes = lengths(blocks.round(9) * move)
    return blocks[np.argsort(sizes)[np.count_nonzero(sizes == 0) :]]


def _without(
    move: np.ndarray, masks: np.ndarray, length: float, room: float
) -> tuple[np.ndarray, np.ndarray]:
    """`move` less each mask, stretched to `length` but at most `room` times; and those factors."""
    rest = move * (1 - masks).round(9)
    gains = np.minimum(length / np.maximum(lengths(rest), 1e-30), room)
    return rest * gains[:, None, None], gains
