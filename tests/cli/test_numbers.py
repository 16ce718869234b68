"""A number as the target, from the command line to the page."""

import io
import json
import re
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

import keras_incnn as ki


@pytest.fixture(scope="module")
def engines(run, tmp_path_factory):
    """A folder with a log of engines whose heat rises as they wear, and what fitting to it printed."""
    random, left = np.random.default_rng(0), np.tile(np.arange(130)[::-1], 12)
    log = pd.DataFrame({"engine": np.repeat(np.arange(12), 130), "left": left})
    log["heat"], log["noise"] = random.normal(600 - left / 10, 1), random.normal(size=len(log))
    log.to_csv((folder := tmp_path_factory.mktemp("engines")) / "log.csv", index=False)
    log.drop(columns="left")[:50].to_csv(folder / "new.csv", index=False)
    with chdir(folder):
        line = "fit log.csv --target left --recording engine --window 8 --out m.keras --report m.html --json"
        line += " --counterfactuals 1"
        return folder, run(line).json


def test_fit_scores_a_number_and_names_its_cause(engines):
    folder, found = engines
    assert found["scores"]["r2"] > 0.95 and found["better_than_chance"]
    assert 0.75 < found["coverage"] <= 1
    assert found["importances"][0]["term"] == ["heat"]
    page = (folder / "m.html").read_text()
    assert f"hold the truth for {found['coverage']:.1%}" in page
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    dots = dict(zip(data["numbers"]["dots"]["index"], data["numbers"]["dots"]["value"], strict=True))
    for sample in data["samples"]:
        parts = sample["parts"]
        total = parts["baseline"] + sum(parts["values"]) + parts["rest"]
        assert [total, dots[sample["index"]]] == pytest.approx([sample["number"]["value"]] * 2, abs=1e-2)


def test_predict_writes_what_python_gives(run, engines):
    with chdir(engines[0]):
        table = pd.read_csv(io.StringIO(run("predict m.keras log.csv").out))
        regressor, blind = ki.load("m.keras"), run("predict m.keras new.csv --json").json
        windows = ki.data.read("log.csv", target="left", recording="engine").windows(8, labelled=False)
    expected = np.c_[regressor.predict(windows), regressor.predict_interval(windows), windows.y]
    np.testing.assert_allclose(table[["prediction", "low", "high", "given_target"]], expected, atol=1e-3)
    assert blind["scores"] is None and all(
        p["low"] < p["prediction"] < p["high"] for p in blind["predictions"]
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit log.csv --label left --recording engine", "--target"),
        ("fit log.csv --label left --recording engine --window 8", "--target"),
        ("fit log.csv --target left --window 8 --model mtex", "--model mtex is for classes"),
        ("evaluate log.csv --target left --window 8 --class-weight balanced", "is for classes"),
        ("fit log.csv --target left --window 8 --conditions lod", "'lod', which is none of the variables"),
        ("predict m.keras log.csv --label left", "with --target"),
    ],
)
def test_options_for_classes_are_refused(run, engines, line, message):
    with chdir(engines[0]):
        outcome = run(line)
    assert outcome.status and message in outcome.err
