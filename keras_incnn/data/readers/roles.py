"""Gives each column of a table its role: label or target, recording, time, tag, or none as yet."""

from collections.abc import Sequence
from dataclasses import dataclass

from keras_incnn.data.readers.account import Account, DataFileError, listing, quote
from keras_incnn.data.readers.cells import Cells, Series, Table
from keras_incnn.data.readers.names import Names, name_key, named_like
from keras_incnn.data.readers.numbers import is_number, is_reading
from keras_incnn.data.readers.times import first_cells, is_epoch, time_kind, unpacked

_NO_VARIABLES, NO_VALUES = {"an index", "a comment", "named like a label"}, {"quality", "an identifier"}


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns. A role in `optional` may be absent from a file."""

    label: str | None = None
    time: str | None = None
    recording: Sequence[str] = ()
    ignore: Sequence[str] = ()
    variables: Sequence[str] | None = None
    optional: Sequence[str] = ()
    for_model: bool = False  # Whether `variables` are a model's, which answers around an absent one.
    target: str | None = None
    tag: str | None = None
    every: str | None = None
    missing: Sequence[str] = ()
    packed: bool | None = (
        None  # Whether times lacked their marks in training, as 130500 does; None if unknown.
    )
    day_first: bool | None = None  # How dates were written in training.
    keeps_rows: bool = False  # Whether every row stays, and in its place.

    def columns(self, role: str) -> Sequence[str]:
        given = getattr(self, role)
        return [given] if isinstance(given, str) else given or ()

    def required(self, role: str) -> Sequence[str]:
        return () if role in self.optional else self.columns(role)

    def names(self) -> list[str]:
        roles = ("label", "target", "time", "recording", "tag", "ignore", "variables")
        return [name for role in roles for name in self.columns(role)]

    @property
    def answer(self) -> str:
        """The role of what a model predicts."""
        return "label" if self.target is None else "target"

    def sources(self) -> list[str]:
        """The names that the columns of `variables` may have. That of `mode=auto` is `mode`."""
        names = self.columns("variables")
        return [*dict.fromkeys([*names, *(name.partition("=")[0] for name in names)])]

    def is_name(self, column: str) -> bool:
        """Whether a column's cells may be names, to be kept as they are written."""
        modes = [name.partition("=")[0] for name in self.columns("variables") if "=" in name]
        named = [*self.columns("label"), *self.columns("tag"), *self.recording, *modes]
        return bool(named_like(column) & {"recording", "tag"}) or name_key(column) in map(name_key, named)

    def choose(self, names: Names, free: list[int], has_names: bool, account: Account) -> dict[int, str]:
        """The `free` columns under the names asked for. Those without names may go by position."""
        asked, wanted = names.claim(self.sources()), self.columns("variables")
        if has_names or len(asked) >= len(wanted):
            return {i: asked.get(i, names.names[i if wanted else names.find(names.names[i])]) for i in free}
        if len(free) != len(wanted):
            fault = f"has {len(free)} variables without names, but {len(wanted)} are needed"
            advice = f"Name them, or leave some out with {account.option('ignore', 'x1')}"
            raise DataFileError(f"{names.source} {fault}: {listing(wanted)}. {advice}.")
        account.note("There are no names, so variables were matched by position")
        return dict(zip(free, wanted, strict=True))


def assign(table: Table, names: Names, roles: Roles, account: Account) -> tuple:
    """The positions of the answer, recording, time and tag, and the names of the columns of values."""
    columns, like = table.columns, [named_like(name) for name in names.names]
    filled = [1 - cells.null_count / len(cells) for cells in columns]
    ignored = {i for name in roles.ignore for i in names.matches(name)}

    def find(role: str) -> list[int]:
        found = []
        for name in roles.columns(role):
            if role in roles.optional and not set(names.matches(name)) - ignored:
                account.note(f"There is no {role} column {quote(name)}, as there was in training")
            elif names.matches(name) or role != roles.answer:  # That may be a tag, or in other files alone.
                found.append(names.find(name))
        return found

    answer, time, recording, tag = map(find, (roles.answer, "time", "recording", "tag"))
    if "ignore" in roles.optional:
        ignored -= {*answer, *time, *recording, *tag}
    asked = names.claim(roles.sources())
    asked = asked if table.has_header or len(asked) >= len(roles.columns("variables")) else {}
    taken = [*answer, *time, *recording, *tag, *ignored, *asked]
    if twice := [i for i in set(taken) if taken.count(i) > 1]:
        raise DataFileError(f"{names.source}: column {quote(names.names[twice[0]])} was given two roles.")
    free = [i for i in range(len(columns)) if i not in taken and (names.names[i] or filled[i])]
    recording = recording or [i for i in free if "recording" in like[i] and filled[i]]
    free = [i for i in free if i not in recording]

    # One that is named so and cannot be read must fail: without it, windows would cross its gaps.
    named = [i for i in free if "time" in like[i] and filled[i]]
    # A row or two cannot tell a date from a count, so for rows as they come the training data decide.
    for i in [*time, *named] if roles.packed or not roles.keeps_rows else ():
        cells = unpacked(Series(names.names[i], columns[i], table.place), bool(roles.packed))
        account.packed |= cells is not columns[i]
        columns[i] = cells
    kinds = {i: time_kind(columns[i]) for i in [*time, *free]}
    by_values = [i for i in free if kinds[i] in ("date", "clock") and filled[i] > 0.5]
    stamps = [i for i in free if "clock" in like[i] and is_epoch(columns[i])]
    time = _time_columns(time, [i for i in named if kinds[i]] or by_values or named or stamps, kinds, columns)
    reasons = dict.fromkeys(ignored, "as asked") | dict.fromkeys([*named, *by_values, *time], "a second time")
    is_dated_in_parts = sum("a part of a date" in each for each in like) > 1
    unfit = _NO_VARIABLES | ({"a part of a date"} if is_dated_in_parts else set())
    reasons |= {i: min(like[i] & unfit) for i in free if like[i] & unfit and i not in reasons}
    free = [i for i in free if i not in reasons]
    if (tag or not asked) and (narrow := _tag_and_value(table, tag, free, bool(time), account)):
        tag, chosen = [narrow[0]], {narrow[1]: "value"}
        time = time or [i for i in free if "clock" in like[i] and i not in narrow][:1]
        reasons |= {i: "neither the tag nor the value" for i in free if i not in narrow}
    else:
        chosen = roles.choose(names, sorted([*free, *asked]), table.has_header, account)
    titles = f"{roles.answer.title()}s", "Recordings", "Time", "Tags"
    for title, found in zip(titles, (answer, recording, time, tag), strict=True):
        if found:
            account.note(f"{title}: column {' with '.join(quote(names.names[i]) for i in found)}")
    for i in sorted(reasons.keys() - set(time)):
        account.note(f"Column {quote(names.names[i]) if names.names[i] else i + 1} left out: {reasons[i]}")
    return answer, recording, time, tag, chosen


def holds_readings(cells: Cells) -> bool:
    return any(map(is_reading, first_cells(cells)))


def _time_columns(given: list[int], others: list[int], kinds: dict, columns: list[Cells]) -> list[int]:
    """The column of times, or a date and a time of day that add up to it."""
    two = {kinds[i]: i for i in [*given, *others][:2]}
    date = first_cells(columns[two["date"]])[0] if two.keys() == {"date", "clock"} else ":"
    if ":" not in date.replace("00:00:00", ""):
        return list(two.values())
    return given or sorted(others, key=lambda i: -len(columns[i][:2000].unique()))[:1]


def _tag_and_value(table: Table, given: list, free: list, has_time: bool, account: Account) -> tuple:
    """The two columns of a narrow table: one named like a tag, beside no readings but those of one column."""
    columns, like = table.columns, {i: named_like(table.names[i]) for i in [*given, *free]}
    tags = [i for i in free if "tag" in like[i] and columns[i].null_count < len(table.lines) / 10]
    if not (tags := given or tags):
        return ()
    tag = max(tags, key=lambda i: (not holds_readings(columns[i]), len(columns[i].unique())))
    values = [i for i in free if i != tag and not like[i] & {*NO_VALUES, has_time or "clock"}]
    named = [i for i in values if "value" in like[i]]
    values = [i for i in values if i in named or holds_readings(columns[i])]
    if given and len(named or values) != 1:
        advice = f"Name it 'value', or leave out the others with {account.option('ignore')}."
        raise DataFileError(f"{table.source} needs one column of values beside its tags. {advice}")
    words, is_varied = first_cells(columns[tag]), "source" not in like[tag] and len(columns[tag].unique()) > 1
    are_names = not any(map(is_number, words)) and (named or is_varied)
    is_plain = len(values) == 1 and (are_names or (named and all(map(str.isdigit, words))))
    return (tag, (named or values)[0]) if given or is_plain else ()
