"""From the user's files to samples. Nothing here needs TensorFlow, so a wrong column is reported at once."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from keras_incnn.data.layout import independent_units
from keras_incnn.data.rates import SAME_RATE
from keras_incnn.data.readers.account import quote
from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.sources import read_with
from keras_incnn.data.windows import Windows

# A column that had one of these roles in training keeps it, unless another is named.
_KEPT_ROLES = (
    "label",
    "target",
    "time",
    "recording",
    "ignore",
    "tag",
    "every",
    "missing",
    "packed",
    "day_first",
)


@dataclass(frozen=True)
class Source:
    """Data, and what the user said about it."""

    data: Any
    roles: Roles
    window: int | None = None
    step: int | None = None
    stretch: bool = False
    takes_gaps: bool = True
    """Whether the model that is to be trained does."""

    @classmethod
    def take(cls, settings: dict[str, Any]) -> Self:
        """Remove the options about data from `settings`. Those named as fields of `Roles` go there."""
        given = {field.name: settings.pop(field.name, None) for field in fields(Roles)}
        roles = Roles(**{name: value for name, value in given.items() if value not in (None, ())})
        cut = settings.pop("window", None), settings.pop("step"), settings.pop("stretch")
        return cls(settings.pop("data"), roles, *cut, settings.get("kind") != "mtex")

    def at(self, data: Path) -> Self:
        """Other data, of which the same holds."""
        return replace(self, data=data)


class Input(NamedTuple):
    """Samples, their source, and what there is to say of them. `account` has `warnings` too."""

    windows: Windows
    recordings: Recordings | None
    account: list[str]
    warnings: tuple[str, ...] = ()
    chosen: Any = None
    """What `--window auto` found."""

    @property
    def is_numeric(self) -> bool:
        """Whether the samples come with numbers to predict."""
        return self.recordings is not None and self.recordings.targets is not None


@dataclass(frozen=True)
class Habit:
    """How a model's training data were read and cut, so that other data are read alike.

    `reading` is the estimator's `reading_`. `step` is None if it was not fitted to windows.
    """

    variables: tuple[str, ...]
    steps: int
    step: int | None
    reading: dict[str, Any]
    is_numeric: bool
    takes_gaps: bool = True

    def roles(self, source: Source) -> Roles:
        right, wrong = ("target", "label") if self.is_numeric else ("label", "target")
        if getattr(source.roles, wrong):
            answers = "numbers" if self.is_numeric else "classes"
            raise ValueError(
                f"The model predicts {answers}. Name their column with --{right}, not --{wrong}."
            )
        unnamed = [role for role in _KEPT_ROLES if not getattr(source.roles, role)]
        kept = {role: self.reading[role] for role in unnamed if self.reading.get(role) not in (None, (), [])}
        return replace(source.roles, **kept, variables=self.variables, optional=tuple(kept), for_model=True)

    def read(self, source: Source) -> Recordings:
        recordings = read_with(source.data, self.roles(source))
        if source.step and self._takes_whole(recordings):
            raise ValueError("The model takes a whole recording as a sample, so --step does not apply.")
        if source.stretch and not self._takes_whole(recordings):
            raise ValueError("The model takes windows, so --stretch does not apply.")
        return recordings

    def cut(self, recordings: Recordings, source: Source) -> Input:
        """The samples to answer, with or without a label."""
        recordings = recordings if self.takes_gaps else recordings.filled()
        if self._takes_whole(recordings):
            stretch = source.stretch or self.reading.get("stretch", not self.takes_gaps)
            windows, gaps = recordings.whole(self.steps, labelled=False, stretch=stretch), []
        else:
            windows = recordings.windows(self.steps, source.step or self.step, labelled=False, empty=True)
            gaps = _rows_without_an_answer(recordings, windows)
        warnings = self.warnings(recordings.interval)
        return Input(windows, recordings, [*recordings.describe(windows), *gaps, *warnings], tuple(warnings))

    def warnings(self, interval: float | None) -> list[str]:
        """What there is to say of rows that lie `interval` apart."""
        expected = self.reading.get("interval")
        if not interval or not expected or 1 / SAME_RATE < interval / expected < SAME_RATE:
            return []
        return [
            f"The rows are {interval:g} apart in time, but were {expected:g} apart in training. "
            "Unless that is only another unit, the predictions are not to be trusted."
        ]

    def _takes_whole(self, recordings: Recordings) -> bool:
        return self.reading.get("whole", recordings.are_samples and self.step is None)


def for_training(source: Source) -> tuple[Input, Habit]:
    """The windows, or whole recordings, if a model can be trained on them."""
    recordings = _labelled(read_with(source.data, source.roles))
    recordings = recordings if source.takes_gaps else recordings.filled()
    if source.window is None:
        windows = recordings.whole(stretch=source.stretch)
    else:
        windows = recordings.windows(source.window, source.step)
    if recordings.targets is None:
        _check_classes(recordings, windows)
    elif not np.ptp(np.asarray(windows.y)):
        raise ValueError(f"The samples of {recordings.source} have one target value. Use a shorter --window.")
    account = recordings.describe(windows)
    if (independent := independent_units(windows).max() + 1) < len(set(windows.groups)):
        account.append(f"Recordings that share rows count as one, which leaves {independent:,}")
    reading = {role: getattr(source.roles, role) for role in _KEPT_ROLES}
    reading |= {"whole": source.window is None, "interval": recordings.interval, "stretch": source.stretch}
    reading |= {"every": recordings.every, "day_first": recordings.account.day_first}
    reading["packed"] = recordings.account.packed
    model = recordings.targets is not None, source.takes_gaps
    habit = Habit(windows.variable_names, windows.window, windows.step, reading, *model)
    return Input(windows, recordings, account), habit


def for_testing(habit: Habit, source: Source) -> Input:
    """The samples of a test set, read as `predict` would read them."""
    return habit.cut(_labelled(habit.read(source)), source)


def summary(samples: Input) -> dict[str, Any]:
    """What was read for training, for scripts."""
    windows = samples.windows
    return {
        "read": samples.account,
        "recordings": independent_units(windows).max() + 1,
        "variables": windows.variable_names,
        "windows": len(windows),
        "window": windows.window,
        "step": windows.step,
        "windows_tried": samples.chosen and samples.chosen.tried,
    }


def _labelled(recordings: Recordings) -> Recordings:
    if recordings.classes is None and recordings.targets is None:
        advice = "Name their column with --label, or give each class a subfolder. For a number, use --target."
        if recordings.are_samples:
            advice = "Each sample needs one, in an .npz file as the array 'y'."
        raise ValueError(f"{recordings.source} has no labels. {advice}")
    return recordings


def _check_classes(recordings: Recordings, windows: Windows) -> None:
    source, (classes, counts) = recordings.source, np.unique(np.asarray(windows.y), return_counts=True)
    if len(classes) < 2:
        hint = "Use a shorter --window." if np.asarray(recordings.classes).size > 1 else "It takes two."
        raise ValueError(f"The samples of {source} have one class only, {quote(classes[0])}. {hint}")
    if classes.dtype.kind == "f" and (fractions := classes[classes % 1 != 0]).size:
        raise ValueError(f"The labels of {source}, such as {fractions[0]}, are measurements. Pass --target.")
    if counts.max() == 1:
        raise ValueError(f"Each class of {source} has one sample only. Cut more with a shorter --window.")


def _rows_without_an_answer(recordings: Recordings, windows: Windows) -> list[str]:
    rows = len(recordings.rows)
    early = np.diff(recordings.breaks, append=rows).clip(max=windows.window - 1).sum()
    lines = [f"Rows without an answer, since they end no full window: {early:,} of {rows:,}"] * bool(early)
    more = f"Of the others, one in {windows.step} is answered. --step 1 answers all"
    return lines + [more] * (windows.step > 1)
