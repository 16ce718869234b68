"""The one training loop."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tqdm.auto import tqdm

from keras_incnn.data.validation import check_count
from keras_incnn.training.batches import Batches, digest
from keras_incnn.training.checkpoint import Checkpoint, Progress, assign
from keras_incnn.training.objective import Objective, fresh_optimizer
from keras_incnn.training.steps import Steps

# Validation keeps no gradients, so it can take larger batches in the same memory.
_VALIDATION_BATCHES = 4


class Phase(NamedTuple):
    """Epochs for which the optimizer starts afresh, run inside `scope()`, after `prepare(a few samples)`."""

    epochs: int
    scope: Callable[[], AbstractContextManager[Any]] = nullcontext
    prepare: Callable[[np.ndarray], None] | None = None


def train(
    model: keras.Model,
    X: Any,
    y: Any = None,
    *,
    epochs: int | Sequence[Phase],
    batch_size: int = 32,
    learning_rate: Any = None,
    validation_data: Any = None,
    callbacks: Iterable[keras.callbacks.Callback] | None = None,
    sample_weight: Any = None,
    seed: int | None = None,
    verbose: int = 0,
    checkpoint: str | os.PathLike[str] | None = None,
) -> keras.callbacks.History:
    """Train any Keras model on series as `model.fit` does, with many steps to one compiled call.

    A compiled model keeps its loss, its metrics and its optimizer's settings; the optimizer's state starts
    afresh. Any other stays uncompiled, and Adam trains it on its `compute_loss`, on sparse cross-entropy
    or, if it has one output, on the squared error over the variance of `y`. A model made in a
    `tf.distribute` scope trains on all replicas; every worker passes the same data.

    Args:
        X: An array, memory map or view of shape `(samples, time, variables)`, read a block at a time. Or a
            batched `tf.data.Dataset` of `X`, `(X, y)` or `(X, y, sample_weight)`. It may hold NaN if the
            model takes that.
        y: Class numbers, numbers, or whatever the model's loss takes.
        epochs: Passes over the data, or several `Phase`s.
        batch_size: Samples a step, over all replicas together. A dataset keeps its own.
        learning_rate: A number or a schedule. By default that of the compiled optimizer, or 0.001.
        validation_data: `(X, y)`, `(X, y, sample_weight)`, `(X,)` or a dataset.
        callbacks: Keras callbacks. Those on batches are called once a block.
        seed: Seeds the order of the samples. By default the initial weights do.
        verbose: Whether to show a progress bar.
        checkpoint: A file that is replaced after each epoch. If it exists, the run resumes from it.

    >>> model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(2, "softmax")])
    >>> history = train(model, np.ones((8, 5, 3)), np.arange(8) % 2, epochs=3)
    >>> len(history.history["loss"])
    3
    """
    phases = list(epochs) if isinstance(epochs, Sequence) else [Phase(epochs)]
    for phase in phases:
        check_count("epochs", phase.epochs, 0)
    check_count("batch_size", batch_size)
    if seed is not None:
        check_count("seed", seed, 0)
    if learning_rate is not None and not callable(learning_rate):
        learning_rate = float(learning_rate)
        if not 0 <= learning_rate < math.inf:
            raise ValueError(f"`learning_rate` must be 0 or more, or a schedule. Received: {learning_rate}")
    if type(model).train_step is not keras.Model.train_step:
        raise ValueError("The model overrides `train_step`, which only `model.fit` calls. Use that.")
    callbacks = list(callbacks or ())
    with model.distribute_strategy.scope(), _fresh_optimizer_on(model, learning_rate):
        data = Batches(X, y, sample_weight, batch_size=batch_size, model=model)
        held = None
        if validation_data is not None:
            parts = validation_data if isinstance(validation_data, tuple | list) else (validation_data,)
            held = Batches(*parts, batch_size=_VALIDATION_BATCHES * batch_size, model=model)
        if not model.built:
            model(data.probe)
        if not model.trainable_weights:
            raise ValueError("The model has no trainable weights.")
        model.optimizer.build(model.trainable_weights)
        file = None
        if path := checkpoint or _backup_file(callbacks):
            run = {
                "data": data.fingerprint(),
                "batch_size": int(batch_size),
                "learning_rate": float(tf.convert_to_tensor(model.optimizer.learning_rate)),
                "seed": None if seed is None else int(seed),
                "phases": [int(phase.epochs) for phase in phases[:-1]],
            }
            file = Checkpoint(path, model, callbacks, run)
        # Drawing a seed would move a global generator, and give each worker another order.
        progress = Progress(digest(model.get_weights()) if seed is None else int(seed))
        total = sum(phase.epochs for phase in phases)
        with tqdm(total=total, desc="Training", unit="epoch", disable=not verbose) as bar:
            return _Run(model, data, held, callbacks, file, progress, bar).through(phases, bool(checkpoint))


class _Run:
    """One call of `train`. Callbacks see a single run, whose epochs count on through the phases."""

    def __init__(
        self,
        model: keras.Model,
        data: Batches,
        held: Batches | None,
        callbacks: list[keras.callbacks.Callback],
        file: Checkpoint | None,
        progress: Progress,
        bar: tqdm,
    ) -> None:
        self.model, self.data, self.held = model, data, held
        self.file, self.progress, self.bar = file, progress, bar
        self.objective = Objective(model, data)
        self.unused_optimizer = [variable.numpy() for variable in model.optimizer.variables]
        self.may_stop = bool(callbacks)
        for callback in callbacks:
            # Keras takes the direction from a metric, and the loop counts the accuracy without one.
            watched = getattr(callback, "monitor", None), getattr(callback, "mode", None)
            if watched in (("accuracy", "auto"), ("val_accuracy", "auto")):
                callback.mode = "max"
        self.callbacks = keras.callbacks.CallbackList(
            callbacks, add_history=True, model=model, verbose=0, epochs=bar.total, steps=data.steps
        )
        self.logs: dict[str, float] = {}

    def through(self, phases: Sequence[Phase], recall: bool) -> keras.callbacks.History:
        """With `recall`, the history includes the epochs before an interruption."""
        self.model.stop_training = False
        self.callbacks.on_train_begin()
        self.progress = (self.file and self.file.restore()) or self.progress
        self._check_workers(phases)
        history = next(c for c in self.callbacks.callbacks if isinstance(c, keras.callbacks.History))
        history.history, history.epoch = self.progress.history, list(range(sum(self.progress.epochs)))
        self.bar.update(earlier := len(history.epoch))
        for number in range(max(0, len(self.progress.epochs) - 1), len(phases)):
            if number == len(self.progress.epochs):
                self._begin(phases[number])
            if self.progress.epochs[-1] < phases[number].epochs and not self.progress.stopped:
                with phases[number].scope():
                    self._finish(phases[number].epochs)
            if self.progress.epochs[-1]:
                self.model.optimizer.finalize_variable_values(self.model.trainable_weights)
        if not recall:
            history.epoch = history.epoch[earlier:]
            history.history = {name: values[earlier:] for name, values in history.history.items()}
        self.callbacks.on_train_end(self.logs)
        return history

    def _check_workers(self, phases: Sequence[Phase]) -> None:
        """Workers that start apart would each train another model, or wait for one another for ever."""
        strategy = self.model.distribute_strategy
        if strategy.num_replicas_in_sync == 1:
            return
        marks = {
            "data or `batch_size`": digest([np.array([self.data.fingerprint(), self.data.steps])]),
            "epochs": digest([np.array([phase.epochs for phase in phases])]),
            "checkpoints": sum(self.progress.epochs),
            "weights": digest(self.model.get_weights()),
            "seeds": self.progress.seed % 2**63,
        }
        everyone = strategy.gather(strategy.run(lambda: tf.constant([list(marks.values())], tf.int64)), 0)
        for name, differs in zip(marks, np.ptp(everyone, axis=0), strict=True):
            if differs:
                raise ValueError(
                    f"The workers have different {name}. Give each all of the data, the same arguments, "
                    "the same checkpoint and a model made with the same `seed`."
                )

    def _begin(self, phase: Phase) -> None:
        if phase.epochs and phase.prepare:
            phase.prepare(self.data.probe)
        assign(self.model.optimizer.variables, self.unused_optimizer)
        self.progress.epochs.append(0)
        self.progress.stopped = self.model.stop_training = False
        for callback in self.callbacks.callbacks:
            if hasattr(callback, "wait"):  # Patience starts anew; the best weights so far are kept.
                callback.wait = 0

    def _finish(self, epochs: int) -> None:
        model, progress = self.model, self.progress
        training = Steps(model, self.objective, model.optimizer)
        validation = Steps(model, self.objective, None)
        while progress.epochs[-1] < epochs and not progress.stopped:
            epoch = sum(progress.epochs)
            self.callbacks.on_epoch_begin(epoch)
            blocks = self.data.blocks(np.random.default_rng([progress.seed, epoch]))
            certain = self.data.steps * (progress.epochs[-1] + 1 if self.may_stop else epochs)
            logs = training.run(blocks, self.callbacks, certain)
            if not math.isfinite(logs["loss"]):
                raise FloatingPointError(
                    f"The loss is {logs['loss']} in epoch {epoch + 1}. Scale X, or lower `learning_rate`."
                )
            if self.held is not None:
                self.callbacks.on_test_begin()
                scores = validation.run(self.held.blocks(), self.callbacks)
                self.callbacks.on_test_end(scores)
                logs |= {f"val_{name}": value for name, value in scores.items()}
            self.callbacks.on_epoch_end(epoch, logs)
            self._record(logs)

    def _record(self, logs: dict[str, float]) -> None:
        self.logs = logs
        self.progress.epochs[-1] += 1
        self.progress.stopped = self.model.stop_training
        if self.file:
            self.file.save(self.progress)
        self.bar.set_postfix(logs, refresh=False)
        self.bar.update()


@contextmanager
def _fresh_optimizer_on(model: keras.Model, learning_rate: Any) -> Iterator[None]:
    """Callbacks look for the optimizer on the model, so it sits there only while the run lasts."""
    compiled = getattr(model, "optimizer", None)
    model.optimizer = fresh_optimizer(compiled, learning_rate)
    try:
        yield
    finally:
        model.optimizer = compiled


def _backup_file(callbacks: list[keras.callbacks.Callback]) -> Path | None:
    """A checkpoint in the folder of a `BackupAndRestore`, whose own files know nothing of phases."""
    for callback in callbacks:
        if isinstance(callback, keras.callbacks.BackupAndRestore):
            Path(callback.backup_dir).mkdir(parents=True, exist_ok=True)
            return Path(callback.backup_dir, "checkpoint.npz")
    return None
