"""MTEX-CNN and the activation maps: truth, accuracy, speed and memory.

python -m benchmarks.maps DATA_FOLDER [decoys real solar speed memory] [--seeds 0 1 2] [--only NAME ...]
"""

import argparse
import resource
import sys
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import keras
import numpy as np
import pandas as pd
from tf_keras_vis.utils.scores import CategoricalScore

import keras_incnn as ki
from benchmarks.datasets import archive
from benchmarks.decoys import WIDTH, decoy_task
from examples import solar_power
from keras_incnn.explainers import (
    Contributions,
    GradCAM,
    LayerCAM,
    cam_adapter,
    deletion_curve,
    insertion_curve,
    mask_agreement,
)

Rows = Iterator[dict[str, Any]]

SHAPE = (78, 9)
BUMPS = {"arch": ("arch", 3), "box": ("box", 2), "bell": ("bell", 3), "dip": ("arch", -3)}
PLACES = {"start": 0, "middle": (SHAPE[0] - WIDTH) // 2, "end": SHAPE[0] - WIDTH}
MODELS = {
    "mtex": ki.MTEXClassifier,
    "incnn": ki.InCNNClassifier,
    "published": partial(ki.MTEXClassifier, ki.MTEXCNN.PUBLISHED),
}
METHODS = {"LayerCAM": LayerCAM, "Grad-CAM": GradCAM}


def decoys(arguments: argparse.Namespace) -> Rows:
    """Agreement with the planted cells on 200 new series, after training on 600."""
    for model, bump, seed in _runs(arguments, MODELS, BUMPS):
        task = partial(decoy_task, shape=BUMPS[bump][0], height=BUMPS[bump][1])
        classifier = MODELS[model](random_state=seed).fit(*task(600, seed)[:2])
        X, y, mask = task(200, 1000 + seed)
        for method, make in METHODS.items():
            explainer = make(classifier)
            maps = explainer.explain(X)
            row = {"case": f"{model} {bump} {method}", "accuracy": np.mean(maps.predicted == y)}
            row |= {
                "precision": mask_agreement(maps, mask).average_precision.mean(),
                "empty": maps.empty.mean(),
            }
            for place, start in PLACES.items():
                series, _, cells = task(100, 2000 + seed, start=start)
                maps = explainer.explain(series)
                row[f"peak {place}"] = mask_agreement(maps, cells).peak_inside.mean()
                row[f"time peak {place}"] = mask_agreement(
                    maps.time_map, cells.any(axis=2)
                ).peak_inside.mean()
            yield row


def real(arguments: argparse.Namespace) -> Rows:
    """Test accuracy, and the curves' areas on 40 test series, with the standard error over those."""
    for model, name, seed in _runs(arguments, ("mtex", "incnn"), ("BasicMotions", "Epilepsy")):
        train, test = archive(arguments.data, name)
        classifier = MODELS[model](random_state=seed).fit(train.X, train.y)
        X = test.X[np.random.default_rng(seed).permutation(len(test.X))[:40]]
        accuracy = classifier.score(test.X, test.y)
        for method, make in (
            METHODS | ({"Contributions": Contributions} if model == "incnn" else {})
        ).items():
            maps = make(classifier).explain(X)
            deleted, inserted = (
                curve(classifier, X, maps, steps=10, random_state=seed)
                for curve in (deletion_curve, insertion_curve)
            )
            yield {
                "case": f"{name} {model} {method}",
                "accuracy": accuracy,
                "deletion": deleted.area.mean(),
                "at random": deleted.random_area.mean(),
                "gain": deleted.gain.mean(),
                "its error": pd.Series(deleted.gain).sem(),
                "insertion gain": inserted.gain.mean(),
            }


def solar(arguments: argparse.Namespace) -> Rows:
    """The example's four networks on the later months."""
    X, y, months = solar_power.four_days(solar_power.read_hours(arguments.data))
    for seed in arguments.seeds:
        scores = solar_power.compare(X, y, months, epochs=200, seed=seed)[1]
        yield from scores.rename_axis("case").reset_index().to_dict("records")


def speed(arguments: argparse.Namespace) -> Rows:
    """CPU milliseconds for both maps of 200 series, warm: the median of 7 runs, taken in turns."""
    X, y, _ = decoy_task(200, 0)
    library = {"LayerCAM": cam_adapter.Layercam, "Grad-CAM": cam_adapter.Gradcam}
    for sizes, design in {"default": {}, "published": ki.MTEXCNN.PUBLISHED}.items():
        model = ki.MTEXCNN(SHAPE, 3, seed=0, **design)
        logits = keras.Model(model.input, model.get_layer("logits").output)
        for method, make in METHODS.items():
            ours = make(model)
            plain = partial(
                library[method](logits), CategoricalScore(y.tolist()), X, seek_penultimate_conv_layer=False
            )
            cells = ours.cells(X, y)

            def theirs(plain: Any = plain, layers: Any = tuple(cells)) -> list[np.ndarray]:
                # The library is spared its resizing and scaling, while our time includes both.
                return [
                    plain(penultimate_layer=name, expand_cam=False, normalize_cam=False) for name in layers
                ]

            gap = max(
                np.abs(a - b).max() / np.abs(b).max() for a, b in zip(cells.values(), theirs(), strict=True)
            )
            jobs = theirs, partial(ours.explain, X, y)
            slow, fast = 1000 * np.median(
                [[timeit.timeit(job, timer=process_time, number=1) for job in jobs] for _ in range(7)], axis=0
            )
            times = {"tf-keras-vis": slow, "ours": fast, "ratio": slow / fast}
            yield {"case": f"{sizes} {method}", **times, "largest gap, per million": 1e6 * gap}


def memory(arguments: argparse.Namespace) -> Rows:
    """How far the process's peak memory rises past that for 200 series. Run each model by itself."""
    X = np.random.default_rng(0).standard_normal((10_000, *SHAPE), dtype=np.float32)
    for name, make in {"mtex": ki.MTEXCNN, "incnn": partial(ki.InCNN, pairs=())}.items():
        if arguments.only and name not in arguments.only:
            continue
        explainer = LayerCAM(make(SHAPE, 3, seed=0))
        explainer.explain(X[:200])
        before = _peak_megabytes()
        for count in (1000, 10_000):
            start = timeit.default_timer()
            maps = explainer.explain(X[:count])
            yield {
                "case": f"{name} {count}",
                "seconds": timeit.default_timer() - start,
                "peak rise, MB": _peak_megabytes() - before,
                "result, MB": sum(getattr(value, "nbytes", 0) for value in vars(maps).values()) / 1e6,
            }


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def _runs(arguments: argparse.Namespace, models: Any, tasks: Any) -> list[tuple[str, str, int]]:
    models, tasks = ([name for name in names if name in arguments.only] or names for names in (models, tasks))
    return [(model, task, seed) for model in models for task in tasks for seed in arguments.seeds]


def main() -> None:
    parts = {part.__name__: part for part in (decoys, real, solar, speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", nargs="+", default=[], help="models, bumps or data sets")
    arguments = parser.parse_args()
    for name in arguments.parts:
        rows = []
        for row in parts[name](arguments):
            print(row, file=sys.stderr, flush=True)
            rows.append(row)
        cases = pd.DataFrame(rows).groupby("case", sort=False)
        table = cases.agg(lambda runs: f"{runs.mean():.3f} ({runs.min():.3f}–{runs.max():.3f})")
        print(f"\n{name}: mean (range) over the seeds\n{table.to_string()}", flush=True)


if __name__ == "__main__":
    main()
