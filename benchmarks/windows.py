"""The chosen window, beside the best fixed one in hindsight.

python -m benchmarks.windows [DATA_FOLDER] [--seeds 2]

Every length is fitted to the training data with its default step, and scored on the same test rows.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.metrics import f1_score

import keras_incnn as ki
from benchmarks.events import read_skab

FIXED = (4, 8, 16, 32, 64, 128, 256)
SCALES = {"fast": (6, 20), "medium": (24, 100), "slow": (96, 500)}
"""The period of a sensor's oscillation in a fault, and the mean length of a stretch, in rows."""


def planted(scale: str, seed: int) -> ki.data.Recordings:
    """Ten logs of three noisy sensors. The slower the oscillation, the fainter."""
    (period, stretch), random, runs = SCALES[scale], np.random.default_rng(seed), []
    for run in range(10):
        state = ((np.arange(400) + run) % 2).repeat(random.integers(stretch // 2, 3 * stretch // 2, 400))[
            :2400
        ]
        values = lfilter([1], [1, -0.3], random.normal(size=(len(state), 3)), axis=0)
        values[:, 0] += state * 5 / period**0.4 * np.sin(2 * np.pi * np.arange(len(state)) / period + run)
        runs.append(pd.DataFrame(values, columns=list("abc")).assign(run=run, state=state))
    return ki.data.read(pd.concat(runs), label="state", recording="run")


def compare(name: str, train: ki.data.Recordings, test: ki.data.Recordings, fixed: tuple[int, ...]) -> None:
    choice = ki.choose_window(train)
    longest = test.windows(max(*fixed, choice.window), 3)

    def f1(length: int, step: int | None = None) -> float:
        clf, cut = (
            ki.InCNNClassifier(random_state=0).fit_to_predict(train.windows(length, step)),
            longest.window - length,
        )
        return f1_score(longest.y, clf.predict(replace(longest, window=length, first=longest.first + cut)))

    scores, chosen = {length: round(f1(length), 3) for length in fixed}, f1(choice.window, choice.step)
    print(f"{name}: chose {choice.window}, F1 {chosen:.3f}, {chosen - max(scores.values()):+.3f} against")
    print(
        f"  {scores}\n  held-out loss: {choice.table.set_index('window')['loss'].round(3).to_dict()}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    for seed in range(arguments.seeds):
        for scale, near in zip(SCALES, (FIXED[:4], FIXED[1:5], FIXED[3:]), strict=True):
            compare(f"{scale}, seed {seed}", planted(scale, seed), planted(scale, 100 + seed), near)
    for folders in [("valve1", "valve2", "other"), ("valve1", "valve2")] if arguments.data else []:
        parts = [n for n in range(99) if n % 3], range(0, 99, 3)
        compare(
            f"SKAB {', '.join(folders)}", *(read_skab(arguments.data, folders, part) for part in parts), FIXED
        )
