"""Pretrained models that ship with the package. Listing them and reading cards imports no TensorFlow."""

import difflib
import hashlib
import json
import os
import textwrap
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn import storage
from keras_incnn.data.validation import check_count
from keras_incnn.data.windows import Windows, sliding_windows
from keras_incnn.results.base import printable
from keras_incnn.results.evaluation import figure

MODEL_FILE, CARD_FILE = "model.keras", "card.json"

NameOrPath = str | os.PathLike[str]


def names() -> list[str]:
    """The names of the models.

    >>> "incnn-arem" in names()
    True
    """
    return sorted(path.parent.name for path in _root().glob(f"*/{CARD_FILE}"))


def card(name_or_path: NameOrPath) -> dict[str, Any]:
    """What a model does, what it was trained on, how well it measured and where it ends.

    >>> card("incnn-arem")["input_shape"]
    [10, 6]
    """
    return json.loads((_folder(name_or_path) / CARD_FILE).read_text(encoding="utf-8"))


def cards() -> pd.DataFrame:
    """The cards in brief, a row a model. `low` and `high` bound its accuracy or its RMSE.

    >>> cards().columns.tolist()
    ['name', 'task', 'steps', 'variables', 'classes', 'accuracy', 'rmse', 'low', 'high', 'megabytes']
    """
    return pd.DataFrame(
        {
            "name": each["name"],
            "task": each["task"],
            "steps": each["input_shape"][0],
            "variables": each["input_shape"][1],
            "classes": len(each["labels"]),
            "accuracy": each.get("accuracy"),
            "rmse": each.get("rmse"),
            "low": each["interval"][0],
            "high": each["interval"][1],
            "megabytes": round(each["bytes"] / 1e6, 2),
        }
        for each in map(card, names())
    )


def score_in_words(facts: dict[str, Any]) -> str:
    """A card's score with its 95% interval.

    >>> score_in_words({"rmse": 12.5, "interval": [11, 14.25]})
    'RMSE 12.5 [11, 14.25]'
    """
    name = "RMSE" if "rmse" in facts else "accuracy"
    return f"{name} {figure(facts[name.lower()])} [{', '.join(map(figure, facts['interval']))}]"


def describe(name_or_path: NameOrPath) -> str:
    """A model's card as text.

    >>> print(describe("incnn-arem").splitlines()[0])
    name:        incnn-arem
    """
    lines = []
    for field, value in card(name_or_path).items():
        if field not in ("statistics", "pinned_output"):
            text = ", ".join(map(str, value)) if isinstance(value, list) else value
            label = f"{printable(field).replace('_', ' ')}:".ljust(13)
            lines += textwrap.wrap(printable(text), 100, initial_indent=label, subsequent_indent=" " * 13)
    return "\n".join(lines)


def load(name_or_path: NameOrPath, black_box: Any = None) -> Any:
    """A model by its name, or from a folder with a model and its card, after checking its checksum.

    An estimator comes back as it was saved. A `vae-` model comes back as its `TimeSeriesVAE` or, given
    a `black_box`, as a fitted `LASTS` that explains it. A `.keras` file needs no card.

    >>> load("incnn-arem").predict(generated_input("incnn-arem", samples=3)).shape
    (3,)
    """
    from keras_incnn.estimators.loading import restore

    saved = storage.read(model_file(name_or_path))
    if saved.kind == "lasts" and black_box is None:
        return saved.model
    return restore(saved, repr(os.fspath(name_or_path)), black_box)


def model_file(name_or_path: NameOrPath) -> Path:
    """The `.keras` file of a model, after checking the checksum on its card, if it has one."""
    path = Path(name_or_path)
    if path.suffix != ".keras" or path.is_dir():
        path = _folder(name_or_path) / MODEL_FILE
    has_card = path.name == MODEL_FILE and path.with_name(CARD_FILE).exists()
    if has_card and checksum(path) != card(path.parent).get("sha256"):
        raise storage.ModelFileError(
            f"{str(path)!r} does not match the checksum on its card: it is damaged or was replaced."
        )
    return path


def generated_input(name_or_path: NameOrPath, samples: int = 4, random_state: int | None = 0) -> Windows:
    """Smooth noise in the model's shape and units, to try it without data. It belongs to no class.

    Each variable has the mean, spread, smoothness and range that the card gives.

    >>> generated_input("incnn-arem", samples=2).groups.tolist()
    ['generated 1', 'generated 2']
    """
    check_count("samples", samples)
    facts = card(name_or_path)
    mean, spread, memory, low, high = (
        np.array(facts["statistics"][name]) for name in ("mean", "spread", "autocorrelation", "low", "high")
    )
    # NumPy keeps this generator's numbers the same in every release, and the cards pin outputs for them.
    noise = np.random.RandomState(random_state).standard_normal((samples, *facts["input_shape"]))
    for step in range(1, noise.shape[1]):
        noise[:, step] = memory * noise[:, step - 1] + np.sqrt(1 - memory**2) * noise[:, step]
    return sliding_windows(
        list((mean + spread * noise).clip(low, high).astype(np.float32)),
        None,
        window=noise.shape[1],
        groups=[f"generated {i + 1}" for i in range(samples)],
        variable_names=facts["variables"],
    )


def checksum(path: Path) -> str:
    """The SHA-256 of a file, as a card states it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _root() -> Path:
    return Path(str(resources.files("keras_incnn._zoo")))


def _folder(name_or_path: NameOrPath) -> Path:
    # A name wins over a folder of that name, so that the current directory cannot change its meaning.
    if isinstance(name_or_path, str) and name_or_path in names():
        return _root() / name_or_path
    if Path(name_or_path, CARD_FILE).is_file():
        return Path(name_or_path)
    given = os.fspath(name_or_path)
    nearest = difflib.get_close_matches(given.lower(), names(), n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"The zoo has {', '.join(names())}."
    raise ValueError(f"{given!r} is neither a zoo model nor a folder with a {CARD_FILE}. {hint}")
