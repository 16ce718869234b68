"""The paper's two phases: single variables first, then everything."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from keras_incnn.training.loop import train


def _layers(layer: Any) -> list[Any]:
    return [layer, *(inner for child in getattr(layer, "layers", ()) for inner in _layers(child))]


@contextmanager
def singles_only(model: keras.Model) -> Iterator[None]:
    """Within this block the pair filters of `model` are frozen, and the pair columns are zero."""
    layers = [layer for layer in _layers(model) if hasattr(layer, "active_columns")]
    banks = [layer for layer in layers if hasattr(layer, "terms")]
    singles = {bank.columns: sum(len(term) == 1 for term in bank.terms) for bank in banks}
    frozen = [weight for bank in banks for weight in bank.pair_weights if weight.trainable]
    try:
        for layer in layers:
            layer.active_columns = singles.get(layer.columns)
        for weight in frozen:
            weight.trainable = False
        yield
    finally:
        for layer in layers:
            layer.active_columns = None
        for weight in frozen:
            weight.trainable = True


def fit_two_phase(
    model: keras.Model,
    X: Any,
    y: Any = None,
    pretrain_epochs: int = 50,
    finetune_epochs: int = 550,
    batch_size: int = 32,
    learning_rate: float = 0.01,
    **options: Any,
) -> keras.callbacks.History:
    """Train without the pairs, then with them. `options` are those of `train`."""
    options |= {"batch_size": batch_size, "learning_rate": learning_rate}
    with singles_only(model):
        first = train(model, X, y, epochs=pretrain_epochs, **options)
    second = train(model, X, y, epochs=finetune_epochs, **options)
    for key, values in first.history.items():
        second.history[key] = values + second.history.get(key, [])
    second.epoch = list(range(len(first.epoch) + len(second.epoch)))
    return second
