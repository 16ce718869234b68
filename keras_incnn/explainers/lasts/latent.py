"""All that LASTS keeps of the background: a VAE, where the classes lie in it, and each variable's range."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import keras
import numpy as np
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from keras_incnn.data.splits import split
from keras_incnn.explainers.black_box import BlackBox
from keras_incnn.explainers.lasts.limits import Habits
from keras_incnn.models.precision import float32_layers
from keras_incnn.models.vae import TimeSeriesVAE
from keras_incnn.results.lasts_rules import bridged
from keras_incnn.training.inference import BatchRunner
from keras_incnn.training.loop import train

_LATENT_SIZES = (2, 4, 8, 16, 32, 64)
# An epoch has about this many steps: a step costs little more for a larger batch.
_FEWEST_STEPS, _MOST_STEPS = 12, 16
_EPOCHS, _BATCH = 60, 64
_GROUPS, _SMALLEST_GROUP = 48, 3
_USUAL = (0.2, 0.8)
_BANDS = 6


def filled(X: np.ndarray, usual: np.ndarray | None = None) -> np.ndarray:
    """`X` without gaps, for the VAE. A variable with no value at all gets its `usual` one, or its mean."""
    if not (absent := np.isnan(X := bridged(X))).any():
        return X
    if usual is None:
        usual = np.nansum(X, axis=(0, 1), dtype=float) / (~absent).sum(axis=(0, 1)).clip(min=1)
    return np.where(absent, usual, X).astype(X.dtype)


def kinds_of(black_box: BlackBox, answers: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The classes that `answers` are. A regressor's are equal shares of the answers that it gave `among`."""
    if not black_box.gives_numbers:
        return answers
    return np.searchsorted(np.quantile(among, np.arange(1, _BANDS) / _BANDS), answers)


def agreement(black_box: BlackBox, X: np.ndarray, copies: np.ndarray, answers: np.ndarray) -> float:
    """How often the copy of a series of `X`, with its gaps, gets the kind of answer that the series got."""
    others = black_box(np.where(np.isnan(X), np.nan, copies).astype(X.dtype))
    return float(np.mean(kinds_of(black_box, others, answers) == kinds_of(black_box, answers, answers)))


def roughness(X: np.ndarray) -> np.ndarray:
    """The length of each variable's changes from step to step, as `(samples, variables)`."""
    return np.linalg.norm(np.diff(X.astype(float), axis=1), axis=1)


@dataclass(frozen=True)
class LatentSpace:
    """The background as groups of similar series of one class, each a Gaussian among the codes.

    A group's codes are `means[g] + noise @ factors[g]`. `roughness` is `(2, groups, variables)`: the least
    and the most that is usual in each. Groups have no labels, so a stored space serves any black box.
    """

    vae: TimeSeriesVAE
    means: np.ndarray
    factors: np.ndarray
    roughness: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    habits: Habits

    @classmethod
    def describe(cls, vae: TimeSeriesVAE, given: np.ndarray, labels: np.ndarray, seed: int) -> LatentSpace:
        X = filled(given)
        codes, spread = keras.ops.convert_to_numpy(vae.encode(X)).astype(float), _spread(X)
        groups, rough = list(_groups(X / spread, labels, seed)), roughness(X)
        # A small group borrows some spread from all, so its draws are never copies of its series.
        shared = np.diag(0.01 * codes.var(axis=0) + 1e-6)
        factors = [np.linalg.cholesky(np.cov(codes[rows].T, bias=True) + shared).T for rows in groups]
        means = np.array([codes[rows].mean(axis=0) for rows in groups])
        usual = np.stack([np.quantile(rough[rows], _USUAL, axis=0) for rows in groups], axis=1)
        ends = X.min(axis=(0, 1)), X.max(axis=(0, 1))
        return cls(vae, means, np.array(factors, "float32"), usual, spread, *ends, Habits.of(given, X))

    @classmethod
    def restore(cls, vae: TimeSeriesVAE, arrays: dict[str, np.ndarray]) -> LatentSpace:
        """The space of these `arrays`. Those of format 1 have no habits."""
        known = {field.name: arrays[field.name] for field in fields(Habits) if field.name in arrays}
        own = {name: array for name, array in arrays.items() if name not in known}
        return cls(vae, habits=replace(Habits.unknown(vae.series_shape[1]), **known), **own)

    def arrays(self) -> dict[str, np.ndarray]:
        own = {field.name: getattr(self, field.name) for field in fields(self)[1:-1]}
        return own | vars(self.habits)

    def fill(self, X: np.ndarray) -> np.ndarray:
        return filled(X, (self.low + self.high) / 2)

    def encode(self, X: np.ndarray) -> np.ndarray:
        return self._runners[0](self.fill(X))

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return self._runners[1](codes)

    def scatter(self, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each of `groups`, a random offset of a code from the group's mean."""
        noise = rng.standard_normal((len(groups), self.vae.latent_dim))
        return np.einsum("ni,nij->nj", noise, self.factors[groups])

    @cached_property
    def _runners(self) -> tuple[BatchRunner, BatchRunner]:
        vae = self.vae
        return BatchRunner(vae.encode, vae.series_shape), BatchRunner(vae.decode, (vae.latent_dim,))

    def __reduce__(self) -> tuple[Any, ...]:
        # Traced graphs cannot be pickled.
        return self.restore, (self.vae, self.arrays())


def choose_latent_dim(given: np.ndarray, answers: np.ndarray, black_box: BlackBox, seed: int) -> int:
    """The fewest dimensions that keep most of the variance, and the labels about as well as any number.

    Principal components stand in for the VAE, which saves training one of each size.
    """
    X = filled(given)
    spread, mean = _spread(X), X.mean(axis=0)
    flat = ((X - mean) / spread).reshape(len(X), -1)
    sizes = [min(size, *flat.shape) for size in _LATENT_SIZES if size // 2 < min(flat.shape)] or [1]
    left, strengths, right = randomized_svd(flat, sizes[-1], random_state=seed)
    agreements, some = [], slice(None, None, -(-len(X) // 200))
    for size in sizes:
        copies = ((left[some, :size] * strengths[:size]) @ right[:size]).reshape(-1, *X.shape[1:])
        agreements.append(agreement(black_box, given[some], mean + copies * spread, answers[some]))
    energy = np.square(strengths)
    return next(
        size
        for size, share in zip([*sizes, sizes[-1]], [*agreements, 1], strict=True)
        if share >= max(agreements) - 0.03 and energy[:size].sum() >= 0.75 * energy.sum()
    )


@float32_layers()
def train_vae(X: np.ndarray, labels: np.ndarray, latent_dim: int, seed: int) -> TimeSeriesVAE:
    """A VAE trained until held-out series stop improving, then briefly on all.

    Without the stop it learns a small background by heart, noise included.
    """
    vae = TimeSeriesVAE(X.shape[1:], latent_dim, seed=seed)
    vae.scaling.adapt(X := filled(X))
    kept, held = split(X, labels, random_state=seed)
    if not len(held):
        held = kept
    stop = keras.callbacks.EarlyStopping(patience=8, restore_best_weights=True)
    run = partial(train, vae, batch_size=max(_BATCH, len(X) // _MOST_STEPS), seed=seed)
    run(_epoch(X[kept]), epochs=_EPOCHS, learning_rate=3e-3, validation_data=(X[held],), callbacks=[stop])
    run(_epoch(X), epochs=2, learning_rate=5e-4)
    return vae


def _groups(X: np.ndarray, labels: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Each class's rows, in clusters. One Gaussian for a whole class would blur shapes that shift in time."""
    classes = np.unique(labels)
    for rows in (np.flatnonzero(labels == label) for label in classes):
        flat = X[rows].reshape(len(rows), -1)
        count = min(len(set(map(bytes, flat))) // _SMALLEST_GROUP, _GROUPS // max(len(classes), 4))
        if count < 2:
            yield rows
            continue
        clusters = KMeans(count, n_init=1, max_iter=30, random_state=seed).fit(flat)
        large = np.bincount(clusters.labels_, minlength=count) >= _SMALLEST_GROUP
        nearest = clusters.transform(flat)[:, large].argmin(axis=1)
        yield from (rows[nearest == cluster] for cluster in np.unique(nearest))


def _epoch(X: np.ndarray) -> np.ndarray:
    """`X`, repeated if it is too small to fill an epoch."""
    return np.resize(X.astype("float32"), (max(len(X), _FEWEST_STEPS * _BATCH), *X.shape[1:]))


def _spread(X: np.ndarray) -> np.ndarray:
    return np.where(np.ptp(X, axis=(0, 1)) > 0, X.std(axis=(0, 1), dtype=float), 1.0)
