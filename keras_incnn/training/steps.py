"""A block of training or validation steps as one call of compiled code."""

from collections.abc import Callable, Iterable

import keras
import numpy as np
import tensorflow as tf

from keras_incnn.training import xla
from keras_incnn.training.batches import Block
from keras_incnn.training.objective import Objective


class Steps:
    """Runs blocks through a model under the current strategy: training if given an optimizer.

    `planned` is the number of steps to expect in all, which decides whether XLA is worth its time.
    """

    def __init__(
        self, model: keras.Model, objective: Objective, optimizer: keras.Optimizer | None, planned: int
    ) -> None:
        self._model, self._objective, self._optimizer, self._planned = model, objective, optimizer, planned
        self._strategy = tf.distribute.get_strategy()
        self._step = tf.function(self._step_on_all_replicas, autograph=False)
        self._loop: Callable[[Block], tf.Tensor] | None = None

    def run(self, blocks: Iterable[Block], callbacks: keras.callbacks.CallbackList) -> dict[str, float]:
        """One pass over `blocks`. Batch callbacks are called once a block, as with `steps_per_execution`."""
        begin, end = callbacks.on_train_batch_begin, callbacks.on_train_batch_end
        if self._optimizer is None:
            begin, end = callbacks.on_test_batch_begin, callbacks.on_test_batch_end
        if self._objective.has_metrics:
            self._model.reset_metrics()
        totals, samples, steps = np.zeros(2), 0, 0
        for block in blocks:
            block = block._replace(y=self._objective.targets(block.y))
            self._loop = self._loop or self._compile(block)
            begin(steps)
            totals += self._loop(block).numpy()
            samples, steps = samples + int(block.counts.sum()), steps + len(block.counts)
            logs = self._logs(totals / samples)
            end(steps - 1, logs)
            if self._model.stop_training and self._optimizer is not None:
                break
        if not samples:
            raise ValueError("The dataset ran dry: it must yield its batches again in each epoch.")
        return logs

    def _logs(self, means: np.ndarray) -> dict[str, float]:
        logs = self._model.get_metrics_result() if self._objective.has_metrics else {}
        if self._objective.counts_hits:
            logs["accuracy"] = float(means[1])
        return logs | {"loss": float(means[0])}

    def _compile(self, block: Block) -> Callable[[Block], tf.Tensor]:
        def specs(*leading: None) -> Block:
            return block.map(lambda a: tf.TensorSpec((*leading, *a.shape[1:]), a.dtype))

        def loop(block: Block) -> tf.Tensor:
            def body(i: tf.Tensor, totals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                return i + 1, totals + self._step(block.map(lambda a: a[i]))

            steps = tf.math.count_nonzero(block.counts, dtype=tf.int32)
            return tf.while_loop(lambda i, _: i < steps, body, (0, tf.zeros(2)), parallel_iterations=1)[1]

        if self._objective.has_metrics:
            # Metrics make their variables on first use, which replicas cannot do inside a graph.
            with keras.StatelessScope():
                x, y = (a if a is None else tf.constant(a[0]) for a in block[:2])
                self._model.compute_metrics(x, y, self._model(x))
        step = self._step.get_concrete_function(specs()).graph
        jit = self._allows_xla() and xla.pays(step, self._planned)
        traced = tf.function(loop, autograph=False, jit_compile=jit).get_concrete_function(specs(None))
        if not jit:
            return traced
        compiled = xla.shared(traced, step)
        return lambda block: compiled(_rounded_up(block))

    def _allows_xla(self) -> bool:
        if self._objective.has_metrics or tf.distribute.has_strategy():
            return False
        return all(layer.supports_jit for layer in all_layers(self._model))

    def _step_on_all_replicas(self, batch: Block) -> tf.Tensor:
        return self._strategy.reduce("sum", self._strategy.run(self._step_on_replica, (batch,)), axis=None)

    @tf.autograph.experimental.do_not_convert
    def _step_on_replica(self, batch: Block) -> tf.Tensor:
        """Work on this replica's rows of `batch`. Returns its part of the summed loss and of the hits."""
        x, y, weights, count = batch
        places = tf.range(x.shape[0])
        if (replicas := self._strategy.num_replicas_in_sync) > 1:
            places = tf.reshape(places, (replicas, -1))[
                tf.distribute.get_replica_context().replica_id_in_sync_group
            ]
            x, weights = tf.gather(x, places), tf.gather(weights, places)
            y = y if y is None else tf.gather(y, places)
        training = self._optimizer is not None
        with tf.GradientTape(watch_accessed_variables=training) as tape:
            outputs = self._model(x, training=training)
            loss = self._objective.loss(x, y, outputs, weights, training)
        if self._optimizer is not None:
            variables = self._model.trainable_weights
            self._optimizer.apply(tape.gradient(loss, variables), variables)
        real, hits = places < count, 0.0
        if self._objective.counts_hits:
            hits = tf.reduce_sum(tf.cast(real & (tf.argmax(outputs, 1, tf.int32) == y), tf.float32))
        if self._objective.has_metrics:
            given = weights * tf.cast(count / batch.x.shape[0], weights.dtype)
            self._model.compute_metrics(*(a if a is None else a[real] for a in (x, y, outputs, given)))
        return tf.stack([tf.cast(loss, tf.float32) * tf.cast(count, tf.float32), hits])


def _rounded_up(block: Block) -> Block:
    """`block` with empty steps up to a power of two, because XLA compiles anew for each length."""
    missing = (1 << (len(block.counts) - 1).bit_length()) - len(block.counts)
    return block.map(lambda a: np.pad(a, [(0, missing)] + [(0, 0)] * (a.ndim - 1)))


def all_layers(model: keras.Model) -> list[keras.Layer]:
    """`model` and every layer inside it, at any depth."""
    # Keras has no public way to reach the layers inside a layer that is not a model.
    return model._flatten_layers()
