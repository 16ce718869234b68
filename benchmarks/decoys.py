"""The decoy task: a planted cause, beside look-alikes that decide nothing."""

import numpy as np

WIDTH = 12
SHAPES = {
    "arch": np.sin(np.linspace(0, np.pi, WIDTH + 2)[1:-1]),
    "box": np.ones(WIDTH),
    "bell": np.hanning(WIDTH + 2)[1:-1],
}


def decoy_task(
    samples: int,
    seed: int,
    shape: str = "arch",
    height: float = 3.0,
    start: int | None = None,
    size: tuple[int, int] = (78, 9),
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Series of unit noise, their classes, and the mask of the deciding cells.

    The class is which of the first three variables has the bump, at `start` or at random. Two of the
    other variables have the same bump, each at a random time.
    """
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(samples, *size)).astype("float32"), rng.integers(3, size=samples)
    mask = np.zeros(X.shape, bool)
    for i in range(samples):
        starts = rng.integers(size[0] - WIDTH + 1, size=3)
        starts[0] = starts[0] if start is None else start
        for first, variable in zip(
            starts, [y[i], *rng.choice(range(3, size[1]), 2, replace=False)], strict=True
        ):
            X[i, first : first + WIDTH, variable] += height * SHAPES[shape]
        mask[i, starts[0] : starts[0] + WIDTH, y[i]] = True
    return X, y, mask
