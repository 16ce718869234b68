"""The series that the tree is fitted to and measured on."""

import numpy as np

from keras_incnn.explainers.lasts.vicinity import Vicinity, lengths

_ALONG, _ACROSS = 1.25, 0.5


def draw_neighbours(
    vicinity: Vicinity, counterfactual: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws from one distribution around the counterfactual `c`: `c + t (x − c) + D(z + ε) − D(z)`.

    `t` is uniform from −1.25 to 1.25, so the draws fill the way to the series `x` and pass it. `z` is the
    code of `c`, and `ε` is Gaussian, of the size that moves a series by half the distance from `c` to `x`.
    """
    space, move = vicinity.space, vicinity.move_to(counterfactual)
    code = space.encode(counterfactual[None])
    centre, noise = space.decode(code), rng.standard_normal((count, code.shape[1]))
    size = 0.3
    for draws in (noise[:32], noise):
        across = (space.decode(code + size * draws) - centre) / space.spread * vicinity.free
        shortfall = _ACROSS * lengths(move) / max(np.sqrt(np.square(lengths(across)).mean()), 1e-30)
        size = np.clip(size * shortfall, 0.01, 1.0)
    along = rng.uniform(-_ALONG, _ALONG, (count, 1, 1))
    return vicinity.series((1 - along) * move + shortfall * across)


def draw_distant(vicinity: Vicinity, count: int, rng: np.random.Generator) -> np.ndarray:
    """Series from all of the background's groups, which keep a rule from being true only nearby.

    The VAE's output is smoother than real data, so each gets the series' own detail, shifted in time.
    """
    space, steps = vicinity.space, len(vicinity.x)
    shifted = vicinity.detail[(np.arange(steps) + rng.integers(steps, size=(count, 1))) % steps]
    groups = np.resize(rng.permutation(len(space.means)), count)
    series = (
        space.decode(space.means[groups] + space.scatter(groups, rng))
        + rng.uniform(0.5, 1.25, (count, 1, 1)) * shifted
    )
    return vicinity.like_x(series.clip(space.low, space.high))
