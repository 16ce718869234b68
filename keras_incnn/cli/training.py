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
    conditions: tuple[str, ...] = ()
    is_numeric: bool = False

    @classmethod
    def take(cls, settings: dict[str, Any], is_numeric: bool = False) -> Self:
        """Remove these options from `settings`."""
        given = {field.name: settings.pop(field.name) for field in fields(cls) if field.name in settings}
        recipe = cls(**given, is_numeric=is_numeric)
        for_classes = {"--model mtex": recipe.kind == "mtex", "--head": recipe.head != "network"}
        for_classes["--class-weight"] = bool(recipe.class_weight)
        if is_numeric and (flags := [flag for flag, used in for_classes.items() if used]):
            raise ValueError(f"{flags[0]} is for classes, and the target is a number. Leave it out.")
        if recipe.conditions and recipe.kind == "mtex":
            raise ValueError("--conditions needs the default model. Leave out --model mtex.")
        start_tensorflow()  # All has been checked, and no other import may start it aloud.
        return recipe

    def estimator(self, **more: Any) -> Any:
        more |= {"conditions": list(self.conditions)} if self.conditions else {}
        if self.is_numeric:
            return ki.InCNNRegressor(random_state=self.seed, **more)
        kind = ki.InCNNClassifier if self.kind == "incnn" else ki.MTEXClassifier
        return kind(head=self.head, class_weight=self.class_weight, random_state=self.seed, **more)
