"""Chooses the window's length on held-out units."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from tqdm import tqdm

from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.data.units import evidence_units
from keras_incnn.data.windows import Windows, default_step
from keras_incnn.estimators.base import SeriesEstimator
from keras_incnn.estimators.incnn import InCNNClassifier, InCNNRegressor
from keras_incnn.results.window_choice import WindowChoice
from keras_incnn.targets import Classes, Target
from keras_incnn.training.fit import Fit
from keras_incnn.training.task import TrainingData

_LADDER = (4, 8, 16, 32, 64, 128, 256, 512)
_SCORED_ROWS = 2500
_LEAST_SHARE_SCORED, _FEWEST_WINDOWS_ON_END = 2 / 3, 16
_TIE = 0.005  # Of the loss of a constant answer.


def choose_window(
    recordings: Recordings,
    lengths: Sequence[int] | None = None,
    *,
    estimator: Any = None,
    random_state: Any = 0,
    verbose: int = 0,
) -> WindowChoice:
    """Fit the default InCNN at several window lengths, and choose the one with the least held-out loss.

    Every length answers for the same rows: those that end a full window of the longest. Of lengths that
    tie, the shortest is chosen, since it answers soonest.

    Args:
        recordings: From `keras_incnn.data.read`, with a label or a target. Leave a test set out of them.
        lengths: By default 4, 8, 16 and so on as far as the recordings allow, then two beside the best.
        estimator: An `InCNNClassifier` or `InCNNRegressor` of the default design, for its other arguments.
    """
    if not isinstance(recordings, Recordings):
        raise TypeError("`recordings` must come from `keras_incnn.data.read`, which also takes a DataFrame.")
    if recordings.classes is None and recordings.targets is None:
        raise ValueError(f"{recordings.source} has no labels to choose a window by.")
    if estimator is None:
        kind = InCNNRegressor if recordings.classes is None else InCNNClassifier
        estimator = kind(random_state=random_state)
    ladder = _ladder(recordings) if lengths is None else sorted({*lengths})
    if not ladder or not all(default_step(length, None) for length in ladder):
        raise ValueError("`lengths` must hold at least one length.")
    longest = recordings.windows(ladder[-1], max(len(recordings.rows) // _SCORED_ROWS, 2))
    trial = _Trial(estimator, longest)
    with tqdm(None, "Choosing the window", unit="fit", disable=not verbose) as bar:
        for length in ladder:
            trial.add(length)
            bar.update()
            if lengths is None and trial.is_past_the_best():
                break
        best = trial.best()
        for length in () if lengths else (best * 3 // 4, best * 3 // 2):
            if length < longest.window:
                trial.add(length)
                bar.update()
    best = trial.best()
    return WindowChoice(
        best, min(longest.step, default_step(best, None)), trial.table(), trial.rows, trial.units
    )


def _ladder(recordings: Recordings) -> list[int]:
    """The lengths that leave most rows of every class to be scored, and enough windows to hold some out."""
    sizes = np.diff(recordings.breaks, append=len(recordings.rows))
    depth = np.arange(len(recordings.rows)) - recordings.breaks.repeat(sizes)
    strata = np.zeros(len(depth), int) if recordings.labels is None else recordings.labels + 1
    counts = np.bincount(strata)

    def fits(length: int) -> bool:
        kept = np.bincount(strata, depth >= length - 1)
        enough = len(depth) >= _FEWEST_WINDOWS_ON_END * length
        return enough and kept.sum() >= _LEAST_SHARE_SCORED * len(depth) and all(4 * kept >= counts)

    if not (ladder := [length for length in _LADDER if fits(length)]):
        raise ValueError(f"{recordings.source} is too short to compare windows on. Name the length yourself.")
    return ladder


class _Trial:
    """The held-out scores of the same last rows, by length."""

    def __init__(self, estimator: SeriesEstimator, longest: Windows) -> None:
        self._estimator, self._longest = estimator, longest
        self._target: Target = estimator._target_kind.of(longest.y)
        self._y = self._target.encode(longest.y)
        self._unit = evidence_units(longest)
        self._scores: dict[int, np.ndarray] = {}

    def add(self, length: int) -> None:
        longest, fits = self._longest, []
        cut = longest.window - length
        windows = replace(longest, window=length, first=longest.first + cut, starts=longest.starts + cut)
        estimator = clone(self._estimator)

        def fit_network(data: TrainingData) -> Fit:
            fits.append(estimator._fit_network(data))
            return fits[0]

        estimator._fit(fit_network, estimator._takes_gaps, windows, None, None, None, None, explains=False)
        if fits[0].held_out is not None:
            self._scores[length] = fits[0].held_out
        if length not in self._scores or not self.rows:
            raise ValueError(
                "No rows were held out to compare windows on. That needs the default InCNN and more data."
            )

    @property
    def _scored(self) -> np.ndarray:
        return ~np.any([np.isnan(scores[:, 0]) for scores in self._scores.values()], axis=0)

    @property
    def rows(self) -> int:
        return int(self._scored.sum())

    @property
    def units(self) -> int:
        return len(np.unique(self._unit[self._scored]))

    def table(self) -> pd.DataFrame:
        """`error` is the standard error, over units, of the loss's distance from the least."""
        target, scored, lengths = self._target, self._scored, sorted(self._scores)
        y, scores = self._y[scored], np.array([self._scores[n][scored] for n in lengths], float)
        losses = target.loss(y, scores)
        excess = pd.DataFrame((losses - losses[losses.mean(axis=1).argmin()]).T)
        error = np.linalg.norm((excess - excess.mean()).groupby(self._unit[scored]).sum(), axis=0) / len(y)
        table = pd.DataFrame({"window": lengths, "loss": losses.mean(axis=1), "error": error})
        if isinstance(target, Classes):
            return table.assign(accuracy=(scores.argmax(axis=2) == y).mean(axis=1))
        return table.assign(rmse=np.sqrt(np.square(target.link(scores)[..., 0] - y).mean(axis=1)))

    def best(self) -> int:
        table = self.table()
        constant = self._target.loss(
            self._y, np.tile(self._target.baseline(self._y), (len(self._y), 1))
        ).mean()
        return int(table["window"][table["loss"] <= table["loss"].min() + _TIE * constant].iloc[0])

    def is_past_the_best(self) -> bool:
        """Whether the last two lengths are both clearly worse than a shorter one."""
        table = self.table()
        return len(table) > 2 and bool((table["loss"] - table["loss"].min() > 2 * table["error"])[-2:].all())
