"""Learning the prior: how strong it is, and which columns and families matter for which output."""

import numpy as np

from keras_incnn.solving.axes import Axes
from keras_incnn.solving.head import Head, Spectrum, curvature, fit_head, spectrum
from keras_incnn.solving.problem import Problem, sums_by

_FACTOR = 3.0
_MOST_MOVES = 6
# Shares of the held-out loss: what counts as a change, and what promises more in the same direction.
_WORTH, _ONWARD = 0.01, 0.03


class Fitter:
    """A `head` on `axes`, and the two ways to improve its prior."""

    def __init__(self, axes: Axes, start: Head, problem: Problem) -> None:
        self.axes, self.problem = axes, problem
        self.sketch = spectrum(axes.scores, start.variance, problem)
        self.head = self._fitted(start.variance, self.sketch, start)

    def tune(self, factors: tuple[float, ...] = (1 / _FACTOR, _FACTOR)) -> Fitter:
        """Scale the whole prior down, or else up, for as long as held-out samples gain."""
        first = self.head
        for factor in factors if self.problem.folds else ():
            for _ in range(_MOST_MOVES):
                trial = self._fitted(self.head.variance * np.float32(factor), self.sketch, self.head)
                gain = 1 - trial.loss / (self.head.loss + 1e-30)
                if gain > _WORTH * (factor > 1):
                    self.head = trial
                if gain <= _ONWARD:
                    break
            if self.head is not first:
                break
        return self

    def reweigh(self, rounds: int = 1) -> Fitter:
        """Move the prior's variance to the features that are used, unless held-out samples lose."""
        for _ in range(rounds):
            before, sketch, variance = self.head, self.sketch, self._reweighed()
            self.sketch = spectrum(self.axes.scores, variance, self.problem)
            self.head = self._fitted(variance, self.sketch, before)
            if self.head.loss > before.loss:
                self.tune((1 / _FACTOR,))
            if self.head.loss > before.loss:
                self.head, self.sketch = before, sketch
            if self.head.loss > before.loss * (1 - _WORTH):
                break
        return self

    def _fitted(self, variance: np.ndarray, sketch: Spectrum, start: Head) -> Head:
        return fit_head(self.axes.scores, variance, sketch, start, self.problem)

    def _reweighed(self) -> np.ndarray:
        """MacKay's update: a group's variance grows if its weights are large for how many the data set."""
        axes, head, variance = self.axes, self.head, self.head.variance
        strength = curvature(head.scores[0], self.problem) * float(variance.mean())
        shared = self.sketch.determined(strength).clip(0, 0.999)
        relative = variance / (variance.mean(axis=(0, 1)) + 1e-30)
        determined = np.ascontiguousarray((shared * relative / (1 - shared + shared * relative)).T)
        used = np.divide(np.square(head.weights), variance, out=np.zeros_like(variance), where=variance > 0)
        used = np.ascontiguousarray(used.T)
        used *= determined.sum(axis=(0, 1)) / (used.sum(axis=(0, 1)) + 1e-30)

        # From the coarse to the fine. Each group stays near the ones above it until it has many weights.
        change = np.ones_like(used[:, :1])
        family = axes.family - axes.family.min()
        for group, patience, by_output in (
            (axes.column, 1.0, False),
            (family, 1.0, False),
            (axes.blocks(axes.kind), 2.0, False),
            (axes.blocks(axes.family), 1.0, False),
            (axes.column, 0.5, True),
        ):
            sums = sums_by(group, used), sums_by(group, determined * change)
            found, expected = sums if by_output else (each.sum(axis=1, keepdims=True) for each in sums)
            change = change * ((found + patience) / (expected + patience))[group]
        changed = np.ascontiguousarray(variance * change.T, np.float32)
        # Variance that is put to use goes further, so half of its growth is taken back.
        size = self.sketch.diagonal / (variance.mean(axis=(0, 1)) + 1e-30)
        return changed * np.float32(((variance @ size).sum() / (changed @ size).sum()) ** 0.5)
