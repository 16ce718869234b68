import io
import json
from contextlib import chdir, redirect_stderr, redirect_stdout
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from keras_incnn.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture(scope="session")
def run():
    """Runs a command line in this process."""

    def run(line):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            status = main(line.split())
        return Outcome(status, out.getvalue(), err.getvalue())

    return run


@pytest.fixture(scope="session")
def plant():
    """One recording in twelve stretches, whose state shows in the level of `Drück`."""
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(12) % 3, 40)
    return pd.DataFrame(
        {
            "stamp": pd.date_range("2024-05-20", periods=480, freq="2s"),
            "noise": rng.normal(size=480).round(3),
            "Drück": (900 + 50 * codes + rng.normal(0, 5, 480)).round(1),
            "flow": rng.normal(size=480).round(3),
            "state": np.array(["=1+1", "01A", "Walking"])[codes],
            "comment": "fine",
        }
    )


@pytest.fixture(scope="session")
def trained(run, plant, tmp_path_factory):
    """The folder in which the main job ran, and what it printed."""
    folder = tmp_path_factory.mktemp("trained")
    plant.to_csv(folder / "log.csv")
    with chdir(folder):
        line = "fit log.csv --label state --time stamp --ignore comment --window 8 --out m.keras"
        return folder, run(f"{line} --report m.html --counterfactuals 1 --json")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
