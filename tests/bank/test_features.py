"""The bank's arithmetic, against literal versions."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import keras_incnn as ki
from keras_incnn.bank import features, placing, shapes, summaries
from keras_incnn.bank.gaps import masked


def with_holes(seed, shape=(30, 14, 3), share=0.3):
    random = np.random.default_rng(seed)
    return np.where(random.random(shape) < share, np.nan, random.normal(size=shape)).astype("float32")


@pytest.mark.parametrize("seed", range(3))
def test_gaps_are_bridged_by_lines(seed):
    X = with_holes(seed, share=0.5)
    values, steps = masked(np, X).values, np.arange(X.shape[1])
    for sample, variable in np.argwhere(~np.isnan(X).all(axis=1)):
        seen = ~np.isnan(series := X[sample, :, variable])
        expected = np.interp(steps, steps[seen], series[seen])
        np.testing.assert_allclose(values[variable, :, sample], expected, atol=1e-5)


def test_summaries_leave_the_gaps_out_and_do_not_count_padding_as_missing():
    X = with_holes(0)
    X[:, :4], X[:, 4, 0] = np.nan, 1
    series = masked(np, X)
    totals = summaries.totals(np, summaries.of_variables(np, series, summaries.moments(np, series))).T
    expected = {
        "level": np.nanmean(X, axis=1),
        "spread": np.nanstd(X, axis=1),
        "minimum": np.nanmin(X, axis=1),
        "maximum": np.nanmax(X, axis=1),
        "last value": np.apply_along_axis(lambda values: values[~np.isnan(values)][-1], 1, X),
        "missing": np.isnan(X[:, 4:]).mean(axis=1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(totals[:, summaries.NAMES.index(name)], values, atol=1e-4, err_msg=name)


def test_a_stage_is_a_convolution_behind_a_ramp_averaged_where_its_middle_is_seen():
    X, offsets = with_holes(1, (5, 30, 1)), shapes.tap_offsets(30)[-1]
    X[:, 0] = 0
    kernel = np.random.default_rng(0).normal(size=(1, len(offsets) + 1, 4)).astype("float32")
    series = masked(np, X)
    found = shapes.pooled(np, shapes.of_variables(np, series, offsets, kernel))[0]
    for sample in range(len(X)):
        taps = sliding_window_view(series.values[0, :, sample], offsets[-1] + 1)[:, offsets]
        seen = ~np.isnan(X[sample, offsets[len(offsets) // 2] :, 0])[: len(taps)]
        expected = (taps @ kernel[0, :-1] + kernel[0, -1]).clip(0, 1)[seen].mean(axis=0)
        np.testing.assert_allclose(found[0, sample, :4], expected, atol=1e-5)


def test_placing_gives_the_features_that_its_weights_give_and_an_absent_variable_gives_none():
    X, pairs = with_holes(2, (80, 14, 3), 0.1), np.array([[0, 2], [1, 2]])
    weights, singles = placing.place_singles(X, 0, np.arange(3), 3)
    more, both = placing.place_pairs(X, weights, pairs, 3)
    for found, placed in zip(
        features.features(np, masked(np, X), weights | more, pairs), (singles, both), strict=True
    ):
        np.testing.assert_allclose(found, placed, atol=2e-4)
    X[:, :, 0] = np.nan
    singles, both = features.features(np, masked(np, X), weights | more, pairs)
    assert not singles[0].any() and not both[0].any() and singles[1].any() and both[1].any()


def test_sliding_along_a_log_gives_each_windows_own_scores():
    X, y = ki.data.make_planted_pair(400, 12, variables=3, pair=(0, 2), random_state=0)
    snapshot = ki.InCNNClassifier(random_state=0).fit(X, y).model_.snapshot()
    log = with_holes(3, (300, 3), 0.005)
    log[100:150, 2], log[200:230, 1], log[260, 0] = np.nan, 0.5, 1e6
    scores, marks = snapshot.scores(sliding_window_view(log, 12, axis=0).mT)
    np.testing.assert_allclose(snapshot.slide(log)[0], scores, atol=1e-4)
    assert np.array_equal(snapshot.slide(log)[1], marks) and marks.any()
