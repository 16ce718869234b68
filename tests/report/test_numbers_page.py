"""A regressor's page, for an engine whose heat follows its load far more than its wear."""

import re

import numpy as np
import pandas as pd
import pytest

import keras_incnn as ki
from tests.report.test_in_browser import number


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    rng, left = np.random.default_rng(0), np.tile(np.arange(60)[::-1], 12)
    load = rng.choice([0, 50, 100], len(left))
    log = pd.DataFrame(
        {"engine": np.repeat(np.arange(12), 60), "cycle": 60 - left, "left": left, "load": load}
    )
    log["heat"] = rng.normal(600 + load - left / 10, 0.5)
    train, test = (
        ki.data.read(part, target="left", recording="engine", time="cycle") for part in (log[:600], log[600:])
    )
    regressor = ki.InCNNRegressor(pairs=(), conditions=["load"], random_state=0).fit(train.windows(6))
    path = ki.write_report(
        tmp_path_factory.mktemp("numbers") / "page.html", regressor, test, counterfactuals=0
    )
    return path, regressor, test.windows(6)


def test_the_page_has_pythons_predictions_and_intervals(reader, engines):
    path, regressor, windows = engines
    predicted, (low, high) = regressor.predict(windows), regressor.predict_interval(windows).T
    _, *rows = reader.open(path).numbers("against-true")
    shown = [
        [number(cell) for cell in (value, *interval.split(" to "), true)] for _, value, interval, true in rows
    ]
    np.testing.assert_allclose(shown, np.c_[predicted, low, high, windows.y], atol=0.06)
    assert f"{np.mean((low <= windows.y) & (windows.y <= high)):.1%}" in reader.find("#covered").text

    reader.choose("run", 1)
    _, *rows = reader.numbers("over-time")
    second = windows.groups == 11
    assert [row[0] for row in rows] == [str(end + 1) for end in windows.ends[second]]
    np.testing.assert_allclose([number(row[1]) for row in rows], predicted[second], atol=0.06)

    reader.choose("sample", 7)
    assert number(reader.texts("#verdict b")[0]) == pytest.approx(predicted[7], abs=0.06)
    assert reader.find("#sum").text.endswith(f"to {predicted[7]:.1f}.")
    assert not reader.texts("#pairs") and not re.search(r"\bstars?\b", reader.find("main").text)


def test_a_condition_gets_no_credit_for_the_sensors_that_follow_it(engines):
    _, regressor, windows = engines
    for method in ("permutation", "shapley"):
        assert regressor.importances(method, X=windows, y=windows.y).scores["heat",] > 0.95


def test_a_counterfactual_is_plausible_for_its_conditions(engines):
    _, regressor, windows = engines
    why = ki.explainers.LASTS(regressor, latent_dim=2, max_queries=200, random_state=0).fit(windows)
    load, heat = (why.explain(windows[0], (None, 10)).counterfactual - windows[0]).T
    assert not load.any() and heat.mean() > 2 and np.abs(heat).max() < 12  # The load moves it by 100.
    for limits in ({"bounds": {"load": (100, 100)}}, {"fixed": "heat"}):
        with pytest.raises(ValueError, match="`fixed`"):
            why.explain(windows[0], (None, 10), **limits)


def test_a_sensor_is_drawn_for_its_conditions(reader, engines):
    path, _, windows = engines
    reader.open(path).choose("sample", 0)
    assert "what load leads one to expect" in reader.find(".lead").text
    assert "heat for its conditions" in reader.texts("#log .annotation-text")
    head, *rows = reader.numbers("maps")
    load, heat = (
        np.array([number(row[head.index(name)]) for row in rows])
        for name in ("load", "heat for its conditions")
    )
    np.testing.assert_array_equal(load, windows[0][:, 0])
    assert np.ptp(load) >= 50 and np.ptp(heat) < 4
    assert heat.mean() == pytest.approx(-2.7, abs=1)  # A new engine is that much cooler than the average.
