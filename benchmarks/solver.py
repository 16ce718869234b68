"""Whether the default fit's explanations hold on drifting logs, and what it costs on many windows.

python -m benchmarks.solver DATA_FOLDER [drift numbers intervals seeds windows cluster] [--runs 100]
"""

import argparse
import time
from itertools import combinations
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.stats import norm

import keras_incnn as ki
from benchmarks import datasets
from benchmarks.drifting import DRIFTS, drifting_log
from benchmarks.planted_tasks import level, smooth_noise
from keras_incnn.training.solver import solved
from keras_incnn.training.task import training_data

FIRST_SEED = 3000  # Settings were chosen on seeds below this.


def drift(arguments: argparse.Namespace, numeric: bool = False) -> None:
    """One sensor moves with the target, or none does, and nine drift."""
    kind, rows = ki.InCNNRegressor if numeric else ki.InCNNClassifier, []
    for run in range(arguments.runs):
        for shift in (0.9, 0.0):
            drifts, seed = DRIFTS[run % len(DRIFTS)], FIRST_SEED + run
            fitted = kind(random_state=run).fit(*drifting_log(drifts, [seed, 0], (shift,), numeric))
            found, new = fitted.importances(), drifting_log(drifts, [seed, 1], (shift,), numeric)
            rows.append({"cause": bool(shift), "drift": drifts, "score": fitted.score(new.X, new.y)})
            rows[-1]["supported is right"] = found.supported == [("x1",)] * bool(shift)
            rows[-1]["irrelevant share"] = 1 - found.scores["x1",] if shift else np.nan
    table = pd.DataFrame(rows)
    for by in (["cause", "drift"], "cause"):
        print(table.groupby(by).mean(numeric_only=True).round(3), flush=True)


def numbers(arguments: argparse.Namespace) -> None:
    """`drift` with a numeric target; then a sum, a product and pure noise in independent samples."""
    drift(arguments, numeric=True)
    causes = {
        "sum": (lambda X: level(X[..., 0]) + level(X[..., 1]), {("x1",), ("x2",)}),
        "product": (lambda X: level(X[..., 0] * X[..., 1]), {("x1", "x2")}),
        "noise": (lambda X: 0, set()),
    }
    for name, (cause, truth) in causes.items():
        found = []
        for run in range(arguments.runs // 2):
            rng = np.random.default_rng(FIRST_SEED + run)
            X = smooth_noise(rng, (1000, 12, 6))
            fitted = ki.InCNNRegressor(random_state=run).fit(X, cause(X) + rng.standard_normal(len(X)))
            found.append(set(fitted.importances().supported))
        false_pair = np.mean([any(len(term) == 2 for term in terms - truth) for terms in found])
        right = np.mean([terms == truth for terms in found])
        print(
            f"{name}: supported is right in {right:.2f} of the runs, and has a false pair in {false_pair:.2f}"
        )


def intervals(arguments: argparse.Namespace) -> None:
    """Two causes of unequal size. Each log's interval is set against the shares of all other logs."""
    held, ratios = [], []
    for drifts in DRIFTS:
        seeds = FIRST_SEED + np.arange(arguments.runs // len(DRIFTS))
        logs = (drifting_log(drifts, [seed, 2], (0.9, 0.6)) for seed in seeds)
        found = [ki.InCNNClassifier(random_state=0).fit(*log).importances() for log in logs]
        for term in ("x1",), ("x2",):
            shares = np.array([each.scores[term] for each in found])
            for index, each in enumerate(found):
                if term in each.supported:
                    low, high = each.intervals[term]
                    held.append(np.mean((low <= (others := np.delete(shares, index))) & (others <= high)))
                    ratios.append((high - low) / (2 * norm.ppf(0.975) * shares.std(ddof=1)))
    print(f"Other logs' shares in the interval: {np.mean(held):.2f}. Width over need: {np.mean(ratios):.2f}")


def seeds(arguments: argparse.Namespace) -> None:
    for name, load in {"AReM": datasets.arem_by_recording, "SKAB": datasets.skab}.items():
        train = load(arguments.data)[0]
        codes = np.unique(train.y, return_inverse=True)[1]
        by_state = [
            ki.InCNNClassifier(random_state=seed).fit(*train).importances().scores for seed in range(2)
        ]
        by_filters = []
        for seed in range(4):
            config = {"input_shape": train.X.shape[1:], "num_classes": codes.max() + 1, "seed": seed}
            task = training_data(train.X, codes, train.groups, None)
            pairs = np.array(list(combinations(range(train.X.shape[2]), 2)))
            fit = solved(config, task, pairs, False, None)
            by_filters.append(dict(zip(fit.network.terms, fit.explanations["share"][0], strict=True)))
        moves = [np.ptp(pd.DataFrame(map(dict, s)).fillna(0), axis=0).max() for s in (by_state, by_filters)]
        print(
            f"{name}: a share moves by {moves[0]:.3f} with `random_state`, {moves[1]:.3f} with other filters"
        )


def windows(_: argparse.Namespace) -> None:
    """20,000 windows of 20 × 6, beside MiniRocket's transform with an SGD head. CPU seconds."""
    from aeon.transformations.collection.convolution_based import MiniRocket
    from sklearn.linear_model import SGDClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, y = ki.data.make_planted_pair(24_000, 20, 6, random_state=FIRST_SEED)
    rocket = make_pipeline(MiniRocket(random_state=0), StandardScaler(), SGDClassifier(early_stopping=True))
    for name, model, samples in ("InCNN", ki.InCNNClassifier(), X), ("MiniRocket", rocket, X.mT.copy()):
        model.fit(samples[:200], y[:200]).predict(samples[:5])
        started = time.process_time()
        model.fit(samples[:20_000], y[:20_000])
        fitted = time.process_time()
        accuracy = model.score(samples[20_000:], y[20_000:])
        predicting = time.process_time() - fitted
        print(f"{name}: fit {fitted - started:.1f}, predict {predicting:.2f}, accuracy {accuracy:.3f}")


def cluster(_: argparse.Namespace) -> None:
    """A fit on a local Dask cluster of two workers, against the one in this process."""
    from dask.distributed import Client

    X, y = ki.data.make_planted_pair(40_000, 20, 6, random_state=FIRST_SEED)
    alone = ki.InCNNClassifier(random_state=0).fit(X, y)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        with joblib.parallel_config("dask"):
            shared = ki.InCNNClassifier(random_state=0, n_jobs=-1).fit(X, y)
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    difference = np.abs(alone.predict_proba(X[:2000]) - shared.predict_proba(X[:2000])).max()
    print(f"Tasks by worker: {list(tasks.values())}. Largest difference in a probability: {difference:.1g}")


def main() -> None:
    parts = {part.__name__: part for part in (drift, numbers, intervals, seeds, windows, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
