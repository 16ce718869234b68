"""Small helpers that all plots share."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from keras_incnn.results.base import printable
from keras_incnn.results.names import short_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plain(text: object, width: int = 40, among: Iterable[object] = ()) -> str:
    """A user's name as Matplotlib shows it literally, cut to `width` but unlike the names it is `among`."""
    names = dict.fromkeys(map(str, (*among, text)))
    return _labels(tuple(names), width)[printable(text)].replace("$", r"\$")


def plain_term(term: tuple[str, ...], width: int = 40, among: Iterable[object] = ()) -> str:
    """A term as Matplotlib shows it literally: on one line of `width` characters, or a line a name."""
    names = [plain(name, width, among) for name in term]
    return (" × " if sum(map(len, names)) <= width else " ×\n").join(names)


@lru_cache(maxsize=16)
def _labels(names: tuple[str, ...], width: int) -> dict[str, str]:
    return short_names(map(printable, names), width)


def panels(
    ax: Axes | None, heights: list[float], size: tuple[float, float], sharex: bool = False
) -> list[Axes]:
    """Stacked axes of these relative `heights`: inside `ax`, or on a new figure of `size` inches."""
    import matplotlib.pyplot as plt

    if ax is None:
        figure = plt.figure(figsize=size, layout="constrained")
        return list(figure.subplots(len(heights), sharex=sharex, height_ratios=heights, squeeze=False)[:, 0])
    if len(heights) == 1:
        return [ax]
    ax.set_axis_off()
    stacked: list[Axes] = []
    top, gap = 1.0, 0.06
    for height in heights:
        share = height / sum(heights) * (1 - gap * (len(heights) - 1))
        first = stacked[0] if sharex and stacked else None
        stacked.append(ax.inset_axes((0, top - share, 1, share), sharex=first))
        top -= share + gap
    return stacked
