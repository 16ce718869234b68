"""Event scores under cross-validation: each fold's model watches its own rows, and all are scored as one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_incnn.data.validation import as_names, chunks
from keras_incnn.data.windows import Windows
from keras_incnn.evaluation.answers import answer
from keras_incnn.events.logs import Log
from keras_incnn.events.rule import COMMONEST, UNDECIDED, normal_code
from keras_incnn.events.scan import scan
from keras_incnn.events.scoring import Scoring
from keras_incnn.events.tuning import untuned
from keras_incnn.events.watcher import Model, window_by_window
from keras_incnn.targets import Classes, Target

type Watched = list[tuple[slice, np.ndarray, np.ndarray]]
"""Some rows, the class that was held at each, and whether it had an answer."""


@dataclass(frozen=True)
class Watch:
    """The log behind some windows. Each window owns the rows `since` the one before, `until` its end."""

    log: Log
    target: Classes
    normal: int | None
    window: int
    recording: np.ndarray
    since: np.ndarray
    until: np.ndarray
    has_gaps: bool
    """Whether the windows have missing values, which shows that the estimator takes them."""

    @classmethod
    def of(cls, estimator: Any, target: Target, X: Any, y: np.ndarray, normal: Any) -> Self | None:
        """None unless there are probabilities, and `X` are windows of logs within which the label changes."""
        if not isinstance(target, Classes) or not hasattr(estimator, "predict_proba"):
            return None
        commonest = int(np.bincount(target.encode(y)).argmax())
        normal = commonest if normal is COMMONEST else normal_code(normal, target.classes)
        if not isinstance(X, Windows) or X.row_labels is None or not np.array_equal(np.asarray(X.y), y):
            return None
        offsets, first, recording = np.unique(X.first - X.starts, return_index=True, return_inverse=True)
        order, until = np.argsort(X.first), X.first + X.window
        follows = np.diff(recording[order]) == 0
        if not (follows & (y[order][1:] != y[order][:-1])).any():
            return None
        since = X.first.copy()
        # Rows that are further from any window were left out of `X`, and are none of its business.
        joined = follows & (np.diff(X.first[order]) <= 2 * max(X.window, X.step))
        since[order[1:][joined]] = until[order[:-1][joined]]
        part, times = slice(offsets[0], None), X.row_times
        edges = np.r_[offsets, len(X.rows)] - offsets[0]
        rows = np.asarray(X.rows[part], np.float32)
        log = Log(
            rows, X.groups[first], edges, None if times is None else pd.Index(times[part]), X.row_labels[part]
        )
        has_gaps = any(np.isnan(chunk).any() for chunk in chunks(X))
        return cls(log, target, normal, X.window, recording, since - offsets[0], until - offsets[0], has_gaps)

    def follow(self, fitted: Any, tested: np.ndarray) -> Watched:
        """What the alarm rule of `fitted` holds at the rows of the windows `tested`."""
        log, model, found = self.log, self._model(fitted), []
        tested = tested[np.argsort(self.since[tested])]
        apart = (self.since[tested[1:]] != self.until[tested[:-1]]) | (np.diff(self.recording[tested]) != 0)
        for a, b in pairwise([0, *(np.flatnonzero(apart) + 1), len(tested)]):
            first, stop = tested[a], self.until[tested[b - 1]]
            # Training keeps a window away from the tested ones. The rule warms up on those rows.
            start = max(self.until[first] - 2 * self.window, log.offsets[self.recording[first]])
            times = None if log.times is None else log.times[start:stop]
            line = scan(model, Log(log.rows[start:stop], log.names[:1], np.array([0, stop - start]), times))
            own = max(self.since[first], start)
            found.append((slice(own, stop), line.held[own - start :], line.answered[own - start :]))
        return found

    def score(self, folds: Iterable[Watched]) -> dict[str, Any]:
        """The fields of an `Evaluation` that are about events."""
        count = len(self.log.rows)
        held, answered, owned = np.full(count, UNDECIDED), np.zeros(count, bool), np.zeros(count, bool)
        for rows, *values in chain.from_iterable(folds):
            held[rows], answered[rows], owned[rows] = *values, True
        scoring = Scoring(self.log, self.target.classes, self.normal, self.window, held, owned)
        true_events = scoring.true_events.drop(columns=["start_time", "end_time"])
        return {"event_scores": scoring.scores(answered), "true_events": true_events}

    def _model(self, fitted: Any) -> Model:
        """Our estimators bring their tuned rule. Any other gets the untuned one."""
        classes, variables = self.target.classes, self.log.rows.shape[1]
        if hasattr(fitted, "watched") and np.array_equal(fitted.classes_, classes):
            return replace(
                fitted.watched(None, None if self.normal is None else classes[self.normal]), reasons=None
            )

        def slide(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            outputs = window_by_window(outputs_of, rows, self.window, len(classes), self.has_gaps)
            return outputs, np.zeros((len(outputs), variables), bool)

        def outputs_of(X: Any) -> Any:
            return answer(fitted, self.target, X).outputs

        names = as_names(None, variables)
        return Model(self.window, names, slide, self.has_gaps, classes, untuned(self.normal, self.window))
