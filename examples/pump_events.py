"""From a folder of logs to events, on the command line; and which sensors could go.

The data is the folder `valve1` of SKAB, by Katser and Kozitsin (2020), in which a valve on a pump rig closes.
Without `--data`, generated runs stand in.
"""

import argparse
import shlex
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from keras_incnn.cli import main

COLUMNS = "--label anomaly --ignore changepoint --window 30"
COMMANDS = (
    f"fit runs {COLUMNS} --out pump.keras --counterfactuals 0",
    "predict pump.keras new.csv --events",
    f"evaluate runs {COLUMNS}",
    f"evaluate runs {COLUMNS} --variables 'Volume Flow RateRMS'",
)


def generate(folder: Path) -> Path:
    """Nine runs, in each of which the flow falls for 100 seconds."""
    rng = np.random.default_rng(0)
    folder.mkdir()
    for number, start in enumerate(rng.integers(120, 200, 9)):
        run = pd.DataFrame(rng.normal((1, 26, 32), (0.3, 0.1, 0.7), (360, 3)).round(3))
        run.columns = ["Current", "Thermocouple", "Volume Flow RateRMS"]
        run["anomaly"] = ((run.index >= start) & (run.index < start + 100)).astype(int)
        run["Volume Flow RateRMS"] -= 2 * run["anomaly"]
        run["changepoint"] = run["anomaly"].diff().abs().fillna(0)
        run.index = pd.date_range(f"2024-03-14 {number + 8}:00", periods=len(run), freq="s")
        run.to_csv(folder / f"{number}.csv", sep=";", index_label="datetime")
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds a table for each run")
    data = parser.parse_args().data
    with TemporaryDirectory(dir=".") as scratch:
        runs = Path(scratch, "runs")
        shutil.copytree(data, runs, copy_function=shutil.copyfile) if data else generate(runs)
        max(runs.glob("*.csv")).rename(runs.with_name("new.csv"))  # One run stands for tomorrow's log.
        with chdir(scratch):
            for command in COMMANDS:
                print(f"\n$ keras-incnn {command}", flush=True)
                if status := main(shlex.split(command)):
                    raise SystemExit(status)
