"""Generated data whose cause is known."""

from collections.abc import Callable, Sequence

import numpy as np


def make_paper_simulation(
    cause: Sequence[int] | Callable[[np.ndarray], np.ndarray] = (0, 1),
    samples: int = 4700,
    *,
    steps: int = 5,
    variables: int = 5,
    random_state: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The InCNN paper's simulation, with any cause.

    Rows are uniform on (-1, 1). The range of their cause is cut into five equal classes, and a sample
    is `steps` rows of one class. Classes are equally frequent, and no row is used twice.

    `cause` is the positions of the variables to multiply, or a function from rows, `(n, variables)`,
    to one number a row.

    >>> X, y = make_paper_simulation(lambda x: x[:, 0] + x[:, 2] * x[:, 4], samples=100, random_state=0)
    >>> X.shape, np.bincount(y).tolist()
    ((100, 5, 5), [20, 20, 20, 20, 20])
    """
    classes, batch, rounds = 5, 50_000, 2_000
    rng = np.random.default_rng(random_state)
    y = rng.permutation(np.arange(samples) % classes)
    wanted = np.bincount(y, minlength=classes) * steps
    found = [np.empty((0, variables), np.float32)] * classes
    edges = None
    for _ in range(rounds):
        rows = rng.uniform(-1, 1, (batch, variables)).astype(np.float32)
        value = cause(rows) if callable(cause) else rows[:, list(cause)].prod(axis=1)
        if edges is None:
            edges = np.linspace(value.min(), value.max(), classes + 1)[1:-1]
        label = np.digitize(value, edges)
        found = [
            np.concatenate([had, rows[label == c][: wanted[c] - len(had)]]) for c, had in enumerate(found)
        ]
        if [len(had) for had in found] == wanted.tolist():
            X = np.empty((samples, steps, variables), np.float32)
            for c, had in enumerate(found):
                X[y == c] = had.reshape(-1, steps, variables)
            return X, y
        if len(np.unique(label)) < 3:
            break
    raise ValueError("`cause` must take values in all five parts of its range, but some stay empty.")


def make_planted_pair(
    samples: int = 1500,
    steps: int = 12,
    variables: int = 6,
    *,
    pair: tuple[int, int] = (1, 4),
    single: int | None = 0,
    random_state: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Smooth noise in which one pair of variables decides the class, and neither of the two alone.

    The class is 1 where the mean product of `pair` is high. The level of the variable `single` adds
    a weaker effect of its own, and a little noise blurs the boundary.

    >>> X, y = make_planted_pair(200, pair=(1, 4), random_state=0)
    >>> X.shape, np.bincount(y).tolist()
    ((200, 12, 6), [100, 100])
    """
    used = [*pair] if single is None else [*pair, single]
    if len(set(pair)) != 2 or not all(0 <= i < variables for i in used):
        raise ValueError(
            f"`pair` (two different positions) and `single` must lie from 0 to {variables - 1}. "
            f"Received: pair={pair}, single={single}"
        )
    memory = 0.6
    rng = np.random.default_rng(random_state)
    X = rng.standard_normal((samples, steps, variables), dtype=np.float32)
    for t in range(1, steps):
        X[:, t] = memory * X[:, t - 1] + (1 - memory**2) ** 0.5 * X[:, t]
    product = (X[:, :, pair[0]] * X[:, :, pair[1]]).mean(axis=1)
    score = product / product.std() + 0.1 * rng.standard_normal(samples)
    if single is not None:
        level = X[:, :, single].mean(axis=1)
        score += 0.4 * level / level.std()
    return X, (score > np.median(score)).astype(int)
