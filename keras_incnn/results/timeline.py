"""A model's answer for every row of a log, and the events in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_incnn.data.terms import marked_names
from keras_incnn.results.base import Result
from keras_incnn.results.event_words import describe_counts, describe_scores
from keras_incnn.results.timeline_plot import plot_timeline

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Timeline(Result):
    """What `scan` found. Rows count from 0 in each recording, and an `end` is the last row that belongs.

    Attributes:
        events: A row an event: see `keras_incnn.events.event.Event`. With labels, `verdict` says whether
            an alarm was "right", "false", a "repeat" or of the "wrong class".
        true_events: With labels, a row for each stretch of a class that is not normal, with its delay.
        scores: With labels: `found`, `missed`, `false_alarms`, `median_delay` and more. Else None.
        outputs: `(rows, outputs)`: the probabilities or the number, and NaN where there is no answer.
        held: For each row, the position in `classes` that the alarm rule holds, or -1.
        normal, threshold: The position of the normal class, and the probability at which alarms open.
        deciding: The variables behind the events, then those that the model relies on most.
    """

    events: pd.DataFrame
    true_events: pd.DataFrame | None
    scores: Mapping[str, Any] | None
    recordings: np.ndarray
    offsets: np.ndarray
    times: pd.Index | None
    readings: np.ndarray
    given: Any
    outputs: np.ndarray
    held: np.ndarray
    unfamiliar: np.ndarray
    variable_names: tuple[str, ...]
    deciding: tuple[str, ...]
    classes: np.ndarray | None
    normal: int | None
    threshold: float | None
    window: int

    @property
    def answered(self) -> np.ndarray:
        """For each row, whether it has an answer."""
        return ~np.isnan(self.outputs[:, 0])

    def title(self) -> str:
        rows = f"{len(self.outputs):,} rows, {self.answered.sum():,} with an answer"
        text = f"{rows}: {describe_counts(self.events, self.classes, self.normal)}"
        return text if self.scores is None else f"{text}. {describe_scores(self.scores)}"

    def to_frame(self) -> pd.DataFrame:
        """A row for each row of the log. `label` is its window's class, and `alarm` the open event's."""
        sizes = np.diff(self.offsets)
        table = {
            "recording": pd.Index(self.recordings.tolist()).repeat(sizes),
            "row": np.arange(len(self.outputs)) - self.offsets[:-1].repeat(sizes),
            "time": self.times,
        }
        if self.classes is None:
            table |= {"prediction": self.outputs[:, 0], "given_target": self.given}
        else:
            classes = pd.array(self.classes.tolist())
            codes = np.where(self.answered, np.nan_to_num(self.outputs).argmax(axis=1), -1)
            table["label"] = classes.take(codes, allow_fill=True)
            table["alarm"] = classes.take(np.where(self.held == self.normal, -1, self.held), allow_fill=True)
            table["given_label"] = self.given
            table |= {f"probability_{name}": p for name, p in zip(self.classes, self.outputs.T, strict=True)}
        table |= {"unfamiliar": self._named(self.unfamiliar), "missing": self._named(np.isnan(self.readings))}
        return pd.DataFrame({name: column for name, column in table.items() if column is not None})

    def summary(self) -> pd.DataFrame:
        """The events, with alarms first."""
        table = self.events.iloc[np.argsort(self.events["peak"].isna(), kind="stable")]
        span = ["start", "end"] if self.times is None else ["start_time", "end_time"]
        shown = ["recording"] * (len(self.recordings) > 1) + ["label", *span, "confidence", "verdict", "why"]
        return table.filter(shown)

    def plot(self, ax: Axes | None = None, variables: Any = None, recording: Any = None) -> list[Axes]:
        """True and found events, the probability or the number, and three deciding `variables`."""
        first, stop = 0, len(self.outputs)
        if recording is not None:
            if recording not in (names := self.recordings.tolist()):
                raise ValueError(f"There is no recording {recording!r}. The first is {names[0]!r}.")
            first, stop = self.offsets[names.index(recording) :][:2]
        variables = self.deciding[:3] if variables is None else np.atleast_1d(variables).tolist()
        if unknown := [name for name in variables if name not in self.variable_names]:
            raise ValueError(f"{unknown[0]!r} is none of the variables {list(self.variable_names)}.")
        return plot_timeline(self, ax, variables, first, stop)

    def spans(self, events: pd.DataFrame) -> np.ndarray:
        """The first and last row of each of `events`, counted through all recordings."""
        offsets = dict(zip(self.recordings.tolist(), self.offsets, strict=False))
        return (
            events[["start", "end"]].to_numpy(int)
            + np.array([offsets[n] for n in events["recording"]], int)[:, None]
        )

    def signal(self) -> tuple[str, np.ndarray]:
        """The one curve that sums the answers up, and its name."""
        if self.classes is None:
            return "Prediction", self.outputs[:, 0]
        if self.normal is None:
            return "Probability of the segment's class", self.outputs[np.arange(len(self.held)), self.held]
        others = np.delete(self.classes, self.normal)
        name = f"class {others[0]}" if len(others) == 1 else f"any class but {self.classes[self.normal]}"
        return f"Probability of {name}", 1 - self.outputs[:, self.normal]

    def _named(self, marks: np.ndarray) -> Any:
        """For each row, the names of its marked variables as one text."""
        named, codes = marked_names(marks, self.variable_names)
        return pd.array([*map(", ".join, named)], "str").take(codes)
