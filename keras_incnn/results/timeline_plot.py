"""Draws a `Timeline`. The axis counts rows, so that a gap of a month takes no room."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_incnn.results.drawing import panels, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 2000
_LINE, _GIVEN, _DATA = "#2a72b5", "#17222e", "#8a949e"
_MOST_NAMED = 12


def envelope(values: np.ndarray, points: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At most `points` runs of rows, with the least and the most of each, so that no spike is lost.

    >>> [each.tolist() for each in envelope(np.array([1.0, 9, 2, np.nan, 3]), 3)]
    [[0, 2, 4], [1.0, 2.0, 3.0], [9.0, 2.0, 3.0]]
    """
    starts = np.arange(0, len(values), -(-len(values) // points))
    return starts, np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)


def plot_timeline(line: Any, ax: Axes | None, variables: Any, first: int, stop: int) -> list[Axes]:
    """The rows from `first` to before `stop`."""
    axes = panels(
        ax,
        [0.2 if line.classes is None else 0.8, 1, *[1] * len(variables)],
        (11, 3.6 + 1.3 * len(variables)),
        sharex=True,
    )
    _draw_events(axes[0], line, first, stop)
    name, signal = line.signal()
    curves = [
        (name, signal),
        *((name, line.readings[:, line.variable_names.index(name)]) for name in variables),
    ]
    for panel, (name, values) in zip(axes[1:], curves, strict=True):
        _draw_curve(panel, values[first:stop], first, _LINE)
        panel.set_title(plain(name, 80, line.variable_names), fontsize="small", loc="left", pad=2)
    if line.classes is not None:
        axes[1].set_ylim(-0.04, 1.04)
    elif line.given is not None:
        _draw_curve(
            axes[1], pd.Series(line.given).to_numpy(float, na_value=np.nan)[first:stop], first, _GIVEN
        )
        axes[1].legend(axes[1].lines, ["predicted", "true"], fontsize="small", frameon=False, ncols=2)
    edges = line.offsets[(line.offsets > first) & (line.offsets < stop)]
    for panel in axes:
        panel.vlines(edges, 0, 1, transform=panel.get_xaxis_transform(), color="#c4cbd3", linewidth=0.6)
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelbottom=panel is axes[-1], labelsize="small")
    axes[-1].set_xlim(first - 0.5, stop - 0.5)
    _label_rows(axes[-1], line, several=len(edges) > 0)
    return axes


def _draw_events(ax: Axes, line: Any, first: int, stop: int) -> None:
    from matplotlib.patches import Patch

    of_a_class = line.events["peak"].notna()
    lanes = {"true": line.true_events, "found": line.events[of_a_class], "data": line.events[~of_a_class]}
    if line.classes is None:
        del lanes["found"]
    lanes = {name: events for name, events in lanes.items() if events is not None}
    colours: dict[str, str] = {}
    for height, (lane, events) in enumerate(lanes.items()):
        spans = line.spans(events)
        shown = (spans[:, 1] >= first) & (spans[:, 0] < stop)
        labels = events["label"][shown].map(str)
        for label in labels.unique():
            other = (
                {"unfamiliar": "#e0c03a", "missing": _DATA, "gap": _GIVEN}[label] if lane == "data" else None
            )
            colours.setdefault(label, other or f"C{(3 + 7 * len(colours)) % 10}")
        bars, paint = [(a - 0.5, b - a + 1) for a, b in spans[shown]], [colours[label] for label in labels]
        # The edge keeps an event in view that is narrower than a pixel.
        ax.broken_barh(bars, (height - 0.35, 0.7), facecolors=paint, edgecolors=paint, linewidth=0.5)
    ax.set_yticks(range(len(lanes)), list(lanes))
    ax.set_ylim(len(lanes) - 0.5, -0.5)
    if 0 < len(colours) <= _MOST_NAMED:
        patches = [Patch(color=colour) for colour in colours.values()]
        names = [plain(label, 22, colours) for label in colours]
        ax.legend(
            patches, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=6, fontsize="small", frameon=False
        )


def _draw_curve(ax: Axes, values: np.ndarray, first: int, colour: str) -> None:
    starts, low, high = envelope(values, _POINTS)
    ax.plot(first + starts.repeat(2), np.c_[low, high].ravel(), color=colour, linewidth=0.8)


def _label_rows(ax: Axes, line: Any, several: bool) -> None:
    from matplotlib.ticker import MaxNLocator

    def label(position: float, _: Any) -> str:
        if not 0 <= (row := round(position)) < len(line.outputs):
            return ""
        recording = np.searchsorted(line.offsets, row, "right") - 1
        place = f"{row - line.offsets[recording]:,}" if line.times is None else str(line.times[row])
        return place.replace(" ", "\n") + f"\n{plain(line.recordings[recording], 20)}" * several

    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    ax.xaxis.set_major_formatter(label)
    ax.set_xlabel("Row" if line.times is None else "Time")
