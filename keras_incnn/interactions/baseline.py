"""The model that a term must beat: additive, but for the terms that are already accepted."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from keras_incnn.data.terms import Columns
from keras_incnn.interactions.features import standardized
from keras_incnn.interactions.likelihood import Likelihood, Projection, fit_coefficients
from keras_incnn.interactions.sample import Sample
from keras_incnn.interactions.selection import select

FREE = 3.0
"""Prior spread, in logits, of a standardized feature's effect where that may be large."""

_LOPSIDED = 0.12
_ROUNDS = 8
_FEATURES_A_ROUND = 16


@dataclass(frozen=True)
class Baseline:
    """A softmax model on features chosen from `pool`. `owners` names the term behind each design row."""

    sample: Sample
    pool: Mapping[Columns, np.ndarray]
    owners: list[Columns]
    design: np.ndarray
    coefficients: np.ndarray
    likelihood: Likelihood

    @classmethod
    def additive(cls, sample: Sample) -> Self:
        """The best sum of functions of single variables."""
        pool: dict[Columns, np.ndarray] = {(i,): variable.pool for i, variable in enumerate(sample.variables)}
        counts = np.log(np.bincount(sample.y))
        intercept = np.full((1, len(sample.y)), 10 * FREE)
        coefficients = (counts - counts.mean())[:, None] / (10 * FREE)
        likelihood = Likelihood(coefficients @ intercept, np.zeros(len(counts)), sample.y)
        return cls(sample, pool, [()], intercept, coefficients, likelihood)._grown(pool)

    def with_term(self, term: Columns, features: np.ndarray) -> Self:
        """The model that may also use these features."""
        return self._grown({**self.pool, term: features})

    def without_term(self, term: Columns) -> Self:
        """The model refitted without any feature of `term`."""
        return self._grown({owner: block for owner, block in self.pool.items() if owner != term})

    @cached_property
    def nuisance(self) -> np.ndarray:
        """The design, and the ways in which the probabilities may bend with the fitted sum.

        A label that follows any rising function of a sum has no interaction. A bend that is the same
        on both sides is free. A lopsided one is held to what a rising function can do: without a
        bound, the square of a + b would also explain away a × b.
        """
        clean = self.likelihood.clean[_distinct(self.likelihood.clean)].clip(1e-4, 1 - 1e-4)
        odds = np.log(clean / (1 - clean))
        symmetric = standardized(np.concatenate([np.tanh(odds / 2), np.tanh(odds / 5)]))
        lopsided = _LOPSIDED * odds**2 / (odds.std(axis=1, keepdims=True) + 0.1)
        return np.concatenate([self.design, FREE * symmetric, lopsided])

    @cached_property
    def training_residuals(self) -> list[np.ndarray]:
        """For each fold, the residuals of the samples before it, as if the model had seen only those.

        The model is fitted to all samples, so its plain residuals would carry a trace of the fold's labels.
        """
        refitted = []
        for fold in self.sample.folds:
            fit, design = self.likelihood, self.nuisance[:, : fold.start]
            part = Likelihood(fit.logits[:, : fold.start], fit.flips, fit.y[: fold.start])
            step = Projection(design, part).solve(part.residuals @ design.T)
            refitted.append(part.residuals - part.weigh(step @ design))
        return refitted

    def _grown(self, pool: Mapping[Columns, np.ndarray]) -> Self:
        kept = [row for row, owner in enumerate(self.owners) if not owner or owner in pool]
        owners, design = [self.owners[row] for row in kept], self.design[kept]
        coefficients, fit = self.coefficients[:, kept], self.likelihood
        if len(kept) < len(self.owners):
            coefficients = np.zeros_like(coefficients)
            start = Likelihood(coefficients @ design, 0 * fit.flips, fit.y)
            coefficients, fit = fit_coefficients(design, coefficients, start)
        for _ in range(_ROUNDS):
            residuals = fit.residuals[_distinct(fit.residuals)]
            chosen = select(pool, residuals, Projection(design, fit), self.sample.starts, _FEATURES_A_ROUND)
            if not chosen:
                break
            owners = owners + [owner for owner, _ in chosen]
            design = np.vstack([design, *(FREE * feature for _, feature in chosen)])
            coefficients, fit = fit_coefficients(
                design, np.pad(coefficients, ((0, 0), (0, len(chosen)))), fit
            )
        return type(self)(self.sample, pool, owners, design, coefficients, fit)


def _distinct(by_class: np.ndarray) -> slice:
    """Of two classes, the second only mirrors the first."""
    return slice(1) if len(by_class) == 2 else slice(None)
