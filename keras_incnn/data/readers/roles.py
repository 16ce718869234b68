"""Gives each column of a table its role: label, recording, time, variable, or none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from keras_incnn.data.readers.account import MAX_VARIABLES, Account, DataFileError, check_limit, quote
from keras_incnn.data.readers.names import (
    Names,
    is_recording_name,
    is_time_name,
    may_name_time,
    why_no_variable,
)
from keras_incnn.data.readers.numbers import is_text
from keras_incnn.data.readers.times import first_time, time_kind


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns. A role in `optional` may be absent from a file."""

    label: str | None = None
    time: str | None = None
    recording: Sequence[str] = ()
    ignore: Sequence[str] = ()
    variables: Sequence[str] | None = None
    optional: Sequence[str] = ()
    for_model: bool = False
    """Whether `variables` are a model's. Samples without names must then have no others."""
    target: str | None = None

    def columns(self, role: str) -> Sequence[str]:
        given = getattr(self, role)
        return [given] if isinstance(given, str) else given or ()

    def names(self) -> list[str]:
        roles = ("label", "time", "recording", "ignore", "variables")
        return [name for role in roles for name in self.columns(role)]


class Positions(NamedTuple):
    """The columns of each role."""

    label: list[int]
    recording: list[int]
    time: list[int]
    variables: dict[int, str]


def assign(
    names: Names, has_header: bool, sample: list[pa.Array], roles: Roles, account: Account
) -> Positions:
    """Find the columns that the user named, recognise the others, and account for those left out."""
    ignored = {i for name in roles.ignore for i in names.matches(name)}

    def find(role: str) -> list[int]:
        found = []
        for name in roles.columns(role):
            if role in roles.optional and not set(names.matches(name)) - ignored:
                account.note(f"There is no {role} column {quote(name)}, as there was in training")
            else:
                found.append(names.find(name))
        return found

    label, time, recording = find("label"), find("time"), find("recording")
    if "ignore" in roles.optional:
        ignored -= {*label, *time, *recording}
    free = [i for i in range(len(sample)) if i not in {*label, *time, *recording, *ignored}]
    variables: dict[int, str] = {}
    if roles.variables is not None:
        if has_header or len(free) != len(roles.variables) or all(map(names.matches, roles.variables)):
            variables = dict(zip(names.find_all(roles.variables), roles.variables, strict=True))
        else:
            variables = dict(zip(free, roles.variables, strict=True))
            account.note("There are no column names, so variables were matched by position")
    taken = [*label, *time, *recording, *variables, *ignored]
    if len(set(taken)) < len(taken):
        twice = next(i for i in taken if taken.count(i) > 1)
        raise DataFileError(f"{names.source}: column {quote(names.names[twice])} was given two roles.")

    free = [i for i in free if i not in variables]
    recording = recording or [i for i in free if is_recording_name(names.names[i]) and _filled(sample[i])]
    free = [i for i in free if i not in recording]
    kinds = {i: time_kind(sample[i]) for i in [*time, *free]}
    by_name = [i for i in free if kinds[i] and is_time_name(names.names[i])]
    by_values = [i for i in free if kinds[i] in ("date", "clock") and _filled(sample[i]) > 0.5]
    # Reading one of these fails, and says where. To go on without it would let windows cross its gaps.
    unreadable = [i for i in free if is_time_name(names.names[i]) and _filled(sample[i])]
    time = _time_columns(time, by_name or by_values or unreadable, kinds, sample)
    for role, found in (("Labels", label), ("Recordings", recording), ("Time", time)):
        if found:
            account.note(f"{role}: column {' with '.join(quote(names.names[i]) for i in found)}")

    reasons = dict.fromkeys(ignored, "as asked")
    for i in free:
        name = names.names[i]
        if i in time or not (name or _filled(sample[i])):
            continue
        if i in by_values or is_time_name(name):
            reasons[i] = "a second time" if _filled(sample[i]) else "empty"
        elif roles.variables is not None and not time and kinds[i] == "number" and may_name_time(name):
            variables[i] = name  # Only its values can tell whether it is the time.
            account.note(f"Column {quote(name)} is no variable: not among those asked for")
        elif roles.variables is not None:
            reasons[i] = "not among the variables asked for"
        elif reason := why_no_variable(name, names.names):
            reasons[i] = reason
        else:
            variables[names.find(name)] = name
    for i, reason in sorted(reasons.items()):
        account.note(f"Column {names.shown(i)} left out: {reason}")
    check_limit(names.source, len(variables), MAX_VARIABLES, "variables", "A row must be one step in time.")
    return Positions(label, recording, time, variables)


def _filled(cells: pa.Array) -> float:
    """The share of cells that are not empty."""
    return (pc.not_equal(cells, "") if is_text(cells) else cells.is_valid()).true_count / len(cells)


def _time_columns(
    given: list[int], others: list[int], kinds: dict[int, str | None], sample: list[pa.Array]
) -> list[int]:
    """The column of times, or a date and a time of day that add up to it."""
    two = {kinds[i]: i for i in [*given, *others][:2]}
    if two.keys() == {"date", "clock"} and ":" not in first_time(sample[two["date"]]).replace("00:00:00", ""):
        return list(two.values())
    return given or sorted(others, key=lambda i: -len(sample[i].unique()))[:1]
