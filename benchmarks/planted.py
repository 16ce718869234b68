"""How often `find_interactions` and its peers find a planted pair, and how often a false one.

python -m benchmarks.planted --record runs.jsonl                    # ours, 20 seeds a task
python -m benchmarks.planted --record runs.jsonl --methods paper ebm shap --seeds 2
python -m benchmarks.planted DATA_FOLDER --methods --scale          # real data and larger inputs
"""

import argparse
import json
import time
import zlib
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import keras_incnn as ki
from benchmarks import datasets
from benchmarks.planted_peers import PEERS
from benchmarks.planted_tasks import TASKS, Draw
from keras_incnn.data.terms import term_label

Run = dict[str, Any]
_SHUFFLES = 5
_LARGER = [
    ("product beside stronger main effects", 200, 6),
    ("product beside stronger main effects", 2000, 6),
    ("product beside stronger main effects", 20_000, 6),
    ("non-linear sum, correlated, 4 classes", 20_000, 6),
    ("lagged product", 2000, 52),
    ("triple product", 2000, 52),
    ("product beside stronger main effects", 2000, 200),
]


def _find(draw: Draw, seed: int = 0) -> tuple[Run, ki.results.Interactions]:
    start = time.process_time()
    order = len(draw.truth or (0, 1))
    result = ki.find_interactions(draw.X, draw.y, draw.groups, max_order=order, random_state=seed)
    seconds = time.process_time() - start
    declared = {tuple(map(result.variable_names.index, term)) for term in result.significant}
    outcome = {"found": draw.truth in declared, "false": bool(declared - {draw.truth})}
    return outcome | {"declined": bool(result.note), "seconds": seconds}, result


def _draw(task: str, seed: int, *shape: int) -> Draw:
    # Every task gets series of its own, so that no two runs share their luck.
    return TASKS[task]([seed, zlib.crc32(task.encode())], *shape)


def _run(method: str, task: str, seed: int) -> Run:
    draw = _draw(task, seed)
    run = {"method": method, "task": task, "seed": seed, "order": len(draw.truth or ())}
    if method == "ours":
        return run | _find(draw)[0]
    if run["order"] == 3:
        return run
    start = time.process_time()
    shares = PEERS[method](draw.X, draw.y, seed)
    top = max(shares, key=shares.__getitem__, default=())
    seconds = time.process_time() - start
    return run | {"found": top == draw.truth, "share": float(shares.get(top, 0)), "seconds": seconds}


def _run_all(wanted: Iterable[tuple[str, str, int]], record: Path | None, jobs: int) -> pd.DataFrame:
    """The runs in `record`, and those of `wanted` that it lacks, which are added to it as they end."""
    runs = (
        [json.loads(line) for line in record.read_text().splitlines()] if record and record.exists() else []
    )
    done = {(run["method"], run["task"], run["seed"]) for run in runs}
    missing = (delayed(_run)(*key) for key in wanted if key not in done)
    for run in Parallel(jobs, return_as="generator", batch_size=1)(missing):
        runs.append(run)
        if record:
            with record.open("a") as file:
                print(json.dumps(run), file=file)
    return pd.DataFrame(runs)


def _count(hits: pd.Series) -> str:
    return f"{hits.sum():.0f}/{len(hits)}" if len(hits) else ""


def _print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print()


def _ours(runs: pd.DataFrame) -> list[str]:
    found = "too few units" if len(runs) and runs.declined.all() else _count(runs.found[runs.order > 0])
    return [found, _count(runs["false"]), f"{runs.seconds.median():.1f} ({runs.seconds.max():.1f})"]


def _peer(runs: pd.DataFrame) -> str:
    return f"{_count(runs.found[runs.order > 0])} ({runs.share.median():.2f})".strip() if len(runs) else ""


def _report(runs: pd.DataFrame) -> None:
    runs = runs.dropna(subset="seconds")
    peers = [method for method in PEERS if method in set(runs.method)]
    rows = []
    for task in [task for task in TASKS if task in set(runs.task)]:
        part = runs[runs.task == task]
        ours = _ours(part[part.method == "ours"]) if "ours" in set(part.method) else [""] * 3
        rows.append([task, *ours, *(_peer(part[part.method == method]) for method in peers)])
    if "ours" in set(runs.method):
        rows.append(["**All**", *_ours(runs[runs.method == "ours"]), *[""] * len(peers)])
    _print_table(["Task", "True term declared", "Any false term", "CPU seconds: median (most)", *peers], rows)
    rows = []
    for method in peers:
        own = runs[runs.method == method]
        pairs, bar = own[own.order == 2], own.share[own.order == 0].quantile(0.95)
        passed = pairs.found.astype(bool) & (pairs.share > bar)
        rows.append(
            [method, _count(pairs.found), f"{bar:.2f}", _count(passed), f"{own.seconds.median():.1f}"]
        )
    if rows:
        _print_table(
            ["Peer", "True pair on top", "Bar", "On top and above the bar", "Median CPU seconds"], rows
        )


def _report_scale() -> None:
    rows = []
    for task, *shape in _LARGER:
        draw = _draw(task, 0, *shape)
        run = _find(draw)[0]
        found = run["found"] if draw.truth else ""
        rows.append([task, " × ".join(map(str, draw.X.shape)), found, run["false"], f"{run['seconds']:.1f}"])
    _print_table(["Task", "Shape", "True term declared", "A false term", "CPU seconds"], rows)


def _real_row(name: str, part: datasets.Part, seed: int) -> list[object]:
    run, result = _find(Draw(*part, None), seed)
    terms = ", ".join(f"{term_label(term)} ({result.effects[term]:.1%})" for term in result.significant)
    best = [f"None; best: {term_label(term)}, p = {p:.2g}" for term, p in result.p_values.items()]
    return [name, result.units, terms or (best or ["Not tested"])[0], f"{run['seconds']:.1f}"]


def _report_real(data: Path, jobs: int) -> None:
    """Real series: as labelled, with labels that mean nothing, and with a pair planted in them."""
    arem = datasets.arem(data, range(1, 16))
    # Copies of a recording must get one label.
    units = ki.data.independent_units(arem.X, arem.groups)
    first = np.unique(units, return_index=True)[1]
    within = arem.X - arem.X.mean(axis=1, keepdims=True)
    together = (within[:, :, 0] * within[:, :, 2]).sum(axis=1) > 0
    plant, later = datasets.tennessee_eastman(data)
    cases = [("Tennessee Eastman, training runs", plant, 0), ("Tennessee Eastman, test runs", later, 0)]
    quarters = plant._replace(groups=np.arange(len(plant.y)) * 4 * 22 // len(plant.y))
    cases += [("Tennessee Eastman, training runs, their quarters given as groups", quarters, 0)]
    for name, folders in {"valves": ("valve1", "valve2"), "all": ("valve1", "valve2", "other")}.items():
        train, test = datasets.skab(data, folders)
        both = datasets.Part(*map(np.concatenate, zip(train, test.take(np.s_[::15]), strict=True)))
        cases += [(f"SKAB, {name}, `random_state={seed}`", both, seed) for seed in range(2)]
    cases += [("C-MAPSS FD001, remaining life", datasets.turbofans(data, step=10)[0], 0)]
    cases += [(f"AReM, `random_state={seed}`", arem, seed) for seed in range(3)]
    cases += [("AReM, label: x1 and x3 move together", arem._replace(y=together), 0)]
    for seed in range(_SHUFFLES):
        shuffled = np.random.default_rng(seed).permutation(arem.y[first])[units]
        cases.append(("AReM, labels shuffled among recordings", arem._replace(y=shuffled), 0))
    rows = Parallel(jobs)(delayed(_real_row)(*case) for case in cases)
    _print_table(["Data", "Units", "Declared (effect)", "CPU seconds"], rows)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, help="also run the real data in this folder")
    parser.add_argument("--methods", nargs="*", choices=["ours", *PEERS], default=["ours"])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS), metavar="TASK")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=-1, help="runs at a time")
    parser.add_argument("--record", type=Path, help="keep runs in this file, and skip those that it holds")
    parser.add_argument("--scale", action="store_true", help="also run larger inputs")
    arguments = parser.parse_args(argv)
    if arguments.methods:
        grid = product(range(arguments.seeds), arguments.tasks, arguments.methods)
        _report(_run_all([(m, task, seed) for seed, task, m in grid], arguments.record, arguments.jobs))
    if arguments.scale:
        _report_scale()
    if arguments.data:
        _report_real(arguments.data, arguments.jobs)


if __name__ == "__main__":
    main()
