import numpy as np
import pytest

from keras_incnn.bank import conditions

MODES = np.array([[0, 0], [10, 0.25], [20, 0.7], [25, 0.62], [35, 0.84], [42, 0.84]])
LEVELS = np.array([640, 600, 610, 540, 555, 550])


def loaded(seed, curve=np.tanh):
    """A load, a sensor that it moves by twenty spreads, one that it leaves alone, and the noise."""
    rng = np.random.default_rng(seed)
    load = rng.uniform(-2, 2, (200, 1)) + rng.normal(0, 0.05, (200, 20))
    noise = rng.standard_normal((200, 20, 2))
    moved = 20 * curve(load) / curve(np.linspace(-2, 2)).std()
    return np.dstack([1500 + 100 * load, 300 + moved + noise[..., 0], noise[..., 1]]).astype("f4"), noise


def in_modes(seed):
    """Two settings, a sensor that is twice as noisy in every other mode, and one that the mode fixes."""
    rng = np.random.default_rng(seed)
    mode, noise = rng.integers(6, size=(200, 20)), rng.standard_normal((200, 20))
    settings = MODES[mode] + rng.normal(0, [0.003, 0.0003], (200, 20, 2))
    return np.dstack([settings, LEVELS[mode] + 0.1 * (1 + mode % 2) * noise, LEVELS[mode]]).astype(
        "f4"
    ), noise


def adjust(X, train, positions):
    return conditions.adjust(np, X, conditions.fit(train, positions), positions)


@pytest.mark.parametrize("curve", [np.positive, np.tanh, np.square, np.exp])
def test_a_smooth_load_is_taken_out(curve):
    X, noise = loaded(1, curve)
    adjusted = adjust(X, loaded(0, curve)[0], [0])
    np.testing.assert_array_equal(adjusted[..., 0], X[..., 0])
    assert (adjusted[..., 1:] - noise).std(axis=(0, 1)).max() < 0.15


def test_restore_undoes_adjust():
    rng = np.random.default_rng(0)
    load = rng.choice([0.0, 1, 4], (60, 10))
    X = np.stack(
        [9000 + 300 * load + (1 + load) * rng.normal(size=load.shape), load, 2 * load], 2, dtype="f4"
    )
    weights = conditions.fit(X, [1])
    np.testing.assert_allclose(
        conditions.restore(conditions.adjust(np, X, weights, [1]), weights, [1]), X, atol=2e-3
    )


def test_modes_are_taken_out_with_their_noise_levels():
    X, noise = in_modes(1)
    adjusted = adjust(X, in_modes(0)[0], [0, 1])
    assert np.corrcoef(adjusted[..., 2].ravel(), noise.ravel())[0, 1] > 0.99
    assert adjusted[..., 2].std() == pytest.approx(0.158, rel=0.1)
    assert not adjusted[..., 3].any()


@pytest.mark.parametrize("hole", [np.nan, -99999])
def test_gaps_and_placeholders_in_training_do_not_bend_the_expectation(hole):
    train, (X, noise) = loaded(0)[0], loaded(1)
    train[np.random.default_rng(0).random(train.shape) < 0.2] = hole
    assert (adjust(X, train, [0])[..., 1:] - noise).std(axis=(0, 1)).max() < 0.2


def test_without_its_condition_only_a_sensor_that_needs_it_is_missing():
    X, noise = loaded(1)
    X[:, 5, 0] = X[:, 6, 2] = np.nan
    adjusted = adjust(X, loaded(0)[0], [0])
    assert np.argwhere(np.isnan(adjusted).any(axis=0)).tolist() == [[5, 0], [5, 1], [6, 2]]
    np.testing.assert_allclose(adjusted[:, 5, 2], noise[:, 5, 1], atol=0.3)


def test_a_mode_is_known_from_the_settings_that_are_left():
    X, noise = in_modes(1)
    X[..., 1] = np.nan
    assert np.corrcoef(adjust(X, in_modes(0)[0], [0, 1])[..., 2].ravel(), noise.ravel())[0, 1] > 0.99


def test_a_constant_condition_only_centres_the_sensors():
    X = loaded(0)[0]
    X[..., 0] = 7
    np.testing.assert_allclose(adjust(X, X, [0])[..., 1:], (X - X.mean(axis=(0, 1)))[..., 1:], atol=0.01)


def test_conditions_that_never_meet_are_refused():
    X = loaded(0)[0]
    X[:, ::2, 0] = X[:, 1::2, 1] = np.nan
    with pytest.raises(ValueError, match="No row has a value for all of the `conditions`"):
        conditions.fit(X, [0, 1])
