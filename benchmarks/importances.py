"""Do the importances name known causes, and what does `Contributions` cost?

python -m benchmarks.importances --data FOLDER [sums] [mixed] [products] [plant] [speed] [--paper]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

import keras_incnn as ki
from benchmarks import datasets
from keras_incnn.data.terms import term_label

PAIRS = list(combinations(range(5), 2))
PAPER_NETWORK = {"filters": (3,), "kernel_sizes": (3,), "sharing": "distance", "pooling": None}
KNOWN_CAUSES = {4: {51}, 7: {45}, 11: {9, 51}, 14: {9, 21, 51}}
TRAINING_SAMPLES = 3290  # 70% of the paper's 4,700

Row = dict[str, Any]


def simulate(cause: Any, seed: int, network: dict[str, Any]) -> tuple[Any, float]:
    """The importances and test accuracy of a classifier fitted to the paper's simulation."""
    X, y = ki.data.make_paper_simulation(cause, random_state=seed)
    clf = ki.InCNNClassifier(random_state=seed, **network).fit(X[:TRAINING_SAMPLES], y[:TRAINING_SAMPLES])
    return clf.importances(), clf.score(X[TRAINING_SAMPLES:], y[TRAINING_SAMPLES:])


def sums(data: Path, network: dict[str, Any]) -> Iterator[Row]:
    for seed, (i, j) in enumerate(PAIRS):
        found, accuracy = simulate(lambda x, i=i, j=j: x[:, i] + x[:, j], seed, network)
        yield {
            "Cause": f"x{i + 1} + x{j + 1}",
            "Accuracy": accuracy,
            "Pairs in the model": len(found.pairs),
            "Their total share": float(sum(found.scores[pair] for pair in found.pairs)),
        }


def mixed(data: Path, network: dict[str, Any]) -> Iterator[Row]:
    for seed, (i, j) in enumerate(PAIRS):
        a, b = sorted(np.roll([k for k in range(5) if k not in (i, j)], seed)[:2])
        found, accuracy = simulate(
            lambda x, a=a, b=b, i=i, j=j: x[:, a] + x[:, b] + x[:, i] * x[:, j], seed, network
        )
        pairs = [term for term in found.scores if len(term) == 2]
        yield {
            "Cause": f"x{a + 1} + x{b + 1} + x{i + 1} × x{j + 1}",
            "Accuracy": accuracy,
            "Top pair": term_label(pairs[0]) if pairs else "none",
            "Its share": found.scores[pairs[0]] if pairs else 0.0,
            "Other pairs": float(sum(found.scores[pair] for pair in pairs[1:])),
        }


def products(data: Path, network: dict[str, Any]) -> Iterator[Row]:
    for seed, (i, j) in enumerate(PAIRS):
        found, accuracy = simulate((i, j), seed, network)
        (top, share), (_, second), *_ = found.scores.items()
        yield {
            "Cause": f"x{i + 1} × x{j + 1}",
            "Accuracy": accuracy,
            "Top term": term_label(top),
            "Its share": share,
            "Next share": second,
        }


def plant(data: Path, network: dict[str, Any]) -> Iterator[Row]:
    train, _ = datasets.tennessee_eastman(data)
    clf = ki.InCNNClassifier(random_state=0, **network).fit(*train)
    for fault, causes in KNOWN_CAUSES.items():
        (top, share), *others = clf.importances(target=f"fault {fault}").scores.items()
        yield {
            "Fault": fault,
            "Known causes": ", ".join(f"x{column}" for column in sorted(causes)),
            "Top term": term_label(top),
            "Its share": share,
            "Next two": ", ".join(f"{term_label(term)} ({share:.2f})" for term, share in others[:2]),
        }


def speed(data: Path, network: dict[str, Any]) -> Iterator[Row]:
    train, test = datasets.arem_by_recording(data)
    X = test.X[:1000]
    for name, pairs in [("Chosen by the fit", None), ("All", list(combinations(range(6), 2)))]:
        clf = ki.InCNNClassifier(random_state=0, pairs=pairs, **network).fit(*train)
        explainer = ki.explainers.Contributions(clf)
        parts = explainer.explain(X)
        predicting, explaining = milliseconds(clf.predict, X), milliseconds(explainer.explain, X)
        yield {
            "Pairs": f"{name} ({len(parts.terms) - 6})",
            "Predict, ms": round(predicting),
            "Contributions, ms": round(explaining),
            "Ratio": explaining / predicting,
            "Largest error": f"{np.abs(parts.baseline + parts.by_term.sum(axis=1) - parts.logit).max():.0e}",
        }


def milliseconds(function: Callable[[np.ndarray], Any], X: np.ndarray) -> float:
    """The median of seven warm calls."""
    times = []
    for _ in range(8):
        start = time.perf_counter()
        function(X)
        times.append(1000 * (time.perf_counter() - start))
    return float(np.median(times[1:]))


def main() -> None:
    tables = {table.__name__: table for table in (sums, mixed, products, plant, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; all by default")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--paper", action="store_true", help="the network of the paper's simulation")
    arguments = parser.parse_args()
    for name in arguments.tables or tables:
        print(f"\n### {name}\n")
        for number, row in enumerate(tables[name](arguments.data, PAPER_NETWORK if arguments.paper else {})):
            if not number:
                print("|", " | ".join(row), "|\n|" + " --- |" * len(row))
            cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row.values())
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
