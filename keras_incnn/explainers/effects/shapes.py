"""The shapes that raise and lower a score most, for terms that no named trait describes.

A shape is the mean of the samples that score highest, or lowest. A pattern that comes at no fixed time would
be smeared in that mean, so stretches of those samples are tried as templates too, and if resembling one
follows the score more closely, the samples are aligned on it first.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from keras_incnn.data.traits import Signal

_MOST_SAMPLES, _MOST_STEPS, _MOST_PLACES = 256, 128, 64
_TEMPLATES, _SHORTEST = 96, 5
_PARTS_OF_A_WINDOW = (2, 4, 8)
# A mean of fewer would come too near to storing a sample.
FEWEST_AVERAGED = 4
_SHARE_AVERAGED = 1 / 6
# Noise that is aligned on any template averages to that template. So resembling it must follow the score
# by this many standard errors, and this much more closely than resembling the plain mean does.
_STANDARD_ERRORS, _ALIGNING_GAIN = 4.5, 0.1


def find_shapes(signals: list[Signal], scores: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Two rows for each output of `scores (samples, outputs)`: the raising shape, then the lowering one.

    `mean` and `spread` are `(rows, 2, points)`, with NaN where a shape is shorter or has one variable.
    `where` holds the first and last step of the stretch in which the shape mostly lies.
    """
    chosen = rng.permutation(len(scores))[:_MOST_SAMPLES]
    stride = -(-signals[0].steps // _MOST_STEPS)
    series = np.stack([_coarsened(signal.values[chosen], stride) for signal in signals], axis=1)
    sides = (scores[chosen, :, None] * [1, -1]).reshape(len(chosen), -1)
    count = max(int(len(sides) * min(_SHARE_AVERAGED, 2 / sides.shape[1])), FEWEST_AVERAGED)
    extremes = np.argsort(-sides, axis=0)[:count].T
    lengths, starts = _alignment(_standardized(series), _directions(sides.T).T, extremes, rng)

    steps, each = series.shape[2], np.arange(len(extremes))
    # A template seldom covers its pattern from end to end, so some steps on each side are shown too.
    margins = np.where(lengths < steps, lengths // 3, 0)
    padded = np.full((len(series), 2, 3 * steps), np.nan, np.float32)
    padded[:, : len(signals), steps : 2 * steps] = series
    stretches = sliding_window_view(padded, steps, axis=2)[extremes, :, steps + starts - margins[:, None]]
    across = Signal(np.moveaxis(stretches, 1, -1))
    shown = (across.count >= FEWEST_AVERAGED) & (np.arange(steps) < (lengths + 2 * margins)[:, None, None])
    whole = Signal(np.moveaxis(series[extremes], 1, -1))
    where = np.where(
        (lengths < steps)[:, None],
        np.sort(starts)[:, [count // 10, -1 - count // 10]] + np.outer(lengths, [0, 1]),
        _telling_stretch(whole.level - whole.level[each ^ 1], whole.spread + whole.spread[each ^ 1]),
    )
    return {
        "mean": np.where(shown, across.level, np.nan),
        "spread": np.where(shown, across.spread, np.nan),
        "length": lengths + 2 * margins,
        "stride": np.full(len(extremes), stride),
        "where": (where * stride + signals[0].steps % stride - [0, 1]).astype(int),
        "effect": np.take_along_axis(np.repeat(scores[chosen], 2, axis=1).T, extremes, axis=1).mean(axis=1),
    }


def _alignment(
    series: np.ndarray, sides: np.ndarray, extremes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `sides`, the shape's length, and where it starts in each of its `extremes`."""
    (samples, _, steps), each = series.shape, np.arange(len(extremes))
    whole = _directions(series.reshape(samples, -1))
    to_beat = _following(whole @ (sides.T @ whole).T, sides).diagonal() + _ALIGNING_GAIN
    to_beat = to_beat.clip(min=_STANDARD_ERRORS / samples**0.5)
    lengths, starts = np.full(len(extremes), steps), np.zeros_like(extremes)
    for length in (steps // part for part in _PARTS_OF_A_WINDOW if steps // part >= _SHORTEST):
        hop = min(-(-(steps - length) // _MOST_PLACES), length // 4)
        stretches = sliding_window_view(series, length, axis=2)[:, :, ::hop].transpose(2, 0, 1, 3)
        stretches = stretches - (stretches @ np.full(length, 1 / length, np.float32))[..., None]
        stretches = _directions(stretches.reshape(len(stretches), samples, -1))
        drawn = stretches[
            rng.integers(len(stretches), size=_TEMPLATES), rng.choice(extremes.flat, _TEMPLATES)
        ]
        templates = drawn[_following((stretches @ drawn.T).max(axis=0), sides).argmax(axis=0)]
        for _ in range(2):
            places = (stretches @ templates.T)[:, extremes, each[:, None]].argmax(axis=0)
            templates = stretches[places, extremes].mean(axis=1)
        following = _following((stretches @ templates.T).max(axis=0), sides).diagonal()
        better = following > to_beat
        lengths[better], starts[better], to_beat[better] = length, hop * places[better], following[better]
    return lengths, starts


def _following(resemblance: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """`(templates, sides)`: the correlation, over samples, of resembling a template with the score."""
    return _directions(resemblance.T) @ sides


def _directions(rows: np.ndarray) -> np.ndarray:
    """`rows` centred and of length 1, so that their products are correlations."""
    rows = rows - (rows @ np.full(rows.shape[-1], 1 / rows.shape[-1], rows.dtype))[..., None]
    return rows / np.sqrt(np.einsum("...i,...i->...", rows, rows) + 1e-12)[..., None]


def _standardized(series: np.ndarray) -> np.ndarray:
    """Each series about its own level and on its variable's scale, with 0 where a value is missing."""
    centred = Signal(series).centred
    return centred / np.abs(centred).mean(axis=(0, 2), keepdims=True).clip(min=1e-30)


def _coarsened(values: np.ndarray, stride: int) -> np.ndarray:
    blocks = values[:, values.shape[1] % stride :].reshape(len(values), -1, stride)
    return values if stride == 1 else Signal(blocks).level.astype(np.float32)


def _telling_stretch(difference: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """For each row, the start and end of the run of steps around the one where `difference` is clearest."""
    apart = np.nan_to_num(np.abs(difference) / (np.nan_to_num(noise).mean(axis=2, keepdims=True) + 1e-30))
    apart, step = apart.sum(axis=1), np.arange(difference.shape[2])
    peak, faint = apart.argmax(axis=1, keepdims=True), apart < apart.max(axis=1, keepdims=True) / 2
    start = np.where(faint & (step < peak), step + 1, 0).max(axis=1)
    return np.c_[start, np.where(faint & (step > peak), step, len(step)).min(axis=1)]
