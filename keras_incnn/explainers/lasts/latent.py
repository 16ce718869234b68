"""All that LASTS keeps of the background: a VAE, where the classes lie in it, and each variable's range."""

from dataclasses import dataclass, fields
from functools import partial

import keras
import numpy as np
from sklearn.utils.extmath import randomized_svd

from keras_incnn.data.splits import split
from keras_incnn.explainers.lasts.black_box import BlackBox
from keras_incnn.models.vae import TimeSeriesVAE
from keras_incnn.training.loop import train

_LATENT_SIZES = (2, 4, 8, 16, 32, 64)
_EPOCHS, _FEWEST_STEPS, _BATCH = 60, 12, 64


@dataclass(frozen=True)
class LatentSpace:
    """Each class of the black box is a Gaussian among the codes: `means[c] + noise @ factors[c]`.

    The classes have no names here, so that a stored space serves any black box.
    """

    vae: TimeSeriesVAE
    means: np.ndarray
    factors: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def describe(cls, vae: TimeSeriesVAE, X: np.ndarray, labels: np.ndarray) -> "LatentSpace":
        codes = keras.ops.convert_to_numpy(vae.encode(X)).astype(float)
        groups = [codes[labels == label] for label in np.unique(labels)]
        # A class with few series borrows some spread from all, so its draws are never copies of them.
        shared = np.diag(0.01 * codes.var(axis=0) + 1e-6)
        factors = [np.linalg.cholesky(np.cov(group.T, bias=True) + shared).T for group in groups]
        means = np.array([group.mean(axis=0) for group in groups])
        return cls(vae, means, np.array(factors), _spread(X), X.min(axis=(0, 1)), X.max(axis=(0, 1)))

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "vae"}

    def encode(self, X: np.ndarray) -> np.ndarray:
        return keras.ops.convert_to_numpy(self.vae.encode(X))

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return keras.ops.convert_to_numpy(self.vae.decode(codes))

    def draw(self, count: int, rng: np.random.Generator, width: float = 1.0) -> np.ndarray:
        """Codes from every class in turn, `width` times as scattered as the background's."""
        classes = np.resize(rng.permutation(len(self.means)), count)
        noise = width * rng.standard_normal((count, self.means.shape[1]))
        return self.means[classes] + np.einsum("ni,nij->nj", noise, self.factors[classes])


def choose_latent_dim(X: np.ndarray, labels: np.ndarray, black_box: BlackBox, seed: int) -> int:
    """The fewest dimensions that keep most of the variance, and the labels about as well as any number.

    Principal components stand in for the VAE, which saves training one of each size.
    """
    spread, mean = _spread(X), X.mean(axis=0)
    flat = ((X - mean) / spread).reshape(len(X), -1)
    sizes = [min(size, *flat.shape) for size in _LATENT_SIZES if size // 2 < min(flat.shape)] or [1]
    left, strengths, right = randomized_svd(flat, sizes[-1], random_state=seed)
    agreements, some = [], slice(None, None, -(-len(X) // 200))
    for size in sizes:
        copies = ((left[some, :size] * strengths[:size]) @ right[:size]).reshape(-1, *X.shape[1:])
        agreements.append(np.mean(black_box((mean + copies * spread).astype(X.dtype)) == labels[some]))
    energy = np.square(strengths)
    return next(
        size
        for size, agreement in zip([*sizes, sizes[-1]], [*agreements, 1], strict=True)
        if agreement >= max(agreements) - 0.03 and energy[:size].sum() >= 0.75 * energy.sum()
    )


def train_vae(X: np.ndarray, labels: np.ndarray, latent_dim: int, seed: int) -> TimeSeriesVAE:
    """A VAE trained until held-out series stop improving, then briefly on all.

    Without the stop it learns a small background by heart, noise included.
    """
    vae = TimeSeriesVAE(X.shape[1:], latent_dim, seed=seed)
    vae.scaling.adapt(X)
    kept, held = split(X, labels, random_state=seed)
    if not len(held):
        held = kept
    stop = keras.callbacks.EarlyStopping(patience=8, restore_best_weights=True)
    run = partial(train, vae, batch_size=_BATCH, seed=seed)
    run(_epoch(X[kept]), epochs=_EPOCHS, learning_rate=3e-3, validation_data=(X[held],), callbacks=[stop])
    run(_epoch(X), epochs=2, learning_rate=5e-4)
    return vae


def _epoch(X: np.ndarray) -> np.ndarray:
    """`X`, repeated if it is too small to fill an epoch."""
    return np.resize(X.astype("float32"), (max(len(X), _FEWEST_STEPS * _BATCH), *X.shape[1:]))


def _spread(X: np.ndarray) -> np.ndarray:
    return np.where(np.ptp(X, axis=(0, 1)) > 0, X.std(axis=(0, 1), dtype=float), 1.0)
