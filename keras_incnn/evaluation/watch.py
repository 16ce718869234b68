"""Event scores under cross-validation: each fold's model watches its own rows, and all are scored as one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from keras_incnn.data.validation import as_names, chunks
from keras_incnn.data.windows import Windows
from keras_incnn.evaluation.answers import answer
from keras_incnn.events.behind import Behind, cover
from keras_incnn.events.rule import COMMONEST, UNDECIDED, normal_code
from keras_incnn.events.scan import scan
from keras_incnn.events.scoring import EventScoring
from keras_incnn.events.tuning import untuned
from keras_incnn.events.watcher import Model, window_by_window
from keras_incnn.targets import Classes, Target

type Watched = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Some rows, the class that was held at each, and whether it had an answer."""


@dataclass(frozen=True)
class Watch:
    """`has_gaps` says that the windows have missing values, which shows that the estimator takes them."""

    behind: Behind
    target: Classes
    normal: int | None
    window: int
    has_gaps: bool

    @classmethod
    def of(cls, estimator: Any, target: Target, X: Any, y: np.ndarray, normal: Any) -> Self | None:
        """None unless there are probabilities, and `X` are windows of logs within which the label changes."""
        if not (
            isinstance(target, Classes) and hasattr(estimator, "predict_proba") and isinstance(X, Windows)
        ):
            return None
        commonest = int(np.bincount(target.encode(y)).argmax())
        normal = commonest if normal is COMMONEST else normal_code(normal, target.classes)
        if X.row_labels is None or not (behind := Behind.of(X, y)).label_changes or behind.log.labels is None:
            return None
        return cls(behind, target, normal, X.window, any(np.isnan(chunk).any() for chunk in chunks(X)))

    def follow(self, fitted: Any, tested: np.ndarray) -> Watched:
        """What the alarm rule of `fitted` holds at the rows of the windows `tested`."""
        log, since, until = self.behind.log, self.behind.since[tested], self.behind.until[tested]
        # Training keeps a window away from the tested ones. The rule warms up on those rows.
        early = np.maximum(until - 2 * self.window, self.behind.begins[tested])
        among = cover(np.minimum(early, since), until, len(log.rows))
        line = scan(self._model(fitted), replace(log, labels=None, among=among))
        own = np.flatnonzero(cover(since, until, len(log.rows)))
        return own, line.held[own], line.answered[own]

    def score(self, folds: Iterable[Watched | None]) -> dict[str, Any]:
        """The fields of an `Evaluation` that are about events."""
        count = len(self.behind.log.rows)
        held, answered, owned = np.full(count, UNDECIDED), np.zeros(count, bool), np.zeros(count, bool)
        for rows, *values in filter(None, folds):
            held[rows], answered[rows], owned[rows] = *values, True
        log = replace(self.behind.log, among=owned)
        scoring = EventScoring(log, self.target.classes, self.normal, self.window, held)
        return {"event_scores": scoring.scores(answered), "true_events": scoring.true_events}

    def _model(self, fitted: Any) -> Model:
        """Our estimators bring their tuned rule. Any other gets the untuned one."""
        classes, variables = self.target.classes, self.behind.log.rows.shape[1]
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
