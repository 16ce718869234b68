"""The picture of one sample's activation maps."""

from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from keras_incnn.results.drawing import panels, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

    from keras_incnn.results.maps import ActivationMaps

_MOST_ROWS = 16
_MOST_CLASSES = 6


def draw_maps(maps: ActivationMaps, ax: Axes | None, sample: int, by_term: bool) -> list[Axes]:
    """Stack the series, the time map and, if there is one, the map by variable or term."""
    from matplotlib.ticker import MaxNLocator

    heat, labels = maps.rows(by_term)
    series = maps.series[sample]
    evidence = np.ptp(series, axis=0) if maps.variable_map is None else maps.variable_map[sample].max(axis=0)
    traces = _strongest(evidence)
    rows = [] if heat is None else _strongest(heat[sample].max(axis=0))
    heights = [max(len(traces), 3.0), 1.2] + ([max(len(rows), 2.0)] if rows else [])
    axes = panels(ax, heights, (9, 1.8 + 0.27 * sum(heights)), sharex=True)

    _draw_series(axes[0], series[:, traces], [maps.variable_names[i] for i in traces])
    axes[0].set_ylabel(_axis_label("variable", len(traces), series.shape[1]))
    axes[0].set_title(_heading(maps, sample), loc="left", fontsize="medium")
    image = _draw_heat(axes[1], maps.time_map[sample][None], ["time map"])
    if heat is not None:
        image = _draw_heat(axes[2], heat[sample][:, rows].T, [labels[i] for i in rows])
        axes[2].set_ylabel(_axis_label("term" if by_term else "variable", len(rows), len(labels)))
    for upper in axes[:-1]:
        upper.tick_params(labelbottom=False)
    axes[-1].set_xlabel("step")
    axes[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    bar = axes[-1].inset_axes((1.015, 0, 0.02, 1))
    axes[-1].figure.colorbar(image, cax=bar, ticks=[0, 1], label="evidence")
    return axes


def _strongest(scores: np.ndarray) -> list[int]:
    return sorted(np.argsort(-scores, kind="stable")[:_MOST_ROWS].tolist())


def _axis_label(kind: str, shown: int, total: int) -> str:
    return kind if shown == total else f"{kind} (top {shown} of {total})"


def _heading(maps: ActivationMaps, sample: int) -> str:
    probabilities = maps.probabilities[sample]
    likely = np.argsort(-probabilities, kind="stable")[:_MOST_CLASSES]
    likely = likely[(probabilities[likely] >= 0.005) | (np.arange(len(likely)) < 2)]
    shares = ",  ".join(f"{plain(maps.classes[i], 20, maps.classes)}: {probabilities[i]:.2f}" for i in likely)
    lines = [
        f"{maps.method}, sample {sample}: evidence for {plain(maps.target[sample])}",
        f"Probabilities   {shares}",
        plain(maps.note, 400),
    ]
    return "\n".join(fill(line, 90) for line in lines if line)


def _draw_series(ax: Axes, series: np.ndarray, names: list[str]) -> None:
    """Give each variable a lane of its own, with its range in the user's units beside it."""
    lows, highs = series.min(axis=0), series.max(axis=0)
    lanes = (series - (lows + highs) / 2) / np.where(highs > lows, highs - lows, 1)
    ax.plot(np.arange(len(names)) - 0.85 * lanes, color="0.2", linewidth=1)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_yticks(range(len(names)), [plain(name, 28, names) for name in names])
    ranges = [f"{_number(low)} to {_number(high)}" for low, high in zip(lows, highs, strict=True)]
    for lane, text in enumerate(ranges):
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
