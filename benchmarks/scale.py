"""The default classifier on very many variables and on very many windows, each in a process of its own.

python -m benchmarks.scale [--variables 20 200] [--windows 100000 1000000]
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import keras_incnn as ki
from keras_incnn.data import make_planted_pair

TESTED = 2000
PIECE = 20_000


def measure(X: np.ndarray, y: np.ndarray, pair: tuple[int, int]) -> str:
    """One row of the table. The last `TESTED` samples are held out."""
    started = time.perf_counter()
    classifier = ki.InCNNClassifier(random_state=0).fit(X[:-TESTED], y[:-TESTED])
    fitted = time.perf_counter()
    correct = classifier.predict(X) == y
    predicted = time.perf_counter()
    top, share = next(iter(classifier.importances().scores.items()))
    found = top == tuple(f"x{variable + 1}" for variable in pair)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"| {len(X) - TESTED:,} × {X.shape[1]} × {X.shape[2]} | {fitted - started:.0f} "
        f"| {predicted - fitted:.1f} | {memory:.2f} | {correct[-TESTED:].mean():.3f} "
        f"| {'yes' if found else 'no'}, {share:.2f} |"
    )


def many_variables(variables: int) -> str:
    pair = (variables // 5, variables - 3)
    X, y = make_planted_pair(2000 + TESTED, 20, variables, pair=pair, single=None, random_state=1)
    return measure(X, y, pair)


def many_windows(windows: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path, labels = Path(folder) / "X", []
        with path.open("wb") as file:
            for seed, start in enumerate(range(0, windows + TESTED, PIECE)):
                X, y = make_planted_pair(min(PIECE, windows + TESTED - start), 10, 6, random_state=seed)
                X.tofile(file)
                labels.append(y)
        return measure(np.memmap(path, "float32", "r").reshape(-1, 10, 6), np.concatenate(labels), (1, 4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, nargs="*", default=[20, 200])
    parser.add_argument("--windows", type=int, nargs="*", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    print("| Samples × time × variables | Fit s | Predict s | Peak GB | Accuracy | Pair on top, share |")
    print("|---" * 6 + "|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for run, sizes in [(many_variables, arguments.variables), (many_windows, arguments.windows)]:
            for size in sizes:
                print(pool.submit(run, size).result(), flush=True)


if __name__ == "__main__":
    main()
