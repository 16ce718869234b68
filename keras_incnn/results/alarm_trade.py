"""What the alarm threshold trades: delay and missed events against false alarms."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from keras_incnn.results.base import Result
from keras_incnn.results.drawing import panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class AlarmTrade(Result):
    """The alarm rule at several thresholds, on training windows that were held out in turn.

    Those windows lie `step` rows apart, so delays are known to about that. `threshold` is the one in use.
    """

    table: pd.DataFrame
    threshold: float
    step: int

    def title(self) -> str:
        return f"Alarms on held-out training data; the threshold {self.threshold:g} is in use. Delays in rows"

    def to_frame(self) -> pd.DataFrame:
        """A row a threshold: the events found and missed, the false alarms, and the median delay."""
        return self.table.copy()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Delay against false alarms. Each point has its threshold, and the events that it misses."""
        [ax] = panels(ax, [1], (7.5, 4.6))
        table = self.table.dropna()
        places = table[["false_alarms_per_1000_rows", "median_delay"]]
        ax.plot(*places.to_numpy().T, "o-", color="#2a72b5", markersize=4, linewidth=1)
        chosen = places[table["threshold"] == self.threshold].to_numpy().T
        ax.plot(*chosen, "o", color="#cf4a33", markersize=9, label=f"in use: {self.threshold:g}")
        for place, alike in table.groupby(list(places)):
            text = ", ".join(f"{threshold:g}" for threshold in alike["threshold"])
            if missed := alike["missed"].max():
                text += f" (misses {missed})"
            ax.annotate(text, place, (7, 3), textcoords="offset points", fontsize="small")
        ax.margins(0.18, 0.12)
        ax.set(xlabel="False alarms in 1,000 normal rows", ylabel="Median delay (rows)")
        ax.set_xticks([tick for tick in ax.get_xticks() if 0 <= tick <= ax.get_xlim()[1]])
        events = (self.table["found"] + self.table["missed"]).max()
        ax.set_title(f"The alarm threshold, on {events:,} held-out events", fontsize="medium")
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False)
        return ax
