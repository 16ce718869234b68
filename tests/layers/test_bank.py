import numpy as np
import pytest

from keras_incnn.layers import BankPooling, FilterBank, Scaling
from keras_incnn.layers.bank import LEVEL_CHANNELS, LEVELS


def literal_bank(bank, series, dilations):
    """One column and one filter at a time, with `np.correlate` on a padded series."""

    def respond(term, kernel, dilation, mode):
        spaced = np.zeros((2, 8 * dilation + 1))
        spaced[:, ::dilation] = kernel
        padded = np.pad(series, [(4 * dilation,) * 2, (0, 0)], mode)
        return sum(np.correlate(padded[:, v], spaced[side]) for side, v in enumerate(term))

    shape_kernel, columns = bank.shape_kernel.numpy(), []
    for term, kernels in zip(bank.terms, bank.signal_kernel.numpy(), strict=True):
        signals = [respond(term, kernel, 1, "edge") for kernel in kernels.transpose(2, 0, 1)]
        shapes = [
            respond(term, kernel, dilation, ("edge", "constant")[d % 2])
            for d, dilation in enumerate(dilations)
            for kernel in shape_kernel[d].T
        ]
        columns.append(signals * LEVELS + shapes)
    return np.clip(np.transpose(columns, (2, 0, 1)) * bank.gain.numpy() + bank.bias.numpy(), 0, 6)


@pytest.mark.parametrize(("steps", "dilations"), [(2, [1] * 6), (65, [1, 2, 2, 3, 5, 8])])
def test_the_bank_is_its_literal_form(steps, dilations):
    X = np.random.default_rng(steps).standard_normal((2, steps, 3), dtype=np.float32)
    bank = FilterBank(2, pairs=[(0, 2), (1, 2)], seed=0)
    np.testing.assert_allclose(bank(X)[1], literal_bank(bank, X[1], dilations), atol=1e-4)


def test_a_level_is_spread_over_the_steps_that_pass_it():
    maps = np.zeros((1, 10, 1, LEVEL_CHANNELS + 6), np.float32)
    maps[0, 3:5, 0, 0] = 6
    pooling = BankPooling(blends=4, seed=0)
    pooling.build(maps.shape)
    pooling.centre.assign(np.zeros(pooling.centre.shape))
    pooling.scale.assign(np.ones(pooling.scale.shape))
    assert float(pooling(maps)[0, 0]) == pytest.approx(0.2)
    cells = pooling.spread(maps, np.eye(pooling.width, dtype=np.float32)[None, :1])
    np.testing.assert_allclose(np.ravel(cells), [0, 0, 0, 0.1, 0.1, 0, 0, 0, 0, 0], atol=1e-6)


def test_scaling_ignores_units_wild_readings_and_constants():
    plain = np.random.default_rng(0).standard_normal((100, 10, 1))
    X = np.concatenate([plain * 1e-9, 5e6 + plain * 1e6, plain, np.full_like(plain, 0.1)], axis=2)
    X[0, 0, 2] = 1e9
    scaled = np.asarray(Scaling().adapt(X)(X))
    for variable in range(3):
        np.testing.assert_allclose(scaled[1:, :, variable], plain[1:, :, 0], atol=0.2)
    assert not scaled[:, :, 3].any()


def test_scaling_keeps_a_rare_event():
    X = np.zeros((100, 10, 1))
    X[7, 3] = 250
    assert np.asarray(Scaling().adapt(X)(X))[7, 3, 0] == 1


@pytest.mark.parametrize("placeholders", [[-9999], [1e20], [-9999, 9999]])
@pytest.mark.parametrize("every", [15, 100])
def test_scaling_ignores_a_placeholder(placeholders, every):
    plain = np.random.default_rng(0).standard_normal((10, 10, 1))
    X = plain / 100
    for place, value in enumerate(placeholders):
        X.ravel()[place::every] = value
    assert Scaling().adapt(X).spread.numpy() == pytest.approx(0.01, rel=0.4)


def test_scaling_refuses_changes_that_float32_would_lose():
    plain = np.random.default_rng(0).standard_normal((20, 10, 3))
    with pytest.raises(ValueError, match=r"X\[:, :, 1\] changes by .* float32"):
        Scaling().adapt(plain + np.array([0, 1e9, 0]))
    # A large level that float32 resolves, and a constant with float64's rounding on it.
    spread = Scaling().adapt(plain * [1, 1, 1e-16] + [0, 1e6, 0.3]).spread.numpy()
    np.testing.assert_allclose(spread, [1, 1, 0], atol=0.15)
