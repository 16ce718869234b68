import keras
import numpy as np
import pytest

from keras_incnn import InCNN, fit_two_phase
from keras_incnn.layers import ColumnConv, PairwiseConv
from keras_incnn.training import singles_only
from keras_incnn.training.probing import all_layers
from tests.training.tasks import SHAPE, dense, flat, incnn, task

X, y = task()


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.features = keras.Sequential(
            [PairwiseConv(3, 3, seed=0), ColumnConv(2, 2, "distance", "sigmoid")]
        )
        self.hidden = keras.layers.Dense(8, "tanh")
        self.last = keras.layers.Dense(3)

    def call(self, x):
        x = self.features(x)
        return self.last(self.hidden(keras.ops.reshape(x, (-1, np.prod(x.shape[1:])))))


def with_weight_decay():
    model = incnn()
    model.compile(keras.optimizers.AdamW(weight_decay=0.5), "sparse_categorical_crossentropy")
    return model


def bank_of(model):
    return next(layer for layer in all_layers(model) if isinstance(layer, PairwiseConv))


@pytest.mark.parametrize(
    "make", [lambda: incnn("distance"), lambda: incnn(pooling="mixed"), Subclassed, with_weight_decay]
)
def test_in_the_first_phase_pair_filters_are_frozen_and_add_nothing(make):
    model = make()
    model(X)
    bank = bank_of(model)
    before = bank.get_weights()

    history = fit_two_phase(model, X, y, 2, 0, validation_data=(X, y))

    assert [np.array_equal(*both) for both in zip(before, bank.get_weights(), strict=True)] == [0, 0, 1, 1]
    assert all(weight.trainable for weight in bank.weights)
    outputs = model(X).numpy()
    assert np.mean(outputs.argmax(axis=1) == y) == history.history["val_accuracy"][-1]
    bank.pair_kernel.assign(bank.pair_kernel * -7 + 1)
    np.testing.assert_array_equal(model(X), outputs)


def test_the_first_phase_is_the_network_without_pairs():
    model, single = incnn(), InCNN(SHAPE, 3, (3, 2), (3, 2), pooling=None, pairs=())
    ours = [weight for weight in model.trainable_weights if not weight.name.startswith("pair")]
    for weight, source in zip(single.trainable_weights, ours, strict=True):
        weight.assign(source[: weight.shape[0]])
    fit_two_phase(model, X, y, 3, 0, seed=0)
    fit_two_phase(single, X, y, 0, 3, seed=0)
    np.testing.assert_allclose(model(X), single(X), atol=1e-5)


def test_only_the_second_phase_learns_a_product():
    series = np.random.default_rng(0).normal(size=(600, 1, 3))
    labels = series[:, 0, 0] * series[:, 0, 2] > 0
    model = InCNN((1, 3), 2, (8,), (1,), pooling=None, seed=0)

    history = fit_two_phase(
        model, series[:400], labels[:400], 10, 25, validation_data=(series[400:], labels[400:])
    )

    accuracy = history.history["val_accuracy"]
    assert history.epoch == list(range(35)) and len(accuracy) == 35
    assert max(accuracy[:10]) < 0.65 < 0.9 < accuracy[-1]


def test_the_default_network_takes_its_pairs_in_the_second_phase_only():
    model, seen = InCNN(SHAPE, 3, seed=0), []
    kernel, singles = model.last_layer().kernel, sum(model.design.widths[: SHAPE[1]])
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(kernel.numpy()))

    history = fit_two_phase(model, X, y, 2, 2, callbacks=[watch])

    assert [bool(weights[singles:].any()) for weights in seen] == [False, False, True, True]
    assert np.all(np.diff(history.history["loss"]) < 0)


def test_what_the_user_froze_stays_frozen():
    model = incnn()
    fit_two_phase(model, X, y, 0, 1)
    bank_of(model).trainable = model.get_layer("logits").trainable = False
    before = [weight.numpy() for weight in model.non_trainable_weights]
    everything = flat(model)

    fit_two_phase(model, X, y, 1, 1)

    for weight, value in zip(model.non_trainable_weights, before, strict=True):
        np.testing.assert_array_equal(weight, value)
    assert not np.array_equal(flat(model), everything)


def test_callbacks_see_one_run_and_a_stop_ends_one_phase(tmp_path):
    callbacks = [
        keras.callbacks.EarlyStopping("loss", 9, patience=2),
        keras.callbacks.CSVLogger(tmp_path / "log"),
    ]
    history = fit_two_phase(incnn(), X, y, 20, 20, callbacks=callbacks)
    assert history.epoch == [0, 1, 2, 3, 4]
    logged = np.genfromtxt(tmp_path / "log", delimiter=",", names=True)
    assert logged["epoch"].tolist() == history.epoch
    assert logged["loss"].tolist() == history.history["loss"]


def test_no_epochs_change_nothing():
    model = incnn()
    assert fit_two_phase(model, X, y, 0, 0).history == {}
    assert np.array_equal(flat(model), flat(incnn()))


def test_a_graph_traced_without_the_pairs_is_not_kept():
    model = incnn()
    with singles_only(model):
        without = model.predict_on_batch(X)
    np.testing.assert_allclose(model.predict_on_batch(X), model(X), atol=1e-6)
    assert np.abs(without - model(X)).max() > 0.01


def test_a_model_without_our_layers_has_no_first_phase():
    with pytest.raises(ValueError, match="pretrain_epochs=0"):
        fit_two_phase(dense(), X, y)
