"""The test of one term against a baseline.

Fold by fold, filters and a head are fitted to the samples before the fold, and their score is
compared with the fold's residuals. No fold's score depends on its own labels or on later ones, so the
folds' statistics are uncorrelated and their sum is normal. Rotating the folds would lose that.
"""

from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from keras_incnn.data.terms import Columns
from keras_incnn.interactions.baseline import FREE, Baseline
from keras_incnn.interactions.features import mimic_features, standardized, term_features, whitened
from keras_incnn.interactions.filters import Learned, PairFilters
from keras_incnn.interactions.likelihood import Projection
from keras_incnn.interactions.selection import select, unit_variance

_MODEST = 0.4
_FAINT = 0.1
_HEAD_FEATURES = 24
_CONTROL_ROUNDS = 2
_CONTROLS_A_ROUND = 24


class Evidence(NamedTuple):
    """A term's z-score, adjusted p-value and effect, and its features for a baseline that accepts it."""

    z: float
    p_value: float
    effect: float
    features: np.ndarray


def weigh_term(term: Columns, baseline: Baseline, candidates: int) -> Evidence:
    """Test `term`, which is one of `candidates`."""
    variables = [baseline.sample.variables[i] for i in term]
    # Where one variable is missing the others stand in for it, and that is no interaction.
    baseline = baseline.among(np.all([v.present for v in variables], axis=0))
    sample, fit = baseline.sample, baseline.likelihood
    fixed, prior = term_features(variables)
    learned = _learn_filters(term, baseline)
    core = _MODEST * whitened(np.concatenate([v.core for v in variables]), 1e-3)
    details = [_FAINT * v.detail for v in variables]
    details += [_MODEST * a.gaps[0] * b.summaries for a, b in permutations(variables, 2) if len(a.gaps)]
    given = Projection(np.concatenate([baseline.nuisance, core, *details], dtype=np.float32), fit.weights)

    features = np.concatenate([fixed, *(each.features for each in learned)])
    pure, slack = given.remove(features)
    extra = len(learned[0].features)
    prior = np.append(prior, np.full(extra, 0.2 / max(extra, 1)))
    heads = np.zeros((len(sample.folds), len(fit.logits), len(features)), np.float32)
    for k, residuals in enumerate(baseline.training_residuals):
        rows = np.r_[: len(fixed), len(fixed) + extra * k + np.arange(extra)]
        luck = np.append(np.zeros(len(fixed)), learned[k].luck)
        heads[k][:, rows] = _fit_head(pure[rows], slack[rows], prior, luck, residuals, baseline)

    # A score's size is set later, and a faint one would underflow in single precision.
    sizes = abs(heads).max(axis=(1, 2), keepdims=True).clip(1e-30)
    heads /= sizes
    scores = np.tensordot(heads, pure, 1)
    z = _z_score(scores, None, baseline)
    # The steps below are dear and guard against false findings, so a hopeless term needs none of them.
    if _adjusted(z, candidates) < 1:
        given = _with_controls(given, scores, term, learned, baseline)
        raw = np.tensordot(heads, features, 1)
        fits = given.solve(given.sums(fit.weigh(raw)), fit)
        scores = raw - given.values(fits)
        z = _z_score(scores, fits, baseline)
    best = standardized(heads[-1] @ features)
    accepted = np.concatenate([fixed, learned[-1].features, best])
    return Evidence(z, _adjusted(z, candidates), _effect(sizes * scores, baseline), accepted)


def _learn_filters(term: Columns, baseline: Baseline) -> list[Learned]:
    if len(term) == 2:
        filters = PairFilters(*(baseline.sample.variables[i] for i in term))
        return [filters.fit(residuals) for residuals in baseline.training_residuals]
    nothing = np.empty((0, len(baseline.sample.y)), np.float32)
    return [Learned(nothing, np.empty(0), list)] * len(baseline.sample.folds)


def _fit_head(
    features: np.ndarray,
    slack: np.ndarray,
    prior: np.ndarray,
    luck: np.ndarray,
    residuals: np.ndarray,
    baseline: Baseline,
) -> np.ndarray:
    """Weights, `(classes, features)`: a ridge in which a feature is as free as it is likely to matter."""
    fit = baseline.likelihood
    residuals = (fit.contrasts @ residuals).astype(np.float32)
    contrasts, count = residuals.shape
    features, starts = features[:, :count], baseline.sample.starts
    weights = fit.contrast_weights[:, :count].astype(np.float32)
    sums = features @ residuals.T
    information = features**2 @ weights.T + slack[:, None] + 1e-3
    variances = np.maximum(information, unit_variance(features, residuals, starts[starts < count]))
    squared_z = sums**2 / variances
    # The evidence lies in one contrast or is spread over all.
    spread = squared_z.sum(axis=1) - 1.5 * (contrasts - 1)
    evidence = np.maximum(squared_z.max(axis=1) - 2 * np.log(contrasts), spread) - luck
    belief = expit(np.log(prior) + evidence / 2 - 1)
    top = np.argsort(-belief)[:_HEAD_FEATURES]
    head = np.zeros((contrasts, len(features)))
    for c in range(contrasts):
        penalty = variances[top, c] / (belief[top] * (squared_z[top, c] + 0.1) + 1e-12)
        free = (penalty + slack[top]) ** -0.5
        head[c, top] = free * Projection(free[:, None] * features[top], weights[c]).invert(
            free * sums[top, c]
        )
    return fit.contrasts.T @ head


def _with_controls(
    given: Projection, scores: np.ndarray, term: Columns, learned: list[Learned], baseline: Baseline
) -> Projection:
    """Add the features of the baseline's pool, and of a triple's pairs, that resemble the scores.

    A misfit of the baseline can then bias the test only through features that neither the labels nor
    the scores pointed to: the double selection of Belloni, Chernozhukov and Hansen.
    """
    sample, fit = baseline.sample, baseline.likelihood
    pool = dict(baseline.pool)
    mimics = [mimic for each in learned for mimic in each.mimics()]
    for pair in combinations(term, 2):
        a, b = (sample.variables[i] for i in pair)
        mimics += [mimic_features(a, b), mimic_features(b, a)]
        if pair != term and pair not in pool:
            pool[pair] = term_features([a, b]).features
    pool[()] = np.concatenate(mimics)
    # Many classes repeat few shapes, so each fold's two main ones stand for the rest.
    shapes = np.concatenate([_main_shapes(score) for score in scores])
    for _ in range(_CONTROL_ROUNDS):
        left = standardized(given.remove(shapes)[0]) * fit.weights
        chosen = select(pool, left, left**2, given, sample.starts, _CONTROLS_A_ROUND)
        if not chosen:
            break
        given = Projection(np.vstack([given.design, *(FREE * feature for _, feature in chosen)]), fit.weights)
    return given


def _main_shapes(score: np.ndarray) -> np.ndarray:
    return np.linalg.svd(score, full_matrices=False)[2][: 1 + (len(score) > 2)] * score.shape[1] ** 0.5


def _z_score(scores: np.ndarray, fits: np.ndarray | None, baseline: Baseline) -> float:
    """A fold's score counts for more the more samples taught it, whatever its size."""
    sample, fit = baseline.sample, baseline.likelihood
    count = len(sample.y)
    fits = np.zeros((len(scores), 1, 1)) if fits is None else fits
    joined, misfit = np.zeros_like(scores[0]), np.zeros_like(fits[0])
    for fold, score, coefficients in zip(sample.folds, scores, fits, strict=True):
        size = np.sqrt(np.vdot(score, fit.weigh(score)) + (coefficients**2).sum() + 1e-30)
        joined[:, fold] = fold.start**0.5 / size * score[:, fold]
        misfit += fold.start**0.5 / size * coefficients * (fold.stop - fold.start) / count
    by_unit = np.add.reduceat((joined * fit.residuals).sum(axis=0), sample.starts)
    # The larger of the variance that the units show and the one that the model expects.
    variance = max(by_unit @ by_unit, np.vdot(joined, fit.weigh(joined))) + (misfit**2).sum()
    return float(by_unit.sum() / np.sqrt(variance + 1e-12))


def _adjusted(z: float, candidates: int) -> float:
    """Bonferroni's bound. The tail is doubled, as a margin for what is only approximately normal."""
    return min(1.0, 2 * float(ndtr(-z)) * candidates)


def _effect(scores: np.ndarray, baseline: Baseline) -> float:
    """The share of the folds' loss that the scores remove, at their best common scale."""
    folds, fit = baseline.sample.folds, baseline.likelihood
    joined = np.zeros_like(fit.logits)
    for fold, score in zip(folds, scores, strict=True):
        joined[:, fold] = score[:, fold]
    held = slice(folds[0].start, None)
    losses = [
        fit.at(fit.logits + scale * joined, held).losses.sum() for scale in (0, 0.25, 0.5, 1, 1.5, 2, 3, 5)
    ]
    return float(1 - min(losses) / losses[0]) if losses[0] > 0 else 0.0
