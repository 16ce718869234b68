"""What the explanations learn from the training samples, so that no sample has to be kept."""

from typing import Any, NamedTuple

import numpy as np
from keras import ops

from keras_incnn import data
from keras_incnn.data.sampling import sample_classes
from keras_incnn.data.validation import Series
from keras_incnn.explainers.contributions import is_additive
from keras_incnn.explainers.effects.fitting import Table, fit_effects
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.explainers.reading import Reading
from keras_incnn.explainers.shares import Shares, shares_by_class
from keras_incnn.explainers.swapping import shapley_effects
from keras_incnn.targets import Target
from keras_incnn.training.fit import Fit
from keras_incnn.training.inference import BatchRunner

# Shares from this many samples are good to a few percent, whatever the size of the data.
MOST_SAMPLES = 2048
_MOST_VALUES = 1 << 23
_FEWEST_A_CLASS = 8
_DRAWS_A_CLASS = 24
_SAMPLES_A_CLASS = 64
_MEAN_MAPS = 512
# Where a fit does not say which terms are supported, those with this share get an effect.
_LEAST_SHARE_TOLD = 0.05


class Subsample(NamedTuple):
    """Samples, their encoded targets, the output that speaks for each, and their units of evidence."""

    X: Any
    y: np.ndarray
    strata: np.ndarray
    units: np.ndarray


def fit_explanations(
    estimator: Estimator, X: Series, y: np.ndarray, groups: Any, seed: int, fit: Fit
) -> tuple[dict[str, np.ndarray], dict[str, Table]]:
    """The arrays behind `importances()` and `Contributions`, and `effects()`'s tables. `y` is encoded."""
    target, steps = estimator.target_, X.shape[1]
    if not is_additive(estimator):
        # A draw costs a prediction for each variable: spend about four passes over the samples.
        draws = max(4 * len(X), 100_000 // steps) // (X.shape[2] + 1)
        draws = min(max(draws, 64, _DRAWS_A_CLASS * target.outputs), MOST_SAMPLES // 2)
        samples = subsample(target, X, y, groups, draws, seed)
        return shapley_shares(estimator, samples, draws, seed)._asdict(), {}
    if fit.term_scores is None or fit.units is None or fit.rows is None:
        size = min(max(_SAMPLES_A_CLASS * target.outputs, MOST_SAMPLES // 2), MOST_SAMPLES)
        samples = subsample(target, X, y, groups, size, seed)
        stored, scores = _measure(estimator, samples, seed)
        stored |= purified_shares(scores, samples, seed)._asdict()
    else:
        rows, stored, scores = fit.rows, dict(fit.explanations), fit.term_scores
        samples = Subsample(data.take(X, rows), y[rows], target.strata(y[rows]), fit.units[rows])
    told = stored.get("supported", stored["share"][0] >= _LEAST_SHARE_TOLD)
    by_term = {estimator.model_.terms[k]: scores[:, :, k] for k in np.flatnonzero(told)}
    return stored, fit_effects(
        samples.X, by_term, samples.strata, samples.units, estimator.model_.design.readings
    )


def subsample(target: Target, X: Series, y: np.ndarray, groups: Any, size: int, seed: int) -> Subsample:
    """About `size` samples at most, in memory and in their order, with no class missing."""
    size, strata = min(size, max(_MOST_VALUES // (X.shape[1] * X.shape[2]), 128)), target.strata(y)
    index = sample_classes(strata, size, seed, least=_FEWEST_A_CLASS)
    units = data.evidence_units(X, y, groups)[index]
    return Subsample(np.asarray(X[index], dtype=np.float32), y[index], strata[index], units)


def purified_shares(scores: np.ndarray, samples: Subsample, seed: int) -> Shares:
    """Shares of the absolute contributions, which are `(samples, outputs, terms)`."""
    sizes = np.abs(scores)
    own = sizes[np.arange(len(sizes)), samples.strata]
    return shares_by_class(sizes.mean(axis=1), own, samples.strata, sizes.shape[1], samples.units, seed)


def shapley_shares(estimator: Estimator, samples: Subsample, draws: int, seed: int) -> Shares:
    """Shares of the variables' Shapley values, from about `draws` draws and at least one a sample."""
    effects = shapley_effects(estimator, samples.X, samples.y, max(draws // len(samples.y), 1), seed)
    return shares_by_class(effects, effects, samples.strata, estimator.target_.outputs, samples.units, seed)


def _measure(estimator: Estimator, samples: Subsample, seed: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Run the network: what purifies its terms, their mean maps, and the term scores less their means."""
    model, target, outputs = estimator.model_, estimator.target_, estimator.target_.outputs
    stored, scores = model.design.purify(
        samples.X,
        ops.convert_to_tensor(target.contrasted(model.last_layer().get_weights()[0])),
        lambda function: BatchRunner(model.reading_once(function), samples.X.shape[1:], model)(samples.X),
    )
    reading = Reading(model, target, stored)
    scores = reading.runner(reading.term_scores)(samples.X) if scores is None else scores
    # Centred logits sum to zero, which gives the last class.
    count = max(outputs - 1, 1)
    chosen = sample_classes(samples.strata, min(max(_MEAN_MAPS // count, 32), 256), seed)
    cells = reading.runner(reading.cells)(
        data.take(samples.X, np.tile(chosen, count)), np.repeat(np.arange(count, dtype="int32"), len(chosen))
    )
    cells = cells.reshape(count, len(chosen), *cells.shape[1:])
    means, spread = cells.mean(axis=1, dtype=float), (cells / target.unit).std(axis=1).astype(float) + 1e-30
    # What these few samples miss of the mean goes to the steps that vary.
    missed = scores.mean(axis=0, dtype=float)[:count] - means.sum(axis=1)
    means += missed[:, None] * spread / spread.sum(axis=1, keepdims=True)
    mean_maps = np.concatenate([means, -means.sum(axis=0, keepdims=True)], dtype="float32")[:outputs]
    return stored | {"mean_maps": mean_maps}, scores - mean_maps.sum(axis=1)
