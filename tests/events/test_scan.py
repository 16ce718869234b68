import io
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from keras_incnn.data import read
from keras_incnn.events import scan as scanning
from keras_incnn.events.logs import as_log
from keras_incnn.events.monitor import Monitor
from keras_incnn.events.watcher import Model
from tests.events.stand_in import NAMES, plant, rough_log, stand_in


def scan(log, model=None, **given):
    return scanning.scan(model or stand_in(), as_log(log, NAMES, **given))


def spans(events):
    return events[["label", "start", "end"]].to_numpy().tolist()


def test_a_fault_is_one_event_with_its_time_and_its_reason():
    frame = plant()
    line = scan(frame, y="state")
    [event] = line.events.itertuples()
    assert (event.kind, event.label, event.verdict, event.terms) == ("alarm", "high", "right", (("flow",),))
    assert 204 <= event.start <= 208 and 303 <= event.end <= 307 and event.why.startswith("flow was 2.")
    assert event.start_time == frame["time"][event.start] and str(event.end_time).endswith("+01:00")
    rows = line.to_frame()
    assert event.confidence == pytest.approx(
        rows["probability_high"][event.start : event.end + 1].mean(), abs=1e-6
    )
    assert rows["label"].isna().tolist() == [True] * 9 + [False] * 591
    assert rows.index[rows["alarm"].notna()].tolist() == list(range(event.start, event.end + 1))
    delay = event.start - 200
    expected = {"found": 1, "missed": 0, "false_alarms": 0, "median_delay": delay}
    assert line.scores.items() >= (expected | {"median_delay_seconds": 10 * delay}).items()
    assert "Found 1 of 1" in repr(pickle.loads(pickle.dumps(line)))


def test_false_alarms_count_by_the_normal_hour_and_always_alarming_finds_nothing():
    frame = plant(729, [(100, 199, "high"), (400, 499, "low")]).assign(state="fine")
    assert scan(frame, y="state").scores["false_alarms_per_hour"] == pytest.approx(1)
    frame = plant(2000, [(start, start + 99, "high") for start in range(100, 2000, 200)])
    scores = scan(frame.assign(flow=2), y="state").scores
    assert (scores["found"], scores["missed"], scores["false_alarms"], scores["false_alarm_share"]) == (
        0,
        10,
        1,
        1,
    )


def test_an_event_counts_as_missed_if_it_had_no_answer_or_its_class_is_new():
    frame = plant(faults=[(0, 3, "high"), (200, 299, "high"), (400, 499, "low")])
    frame.loc[400:499, "state"] = "jam"
    frame.loc[[20, 250, 251], "state"] = None
    line = scan(frame, y="state")
    assert line.true_events["found"].tolist() == [False, True, False]
    assert line.scores.items() >= {"missed": 2, "misnamed": 1, "wrong_class": 1, "false_alarms": 0}.items()


def test_broken_sensors_are_events_of_their_own_and_hide_no_fault():
    frame = plant()
    frame.loc[180:319, "heat"], frame.loc[190:329, "hum"] = np.nan, -999
    frame.loc[500:539, list(NAMES)], frame.loc[[50, 52, 70], "flow"] = np.nan, np.nan
    line = scan(frame)
    alarm = spans(scan(plant()).events)[0]
    assert spans(line.events) == [
        ["missing", 180, 319],
        ["unfamiliar", 190, 338],
        alarm,
        ["missing", 500, 539],
    ]
    assert line.events["terms"].map(len).tolist() == [1, 1, 1, 3] and "hum" in line.events["why"][1]
    assert line.to_frame().loc[250, ["missing", "unfamiliar"]].tolist() == ["heat", "hum"]
    assert spans(scan(plant().drop(columns="hum")).events) == [["missing", 0, 599], alarm]


@pytest.mark.parametrize(("jump", "alarms"), [("2min", 1), ("1D", 2), ("-1h", 2)])
def test_no_window_crosses_a_gap_and_an_alarm_outlives_a_short_one(jump, alarms):
    frame = plant()
    frame.loc[250:, "time"] += pd.Timedelta(jump)
    line = scan(frame, y="state")
    assert np.flatnonzero(~line.answered).tolist() == [*range(9), *range(250, 259)]
    assert ["gap", 250, 258] in spans(line.events)
    assert (line.events["kind"] == "alarm").sum() == line.scores["found"] == line.scores["events"] == alarms


def test_without_a_normal_class_events_are_the_segments():
    line = scan(plant(), stand_in(normal=None), y="state")
    assert line.events["label"].tolist() == ["fine", "high", "fine"] and line.scores["found"] == 3
    assert line.events["start"].tolist() == [9, *(line.events["end"][:2] + 1)]
    assert line.events["ongoing"].tolist() == [False, False, True]


def test_recordings_are_scanned_apart_and_a_short_one_keeps_its_rows():
    parts = {"a": plant(250), "b": plant(4, ()), "c": plant(seed=1)}
    frame = pd.concat(parts, names=["run"]).reset_index("run")
    line = scan(read(frame[["run", "hum", "time", "flow", "state", "heat"]], label="state", recording="run"))
    assert line.events["recording"].tolist() == ["a", "c"] and line.scores["found"] == 2
    assert spans(line.events[1:]) == spans(scan(parts["c"]).events)
    rows = line.to_frame()
    assert rows["row"].tolist() == frame.index.tolist() and rows["time"].tolist() == frame["time"].tolist()


@pytest.mark.parametrize("seed", range(12))
def test_a_monitor_gives_exactly_what_a_scan_gives(seed, monkeypatch):
    monkeypatch.setattr(scanning, "_VALUES_AT_ONCE", [1, 10**6][seed % 2])
    model = stand_in([1, 5, 12][seed % 3], None if seed % 4 == 0 else 0, numbers=seed == 7)
    frame, live = rough_log(seed), Monitor(model)
    line, answers = scan(frame, model), [live.update(row) for row in frame.to_dict("records")]
    pd.testing.assert_frame_equal(live.events, line.events, check_exact=True)
    assert line.events["kind"].nunique() >= 3
    announced = {(event.label, event.start) for answer in answers for event in answer.opened}
    assert announced == set(zip(line.events["label"], line.events["start"], strict=True))
    rows, ours = line.to_frame().astype(object), pd.DataFrame(answers, dtype=object)
    for name in rows.columns.intersection(["row", "time", "label", "alarm", "prediction"]):
        assert ours[name].tolist() == rows[name].where(rows[name].notna(), None).tolist()
    for name in ("unfamiliar", "missing"):
        assert ours[name].map(", ".join).tolist() == rows[name].tolist()
    if model.classes is not None:
        assert np.array_equal(np.stack(ours["probabilities"].dropna()), line.outputs[line.answered])


def test_a_monitor_announces_an_alarm_at_once_and_a_refused_row_changes_nothing():
    frame, live = plant().set_index("time")[list(NAMES)], Monitor(stand_in())
    start = scan(frame).events["start"][0]
    for number, (_, row) in enumerate(frame.iterrows()):
        if number == 205:
            for wrong in ([1, 2], {"flow": "broken"}, {"Fluss": 1}):
                with pytest.raises(ValueError, match=r"flow|broken"):
                    live.update(wrong)
        answer = live.update(row)
        assert [event.why[:8] for event in answer.opened] == ["flow was"] * int(number == start)
    pd.testing.assert_frame_equal(live.events, scan(frame).events)


def test_cells_and_times_as_text_are_read_as_in_a_file():
    frame, names = plant(300), ("flow", "heat", "hum=on")
    frame["time"] = [
        time.tz_convert("+02:00" if row > 220 else "+01:00") for row, time in frame["time"].items()
    ]
    frame["hum=on"] = np.arange(300) % 2
    text = pd.DataFrame({"Time": frame["time"].map(str), "FLOW": frame["flow"].map("{:.6f} l/min".format)})
    text = text.assign(heat=frame["heat"], hum=frame["hum=on"].map({0: "off", 1: "on"}))
    text.loc[50, ["FLOW", "heat", "hum"]] = frame.loc[50, list(names)] = None
    model = replace(stand_in(), variable_names=names)
    line, expected = (scanning.scan(model, as_log(log, names)) for log in (text, frame))
    np.testing.assert_allclose(line.readings, expected.readings, atol=1e-6)
    assert line.events["kind"].tolist() == ["alarm"] and str(line.events["end_time"][0]).endswith("+02:00")
    live = Monitor(model)
    assert [live.update(row).label for row in text[190:230].to_dict("records")][-1] == "high"
    assert live.events["start_time"][0] == line.events["start_time"][0]


def held_bytes(live):
    file = io.BytesIO()
    pickler = pickle.Pickler(file)
    pickler.persistent_id = lambda value: "model" if isinstance(value, Model) else None
    pickler.dump(live)
    return file.tell()


def test_a_monitor_does_not_grow(monkeypatch):
    monkeypatch.setattr("keras_incnn.events.monitor.KEPT_EVENTS", 3)
    live, rows, sizes = Monitor(stand_in()), plant()[list(NAMES)].to_numpy(), []
    for lap in range(8):
        for number, row in enumerate(rows[150:350]):
            live.update(row, 200 * lap + number)
        sizes.append(held_bytes(live))
    assert len(live.events) == 3 and sizes[-1] == sizes[4]


@pytest.mark.parametrize(
    ("log", "given", "message"),
    [
        (np.zeros((5, 10, 3)), {}, "For windows, use `predict`"),
        (np.zeros((3, 50)), {}, "with 3 variables"),
        (np.zeros((0, 3)), {}, "no rows"),
        (np.zeros((20, 3)), {"y": [0, 1]}, "one value for each of the 20 rows"),
        (plant(), {"y": "label"}, "does not have"),
        (plant().rename(columns=lambda name: name[::-1]), {}, "none of the variables"),
    ],
)
def test_a_wrong_log_is_refused_by_its_cause(log, given, message):
    with pytest.raises(ValueError, match=message):
        scan(log, **given)


@pytest.mark.parametrize("model", [stand_in(), stand_in(normal=None), stand_in(numbers=True)])
def test_the_plot_of_a_long_log_keeps_a_spike_in_few_points(model):
    import matplotlib.pyplot as plt

    frame = plant(30_000).rename(columns={"state": "y"})
    frame.loc[12_345, "flow"] = 40
    axes = scan(frame, model, y="flow" if model.classes is None else "y").plot(variables="flow")
    axes[0].figure.canvas.draw()
    drawn = axes[2].lines[0].get_ydata()
    assert len(drawn) <= 4000 and drawn.max() == 40
    plt.close("all")
