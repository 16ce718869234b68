import random
import tracemalloc

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_incnn import InCNNClassifier, MTEXClassifier, fit_two_phase
from keras_incnn.data import sliding_windows
from keras_incnn.training import batches, steps, train
from tests.training.tasks import SHAPE, dense, flat, incnn, task

X, y = task()
WEIGHTS = np.random.default_rng(1).uniform(0, 2, len(y)).astype("float32")
ENTROPY = "sparse_categorical_crossentropy"


def dataset(*arrays, size=16):
    return tf.data.Dataset.from_tensor_slices(arrays).batch(size)


def assert_same_run(model, history, reference, expected):
    np.testing.assert_allclose(flat(model), flat(reference), atol=2e-5)
    assert history.history.keys() == expected.history.keys()
    for name, values in expected.history.items():
        np.testing.assert_allclose(history.history[name], values, rtol=1e-4, err_msg=name)


@pytest.mark.parametrize("jit", [False, True])
def test_the_loop_does_what_keras_fit_does(jit, monkeypatch):
    """With weights, a regularizer, a constraint, several blocks and a short last batch."""
    monkeypatch.setattr(steps, "_FEWEST_XLA_STEPS", 0 if jit else 10**9)
    monkeypatch.setattr(batches, "_BLOCK_VALUES", 32 * 18)
    model, reference = (dense(kernel_regularizer="l2", kernel_constraint="unit_norm") for _ in range(2))
    reference.compile(keras.optimizers.Adam(0.02), ENTROPY, metrics=["accuracy"])
    data, held = dataset(X, y, WEIGHTS), task(21, seed=1)

    history = train(model, data, epochs=3, learning_rate=0.02, validation_data=held)

    expected = reference.fit(data, epochs=3, validation_data=held, shuffle=False, verbose=0)
    assert_same_run(model, history, reference, expected)
    assert not model.compiled


def without_decay_of_biases(model):
    optimizer = keras.optimizers.AdamW(0.05, weight_decay=2.0)
    optimizer.exclude_from_weight_decay(model.layers[-1].weights[1:])
    return optimizer


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda _: keras.optimizers.SGD(0.1, loss_scale_factor=128),
        lambda _: keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1), 2.0**20, 2),
        lambda _: keras.optimizers.SGD(0.1, use_ema=True, ema_momentum=0.7, gradient_accumulation_steps=2),
        without_decay_of_biases,
    ],
)
def test_an_optimizer_acts_as_under_keras_fit(optimizer):
    """The batch norm would notice a last batch that is filled up."""
    model, reference = (dense(keras.layers.BatchNormalization()) for _ in range(2))
    for each in (model, reference):
        each.compile(optimizer(each), ENTROPY, metrics=["accuracy"])
    history = train(model, dataset(X, y), epochs=2)
    assert_same_run(
        model, history, reference, reference.fit(dataset(X, y), epochs=2, shuffle=False, verbose=0)
    )


def test_another_run_makes_no_variable_of_a_new_name():
    """TensorFlow would keep a kernel for each, and a process that fits many models would grow."""
    model, names = dense(), []

    def note(logs):
        names.append([variable.value.name for variable in model.optimizer.variables])

    for _ in range(2):
        train(model, X, y, epochs=0, callbacks=[keras.callbacks.LambdaCallback(on_train_begin=note)])
    assert names[0] == names[1] and len(names[0]) == 6


def test_backup_and_restore_goes_on_where_the_run_stopped(tmp_path):
    def run(interrupt_at=None):
        def interrupt(epoch, logs):
            if epoch == interrupt_at:
                raise KeyboardInterrupt

        backup = keras.callbacks.BackupAndRestore(tmp_path / "backup")
        model, callbacks = dense(), [backup, keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)]
        return train(model, X, y, epochs=5, callbacks=callbacks), flat(model)

    whole, weights = run()
    with pytest.raises(KeyboardInterrupt):
        run(3)
    rest, resumed = run()
    assert rest.epoch == [3, 4] and rest.history["loss"] == whole.history["loss"][3:]
    np.testing.assert_array_equal(resumed, weights)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def float64():
    policy = keras.config.dtype_policy()
    keras.config.set_floatx("float64")
    keras.config.set_dtype_policy("float64")
    yield
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy(policy)


def test_float64_trains_in_float64(float64):
    model = incnn(pooling="mixed").adapt(X)
    losses = fit_two_phase(model, X, y, 1, 3).history["loss"]
    # What is familiar is judged on float32 readings, and is not trained.
    weights = [weight for layer in model.layers if layer is not model.doubt() for weight in layer.weights]
    assert losses[-1] < losses[0] and {weight.dtype for weight in weights} == {"float64"}


@pytest.mark.parametrize(
    "classifier",
    [InCNNClassifier(), InCNNClassifier(filters=(2,), epochs=(1, 1)), MTEXClassifier(max_epochs=1)],
)
def test_classifiers_fit_under_float64(classifier, float64):
    np.testing.assert_allclose(classifier.fit(X, y).predict_proba(X).sum(axis=1), 1, atol=1e-5)


def test_one_output_is_a_number_and_its_units_do_not_matter():
    def run(unit):
        score = keras.layers.Dense(
            1, kernel_initializer="zeros", kernel_regularizer=keras.regularizers.L2(1e-4)
        )
        layers = [keras.Input(SHAPE), keras.layers.Flatten(), score, keras.layers.Rescaling(unit)]
        model = keras.Sequential(layers)
        history = train(model, X, unit * X[:, 2, 1], epochs=20, batch_size=10, learning_rate=0.03, seed=0)
        assert history.history.keys() == {"loss"}
        return model(X).numpy().ravel() / unit

    predicted = run(1e-4)
    np.testing.assert_allclose(predicted, X[:, 2, 1], atol=0.1)
    np.testing.assert_allclose(predicted, run(1e3), atol=1e-3)


def test_nan_reaches_a_model_that_takes_it():
    missing = np.where(y[:, None, None] == 1, np.nan, X)
    model = dense(keras.layers.Lambda(lambda x: keras.ops.cast(keras.ops.isnan(x), x.dtype)))
    train(model, missing, y, epochs=10, learning_rate=0.1, validation_data=(missing, y))
    assert np.array_equal(np.argmax(model(missing), axis=1) == 1, y == 1)


def test_nan_is_refused_where_it_would_ruin_only_the_gradients():
    hide = keras.layers.Lambda(lambda x: keras.ops.where(keras.ops.isnan(x), 0.0, x))
    with pytest.raises(ValueError, match="NaN at sample 7"):
        train(dense(keras.layers.Dense(4), hide), with_nan(), y, epochs=1)


def test_a_train_step_of_the_models_own_is_not_passed_over_in_silence():
    class Own(keras.Sequential):
        def train_step(self, data):
            return {}

    with pytest.raises(ValueError, match="train_step"):
        train(Own(dense().layers), X, y, epochs=1)


def test_a_compiled_model_keeps_its_loss_metrics_and_kind_of_optimizer():
    model, reference = dense(), dense()
    for each in (model, reference):
        optimizer = keras.optimizers.SGD(0.1, momentum=0.5, clipnorm=0.3)
        each.compile(optimizer, "categorical_crossentropy", metrics=["auc"], weighted_metrics=["accuracy"])
    data, own = dataset(X, np.eye(3)[y], WEIGHTS), model.optimizer

    history = train(model, data, epochs=2, learning_rate=0.1, validation_data=data)

    expected = reference.fit(data, epochs=2, validation_data=data, shuffle=False, verbose=0)
    assert_same_run(model, history, reference, expected)
    assert model.optimizer is own


def test_a_model_that_ends_in_logits_learns_the_same():
    models = dense(), dense(activation=None)
    for model in models:
        train(model, X, y, epochs=2, seed=0)
    np.testing.assert_allclose(*map(flat, models), atol=1e-6)


def test_mixed_precision_learns_about_the_same():
    models = dense(), dense(dtype="mixed_bfloat16")
    rate = np.float32(0.02)
    losses = [train(model, X, y, epochs=3, learning_rate=rate, seed=0).history for model in models]
    np.testing.assert_allclose(losses[0]["loss"], losses[1]["loss"], atol=0.02)
    assert losses[1]["loss"][-1] < losses[1]["loss"][0] - 0.1


def test_a_model_with_its_own_loss_needs_no_labels():
    class Level(keras.Model):
        def build(self, shape):
            self.level = self.add_weight(shape=(), initializer="zeros")

        def call(self, x):
            return x - self.level

        def compute_loss(self, x, y, y_pred, sample_weight):
            return keras.ops.mean(y_pred**2 * sample_weight[:, None, None])

    model = Level()
    history = train(model, X + 2, epochs=60, learning_rate=0.1, validation_data=(X + 2,))
    assert float(model.level) == pytest.approx(2 + X.mean(), abs=0.03)
    assert history.history["val_loss"][-1] == pytest.approx(X.var(), abs=0.01)


def test_dropout_and_batch_norm_run_in_training_mode():
    model = dense(keras.layers.BatchNormalization(momentum=0.5), keras.layers.Dropout(0.5, seed=0))
    history = train(model, X + 5, y, epochs=12, batch_size=50, learning_rate=0.0)
    np.testing.assert_allclose(model.layers[1].moving_mean, (X + 5).mean(axis=0).ravel(), atol=0.01)
    assert np.ptp(history.history["loss"]) > 0.05


def test_each_epoch_sees_each_sample_once_in_a_new_order(monkeypatch):
    monkeypatch.setattr(batches, "_BLOCK_VALUES", 20 * 18)
    data, rng = batches.Batches(X, np.arange(len(X)), batch_size=8, model=dense()), np.random.default_rng(0)
    orders = []
    for _ in range(2):
        blocks = list(data.blocks(rng))
        assert all(np.array_equal(block.x, X[block.y]) for block in blocks)
        orders.append(np.concatenate([block.y.ravel() for block in blocks]).tolist())
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(len(X)))
    assert orders[0] != orders[1]


def test_the_seed_fixes_the_result_and_no_global_generator_moves():
    models = [dense() for _ in range(5)]
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]  # noqa: NPY002
    for model, seed in zip(models, [0, 0, 1, None, None], strict=True):
        train(model, X, y, epochs=2, batch_size=8, seed=seed)
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2])  # noqa: NPY002
    first, again, other, unseeded, unseeded_again = map(flat, models)
    assert np.array_equal(first, again) and np.array_equal(unseeded, unseeded_again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("source", ["memory map", "view"])
def test_large_data_is_read_a_block_at_a_time(source, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_BLOCK_VALUES", 1 << 16)
    monkeypatch.setattr("keras_incnn.data.validation._CHUNK_VALUES", 1 << 16)
    rows = np.random.default_rng(0).normal(size=(20_000, 4)).astype("float32")
    series = sliding_windows([rows], ["a"], 200, 1).X
    whole = np.asarray(series)
    labels = (whole[:, 0, 0] > 0).astype(int)
    if source == "memory map":
        np.save(tmp_path / "X.npy", whole)
        series = np.load(tmp_path / "X.npy", mmap_mode="r")
    output = keras.layers.Dense(2, "softmax", kernel_initializer="zeros")
    model = keras.Sequential([keras.Input((200, 4)), keras.layers.Flatten(), output])

    tracemalloc.start()
    history = train(model, series, labels, epochs=1, batch_size=64, learning_rate=0.01)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < whole.nbytes / 5
    assert history.history["accuracy"][0] > 0.7


@pytest.mark.parametrize("compiled", [False, True])
def test_callbacks_steer_the_rate_and_stop_the_run(compiled, tmp_path):
    model, seen = dense(), []
    if compiled:
        model.compile("adam", ENTROPY, metrics=["accuracy"])
    callbacks = [
        keras.callbacks.LearningRateScheduler(lambda epoch, _: 0.1 if epoch == 0 else 0.0),
        keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(flat(model))),
        keras.callbacks.EarlyStopping("val_accuracy", patience=2),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
    ]
    history = train(model, X, y, epochs=9, validation_data=(X, y), callbacks=callbacks)
    assert history.epoch == [0, 1, 2]
    assert np.array_equal(seen[0], seen[-1]) and not np.array_equal(seen[0], flat(dense()))
    loaded = keras.saving.load_model(tmp_path / "best.keras")
    assert np.array_equal(flat(loaded), seen[0]) and loaded.compiled == compiled
    assert callbacks[2].monitor_op(1, 0)


def test_keras_fit_trains_our_layers_with_class_weights_and_a_dataset():
    model = incnn("distance")
    model.compile(keras.optimizers.Adam(0.05), ENTROPY)
    model.fit(dataset(X, y), epochs=8, class_weight={0: 0.0, 1: 1.0, 2: 0.0}, shuffle=False, verbose=0)
    assert (np.argmax(model(X), axis=1) == 1).all()


def with_nan():
    broken = X.copy()
    broken[7, 2, 1] = np.nan
    return broken


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": with_nan()}, "NaN at sample 7, step 2, variable 'x2'"),
        ({"X": X.transpose(0, 2, 1)}, "axis order"),
        ({"y": y[1:]}, "50 samples"),
        ({"y": None}, "y is missing"),
        ({"y": y + 1}, "from 0 to 2. Received 3"),
        ({"y": y / 2}, "Received 0.5"),
        ({"y": y.astype(str)}, "class numbers"),
        ({"y": np.eye(3)[y]}, "one class number a sample"),
        ({"sample_weight": -WEIGHTS}, "0 or more"),
        ({"epochs": -1}, "`epochs` must be a whole number"),
        ({"seed": -1}, "`seed` must be"),
        ({"learning_rate": -0.1}, "`learning_rate` must be"),
        ({"batch_size": 0}, "`batch_size` must be"),
        ({"validation_data": (X[:, :4], y)}, "with 6 steps"),
        ({"validation_data": (X,)}, "y is missing"),
        ({"X": dataset(X, y)}, "yield its own labels"),
        ({"X": dataset(X, y).repeat(), "y": None}, "repeats for ever"),
        ({"X": dataset(X, y).unbatch(), "y": None}, r"call \.batch"),
        ({"X": dataset(X, y).take(0), "y": None}, "empty"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        train(dense(), **{"X": X, "y": y, "epochs": 1} | arguments)


def test_a_loss_that_overflows_is_an_error():
    model = dense(activation=None)
    model.compile("sgd", "mse")
    with pytest.raises(FloatingPointError, match="Scale X"):
        train(model, np.full((4, *SHAPE), 1e30), np.zeros((4, 3)), epochs=1)
