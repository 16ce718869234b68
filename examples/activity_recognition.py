"""Recognize what a person is doing from radio signals, and see which signals and pairs tell.

    python examples/activity_recognition.py [DATA_FOLDER]

DATA_FOLDER holds `arem/`, one folder of recordings for each activity: the AReM data (Palumbo, Gallicchio,
Pucci and Micheli 2016), published in the UCI Machine Learning Repository. Without it, generated recordings
stand in. The plots go into the current folder.
"""

import sys
from pathlib import Path

import numpy as np

import keras_incnn as ki


def generate() -> ki.data.Windows:
    """The chest signal is low when lying. The ankles move together in jumping and in turn in walking."""
    labels = np.repeat(["lying", "jumping", "walking"], 6)
    recordings = np.random.default_rng(0).normal(size=(len(labels), 150, 3))
    recordings[labels == "lying", :, 0] -= 2
    for activity, sign in [("jumping", 1), ("walking", -1)]:
        rows = labels == activity
        recordings[rows, :, 2] = 0.8 * sign * recordings[rows, :, 1] + 0.6 * recordings[rows, :, 2]
    names = ["chest", "left ankle", "right ankle"]
    return ki.data.sliding_windows(list(recordings), labels, window=10, step=5, variable_names=names)


def main(data: Path | None) -> None:
    windows = ki.data.read(data / "arem").windows(10, step=5) if data else generate()
    # Whole recordings are held out: windows of one recording resemble each other far too much.
    train, test = (ki.data.take(windows, part) for part in ki.data.split(windows, windows.y, random_state=0))
    clf = ki.InCNNClassifier(random_state=0).fit(train)
    print(f"Accuracy on unseen {'real' if data else 'generated'} recordings: {clf.score(test, test.y):.3f}")

    overall = clf.importances()
    for found in (overall, clf.importances(target="walking"), clf.importances("permutation", X=test)):
        print(f"\n{found}")
    overall.plot_matrix().figure.savefig("activity_matrix.png")

    # The leading pair, or the leading variable of a model that needs no pairs.
    term = max(overall.scores, key=len)
    parts = ki.explainers.Contributions(clf).explain(test)
    parts.plot_strongest(term)[0].figure.savefig("activity_strongest.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
