"""What an estimator does with a whole log, or with a live one."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.utils.validation import check_is_fitted

from keras_incnn.bank.snapshot import Snapshot
from keras_incnn.events.columns import refuse_several_recordings
from keras_incnn.events.event import Terms
from keras_incnn.events.logs import as_log
from keras_incnn.events.monitor import Monitor
from keras_incnn.events.rule import COMMONEST, AlarmRule, normal_code
from keras_incnn.events.scan import scan
from keras_incnn.events.tuning import Rehearsal, untuned
from keras_incnn.events.watcher import Model, window_by_window
from keras_incnn.explainers.contributions import Contributions, is_additive
from keras_incnn.results.alarm_trade import AlarmTrade
from keras_incnn.results.timeline import Timeline
from keras_incnn.training.fit import Fit
from keras_incnn.training.task import TrainingData

_EXPLAINED_AT_ONCE = 256


class WatchesLogs:
    """Gives a `FittedEstimator` its `scan` and `monitor`.

    Attributes:
        alarms_: A classifier's alarm `rule`, and the held-out answers that it was tuned on, as dictionaries.
    """

    alarms_: dict[str, Any] | None

    def scan(
        self: Any,
        log: Any,
        y: Any = None,
        *,
        time: Any = None,
        threshold: float | None = None,
        normal: Any = COMMONEST,
    ) -> Timeline:
        """Answer for every row of `log`, and group the answers into events.

        Args:
            log: `Recordings`, or one recording as a `DataFrame` or a `(rows, variables)` array.
            y, time: Each row's label and time, or the name of a frame's column. With labels, the events
                are scored. `Recordings` bring both, and a frame its dates.
            threshold: The probability at which an alarm opens. A higher one is later, and false less
                often. The default was tuned by `fit`: see `alarm_trade`.
            normal: The class that raises no alarm. By default the commonest in training, or that given to
                `set_alarms`. With None, the events are the segments of every class.
        """
        model, trained = self.watched(threshold, normal), self.reading_
        if isinstance(log, pd.DataFrame):
            refuse_several_recordings(log, trained.get("recording") or ())
            answer = trained.get("label") or trained.get("target")
            y = answer if y is None and answer in log else y
            time = trained["time"] if time is None and trained.get("time") in log else time
        return scan(model, as_log(log, self.variable_names_, y, time), self.relied_on())

    def monitor(
        self: Any, *, time: Any = None, threshold: float | None = None, normal: Any = COMMONEST
    ) -> Monitor:
        """A `Monitor`, whose `update(row)` gives what `scan` would. `time` is the key of a row's time."""
        return Monitor(self.watched(threshold, normal), self.reading_.get("time") if time is None else time)

    def watched(self: Any, threshold: float | None = None, normal: Any = COMMONEST) -> Model:
        """The estimator as `scan` and `monitor` see it."""
        check_is_fitted(self)
        window, classes = self.input_shape_[0], getattr(self, "classes_", None)
        slide = partial(_slide, self, self.model_.snapshot() if self.network_predicts_ else None)
        model = Model(window, self.variable_names_, slide, self.model_.takes_gaps)
        if classes is None:
            if threshold is not None or normal is not COMMONEST:
                raise ValueError(
                    "A regressor raises no alarms, so it takes no threshold and no normal class."
                )
            return model
        reasons = partial(_reasons, self) if is_additive(self) else None
        return replace(model, classes=classes, rule=alarm_rule(self, threshold, normal), reasons=reasons)

    def relied_on(self: Any) -> list[str]:
        """The variables that have a share, most important first."""
        scores = self.importances().scores
        return list(dict.fromkeys(name for term, share in scores.items() if share for name in term))


def _slide(estimator: Any, snapshot: Snapshot | None, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outputs and the unfamiliar marks of every window. The default network's share their work."""
    window, target = estimator.input_shape_[0], estimator.target_
    if snapshot is None:
        outputs = window_by_window(
            estimator._outputs, rows, window, target.outputs, estimator.model_.takes_gaps
        )
        return outputs, estimator._marks(sliding_window_view(rows, window, axis=0).mT)
    scores, marks = snapshot.slide(rows)
    outputs = target.link(scores.astype(np.float64))
    if (empty := np.isnan(rows).all(axis=1)).any():
        outputs[sliding_window_view(empty, window).all(axis=1)] = np.nan
    return outputs, marks


def fit_alarms(data: TrainingData, fit: Fit) -> dict[str, Any]:
    """A classifier's `alarms_`."""
    rehearsal = None
    if fit.held_out is not None and fit.units is not None:
        rehearsal = Rehearsal.of(data.X, data.y, data.target.link(fit.held_out), fit.units)
    normal = int(np.bincount(data.y).argmax())
    rule = untuned(normal, data.X.shape[1]) if rehearsal is None else rehearsal.tune(normal)
    return {"rule": asdict(rule), "rehearsal": rehearsal and asdict(rehearsal)}


def alarm_rule(classifier: Any, threshold: float | None, normal: Any) -> AlarmRule:
    """The stored rule, tuned again if another class is to be normal."""
    rule = classifier.alarms_ and AlarmRule(**classifier.alarms_["rule"])
    if normal is not COMMONEST:
        code = normal_code(normal, classifier.classes_)
        if rule is None or code != rule.normal:
            rehearsal = _rehearsal(classifier)
            rule = untuned(code, classifier.input_shape_[0]) if rehearsal is None else rehearsal.tune(code)
    if rule is None:
        raise ValueError(
            "This model is of format 1, which holds no alarm rule. Fit it again, or name the normal class "
            "to use a rule that is not tuned."
        )
    return rule if threshold is None else replace(rule, threshold=threshold)


def alarm_trade(classifier: Any, normal: Any) -> AlarmTrade:
    if (rehearsal := _rehearsal(classifier)) is None:
        raise ValueError(
            "This model kept no held-out answers along a log, so its alarm rule is not tuned. Fit it again, "
            "as the default InCNN and to windows of logs, or `scan` a labelled log at several thresholds."
        )
    rule = alarm_rule(classifier, None, normal)
    return AlarmTrade(rehearsal.trade(rule), rule.threshold, rehearsal.step)


def _rehearsal(classifier: Any) -> Rehearsal | None:
    stored = classifier.alarms_ and classifier.alarms_["rehearsal"]
    return stored and Rehearsal(**stored)


def _reasons(classifier: Any, windows: np.ndarray, labels: list[Any]) -> list[tuple[Terms, str]]:
    found, explainer = [], Contributions(classifier)
    for start in range(0, len(windows), _EXPLAINED_AT_ONCE):
        part = slice(start, start + _EXPLAINED_AT_ONCE)
        parts = explainer.explain(windows[part], np.array(labels[part]))
        for sample in range(len(parts.logit)):
            reasons = dict(parts.reasons(sample))
            found.append((tuple(reasons), "; ".join(reasons.values())))
    return found
