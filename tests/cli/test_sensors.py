"""Broken sensors and operating conditions, from the command line."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_incnn as ki


@pytest.fixture
def model(trained):
    return trained[0] / "m.keras"


def test_predict_names_a_rewired_sensor_and_is_unsure(run, model, plant):
    plant.assign(Drück=plant["Drück"].where(plant.index < 240, plant["Drück"] * 14.5)).to_csv("new.csv")
    done = run(f"predict {model} new.csv")
    table = pd.read_csv(io.StringIO(done.out), keep_default_na=False)
    affected = table["end"] >= 240
    assert table["unfamiliar"].tolist() == np.where(affected, "Drück", "").tolist()
    assert table[affected].filter(like="probability_").to_numpy().max() < 0.9
    assert "Unlike anything in training: 'Drück' in 60 of 119 windows" in done.err


def test_a_minor_sensor_that_is_empty_is_answered_around(run, model, plant):
    plant.to_csv("whole.csv")
    plant.assign(flow=plant["flow"].where(plant["state"] != "01A"), noise=np.nan).to_csv("new.csv")
    whole, rows = (run(f"predict {model} {name}.csv --json").json["predictions"] for name in ("whole", "new"))
    assert [row["label"] for row in rows] == [row["label"] for row in whole]
    assert [rows[0]["unfamiliar"], rows[12]["unfamiliar"]] == [["noise"], ["noise", "flow"]]


def test_the_page_names_a_stuck_sensor(run, model, plant):
    plant.assign(flow=0.5).to_csv("new.csv")
    done = run(f"explain {model} new.csv --out r.html --counterfactuals 0")
    assert "Unlike anything in training: 'flow' in 119 of 119 windows" in done.out + done.err
    data = json.loads(re.search(r'id="data">(.*?)</script>', Path("r.html").read_text("utf-8"), re.S)[1])
    assert {tuple(sample["unfamiliar"]) for sample in data["samples"]} == {(2,)}


def test_conditions_are_taken_by_name(run, plant):
    plant.to_csv("log.csv")
    line = "fit log.csv --label state --ignore comment --window 8 --out m.keras --conditions"
    assert "'speed', which is none of the variables" in run(f"{line} speed").err
    assert "Leave out --model mtex" in run(f"{line} flow --model mtex").err
    assert run(f"{line} flow").status == 0
    assert ki.load("m.keras").model_.conditions == [2]


def test_windows_without_any_value_keep_their_rows_and_are_counted(run, model, plant):
    plant = plant.copy()
    plant.loc[100:139, list(ki.load(model).variable_names_)] = np.nan
    plant.to_csv("new.csv")
    found = run(f"predict {model} new.csv --json").json
    unanswered = [row["end"] for row in found["predictions"] if row["label"] is None]
    assert len(found["predictions"]) == 119 and unanswered == list(range(107, 140, 4))
    assert found["unscored"] == {"hold no value": 9}
    assert run(f"explain {model} new.csv --out r.html --counterfactuals 1").status == 0
