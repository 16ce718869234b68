"""New data are read as the model's training data were."""

import numpy as np
import pandas as pd
import pytest

from keras_incnn.cli.samples import Habit, Source, for_training
from keras_incnn.data.readers.roles import Roles

UNEVEN = pd.DataFrame(
    {"x": [0, 6, 1, 5, 2, 8] * 2, "recording": list("aabbbbccdddd"), "y": list("nnmmmm") * 2}
)


def answered(habit, source):
    return habit.cut(habit.read(source), source).windows


@pytest.mark.parametrize(("stretch", "first"), [(False, [np.nan, np.nan, 0, 6]), (True, [0, 2, 4, 6])])
def test_a_model_stretches_only_if_it_was_trained_so(stretch, first):
    _, habit = for_training(Source(UNEVEN, Roles(label="y"), stretch=stretch))
    np.testing.assert_allclose(answered(habit, Source(UNEVEN, Roles()))[0][:, 0], first)


def test_a_model_of_format_1_goes_on_stretching():
    habit = Habit(("x",), 4, None, {"whole": True}, is_numeric=False, takes_gaps=False)
    np.testing.assert_allclose(answered(habit, Source(UNEVEN, Roles()))[0][:, 0], [0, 2, 4, 6])


def test_a_model_keeps_its_grid_and_its_codes_for_no_value(plant):
    roles = Roles(label="state", every="4s", missing=("-999",))
    trained, habit = for_training(Source(plant, roles, window=5))
    new = answered(habit, Source(plant.assign(flow=-999), Roles()))
    np.testing.assert_array_equal(new.rows[:, :2], trained.windows.rows[:, :2])
    assert len(new.rows) == 241 and np.isnan(new.rows[:, 2]).all()
