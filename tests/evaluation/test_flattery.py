"""Noise, drift and the way of recording must not pass for findings."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import keras_incnn as ki
from keras_incnn.data import sliding_windows
from tests.summarizing import CLASSIFIER, REGRESSOR

STATE = np.arange(3000) // 100 % 2


def plant(seed, shift=1.0, **more):
    rng = np.random.default_rng(seed)
    sensors = {"pressure": rng.normal(5, 1, 3000) + shift * STATE, "flow": rng.normal(80, 9, 3000)}
    return pd.DataFrame(sensors | more)


def walks(seed, rows=2000):
    return np.random.default_rng(seed).normal(size=(rows, 4)).cumsum(axis=0)


def test_noise_labels_are_no_better_than_chance_and_a_cause_is():
    noise, cause = (
        [ki.evaluate(CLASSIFIER, sliding_windows([plant(seed, shift)], [STATE], 20)) for seed in range(count)]
        for shift, count in [(0, 12), (1, 3)]
    )
    assert [each.better_than_chance for each in noise].count(False) >= 11
    assert all(each.better_than_chance and each.note == "" for each in cause)
    assert cause[0].scored_on == "held-out blocks of time" and "New recordings may" in cause[0].caution


@pytest.mark.parametrize("form", ["one log", "two recordings", "an array", "an array without overlap"])
def test_halves_of_a_drifting_log_cannot_tell(form):
    log, y = walks(1), np.repeat(["before", "after"], 1000)
    windows = sliding_windows([log], [y], 20, 20 if "without" in form else 10)
    if form == "two recordings":
        windows = sliding_windows(np.split(log, 2), ["before", "after"], 20)
    checked = ki.evaluate(CLASSIFIER, np.asarray(windows) if "array" in form else windows, windows.y)
    assert checked.scores["accuracy"] > 0.65 and checked.better_than_chance is None
    assert "cannot tell" in checked.note and "each class is one stretch of time" in checked.note


def test_four_stretches_cannot_tell_however_well_they_are_told_apart():
    y = np.arange(3000) // 750 % 2
    checked = ki.evaluate(CLASSIFIER, sliding_windows([plant(0, 0).add(5 * y, axis=0)], [y], 20))
    assert checked.scores["accuracy"] > 0.95 and checked.better_than_chance is None


def test_a_class_of_one_stretch_is_left_out_of_the_test():
    y = np.where(np.arange(3000) < 2400, STATE, 2)
    log = plant(0, 0, drift=np.random.default_rng(0).normal(size=3000) + 3 * (y == 2))
    assert ki.evaluate(CLASSIFIER, sliding_windows([log], [y], 20)).better_than_chance is False
    checked = ki.evaluate(CLASSIFIER, sliding_windows([log.assign(flow=plant(1)["pressure"])], [y], 20))
    assert checked.better_than_chance and "Left out of the test" in checked.note and "'2'" in checked.note


def test_a_number_that_only_drifts_is_no_finding():
    for seed in range(4):
        for y in (np.arange(2000.0), walks(seed + 50)[:, 0]):
            assert not ki.evaluate(REGRESSOR, sliding_windows([walks(seed)], [y], 20)).better_than_chance


@pytest.mark.parametrize("form", ["stretched", "padded"])
def test_length_is_named_where_it_decides(form):
    rng = np.random.default_rng(0)
    series, y = [rng.normal(size=(60 + 40 * (i % 2), 2)) for i in range(60)], np.arange(60) % 2
    if form == "stretched":
        tables = [pd.DataFrame(x).assign(file=i, y=i % 2) for i, x in enumerate(series)]
        series = ki.data.read(
            pd.concat(tables).rename(columns={0: "a", 1: "b"}), label="y", recording="file"
        ).whole(stretch=True)
    checked = ki.evaluate(CLASSIFIER, series, y)
    assert not checked.better_than_chance and "length, from 60 to 100 rows, decides" in checked.note


def test_lengths_that_say_little_leave_a_finding_alone():
    rng = np.random.default_rng(0)
    series = [rng.normal(2 * (i % 2), size=(rng.integers(20, 40) + 4 * (i % 2), 2)) for i in range(60)]
    checked = ki.evaluate(CLASSIFIER, series, np.arange(60) % 2)
    assert checked.better_than_chance and checked.note == ""


def test_columns_computed_from_the_label_are_named_and_sensors_are_not():
    rng, y = np.random.default_rng(0), np.arange(3000) % 500 >= 380
    log = plant(
        0,
        changepoint=np.diff(y, prepend=False) | (np.arange(3000) % 500 == 440),
        fault_code=y * rng.integers(1, 4, 3000),
        cycles_left=499.0 - np.arange(3000) % 500,
        copy=y + rng.normal(0, 0.001, 3000),
        good_sensor=rng.normal(10 * y, 1).round(1),
        valve=np.cumsum(rng.random(3000) < 0.02) % 2,
        stuck=7.0,
    )
    checked = ki.evaluate(CLASSIFIER, sliding_windows([log], [y], 20, 7))
    assert set(checked.leaks) == {"changepoint", "fault_code", "cycles_left", "copy"}
    assert "Likely leak: 'changepoint', since it marks where the label changes." in checked.note


def test_a_column_that_gives_the_number_is_named():
    left = 299.0 - np.arange(3000) % 300
    log = plant(0, hours=left / 60, uncapped=left**2, wear=np.random.default_rng(0).normal(-left, 9))
    assert set(ki.evaluate(REGRESSOR, sliding_windows([log], [left.clip(max=125)], 20, 7)).leaks) == {
        "hours",
        "uncapped",
    }


@pytest.mark.parametrize("recording", [(), "state"])
def test_classes_that_were_logged_at_different_rates_are_refused(recording):
    state = np.repeat(["calm", "alarm"], 1500)
    time = pd.Timestamp("2024-03-14") + pd.to_timedelta(np.where(state == "calm", 5, 1).cumsum(), "s")
    log = plant(0, 0, time=time, label=state, state=state)
    with pytest.raises(ValueError, match="'alarm' has a row every 1 s, and 'calm' every 5 s"):
        ki.data.read(log, label="label", recording=recording, variables=["flow"]).windows(20)


def test_a_column_that_is_filled_only_during_the_fault_is_a_likely_leak():
    rng = np.random.default_rng(1)
    log = plant(0, severity=np.where(STATE, rng.random(3000), np.nan))
    log.loc[rng.random(3000) < 0.3, "flow"] = np.nan
    checked = ki.evaluate(DummyClassifier(), sliding_windows([log], [STATE], 20))
    assert checked.leaks == {"severity": "whether it has a value gives the label"}
