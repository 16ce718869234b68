import io
import json
import sys
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

from tests.events.stand_in import plant

FAULTS = [(start, start + 79, "high") for start in range(120, 3000, 250)]
NAME = "=heat"


def log(rows, seed):
    return plant(rows, FAULTS, noise=0.8, seed=seed).round({"flow": 3, "heat": 3, "hum": 3})


@pytest.fixture(scope="module")
def fitted(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    new = log(700, 1)
    new.loc[330:400, "heat"] = np.nan
    new.loc[500:, "time"] += pd.Timedelta("1h")
    with chdir(folder):
        for name, frame in {"log.csv": log(3000, 0), "new.csv": new}.items():
            frame.rename(columns={"heat": NAME}).to_csv(name, index=False)
        line = "fit log.csv --label state --window auto --counterfactuals 0 --out m.keras --json"
        return folder / "m.keras", folder / "new.csv", run(line)


def table(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def test_fit_prints_the_lengths_tried_and_scores_the_held_out_events(fitted):
    result, said = fitted[2].json, fitted[2].err
    tried = {row["window"]: row["loss"] for row in result["windows_tried"]}
    assert len(tried) >= 3 and tried[result["window"]] < min(tried.values()) + 0.01
    assert f"Chose a window of {result['window']} rows" in said and "class fine is normal" in said
    assert result["event_scores"]["found"] == result["event_scores"]["events"] >= 2


def test_events_take_the_place_of_rows(run, fitted):
    model, new, _ = fitted
    outcome = run(f"predict {model} {new} --events")
    events = table(outcome)
    assert events["label"].tolist() == ["high", "missing", "high", "gap", "high"]
    assert events["terms"][1] == f"'{NAME}" and events["start_time"][1] == "2024-03-14 08:55:00+01:00"
    assert events["why"][0].startswith("flow") and "Found 3 of 3 true events" in outcome.err
    segments = run(f"predict {model} {new} --events --segments --json").json
    assert {event["label"] for event in segments["events"] if event["kind"] == "segment"} == {"fine", "high"}
    assert segments["rows"] == 700


def test_standard_input_is_answered_row_by_row_as_the_file_is(run, fitted, monkeypatch):
    model, new, _ = fitted
    lines, written = new.read_bytes().splitlines(keepends=True), []
    deliveries = [*lines[:30], b"".join(lines[30:]), b""]

    class Slow(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            written.append(sys.stdout.getvalue().count("\n"))
            line = deliveries[len(written) - 1]
            buffer[: len(line)] = line
            return len(line)

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Slow())))
    live, whole = table(run(f"predict {model} -")), table(run(f"predict {model} {new} --step 1"))
    assert written[2:31] == list(range(2, 31)) and len(live) == 700
    shared = whole.columns.drop("recording")
    answered = live.dropna(subset="label").reset_index()[shared]
    pd.testing.assert_frame_equal(answered, whole[shared], check_dtype=False, atol=1e-4)

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(new.read_bytes())))
    outcome = run(f"predict {model} - --events")
    events = table(outcome).sort_values("start", ignore_index=True).drop(columns="recording")
    pd.testing.assert_frame_equal(events, table(run(f"predict {model} {new} --events"))[events.columns])
    assert outcome.err.count("alarm high since") == 3

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"".join(lines[:151]))))
    last = json.loads(run(f"predict {model} - --json").out.splitlines()[-1])
    assert (last["end"], last["alarm"], len(last["probabilities"])) == (149, "high", 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict {model} {new} --threshold 0.9", "Add --events"),
        ("predict {model} {new} --events --step 2", "--step does not apply"),
        ("predict {model} {new} --events --normal idle", "must be one of ['fine', 'high']"),
        ("fit {new} --label state --window 9 --normal idle", "must be one of ['fine', 'high']"),
        ("fit {new} --label state --window 9 --normal fine --segments", "Pass it or --normal"),
        ("fit {new} --target flow --window 9 --threshold 0.9", "raises no alarms"),
        ("fit {new} --label state --window long", "neither a number of rows"),
    ],
)
def test_mistakes_are_named(run, fitted, line, message):
    outcome = run(line.format(model=fitted[0], new=fitted[1]))
    assert outcome.status and message in outcome.err
