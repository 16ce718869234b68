"""Where a run stands, and the file from which it resumes."""

import json
import os
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_incnn.data.atomic import atomic_write

# What EarlyStopping, ReduceLROnPlateau and ModelCheckpoint remember between epochs.
_CALLBACK_STATE = ("best", "best_epoch", "wait", "cooldown_counter")


@dataclass
class Progress:
    """`epochs` counts those done in each phase begun; `stopped` says that a callback ended the last."""

    seed: int
    epochs: list[int] = field(default_factory=list)
    stopped: bool = False
    history: dict[str, list[float]] = field(default_factory=dict)


class Checkpoint:
    """One file of plain arrays with all that a run needs to go on as if it had never stopped.

    `run` describes the data and the settings, so that another run's file is refused.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        model: keras.Model,
        callbacks: Sequence[keras.callbacks.Callback],
        run: dict[str, Any],
    ) -> None:
        self._path, self._model, self._callbacks = Path(path), model, callbacks
        if not self._path.parent.is_dir():  # Said now, and not after a long first epoch.
            raise FileNotFoundError(f"The checkpoint's folder {str(self._path.parent)!r} does not exist.")
        self._run = run | {
            "model": [list(variable.shape) for variable in model.variables],
            "optimizer": [list(variable.shape) for variable in model.optimizer.variables],
            "callbacks": [type(callback).__name__ for callback in callbacks if hasattr(callback, "best")],
        }

    def save(self, progress: Progress) -> None:
        groups = {"model": self._model.variables, "optimizer": self._model.optimizer.variables}
        states = []
        for number, callback in enumerate(self._watchers()):
            states.append(
                {name: getattr(callback, name) for name in _CALLBACK_STATE if hasattr(callback, name)}
            )
            groups[f"best{number}"] = getattr(callback, "best_weights", None) or []
        arrays: dict[str, Any] = {
            f"{group}/{i}": np.asarray(value)
            for group, values in groups.items()
            for i, value in enumerate(values)
        }
        notes = {"run": self._run, "progress": asdict(progress), "callbacks": states}
        with atomic_write(self._path) as draft, draft.open("wb") as file:
            np.savez(file, notes=json.dumps(notes, default=float), **arrays)

    def restore(self) -> Progress | None:
        """Put the model, its optimizer and the callbacks back as they were, if the file exists."""
        if not self._path.exists():
            return None
        try:
            with np.load(self._path) as file:
                arrays = dict(file)
            notes = json.loads(str(arrays["notes"]))
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"{str(self._path)!r} exists, and is not a training checkpoint.") from error
        if changed := [name for name, value in self._run.items() if notes["run"].get(name) != value]:
            raise ValueError(
                f"The checkpoint {str(self._path)!r} is of another run: it differs in {', '.join(changed)}. "
                "Delete it or choose another path."
            )

        def group(name: str) -> list[np.ndarray]:
            return [array for key, array in arrays.items() if key.startswith(f"{name}/")]

        assign(self._model.variables, group("model"))
        assign(self._model.optimizer.variables, group("optimizer"))
        for number, (callback, state) in enumerate(zip(self._watchers(), notes["callbacks"], strict=True)):
            vars(callback).update(state)
            if best := group(f"best{number}"):
                callback.best_weights = best
        return Progress(**notes["progress"])

    def _watchers(self) -> list[keras.callbacks.Callback]:
        return [callback for callback in self._callbacks if hasattr(callback, "best")]


def assign(variables: Iterable[keras.Variable], values: Iterable[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
