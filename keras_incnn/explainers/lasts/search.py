"""The counterfactual search: find a prototype of another class, and go as little of the way as will do.

A search that may take any direction finds the black box's soft spots: faint patterns that no real series
has. So every candidate here lies between the series and a prototype, a likely series of another class.
"""

from typing import Any

import numpy as np

from keras_incnn.explainers.lasts.choice import choose_variables
from keras_incnn.explainers.lasts.refinement import Refinement, Way
from keras_incnn.explainers.lasts.vicinity import Vicinity, lengths

_NEAREST, _HALVINGS, _WIDEST = 8, 4, 8.0
_CHECKS = 5


class Search:
    """Looks for a short move that gives a wanted class, up to `budget` queries in all.

    Prototypes are points (see `Vicinity.moves`), each drawn from one of the latent space's groups.
    """

    def __init__(self, vicinity: Vicinity, budget: int, rng: np.random.Generator) -> None:
        self.vicinity, self.space, self.rng = vicinity, vicinity.space, rng
        self.batch = int(np.clip(budget // 24, 4, 200))
        # Queries are kept for the last two steps: making the move firm, and checking it.
        self.refinement = Refinement(vicinity, budget - _CHECKS - 2 * self.batch)
        self.firming = Refinement(vicinity, budget - _CHECKS)
        self.traits, self.chosen = np.zeros_like(vicinity.code), vicinity.free

    def run(self) -> tuple[np.ndarray, Any] | None:
        """The counterfactual and the answer for it, or `None` if the budget ran out before one was found."""
        prototypes, groups = self._explore()
        if not len(prototypes):
            return None
        self.chosen, enough = choose_variables(self.refinement, self._moves(prototypes), self.batch)
        prototypes, groups = prototypes[enough], groups[enough]
        best = self._halve(prototypes)[: self.batch // 2]
        way, home = self._close_in(prototypes[best], groups[best])
        way = self.refinement.undo_needless(self.refinement.smooth(way))
        firm = self.firming.make_firm(way, self._variation(home))
        goal = self.vicinity.goal
        # Asked once more and alone, as the user would: a counterfactual is never taken on trust.
        for counterfactual in self.vicinity.series(np.stack([firm.move, way.move])):
            answer = self.vicinity.answers(counterfactual[None])
            is_sure = goal.confidence is None or self.vicinity.margins(counterfactual[None])[0] >= 0
            if is_sure and goal.wanted(goal.labels(answer))[0]:
                return counterfactual, answer.tolist()[0]
        return None

    def _moves(self, points: np.ndarray) -> np.ndarray:
        return self.vicinity.moves(points) * self.chosen

    def _explore(self) -> tuple[np.ndarray, np.ndarray]:
        """Prototypes to which the black box gives a wanted class, and the groups they were drawn from.

        If those that are like the background yield none, the draws grow ever wider.
        """
        count, width, likely = 3 * self.batch, 1.0, self._nearest_groups()
        leaders, homes = np.empty((0, len(self.vicinity.origin))), np.arange(0)
        for _ in range(self.vicinity.queries, self.refinement.limit, count):
            groups = np.resize(self.rng.permutation(likely), count)
            points = self._draw(groups, width)
            if len(leaders):
                # Where the black box says which draws came closest, most of the next ones lie around those.
                parents = self.rng.integers(len(leaders), size=2 * self.batch)
                groups[self.batch :], points[self.batch :] = homes[parents], leaders[parents]
                points[self.batch :, : len(self.traits)] += self.space.scatter(homes[parents], self.rng) / 2
            margins = self.refinement.margins(self._moves(points))
            if (found := margins >= 0).any():
                break
            best = np.argsort(-margins)[: self.batch // 8 + 1]
            best = best[margins[best] > np.median(margins)]
            leaders, homes = points[best], groups[best]
            width, likely = min(1.5 * width, _WIDEST), np.arange(len(self.space.means))
        return points[found], groups[found]

    def _nearest_groups(self) -> np.ndarray:
        """The groups to draw from first. Also notes how the series differs from the middle of its own."""
        means, vicinity = self.space.means, self.vicinity
        moves = vicinity.moves(np.hstack([means, vicinity.gains(means, np.arange(len(means)))]))
        nearest = np.argsort(lengths(moves))[: 2 * self.batch]
        labels = vicinity.labels(vicinity.series(moves[nearest]))
        self.traits = vicinity.code - means[nearest[np.argmax(labels == vicinity.goal.label)]]
        wanted = nearest[vicinity.goal.wanted(labels)]
        return wanted[:_NEAREST] if len(wanted) else nearest

    def _draw(self, groups: np.ndarray, width: float = 1.0) -> np.ndarray:
        """Prototypes: each group's mean, plus a blend of the series' own traits and the group's scatter."""
        angle = self.rng.uniform(0, np.pi / 2, (len(groups), 1))
        scatter = width * np.sqrt(self.rng.random(angle.shape)) * self.space.scatter(groups, self.rng)
        codes = self.space.means[groups] + np.cos(angle) * self.traits + np.sin(angle) * scatter
        gains = self.vicinity.gains(codes, groups)
        # Louder detail looks like noise, so it is tried only when the VAE's own shapes have failed.
        gains = gains.clip(max=1) if width == 1 else gains * self.rng.uniform(0, 2, (len(groups), 1))
        return np.hstack([codes, gains])

    def _halve(self, prototypes: np.ndarray) -> np.ndarray:
        """Halve the radius around the series for as long as its sphere holds a wanted class.

        The sphere is sampled towards the prototypes. Returns their positions, the most promising first.
        """
        offsets = prototypes - self.vicinity.origin
        reach = np.maximum(np.linalg.norm(offsets, axis=1), 1e-30)
        shortest, radius = lengths(self._moves(prototypes)), np.median(reach)
        alive = np.argsort(shortest)[: 2 * self.batch]
        for _ in range(_HALVINGS):
            radius /= 2
            shares = np.minimum(radius / reach[alive, None], 1)
            moves = self._moves(self.vicinity.origin + shares * offsets[alive])
            if not (hits := self.refinement.accepted(moves)).any():
                break
            shortest[alive[hits]] = np.minimum(shortest[alive], lengths(moves))[hits]
            alive = alive[hits][: self.batch // 2]
        return np.argsort(shortest)

    def _close_in(self, prototypes: np.ndarray, groups: np.ndarray) -> tuple[Way, int]:
        """Bisect towards the best prototypes, then towards blends of the winner with others of its group."""
        wholes = self._moves(prototypes)
        winner, way = self.refinement.shortest(wholes, Way(wholes[0], float(lengths(wholes[0]))))
        prototype, home = prototypes[winner or 0], groups[winner or 0]
        for most in (0.8, 0.6, 0.4):
            shares = self.rng.uniform(0.1, most, (self.batch, 1))
            blends = (1 - shares) * prototype + shares * self._draw(np.full(self.batch, home))
            winner, way = self.refinement.challenge(self._moves(blends), way)
            prototype = prototype if winner is None else blends[winner]
        return way, home

    def _variation(self, home: int) -> np.ndarray:
        """Moves as large as the differences between a series of the group `home` and that group's mean."""
        mean = self.space.means[[home]]
        scatter = self.space.scatter(np.full(max(1, self.batch // 7), home), self.rng)
        return (self.space.decode(mean + scatter) - self.space.decode(mean)) / self.space.spread
