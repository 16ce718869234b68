"""Where each cell of a layer lies in the input: its receptive field, followed through the graph."""

from typing import Any, NamedTuple

import keras
import numpy as np
from scipy import sparse

from keras_incnn.data.terms import membership
from keras_incnn.explainers.tracing import Call

_REORDERS_AXES = ("Permute", "Transpose", "Swapaxes", "Moveaxis", "Flip", "Roll")
_PADS = (keras.layers.ZeroPadding1D, keras.layers.ZeroPadding2D)
_CROPS = (keras.layers.Cropping1D, keras.layers.Cropping2D)


class Field(NamedTuple):
    """How much of each cell (rows) comes from each step and from each variable (columns).

    `variables` is None once a layer has mixed them into channels.
    """

    time: sparse.csr_array
    variables: sparse.csr_array | None


def receptive_fields(calls: list[Call], steps: int, variables: int) -> list[Field | str]:
    """For each call, the field of its output, or the name of the layer where the time axis was lost."""
    known: dict[int, Field | str] = {id(calls[0].inputs[0]): Field(_identity(steps), _identity(variables))}
    for call in calls:
        sources = [known[id(tensor)] for tensor in call.inputs if id(tensor) in known]
        fields = [source for source in sources if isinstance(source, Field)]
        lost = call.layer.name if fields or not sources else sources[0]
        known[id(call.output)] = _follow(call, fields) or lost
    return [known[id(call.output)] for call in calls]


def placement(time: sparse.csr_array, across: sparse.csr_array) -> sparse.csr_array:
    """The matrix that takes a flattened map of cells to a flattened map of the input.

    Each step gets the weighted mean of the cells that see it, so an even map stays even. `across` shares
    out the cells' second axis.
    """
    return sparse.kron(_rows_to_one(time.T), _rows_to_one(across).T, format="csr").astype("float32")


def _follow(call: Call, sources: list[Field]) -> Field | None:
    layer, shape = call.layer, call.output.shape
    channels_first = getattr(layer, "data_format", None) == "channels_first"
    if len(shape) < 3 or channels_first or type(layer).__name__ in _REORDERS_AXES:
        return None
    if getattr(layer, "go_backwards", False):
        return None
    moved = [Field(_along(layer, 0, source.time), _variables(call, source)) for source in sources]
    aligned = [field for field in moved if field.time.shape[0] == shape[1]]
    if not aligned:
        return None
    apart = [f.variables for f in aligned if f.variables is not None and f.variables.shape[0] == shape[2]]
    return Field(
        _mean([field.time for field in aligned]), _mean(apart) if len(apart) == len(aligned) else None
    )


def _variables(call: Call, source: Field) -> sparse.csr_array | None:
    if source.variables is None:
        return None
    if terms := getattr(call.layer, "terms", None):
        if len(call.inputs[0].shape) == 4:
            return source.variables
        return sparse.csr_array(membership(terms, range(source.variables.shape[0]))) @ source.variables
    if len(call.output.shape) == 3:
        mixes = any(len(weight.shape) > 1 for weight in getattr(call.layer, "weights", ()))
        return None if mixes else source.variables
    return _along(call.layer, 1, source.variables)


def _along(layer: Any, axis: int, field: sparse.csr_array) -> sparse.csr_array:
    """`field` after `layer` has slid a window along `axis`, padded it or cropped it."""
    length = field.shape[0]
    if isinstance(layer, _PADS + _CROPS):
        margins = np.array(layer.padding) if isinstance(layer, _PADS) else -np.array(layer.cropping)
        before, after = margins.reshape(-1, 2)[axis]
        return sparse.eye_array(length + before + after, length, k=-before, format="csr") @ field
    size = _setting(layer, "kernel_size", axis) * _setting(layer, "pool_size", axis)
    stride, dilation = _setting(layer, "strides", axis), _setting(layer, "dilation_rate", axis)
    span = (size - 1) * dilation + 1
    padding = getattr(layer, "padding", "valid")
    cells = -(-length // stride) if padding in ("same", "causal") else max((length - span) // stride + 1, 0)
    before = {"same": max((cells - 1) * stride + span - length, 0) // 2, "causal": span - 1}.get(padding, 0)
    rows, taps = np.divmod(np.arange(cells * size), size)
    steps = rows * stride + taps * dilation - before
    inside = (steps >= 0) & (steps < length)
    window = sparse.csr_array(
        (np.full(inside.sum(), 1 / size), (rows[inside], steps[inside])), (cells, length)
    )
    return window @ field


def _setting(layer: Any, name: str, axis: int) -> int:
    """A window's size, stride or dilation along `axis`; 1 where the layer has none."""
    values = np.atleast_1d(getattr(layer, name, None) or 1)
    return int(values[axis]) if axis < len(values) else 1


def _identity(size: int) -> sparse.csr_array:
    return sparse.eye_array(size, format="csr")


def _mean(matrices: list[sparse.csr_array]) -> sparse.csr_array:
    return sum(matrices[1:], matrices[0]) / len(matrices)


def _rows_to_one(matrix: sparse.csr_array) -> sparse.csr_array:
    totals = matrix.sum(axis=1)
    return sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ matrix
