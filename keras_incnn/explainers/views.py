"""Which layer of a model each map is read from, and how its cells are laid onto the input."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from scipy import sparse

from keras_incnn.data.terms import Columns, membership
from keras_incnn.explainers.bank_cells import BankCells, bank_cells
from keras_incnn.explainers.placement import Field, placement, receptive_fields
from keras_incnn.explainers.tracing import Call, hides_logits, probe
from keras_incnn.layers.bank import FilterBank

_MTEX_LAYER = "variable_features"
_FOLLOW_A_CONVOLUTION = (
    keras.layers.Activation,
    keras.layers.BatchNormalization,
    keras.layers.ELU,
    keras.layers.LeakyReLU,
    keras.layers.PReLU,
    keras.layers.ReLU,
)


class Source(NamedTuple):
    """A layer that maps are read from, and its position in the model's trace."""

    call: int
    layer: str
    by_term: bool
    """Whether it holds an InCNN's columns, each with feature maps of its own."""

    bank: BankCells | None


class View(NamedTuple):
    """One map: its layer, the matrix that places that layer's flattened cells, and its shape."""

    source: Source
    matrix: sparse.csr_array
    shape: tuple[int, ...]


def model_terms(model: keras.Model) -> list[Columns]:
    """The terms of an InCNN's columns, or of a `PairwiseConv` in any model; else none."""
    found = (
        model_terms(inner) if isinstance(inner, keras.Model) else getattr(inner, "terms", [])
        for inner in model.layers
    )
    return next(filter(None, found), [])


def choose_views(
    model: keras.Model, shape: tuple[int, int], variable_layer: str | None, time_layer: str | None
) -> dict[str, View]:
    """The views "time_map" and, where the model has them, "variable_map" and "term_map"."""
    calls = probe(model, shape)
    if hides_logits(calls):
        raise ValueError(
            f"The maps need logits, and those behind the layer {calls[-1].layer.name!r} cannot be reached. "
            "End the model in a Dense layer, with or without one softmax or sigmoid."
        )
    steps, variables = shape
    fields = receptive_fields(calls, steps, variables)
    terms = model_terms(model)

    def keeps_apart(i: int) -> bool:
        field, width = fields[i], calls[i].output.shape[2:-1]
        if not isinstance(field, Field):
            return False
        return variables == 1 or (field.variables is not None and len(width) == 1 and width[0] > 1)

    def view(i: int, across: Any, *size: int) -> View:
        field = fields[i]
        if not isinstance(field, Field):
            raise ValueError(
                f"The output of {calls[i].layer.name!r} cannot be placed on the input: the time axis is "
                f"removed, moved or resized by the layer {field!r}. Name a layer before it."
            )
        bank = bank_cells(calls, i)
        times = [own @ field.time for own in bank.fields()] if bank else [field.time]
        matrix = sparse.hstack([placement(time, sparse.csr_array(across(field))) for time in times], "csr")
        return View(Source(i, calls[i].layer.name, holds_terms(i), bank), matrix, (steps, *size))

    def holds_terms(i: int) -> bool:
        return tuple(calls[i].output.shape[2:-1]) == (len(terms),)

    def as_one(i: int) -> np.ndarray:
        return np.ones((int(np.prod(calls[i].output.shape[2:-1])), 1))

    if variable_layer is None and any(call.layer.name == _MTEX_LAYER for call in calls):
        variable_layer = _MTEX_LAYER
    apart = _named(calls, variable_layer) if variable_layer else _last_convolution(calls, keeps_apart)
    joint = _named(calls, time_layer) if time_layer else None
    if joint is None:
        joint = _last_convolution(calls, lambda i: isinstance(fields[i], Field))
    joint = apart if joint is None else joint
    if joint is None:
        raise ValueError(
            "The model has no convolution along time, the first axis of its input. "
            "Name the layer to explain with `time_layer` or `variable_layer`."
        )
    views = {"time_map": view(joint, lambda _: as_one(joint))}
    if apart is None:
        return views
    if holds_terms(apart):
        views["variable_map"] = view(apart, lambda _: membership(terms, range(variables)), variables)
        views["term_map"] = view(apart, lambda _: sparse.eye_array(len(terms)), len(terms))
    elif keeps_apart(apart) or not isinstance(fields[apart], Field):
        views["variable_map"] = view(
            apart, lambda f: f.variables if variables > 1 else as_one(apart), variables
        )
    else:
        raise ValueError(
            f"`variable_layer` must keep the variables apart, as (samples, time, variables, channels). "
            f"The layer {variable_layer!r} mixes them: pass it as `time_layer`."
        )
    return views


def _named(calls: list[Call], name: str) -> int:
    found = [i for i, call in enumerate(calls) if call.layer.name == name]
    if not found:
        names = [call.layer.name for call in calls if len(call.output.shape) > 2]
        raise ValueError(f"The model has no layer named {name!r}. Those with a time axis are {names}.")
    if len(found) > 1:
        raise ValueError(f"The model uses {name!r} {len(found)} times. Name a layer that it uses once.")
    return found[0]


def _last_convolution(calls: list[Call], suits: Callable[[int], bool]) -> int | None:
    """The last suitable convolution, or the activation that follows it. One map is a poor source."""
    found = [i for i, call in enumerate(calls) if _convolves(call.layer) and suits(i)]
    if not found:
        return None
    last = max(found, key=lambda i: (calls[i].output.shape[-1] > 1, i))
    for i in range(last + 1, len(calls)):
        if isinstance(calls[i].layer, _FOLLOW_A_CONVOLUTION) and calls[i].inputs[0] is calls[last].output:
            last = i
    return last


def _convolves(layer: Any) -> bool:
    return hasattr(layer, "kernel_size") or isinstance(layer, FilterBank)
