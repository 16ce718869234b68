"""The model that a term must beat: additive, but for the terms that are already accepted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from keras_incnn.data.terms import Columns
from keras_incnn.interactions.features import standardized
from keras_incnn.interactions.likelihood import Likelihood, OfLabels, Projection, fit_coefficients
from keras_incnn.interactions.sample import Sample
from keras_incnn.interactions.selection import select

FREE = 1.5
"""Prior spread, in logits, of a standardized feature's effect where that may be large."""

_FILTER_COST = 15
_TIMINGS_COST = 10
_ROUNDS = 8
_FEATURES_A_ROUND = 16


@dataclass(frozen=True)
class Baseline:
    """A model on features chosen from `pool`. `owners` names the term behind each design row."""

    sample: Sample
    pool: Mapping[Columns, np.ndarray]
    owners: list[Columns]
    design: np.ndarray
    coefficients: np.ndarray
    likelihood: Likelihood

    @classmethod
    def additive(cls, sample: Sample, features: Iterable[np.ndarray]) -> Self:
        """The best sum of functions of single variables, given each variable's `features`."""
        pool: dict[Columns, np.ndarray] = {(i,): block for i, block in enumerate(features)}
        intercept = np.full((1, len(sample.y)), 10 * FREE)
        start = sample.constant
        return cls(sample, pool, [()], intercept, start.logits[:, :1] / (10 * FREE), start)._grown()

    def with_timings(self, term: Columns) -> Self:
        """The additive model with the times of events in `term`'s variables, if they clearly help."""
        pools = [
            np.concatenate([variable.pool, variable.timings()]) if i in term else variable.pool
            for i, variable in enumerate(self.sample.variables)
        ]
        timed = replace(self, pool={(i,): pool for i, pool in enumerate(pools)})._grown()
        # The features that stood in for the times would blur them, so the choice starts afresh.
        return self.additive(self.sample, pools) if timed.cost + _TIMINGS_COST < self.cost else self

    def with_terms(self, features: Mapping[Columns, np.ndarray]) -> Self:
        """The model that may also use these terms' features."""
        return replace(self, pool={**self.pool, **features})._grown()

    def without_term(self, term: Columns) -> Self:
        """The model refitted without any feature of `term`."""
        pool = {owner: block for owner, block in self.pool.items() if owner != term}
        kept = [row for row, owner in enumerate(self.owners) if owner != term]
        # The other coefficients can be far off without the term, so the fit starts afresh.
        start = self.likelihood.at(0 * self.likelihood.logits)
        owners, coefficients = [self.owners[row] for row in kept], 0 * self.coefficients[:, kept]
        return type(self)(self.sample, pool, owners, self.design[kept], coefficients, start)._grown()

    def with_lopsided_noise(self) -> Self:
        """The model in which some classes may be given wrongly more often than others."""
        if isinstance(self.likelihood, OfLabels) and self.likelihood.even:
            return replace(self, likelihood=replace(self.likelihood, even=False))._grown()
        return self

    def among(self, present: np.ndarray) -> Self:
        """The same model, judged by these samples alone."""
        return self if present.all() else replace(self, likelihood=replace(self.likelihood, present=present))

    @property
    def cost(self) -> float:
        """The log loss, plus about what choosing the features and fitting the filters gain on noise."""
        filters = _FILTER_COST * sum(len(term) > 1 for term in self.pool)
        return self.likelihood.total + len(self.owners) * (3 + len(self.coefficients) / 2) + filters

    @cached_property
    def nuisance(self) -> np.ndarray:
        """The design, and how noise of another kind would bend the fitted sum, which is no interaction."""
        return np.concatenate([self.design, FREE * standardized(self.likelihood.bends())])

    @cached_property
    def training_residuals(self) -> list[np.ndarray]:
        """For each fold, the residuals of the samples before it, as if the model had seen only those.

        The model is fitted to all samples, so its plain residuals would carry a trace of the fold's labels.
        """
        refitted = []
        for fold in self.sample.folds:
            fit, design = self.likelihood, self.nuisance[:, : fold.start]
            part = fit.at(fit.logits, slice(fold.start))
            step = Projection(design, part.weights).solve(part.residuals @ design.T, part)
            refitted.append(part.residuals - part.weigh(step @ design))
        return refitted

    def _grown(self) -> Self:
        """Fit, then add features and fit again until none is left that helps."""
        owners, design = self.owners, self.design
        coefficients, fit = fit_coefficients(design, self.coefficients, self.likelihood)
        for _ in range(_ROUNDS):
            residuals, expected = fit.contrasts @ fit.residuals, fit.contrast_weights
            if len(residuals) > 1:
                residuals = np.concatenate([residuals, fit.residuals])
                expected = np.concatenate([expected, fit.class_weights])
            given = Projection(design, fit.weights)
            chosen = select(self.pool, residuals, expected, given, self.sample.starts, _FEATURES_A_ROUND)
            if not chosen:
                break
            owners = owners + [owner for owner, _ in chosen]
            design = np.vstack([design, *(FREE * feature for _, feature in chosen)])
            start = np.pad(coefficients, ((0, 0), (0, len(chosen))))
            coefficients, fit = fit_coefficients(design, start, fit)
        return replace(self, owners=owners, design=design, coefficients=coefficients, likelihood=fit)
