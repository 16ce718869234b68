"""From the maps of a `FilterBank` to each column's features."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.layers.bank import CEILING, LEVEL_CHANNELS, LEVELS, SIGNALS
from keras_incnn.layers.pooling import WAVES, time_profiles

# The level channels of the first two signals: the distributions of the column's own variables.
BLENDED = np.flatnonzero(np.arange(LEVEL_CHANNELS) % SIGNALS < 2)


@keras.saving.register_keras_serializable("keras_incnn")
class BankPooling(keras.layers.Layer):
    """Pool each column of a `FilterBank` over time, and flatten column by column.

    A column's features are, in order: the mean of each level channel; each shape channel under each of
    three time profiles; and `blends` random cosines of its variables' distributions, which let the score
    depend on a window's level and spread together. All are then centred and scaled.

    >>> tuple(BankPooling(blends=8, seed=0)(ops.zeros((4, 10, 6, 96))).shape)
    (4, 768)
    """

    active_columns: int | None = None
    """If set, the features of the columns past this many are zero."""

    def __init__(self, blends: int, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if blends < 2 or blends % 2:
            raise ValueError(f"`blends` must be an even number, 2 or more. Received: blends={blends}")
        self.blends = blends
        self.seed = seed

    def build(self, input_shape: tuple[Any, ...]) -> None:
        _, steps, columns, channels = input_shape
        self.columns = columns
        self._profiles = time_profiles(steps, WAVES) / CEILING
        shapes = channels - LEVEL_CHANNELS
        self.width = LEVEL_CHANNELS + WAVES * shapes + self.blends
        random = np.random.default_rng(self.seed)
        frequencies = random.normal(size=(len(BLENDED), self.blends // 2))
        frequencies *= 2.2 * np.exp(random.uniform(-0.5, 0.5, self.blends // 2))
        self._phases = np.repeat([0, np.pi / 2], self.blends // 2).astype("float32")
        typical = np.zeros((columns, self.width))
        typical[:, :LEVEL_CHANNELS] = np.repeat(1 - (np.arange(LEVELS) + 0.5) / LEVELS, SIGNALS)
        typical[:, LEVEL_CHANNELS : LEVEL_CHANNELS + shapes] = 0.5
        self.frequencies = self._constant("frequencies", np.tile(frequencies, 2))
        self.blend_gain = self._constant("blend_gain", np.ones((columns, 1)))
        self.centre = self._constant("centre", typical)
        # Small enough that a step of Adam on every weight of the head moves a logit only a little.
        self.scale = self._constant("scale", np.full_like(typical, 8 / np.sqrt(typical.size)))

    def call(self, inputs: Any) -> Any:
        features = self.by_column(inputs)
        if self.active_columns is not None:
            features *= (np.arange(self.columns) < self.active_columns).astype("float32")[:, None]
        return ops.reshape(features, (-1, features.shape[1] * self.width))

    def by_column(self, maps: Any) -> Any:
        """The features before they are flattened: `(samples, columns, features)`.

        If `maps` has fewer columns than the layer, they are its last ones.
        """
        return self.finish(self.pool(maps))

    def pool(self, maps: Any) -> Any:
        """The features that are weighted sums over time, before centring and scaling."""
        _, steps, columns, channels = maps.shape
        pooled = ops.matmul(self._profiles, ops.reshape(maps, (-1, steps, columns * channels)))
        mean, *waves = ops.unstack(ops.reshape(pooled, (-1, WAVES, columns, channels)), axis=1)
        return ops.concatenate([mean, *(wave[:, :, LEVEL_CHANNELS:] for wave in waves)], axis=-1)

    def finish(self, pooled: Any) -> Any:
        """Add the blends to `pooled`, then centre and scale."""
        last = slice(-pooled.shape[1], None)
        features = ops.concatenate([pooled, ops.cos(self._angles(pooled) + self._phases)], axis=-1)
        return (features - self.centre[last]) * self.scale[last]

    def spread(self, maps: Any, weights: Any) -> Any:
        """Split `sum(weights * by_column(maps), axis=-1)` over time: `(samples, time, columns)`.

        A blend is a cosine of a mean over time. Its change from angle zero goes to the steps in
        proportion to what they add to the angle. Constants are spread evenly.
        """
        _, steps, columns, channels = maps.shape
        last, pooled = slice(-columns, None), self.pool(maps)
        total = ops.sum(weights * self.finish(pooled), axis=-1)
        blends = weights[:, :, -self.blends :] * self.scale[last, -self.blends :]
        half = self._angles(pooled) / 2
        half = ops.where(ops.abs(half) < 1e-6, 1e-6, half)
        slope = -ops.sin(half + self._phases) * ops.sin(half) / half
        through = ops.matmul(blends * slope, ops.transpose(self.frequencies)) * self.blend_gain[last]
        by_step = self.step_weights(weights, ops.matmul(through, np.eye(channels, dtype="float32")[BLENDED]))
        cells = ops.sum(by_step * maps, axis=-1)
        return cells + (total - ops.sum(cells, axis=1))[:, None] / steps

    def step_weights(self, weights: Any, added_to_mean: Any = 0) -> Any:
        """`(samples, time, columns, channels)`: what the `weights` of all but the blends put on the maps."""
        columns, shapes = weights.shape[1], (self.width - LEVEL_CHANNELS - self.blends) // WAVES
        channels = LEVEL_CHANNELS + shapes
        mean, *waves, _ = ops.split(weights * self.scale[-columns:], channels + shapes * np.arange(WAVES), -1)
        waves = [ops.pad(wave, [(0, 0), (0, 0), (LEVEL_CHANNELS, 0)]) for wave in waves]
        by_wave = ops.reshape(ops.stack([mean + added_to_mean, *waves], 1), (-1, WAVES, columns * channels))
        by_step = ops.matmul(self._profiles.T, by_wave)
        return ops.reshape(by_step, (-1, self._profiles.shape[1], columns, channels))

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (input_shape[0], input_shape[2] * self.width)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "blends": self.blends, "seed": self.seed}

    def _angles(self, pooled: Any) -> Any:
        last = slice(-pooled.shape[1], None)
        centred = (pooled[:, :, :LEVEL_CHANNELS] - self.centre[last, :LEVEL_CHANNELS]) * self.blend_gain[last]
        return ops.matmul(ops.take(centred, BLENDED, axis=-1), self.frequencies)

    def _constant(self, name: str, value: np.ndarray) -> keras.Variable:
        weight = self.add_weight(name=name, shape=value.shape, initializer="zeros", trainable=False)
        weight.assign(value)
        return weight
