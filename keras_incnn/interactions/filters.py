"""Pair filters, learned from what a model leaves unexplained.

As in InCNN, a pair's filter has one kernel for each of its two variables. InCNN adds the two halves'
responses and thresholds the sum. Here only the part of that which needs both halves is kept: the
products of their responses and of their sizes, pooled over time.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from keras_incnn.interactions.features import Variable, segments, standardized, whitened

_KERNEL_SIZE = 5
_WHOLE_KERNEL_SIZE = 12
_SHRINKAGE = 0.1


class Learned(NamedTuple):
    """What one fitting of a pair's filters gives, for all samples.

    Attributes:
        features: `(features, samples)`.
        luck: for each feature, the squared z-score that fitting to pure noise would give it.
        mimics: the features with either half replaced by its best guess from the other variable.
            Each is a function of one variable alone, so a test must give no credit for it.
    """

    features: np.ndarray
    luck: np.ndarray
    mimics: np.ndarray


class PairFilters:
    """One short sliding filter at each time scale, one that spans the window, and one on its summaries."""

    def __init__(self, a: Variable, b: Variable) -> None:
        self.patches = list(zip(_patches(a), _patches(b), strict=True))
        self.products = [np.einsum("atn,btn->abn", *both) for both in self.patches]

    def fit(self, residuals: np.ndarray) -> Learned:
        """Fit to `residuals`, `(classes, samples)`, which belong to the leading samples."""
        features, luck, mimics = [], [], []
        for (a, b), products in zip(self.patches, self.products, strict=True):
            kernel_a, kernel_b = _kernels(products, residuals)
            half_a, half_b = np.tensordot(kernel_a, a, 1), np.tensordot(kernel_b, b, 1)
            shapes_a, shapes_b = _shapes(half_a), _shapes(half_b)
            features.append(_products(shapes_a, shapes_b))
            luck.append([3 * len(a), 0, 0, 0])
            for own, guess in [
                (shapes_a, _shapes(_guess(half_b, a))),
                (shapes_b, _shapes(_guess(half_a, b))),
            ]:
                mimics += [_products(own, guess), own.sum(axis=1), guess.sum(axis=1)]
        return Learned(
            standardized(np.concatenate(features)), np.concatenate(luck), standardized(np.concatenate(mimics))
        )


def _patches(variable: Variable) -> Iterator[np.ndarray]:
    """Nearly white patches, `(kernel, positions, samples)`, at ever coarser scales."""
    yield whitened(np.concatenate([variable.summaries, variable.motifs])[:, None], _SHRINKAGE)
    series = variable.responses[0]
    yield whitened(segments(series, _WHOLE_KERNEL_SIZE)[:, None], _SHRINKAGE)
    while len(series) > _KERNEL_SIZE:
        yield whitened(sliding_window_view(series, _KERNEL_SIZE, axis=0).transpose(2, 0, 1), _SHRINKAGE)
        series = segments(series, len(series) // 4)


def _kernels(products: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two kernels whose responses' product covaries most with the residuals of all classes."""
    covariances = products[:, :, : residuals.shape[1]] @ residuals.T.astype(np.float32)
    kernel_a = np.linalg.svd(covariances.reshape(len(products), -1), full_matrices=False)[0][:, 0]
    return kernel_a, np.linalg.svd(np.tensordot(kernel_a, covariances, 1), full_matrices=False)[0][:, 0]


def _shapes(response: np.ndarray) -> np.ndarray:
    size = abs(response)
    return np.stack([response, size - size.mean(axis=1, keepdims=True)])


def _products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("atn,btn->abn", a, b).reshape(len(a) * len(b), -1)


def _guess(response: np.ndarray, patches: np.ndarray) -> np.ndarray:
    flat = patches.reshape(len(patches), -1)
    # Whitening has made the patches' rows uncorrelated, so each weight is a regression of its own.
    weights = flat @ response.ravel() / (np.einsum("kn,kn->k", flat, flat) + 1)
    return np.tensordot(weights / (np.linalg.norm(weights) or 1), patches, 1)
