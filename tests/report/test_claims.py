"""What the page says in words, and what `write_report` refuses. These need no browser."""

import html
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import keras_incnn as ki
from keras_incnn.data import take
from keras_incnn.report import samples
from keras_incnn.report.rounding import exact
from keras_incnn.results import Interactions
from tests.hand_set import HandSet, linear_network, noise


@pytest.fixture
def write(fitted, tmp_path):
    """Writes a report. Returns the words of the page, and the data for its script."""

    def words_and_data(X, y=None, clf=None, **options):
        path = ki.write_report(tmp_path / "r.html", clf or fitted(), X, y, **{"counterfactuals": 0} | options)
        body, data = re.search(
            r'<body>(.*?)<script[^>]*id="data">(.*?)</script>', path.read_text("utf-8"), re.S
        ).groups()
        return " ".join(
            html.unescape(re.sub(r"</?b>", "", re.sub(r"<(?!/?b>)[^>]*>", " ", body))).split()
        ), json.loads(data)

    return words_and_data


def test_samples_are_called_unseen_only_after_a_comparison(write, train, held_out):
    arrays = np.asarray(train), train.y
    assert "Balanced accuracy on 6 unseen recordings" in write(held_out, train=train)[0]
    assert "Balanced accuracy on 6 unseen recordings" in write(held_out, train=(*arrays, train.groups))[0]
    for X, given, claim in [
        (held_out, None, "If the model trained on these samples"),
        (held_out, arrays, "Their recordings are not known"),
        (train, train, "accuracy on training data"),
        (take(train, [40, 3]), arrays, "accuracy on training data"),
        (take(train, [1]), take(train, [0, 6]), "accuracy on training data"),
        (take(train, [2]), take(train, [0, 6]), "but a recording or its name"),
        (take(train, [0, 9, 12]), take(train, [0, 6]), "The training data recur in 1 of the samples"),
        (replace(held_out, groups=train.groups[:18]), train, "but a recording or its name"),
    ]:
        words, _ = write(X, train=given)
        assert claim in words and "unseen" not in words


def test_the_baseline_is_the_commonest_class_of_training(write, train, held_out):
    X = take(held_out, [0, 1, 2, 3])
    assert re.search(r" accuracy \S+ \S+ to \S+ 0.750 mean F1", write(X)[0])
    assert re.search(r" accuracy \S+ \S+ to \S+ 0.250 mean F1", write(X, train=take(train, [0, 3, 4]))[0])


def test_a_model_that_does_not_beat_chance_has_no_findings(write, train):
    words, _ = write(train, np.roll(train.y, 3))
    assert words.index("The model is not shown to be better than chance") < words.index("Balanced accuracy")
    assert "It leans most on" in words and "It relies most on" not in words


def test_missing_and_new_labels_are_shown_but_not_scored(write, fitted, held_out):
    X = np.asarray(held_out)[:4]
    answers = fitted().predict(X)
    words, data = write(X, [answers[0], None, "new", np.nan])
    assert "accuracy 1.000" in words and "on 1 sample." in words
    assert "have no label: 2" in words and "the model does not know: 1" in words
    assert "Labels that the model does not know: new." in words
    assert [sample.get("label") for sample in data["samples"]] == [answers[0], None, "new", None]
    for y in (None, ["new"] * 4):
        words, _ = write(X, y)
        assert "its accuracy on them is not known" in words and "95% interval 0" not in words


@pytest.fixture(scope="module")
def wide():
    """Of 30 variables, the 21st alone decides between the classes 10 and 20."""
    slopes = np.zeros((30, 2))
    slopes[20] = -1, 1
    X = noise(60, variables=30)
    y = np.where(X[:, :, 20].sum(axis=1) > 0, 20, 10)
    return HandSet(linear_network(slopes)).fit(X, y), X, y


def test_a_large_model_shows_its_top_terms(write, wide):
    clf, X, y = wide
    found = Interactions({("x29", "x30"): 0.2}, {("x29", "x30"): 0.01}, 0.05, clf.variable_names_, 435, 60)
    words, data = write(X, y.astype(str), clf, interactions=found)
    assert "accuracy 1.000" in words and "on 60 samples" in words and "It relies most on x21" in words
    assert "top 12 of 30 variables" in words and re.search(
        r"x30 [^x]*★", words.split("top 12 of 30 variables")[1]
    )
    assert data["importances"][0]["terms"][0] == [20] and data["importances"][0]["others"] == 18
    for sample in data["samples"]:
        parts = sample["parts"]
        assert 20 in sample["variables"] and len(sample["series"]) == 12 and parts["terms"][0] == [20]
        assert parts["baseline"] + sum(parts["values"]) + parts["rest"] == pytest.approx(
            parts["score"], abs=1e-3
        )


def test_many_samples_are_all_scored_and_the_rare_mistake_is_shown(write, wide, monkeypatch):
    clf, X, y = wide
    monkeypatch.setattr(samples, "_MOST_SAMPLES", 10)
    words, data = write(X, np.where(np.arange(60) == 47, 30 - y, y), clf)
    assert f" accuracy {59 / 60:.3f}" in words and "holds 10 of the 60 samples" in words
    assert data["first"] == 47 and len(data["samples"]) == 10


def test_one_sample_without_a_background_has_no_counterfactual(write, fitted, held_out):
    when = pd.to_datetime(["2024-03-01 12:00:05"])
    _, data = write(np.asarray(held_out)[:1], clf=fitted("mtex", "network"), starts=when, counterfactuals=10)
    [sample] = data["samples"]
    assert sample["place"] == "time 2024-03-01 12:00:05" and not {"counterfactual", "parts"} & set(sample)


def test_a_saved_model_brings_its_lasts_and_the_same_page(whole, write, tmp_path):
    whole.clf.save(tmp_path / "m.keras", whole.lasts)
    options = {"counterfactuals": 1}
    page = write(whole.X, clf=ki.load(tmp_path / "m.keras"), **options)
    assert page == write(whole.X, lasts=whole.lasts, **options)
    assert "What would have to be different" in page[0]


def test_interactions_of_unnamed_variables_get_the_classifiers_names(write, held_out):
    found = Interactions({("x1", "x2"): 0.2}, {("x1", "x2"): 0.01}, 0.05, ("x1", "x2", "x3"), 3, 50)
    assert "Acting together in the data </script><b> × $x_1$" in write(held_out, interactions=found)[0]
    assert "were not tested" in write(held_out)[0]


def test_values_keep_their_digits():
    assert exact(np.float32([39.25, 0.1, 1e-7])) == [39.25, 0.1, 1e-7]
    assert exact(np.array([101325.0125, 0.1 + 0.2])) == [101325.0125, 0.3]
    assert exact(np.array([True, False])) == [1, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": ["01"]}, "`y` must hold one value for each of the 18 samples"),
        ({"groups": [1, 2]}, "`groups` must hold one value"),
        ({"X": np.zeros((4, 3, 8))}, "axis order"),
        ({"train": (np.zeros((4, 8, 3)), [0])}, "In `train`: `y` must hold"),
        ({"times": np.arange(18)}, "`times` must hold the time of each step"),
        ({"counterfactuals": -1}, "whole number"),
        ({"clf": ki.InCNNClassifier()}, "not fitted"),
        ({"clf": "model.keras"}, "must be a fitted InCNNClassifier"),
        ({"lasts": ki.explainers.LASTS(np.sum)}, "explains another model"),
        ({"interactions": [("a", "b")]}, "find_interactions"),
        ({"interactions": Interactions({}, {}, 0.05, ("a", "b", "c"), 3, 9)}, "about the variables"),
        ({"path": "model.keras"}, r"must end in \.html"),
        ({"path": "absent/r.html"}, "does not exist"),
    ],
)
def test_bad_input_is_named_and_the_old_file_stays(fitted, held_out, tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.html").write_text("old")
    with pytest.raises((ValueError, TypeError, FileNotFoundError), match=message):
        ki.write_report(**{"path": "r.html", "clf": fitted(), "X": held_out} | change)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("r.html", "old")]


def test_results_show_themselves_in_a_notebook(whole):
    clf, X = whole.clf, whole.X[:3]
    maps = ki.explainers.LayerCAM(clf).explain(X)
    pair = clf.variable_names_[:2]
    for result in (
        clf.importances(),
        ki.explainers.Contributions(clf).explain(X),
        maps,
        whole.lasts.explain(X[0]),
        Interactions({pair: 0.2}, {pair: 0.01}, 0.05, clf.variable_names_, 3, 50),
    ):
        shown = result._repr_html_()
        assert "<table" in shown and "&lt;/script&gt;&lt;b&gt;" in shown
        assert not re.search("<(/?script|img|b>|a )", shown)
    assert all(hasattr(getattr(ki.results, name), "_repr_html_") for name in ki.results.__all__)
