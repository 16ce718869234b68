import numpy as np
import pytest
from scipy.special import softmax

from keras_incnn.bank import doubt, familiar
from keras_incnn.data import evidence_units

PRESSURE, FLOW = 0, 1


def plant(seed, samples=300):
    """Windows of a pressure that the label moves, a flow, and a vibration around zero."""
    rng = np.random.default_rng(seed)
    X = rng.normal([5, 80, 0], [1, 9, 2], (samples, 20, 3))
    X[::2, :, PRESSURE] += 1
    return X.astype(np.float32)


def inspect(X, train=None):
    return familiar.inspect(np, X, familiar.fit(plant(0) if train is None else train))


def test_healthy_samples_are_left_alone():
    cleaned, marks = inspect(X := plant(1))
    assert not marks.any()
    np.testing.assert_array_equal(cleaned, X)


BREAKS = {
    "psi for bar": lambda x: x * 14.5,
    "a thousand times": lambda x: x * 1000,
    "a thousandth": lambda x: x / 1000,
    "zero": lambda x: x * 0,
    "stuck": lambda x: x * 0 + x[:, :1],
    "a placeholder": lambda x: x * 0 - 999,
    "infinite": lambda x: x + np.inf,
    "absent": lambda x: x * np.nan,
}


@pytest.mark.parametrize("variable", range(3))
@pytest.mark.parametrize("broken", BREAKS.values(), ids=BREAKS)
def test_a_broken_sensor_is_named_and_counts_as_missing(broken, variable):
    X = plant(1)
    X[:, :, variable] = broken(X[:, :, variable])
    cleaned, marks = inspect(X)
    assert marks[:, variable].mean() > 0.98
    assert np.isnan(cleaned[:, :, variable]).all(axis=1).mean() > 0.98
    assert not np.delete(marks, variable, axis=1).any()
    np.testing.assert_array_equal(np.delete(cleaned, variable, axis=2), np.delete(X, variable, axis=2))


def test_an_impossible_reading_goes_alone():
    X = plant(1)
    X[7, 3:9, FLOW] = -999
    cleaned, marks = inspect(X)
    assert np.argwhere(marks).tolist() == [[7, FLOW]]
    np.testing.assert_array_equal(cleaned, np.where(X == -999, np.nan, X))


@pytest.mark.parametrize(("gain", "shift"), [(1, 12), (1, -25), (3, 0)])
def test_a_plausible_extreme_is_marked_and_stays(gain, shift):
    X = plant(1)
    X[:, :, PRESSURE] = 5 + gain * (X[:, :, PRESSURE] - 5) + shift
    X[:, 0, PRESSURE] = 16
    cleaned, marks = inspect(X)
    assert marks[:, PRESSURE].all()
    np.testing.assert_array_equal(cleaned, X)


def odd_sensors(seed):
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((8, 300, 20))
    return np.stack(
        [
            noise[0].cumsum(axis=1) > 0,  # A switch.
            (noise[1] / 4 + noise[1, :, :1]).round(),  # A coarse sensor.
            np.where(noise[2, :, :1] > 1, 100, 50 + noise[2]),  # A valve that sticks open in a fault.
            np.where(noise[3] > 1.5, -9999, noise[3]),
            np.where(noise[4, :, :1] > 1, np.nan, noise[4]),
            np.repeat(noise[5, :, :4], 5, axis=1),  # An analyser that holds its value.
            np.where(np.arange(20) % 10, np.nan, noise[6]),
            np.full((300, 20), 0.3),
        ],
        axis=2,
        dtype=np.float32,
    )


def test_what_happened_in_training_is_familiar():
    cleaned, marks = inspect(X := odd_sensors(1), odd_sensors(0))
    assert not marks.any()
    np.testing.assert_array_equal(cleaned, X)


def test_odd_sensors_can_still_break():
    X = odd_sensors(1)
    X[:, :, [2, 5, 7]] = 50, 0.2, 0.4
    X[:, :, 3] += 200
    assert inspect(X, odd_sensors(0)).marks[:, [2, 3, 5, 7]].all()


def test_padding_is_no_absence():
    X, trained = plant(1), plant(0)
    X[:, :12] = np.nan
    assert not inspect(X).marks.any()
    X[:, :17] = trained[0, :17] = np.nan
    assert not inspect(X, trained).marks.any()


@pytest.mark.parametrize("rows", [slice(17), slice(10, None), slice(5, 15)])
def test_an_outage_of_all_sensors_is_absence(rows):
    X = plant(1)
    X[:, rows] = np.nan
    assert inspect(X).marks.all()


@pytest.mark.parametrize("seed", range(40))
def test_no_training_sample_is_marked_or_changed(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, [60, 40, 5])
    X = rng.standard_cauchy(shape) ** rng.integers(1, 4) * 10.0 ** rng.integers(-6, 6)
    X = X.round() if seed % 3 == 0 else X
    X[rng.random(shape) < rng.choice([0, 0.1])] = -9999
    X[:, 1:][rng.random(shape)[:, 1:] < rng.choice([0, 0.3, 0.95])] = np.nan
    cleaned, marks = inspect(X := X.astype(np.float32), X)
    assert not marks.any()
    np.testing.assert_array_equal(cleaned, X)


@pytest.mark.parametrize("classes", [2, 3, 22])
@pytest.mark.parametrize("size", [0.1, 3, 30, 1e4])
def test_doubt_keeps_the_class_and_caps_the_probability(classes, size):
    logits = np.random.default_rng(0).normal(0, size, (500, classes)).astype(np.float32)
    logits[0] = 0
    shares, before = np.float32([0.6, 0.002]), softmax(logits, axis=1).max(axis=1)
    major, minor, none = (
        doubt.factor(np, logits, np.tile(marks, (500, 1)), shares) for marks in np.eye(3, 2, dtype=bool)
    )
    after = softmax(logits * major, axis=1).max(axis=1)
    assert ((major > 0) & (major <= minor + 1e-6) & (minor <= 1)).all()
    assert after.max() < 0.89
    assert (after > np.minimum(before, 0.75) - 0.05).all()
    np.testing.assert_allclose(softmax(logits * minor, axis=1).max(axis=1), before, atol=0.002)
    assert (none == 1).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("placeholder", [1e20, -3e38])
def test_a_huge_placeholder_overflows_nothing(placeholder):
    X = plant(1)
    X[::3, 2, 0] = placeholder
    assert not inspect(X, X).marks.any()
    assert evidence_units(X).max() + 1 == len(X)
