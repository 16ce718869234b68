"""`predict`, `explain`, `export` and `zoo`."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_incnn as ki
from keras_incnn.cli import findings, predicting
from keras_incnn.cli.console import Console
from tests.hand_set import HandSet, linear_network, noise


@pytest.fixture
def model(trained):
    Path("m.keras").symlink_to(trained[0] / "m.keras")
    return "m.keras"


def test_predict_matches_columns_by_name_in_a_new_and_quiet_process(model, plant):
    new = plant[["flow", "stamp", "Drück", "noise"]].assign(extra=plant["flow"] * 2)
    new.rename(columns=str.upper).sample(frac=1, random_state=0).to_csv("new.csv", sep=";", decimal=",")
    code = "import sys; from keras_incnn.cli import main; sys.exit(main())"
    environment = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    command = [sys.executable, "-c", code, "predict", model, "new.csv"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    heading, *account = done.stderr.splitlines()
    *account, doubt = account
    assert heading.startswith("Read new.csv") and all(line.startswith("  ") for line in account)
    assert doubt.startswith("When it was fitted: These data cannot tell")
    assert "  Rows without an answer, since they end no full window: 7 of 480" in account

    table, starts = pd.read_csv(io.StringIO(done.stdout)), np.arange(0, 473, 4)
    rows = plant[["noise", "Drück", "flow"]].to_numpy()
    expected = ki.load(model).predict_proba(np.stack([rows[i : i + 8] for i in starts]))
    assert table.columns[:4].tolist() == ["recording", "start", "time", "label"]
    assert table["start"].tolist() == starts.tolist()
    assert pd.to_datetime(table["time"]).tolist() == plant["stamp"][starts].tolist()
    assert table["end"].tolist() == (starts + 7).tolist()
    assert pd.to_datetime(table["end_time"]).tolist() == plant["stamp"][starts + 7].tolist()
    np.testing.assert_allclose(table.filter(like="probability_"), expected, atol=1e-6)
    assert table["label"][[0, 10, 20]].tolist() == ["'=1+1", "01A", "Walking"]


def test_predict_keeps_windows_whose_label_changes_and_scores_them(run, model, plant):
    plant.replace({"Walking": "WALKING"}).to_csv("log.csv")
    result = run(f"predict {model} log.csv --step 12 --json --out labels.csv").json
    given = [row["given_label"] for row in result["predictions"]]
    assert len(given) == 41 and given[:5] == ["=1+1"] * 3 + ["01A"] * 2
    assert result["accuracy"] > 0.95 and "Column 'comment' left out: as asked" in result["read"]
    assert "does not know" not in run(f"predict {model} log.csv").err
    assert pd.read_csv("labels.csv")["given_label"][0] == "'=1+1"


def test_predict_in_blocks_gives_the_same_rows(run, model, plant, monkeypatch):
    plant.to_csv("log.csv")
    whole = pd.read_csv(io.StringIO(run(f"predict {model} log.csv").out))
    monkeypatch.setattr(predicting, "_WINDOWS_A_STEP", 50)
    outcome = run(f"predict {model} log.csv")
    assert "Predicting: 100%" in outcome.err
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(outcome.out)), whole, atol=1e-5)


def test_predict_remarks_on_another_sampling_rate(run, model, plant):
    plant[::5].to_csv("slow.csv")
    assert "10 apart in time, but were 2 apart in training" in run(f"predict {model} slow.csv").err


def test_the_page_warns_of_another_rate_and_has_the_times_that_predict_has(run, model, plant):
    zoned = plant[::5].assign(stamp=lambda log: log.stamp.dt.strftime("%Y-%m-%dT08:%M:%S+01:00"))
    zoned.to_csv("slow.csv")
    first = pd.read_csv(io.StringIO(run(f"predict {model} slow.csv").out)).iloc[0]
    assert first.time == "2024-05-20 08:00:00+01:00"
    assert run(f"explain {model} slow.csv --counterfactuals 0 --out slow.html").status == 0
    page = Path("slow.html").read_text("utf-8")
    assert f"recording {first.recording}, start {first.start}, time {first.time}" in page
    assert page.count("not to be trusted") == 1 and '<p class="warning">The rows are 10 apart' in page


def test_an_absent_sensor_is_answered_around_and_named(run, model, plant):
    plant.drop(columns="flow").to_csv("new.csv")
    result = run(f"predict {model} new.csv --json").json
    assert "Variables that are absent or empty, so missing in every row: 'flow'" in result["read"]
    assert result["accuracy"] > 0.8


def test_a_model_reads_a_narrow_file_as_it_does_the_wide_one(run, model, plant):
    plant.to_csv("wide.csv")
    plant.melt(["stamp", "state", "comment"], var_name="tag").to_csv("narrow.csv")
    wide, narrow = (
        run(f"predict {model} {name}.csv --json").json["predictions"] for name in ("wide", "narrow")
    )
    assert [row["probabilities"] for row in narrow] == [row["probabilities"] for row in wide]


def test_explain_uses_the_stored_vae(run, model, plant):
    plant[70:100].replace({"Walking": "WALKING"}).to_csv("new.csv")
    outcome = run(f"explain {model} new.csv --counterfactuals 1 --json")
    assert (outcome.json["windows"], outcome.json["report"]) == (7, "keras-incnn-report.html")
    assert "VAE" not in outcome.err
    page = Path("keras-incnn-report.html").read_text("utf-8")
    assert "m.keras on new.csv" in page
    assert "Balanced accuracy on" in outcome.err and 'id="new-labels"' not in page


def test_a_model_that_relies_on_nothing_gets_no_ranking(capsys):
    classifier = HandSet(linear_network(np.zeros((3, 2)))).fit(noise(20), [0, 1] * 10)
    result = findings.show_importances(classifier, Console(False))
    assert [each["share"] for each in result["importances"]] == [0, 0, 0]
    printed = capsys.readouterr().out
    assert "No variable has any effect" in printed and "#" not in printed and "Variables" not in printed


def test_unused_variables_and_many_left_out_pairs_take_a_short_line_each(capsys):
    slopes = np.zeros((5, 2))
    slopes[1] = -1, 1
    X = np.random.default_rng(0).normal(size=(20, 6, 5))
    findings.show_importances(HandSet(linear_network(slopes)).fit(X, [0, 1] * 10), Console(False))
    printed = capsys.readouterr().out
    assert "x2  1.000" in printed and "0.000" not in printed
    assert "With no share (4): x1, x3, x4, x5\n" in printed
    assert "Pairs left out of the model (10): all of them\n" in printed


def test_explain_trains_a_vae_on_the_background(run, model, plant, monkeypatch):
    seen, stored = [], ki.load(model).lasts_
    monkeypatch.setattr(ki.explainers.LASTS, "fit", lambda self, X: seen.append(len(X)) or stored)
    monkeypatch.setattr(ki, "write_report", lambda *_, lasts, **__: seen.append(lasts), raising=False)
    plant[:8].to_csv("new.csv")
    plant.to_csv("log.csv")
    assert run(f"explain {model} new.csv --background log.csv").status == 0
    assert seen == [119, stored]


def test_export_writes_a_saved_model_once(run, model):
    assert run(f"export {model} served --json").json["variables"] == ["noise", "Drück", "flow"]
    assert Path("served/saved_model.pb").is_file()
    assert "--force" in run(f"export {model} served").err


def test_export_writes_a_litert_file_and_replaces_neither_part_unasked(run):
    written = run("export mtex-epilepsy wrist.tflite --json").json
    assert (written["file"], written["names"]) == ("wrist.tflite", "wrist.tflite.json")
    assert Path("wrist.tflite").read_bytes()[4:8] == b"TFL3"
    assert "wrist.tflite exists" in run("export mtex-epilepsy wrist.tflite").err
    Path("wrist.tflite").unlink()
    assert "wrist.tflite.json exists" in run("export mtex-epilepsy wrist.tflite").err
    assert "is a file" in run("export mtex-epilepsy wrist.tflite.json --force").err


def test_a_zoo_name_stands_for_a_model_file(run):
    names = [card["name"] for card in run("zoo --json").json["models"]]
    assert "incnn-basic-motions" in names and all(name in run("zoo").out for name in names)
    assert "smart watch" in run("zoo incnn-basic-motions").out
    outcome = run("predict incnn-basic-motions")
    assert "generated" in outcome.err and "probability_walking" in outcome.out.lower()
    assert "Did you mean 'incnn-basic-motions'" in run("predict incnn-basic-motion").err
    assert "not a classifier" in run("predict vae-arem").err
