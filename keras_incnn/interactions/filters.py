"""Pair filters, learned from what a model leaves unexplained.

As in InCNN, a pair's filter has one kernel for each of its two variables. InCNN adds the two halves'
responses and thresholds the sum. Here only the part of that which needs both halves is kept: the
products of their responses and of their sizes, pooled over time.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from keras_incnn.interactions.features import Variable, standardized


class Learned(NamedTuple):
    """What one fitting of a pair's filters gives, for all samples.

    Attributes:
        features: `(features, samples)`.
        luck: for each feature, the squared z-score that fitting to pure noise would give it.
        mimics: gives the features with either half replaced by its best guess from the other variable.
            Each is a function of one variable alone, so a test must give no credit for it.
    """

    features: np.ndarray
    luck: np.ndarray
    mimics: Callable[[], list[np.ndarray]]


class PairFilters:
    """One short sliding filter at each time scale, one that spans the window, and one on its summaries."""

    def __init__(self, a: Variable, b: Variable) -> None:
        self.patches = list(zip(a.patches, b.patches, strict=True))
        self.products = [np.einsum("atn,btn->abn", *both) for both in self.patches]

    def fit(self, residuals: np.ndarray) -> Learned:
        """Fit to `residuals`, `(classes, samples)`, which belong to the leading samples."""
        kernels = [_kernels(products, residuals) for products in self.products]
        halves = [
            tuple(map(_response, *both, strict=True)) for both in zip(kernels, self.patches, strict=True)
        ]
        features = np.concatenate([_products(*map(_shapes, both)) for both in halves])
        luck = np.concatenate([[3 * len(a), 0, 0, 0] for a, _ in self.patches])
        return Learned(standardized(features), luck, lambda: self._mimics(halves))

    def _mimics(self, halves: list[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
        mimics = []
        for (a, b), (half_a, half_b) in zip(self.patches, halves, strict=True):
            for half, guessed in [(half_a, _guess(half_b, a)), (half_b, _guess(half_a, b))]:
                own, guess = _shapes(half), _shapes(guessed)
                mimics += [_products(own, guess), own.sum(axis=1), guess.sum(axis=1)]
        return list(map(standardized, mimics))


def _response(kernel: np.ndarray, patches: np.ndarray) -> np.ndarray:
    return np.tensordot(kernel, patches, 1)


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
    return _response(weights / (np.linalg.norm(weights) or 1), patches)
