import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import keras_incnn as ki
from tests.classifiers import Linear
from tests.events.stand_in import NAMES, plant, rough_log

FAULTS = [(start, start + 79, "high") for start in range(120, 3000, 250)]


def windows(frame):
    return ki.data.sliding_windows([frame[list(NAMES)]], [frame["state"].to_numpy(str)], 10)


@pytest.fixture(scope="module")
def train():
    return windows(plant(3000, FAULTS, noise=1))


@pytest.fixture(scope="module")
def clf(train):
    return ki.InCNNClassifier(random_state=0).fit(train)


def test_a_scan_has_the_windows_own_probabilities_and_names_the_cause(clf):
    frame = plant(800, FAULTS[:3], noise=1, seed=1)
    line = clf.scan(frame, "state")
    every = ki.data.sliding_windows([frame[list(NAMES)]], None, 10, step=1)
    np.testing.assert_allclose(line.outputs[9:], clf.predict_proba(every), atol=1e-4)
    assert line.scores.items() >= {"found": 3, "false_alarms": 0, "repeats": 0}.items()
    assert [terms[0] for terms in line.events["terms"]] == [("flow",)] * 3
    assert line.events["why"].str.startswith("flow").all()
    assert clf.scan(frame, "state", threshold=0.99).scores["median_delay"] > line.scores["median_delay"]


@pytest.mark.parametrize("seed", range(2))
def test_a_monitor_and_a_scan_agree_on_a_rough_log(clf, seed):
    frame, live = rough_log(seed), clf.monitor()
    line, answers = clf.scan(frame), [live.update(row) for row in frame.to_dict("records")]
    answered = [answer.probabilities for answer in answers if answer.label is not None]
    assert np.array_equal(answered, line.outputs[line.answered])
    pd.testing.assert_frame_equal(live.events, line.events, check_exact=True)


@pytest.mark.parametrize("threshold", [None, 0.99])
def test_a_fault_worse_than_any_in_training_and_one_beside_broken_sensors_are_found(clf, threshold):
    frame = plant(800, FAULTS[:3], noise=1, seed=1)
    frame.loc[120:199, "flow"] += 12
    frame.loc[340:480, "heat"], frame.loc[600:, "hum"] = -999, np.nan
    line = clf.scan(frame, "state", threshold=threshold)
    assert line.scores.items() >= {"found": 3, "false_alarms": 0}.items()
    data = line.events.query("kind != 'alarm'")
    expected = [["unfamiliar", (("flow",),)], ["unfamiliar", (("heat",),)], ["missing", (("hum",),)]]
    assert data[["kind", "terms"]].to_numpy().tolist() == expected


def test_a_regressor_answers_every_row_and_raises_no_alarms():
    def level(frame):
        return frame["flow"].rolling(10, min_periods=1).mean().to_numpy()

    train, frame = plant(1500, FAULTS[:6], noise=1), plant(noise=1, seed=1)
    reg = ki.InCNNRegressor(pairs=()).fit(ki.data.sliding_windows([train[list(NAMES)]], [level(train)], 10))
    frame.loc[400:449, "heat"] = np.nan
    line = reg.scan(frame, level(frame))
    rows = line.to_frame()[9:]
    assert np.abs(rows["prediction"] - rows["given_target"]).max() < 0.3 and line.scores is None
    assert line.events[["kind", "start", "end"]].to_numpy().tolist() == [["missing", 400, 449]]
    live = reg.monitor()
    assert [live.update(row).prediction for row in frame[:20].to_dict("records")][9:] == [
        *rows["prediction"][:11]
    ]
    with pytest.raises(ValueError, match="no alarms"):
        reg.scan(frame, threshold=0.9)


def test_the_window_is_chosen_for_the_time_scale():
    def choice(stretch, noise):
        edges = np.random.default_rng(0).geometric(1 / stretch, (3000 // stretch, 2)).cumsum().reshape(-1, 2)
        faults = [(first, last, "high") for first, last in edges]
        return ki.choose_window(ki.data.read(plant(3000, faults, noise), label="state"), [4, 32])

    slow = choice(80, 3)
    assert (choice(4, 1).window, slow.window) == (4, 32)
    assert slow.to_frame()["accuracy"].is_monotonic_increasing and "Chose a window of 32" in repr(slow)


def test_the_rule_is_tuned_by_fit_and_stored(clf, tmp_path):
    frame, trade = plant(noise=1, seed=1), clf.alarm_trade().to_frame()
    assert set(trade["found"] + trade["missed"]) == {12} and trade["median_delay"].is_monotonic_increasing
    changed = pickle.loads(pickle.dumps(clf)).set_alarms(0.6, normal="high")
    changed.save(tmp_path / "m.keras")
    line = ki.load(tmp_path / "m.keras").scan(frame)
    assert set(line.events["label"]) == {"fine"} and line.threshold == 0.6
    pd.testing.assert_frame_equal(line.events, clf.scan(frame, threshold=0.6, normal="high").events)
    with pytest.raises(ValueError, match=r"must be one of \['fine', 'high'\]"):
        clf.scan(frame, normal="idle")
    with pytest.raises(ValueError, match="names several recordings"):
        clf.scan(frame.assign(session=frame.index // 300))


def test_a_model_that_takes_no_gaps_holds_a_reading_briefly_and_then_has_no_answer(train):
    frame = plant(noise=1, seed=1)
    frame.loc[100:102, "heat"] = frame.loc[400:419, "heat"] = np.nan
    linear = Linear().fit(train)
    line = linear.scan(frame, "state")
    assert np.flatnonzero(~line.answered).tolist() == [*range(9), *range(405, 429)]
    assert line.events["label"].tolist() == ["high", "missing"] and line.scores["found"] == 1
    with pytest.raises(ValueError, match="not tuned"):
        linear.alarm_trade()
    linear.alarms_ = None  # As in a file of format 1.
    with pytest.raises(ValueError, match="Fit it again"):
        linear.scan(frame)
    assert linear.scan(frame, "state", normal="fine").scores == line.scores


class Crying(LogisticRegression):
    __module__ = "sklearn.linear_model"

    def predict_proba(self, X):
        return np.tile([0.0, 1.0], (len(X), 1))


def test_evaluate_scores_each_true_event_once(train):
    checked = ki.evaluate(LogisticRegression(), train)
    assert checked.true_events[["start", "end"]].to_numpy().tolist() == [[a, b] for a, b, _ in FAULTS]
    assert checked.event_scores.items() >= {"found": 12, "false_alarms": 0}.items()
    assert 0 < checked.event_scores["median_delay"] < 10 and "Found 12 of 12" in repr(checked)
    crying = ki.evaluate(Crying(), train).event_scores
    assert crying["found"] == 0 and crying["false_alarm_share"] > 0.99
    assert ki.evaluate(LogisticRegression(), np.asarray(train), train.y).event_scores is None
