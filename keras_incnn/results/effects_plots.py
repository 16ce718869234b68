"""Drawing effects: each sentence above its curves, or its shapes."""

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_incnn.results.drawing import panels, plain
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
        rows[0].text(0.5, 0.5, "No term's use is more than chance.", ha="center", va="center")
        return rows
    drawn = []
    for row, effect in zip(rows, effects, strict=True):
        note = f" Fidelity {effect.fidelity:.2f}." * bool(effect.curves)
        row.set_title(fill(plain(effect.title(), 600) + note, _LINE_WIDTH), loc="left", fontsize="medium")
        parts = effect.curves or effect.shapes
        cells = [row]
        if len(parts) > 1:
            row.set_axis_off()
            widths = [0.36 if isinstance(part, LevelMap) else 0.44 for part in parts]
            cells = [
                row.inset_axes((left, 0, width, 1)) for left, width in zip((0, 0.56), widths, strict=True)
            ]
        for cell, part in zip(cells, parts, strict=True):
            match part:
                case Curve():
                    _draw_curve(cell, effect, part)
                case LevelMap():
                    _draw_map(cell, effect, part)
                case Shape():
                    _draw_shape(cell, effect, part)
        drawn += cells
    return drawn


def _draw_curve(ax: Axes, effect: Effect, curve: Curve) -> None:
    words, [knots] = effect.wording, curve.knots
    ax.fill_between(
        knots, curve.effect - curve.margin, curve.effect + curve.margin, color=_LINE, alpha=0.2, lw=0
    )
    ax.plot(knots, curve.effect, color=_LINE)
    ax.axhline(0, color=_PLAIN, linewidth=0.8)
    for threshold in curve.thresholds:
        ax.axvline(threshold, color=_PLAIN, linewidth=0.8, linestyle=":")
    sides = [("All samples", _PLAIN)]
    if words.classes is not None:
        sides = [(words.outcome(effect.output), _FOR), (words.others(effect.output), _AGAINST)]
    shares = curve.counts / curve.counts.sum(axis=1, keepdims=True).clip(min=1)
    edges, floor = np.linspace(knots[0], knots[-1], shares.shape[1] + 1), ax.get_xaxis_transform()
    bars = [
        ax.stairs(
            _DATA_HEIGHT * share / shares.max(), edges, fill=True, color=colour, alpha=0.45, transform=floor
        )
        for share, (_, colour) in zip(shares, sides, strict=False)
    ]
    # All of an effect's curves share one scale, with room for the data below.
    low = min((part.effect - part.margin).min() for part in effect.curves)
    high = max((part.effect + part.margin).max() for part in effect.curves)
    ax.set_ylim(low - 1.6 * _DATA_HEIGHT * (high - low), high + 0.08 * (high - low))
    ax.set(xlim=knots[[0, -1]], ylabel=plain(words.scale(effect.output)))
    unit = words.unit(effect.term, curve.key)
    ax.set_xlabel(plain(words.subject(effect.term, curve) + f", {unit}" * bool(unit), 70))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=6)
    corner: Any = "upper left" if curve.effect[0] < curve.effect[-1] else "upper right"
    ax.legend(bars, [plain(name, 24) for name, _ in sides], loc=corner, frameon=False, fontsize="small")
    ax.spines[["top", "right"]].set_visible(False)


def _draw_map(ax: Axes, effect: Effect, levels: LevelMap) -> None:
    counts = levels.counts.sum(axis=0)
    edges = [np.linspace(knots[0], knots[-1], len(counts) + 1) for knots in levels.knots]
    centres = np.reshape(np.meshgrid(*[(edge[1:] + edge[:-1]) / 2 for edge in edges], indexing="ij"), (2, -1))
    # Where there are no samples, the map would be a guess.
    cells = np.ma.masked_where(counts == 0, levels.at(centres).reshape(counts.shape))
    limit = np.abs(cells).max()
    mesh = ax.pcolormesh(*edges, cells.T, cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.scatter(
        centres[0], centres[1], s=40 * counts.ravel() / counts.max(), color=_LINE, alpha=0.4, linewidths=0
    )
    bar = ax.inset_axes((1.015, 0, 0.025, 1))
    ax.figure.colorbar(mesh, cax=bar, label=plain(effect.wording.scale(effect.output)))
    ax.set(
        xlabel=f"{plain(effect.term[0])}'s level (dots: samples)", ylabel=f"{plain(effect.term[1])}'s level"
    )
    ax.ticklabel_format(useOffset=False)


def _draw_shape(ax: Axes, effect: Effect, shape: Shape) -> None:
    colour, time = _FOR if shape is effect.shapes[0] else _AGAINST, effect.wording.clock[1]
    for side, (name, style) in enumerate(zip(effect.term, ("-", "--"), strict=False)):
        axis, mean, spread = ax.twinx() if side else ax, shape.mean[side], shape.spread[side]
        axis.fill_between(shape.time, mean - spread, mean + spread, color=colour, alpha=0.15, lw=0)
        axis.plot(shape.time, mean, style, color=colour)
        axis.set_ylabel(plain(name, 24) + " (dashed)" * side)
        axis.ticklabel_format(axis="y", useOffset=False)
        axis.update_datalim([(0, end) for end in _limits(effect, side)])
    place = f"{time.capitalize()}s into the window"
    if shape.aligned:
        place = "{}s; mostly between {:.3g} and {:.3g} into the window".format(
            time.capitalize(), *shape.where
        )
    else:
        ax.axvspan(*shape.where, color=_PLAIN, alpha=0.12, lw=0)
    kind = "Raises" if shape is effect.shapes[0] else "Lowers"
    ax.set_xlabel(f"{place}\n{kind} it most: {shape.effect:+.2g}")


def _limits(effect: Effect, side: int) -> np.ndarray:
    """What puts both shapes of a variable on one scale."""
    ends = np.concatenate([s.mean[side] + sign * s.spread[side] for s in effect.shapes for sign in (1, -1)])
    return np.sort(ends[np.isfinite(ends)])[[0, -1] if np.isfinite(ends).any() else []]
