"""Long names, shortened so that they can still be told apart."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, groupby

# A number, a word or one Chinese, Japanese or Korean character, with the separators that follow it.
_TOKEN = re.compile(
    r"(?:\d{1,8}|[A-Z]{2,8}(?![a-z])|[^\W\d_\u2e80-\uffff][^\W\d_A-Z\u2e80-\uffff]{0,11}|.)[ _.:/-]{0,3}",
    re.S,
)
# A label that is too wide is better than one that lacks what tells it apart.
_TELLING_WIDTH = 22


def short_names(names: Iterable[str], width: int) -> dict[str, str]:
    """Each name in about `width` characters, keeping the parts in which it differs from the others.

    Different names never get the same label.

    >>> names = [f"Cooling water pump {i} drive-end bearing temperature" for i in (1, 2)]
    >>> list(short_names(names, 22).values())
    ['Cooling…pump 1 drive…', 'Cooling…pump 2 drive…']
    """
    tokens = {name: _TOKEN.findall(name) for name in names}
    sharing = Counter(start for parts in tokens.values() for start in accumulate(parts, initial=""))
    labels = {}
    for name, parts in tokens.items():
        counts = [sharing[start] for start in accumulate(parts, initial="")]
        telling = [i for i in range(len(parts)) if counts[i + 1] < counts[i]]
        labels[name] = name if _width(name) <= width else _shortened(parts, telling, width)
    taken = Counter(labels.values())
    return {
        name: label if taken[label] == 1 or label == name else f"{label}#{number}"
        for number, (name, label) in enumerate(labels.items(), 1)
    }


def _shortened(parts: list[str], telling: list[int], width: int) -> str:
    """The `telling` parts first, then the name's two ends, and then whatever lies next to those."""
    last = len(parts) - 1
    # The last telling part separates a name from those that are most like it.
    wanted = [*telling[::-1], *(i - 1 for i in telling[-1:] if i), 0, *(() if telling else (last,))]
    kept = {wanted[0]}
    for position in wanted:  # The list grows as it is read.
        room = max(width, _TELLING_WIDTH) if position in telling else width
        if _width(_joined(parts, kept | {position})) <= room:
            kept.add(position)
            wanted += [i for i in (position + 1, position - 1) if 0 <= i <= last and i not in wanted]
    return _joined(parts, kept)


def _joined(parts: list[str], kept: set[int]) -> str:
    runs = groupby(range(len(parts)), kept.__contains__)
    return "".join("".join(parts[i] for i in run).rstrip(" _.:/-") if keep else "…" for keep, run in runs)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
