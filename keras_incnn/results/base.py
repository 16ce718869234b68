"""What every result has in common."""

from abc import ABC, abstractmethod
from dataclasses import fields
from html import escape
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_incnn.results.fonts import with_glyphs

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_SHOWN_ROWS = 15


def printable(text: object) -> str:
    """`text` with control characters spelled out, so that a name cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def amount(value: float) -> str:
    """Two digits, and all the whole ones up to twelve.

    >>> amount(0.0257), amount(-1234.5)
    ('0.026', '-1,234')
    """
    return f"{value:,.0f}" if 10 <= abs(value) < 1e12 else f"{value:.2g}"


class Result(ABC):
    """Base of the results. Each is a `@dataclass(frozen=True, eq=False, repr=False)`.

    Its arrays and dictionaries become read-only.
    """

    def __init_subclass__(cls) -> None:
        for name, method in list(vars(cls).items()):
            if name.startswith("plot"):
                setattr(cls, name, with_glyphs(method))

    def __post_init__(self) -> None:
        for name, value in self._values().items():
            if isinstance(value, np.ndarray):
                value = value.view()
                value.flags.writeable = False
            elif isinstance(value, dict):
                value = MappingProxyType(value)
            object.__setattr__(self, name, value)

    @abstractmethod
    def title(self) -> str:
        """One line that says what this is and how it was made."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """All the numbers, as a table."""

    @abstractmethod
    def plot(self, ax: Axes | None = None) -> Any:
        """Draw the result, on `ax` if one is given."""

    def summary(self) -> pd.DataFrame:
        """The table that is printed."""
        return self.to_frame()

    def _figure(self, value: float) -> str:
        return f"{value:.3g}"

    def __repr__(self) -> str:
        table = self.summary()
        shown = table.head(_SHOWN_ROWS).map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
        text = shown.rename(columns=printable).to_string(index=False, float_format=self._figure)
        return "\n".join(filter(None, [printable(self.title()), text if len(table) else "", _rest(table)]))

    def _repr_html_(self) -> str:
        table = self.summary()
        shown = table.head(_SHOWN_ROWS).to_html(index=False, float_format=self._figure)
        # The two classes keep a notebook from reading a name such as $x_1$ as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p>{escape(self.title())}</p>{shown}<p>{_rest(table)}</p></div>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # A read-only dictionary cannot be pickled, and joblib pickles what workers return.
        values = (dict(v) if isinstance(v, MappingProxyType) else v for v in self._values().values())
        return type(self), tuple(values)

    def _values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]


def _rest(table: pd.DataFrame) -> str:
    return f"… and {len(table) - _SHOWN_ROWS} more rows in to_frame()" if len(table) > _SHOWN_ROWS else ""
