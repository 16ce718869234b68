"""A table in which sensors have times of their own, as one with a reading a row."""

from itertools import groupby

import numpy as np
import pyarrow as pa

from keras_incnn.data.readers.account import Account, listing, quote
from keras_incnn.data.readers.cells import Cells, Table, as_text, is_numeric, stacked
from keras_incnn.data.readers.names import name_key, named_like
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.times import time_kind


def melted(table: Table, roles: Roles, account: Account) -> Table:
    """`time,a,time,b` as `time,tag,value`, or the same for `a,time,b,time`. Other tables are unchanged."""
    names, cells, keys = table.names, table.columns, [*map(name_key, table.names)]
    given = {*map(name_key, roles.recording)}
    shared = [i for i, key in enumerate(keys) if key in given or "recording" in named_like(key)]
    own = [i for i, key in enumerate(keys) if i not in shared and "an index" not in named_like(key)]
    taken = {*map(name_key, roles.names())}
    is_time = {i: keys[i] not in taken and _is_time(names[i], cells[i]) for i in own}
    runs = [[*run] for _, run in groupby(own, is_time.get)]
    clocks, groups = ([run for run in runs if is_time[run[0]] == kind] for kind in (True, False))
    if roles.time or roles.tag or not 1 < len(clocks) <= len(groups) or not _are_alike(table, clocks):
        return table
    account.note(f"Sensors have times of their own: {listing([quote(names[run[-1]]) for run in clocks])}")
    clocks = clocks[: len(groups) - len(clocks)] + clocks  # What stands before the first shares it.
    times, columns = zip(*((t, i) for t, run in zip(clocks, groups, strict=True) for i in run), strict=True)
    tags = as_text(pa.array([names[i] for i in columns])).take(
        np.arange(len(columns)).repeat(len(table.lines))
    )
    sources = [*zip(*times, strict=True), columns, *([i] * len(columns) for i in shared)]
    parts = [stacked([cells[i] for i in each], "," if "," in table.marks else ".") for each in sources]
    kept = np.asarray(parts[len(times[0]) - 1].is_valid())  # A slow sensor's columns end early.
    return table._replace(
        names=[*["date", "time"][-len(times[0]) :], "value", *(names[i] for i in shared), "tag"],
        columns=[part.filter(kept) for part in (*parts, tags)],
        lines=np.tile(table.lines, len(columns))[kept],
    )


def _is_time(name: str, cells: Cells) -> bool:
    if not is_numeric(cells.type):
        return time_kind(cells) in ("date", "clock")
    if not named_like(name) & {"time", "clock"} or cells.null_count == len(cells):
        return False
    return bool((np.diff(np.asarray(cells[:2000].drop_null(), float)) > 0).mean() > 0.9)


def _are_alike(table: Table, runs: list[list[int]]) -> bool:
    """Whether these times are named alike and run side by side, yet differ. Running hours do not."""
    cells = [table.columns[run[-1]] for run in runs]
    words = [{word.rstrip("0123456789") for word in name_key(table.names[run[-1]]).split()} for run in runs]
    if {*map(len, runs)} not in ({1}, {2}) or not set.intersection(*words):
        return False
    if len({*map(time_kind, cells)}) > 1 or all(np.array_equal(each, cells[0]) for each in cells[1:]):
        return False
    if time_kind(cells[0]) != "number":
        return all(2 * len(each[:2000].unique()) > len(each[:2000].drop_null()) for each in cells)
    first, last = np.transpose([np.nanquantile(np.asarray(each, float), [0, 1]) for each in cells])
    return bool(last.min() - first.max() > 0.5 * (last.max() - first.min()))
