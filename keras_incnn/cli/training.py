"""The estimator that the options describe."""

from dataclasses import dataclass, fields
from typing import Any, Self

import keras_incnn as ki
from keras_incnn.cli.console import start_tensorflow


@dataclass(frozen=True)
class Recipe:
    """The options that `fit` and `evaluate` share."""

    kind: str
    seed: int
    head: str = "network"
    class_weight: str | None = None

    @classmethod
    def take(cls, settings: dict[str, Any]) -> Self:
        """Remove these options from `settings`."""
        return cls(
            **{field.name: settings.pop(field.name) for field in fields(cls) if field.name in settings}
        )

    def estimator(self, **more: Any) -> Any:
        start_tensorflow()
        kind = ki.InCNNClassifier if self.kind == "incnn" else ki.MTEXClassifier
        return kind(head=self.head, class_weight=self.class_weight, random_state=self.seed, **more)
