"""From a folder of logs to the accuracy on unseen recordings, and the variables that matter.

The data is AReM, by Palumbo, Gallicchio, Pucci and Micheli (2016), from the UCI Machine Learning Repository,
or any folder with a subfolder a class and a table a recording. Without `--data`, generated logs stand in.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import keras_incnn as ki


def generate(folder: Path) -> Path:
    """Ten logs of a sound pump and ten of a worn one, which vibrates more."""
    rng = np.random.default_rng(0)
    for state, vibration in (("sound", 1), ("worn", 3)):
        (folder / state).mkdir()
        for number in range(10):
            log = pd.DataFrame(rng.normal((80, 5, 0), (9, 1, vibration), (300, 3)))
            log.columns = ["flow", "pressure", "vibration"]
            log.to_csv(folder / state / f"{number}.csv", index_label="time")
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds the classes' folders")
    with TemporaryDirectory(dir=".") as scratch:
        recordings = ki.data.read(parser.parse_args().data or generate(Path(scratch)))
    windows = recordings.windows(10, step=5)
    print("\n".join(recordings.describe(windows)))

    train, test = (ki.data.take(windows, part) for part in ki.data.split(windows, windows.y, random_state=0))
    classifier = ki.InCNNClassifier(random_state=0).fit(train)
    print(f"\nAccuracy on unseen recordings: {classifier.score(test, test.y):.3f}\n")
    print(classifier.importances())
