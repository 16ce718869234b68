"""Fills the templates, and puts every script and style inside the page."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from keras_incnn.data.terms import term_label
from keras_incnn.results.base import printable


def render(facts: dict[str, Any]) -> str:
    """The whole page. Every value in `facts` is escaped, and its control characters are spelled out."""
    loader = PackageLoader("keras_incnn.report", "assets")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"percent": percent, "counted": counted, "term": term_label, "short": short}
    return environment.get_template("page.html").render(
        facts,
        plotly=Markup(get_plotlyjs()),
        asset=lambda name: Markup(loader.get_source(environment, name)[0]),
    )


def percent(share: float, decimals: int = 1) -> str:
    """A share in percent that never rounds to all or to nothing.

    >>> percent(0.5), percent(0.99999), percent(0.002, 0)
    ('50.0%', '>99.9%', '<1%')
    """
    step = 10.0 ** -(decimals + 2)
    if 0 < share < step:
        return f"<{step:.{decimals}%}"
    return f">{1 - step:.{decimals}%}" if 1 - step < share < 1 else f"{share:.{decimals}%}"


def short(name: object) -> str:
    """A name cut in the middle to fit a table's edge, since names often differ only at their ends.

    >>> short("outlet temperature of reactor 12")
    'outlet temp…reactor 12'
    """
    text = str(name)
    return text if len(text) <= 22 else f"{text[:11]}…{text[-10:]}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """A count with its noun.

    >>> counted(1, "sample"), counted(1200, "class", "classes")
    ('1 sample', '1,200 classes')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
