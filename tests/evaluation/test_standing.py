"""Which samples a model has seen."""

import numpy as np
import pytest

from keras_incnn.data import sliding_windows, take
from keras_incnn.evaluation.standing import Samples, by_fingerprints, compare, fingerprints


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("form", [lambda windows: windows, np.asarray])
def test_the_samples_that_share_rows_with_training_are_found(seed, form):
    generator = np.random.default_rng(seed)
    windows = sliding_windows(list(generator.normal(size=(3, 200, 2))), None, 10, 5)
    order = generator.permutation(len(windows))
    trained, asked = take(windows, order[:30]), take(windows, order[25:])
    shared = (np.abs(asked.first[:, None] - trained.first) < 10).any(axis=1)
    seen = compare(Samples.of(form(trained)), Samples.of(form(asked))).seen
    np.testing.assert_array_equal(seen, shared)


def test_training_samples_that_hardly_change_are_still_training_samples():
    X = np.repeat(np.arange(6.0), 8).reshape(6, 8, 1)
    seen = compare(Samples.of(X[:4]), Samples.of(X[2:])).seen
    assert seen.tolist() == [True, True, False, False]


def test_fingerprints_tell_the_recordings_that_were_trained_on():
    logs = list(np.random.default_rng(0).normal(size=(4, 9000, 2)))
    for log in logs:
        log[:100] = 0
    known = fingerprints(sliding_windows(logs[:2], None, 10, 2))
    asked = sliding_windows([logs[3], logs[1][3000:4000], logs[2]], None, 10, 7)
    assert by_fingerprints(known, Samples.of(asked)).seen.tolist() == (asked.groups == 1).tolist()
