"""The variational autoencoder of LASTS."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.data.validation import as_shape, check_count, check_shape
from keras_incnn.layers.scaling import Scaling

# At the textbook weight of 1, the VAE gives up on variation that looks like noise, which may decide a class.
_KL_WEIGHT = 0.25
_LEAST_VARIANCE = 0.01


@keras.saving.register_keras_serializable("keras_incnn")
class TimeSeriesVAE(keras.Model):
    """Condenses series of `input_shape`, `(time, variables)`, into `latent_dim` numbers, and back.

    Encoder and decoder are each a linear map plus two layers of `hidden_units`, so any length works. The
    model brings its own loss. Call `vae.scaling.adapt(X)` first unless the variables are in standard
    units already.

    >>> X = np.sin(np.arange(8 * 16) / 3).reshape(8, 16, 1)
    >>> vae = TimeSeriesVAE((16, 1), latent_dim=2, seed=0)
    >>> vae.compile(optimizer="adam")
    >>> history = vae.fit(X, epochs=2, verbose=0)
    >>> tuple(vae.decode(vae.encode(X)).shape)
    (8, 16, 1)
    """

    def __init__(
        self,
        input_shape: Sequence[int],
        latent_dim: int = 2,
        hidden_units: int = 96,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_count("latent_dim", latent_dim)
        check_count("hidden_units", hidden_units)
        self.series_shape = as_shape(input_shape)
        self.latent_dim, self.hidden_units = int(latent_dim), int(hidden_units)
        self.seed = None if seed is None else int(seed)
        cells, rng = math.prod(self.series_shape), np.random.default_rng(seed)
        self.scaling = Scaling(name="scaling")
        self.scaling.build((None, *self.series_shape))
        self.encoder = self._network(cells, 2 * self.latent_dim, _random_start(rng), rng, "encoder")
        # Whatever was left of a random start here would be noise in every decoded series.
        self.decoder = self._network(self.latent_dim, cells, "zeros", rng, "decoder")
        self.noise = keras.random.SeedGenerator(int(rng.integers(2**31)))
        self.built = True

    @property
    def is_trained(self) -> bool:
        return any(ops.any(weight != 0) for weight in self.decoder.layers[-1].weights)

    def encode(self, X: Any) -> Any:
        """The codes, `(samples, latent_dim)`, of series in the user's units: their distributions' means."""
        return self._posterior(self._scaled(X))[0]

    def decode(self, codes: Any) -> Any:
        """The series, in the user's units, of `(samples, latent_dim)` codes."""
        flat = self.decoder(ops.convert_to_tensor(codes, self.compute_dtype))
        return self.scaling.invert(ops.reshape(flat, (-1, *self.series_shape)))

    def call(self, inputs: Any) -> Any:
        return self.decode(self.encode(inputs))

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        """The negative evidence bound of `x`, with the error's variance fitted to each series.

        The error counts once for every step. Averaged over time, it would lose to the KL term, and every
        series would decode to the mean.
        """
        scaled = self._scaled(x)
        mean, log_spread = self._posterior(scaled)
        codes = mean + ops.exp(log_spread) * keras.random.normal(ops.shape(mean), seed=self.noise)
        variance = ops.mean(ops.square(self.decoder(codes) - scaled), axis=1)
        error = 0.5 * scaled.shape[1] * ops.log1p(variance / _LEAST_VARIANCE)
        divergence = ops.sum(0.5 * (ops.square(mean) + ops.exp(2 * log_spread) - 1) - log_spread, axis=1)
        losses = error + _KL_WEIGHT * divergence
        return ops.mean(losses if sample_weight is None else losses * ops.cast(sample_weight, losses.dtype))

    def get_config(self) -> dict[str, Any]:
        own = ("name", "trainable", "latent_dim", "hidden_units", "seed")
        return {"input_shape": self.series_shape} | {name: getattr(self, name) for name in own}

    def _scaled(self, X: Any) -> Any:
        X = ops.convert_to_tensor(X, self.compute_dtype)
        X = ops.expand_dims(X, -1) if len(X.shape) == 2 else X
        check_shape(X.shape, self.series_shape)
        return ops.reshape(self.scaling(X), (-1, math.prod(self.series_shape)))

    def _posterior(self, scaled: Any) -> tuple[Any, Any]:
        # Shrinking a long series keeps one step of Adam from throwing its code far away.
        # Stored models depend on both constants.
        mean, logit = ops.split(self.encoder(scaled * min(1.0, 8 / math.sqrt(scaled.shape[1]))), 2, axis=1)
        return mean, ops.log_sigmoid(logit - 2)

    def _network(
        self, inputs: int, outputs: int, start: Any, rng: np.random.Generator, name: str
    ) -> keras.Model:
        """Two hidden layers, then an output layer, initialized by `start`, that also sees the input."""
        hidden = x = keras.Input((inputs,))
        for _ in range(2):
            hidden = keras.layers.Dense(self.hidden_units, "silu", kernel_initializer=_random_start(rng))(
                hidden
            )
        output = keras.layers.Dense(outputs, kernel_initializer=start)(
            keras.layers.Concatenate()([x, hidden])
        )
        return keras.Model(x, output, name=name)


def _random_start(rng: np.random.Generator) -> keras.Initializer:
    return keras.initializers.GlorotUniform(int(rng.integers(2**31)))
