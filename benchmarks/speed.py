"""Time `fit_two_phase` and `model.fit` on the paper's network against the literal masked `Conv2D` network.

Every time is the wall time of one whole call, compilation included, on a new model and the same data.
Ours run before and after the literal network, because a shared machine's speed drifts.
"""

import argparse
import time
from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np

import keras_incnn as ki
from keras_incnn.training import xla
from tests.literal import literal_network

KERNELS, CLASSES, BATCH, RATE = (5, 3, 3), 7, 32, 0.01
TWO_PHASES, ONE_PHASE = "`fit_two_phase`", "`fit_two_phase`, no first phase"
PLAIN, LITERAL = "`model.fit`, our layers", "`model.fit`, literal"


class Case(NamedTuple):
    shape: tuple[int, int, int]
    filters: tuple[int, ...]
    epochs: int


CASES = {
    "small": Case((2400, 10, 6), (3, 5, 7), 200),
    "long": Case((256, 51, 24), (8, 8, 8), 50),
    "wide": Case((256, 20, 52), (3, 5, 7), 50),
}


def seconds(function: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def matmul_rate() -> float:
    """The most operations a second that this machine does in a large float32 product."""
    square = np.ones((2048, 2048), "float32")
    return 2 * len(square) ** 3 / min(seconds(np.matmul, square, square) for _ in range(5))


def useful_operations(case: Case) -> float:
    """Multiplications and additions that an epoch with the pairs needs: no zeros, no optimizer."""
    samples, steps, variables = case.shape
    columns, steps = variables * (variables + 1) // 2, steps - KERNELS[0] + 1
    # Forward and the weights' gradient; later layers also pass a gradient to their input.
    products = 2 * steps * KERNELS[0] * variables**2 * case.filters[0]
    for size, channels, filters in zip(KERNELS[1:], case.filters[:-1], case.filters[1:], strict=True):
        steps -= size - 1
        products += 3 * columns * steps * size * channels * filters
    return 2 * samples * (products + 3 * columns * steps * case.filters[-1] * CLASSES)


def measure(case: Case, rounds: int) -> dict[str, list[float]]:
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=case.shape).astype("float32"), rng.integers(CLASSES, size=case.shape[0])

    def ours() -> keras.Model:
        return ki.InCNN(case.shape[1:], CLASSES, case.filters, KERNELS, "distance", pooling=None, seed=0)

    def two_phase(first: int) -> float:
        xla._loops.clear()  # Or a second run would skip its compilation.
        return seconds(ki.fit_two_phase, ours(), X, y, first, case.epochs - first, BATCH, RATE)

    def plain_fit(model: keras.Model) -> float:
        model.compile(keras.optimizers.Adam(RATE), "sparse_categorical_crossentropy")
        return seconds(model.fit, X, y, batch_size=BATCH, epochs=case.epochs, verbose=0)

    trainings = {
        TWO_PHASES: lambda: two_phase(case.epochs // 12),  # The paper's 50 of 600.
        ONE_PHASE: lambda: two_phase(0),
        PLAIN: lambda: plain_fit(ours()),
        LITERAL: lambda: plain_fit(literal_network(case.shape[1:], CLASSES, case.filters, KERNELS)),
    }
    times: dict[str, list[float]] = {name: [] for name in trainings}
    for name in [PLAIN, TWO_PHASES, ONE_PHASE, LITERAL, TWO_PHASES, ONE_PHASE] * rounds:
        times[name].append(trainings[name]())
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    print("| Shape | Training | Seconds | Speed-up | GFLOP/s | Of the matmul rate |")
    print("|---" * 6 + "|")
    for case in (CASES[name] for name in arguments.only):
        before, times, after = matmul_rate(), measure(case, arguments.rounds), matmul_rate()
        peak = max(before, after)
        for name, spent in times.items():
            rate = useful_operations(case) * case.epochs / np.mean(spent)
            cells = [
                " × ".join(map(str, case.shape)),
                name,
                ", ".join(f"{each:.1f}" for each in spent),
                f"{np.mean(times[LITERAL]) / np.mean(spent):.1f}×",
                f"{rate / 1e9:.1f}",
                f"{rate / peak:.1%} of {peak / 1e9:.0f}",
            ]
            if name == TWO_PHASES:  # Its first phase does less work than is counted.
                cells[4:] = "", ""
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
