import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_incnn import InCNN
from keras_incnn.layers import ColumnConv, PairwiseConv
from tests.literal import literal_network


def randomize(layer, rng):
    layer.set_weights([rng.normal(0, 0.4, weight.shape) for weight in layer.weights])


def to_literal(values, variables):
    """Arrays shaped like the paper's InCNN's weights, laid out as the literal network's."""
    dense = (tf.convert_to_tensor(value).numpy() for value in values)
    single_kernel, single_bias, pair_kernel, pair_bias, *later, kernel, bias = dense
    arrays = [single_kernel[0][:, :, None], single_bias[0]]
    for distance in range(1, variables):
        masked = np.zeros((pair_kernel.shape[1], distance + 1, 1, pair_kernel.shape[3]))
        masked[:, [0, -1], 0] = pair_kernel[distance - 1]
        arrays += [masked, pair_bias[distance - 1]]
    return [*arrays, *(array[0][:, None] if array.ndim == 4 else array[0] for array in later), kernel, bias]


def outputs_and_gradients(model, x, y):
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = model(x)
        loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(y, outputs))
    return outputs, *tape.gradient(loss, [x, model.trainable_weights])


# A short series is one tile, and a long one several.
@pytest.mark.parametrize(("shape", "filters"), [((10, 6), (3, 5, 7)), ((40, 3), (6, 8, 8))])
def test_outputs_and_gradients_are_those_of_the_literal_masked_bank(shape, filters):
    rng = np.random.default_rng(0)
    model = InCNN(shape, 4, filters=filters, kernel_sizes=(5, 3, 3), sharing="distance", pooling=None)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, 0.2, weight.shape))
    literal = literal_network(shape, 4, filters, (5, 3, 3))
    literal.set_weights(to_literal(model.trainable_weights, shape[1]))
    x, y = rng.normal(size=(7, *shape)).astype("float32"), rng.integers(4, size=7)

    outputs, by_input, by_weight = outputs_and_gradients(model, x, y)
    expected, expected_by_input, expected_by_weight = outputs_and_gradients(literal, x, y)

    np.testing.assert_allclose(outputs, expected, atol=1e-5)
    np.testing.assert_allclose(tf.convert_to_tensor(by_input), expected_by_input, atol=1e-5)
    for ours, theirs in zip(to_literal(by_weight, shape[1]), expected_by_weight, strict=True):
        assert np.abs(theirs).max() > 1e-3
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def convolve(x, kernel, bias):
    windows = np.lib.stride_tricks.sliding_window_view(x, len(kernel), axis=1)
    return np.tanh(np.einsum("ntck,kcf->ntf", windows, kernel) + bias)


@pytest.mark.parametrize("sharing", ["pair", "distance"])
def test_tiles_of_any_size_join_up(sharing):
    rng = np.random.default_rng(0)
    for _ in range(25):
        size, filters = int(rng.integers(1, 12)), int(rng.choice([1, 3, 8, 13, 40]))
        x = rng.normal(size=(2, size + rng.integers(60), 2, 3)).astype("float32")
        layer = ColumnConv(filters, size, sharing, activation="tanh", bias_initializer="ones", seed=0)
        outputs = layer(x)
        kernel, bias = layer.get_weights()
        np.testing.assert_allclose(outputs[:, :, 1], convolve(x[:, :, 1], kernel[-1], bias[-1]), atol=1e-5)


@pytest.mark.parametrize("steps", [3, 9, 50])
def test_each_term_has_its_own_filters(steps):
    rng = np.random.default_rng(steps)
    x = rng.normal(size=(4, steps, 5)).astype("float32")
    first = PairwiseConv(3, 2, pairs=[(4, 0), (1, 2)], activation="tanh")
    second = ColumnConv(2, 2, activation="tanh")
    second(first(x))
    randomize(first, rng), randomize(second, rng)
    single_kernel, single_bias, pair_kernel, pair_bias = first.get_weights()
    kernels, biases = [*single_kernel, *pair_kernel], [*single_bias, *pair_bias]

    assert first.terms == [(0,), (1,), (2,), (3,), (4,), (1, 2), (0, 4)]
    outputs = second(first(x)).numpy()
    for column, term in enumerate(first.terms):
        hidden = convolve(x[:, :, term], kernels[column], biases[column])
        expected = convolve(hidden, *(weight[column] for weight in second.get_weights()))
        np.testing.assert_allclose(outputs[:, :, column], expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_a_variable_reaches_only_the_columns_that_hold_it(seed):
    rng = np.random.default_rng(seed)
    steps, variables, sharing = rng.choice([6, 15, 70]), rng.integers(1, 7), ["pair", "distance"][seed % 2]
    pairs = [(i, j) for i in range(variables) for j in range(i) if rng.random() < 0.6]
    first = PairwiseConv(rng.integers(1, 7), rng.integers(1, 4), sharing, pairs, "tanh", seed=seed)
    second = ColumnConv(rng.integers(1, 7), rng.integers(1, 4), sharing, "tanh", seed=seed + 1)
    x = rng.normal(size=(3, steps, variables)).astype("float32")
    changed, other = rng.integers(variables), x.copy()
    other[1, :, changed] = rng.normal(size=steps)

    moved = (second(first(x)).numpy() != second(first(other)).numpy()).any(axis=(1, 3))

    assert moved[1].tolist() == [changed in term for term in first.terms]
    assert not moved[[0, 2]].any()


def test_the_zeros_of_the_bank_are_not_weights():
    shared, own, single = PairwiseConv(3, 5, "distance"), PairwiseConv(3, 5), PairwiseConv(3, 5, pairs=())
    for layer in (shared, own, single):
        layer.build((None, 10, 6))
    assert shared.count_params() == (5 + 1) * 3 + 5 * (10 + 1) * 3
    assert own.count_params() == 6 * (5 + 1) * 3 + 15 * (10 + 1) * 3
    assert single.count_params() == 6 * (5 + 1) * 3
    assert single.pair_weights == []


@pytest.mark.parametrize("sharing", ["pair", "distance"])
@pytest.mark.parametrize("side", [0, 1])
def test_only_holds_the_other_variable_of_a_pair_at_zero(sharing, side):
    x = np.random.default_rng(0).normal(size=(2, 6, 2)).astype("float32")
    layer = PairwiseConv(4, 3, sharing, seed=0)
    outputs = layer(x, only=side).numpy()
    np.testing.assert_allclose(outputs[:, :, 2], layer(x * np.eye(2)[side])[:, :, 2], atol=1e-6)
    np.testing.assert_array_equal(outputs[:, :, :2], layer(x)[:, :, :2])


@pytest.mark.parametrize("sharing", ["pair", "distance"])
def test_a_network_of_any_length_fits_saves_and_loads(sharing, tmp_path):
    model = keras.Sequential(
        [
            keras.Input((None, 3)),
            PairwiseConv(2, 3, sharing, pairs=np.array([[0, 2]]), activation="elu", seed=1),
            ColumnConv(3, 2, sharing),
            keras.layers.GlobalMaxPooling2D(),
        ]
    )
    x = np.random.default_rng(0).normal(size=(6, 9, 3)).astype("float32")
    model.compile("sgd", "mse")
    model.train_on_batch(x, np.ones((6, 3)))
    model.save(tmp_path / "model.keras")

    loaded = keras.saving.load_model(tmp_path / "model.keras")

    assert loaded.layers[0].terms == [(0,), (1,), (2,), (0, 2)]
    traced = tf.function(loaded, input_signature=[tf.TensorSpec((None, None, 3))])
    for steps in (4, 9):
        np.testing.assert_allclose(traced(x[:, :steps]), model(x[:, :steps]), atol=1e-6)


def test_the_seed_fixes_the_weights():
    layers = [PairwiseConv(3, 2, seed=seed) for seed in (0, 0, 1)]
    for layer in layers:
        layer.build((None, 5, 3))
    assert np.array_equal(layers[0].pair_kernel, layers[1].pair_kernel)
    assert not np.array_equal(layers[0].pair_kernel, layers[2].pair_kernel)
    assert not np.isin(layers[0].single_kernel, layers[0].pair_kernel).any()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PairwiseConv(0, 3), "`filters` must be a whole number of at least 1"),
        (lambda: ColumnConv(2, 1.5), "`kernel_size` must be a whole number of at least 1"),
        (lambda: ColumnConv(2, 3, sharing="all"), "`sharing` must be"),
        (lambda: PairwiseConv(2, 3, pairs=[("a", "b")]), "positions"),
        (lambda: PairwiseConv(2, 3, pairs=(0, 1)), "positions"),
        (lambda: PairwiseConv(2, 3, pairs=[(0, 3)])(np.zeros((1, 5, 3))), "positions from 0 to 2"),
        (lambda: PairwiseConv(2, 6)(np.zeros((1, 5, 3))), "longer window or smaller kernels"),
        (lambda: PairwiseConv(2, 2)(keras.Input((5, None))), "unknown length"),
        (lambda: PairwiseConv(2, 2)(np.zeros((4, 5))), "ndim=3"),
        (lambda: ColumnConv(2, 2)(np.zeros((4, 5, 3))), "ndim=4"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(("kind", "shape"), [(PairwiseConv, (6, 3)), (ColumnConv, (6, 3, 2))])
def test_each_set_of_filters_starts_and_is_penalized_and_constrained_as_a_conv1d(kind, shape):
    options = {
        "kernel_initializer": "he_uniform",
        "bias_initializer": "ones",
        "kernel_regularizer": keras.regularizers.L2(0.5),
        "bias_regularizer": keras.regularizers.L1(2.0),
        "kernel_constraint": keras.constraints.UnitNorm(axis=[0, 1]),
        "bias_constraint": keras.constraints.MaxNorm(0.1),
    }
    first = kind(40, 3, seed=0, **options)
    layer = kind.from_config(first.get_config())
    model = keras.Sequential([keras.Input(shape), layer, keras.layers.Flatten()])
    first.build((None, *shape))
    kernels, biases = layer.get_weights()[::2], layer.get_weights()[1::2]

    np.testing.assert_array_equal(first.get_weights()[0], kernels[0])
    for kernel in kernels:
        assert np.abs(kernel).max() == pytest.approx(np.sqrt(6 / (3 * kernel.shape[2])), rel=0.03)
        assert len(np.unique(kernel)) > 0.99 * kernel.size
    penalty = sum(0.5 * np.sum(kernel**2) for kernel in kernels) + sum(2 * bias.size for bias in biases)
    assert float(sum(model.losses)) == pytest.approx(penalty, rel=1e-5)

    model.compile("sgd", "mse")
    model.train_on_batch(np.ones((2, *shape)), np.zeros((2, *model.output_shape[1:])))
    for kernel, bias in zip(layer.get_weights()[::2], layer.get_weights()[1::2], strict=True):
        np.testing.assert_allclose(np.square(kernel).sum(axis=(1, 2)), 1, atol=1e-4)
        np.testing.assert_allclose(np.linalg.norm(bias, axis=1), 0.1, atol=1e-4)
