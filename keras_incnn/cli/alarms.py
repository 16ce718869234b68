"""The options about alarms, and events as a table or in words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import click

if TYPE_CHECKING:
    import pandas as pd

    from keras_incnn.cli.console import Console


@dataclass(frozen=True)
class Alarming:
    """What the user said about the alarm rule. It is false if that is nothing."""

    normal: str | None = None
    segments: bool = False
    threshold: float | None = None

    @classmethod
    def take(cls, settings: dict[str, Any]) -> Self:
        """Remove these options from `settings`."""
        given = cls(
            settings.pop("normal", None), settings.pop("segments", False), settings.pop("threshold", None)
        )
        if given.normal is not None and given.segments:
            raise click.UsageError("--segments says that no class is normal. Pass it or --normal.")
        return given

    def __bool__(self) -> bool:
        return self != Alarming()

    def arguments(self, classes: Any) -> dict[str, Any]:
        """Those of `scan`, once they are seen to suit these classes."""
        from keras_incnn.events.rule import AlarmRule, normal_code

        if classes is None and self:
            raise ValueError(
                "A model of numbers raises no alarms: leave out --normal, --segments and --threshold."
            )
        given: dict[str, Any] = {"normal": self.normal} if self.segments or self.normal is not None else {}
        normal_code(self.normal, classes)
        if self.threshold is not None:
            given["threshold"] = AlarmRule(None if self.segments else 0, self.threshold, 0).threshold
        return given

    def apply(self, estimator: Any) -> None:
        if given := self.arguments(getattr(estimator, "classes_", None)):
            estimator.set_alarms(**given)


def describe_rule(estimator: Any) -> str:
    rule = estimator.watched().rule
    tuned = "" if estimator.alarms_["rehearsal"] else ", not tuned"
    if rule.normal is None:
        return f"Segments change at a threshold of {rule.threshold:g}{tuned}"
    normal = f"class {estimator.classes_[rule.normal]} is normal (see --threshold, --normal, --segments)"
    return f"Alarms open at a threshold of {rule.threshold:g}{tuned}, and {normal}"


def show_held_out(estimator: Any, windows: Any, console: Console) -> dict[str, Any] | None:
    """The event scores on the rows of `windows`, if they are of logs within which the class changes."""
    from keras_incnn.cli.console import indented
    from keras_incnn.events.behind import Behind
    from keras_incnn.events.scan import scan
    from keras_incnn.results.event_words import describe_scores

    behind = Behind.of(windows, windows.y)
    if not hasattr(estimator, "classes_") or not behind.label_changes or behind.log.labels is None:
        return None
    scores = scan(estimator.watched(), behind.log).scores or {}
    console.say("", *indented([describe_scores(scores), describe_rule(estimator)]))
    return dict(scores)


def for_a_file(events: pd.DataFrame) -> pd.DataFrame:
    """`events` with their terms as text."""
    from keras_incnn.data.terms import term_label

    return events.assign(terms=["; ".join(map(term_label, terms)) for terms in events["terms"]])
