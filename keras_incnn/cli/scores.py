"""An `Evaluation`, as lines for people and as values for scripts."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_incnn.cli.console import Console, indented
from keras_incnn.data.readers.account import quote
from keras_incnn.evaluation.answers import intervals_of
from keras_incnn.events.behind import Behind
from keras_incnn.events.scan import scan
from keras_incnn.report.numbers import covered
from keras_incnn.results.evaluation import Evaluation, figure
from keras_incnn.results.event_words import describe_scores
from keras_incnn.targets import COVERAGE

_SHOWN_CLASSES, _WIDEST_CONFUSION = 30, 8


def show_scores(checked: Evaluation, console: Console, is_weighted: bool) -> None:
    """The leading figure, then the others beside the baselines', then each class."""
    rows = [["", "model", "95% interval", *checked.baselines]]
    for name, value in checked.scores.items():
        rivals = [figure(scores[name]) for scores in checked.baselines.values()]
        rows.append([checked.name(name), figure(value), _span(*checked.intervals[name]), *rivals])
    lines = [headline(checked), *_remarks(checked), "", *_aligned(rows)]
    if checked.confusion is not None:
        lines += ["", *_classes(checked)]
        missed = checked.by_class.query("recall < 0.5 and samples < samples.mean() / 2").index
        for name in () if is_weighted else missed[:1]:
            lines.append(f"The rare class {quote(name)} is mostly missed. Try --class-weight balanced.")
    if checked.event_scores is not None:
        lines += ["", describe_scores(checked.event_scores)]
    console.say("", *(line.rstrip() for line in indented(lines)))


def brief(checked: Evaluation) -> list[str]:
    """The figures in a few lines."""
    others = [f"{checked.name(name)} {figure(value)}" for name, value in list(checked.scores.items())[1:]]
    return [headline(checked), _capital(", ".join(others)), *_remarks(checked)]


def headline(checked: Evaluation) -> str:
    name = checked.headline
    return (
        f"{_capital(checked.name(name))} on {checked.scored_on} ({checked.samples:,} windows): "
        f"{figure(checked.scores[name])}, 95% interval {_span(*checked.intervals[name])}"
    )


def coverage(estimator: Any, windows: Any) -> tuple[np.ndarray | None, list[str], dict[str, Any]]:
    """A regressor's intervals, and how they fare against any true values: as lines, and for scripts."""
    if not hasattr(estimator, "predict_interval"):
        return None, [], {}
    share, width = covered(intervals := intervals_of(estimator, windows), np.asarray(windows.y, float))
    line = (
        f"The {COVERAGE:.0%} intervals hold {share or 0:.1%} of the true values. Mean width: {figure(width)}"
    )
    return intervals, [] if share is None else [line], {"coverage": share}


def show_events(estimator: Any, windows: Any, console: Console) -> dict[str, Any] | None:
    """The event scores on the rows of `windows`, if they are of logs within which the class changes."""
    behind, model = Behind.of(windows, windows.y), estimator.watched()
    if (rule := model.rule) is None or not behind.label_changes or behind.log.labels is None:
        return None
    scores = scan(model, behind.log).scores or {}
    at = f"at a threshold of {rule.threshold:g}{'' if estimator.alarms_['rehearsal'] else ', not tuned'}"
    words = f"Segments change {at}"
    if rule.normal is not None:
        normal = f"class {model.classes[rule.normal]} is normal (see --threshold, --normal, --segments)"
        words = f"Alarms open {at}, and {normal}"
    console.say("", *indented([describe_scores(scores), words]))
    return dict(scores)


def as_values(checked: Evaluation | None) -> dict[str, Any]:
    """The same keys for every command. A figure that is undefined or unbounded is None."""
    keys = ["scores", "intervals", "baselines", "better_than_chance", "p_value", "note", "leaks"]
    keys += ["scored_on", "unscored", "confusion", "f1_class", "event_scores"]
    if checked is None:
        return dict.fromkeys([*keys, "accuracy", "by_class"])
    values = {key: getattr(checked, key) for key in keys}
    by_class = {str(name): row for name, row in checked.by_class.to_dict("index").items()}
    return _finite(values | {"accuracy": checked.scores.get("accuracy"), "by_class": by_class})


def _remarks(checked: Evaluation) -> list[str]:
    verdict = f"Better than chance, p = {checked.p_value:.1g}." if checked.better_than_chance else ""
    return [*filter(None, [verdict, checked.reservation, checked.caution]), *checked.omissions()]


def _classes(checked: Evaluation) -> list[str]:
    """A line a class, with the confusion matrix if it is narrow. Of many classes, the worst."""
    table, matrix = checked.by_class.reset_index(), checked.confusion
    names = [str(name) for name in table["class"]]
    answers = names if matrix is not None and len(names) <= _WIDEST_CONFUSION else []
    rows = [["label", "windows", "precision", "recall", *(f"as {name}" for name in answers)]]
    for row in table.sort_values("recall", kind="stable")[:_SHOWN_CLASSES].sort_index().itertuples():
        shares = [
            "-" if math.isnan(value) else f"{value:.2f} ({low:.2f}-{high:.2f})"
            for value, low, high in (row[3:6], row[6:9])
        ]
        counts = [f"{count:,}" for count in matrix[row.Index]] if matrix is not None and answers else []
        rows.append([names[row.Index], f"{row.samples:,}", *shares, *counts])
    more = len(names) - _SHOWN_CLASSES
    return _aligned(rows) + [f"and {more:,} more classes"] * (more > 0)


def _span(low: float, high: float) -> str:
    return f"{figure(low)} to {figure(high)}" if math.isfinite(high - low) else "not known"


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in rows
    ]


def _finite(value: Any) -> Any:
    match value:
        case Mapping():
            return {key: _finite(item) for key, item in value.items()}
        case tuple():
            return [_finite(item) for item in value]
        case float() if not math.isfinite(value):
            return None
    return value
