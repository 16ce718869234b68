"""A block of training or validation steps as one call of compiled code."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_incnn.training.batches import Block
from keras_incnn.training.objective import Objective
from keras_incnn.training.probing import all_layers

# XLA spends as long to compile an operation as it saves in 8,000 starts of it, and never frees the 8 MB that
# it made. On large tensors it also saves a part of the arithmetic, which repays it sooner.
_FEWEST_XLA_STEPS = 8000
_VALUES_AN_OPERATION = 100  # In the largest tensor: so many for each operation double the saving.


class Steps:
    """Runs blocks through a model under the current strategy: training if given an optimizer."""

    def __init__(self, model: keras.Model, objective: Objective, optimizer: keras.Optimizer | None) -> None:
        self._model, self._objective, self._optimizer = model, objective, optimizer
        self._strategy = tf.distribute.get_strategy()
        self._step = tf.function(self._step_on_all_replicas, autograph=False)
        self._first: Any = None

    def run(
        self, blocks: Iterable[Block], callbacks: keras.callbacks.CallbackList, certain: int = 0
    ) -> dict[str, float]:
        """One pass over `blocks`. Batch callbacks are called once a block, as with `steps_per_execution`.

        `certain` is the number of steps that the phase takes for sure, which decides whether XLA pays.
        """
        begin, end = callbacks.on_train_batch_begin, callbacks.on_train_batch_end
        if self._optimizer is None:
            begin, end = callbacks.on_test_batch_begin, callbacks.on_test_batch_end
        self._model.reset_metrics()
        totals, samples, steps = np.zeros(2), 0, 0
        for block in blocks:
            block = block._replace(y=self._objective.targets(block.y))
            self._first = self._first or self._begin(block)
            # XLA compiles anew for each shape, so a pass's short last blocks do without.
            usual = block.x.shape == self._first.x.shape and certain > self._steps_that_repay_xla
            begin(steps)
            totals += (self._xla_loop if usual else self._loop)(block).numpy()
            samples, steps = samples + block.x.shape[0] * block.x.shape[1], steps + len(block.x)
            logs = self._logs(totals / samples)
            end(steps - 1, logs)
            if self._model.stop_training and self._optimizer is not None:
                break
        if not samples:
            raise ValueError("The dataset ran dry: it must yield its batches again in each epoch.")
        return logs

    def _logs(self, means: np.ndarray) -> dict[str, float]:
        accuracy = {"accuracy": float(means[1])} if self._objective.counts_hits else {}
        return self._model.get_metrics_result() | accuracy | {"loss": float(means[0])}

    def _begin(self, block: Block) -> Block:
        if self._model.compiled:
            # Metrics make their variables on first use, which replicas cannot do inside a graph.
            with keras.StatelessScope():
                x, y, _ = block.map(lambda a: tf.constant(a[0]))
                self._model.compute_metrics(x, y, self._model(x))
        return block.map(lambda a: tf.TensorSpec(a.shape, a.dtype))

    def _specs(self, axes: int) -> Block:
        """Of a block or of a batch, whose sizes are open, so that the model is traced once."""
        return self._first.map(lambda a: tf.TensorSpec((*[None] * axes, *a.shape[2:]), a.dtype))

    @cached_property
    def _loop(self) -> Callable[[Block], tf.Tensor]:
        if tf.config.functions_run_eagerly():
            return lambda block: self._all_steps(block.map(tf.constant))
        return tf.function(self._all_steps, autograph=False).get_concrete_function(self._specs(2))

    @cached_property
    def _xla_loop(self) -> Callable[[Block], tf.Tensor]:
        return tf.function(self._all_steps, autograph=False, jit_compile=True).get_concrete_function(
            self._specs(2)
        )

    @cached_property
    def _steps_that_repay_xla(self) -> float:
        if tf.distribute.has_strategy() or tf.config.functions_run_eagerly():
            return math.inf
        operations = self._step.get_concrete_function(self._specs(1)).graph.get_operations()
        # XLA's convolutions are several times slower on a CPU than TensorFlow's own.
        if not all(layer.supports_jit for layer in all_layers(self._model)) or any(
            "Conv2D" in op.type or "PyFunc" in op.type for op in operations
        ):
            return math.inf
        batch, shapes = self._first.x.shape[1], (t.shape for op in operations for t in op.outputs)
        largest = max(
            batch * math.prod(filter(None, shape)) for shape in shapes if shape.rank and None in shape
        )
        return _FEWEST_XLA_STEPS / (1 + largest / (_VALUES_AN_OPERATION * len(operations)))

    def _all_steps(self, block: Block) -> tf.Tensor:
        def body(i: tf.Tensor, totals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return i + 1, totals + self._step(block.map(lambda a: a[i]))

        steps = tf.shape(block.x)[0]
        return tf.while_loop(lambda i, _: i < steps, body, (0, tf.zeros(2)), parallel_iterations=1)[1]

    def _step_on_all_replicas(self, batch: Block) -> tf.Tensor:
        return self._strategy.reduce("sum", self._strategy.run(self._step_on_replica, (batch,)), axis=None)

    @tf.autograph.experimental.do_not_convert
    def _step_on_replica(self, batch: Block) -> tf.Tensor:
        """Work on this replica's rows of `batch`. Returns its part of the summed loss and of the hits."""
        count = tf.shape(batch.x)[0]
        (x, y, weights), real = _share(batch)
        training = self._optimizer is not None
        with tf.GradientTape(watch_accessed_variables=training) as tape:
            outputs = self._model(x, training=training)
            loss = self._objective.loss(x, y, outputs, weights, training)
            scaled = self._optimizer.scale_loss(loss) if self._optimizer else None
        if self._optimizer:
            variables = self._model.trainable_weights
            self._optimizer.apply(tape.gradient(scaled, variables), variables)
        x, y, outputs, weights = real(x, y, outputs, weights)
        hits = 0.0
        if self._objective.counts_hits:
            hits = tf.reduce_sum(tf.cast(tf.argmax(outputs, 1, tf.int32) == y, tf.float32))
        if self._model.compiled:
            self._model.compute_metrics(x, y, outputs, weights)
        return tf.stack([tf.cast(loss, tf.float32) * tf.cast(count, tf.float32), hits])


def _share(batch: Block) -> tuple[Block, Callable[..., tuple[tf.Tensor, ...]]]:
    """This replica's rows of `batch`, and a function that takes the filling out of arrays like them.

    The shares are filled to one size with copies that weigh nothing, so that none is empty.
    """
    context = tf.distribute.get_replica_context()
    if (replicas := context.num_replicas_in_sync) == 1:
        return batch, lambda *arrays: arrays
    count = tf.shape(batch.x)[0]
    size = -(-count // replicas)
    places = tf.range(size) + size * context.replica_id_in_sync_group
    x, y, weights = batch.map(lambda a: tf.gather(a, places % count))
    real, stretch = places < count, tf.cast(size * replicas / count, weights.dtype)

    def unfilled(*arrays: tf.Tensor) -> tuple[tf.Tensor, ...]:
        *others, stretched = (a if a is None else a[real] for a in arrays)
        return *others, stretched / stretch

    return Block(x, y, tf.where(real, weights * stretch, 0)), unfilled
