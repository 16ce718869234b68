"""The options about alarms."""

from dataclasses import dataclass, fields
from typing import Any, Self

import click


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
            **{field.name: settings.pop(field.name) for field in fields(cls) if field.name in settings}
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
            raise ValueError("A number raises no alarms: leave out --normal, --segments and --threshold.")
        given: dict[str, Any] = {"normal": self.normal} if self.segments or self.normal is not None else {}
        normal_code(self.normal, classes)
        if self.threshold is not None:
            given["threshold"] = AlarmRule(None if self.segments else 0, self.threshold, 0).threshold
        return given

    def apply(self, estimator: Any) -> None:
        if given := self.arguments(getattr(estimator, "classes_", None)):
            estimator.set_alarms(**given)
