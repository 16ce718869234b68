"""Time `fit_two_phase` and `model.fit` on the paper's network against the literal masked `Conv2D` network.

Every time is the wall time of one whole call, compilation included, on a new model and the same data.
"""

import argparse
import time
from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np

import keras_incnn as ki
from tests.literal import literal_network

KERNELS, CLASSES, BATCH, RATE = (5, 3, 3), 7, 32, 0.01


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


def measure(case: Case, with_literal: bool) -> dict[str, float]:
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=case.shape).astype("float32"), rng.integers(CLASSES, size=case.shape[0])

    def ours() -> keras.Model:
        return ki.InCNN(case.shape[1:], CLASSES, case.filters, KERNELS, "distance", pooling=None, seed=0)

    def plain_fit(model: keras.Model) -> float:
        model.compile(keras.optimizers.Adam(RATE), "sparse_categorical_crossentropy")
        return seconds(model.fit, X, y, batch_size=BATCH, epochs=case.epochs, verbose=0)

    first = case.epochs // 12  # The paper's 50 of 600.
    times = {
        f"`fit_two_phase`, {n} + {case.epochs - n} epochs": seconds(
            ki.fit_two_phase, ours(), X, y, n, case.epochs - n, BATCH, RATE
        )
        for n in (first, 0)
    }
    times["`model.fit`, our layers"] = plain_fit(ours())
    if with_literal:
        times["`model.fit`, literal"] = plain_fit(
            literal_network(case.shape[1:], CLASSES, case.filters, KERNELS)
        )
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--no-literal", action="store_true", help="leave out the slow network")
    arguments = parser.parse_args()
    peak = matmul_rate()
    print(f"Matmul rate: {peak / 1e9:.0f} GFLOP/s\n")
    print("| Shape | Training | Seconds | Speed-up | Share of the matmul rate |\n|---|---|---|---|---|")
    for case in (CASES[name] for name in arguments.cases):
        times = measure(case, not arguments.no_literal)
        literal = times.get("`model.fit`, literal", np.nan)
        for number, (name, spent) in enumerate(times.items()):
            # The first row does less work, in its first phase.
            share = f"{useful_operations(case) * case.epochs / spent / peak:.1%}" if number else ""
            shape = " × ".join(map(str, case.shape))
            print(f"| {shape} | {name} | {spent:.1f} | {literal / spent:.1f}× | {share} |", flush=True)


if __name__ == "__main__":
    main()
