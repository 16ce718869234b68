"""A batch of samples with its mask."""

from typing import Any, NamedTuple

import numpy as np

from keras_incnn.bank.arrays import anywhere, as_float, picked

# In spreads. Squares of this stay far from float32's largest number.
_FARTHEST = 1e4


class Masked(NamedTuple):
    """Arrays of `(variables, time, samples)`. NumPy sums over time fastest with the samples last.

    Attributes:
        values: Standardized, with each gap bridged by a line, so that a filter can reach across it.
        seen: 1 where there is a reading.
        inside: 1 from a sample's first reading on. The rows before it are padding.
        has_gaps: False if the masks are known to be all ones. They then have one sample and one variable.
    """

    values: Any
    seen: Any
    inside: Any
    has_gaps: bool

    def of(self, xp: Any, variables: np.ndarray) -> Masked:
        seen = picked(xp, self.seen, variables) if self.has_gaps else self.seen
        return self._replace(values=picked(xp, self.values, variables), seen=seen)


def masked(xp: Any, x: Any, variables: Any = slice(None)) -> Masked:
    """Split standardized `(samples, time, variables)` into the values and the masks of these `variables`."""
    x = xp.transpose(x, (2, 1, 0))
    chosen = np.ascontiguousarray(x[variables]) if xp is np else x
    values, missing = xp.clip(chosen, -_FARTHEST, _FARTHEST), xp.isnan(chosen)
    if not anywhere(xp, missing):
        ones = np.ones((1, x.shape[1], 1), values.dtype)
        return Masked(values, ones, ones, False)
    seen = xp.ones_like(values) - as_float(xp, missing)
    any_seen = xp.ones_like(values[:1]) - xp.min(as_float(xp, xp.isnan(x)), axis=0, keepdims=True)
    inside = xp.minimum(xp.cumsum(any_seen, axis=1), 1.0)
    return Masked(_bridged(xp, xp.where(missing, 0.0, values), seen), seen, inside, True)


def _bridged(xp: Any, values: Any, seen: Any) -> Any:
    before, since = _held(xp, values, seen)
    after, until = (xp.flip(a, axis=1) for a in _held(xp, xp.flip(values, axis=1), xp.flip(seen, axis=1)))
    return before + (after - before) * (since / xp.maximum(since + until, 1.0))


def _held(xp: Any, values: Any, seen: Any) -> tuple[Any, Any]:
    """The latest reading at each step, and its age, which is huge before the first.

    Each pass doubles how far a reading is carried, so the graph needs no loop.
    """
    never, steps, reach = 1e9, values.shape[1], 1
    age = never * (1 - seen)
    while reach < steps:
        earlier = xp.concatenate([age[:, :reach], age[:, :-reach]], axis=1) + reach
        carried = xp.concatenate([values[:, :reach], values[:, :-reach]], axis=1)
        values = values + as_float(xp, earlier < age) * (carried - values)
        age, reach = xp.minimum(age, earlier), 2 * reach
    return values, age


def share_of_total(xp: Any, weights: Any) -> Any:
    """`weights` scaled to sum to 1 over time, or left at 0."""
    return weights / xp.maximum(xp.sum(weights, axis=1, keepdims=True), 1e-30)
