"""How often `find_interactions` and its peers find a planted pair, and how often a false one.

python -m benchmarks.planted                                   # ours, 20 seeds a task
python -m benchmarks.planted --methods paper ebm shap --seeds 3
python -m benchmarks.planted --methods --scale --data FOLDER   # larger inputs and real data
"""

import argparse
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import keras_incnn as ki
from benchmarks import datasets
from benchmarks.planted_peers import PEERS
from benchmarks.planted_tasks import TASKS, Draw
from keras_incnn.data.terms import term_label


def _find(draw: Draw) -> tuple[dict[str, float], ki.results.Interactions]:
    start = time.perf_counter()
    result = ki.find_interactions(draw.X, draw.y, draw.groups, max_order=len(draw.truth or (0, 1)))
    seconds = time.perf_counter() - start
    declared = {tuple(map(result.variable_names.index, term)) for term in result.significant}
    return {
        "found": draw.truth in declared,
        "false": bool(declared - {draw.truth}),
        "seconds": seconds,
    }, result


def _run(method: str, task: str, seed: int) -> dict[str, object]:
    # Every task gets series of its own, so that no two runs share their luck.
    draw = TASKS[task]([seed, list(TASKS).index(task)])
    run = {"task": task, "order": len(draw.truth or ())}
    if method == "ours":
        return run | _find(draw)[0]
    start = time.perf_counter()
    shares = PEERS[method](draw.X, draw.y, seed)
    top = max(shares, key=shares.__getitem__, default=())
    return run | {
        "found": top == draw.truth,
        "share": shares.get(top, 0),
        "seconds": time.perf_counter() - start,
    }


def _count(hits: pd.Series) -> str:
    return f"{hits.sum()}/{len(hits)}"


def _print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print()


def _report_ours(runs: pd.DataFrame) -> None:
    rows = [
        [
            name,
            _count(part.found[part.order > 0]) if part.order.any() else "",
            _count(part.false),
            f"{part.seconds.median():.1f}",
        ]
        for name, part in [*runs.groupby("task", sort=False), ("**All**", runs)]
    ]
    _print_table(["Task", "True term declared", "Runs with a false term", "Median seconds"], rows)


def _report_peer(method: str, runs: pd.DataFrame) -> None:
    rows = [
        [name, _count(part.found) if part.order.max() == 2 else "", f"{part.share.median():.2f}"]
        for name, part in runs.groupby("task", sort=False)
    ]
    _print_table([f"Task ({method})", "True pair on top", "Median share of the top pair"], rows)
    pairs, bar = runs[runs.order == 2], runs.share[runs.order == 0].quantile(0.95)
    print(
        f"{method}: true pair on top in {_count(pairs.found)}, and above the share that 5% of the runs without "
        f"an interaction pass ({bar:.2f}) in {_count(pairs.found & (pairs.share > bar))}. "
        f"Median {runs.seconds.median():.1f} s.\n"
    )


def _report_scale() -> None:
    rows = []
    for task, samples, variables in [
        ("product beside stronger main effects", 20_000, 6),
        ("non-linear sum, correlated, 4 classes", 20_000, 6),
        ("lagged product", 2000, 52),
        ("triple product", 2000, 52),
        ("lagged product", 2000, 200),
    ]:
        draw = TASKS[task](0, samples, variables)
        run = _find(draw)[0]
        rows.append(
            [task, draw.X.shape, run["found"] if draw.truth else "", run["false"], f"{run['seconds']:.1f}"]
        )
    _print_table(["Task", "Shape", "True term declared", "A false term", "Seconds"], rows)


def _report_real(data: Path) -> None:
    arem = datasets.arem(data, range(1, 16))
    recordings = np.unique(arem.groups, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(0).permutation(arem.y[recordings[1]])[recordings[2]]
    rows = []
    for name, part in {
        "AReM, all recordings": arem,
        "AReM, labels shuffled among recordings": arem._replace(y=shuffled),
        "Tennessee Eastman, training runs": datasets.tennessee_eastman(data)[0],
    }.items():
        run, result = _find(Draw(*part, None))
        terms = ", ".join(f"{term_label(term)} ({result.effects[term]:.1%})" for term in result.significant)
        rows.append([name, result.units, result.note or terms or "none", f"{run['seconds']:.1f}"])
    _print_table(["Data", "Units", "Declared (effect)", "Seconds"], rows)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--methods", nargs="*", choices=["ours", *PEERS], default=["ours"])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS), metavar="TASK")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=-1, help="runs at a time")
    parser.add_argument("--scale", action="store_true", help="also run larger inputs")
    parser.add_argument("--data", type=Path, help="also run the real data in this folder")
    arguments = parser.parse_args(argv)
    for method in arguments.methods:
        jobs = (
            delayed(_run)(method, task, seed) for task in arguments.tasks for seed in range(arguments.seeds)
        )
        runs = pd.DataFrame(Parallel(arguments.jobs)(jobs))
        _report_ours(runs) if method == "ours" else _report_peer(method, runs)
    if arguments.scale:
        _report_scale()
    if arguments.data:
        _report_real(arguments.data)


if __name__ == "__main__":
    main()
