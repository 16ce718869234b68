"""The paper's two phases: single variables first, then everything.

A layer takes part through two attributes: `columns`, the width of its output, and `active_columns`, which
is None or the number of leading columns to compute while the others are zero. The layer that makes the
columns also has `terms` and `pair_weights`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np

from keras_incnn.training.loop import Phase, train
from keras_incnn.training.probing import all_layers, slopes


def fit_two_phase(
    model: keras.Model,
    X: Any,
    y: Any = None,
    pretrain_epochs: int = 50,
    finetune_epochs: int = 550,
    batch_size: int = 32,
    learning_rate: Any = 0.01,
    **options: Any,
) -> keras.callbacks.History:
    """Train `model` on its single variables, and then on its pairs too.

    In the first phase the pair filters are frozen and add nothing to the score. The second starts from
    that same score and trains everything, with a new optimizer. Either may have 0 epochs.

    Callbacks see one run. One that stops the first phase starts the second, with its patience restored.

    Args:
        model: An `InCNN`, or any model with a `PairwiseConv` in it.
        options: `validation_data`, `callbacks`, `sample_weight`, `seed`, `verbose` and `checkpoint`.
            These and the other arguments are as in `keras_incnn.training.train`.

    >>> from keras_incnn import InCNN
    >>> model = InCNN((10, 3), 2, filters=(3,), kernel_sizes=(5,))
    >>> fit_two_phase(model, np.ones((8, 10, 3)), np.arange(8) % 2, 1, 2).epoch
    [0, 1, 2]
    """
    if pretrain_epochs and not any(hasattr(layer, "pair_weights") for layer in all_layers(model)):
        raise ValueError(
            "The model has no `PairwiseConv`, so it has no first phase. Pass pretrain_epochs=0, or use "
            "`keras_incnn.training.train`."
        )
    first = Phase(pretrain_epochs, partial(singles_only, model), partial(_unplug_pairs, model))
    phases = [first, Phase(finetune_epochs)]
    return train(model, X, y, epochs=phases, batch_size=batch_size, learning_rate=learning_rate, **options)


@contextmanager
def singles_only(model: keras.Model) -> Iterator[None]:
    """Within this block the pair filters of `model` are frozen, and its pair columns are zero.

    >>> from keras_incnn.layers import PairwiseConv
    >>> model = keras.Sequential([keras.Input((3, 2)), PairwiseConv(1, 3, activation="exponential")])
    >>> with singles_only(model):
    ...     model(np.zeros((1, 3, 2))).numpy().ravel()
    array([1., 1., 0.], dtype=float32)
    """
    layers = [layer for layer in all_layers(model) if hasattr(layer, "active_columns")]
    banks = [layer for layer in layers if hasattr(layer, "pair_weights")]
    singles = {bank.columns: sum(len(term) == 1 for term in bank.terms) for bank in banks}
    frozen = [weight for bank in banks for weight in bank.pair_weights if weight.trainable]

    def switch(on: bool) -> None:
        for layer in layers:
            layer.active_columns = singles.get(layer.columns) if on else None
        for weight in frozen:
            weight.trainable = not on
        # Graphs that Keras traced earlier hold the other state.
        model.train_function = model.test_function = model.predict_function = None

    switch(True)
    try:
        yield
    finally:
        switch(False)


def _unplug_pairs(model: keras.Model, x: np.ndarray) -> None:
    """Zero the rows of the `Dense` kernel that reads the pair columns.

    They get no gradient while those columns are zero. So the weights of the first phase mean the same with
    the pairs switched on: when it is the only phase, when a callback saves them, and as the second begins.
    """
    for layer in all_layers(model):
        if isinstance(layer, keras.layers.Dense) and layer.trainable_weights:
            with singles_only(model):
                (without,) = slopes(model, x, [layer.kernel])
            if not np.allclose(without, slopes(model, x, [layer.kernel])[0], atol=1e-5):
                layer.kernel.assign(np.asarray(layer.kernel) * without.any(axis=1, keepdims=True))
