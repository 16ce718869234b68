import keras
import numpy as np
import pytest

import keras_incnn as ki
from keras_incnn.explainers.black_box import BlackBox
from keras_incnn.explainers.lasts.latent import LatentSpace, choose_latent_dim


@pytest.fixture(scope="module")
def sines():
    rng = np.random.default_rng(0)
    cycles = np.tile([2, 5], 64)[:, None]
    return (np.sin(2 * np.pi * cycles * np.arange(128) / 128) + rng.normal(0, 0.1, (128, 128)))[:, :, None]


@pytest.fixture(scope="module")
def vae(sines):
    vae = ki.TimeSeriesVAE((128, 1), latent_dim=2, seed=0)
    vae.compile(optimizer="adam", steps_per_execution=8)
    vae.fit(sines, epochs=40, batch_size=16, verbose=0)
    return vae


def test_two_sine_classes_do_not_collapse(vae, sines):
    codes = np.asarray(vae.encode(sines))
    assert np.linalg.norm(codes[::2].mean(axis=0) - codes[1::2].mean(axis=0)) > 1
    # Decoding every series to the mean would leave 0.26; the noise alone is 0.01.
    assert np.mean(np.square(np.asarray(vae.decode(codes)) - sines)) < 0.03


def test_it_saves_and_loads(vae, sines, tmp_path):
    vae.save(tmp_path / "vae.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "vae.keras")(sines), vae(sines))


def test_a_class_of_two_shapes_is_not_blurred_into_one(vae, sines):
    space = LatentSpace.describe(vae, sines, np.zeros(len(sines)), seed=0)
    middles = space.decode(space.means)
    # Half way between the two sines, the error would be 0.25.
    assert np.square(middles[:, None] - sines[:2]).mean(axis=(2, 3)).min(axis=1).max() < 0.05


def test_rows_of_weight_zero_add_no_loss(vae, sines):
    weights = np.float32([1, 1, 0, 0])
    assert vae.compute_loss(sines[:4] + 100 * (1 - weights[:, None, None]), sample_weight=weights) < 200


@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (1001, 2)])
def test_any_length_works(shape):
    vae = ki.TimeSeriesVAE(shape, latent_dim=3)
    codes = vae.encode(np.zeros((2, *shape)))
    assert codes.shape == (2, 3) and vae.decode(codes).shape == (2, *shape)


def test_bad_shapes_are_refused():
    with pytest.raises(ValueError, match="input_shape"):
        ki.TimeSeriesVAE((128,))
    with pytest.raises(ValueError, match="latent_dim"):
        ki.TimeSeriesVAE((128, 1), latent_dim=0)
    with pytest.raises(ValueError, match="axis order"):
        ki.TimeSeriesVAE((8, 3)).encode(np.zeros((2, 3, 8)))


@pytest.mark.parametrize(("deciding", "size"), [(0, 2), (6, 8)])
def test_the_latent_size_grows_until_it_holds_what_decides(deciding, size):
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.normal(size=(40, 8)))[0].T
    X = (rng.normal(size=(300, 8)) * [9, 8, 1, 1, 1, 1, 0.5, 0.3] @ basis)[:, :, None]
    black_box = BlackBox(lambda X: X @ basis[deciding] > 0, (40, 1), True, None)
    assert choose_latent_dim(X, black_box(X), black_box, seed=0) == size
