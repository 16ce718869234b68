"""Whether effects name what was planted, and what they say on real data.

python -m benchmarks.effects planted [--seeds 20] [--only TEXT ...]
python -m benchmarks.effects peers [--seeds 2]
python -m benchmarks.effects real DATA [--only TEXT ...]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import datasets
from benchmarks.effects_tasks import LAG, MOTIF, TASKS, Draw, Task
from keras_incnn.data import traits

Named = tuple[tuple[int, ...], str, str]
"""A term, a trait and a direction."""


def fit_timed(estimator: Any, *arguments: Any) -> tuple[float, float]:
    """The CPU seconds of the whole fit, and of the effects within it."""
    from keras_incnn.explainers import fitting

    inner, spent = fitting.fit_effects, []

    def timed(*given: Any) -> Any:
        started = time.process_time()
        tables = inner(*given)
        spent.append(time.process_time() - started)
        return tables

    with patch.object(fitting, "fit_effects", timed):
        started = time.process_time()
        estimator.fit(*arguments)
    return time.process_time() - started, sum(spent)


def with_lag(trait: str, lag: int) -> str:
    return f"{trait} at {lag}" if lag else trait


def is_right(task: Task, named: list[Named]) -> bool:
    """Whether the first things named are the planted ones."""
    return set(named[: len(task.traits)]) == {(task.term, trait, task.direction) for trait in task.traits}


def points_wrong(effect: Any, task: Task, term: tuple[int, ...]) -> bool:
    """Whether a sentence reverses a planted trait, or the order of its own two classes' usual values."""
    for curve in effect.told:
        if term == task.term and curve.trait in task.traits and curve.key != "absolute gap":
            expected = task.direction
        elif curve.trait != "levels" and curve.direction in ("higher", "lower"):
            expected = "higher" if curve.usual[0, 0] >= curve.usual[1, 0] else "lower"
        else:
            continue
        if curve.direction != expected:
            return True
    return False


def ours(task: Task, draw: Draw) -> dict[str, float]:
    import keras_incnn as ki

    clf = ki.InCNNClassifier(random_state=0)
    whole, effects = fit_timed(clf, draw.X, draw.y)
    how = {tuple(map(clf.variable_names_.index, term)): effect for term, effect in clf.effects().items()}
    # A gap's pair need not outrank its variables, whose terms it includes.
    how = dict(sorted(how.items(), key=lambda item: not item[1].with_own))
    named = [
        (term, with_lag(c.trait, c.lag), c.direction) for term, effect in how.items() for c in effect.told
    ]
    first = next(iter(how), None)
    if first is not None and how[first].shapes:
        named.insert(0, (first, "shape", "mixed"))
    row = {"named": is_right(task, named), "fit": whole, "effects": effects, "sentences": len(how)}
    row["wrong direction"] = sum(points_wrong(effect, task, term) for term, effect in how.items())
    if (effect := how.get(task.term)) is not None:
        row["fidelity"] = effect.fidelity
        if effect.shapes:
            stretches = np.lib.stride_tricks.sliding_window_view(effect.shapes[0].mean[0], len(MOTIF))
            row["resemblance"] = np.nanmax([np.corrcoef(part, MOTIF)[0, 1] for part in stretches])
    if len(task.traits) == 1 and task.direction != "mixed":
        found = how[task.term].thresholds if row["named"] else ()
        close = len(found) == len(draw.thresholds) and np.allclose(found, draw.thresholds, 0, draw.span / 10)
        row["threshold"] = close if row["named"] else np.nan
    return row | {"said": "" if row["named"] else str(named[:2])}


def planted(seeds: int, only: list[str]) -> None:
    rows = [
        ours(task, task(seed)) | {"task": name}
        for name, task in TASKS.items()
        if not only or any(text in name for text in only)
        for seed in range(seeds)
    ]
    table = pd.DataFrame(rows)
    print(table.query("said != ''").value_counts(["task", "said"], sort=False).to_string())
    table = table.drop(columns="said").set_index("task").astype(float)
    print(table.groupby("task", sort=False).mean().round(2).to_string())
    print(table.mean().round(3).to_string())
    print(
        f"Wrong direction: {table['wrong direction'].sum():.0f} of {table['sentences'].sum():.0f} sentences"
    )


def trait_table(X: np.ndarray) -> tuple[np.ndarray, list[tuple[tuple[int, ...], str]]]:
    """The traits that ours chooses from, with the right lag given away."""
    names = [((v,), name) for v in range(X.shape[2]) for name in traits.OF_A_VARIABLE]
    columns = list(traits.measure(X).reshape(len(X), -1).T)
    for pair in combinations(range(X.shape[2]), 2):
        signals = [traits.Signal.of(X, v) for v in pair]
        for key, lag in [("gap", 0), ("absolute gap", 0), ("correlation", 0), ("correlation", LAG)]:
            names.append((pair, with_lag(traits.TRAITS[key].name, lag)))
            columns.append(traits.TRAITS[key].measure(*signals, lag))
    return np.nan_to_num(np.transpose(columns)), names


def ebm(table: np.ndarray, y: np.ndarray) -> np.ndarray:
    from interpret.glassbox import ExplainableBoostingClassifier

    model = ExplainableBoostingClassifier(interactions=0, outer_bags=1, n_jobs=1, random_state=0)
    return model.fit(table, y).eval_terms(table[:300])


def forest_shap(table: np.ndarray, y: np.ndarray) -> np.ndarray:
    from shap import TreeExplainer
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(min_samples_leaf=5, random_state=0).fit(table, y)
    return TreeExplainer(model).shap_values(table[:300], check_additivity=False)[:, :, 1]


def direction_of(values: np.ndarray, parts: np.ndarray) -> str:
    """What a reader would see in a plot of `parts` against `values`."""
    low, _, middle, _, high = (fifth.mean() for fifth in np.array_split(parts[np.argsort(values)], 5))
    if min(abs(middle - low), abs(middle - high)) > abs(high - low):
        return "middle" if middle > low else "extremes"
    return "higher" if high > low else "lower"


def peers(seeds: int, only: list[str]) -> None:
    """A peer names its most important traits. None can name a shape."""
    rows = []
    for name, task in TASKS.items():
        if name == "shape" or (only and not any(text in name for text in only)):
            continue
        for seed in range(seeds):
            draw = task(seed)
            table, names = trait_table(draw.X)
            for peer in (ebm, forest_shap):
                started = time.process_time()
                parts = peer(table, draw.y)
                top = np.argsort(-np.abs(parts).mean(axis=0))[:2]
                named = [(*names[i], direction_of(table[: len(parts), i], parts[:, i])) for i in top]
                right, seconds = is_right(task, named), time.process_time() - started
                rows.append({"task": name, "peer": peer.__name__, "named": right, "seconds": seconds})
                print(name, peer.__name__, right, named, f"{seconds:.1f} s", flush=True)
    print(pd.DataFrame(rows).groupby("peer")[["named", "seconds"]].mean().round(3).to_string())


def real_data(data: Path) -> Iterator[tuple[str, Callable[[], Any], Any, list[Any]]]:
    """Each set's name, loader, variables, and the classes whose sentences are printed."""
    yield "SKAB valves", partial(datasets.skab, data, ("valve1", "valve2")), datasets.SKAB_VARIABLES, [None]
    yield "SKAB", partial(datasets.skab, data), datasets.SKAB_VARIABLES, [None]
    activities = ["cycling", "lying", "standing", "walking"]
    yield "AReM", partial(datasets.arem_by_recording, data), datasets.AREM_VARIABLES, [None, *activities]
    faults = [f"fault {number}" for number in (1, 4, 7, 11, 14)]
    yield "Tennessee Eastman", partial(datasets.tennessee_eastman, data), None, faults
    sensors = [f"setting {i + 1}" for i in range(3)] + [f"sensor {i + 1}" for i in range(21)]
    yield "C-MAPSS FD001", partial(datasets.turbofans, data), sensors, [None]
    yield "Solar power", partial(datasets.solar_power, data, 5), None, [None]
    yield "PhysioNet", partial(datasets.physionet, data), None, [None]
    for name in ("BasicMotions", "NATOPS", "RacketSports"):
        yield name, partial(datasets.archive, data, name), None, [None]


def real(data: Path, only: list[str]) -> None:
    import keras_incnn as ki

    for name, load, variables, targets in real_data(data):
        if only and not any(text in name for text in only):
            continue
        train, _ = load()
        numeric = name.startswith(("C-MAPSS", "Solar"))
        estimator = (ki.InCNNRegressor if numeric else ki.InCNNClassifier)(random_state=0)
        whole, effects = fit_timed(estimator, train.X, train.y, train.groups, variables)
        every = [None] if numeric else estimator.classes_
        fidelity = [effect.fidelity for target in every for effect in estimator.effects(target).values()]
        print(
            f"\n{name}: {len(estimator.effects())} terms, median fidelity "
            f"{np.median(fidelity or [np.nan]):.2f} over all classes; "
            f"effects {effects:.2f} s of a fit of {whole:.2f} s"
        )
        for target in targets:
            for effect in list(estimator.effects(target).values())[: 6 if target is None else 3]:
                print(f"  {effect.fidelity:.2f} {effect}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["planted", "peers", "real"])
    parser.add_argument("data", type=Path, nargs="?", help="the data folder, for `real`")
    parser.add_argument("--seeds", type=int, help="20 for `planted`, and 2 for `peers`")
    parser.add_argument("--only", nargs="+", default=[], help="parts of a task's or a data set's name")
    given = parser.parse_args()
    if given.part == "planted":
        planted(given.seeds or 20, given.only)
    elif given.part == "peers":
        peers(given.seeds or 2, given.only)
    else:
        real(given.data or parser.error("`real` needs the data folder"), given.only)


if __name__ == "__main__":
    main()
