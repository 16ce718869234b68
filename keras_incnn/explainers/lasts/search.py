"""The counterfactual search: find a prototype of another class, and go as little of the way as will do.

A search that may take any direction finds the black box's soft spots: faint patterns that no real series
has. So every candidate here lies between the series and a prototype, a likely series of another class.
"""

from typing import Any

import numpy as np

from keras_incnn.explainers.lasts.choice import ever_more_variables, halves
from keras_incnn.explainers.lasts.refinement import Refinement, Way
from keras_incnn.explainers.lasts.vicinity import Vicinity, lengths

_NEAREST, _HALVINGS, _WIDEST = 8, 4, 8.0
_CHECKS, _MOST_HALVED, _FURTHEST = 5, 2, 2.0
_ROUNDS, _STRIDE, _GAIN_STRIDE = 4, 0.7, 0.2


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
        prototypes, groups = self._shorten(*self._narrow(prototypes, groups))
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
        """Prototypes that reach the goal, and the groups they were drawn from.

        If those that are like the background yield none, the draws grow ever wider.
        """
        count, width, likely = 3 * self.batch, 1.0, self._nearest_groups()
        for _ in range(self.vicinity.queries, self.refinement.limit, count):
            groups = np.resize(self.rng.permutation(likely), count)
            points = self._draw(groups, width)
            found = self._climb(points, groups, self.refinement.margins(self._moves(points)))
            if len(found[0]) or self.vicinity.queries >= self.refinement.limit:
                break
            width, likely = min(1.5 * width, _WIDEST), np.arange(len(self.space.means))
        return found

    def _climb(
        self, points: np.ndarray, groups: np.ndarray, margins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Those of `points` that reach the goal; or else of a few rounds of draws around the closest.

        Labels alone do not say which are closest.
        """
        for _ in range(_ROUNDS):
            if not self.vicinity.goal.is_graded or not -np.inf < margins.max() < 0:
                break
            leaders = np.argsort(-margins)[: self.batch // 12 + 1]
            parents = np.resize(leaders, self.batch)
            codes, gains = np.split(points[parents], [len(self.traits)], axis=1)
            codes = codes + _STRIDE * self.space.scatter(groups[parents], self.rng)
            drawn = np.hstack([codes, gains * self.rng.lognormal(0, _GAIN_STRIDE, gains.shape)])
            points, groups = np.concatenate([points[leaders], drawn]), groups[np.r_[leaders, parents]]
            margins = np.r_[margins[leaders], self.refinement.margins(self._moves(drawn))]
        return points[margins >= 0], groups[margins >= 0]

    def _narrow(self, points: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Choose as few variables as will do. Returns the prototypes that reach the goal by those alone."""
        if self.vicinity.goal.confidence is None and self.chosen.sum() > 1:
            # A distant class can be reached by one wild variable, which is no small change.
            sizes = lengths(self._moves(points))
            points, groups = (each[sizes <= _FURTHEST * sizes.min()] for each in (points, groups))
        nearly, enough = None, None
        for attempt in ever_more_variables(self.refinement, self._moves(points), self.batch):
            if attempt.margins.max() >= 0:
                enough = attempt
                break
            nearly = attempt
        if nearly:
            self.chosen = nearly.best_mask
            found = self._climb(points[nearly.tried], groups[nearly.tried], nearly.margins)
            if len(found[0]):
                return found
        self.chosen = enough.best_mask if enough else self.vicinity.free
        if not enough:
            return points, groups
        winner = enough.tried[enough.margins.argmax()]
        others = np.delete(np.arange(len(points)), winner)[: 2 * self.batch]
        kept = np.r_[winner, others[self.refinement.accepted(self._moves(points[others]))]]
        return points[kept], groups[kept]

    def _shorten(self, points: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where several variables must change, try to do with half the time in one after another."""
        whole = self.chosen.astype(bool)
        self.chosen = np.tile(whole.astype(float), (len(self.vicinity.x), 1))
        for _ in range(min(_MOST_HALVED, whole.sum()) * (len(set(self.space.habits.modes[whole])) > 1)):
            before, masks = self.chosen, halves(self.vicinity, self.chosen)[: self.batch]
            if not len(masks):
                break
            self.chosen = masks[self.refinement.margins(self._moves(points[:1]) * masks).argmax()]
            some = slice(self.batch // 2)
            found = self._climb(
                points[some], groups[some], self.refinement.margins(self._moves(points[some]))
            )
            if not len(found[0]):
                self.chosen = before
                break
            points, groups = found
        return points, groups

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
