"""Frames, unequal lengths and missing values on their way in."""

import numpy as np
import pandas as pd
import pytest

from keras_incnn.data.frames import in_sample_order, unpack_frames
from keras_incnn.data.validation import as_series

NAMES = ("pressure", "flow", "temp")
X = np.random.default_rng(0).normal(size=(12, 5, 3))
FRAMES = [pd.DataFrame(x, columns=NAMES) for x in X]
KEYS = [f"run {i}" for i in range(12)]
PANEL = pd.concat(FRAMES, keys=KEYS, names=["instance", "time"])
NESTED = pd.DataFrame({name: [frame[name] for frame in FRAMES] for name in NAMES})
LAYOUTS = {
    "list": FRAMES,
    "list in mixed orders": [frame.iloc[:, ::-1] if i % 2 else frame for i, frame in enumerate(FRAMES)],
    "newest first": [f.set_index(pd.date_range("2024", periods=5))[::-1] for f in FRAMES],
    "nullable": [frame.convert_dtypes() for frame in FRAMES],
    "panel": PANEL,
    "panel, the instances interleaved": PANEL.iloc[np.arange(60).reshape(12, 5).T[::-1].ravel()],
    "hierarchy": pd.concat([PANEL[:30], PANEL[30:]], keys=["b", "a"]),
    "nested series": NESTED,
    "nested arrays": NESTED.map(np.asarray),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_frames_give_their_samples_and_are_matched_by_name(layout):
    assert unpack_frames(LAYOUTS[layout]).names == NAMES
    np.testing.assert_array_equal(as_series(LAYOUTS[layout]), X)
    np.testing.assert_array_equal(as_series(LAYOUTS[layout], (5, 2), ["temp", "pressure"]), X[..., [2, 0]])


def test_columns_go_by_position_only_where_one_side_has_no_names():
    np.testing.assert_array_equal(as_series(FRAMES, (5, 3), ["x1", "x2", "x3"]), X)
    np.testing.assert_array_equal(as_series([pd.DataFrame(x) for x in X], (5, 3), NAMES), X)
    np.testing.assert_array_equal(as_series(FRAMES, names=list("abc")), X)
    with pytest.raises(ValueError, match=r"lacks the variables \['a', 'b', 'c'\]"):
        as_series(FRAMES, (5, 3), list("abc"))


def test_labels_indexed_by_instance_follow_their_samples():
    y = pd.Series(range(12), KEYS)
    assert in_sample_order(PANEL, y.sort_index()).tolist() == list(range(12))
    by_row = pd.Series(range(60), PANEL.index)
    assert in_sample_order(PANEL, by_row[::-1]).tolist() == list(range(4, 60, 5))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (PANEL.swaplevel(), r"X.swaplevel\(0, -1\)"),
        (pd.concat([PANEL, PANEL]), "two rows at"),
        (FRAMES[0], r"read\(X\).windows.*X.to_numpy"),
        ([FRAMES[0], FRAMES[1].rename(columns={"flow": "flux"})], r"Frame 1 .* \['flow', 'flux'\]"),
        ([FRAMES[0].assign(at=pd.Timestamp(0))], "Column 'at' of X holds datetime"),
        (NESTED.assign(label=1), "Drop the columns that are no series"),
        ([np.zeros((3, 7)), np.zeros((3, 9))], r"x.T for x in X"),
    ],
)
def test_what_could_be_read_two_ways_is_refused_with_the_call_that_settles_it(given, message):
    with pytest.raises(ValueError, match=message):
        as_series(given, gaps=True)


def test_a_table_of_numbered_steps_is_one_variable():
    assert as_series(pd.DataFrame(X[..., 0]).add_prefix("t")).shape == (12, 5, 1)


def test_short_samples_are_padded_at_their_start_and_long_ones_keep_their_end():
    padded = as_series([X[0], X[1, :2]], (6, 3), gaps=True)
    np.testing.assert_array_equal(np.isnan(padded).all(axis=2).sum(axis=1), [1, 4])
    np.testing.assert_array_equal(padded[1, 4:], X[1, :2].astype(np.float32))
    np.testing.assert_array_equal(as_series(list(X), (4, 3), gaps=True), X[:, 1:].astype(np.float32))
    for given, shape, message in [
        (list(X), (3, 3), "has 5 steps"),
        (X, (4, 3), "4 steps"),
        (X, (6, 3), "6 steps"),
    ]:
        with pytest.raises(ValueError, match=message):
            as_series(given, shape, gaps=True)
    with pytest.raises(ValueError, match="look swapped"):
        as_series(X.transpose(0, 2, 1), (5, 3), gaps=True)


def test_gaps_pass_only_for_a_model_that_takes_them_and_infinities_never():
    holed = np.where(X > 2, np.nan, X)
    assert as_series(holed, gaps=True) is holed
    for given, gaps, message in (
        (holed, False, "holds NaN"),
        ([X[0], X[1, :2]], False, "different lengths, from 2 to 5"),
        (np.where(X > 2, np.inf, X), True, "holds inf"),
        ([X[0] * 1e300, X[1, :2]], True, "inf at sample 0"),
    ):
        with pytest.raises(ValueError, match=message):
            as_series(given, gaps=gaps)
