"""What an estimator needs of its Keras model."""

from collections.abc import Callable
from typing import Any, Self

import keras

from keras_incnn.bank import familiar
from keras_incnn.bank.snapshot import Snapshot
from keras_incnn.data.validation import as_series
from keras_incnn.layers import Doubt, Familiarity

_BATCH_VALUES, _LEAST_BATCH, _LARGEST_BATCH = 1 << 14, 32, 512

# Keras rewrites the bases of a subclass of `Model` as its first instance is made, which fails if two threads
# make one at once. A subclass of the class that it would put there is left alone.
Functional: Any = type(keras.Model(*[keras.Input((1,), name="any")] * 2, name="any"))


class Network(Functional):
    """A functional model from raw samples to the layer "features", the linear "logits", "doubt", and a link.

    Its parts are methods, since Keras would store the layer of a property under that property's name.
    """

    takes_gaps = False
    """Whether NaN is a missing value. Otherwise it is refused."""

    def adapt(self, X: Any, y: Any = None) -> Self:
        """Learn each variable's units from `X`, and what is familiar. The model then takes raw units."""
        self.adapt_familiarity(X)
        self.scaling().adapt(X)
        return self

    def adapt_familiarity(self, X: Any) -> None:
        """Learn what the variables are like in the raw training samples `X`."""
        weights = familiar.fit(as_series(X, self.input_shape[1:], gaps=self.takes_gaps))
        for layer in self.layers:
            if isinstance(layer, Familiarity | Doubt):
                layer.assign(weights)

    def snapshot(self) -> Snapshot | None:
        """The model as it is now, in NumPy, if it has such a form. That needs no tracing."""
        return None

    def features_in_numpy(self) -> Callable[[Any], Any] | None:
        """The layer "features" as it is now, if it has such a form."""
        return None

    def doubt(self) -> Doubt | None:
        """The layer that knows what is familiar. Models of format 1 have none."""
        return next((layer for layer in self.layers if isinstance(layer, Doubt)), None)

    def predict(self, x: Any, batch_size: int | None = None, *arguments: Any, **options: Any) -> Any:
        """As in Keras, but small samples go in larger batches: each batch costs Keras a millisecond."""
        fitting = _BATCH_VALUES // (self.input_shape[1] * self.input_shape[2])
        size = batch_size or min(max(fitting, _LEAST_BATCH), _LARGEST_BATCH)
        return super().predict(x, size, *arguments, **options)

    def make_train_function(self, force: bool = False) -> Any:
        """TensorFlow traces a step twice if it makes variables, so the optimizer makes its own before."""
        if not self.optimizer.built:
            self.optimizer.build(self.trainable_weights)
        return super().make_train_function(force)

    def scaling(self) -> Any:
        """The layer that holds each variable's `centre` and `spread`, and learns them in `adapt(X)`."""
        return self.get_layer("scaling")

    def last_layer(self) -> keras.layers.Dense:
        """From features to scores."""
        return self.get_layer("logits")

    def up_to(self, layer: str) -> keras.Model:
        """The part from raw input to "features" or to "logits". It shares the weights."""
        return keras.Model(self.inputs[0], self.get_layer(layer).output, dtype=self.dtype_policy)

    def for_outputs(self, num_classes: int | None) -> Self:
        """A copy with the same features and a new last layer, to which everything is familiar."""
        copy = type(self).from_config(self.get_config() | {"num_classes": num_classes, "doubts": True})
        for layer in self.up_to("features").layers:
            if layer.weights and not isinstance(layer, Familiarity):
                copy.get_layer(layer.name).set_weights(layer.get_weights())
        return copy

    def reading_once(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` with each weight read once, so that its graph shares the work that its passes repeat."""

        def shared(*inputs: Any) -> Any:
            with keras.StatelessScope([(weight, keras.ops.copy(weight)) for weight in self.weights]):
                return function(*inputs)

        return shared

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**{"doubts": False} | config)  # Format 1 does not name it.


def doubted(logits: Any, series: Any, doubts: bool) -> Any:
    """The part of a network's graph between its logits and its link."""
    return Doubt(name="doubt")(logits, series) if doubts else logits
