import numpy as np
import pytest
from keras import layers, ops
from scipy import sparse

from keras_incnn.explainers import LayerCAM
from keras_incnn.explainers.placement import placement, receptive_fields
from keras_incnn.explainers.tracing import trace
from tests.maps.networks import functional


def averaging_layer(rng):
    """A random layer that is linear, so that its response to one step is that step's share in each cell."""
    size, step = int(rng.integers(1, 6)), int(rng.integers(1, 3))
    even = {"use_bias": False, "kernel_initializer": lambda shape, dtype: ops.ones(shape) / size}
    padding = str(rng.choice(["same", "valid", "causal"]))
    return [
        lambda: layers.Conv1D(1, size, step, padding, **even),
        lambda: layers.Conv1D(1, size, 1, padding, dilation_rate=step, **even),
        lambda: layers.AveragePooling1D(size, step),
        lambda: layers.ZeroPadding1D((size, step)),
        lambda: layers.Cropping1D((step, size)),
    ][rng.integers(5)]()


@pytest.mark.parametrize("seed", range(20))
def test_fields_equal_the_networks_response_to_each_step(seed):
    rng = np.random.default_rng(seed)
    steps = int(rng.integers(50, 60))
    model = functional(*(averaging_layer(rng) for _ in range(3)), shape=(steps, 1))
    calls = trace(model, ops.eye(steps)[:, :, None])
    field = receptive_fields(calls, steps, 1)[-1]
    np.testing.assert_allclose(field.time.toarray(), np.asarray(calls[-1].output)[:, :, 0].T, atol=1e-6)

    even = placement(field.time, sparse.eye_array(1)) @ np.ones(field.time.shape[0])
    np.testing.assert_allclose(even, field.time.sum(axis=0) > 0, atol=1e-5)


@pytest.mark.parametrize("cell", [0, 4, 9])
def test_ten_cells_cover_eight_steps_each(cell):
    ones = {"kernel_initializer": "ones"}
    model = functional(
        layers.Conv1D(2, 8, 8, **ones), layers.Flatten(), layers.Dense(2, **ones), shape=(80, 1)
    )
    inside = np.arange(80) // 8 == cell
    np.testing.assert_allclose(LayerCAM(model).explain(inside[None], target=0).time_map[0], inside)


def test_a_skip_connection_joins_two_fields():
    wide = layers.Conv1D(1, 3, padding="same")
    model = functional(lambda x: layers.Add()([x, wide(x)]), shape=(5, 1))
    field = receptive_fields(trace(model, ops.ones((1, 5, 1))), 5, 1)[-1]
    np.testing.assert_allclose(field.time.toarray()[2], [0, 1 / 6, 2 / 3, 1 / 6, 0])
