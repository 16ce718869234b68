"""From the way to a prototype to a counterfactual: go only as far as needed, and only where needed."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, uniform_filter1d

from keras_incnn.explainers.lasts.vicinity import Vicinity, lengths

# A move that changes fewer cells, or a smoother one, is worth this much more distance.
_SLACK, _SMOOTH_SLACK = 1.003, 1.15
_STRETCH = 1.5
# A change smaller than this many standard deviations says nothing, and is lost in rounding.
_SHORTEST = 0.01
# A firm counterfactual keeps its class this often under this share of its class's ordinary variation.
_FIRM, _SHAKE = 0.85, 0.25
_BLOCKS, _SHORTEST_HOLE = 64, 6


class Way(NamedTuple):
    """A `whole` move, and the `length` along it at which the black box gave a wanted class."""

    whole: np.ndarray
    length: float

    @property
    def move(self) -> np.ndarray:
        return _cut(self.whole, self.length)


class Refinement:
    """Shortens and simplifies ways, until the vicinity has used `limit` queries."""

    def __init__(self, vicinity: Vicinity, limit: int) -> None:
        self.vicinity, self.limit = vicinity, limit

    def accepted(self, moves: np.ndarray) -> np.ndarray:
        """Which moves reach the goal."""
        return self.margins(moves) >= 0

    def margins(self, moves: np.ndarray) -> np.ndarray:
        """How far past the goal each move leads. One that the budget does not cover falls short."""
        margins = np.full(len(moves), -np.inf)
        asked = np.flatnonzero(lengths(moves) > 0)[: max(0, self.limit - self.vicinity.queries)]
        if len(asked):
            margins[asked] = self.vicinity.margins(self.vicinity.series(moves[asked]))
        return margins

    def shortest(self, wholes: np.ndarray, best: Way) -> tuple[int | None, Way]:
        """Which of `wholes` reaches a wanted class sooner than `best`, if any does, and the shorter way.

        All are bisected at once, at one common length, and those that fail where another succeeds drop out.
        """
        alive, winner, low, high = np.arange(len(wholes)), None, _SHORTEST, best.length
        while high - low > 0.002 * high and self.vicinity.queries < self.limit:
            tried = np.linspace(low, high, max(1, 3 // len(alive)) + 2)[1:-1]
            moves = np.concatenate([_cut(wholes[alive], length) for length in tried])
            accepted = self.accepted(moves).reshape(len(tried), -1)
            if not accepted.any():
                low = tried[-1]
                continue
            row = accepted.any(axis=1).argmax()
            alive, low, high = alive[accepted[row]], (tried[row - 1] if row else low), tried[row]
            winner = int(alive[0])
            best = Way(wholes[winner], min(high, float(lengths(wholes[winner]))))
        return winner, best

    def challenge(self, wholes: np.ndarray, best: Way) -> tuple[int | None, Way]:
        """As `shortest`, where most of `wholes` are no better than `best`: one query each shows that."""
        length = 0.97 * best.length
        better = np.flatnonzero(self.accepted(_cut(wholes, length)))[: max(1, len(wholes) // 4)]
        if not len(better) or length < _SHORTEST:
            return None, best
        winner, best = self.shortest(wholes[better], Way(wholes[better[0]], length))
        return int(better[winner or 0]), best

    def smooth(self, way: Way) -> Way:
        """`way` without its jitter, unless the black box needs that: it is mostly the background's noise."""
        whole = gaussian_filter1d(way.whole, max(1.0, len(way.whole) / 100), axis=0, mode="nearest")
        smooth = Way(whole, _SMOOTH_SLACK * way.length)
        return self.shortest(whole[None], smooth)[1] if self.accepted(smooth.move[None])[0] else way

    def undo_needless(self, way: Way) -> Way:
        """Give whole variables, then ever shorter stretches of time, back their own values.

        Other variables may go further to make up for one. A stretch of time must be needless by itself:
        were the rest to grow, the change would gather where the black box is most easily swayed.
        """
        for parts in (1, 1, 4, 8, 16, 16, 32, 32, 64, 1):
            size = lengths(way.whole)
            share = min(way.length / size, 1)
            share = min(1, _STRETCH * share, (1 + 2 * share) / 3) if parts == 1 else min(1, _SLACK * share)
            longest = _SLACK * way.length
            blocks = _blocks(way.whole, min(parts, len(way.whole)))
            needless = blocks[self.accepted(_cut(share * _without(way.whole, blocks), longest))]
            if not len(needless):
                continue
            counts = np.unique(np.linspace(0, len(needless) - 1, 12).round().astype(int))
            rests = _without(way.whole, needless.cumsum(axis=0)[counts])
            moves = _cut(share * rests, longest)
            for most in np.flatnonzero(self.accepted(moves))[-1:]:
                _, way = self.shortest(rests[[most]], Way(rests[most], float(lengths(moves[most]))))
        return way

    def make_firm(self, way: Way, variation: np.ndarray) -> Way:
        """Go on past the boundary until a little of the ordinary `variation` seldom undoes the new class.

        On the boundary itself, a sensitive black box answers to changes that are too small to see. So the
        move is at least as long as that little; one that is longer than all the variation is shaken less.
        """
        usual, whole = lengths(variation).mean(), lengths(way.whole)
        shakes = (
            _SHAKE * min(1, usual / way.length) * np.concatenate([0 * variation[:1], variation, -variation])
        )
        start, best, firmest = min(max(way.length, _SHAKE * usual), whole), way, 0.0
        for share in (0.002, 0.01, 0.04, 0.1, 0.2, 0.35, 0.6, 1.0):
            further = Way(way.whole, start + share * (whole - start))
            kept = self.accepted(further.move + shakes)
            if kept[0] and kept.mean() > firmest + 0.1 * (kept.mean() < _FIRM):
                best, firmest = further, kept.mean()
            if firmest >= _FIRM:
                break
        return best


def _cut(wholes: np.ndarray, length: float) -> np.ndarray:
    """Each move up to `length`. None is stretched: past its prototype it would leave the data."""
    return wholes * np.minimum(length / np.maximum(lengths(wholes), 1e-30), 1)[..., None, None]


def _without(move: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return move * (1 - masks).round(9)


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
    if parts > 8 or (parts > 1 and steps // parts < _SHORTEST_HOLE):
        # Short blocks only trim the ends of what changes: holes would be wiggles that no series has.
        beside_unchanged = maximum_filter1d(move == 0, 3, axis=0, mode="constant", cval=True)
        blocks = blocks[(blocks.round(9) * beside_unchanged).any(axis=(1, 2))]
    sizes = lengths(blocks.round(9) * move)
    return blocks[np.argsort(sizes)[np.count_nonzero(sizes == 0) :]]
