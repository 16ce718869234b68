"""Help and mistakes, which need no TensorFlow."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from keras_incnn.cli import models, training
from keras_incnn.cli.commands import cli

FIT = "fit log.csv --label state --window 8"


def test_help_imports_no_numerical_library():
    code = "import sys; from keras_incnn.cli import main; main(['fit', '--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "--window" in loaded and not {"tensorflow", "keras", "numpy", "pandas"} & set(loaded)


@pytest.mark.parametrize("name", ["demo", "fit", "evaluate", "predict", "explain", "export", "zoo"])
def test_each_command_has_examples_with_real_options(run, name):
    known = {flag for option in cli.commands[name].params for flag in option.opts}
    for text in (run("--help").out, run(f"{name} --help").out):
        examples = [
            line.split() for line in text.splitlines() if line.strip().startswith(f"keras-incnn {name}")
        ]
        assert examples and {word for line in examples for word in line if word[0] == "-"} <= known | {"-"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv", "'absent.csv' does not exist"),
        ("fit log.csv --window 8", "has no labels. Name their column with --label"),
        ("fit log.csv --label stat", "Did you mean 'state'"),
        ("fit log.csv --label state", "Cut it into windows with --window"),
        ("fit log.csv --label state --step 3", "--step needs --window"),
        ("fit log.csv --label state --window 0", "--window"),
        ("fit log.csv --label state --window 500", "can give 480 at most"),
        ("fit log.csv --label comment --window 8", "one class only, 'fine'"),
        (f"{FIT} --ignore state", "two roles"),
        (f"{FIT} --ignore noise,flow --ignore Drück", "has no variables"),
        (f"{FIT} --time \x1b[31m", r"no column '\x1b[31m'"),
        (f"{FIT} --out mine.keras", "mine.keras exists"),
        (f"{FIT} --report mine.html", "mine.html exists"),
        (f"{FIT} --out m.h5", "must end in .keras"),
        (f"{FIT} --out absent/m.keras", "there is no folder absent"),
        (f"{FIT} --windw 3", "--window"),
        ("predict absent.keras log.csv", "no model file 'absent.keras'"),
        ("predict log.csv mine.keras", "The model comes first"),
        ("predict mine.keras", "Name the data"),
        ("predict mine.keras log.csv --out log.csv --force", "log.csv is read by this command"),
        ("predict mine.keras . --out log.csv --force", "log.csv is read by this command"),
        ("predict incnn-arem log.csv", "lacks the columns 'avg_rss12'"),
        ("explain incnn-arem --background log.csv", "lacks the columns 'avg_rss12'"),
        ("evaluate log.csv --label stat", "Did you mean 'state'"),
        ("evaluate log.csv --label state --window 8 --plot c.txt", "must end in .png"),
        (f"{FIT} --class-weight heavy", "balanced"),
        (f"{FIT} --test log.csv --holdout 0.3", "takes the place of --holdout"),
        (f"{FIT} --test mine.html", "mine.html"),
        ("predict mine.keras log.csv --out labels.xls", "is written as CSV"),
        ("explain mine.keras log.csv --background log.csv --counterfactuals 0", "--background serves only"),
        ("fit log.csv --label comment --window 8 --variables flow,flow", "one class only"),
        ("explain mine.keras log.csv --out mine.html", "mine.html exists"),
        ("export mine.keras .", "is not empty"),
    ],
)
def test_a_mistake_is_one_line_before_tensorflow_starts(run, plant, monkeypatch, line, message):
    for module in (training, models):
        monkeypatch.setattr(module, "start_tensorflow", pytest.fail)
    plant.to_csv("log.csv")
    for name in ("mine.keras", "mine.html"):
        Path(name).write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = run(line)
    assert outcome.status != 0 and outcome.out == ""
    assert outcome.err.startswith("Error: ") and outcome.err.count("\n") == 1 and message in outcome.err
    assert "`" not in outcome.err  # The mark of advice for Python.
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("line", ["fit log.csv --label stat", "predict incnn-arem log.csv"])
def test_a_wrong_column_is_reported_before_the_slow_imports(plant, line):
    plant.to_csv("log.csv")
    code = f"import sys; from keras_incnn.cli import main; main({line.split()}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "Error: log.csv" in done.stderr and "column" in done.stderr
    assert not {"tensorflow", "keras", "sklearn", "matplotlib"} & set(done.stdout.split())


def test_only_an_ordinary_file_is_replaced(run, plant):
    plant.to_csv("log.csv")
    os.mkfifo("pipe")
    assert "not an ordinary file" in run("predict m.keras log.csv --out pipe --force").err


def test_a_damaged_model_is_one_line(run, plant):
    plant.to_csv("log.csv")
    Path("m.keras").write_text("no model")
    outcome = run("predict m.keras log.csv")
    assert outcome.status == 1 and outcome.err.count("\n") == 1 and "m.keras" in outcome.err
