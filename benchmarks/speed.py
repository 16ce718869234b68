"""Time `fit_two_phase` and `model.fit` on the paper's network against the literal masked `Conv2D` network.

Every time is the CPU time of one whole call, compilation included, on a new model and the same data.
Each `model.fit` runs a few epochs, and its median epoch stands for the others, unless `--whole` is given.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import keras
import numpy as np

import keras_incnn as ki
from tests.literal import literal_network

KERNELS, CLASSES, BATCH, RATE = (5, 3, 3), 7, 32, 0.01
Clock = Callable[[], float]


class Case(NamedTuple):
    shape: tuple[int, int, int]
    filters: tuple[int, ...]
    epochs: int
    sampled: int


CASES = {
    "small": Case((2400, 10, 6), (3, 5, 7), 200, 12),
    "long": Case((256, 51, 24), (8, 8, 8), 50, 3),
    "wide": Case((256, 20, 52), (3, 5, 7), 50, 3),
}


def seconds(train: Callable[..., object], epochs: int, sampled: int, now: Clock) -> float:
    """The time that `train(epochs=, callbacks=)` takes for `epochs`, judged by the first `sampled`."""
    times = [now()]
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: times.append(now()))
    train(epochs=sampled, callbacks=[clock])
    return times[-1] - times[0] + (epochs - sampled) * float(np.median(np.diff(times[1:])))


def measure(case: Case, whole: bool, brief: bool, now: Clock) -> Iterator[tuple[str, float]]:
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=case.shape).astype("float32"), rng.integers(CLASSES, size=case.shape[0])
    networks = {
        "literal": lambda: literal_network(case.shape[1:], CLASSES, case.filters, KERNELS),
        "our layers": lambda: ki.InCNN(
            case.shape[1:], CLASSES, case.filters, KERNELS, "distance", None, seed=0
        ),
    }
    steps = len(X) // BATCH
    settings: dict[str, dict[str, int]] = {
        "": {},
        ", `steps_per_execution`": {"steps_per_execution": steps},
        ", `steps_per_execution`, `jit_compile`": {"steps_per_execution": steps, "jit_compile": True},
    }
    ways = list(product(networks.items(), settings.items()))
    for (network, make), (setting, options) in ways[:1] if brief else ways:
        model = make()
        model.compile(keras.optimizers.Adam(RATE), "sparse_categorical_crossentropy", **options)
        fit = partial(model.fit, X, y, batch_size=BATCH, verbose=0)
        yield (
            f"`model.fit`, {network}{setting}",
            seconds(fit, case.epochs, case.epochs if whole else case.sampled, now),
        )
    model, first = networks["our layers"](), case.epochs // 12  # The paper's 50 of 600.
    start = now()
    ki.fit_two_phase(model, X, y, first, case.epochs - first, BATCH, RATE)
    yield "`fit_two_phase`", now() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--whole", action="store_true", help="run every epoch of `model.fit`")
    parser.add_argument("--brief", action="store_true", help="time `model.fit` on the literal network only")
    parser.add_argument("--wall", action="store_true", help="time by the wall clock, on an idle machine")
    arguments = parser.parse_args()
    now = time.perf_counter if arguments.wall else time.process_time
    warm = ki.InCNN((10, 2), 2, (2,), (3,))
    ki.fit_two_phase(warm, np.ones((2, 10, 2)), [0, 1], 1, 0)  # So that no row pays for imports.
    print("| Shape | Training | Seconds | Speed-up |\n|---|---|---|---|")
    for case in (CASES[name] for name in arguments.only):
        shape, literal = " × ".join(map(str, case.shape)), 0.0
        for name, spent in measure(case, arguments.whole, arguments.brief, now):
            literal = literal or spent
            print(f"| {shape} | {name} | {spent:.1f} | {literal / spent:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
