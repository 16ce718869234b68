"""The figures that the commands print, and what they do to files."""

import errno
import html
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import keras_incnn as ki
from keras_incnn.cli import fitting, training
from tests.summarizing import CLASSIFIER

ENGINES = "--label fails --recording engine --window 10"


@pytest.fixture(autouse=True)
def _without_pairs(monkeypatch):
    monkeypatch.setattr(ki, "InCNNClassifier", partial(ki.InCNNClassifier, pairs=[]), raising=False)


def engines(count, seed):
    """Each wears until it fails. Its last 8 rows are the rare class, and no window lies wholly in them."""
    rng = np.random.default_rng(seed)
    left = [np.arange(rng.integers(50, 70))[::-1] for _ in range(count)]
    table = pd.DataFrame(
        {"engine": np.repeat(np.arange(count), [*map(len, left)]), "left": np.concatenate(left)}
    )
    wear, noise = rng.normal(size=(2, len(table)))
    return table.assign(
        heat=9 * np.exp(-table.left / 10) + wear, noise=noise, fails=1 * (table.pop("left") < 8)
    )


def test_fit_predict_explain_and_the_page_give_the_scores_of_the_rows(run):
    train, test = engines(16, 0), engines(12, 1)
    train.to_csv("train.csv")
    pd.concat([test, test[:60].assign(engine=1000 + test.engine, fails=None, noise=0)[:20]]).to_csv(
        "test.csv"
    )
    options = "--step 1 --test test.csv --class-weight balanced --counterfactuals 0 --json"
    fitted = run(f"fit train.csv {ENGINES} {options} --out m.keras --report m.html")
    predicted = run("predict m.keras test.csv --out rows.csv --json")
    explained = run("explain m.keras test.csv --counterfactuals 0 --json")

    rows = pd.read_csv("rows.csv").dropna(subset="given_label")
    assert len(rows) == len(test) - 9 * 12 and rows["given_label"].sum() == 8 * 12
    expected = {
        "balanced_accuracy": metrics.balanced_accuracy_score(rows["given_label"], rows["label"]),
        "accuracy": metrics.accuracy_score(rows["given_label"], rows["label"]),
        "f1": metrics.f1_score(rows["given_label"], rows["label"]),
        "log_loss": metrics.log_loss(rows["given_label"], rows.filter(like="probability_").iloc[:, 1]),
    }
    assert expected["f1"] > 0.8 and ki.load("m.keras").class_weight == "balanced"
    for outcome in (fitted, predicted, explained):
        assert outcome.json["scores"] == pytest.approx(expected, abs=1e-4)
        assert outcome.json["intervals"] == fitted.json["intervals"] and outcome.json["better_than_chance"]
        assert outcome.json["unscored"] == {"have no label": 11}
    lead, figure, interval = re.search(r"(Balanced accuracy on .*) \(.*: (\S+), (.*)", fitted.err).groups()
    page = html.unescape(Path("m.html").read_text("utf-8"))
    assert lead == "Balanced accuracy on 12 unseen recordings" and lead in page
    assert f">{figure}<" in page and interval in page

    own = run("predict m.keras train.csv --json").json
    assert own["scored_on"] == "training data" and own["better_than_chance"] is None


def test_the_halves_of_a_log_give_no_findings_until_new_recordings_do(run):
    rng = np.random.default_rng(0)

    def log(rows, halves):
        state = np.arange(rows) * halves // rows % 2
        return pd.DataFrame({"a": rng.normal(3 * state), "b": rng.normal(size=rows), "y": state})

    log(400, 2).to_csv("halves.csv")
    log(800, 16).to_csv("new.csv")
    outcome = run("fit halves.csv --label y --window 8 --out m.keras --counterfactuals 0")
    results = outcome.out.split("\n\n", 1)[1]
    assert results.startswith("These data cannot tell") and "each class is one stretch of time" in results
    assert "These are no findings" in results and "#" not in results
    assert "no findings" in run("explain m.keras halves.csv --counterfactuals 0").out
    assert run("predict m.keras new.csv --json").json["better_than_chance"] is True


def test_copies_and_overlapping_samples_have_one_count(run):
    rng = np.random.default_rng(0)
    logs = [rng.normal(i % 2, size=(40, 2)) for i in range(10)]
    windows = ki.data.sliding_windows([*logs, logs[0], logs[1]], [0, 1] * 6, 8, 2)
    np.savez("samples.npz", X=np.asarray(windows), y=windows.y)
    outcome = run("fit samples.npz --holdout 0.4 --report m.html --counterfactuals 0 --json")
    assert outcome.json["recordings"] == 10 and "count as one, which leaves 10" in outcome.err
    assert outcome.json["scored_on"] == "4 unseen recordings"
    assert "on 4 unseen recordings" in Path("m.html").read_text("utf-8")
    assert "`groups`" not in outcome.err + Path("m.html").read_text("utf-8")


def test_evaluate_prints_what_python_gives(run, monkeypatch):
    monkeypatch.setattr(training.Recipe, "estimator", lambda self: CLASSIFIER)
    engines(10, 0).assign(code=lambda table: 7 * table.fails).to_csv("log.csv")
    outcome = run(f"evaluate log.csv {ENGINES} --folds 2 --plot c.png --json")
    windows = ki.data.read("log.csv", label="fails", recording="engine").windows(10)
    checked = ki.evaluate(CLASSIFIER, windows, n_splits=2)
    assert outcome.json["scores"] == checked.scores and outcome.json["baselines"] == checked.baselines
    assert outcome.json["confusion"] == checked.confusion.tolist() and list(outcome.json["leaks"]) == ["code"]
    assert outcome.err.index("Likely leak: 'code'") < outcome.err.index("Balanced accuracy on 10 unseen")
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_fit_has_said_what_it_saved(run, plant, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "train_lasts", interrupt)
    plant.to_csv("log.csv")
    Path("m.keras").write_text("old")
    outcome = run("fit log.csv --label state --window 8 --holdout 0 --out m.keras --force")
    assert outcome.status == 130 and "Saved the model to m.keras" in outcome.err
    assert "Nothing was held out" in outcome.out and len(ki.load("m.keras").classes_) == 3


def test_a_full_disk_is_reported_with_the_path(run, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.EFBIG, "File too large")

    monkeypatch.setattr(pd.DataFrame, "to_csv", fail)
    assert (
        "Error: Cannot write rows.csv: File too large."
        in run("predict incnn-basic-motions --out rows.csv").err
    )
    assert not list(Path().iterdir())


def test_the_last_window_ends_at_the_last_row(run):
    card = ki.zoo.card("incnn-arem")
    pd.DataFrame(np.random.default_rng(0).normal(size=(24, 6)), columns=card["variables"]).to_csv("log.csv")
    assert [row["end"] for row in run("predict incnn-arem log.csv --json").json["predictions"]] == [
        9,
        14,
        19,
        23,
    ]
    assert run("predict incnn-arem log.csv --step 10 --json").json["predictions"][-1]["end"] == 23
