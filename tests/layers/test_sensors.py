import keras
import numpy as np
import pytest

from keras_incnn.bank import conditions, doubt, familiar
from keras_incnn.layers import Conditions, Doubt, Familiarity
from tests.bank.test_conditions import loaded


@pytest.fixture(scope="module")
def faulty():
    X = loaded(1)[0][:8]
    X[1, :, 1], X[2, 4, 2], X[3, :, 0], X[4, :9], X[5] = 300, 9999, np.nan, np.nan, np.nan
    X[6, :, 2] /= 1000
    return X


def test_the_layers_change_nothing_before_adapt(faulty):
    np.testing.assert_array_equal(Familiarity()(faulty), faulty)
    np.testing.assert_array_equal(Doubt()(sure := np.float32([[0, 9]] * 8), faulty), sure)
    np.testing.assert_allclose(Conditions([0])(faulty), faulty, rtol=1e-6)


def test_a_saved_graph_does_what_numpy_does(faulty, tmp_path):
    train, inputs = loaded(0)[0], keras.Input((20, 3))
    watch, expect = Familiarity().adapt(train), Conditions([0]).adapt(train)
    outputs = [
        expect(watch(inputs)),
        Doubt().adapt(train)(inputs[:, -1, :2] * 0 + np.float32([0, 9]), inputs),
    ]
    keras.Model(inputs, outputs).save(tmp_path / "model.keras")
    adjusted, logits = keras.saving.load_model(tmp_path / "model.keras").predict_on_batch(faulty)

    truth = familiar.inspect(np, faulty, watch.arrays())
    np.testing.assert_array_equal(watch.marks(faulty), marks := truth.marks)
    assert truth.marks.any(axis=1).tolist() == [False, True, True, True, False, True, True, False]
    np.testing.assert_allclose(
        adjusted, conditions.adjust(np, truth.cleaned, expect.arrays(), [0]), atol=1e-3
    )
    sure = np.float32([[0, 9]] * 3)
    np.testing.assert_allclose(logits[:3], sure * doubt.factor(np, sure, marks[:3], np.ones(3)), rtol=1e-5)


@pytest.mark.parametrize("positions", [[], [3], [0, 0], [0, 1, 2]])
def test_conditions_must_be_some_of_the_variables(positions):
    with pytest.raises(ValueError, match="distinct positions from 0 to 2"):
        Conditions(positions).adapt(np.zeros((4, 5, 3)))
