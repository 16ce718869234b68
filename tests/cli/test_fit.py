"""`fit` and `demo`."""

from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import keras_incnn as ki
from keras_incnn.cli import fitting


def test_fit_on_one_long_table(trained):
    folder, outcome = trained
    result = outcome.json
    assert result["variables"] == ["noise", "Drück", "flow"]
    assert result["classes"] == ["01A", "=1+1", "Walking"]
    assert (result["recordings"], result["windows"], result["step"]) == (1, 119, 4)
    assert result["accuracy"] > 0.95 and result["baseline"] < 0.4
    assert result["held_out_by"] == "time"
    assert result["importances"][0]["term"] == result["effects"][0]["term"] == ["Drück"]
    told = ki.load(folder / "m.keras").effects()["Drück"]
    assert result["effects"][0]["sentence"] == str(told) and f"\n    {told} Fidelity " in outcome.err
    for words in ("Column 'comment' left out: as asked", "Column 1 left out: an index", "Training:"):
        assert words in outcome.err
    assert "Drück" in (folder / "m.html").read_text("utf-8")
    assert ki.load(folder / "m.keras").lasts_ is not None


def test_each_pair_is_either_in_the_model_or_named_as_left_out(trained):
    outcome = trained[1]
    kept = [each["term"] for each in outcome.json["importances"] if len(each["term"]) == 2]
    left_out = outcome.json["pairs_left_out"]
    assert sorted(kept + left_out) == sorted(map(list, combinations(outcome.json["variables"], 2)))
    assert left_out and all(" × ".join(pair) in outcome.err for pair in left_out)


def test_random_walks_with_random_labels_score_chance(run):
    rng = np.random.default_rng(0)
    walks = rng.normal(0, 10, (120, 1, 3)) + rng.normal(size=(120, 16, 3)).cumsum(axis=1)
    table = pd.DataFrame(walks.reshape(-1, 3), columns=list("abc"))
    table.assign(walk=np.repeat(np.arange(120), 16), y=np.repeat(np.arange(120) % 2, 16)).to_csv("walks.csv")
    result = run("fit walks.csv --label y --recording walk --window 8 --step 2 --holdout 0.5 --json").json
    assert result["held_out_by"] == "recording" and len(result["test_recordings"]) == 60
    assert (result["train_windows"], result["test_windows"]) == (300, 300)
    assert abs(result["accuracy"] - 0.5) < 0.15 and result["better_than_chance"] is False


def test_mtex_on_a_folder_of_unequal_recordings(run, monkeypatch):
    monkeypatch.setattr(ki, "MTEXClassifier", partial(ki.MTEXClassifier, max_epochs=10), raising=False)
    rng = np.random.default_rng(0)
    for number in range(30):
        Path("data", state := ["low", "high"][number % 2]).mkdir(parents=True, exist_ok=True)
        rows = rng.normal(number % 2 * 6, 1, (rng.integers(10, 17), 2))
        pd.DataFrame(rows, columns=["a", "b"]).to_csv(f"data/{state}/{number}.csv")
    fitted = run("fit data --model mtex --stretch --out m.keras --counterfactuals 0")
    assert "resampled to 16" in fitted.out and "Balanced accuracy on 6 unseen recordings" in fitted.out
    assert "Pairs" not in fitted.out
    result = run("predict m.keras data --json").json
    assert len(result["predictions"]) == 30 and result["accuracy"] > 0.9
    assert "--step does not apply" in run("predict m.keras data --step 2").err


def test_demo_names_the_planted_pair_and_numbers_its_report(run, monkeypatch):
    monkeypatch.setattr(fitting, "make_planted_pair", partial(fitting.make_planted_pair, 300, 6))
    Path("keras-incnn-demo.html").write_text("mine")
    outcome = run("demo --counterfactuals 0")
    assert outcome.status == 0 and "The planted pair, pressure × valve, was found." in outcome.out
    assert "temperature speaks for fault when its level is higher, above " in outcome.out
    assert "pressure and valve speak for fault when their " in outcome.out
    assert Path("keras-incnn-demo.html").read_text() == "mine"
    assert "pressure" in Path("keras-incnn-demo-2.html").read_text("utf-8")
