"""Drawing effects: each sentence above its curves, or its shapes."""

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from keras_incnn.results.drawing import colour_bar, panels, plain
from keras_incnn.results.effects_curves import Curve, LevelMap, Shape

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from keras_incnn.results.effects import Effect

_FOR, _AGAINST, _LINE, _PLAIN = "#d55e00", "#0072b2", "#222222", "#888888"
_LINE_WIDTH, _DATA_HEIGHT = 105, 0.22


def plot_effects(effects: Sequence[Effect], ax: Axes | None) -> list[Axes]:
    """A row for each effect. It returns the axes that hold a curve, a map or a shape."""
    rows = panels(ax, [1.0] * max(len(effects), 1), (9, 0.3 + 3 * max(len(effects), 1)))
    if not effects:
        rows[0].set_axis_off()
        rows[0].text(0.5, 0.5, "No term is shown to help more than chance.", ha="center", va="center")
        return rows
    drawn = []
    for row, effect in zip(rows, effects, strict=True):
        row.set_title(fill(plain(effect.with_fidelity(), 600), _LINE_WIDTH), loc="left", fontsize="medium")
        cells = [row]
        if len(effect.parts) > 1:
            row.set_axis_off()
            # A colour bar, or a second variable's axis, needs room on the right.
            width = 0.38 if len(effect.term) > 1 else 0.44
            cells = [row.inset_axes((left, 0, width, 1)) for left in (0, 0.56)]
        for cell, part in zip(cells, effect.parts, strict=True):
            across, up, *more = (plain(label, 70) for label in effect.axis_labels(part))
            cell.set(xlabel=fill(across, 90 // len(cells)), ylabel=fill(up, 30))
            cell.ticklabel_format(useOffset=False)
            match part:
                case Curve():
                    _draw_curve(cell, effect, part)
                case LevelMap():
                    _draw_map(cell, part, *more)
                case Shape():
                    _draw_shape(cell, effect, part, *more)
        drawn += cells
    return drawn


def _draw_curve(ax: Axes, effect: Effect, curve: Curve) -> None:
    [knots], names = curve.knots, effect.wording.sides(effect.output)
    ax.fill_between(
        knots, curve.effect - curve.margin, curve.effect + curve.margin, color=_LINE, alpha=0.2, lw=0
    )
    ax.plot(knots, curve.effect, color=_LINE)
    ax.axhline(0, color=_PLAIN, linewidth=0.8)
    for threshold in curve.thresholds:
        ax.axvline(threshold, color=_PLAIN, linewidth=0.8, linestyle=":")
    heights = _DATA_HEIGHT * curve.shares / curve.shares.max()
    edges, floor = np.linspace(knots[0], knots[-1], heights.shape[1] + 1), ax.get_xaxis_transform()
    bars = [
        ax.stairs(height, edges, fill=True, color=colour, alpha=0.45, transform=floor)
        for height, colour in zip(heights, [_FOR, _AGAINST] if names[1:] else [_PLAIN], strict=False)
    ]
    low, high = effect.effect_range
    ax.set(xlim=knots[[0, -1]], ylim=(low - 1.4 * _DATA_HEIGHT * (high - low), high + 0.2 * (high - low)))
    ax.locator_params(axis="x", nbins=6)
    ax.legend(
        bars, [plain(name, 24) for name in names], loc="upper left", ncols=2, frameon=False, fontsize="small"
    )
    ax.spines[["top", "right"]].set_visible(False)


def _draw_map(ax: Axes, levels: LevelMap, scale: str) -> None:
    first, second, cells = levels.cells()
    limit, counts = np.nanmax(np.abs(cells)), levels.counts.sum(axis=0).T
    mesh = ax.pcolormesh(first, second, cells.T, cmap="RdBu_r", vmin=-limit, vmax=limit)
    across, up = np.meshgrid(first, second)
    ax.scatter(across, up, s=40 * counts / counts.max(), color=_LINE, alpha=0.4, linewidths=0)
    colour_bar(ax, mesh, label=scale)


def _draw_shape(ax: Axes, effect: Effect, shape: Shape, partner: str = "") -> None:
    colour = _FOR if shape is effect.shapes[0] else _AGAINST
    for side, (mean, spread) in enumerate(zip(shape.mean, shape.spread, strict=True)):
        ax = ax.twinx() if side else ax
        ax.fill_between(shape.time, mean - spread, mean + spread, color=colour, alpha=0.15, lw=0)
        ax.plot(shape.time, mean, "--" if side else "-", color=colour)
        ax.update_datalim([(0, end) for end in effect.shape_range(side)])
        if side:
            ax.set_ylabel(fill(partner, 30))
    if not shape.aligned:
        ax.axvspan(*shape.where, color=_PLAIN, alpha=0.12, lw=0)
