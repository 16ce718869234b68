"""What is to be fitted, and the several fits that are made of it at once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from keras_incnn.targets import Target

_BUNDLES_A_FOLD = 16


@dataclass(frozen=True)
class Problem:
    """The target of each sample, and which samples are evidence apart from which.

    Every step of the solver makes `1 + folds` fits side by side: fit 0 on all samples, and each other one
    without a fold. Whatever is chosen, each fit chooses from its own samples, so held-out scores are honest.

    Attributes:
        smoothing: How far each target is moved towards the baseline. Classes that separate then still have
            a solution, to which every sample contributes. The temperature makes up for the shrinking.
        doubt: The share of the targets that the temperature takes to be wrong, so that a flawless
            score on few units does not make the model certain.
    """

    target: Target
    baseline: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    units: np.ndarray
    folds: list[tuple[np.ndarray, np.ndarray]]
    smoothing: float
    doubt: float
    pull: np.ndarray | float = 0.0
    """`(fits, outputs, axes)`: what samples that are not in memory add to the loss's gradient."""

    @classmethod
    def of(cls, target: Target, y: np.ndarray, weight: np.ndarray, units: np.ndarray, folds: Any) -> Self:
        samples, count = len(y), int(units.max()) + 1
        # It steadies a fit to little evidence, and would bend the link where there is much.
        smoothing = max(min(0.1, (25 / count) ** 2), min(0.4, (120 / samples) ** 4))
        smoothing *= not target.continuous  # A number cannot separate, and would be drawn off its limits.
        doubt = max(0.7 / count, 1 / samples) * (1 - 1 / target.outputs)
        baseline = target.baseline(y, weight).astype(np.float32)
        return cls(target, baseline, y, weight, units, folds, smoothing, doubt)

    def slopes(self, scores: np.ndarray) -> np.ndarray:
        """The gradient of each fit's weighted loss in its `scores (fits, outputs, samples)`."""
        slopes = self.target.gradient(self.y, scores.mT).mT
        slopes -= self._towards_baseline
        slopes *= self.training_weight[:, None]
        return slopes

    @cached_property
    def _towards_baseline(self) -> np.ndarray:
        return (
            self.smoothing * self.target.gradient(self.y, np.tile(self.baseline, (len(self.y), 1))).T.copy()
        )

    @cached_property
    def training_weight(self) -> np.ndarray:
        """`(fits, samples)`: each sample's weight in each fit."""
        weight = np.zeros((1 + len(self.folds), len(self.y)), np.float32)
        weight[0] = self.weight
        for fit, (train, _) in enumerate(self.folds, 1):
            weight[fit, train] = self.weight[train]
        return weight

    @cached_property
    def left_out_of(self) -> np.ndarray:
        """The fit that each sample tests, or 0 if it tests none."""
        fit = np.zeros(len(self.y), int)
        for index, (_, test) in enumerate(self.folds):
            fit[test] = 1 + index
        return fit

    @cached_property
    def testing_weight(self) -> np.ndarray:
        """Sums to 1 over the samples that test a fit."""
        weight = self.weight * (self.left_out_of > 0)
        return weight / (weight.sum() or 1)

    @cached_property
    def witnesses(self) -> float:
        """How many units of equal weight the held-out samples amount to."""
        weights = np.bincount(self.units, self.testing_weight)
        return float(weights.sum() / (weights @ weights + 1e-30))

    @cached_property
    def bundles(self) -> np.ndarray:
        """Each sample's unit, with very many units merged within their folds. They stay independent."""
        bundle = np.empty(len(self.y), int)
        fold = np.zeros(self.units.max() + 1, int)
        np.maximum.at(fold, self.units, self.left_out_of)
        for index in np.unique(fold):
            chosen = fold[self.units] == index
            rank = np.unique(self.units[chosen], return_inverse=True)[1]
            bundle[chosen] = index * _BUNDLES_A_FOLD + rank % _BUNDLES_A_FOLD
        return np.unique(bundle, return_inverse=True)[1]

    def take(self, rows: np.ndarray, weight: np.ndarray) -> Self:
        """The samples at the rising positions `rows`, with this `weight`."""

        def among(positions: np.ndarray) -> np.ndarray:
            within = positions[slice(*np.searchsorted(positions, [rows[0], rows[-1] + 1]))]
            return np.flatnonzero(np.isin(rows, within))

        folds = [(among(train), among(test)) for train, test in self.folds]
        return replace(self, y=self.y[rows], weight=weight, units=self.units[rows], folds=folds)

    def held_out(self, by_fit: np.ndarray) -> np.ndarray:
        """From `(fits, ..., samples)`, each sample's values in the fit that it tests: `(samples, ...)`."""
        return by_fit[self.left_out_of, ..., np.arange(len(self.y))]

    def gain_z(self, before: np.ndarray, after: np.ndarray) -> float:
        """By how many standard errors over units the held-out losses `after` are lower."""
        gain = np.bincount(self.bundles, self.testing_weight * (before - after))
        weight = np.bincount(self.bundles, self.testing_weight)
        if self.target.continuous:
            # Squared errors grow with a unit's distance from the mean. A far one must not be the only voice.
            both = np.bincount(self.bundles, self.testing_weight * (before + after))
            gain *= weight / (both + both.sum() * weight + 1e-30)
        return float(gain.sum() / (np.linalg.norm(gain - gain.sum() * weight) + 1e-9))


def sums_by(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`(groups, ...)`: the sums of `values` along its first axis."""
    members = csr_array((np.ones(len(group), values.dtype), (group, np.arange(len(group)))))
    return (members @ values.reshape(len(group), -1)).reshape(members.shape[0], *values.shape[1:])
