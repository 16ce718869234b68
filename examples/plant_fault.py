"""Find which sensors give away a fault in a chemical plant, and when.

    python examples/plant_fault.py [DATA_FOLDER]

DATA_FOLDER holds `tennessee_eastman/d00.dat` to `d21.dat` and `d00_te.dat` to `d21_te.dat`: the Tennessee
Eastman process (Downs and Vogel 1993), as simulated by Russell, Chiang and Braatz (2000) and published by the
Braatz group at MIT. Without it, a small generated plant stands in. The plots go into the current folder.
"""

import sys
from pathlib import Path

import numpy as np

import keras_incnn as ki

FAULT = "fault 4"  # A step in the temperature of the reactor's cooling water, which XMV(10) makes up for.
NAMES = [f"XMEAS({i})" for i in range(1, 42)] + [f"XMV({i})" for i in range(1, 12)]


def read(data: Path, test: bool) -> ki.data.Windows:
    suffix = "_te" if test else ""
    runs = [np.loadtxt(data / "tennessee_eastman" / f"d{fault:02}{suffix}.dat") for fault in range(22)]
    # A test run's fault begins after row 160, and the normal training run is stored transposed.
    runs = [run[160:] for run in runs] if test else [runs[0].T, *runs[1:]]
    labels = ["normal", *(f"fault {fault}" for fault in range(1, 22))]
    return ki.data.sliding_windows(runs, labels, window=20, step=5, variable_names=NAMES)


def generate(seed: int) -> ki.data.Windows:
    runs = np.random.default_rng(seed).normal(size=(3, 300, 4))
    runs[1, :, 3] += 2
    runs[2, :, 1] *= 3
    names = ["feed", "temperature", "pressure", "cooling water"]
    return ki.data.sliding_windows(list(runs), ["normal", FAULT, "fault 11"], 20, 5, variable_names=names)


def main(data: Path | None) -> None:
    train, test = (read(data, test=False), read(data, test=True)) if data else (generate(0), generate(1))
    clf = ki.InCNNClassifier(random_state=0).fit(train)
    print(f"Accuracy on new {'runs' if data else 'generated runs'}: {clf.score(test, test.y):.3f}\n")

    found = clf.importances(target=FAULT)
    print(found, end="\n\n")
    found.plot().figure.savefig("fault_importances.png")

    alarms = ki.data.take(test, np.flatnonzero(test.y == FAULT)[:5])
    parts = ki.explainers.Contributions(clf).explain(alarms, target=FAULT)
    print(parts)
    parts.plot(sample=0)[0].figure.savefig("fault_contributions.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
