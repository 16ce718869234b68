"""What the explanations learn from the training samples, so that no sample has to be kept."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from keras_incnn import data
from keras_incnn.data.sampling import sample_classes
from keras_incnn.data.validation import Series
from keras_incnn.explainers.columns import reading_once
from keras_incnn.explainers.contributions import is_additive
from keras_incnn.explainers.protocol import Classifier
from keras_incnn.explainers.purification import PurifiedTerms, fit_projection
from keras_incnn.explainers.shares import Shares, shares_by_class
from keras_incnn.explainers.swapping import shapley_effects
from keras_incnn.training.inference import BatchRunner

# Shares from this many samples are good to a few percent, whatever the size of the data.
MOST_SAMPLES = 2048
_MOST_VALUES = 1 << 23
_FEWEST_A_CLASS = 8
_DRAWS_A_CLASS = 24
_SAMPLES_A_CLASS = 64
_MEAN_MAPS = 512


class Subsample(NamedTuple):
    """Samples in memory, their classes' positions, and their independent units."""

    X: np.ndarray
    y: np.ndarray
    units: np.ndarray


def fit_explanations(
    clf: Classifier, X: Series, y: np.ndarray, groups: Any, seed: int
) -> dict[str, np.ndarray]:
    """The arrays behind `clf.importances()` and `Contributions`; `y` holds positions in `classes_`."""
    if not is_additive(clf):
        # A draw costs a prediction for each variable: spend about four passes over the samples.
        draws = max(4 * len(X), 100_000 // X.shape[1]) // (X.shape[2] + 1)
        draws = min(max(draws, 64, _DRAWS_A_CLASS * len(clf.classes_)), MOST_SAMPLES // 2)
        return shapley_shares(clf, subsample(X, y, groups, draws, seed), draws, seed)._asdict()
    size = min(max(_SAMPLES_A_CLASS * len(clf.classes_), MOST_SAMPLES // 2), MOST_SAMPLES)
    samples = subsample(X, y, groups, size, seed)
    stored, scores = fit_projection(clf.model_, samples.X)
    terms = PurifiedTerms(clf.model_, stored)
    stored["mean_maps"] = _mean_maps(terms, samples, scores.mean(axis=0, dtype=float), seed)
    return stored | purified_shares(scores, stored, samples, seed)._asdict()


def subsample(X: Series, y: np.ndarray, groups: Any, size: int, seed: int) -> Subsample:
    """About `size` samples at most, in their order, with no class missing."""
    size = min(size, max(_MOST_VALUES // (X.shape[1] * X.shape[2]), 128))
    index = sample_classes(y, size, seed, least=_FEWEST_A_CLASS)
    if groups is None and not isinstance(X, data.Windows):
        # Only shared rows show the recordings, and a few windows drawn from many share none.
        units = data.independent_units(X)[index]
    else:
        chosen = None if groups is None else np.asarray(groups)[index]
        units = data.independent_units(data.take(X, index), chosen)
    return Subsample(np.asarray(X[index], dtype=np.float32), y[index], units)


def purified_shares(
    scores: np.ndarray, stored: Mapping[str, np.ndarray], samples: Subsample, seed: int
) -> Shares:
    """Shares of the absolute contributions, given `scores (samples, classes, terms)`."""
    sizes = np.abs(scores - stored["mean_maps"].sum(axis=1))
    own = sizes[np.arange(len(sizes)), samples.y]
    return shares_by_class(sizes.mean(axis=1), own, samples.y, sizes.shape[1], samples.units, seed)


def shapley_shares(clf: Classifier, samples: Subsample, draws: int, seed: int) -> Shares:
    """Shares of the variables' Shapley values, from about `draws` draws and at least one a sample."""
    effects = shapley_effects(clf, samples.X, samples.y, max(draws // len(samples.y), 1), seed)
    return shares_by_class(effects, effects, samples.y, len(clf.classes_), samples.units, seed)


def _mean_maps(terms: PurifiedTerms, samples: Subsample, mean_scores: np.ndarray, seed: int) -> np.ndarray:
    """`(classes, time, terms)`: the mean of the samples' maps, which sums over time to `mean_scores`."""
    # Centred logits sum to zero, which gives the last class.
    classes = len(mean_scores) - 1
    chosen = sample_classes(samples.y, min(max(_MEAN_MAPS // classes, 32), 256), seed)
    runner = BatchRunner(reading_once(terms.model, terms.cells), samples.X.shape[1:], terms.model)
    targets = np.repeat(np.arange(classes, dtype="int32"), len(chosen))
    cells = runner(data.take(samples.X, np.tile(chosen, classes)), targets)
    cells = cells.reshape(classes, len(chosen), *cells.shape[1:])
    means, spread = cells.mean(axis=1, dtype=float), cells.std(axis=1).astype(float) + 1e-30
    # What these few samples miss of the mean goes to the steps that vary.
    means += (mean_scores[:-1] - means.sum(axis=1))[:, None] * spread / spread.sum(axis=1, keepdims=True)
    return np.concatenate([means, -means.sum(axis=0, keepdims=True)], dtype="float32")
