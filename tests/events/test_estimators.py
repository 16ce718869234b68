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
    np.testing.assert_allclose(answered, line.outputs[line.answered], atol=1e-5)
    pd.testing.assert_frame_equal(live.events, line.events)


def test_the_rule_is_stored(clf, tmp_path):
    frame = plant(noise=1, seed=1)
    changed = pickle.loads(pickle.dumps(clf)).set_alarms(0.6, normal="high")
    changed.save(tmp_path / "m.keras")
    line = ki.load(tmp_path / "m.keras").scan(frame)
    assert set(line.events["label"]) == {"fine"} and line.threshold == 0.6
    pd.testing.assert_frame_equal(line.events, clf.scan(frame, threshold=0.6, normal="high").events)
    with pytest.raises(ValueError, match=r"must be one of \['fine', 'high'\]"):
        clf.scan(frame, normal="idle")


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
