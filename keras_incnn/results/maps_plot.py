"""The picture of one sample's activation maps."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from keras_incnn.results.drawing import colour_bar, label_steps, panels, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

_MOST_ROWS = 16


def draw_maps(
    ax: Axes | None,
    series: np.ndarray,
    names: Sequence[str],
    evidence: np.ndarray,
    time_map: np.ndarray,
    heat: np.ndarray | None,
    labels: list[str],
    row_kind: str,
) -> list[Axes]:
    """Stack the variables of most `evidence`, the time map and, if there is one, the map of `labels`."""
    traces = _strongest(evidence)
    rows = [] if heat is None else _strongest(heat.max(axis=0))
    heights = [max(len(traces), 3.0), 1.2] + ([max(len(rows), 2.0)] if rows else [])
    axes = panels(ax, heights, (9, 1.8 + 0.27 * sum(heights)), sharex=True)

    _draw_series(axes[0], series[:, traces], [names[i] for i in traces])
    axes[0].set_ylabel(_axis_label("variable", len(traces), series.shape[1]))
    image = _draw_heat(axes[1], time_map[None], ["time map"])
    if heat is not None:
        image = _draw_heat(axes[2], heat[:, rows].T, [labels[i] for i in rows])
        axes[2].set_ylabel(_axis_label(row_kind, len(rows), len(labels)))
    label_steps(axes)
    colour_bar(axes[-1], image, ticks=[0, 1], label="evidence")
    return axes


def _strongest(scores: np.ndarray) -> list[int]:
    return sorted(np.argsort(-scores, kind="stable")[:_MOST_ROWS].tolist())


def _axis_label(kind: str, shown: int, total: int) -> str:
    return kind if shown == total else f"{kind} (top {shown} of {total})"


def _draw_series(ax: Axes, series: np.ndarray, names: list[str]) -> None:
    """Give each variable a lane of its own, with its range in the user's units beside it."""
    lows, highs = np.fmin.reduce(series), np.fmax.reduce(series)
    lanes = (series - (lows + highs) / 2) / np.where(highs > lows, highs - lows, 1)
    ax.plot(np.arange(len(names)) - 0.85 * lanes, color="0.2", linewidth=1)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_yticks(range(len(names)), [plain(name, 28, names) for name in names])
    for lane, (low, high) in enumerate(zip(lows, highs, strict=True)):
        text = "no readings" if np.isnan(low) else f"{_number(low)} to {_number(high)}"
        ax.text(1.01, lane, text, transform=ax.get_yaxis_transform(), va="center", size="small", color="0.35")


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.3g}"


def _draw_heat(ax: Axes, heat: np.ndarray, labels: list[str]) -> AxesImage:
    image = ax.imshow(heat, cmap="coolwarm", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.set_yticks(range(len(labels)), [plain(label, 28, labels) for label in labels])
    if not heat.any():
        message = "empty: no evidence for this class"
        ax.text(0.5, 0.5, message, transform=ax.transAxes, ha="center", va="center", color="white")
    return image
