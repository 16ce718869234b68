"""Small helpers that all plots share."""

from typing import TYPE_CHECKING

from keras_incnn.results.base import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plain(text: object, width: int = 40) -> str:
    """A user's name as Matplotlib shows it literally, cut in the middle to `width` characters."""
    shown = printable(text)
    if len(shown) > width:
        shown = f"{shown[: width // 2]}…{shown[len(shown) - (width - 1) // 2 :]}"
    return shown.replace("$", r"\$")


def plain_term(term: tuple[str, ...], width: int = 40) -> str:
    """A term as Matplotlib shows it literally: on one line of `width` characters, or a line a name."""
    names = [plain(name, width) for name in term]
    return (" × " if sum(map(len, names)) <= width else " ×\n").join(names)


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
