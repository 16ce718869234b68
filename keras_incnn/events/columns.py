"""A model's variables and the time, from a frame or from one row by name. Every row keeps its place."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_incnn.data.readers.cells import Series, is_numeric
from keras_incnn.data.readers.names import name_key, named_like
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.sources import read_with
from keras_incnn.data.readers.times import unpacked


def frame_readings(frame: pd.DataFrame, variables: Sequence[str]) -> np.ndarray:
    """`(rows, variables)`, with NaN for a sensor that the frame lacks."""
    frame = frame.rename(columns=str)
    if list(frame.columns) == [str(i) for i in range(len(variables))]:
        frame = frame.set_axis(list(variables), axis=1)  # Such a frame has no names of its own.
    sources = _sources(frame.columns, variables)
    own = frame[sources]
    if own.columns.is_unique and all(name in variables and own[name].dtype.kind in "biuf" for name in own):
        return own.reindex(columns=variables).to_numpy(float, na_value=np.nan)
    return _as_in_a_file(own, variables)


def row_readings(cells: Mapping[str, Any], variables: Sequence[str]) -> Any:
    """`frame_readings` for one row."""
    is_whole = all(name in cells for name in variables)
    sources = variables if is_whole else _sources(cells, variables)
    if any(isinstance(cells[name], str) or not (is_whole or name in variables) for name in sources):
        return _as_in_a_file(pd.DataFrame([{name: cells[name] for name in sources}]), variables)[0]
    return [np.nan if cells.get(name) is pd.NA else cells.get(name) for name in variables]


def time_column(names: Iterable[Any], dated: Iterable[Any], variables: Sequence[str]) -> Any:
    """The first column that is named like a time, or else the first of those that are `dated`."""
    named = (name for name in names if "time" in named_like(str(name)) and str(name) not in variables)
    return next(named, next(iter(dated), None))


def as_times(values: Any) -> pd.Index:
    """Text is read as a file's would be."""
    times = pd.Index(values).infer_objects()
    if times.dtype.kind not in "mMiuf" and times.inferred_type != "datetime":
        table = pd.DataFrame({"time": times, "row": np.zeros(len(times))})
        roles = Roles(time="time", variables=["row"], for_model=True, keeps_rows=True)
        times = pd.Index(read_with(table, roles, command_line=False).times_at(slice(None)))
    if times.dtype.kind not in "iuf":
        return times
    cells = unpacked(Series("time", pa.array(times, from_pandas=True), "Row {}".format))  # As 130500 may be.
    return times if is_numeric(cells.type) else pd.Index(cells.to_pandas())


def refuse_several_recordings(frame: pd.DataFrame, trained: Sequence[str]) -> None:
    """Windows must not run from one into the next."""
    columns = [name for name in frame if name in trained or "recording" in named_like(str(name))]
    if names := [name for name in columns if frame[name].nunique() > 1]:
        raise ValueError(
            f"The column {names[0]!r} names several recordings, and a frame is scanned as one. "
            f"Pass `keras_incnn.data.read(frame, recording={names[0]!r})`."
        )


def _sources(columns: Iterable[str], variables: Sequence[str]) -> list[str]:
    """The columns that may hold a variable: under its name, in another spelling, or as a mode."""
    wanted = {name_key(part) for name in variables for part in (name, name.partition("=")[0])}
    if not (sources := [name for name in dict.fromkeys(columns) if name_key(name) in wanted]):
        raise ValueError(f"The log has none of the variables {list(variables)}. It has {list(columns)}.")
    return sources


def _as_in_a_file(frame: pd.DataFrame, variables: Sequence[str]) -> np.ndarray:
    """Switches, modes, units and other spellings."""
    roles = Roles(variables=variables, for_model=True, keeps_rows=True)
    # A row without any value would be taken for a blank line.
    read = read_with(frame.reset_index(drop=True).assign(**{"(row)": 0}), roles, command_line=False)
    return read.rows
