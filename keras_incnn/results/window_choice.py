"""The window lengths that were tried, and the one chosen."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from keras_incnn.results.base import Result
from keras_incnn.results.drawing import panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class WindowChoice(Result):
    """Cut the recordings with `windows(window, step)`. Each length was scored on the same `rows`.

    The figures chose a setting, so they flatter it a little. `evaluate` or a test set gives the score.
    """

    window: int
    step: int
    table: pd.DataFrame
    rows: int
    units: int

    def title(self) -> str:
        return (
            f"Chose a window of {self.window:,} rows, by the held-out loss on {self.rows:,} rows "
            f"of {self.units:,} recordings or blocks of time"
        )

    def to_frame(self) -> pd.DataFrame:
        """A row a length: its `loss`, its standard `error` against the least, and a plainer figure."""
        return self.table.copy()

    def plot(self, ax: Axes | None = None) -> Axes:
        """The held-out loss by length."""
        [ax], table = panels(ax, [1], (6.5, 4)), self.table
        ax.errorbar(table["window"], table["loss"], table["error"], fmt="o-", color="#2a72b5", markersize=4)
        ax.axvline(self.window, color="#cf4a33", linewidth=1, linestyle="--", label="chosen")
        ax.set(xscale="log", xlabel="Window (rows)", ylabel="Held-out loss, ± its error against the least")
        ax.set_xticks(table["window"], table["window"])
        ax.minorticks_off()
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False)
        return ax
