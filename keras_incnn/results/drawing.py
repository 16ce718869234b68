"""Small helpers that all plots share."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from keras_incnn.results.base import printable
from keras_incnn.results.names import short_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH = 40  # characters


def plain(text: object, width: int = _WIDTH, among: Iterable[object] = ()) -> str:
    """A user's name as Matplotlib shows it literally, cut to `width` but unlike the names it is `among`."""
    names = dict.fromkeys(map(str, (*among, text)))
    return _labels(tuple(names), width)[printable(text)].replace("$", r"\$")


def plain_term(term: tuple[str, ...], among: Iterable[object]) -> str:
    """A term as Matplotlib shows it literally: on one line if it fits, or else a line a name."""
    names = [plain(name, _WIDTH, among) for name in term]
    return (" × " if sum(map(len, names)) <= _WIDTH else " ×\n").join(names)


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


def label_steps(axes: list[Axes], label: str = "step") -> None:
    """Number the steps under the last of some stacked axes."""
    for panel in axes:
        panel.tick_params(labelbottom=panel is axes[-1])
        panel.locator_params(axis="x", integer=True)
    axes[-1].set_xlabel(label)


def colour_bar(ax: Axes, image: Any, **options: Any) -> Any:
    """The scale of `image`, beside `ax`. It takes none of its width, so stacked axes stay aligned."""
    return ax.figure.colorbar(image, cax=ax.inset_axes((1.015, 0, 0.02, 1)), **options)
