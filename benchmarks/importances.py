"""Do the importances name known causes, and what does `Contributions` cost?

python -m benchmarks.importances DATA_FOLDER [sums mixed products order plant speed] [--cases N] [--paper]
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

Row = dict[str, Any]
Options = argparse.Namespace


def simulate(cause: Any, seed: int, options: Options) -> tuple[Any, float]:
    """The importances and test accuracy of a classifier fitted to the paper's simulation."""
    size = options.samples
    X, y = ki.data.make_paper_simulation(cause, size + 500, random_state=seed)
    network = PAPER_NETWORK if options.paper else {}
    clf = ki.InCNNClassifier(random_state=seed, **network).fit(X[:size], y[:size])
    return clf.importances(), clf.score(X[size:], y[size:])


def sums(options: Options) -> Iterator[Row]:
    for seed, (i, j) in enumerate(PAIRS[: options.cases]):
        found, accuracy = simulate(lambda x, i=i, j=j: x[:, i] + x[:, j], seed, options)
        yield {
            "Cause": f"x{i + 1} + x{j + 1}",
            "Accuracy": accuracy,
            "Pairs in the model": len(found.pairs),
            "Their total share": float(sum(found.scores[pair] for pair in found.pairs)),
        }


def mixed(options: Options) -> Iterator[Row]:
    for seed, (i, j) in enumerate(PAIRS[: options.cases]):
        a, b = sorted(np.roll([k for k in range(5) if k not in (i, j)], seed)[:2])
        found, accuracy = simulate(
            lambda x, a=a, b=b, i=i, j=j: x[:, a] + x[:, b] + x[:, i] * x[:, j], seed, options
        )
        pairs = [term for term in found.scores if len(term) == 2]
        yield {
            "Cause": f"x{a + 1} + x{b + 1} + x{i + 1} × x{j + 1}",
            "Accuracy": accuracy,
            "Top pair": term_label(pairs[0]) if pairs else "none",
            "Its share": found.scores[pairs[0]] if pairs else 0.0,
            "Next pair's": found.scores[pairs[1]] if pairs[1:] else 0.0,
        }


def products(options: Options) -> Iterator[Row]:
    for seed, (i, j) in enumerate(PAIRS[: options.cases]):
        found, accuracy = simulate((i, j), seed, options)
        (top, share), (_, second), *_ = found.scores.items()
        yield {
            "Cause": f"x{i + 1} × x{j + 1}",
            "Accuracy": accuracy,
            "Top term": term_label(top),
            "Its share": share,
            "Next share": second,
        }


def order(options: Options) -> Iterator[Row]:
    """How far AReM's shares move with the variables' order and units."""
    X, y, groups = datasets.arem_by_recording(options.data)[0].take(np.s_[::3])
    names = np.array(datasets.AREM_VARIABLES)

    def shares(columns: Any, units: Any) -> dict[frozenset[str], float]:
        clf = ki.InCNNClassifier().fit((X * units)[..., columns], y, groups, names[columns])
        return {frozenset(term): share for term, share in clf.importances().scores.items()}

    first = shares(np.arange(6), 1)
    for seed in range(1, 1 + min(options.cases, 3)):
        random = np.random.default_rng(seed)
        other = shares(random.permutation(6), 10 ** random.uniform(-4, 6, 6))
        moves = [abs(first.get(term, 0) - other.get(term, 0)) for term in first | other]
        yield {"Largest move": max(moves), "Share moved in all": sum(moves) / 2}


def plant(options: Options) -> Iterator[Row]:
    clf = ki.zoo.load("incnn-tennessee-eastman")
    for fault, causes in KNOWN_CAUSES.items():
        top, *others = list(clf.importances(target=f"fault {fault}").scores.items())[:3]
        yield {
            "Fault": fault,
            "Known causes": ", ".join(clf.variable_names_[column - 1] for column in sorted(causes)),
            "Top term": f"{term_label(top[0])} {top[1]:.2f}",
            "Next two": ", ".join(f"{term_label(term)} {share:.2f}" for term, share in others),
        }


def speed(options: Options) -> Iterator[Row]:
    clf, X = ki.zoo.load("incnn-arem"), datasets.arem_by_recording(options.data)[1].X[:1000]
    explain = ki.explainers.Contributions(clf).explain
    parts, _ = explain(X), clf.predict(X)
    # Taking turns evens out a machine whose speed drifts.
    times = np.array([[seconds(clf.predict, X), seconds(explain, X)] for _ in range(9)])
    low, middle, high = np.quantile(times[:, 1] / times[:, 0], [0, 0.5, 1])
    yield {
        "Pairs in the model": len(parts.terms) - X.shape[2],
        "Predict, s": np.median(times[:, 0]),
        "Contributions, s": np.median(times[:, 1]),
        "Ratio": f"{middle:.1f} ({low:.1f}–{high:.1f})",
        "Largest error": f"{np.abs(parts.baseline + parts.by_term.sum(axis=1) - parts.logit).max():.0e}",
    }


def seconds(function: Callable[[np.ndarray], Any], X: np.ndarray) -> float:
    start = time.process_time()
    function(X)
    return time.process_time() - start


def main() -> None:
    tables = {table.__name__: table for table in (sums, mixed, products, order, plant, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; all by default")
    parser.add_argument("--cases", type=int, default=10, help="how many of the ten pairs to plant")
    parser.add_argument("--samples", type=int, default=3290, help="to train on; the paper's by default")
    parser.add_argument("--paper", action="store_true", help="fit the network of the paper's simulation")
    options = parser.parse_args()
    for name in options.tables or tables:
        print(f"\n### {name}\n")
        for number, row in enumerate(tables[name](options)):
            if not number:
                print("|", " | ".join(row), "|\n|" + " --- |" * len(row))
            cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row.values())
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
