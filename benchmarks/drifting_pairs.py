"""How often `find_interactions` finds a pair that is planted in one drifting log, and how often a false one.

python -m benchmarks.drifting_pairs --tasks label
python -m benchmarks.drifting_pairs --tasks number --seeds 0 13
"""

import argparse
import time
import zlib
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

import keras_incnn as ki
from benchmarks.drifting import DRIFTS, RECORDINGS, STEP, WINDOW, drift, remembering

ROWS, SENSORS, PAIR = 20_000, 10, ("x1", "x2")
Task = Callable[[np.random.Generator, np.ndarray], np.ndarray]
"""Writes its causes into the first rows of the drifting `(sensors, rows)`, and returns each row's target."""


def stretches(rng: np.random.Generator) -> np.ndarray:
    return np.repeat(np.arange(ROWS // 100), rng.integers(100, 401, ROWS // 100))[:ROWS]


def recent(values: np.ndarray) -> np.ndarray:
    """Each row's mean over the window that ends there, in standard units."""
    means = np.convolve(values, np.ones(WINDOW))[:ROWS]
    return (means - means.mean()) / means.std()


def coupled(link: float, drifting: float = 0.0, shift: float = 0.0) -> Task:
    """Labels alternate in stretches. One raises two sensors by `shift` and correlates them by `link`."""

    def task(rng: np.random.Generator, log: np.ndarray) -> np.ndarray:
        y, a, b = stretches(rng) % 2, remembering(rng, ROWS), remembering(rng, ROWS)
        log[:2] = drifting * log[:2] + [a, link * y * a + np.sqrt(1 - link**2 * y) * b] + shift * y
        return y

    return task


def caused(cause: Callable[..., np.ndarray], labels: bool = False) -> Task:
    """The target is `cause` of two quick sensors and two that drift, plus noise that lasts about 50 rows."""

    def task(rng: np.random.Generator, log: np.ndarray) -> np.ndarray:
        log[:2] = remembering(rng, ROWS), remembering(rng, ROWS)
        y = cause(*log[:4]) + remembering(rng, ROWS, 0.98)
        return y > np.median(y) if labels else y

    return task


TASKS: dict[str, tuple[Task, bool]] = {
    "label couples two sensors": (coupled(0.5), True),
    "label couples two sensors that drift": (coupled(0.5, drifting=1), True),
    "label couples and shifts two sensors": (coupled(0.5, shift=0.4), True),
    "label follows a product": (caused(lambda a, b, c, _: recent(a * b) + recent(c), labels=True), True),
    "label has no cause": (coupled(0, drifting=1), False),
    "label shifts two sensors": (coupled(0, shift=0.4), False),
    "label follows a sum": (caused(lambda a, _, c, d: recent(a) + recent(c) + recent(d), labels=True), False),
    "number is a product": (caused(lambda a, b, *_: 0.5 * recent(a * b)), True),
    "number is a product and a sum": (
        caused(lambda a, b, c, _: 0.5 * recent(a * b) + recent(a) + recent(c)),
        True,
    ),
    "number is a curved sum": (
        caused(lambda a, b, c, d: recent(a**2) + recent(b) + np.sin(2 * c) + d),
        False,
    ),
    "number is noise": (caused(lambda a, *_: 0 * a), False),
}


def run(task: str, kind: str, seed: int) -> dict[str, object]:
    rng = np.random.default_rng([seed, zlib.crc32(f"{task} {kind}".encode())])
    log = np.array([drift(kind, rng, ROWS) for _ in range(SENSORS)])
    make, has_pair = TASKS[task]
    y = make(rng, log)
    recordings = RECORDINGS if kind == "an offset a recording" else 1
    windows = ki.data.sliding_windows(np.split(log.T, recordings), np.split(y, recordings), WINDOW, STEP)
    start = time.process_time()
    result = ki.find_interactions(windows)
    return {
        "task": task,
        "found": PAIR in result.significant if has_pair else np.nan,
        "false": bool(set(result.significant) - ({PAIR} if has_pair else set())),
        "declined": bool(result.note),
        "units": result.units,
        "seconds": time.process_time() - start,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=[""], help="run the tasks whose names start like these")
    parser.add_argument("--seeds", nargs=2, type=int, default=(0, 7), metavar=("FIRST", "END"))
    arguments = parser.parse_args()
    print("| Task | Runs | Pair found | A false pair | Not tested | Median units | Median CPU seconds |")
    print("| --- " * 7 + "|")
    for task in (task for task in TASKS if task.startswith(tuple(arguments.tasks))):
        runs = pd.DataFrame(run(task, *case) for case in product(DRIFTS, range(*arguments.seeds)))
        found = f"{runs.found.sum()}" if TASKS[task][1] else ""
        counts = f"{len(runs)} | {found} | {runs['false'].sum()} | {runs.declined.sum()}"
        print(f"| {task} | {counts} | {runs.units.median():.0f} | {runs.seconds.median():.1f} |", flush=True)


if __name__ == "__main__":
    main()
