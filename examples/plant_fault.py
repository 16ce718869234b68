"""Find which sensors give away a fault in a chemical plant, and when.

The data is the Tennessee Eastman process (Downs and Vogel 1993), as simulated by Russell, Chiang and
Braatz (2000) and published by the Braatz group at MIT: `d00.dat` to `d21.dat` and `d00_te.dat` to
`d21_te.dat`, in FOLDER/tennessee_eastman. Without `--data`, a small generated plant stands in.
"""

import argparse
from pathlib import Path

import numpy as np

import keras_incnn as ki

NAMES = [f"XMEAS({i})" for i in range(1, 42)] + [f"XMV({i})" for i in range(1, 12)]


def read_runs(folder: Path, test: bool) -> ki.data.Windows:
    runs = [np.loadtxt(folder / f"d{fault:02}{'_te' if test else ''}.dat") for fault in range(22)]
    # A test run's fault begins after row 160, and the normal training run is stored transposed.
    runs = [run[160:] for run in runs] if test else [runs[0].T, *runs[1:]]
    labels = ["normal", *(f"fault {fault}" for fault in range(1, 22))]
    return ki.data.sliding_windows(runs, labels, window=20, step=5, variable_names=NAMES)


def generate_runs(seed: int) -> ki.data.Windows:
    runs = np.random.default_rng(seed).normal(size=(3, 300, 4))
    runs[1, :, 3] += 2
    runs[2, :, 1] *= 3
    names = ["feed", "temperature", "pressure", "cooling water"]
    return ki.data.sliding_windows(runs, ["normal", "fault 4", "fault 11"], 20, 5, variable_names=names)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds tennessee_eastman/")
    parser.add_argument("--fault", default="fault 4")
    parser.add_argument("--plot", type=Path, help="write a picture of one window's contributions here")
    arguments = parser.parse_args(argv)
    if arguments.data:
        train, test = (read_runs(arguments.data / "tennessee_eastman", test) for test in (False, True))
    else:
        train, test = generate_runs(0), generate_runs(1)

    clf = ki.InCNNClassifier(random_state=0).fit(train)
    print(f"Accuracy on new runs: {clf.score(test, test.y):.3f}\n")
    print(clf.importances(target=arguments.fault), end="\n\n")

    alarms = ki.data.take(test, np.flatnonzero(test.y == arguments.fault)[:5])
    parts = ki.explainers.Contributions(clf).explain(alarms, target=arguments.fault)
    print(parts)
    if arguments.plot:
        parts.plot()[0].figure.savefig(arguments.plot)


if __name__ == "__main__":
    main()
