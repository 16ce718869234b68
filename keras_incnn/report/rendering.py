"""Fills the templates, and puts every script and style inside the page."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from keras_incnn.data.terms import term_label
from keras_incnn.results.base import printable
from keras_incnn.results.evaluation import figure
from keras_incnn.results.names import short_names

# The page from top to bottom, with each section's scripts. A section is the template `assets/NAME.html`.
# It is linked in the page's header if it opens with `<section id="…"><h2>`, and may render as nothing.
SECTIONS = {
    "timeline": ("timeline.js",),
    "summary": (),
    "effects": ("effects.js",),
    "reliance": ("importances.js",),
    "accuracy": ("numbers.js",),
    "samples": ("sample.js", "counterfactual.js", "picker.js"),
    "notes": (),
}
_HEADING = re.compile(r'<section id="([\w-]+)">\s*<h2>(.*?)</h2>', re.S)
# Tables take the second width. Charts and choosers take the widest that fits.
_NAME_WIDTHS = (14, 22, 30, 42)
# Longer notes go to the page's end, so that the findings are on the first screen.
_BRIEF_NOTES = 280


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
    classes, variables = facts["data"]["classes"], facts["data"]["variables"]
    labels = [short_names(classes, width) | short_names(variables, width) for width in _NAME_WIDTHS]
    shorter = {name: [*dict.fromkeys(each[name] for each in labels)] for name in labels[0]}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "percent": percent,
        "figure": figure,
        "counted": counted,
        "term": term_label,
        "short": lambda name: labels[1][printable(name)],
    }
    network, head = facts["network"], facts["head"]
    facts = facts | {
        "model": network if head == "network" else f"{network} with a {head} head",
        "notes_on_top": sum(len(str(note)) for note in facts["notes"]) <= _BRIEF_NOTES,
    }
    sections = "".join(environment.get_template(f"{name}.html").render(facts) for name in SECTIONS)
    return environment.get_template("page.html").render(
        facts,
        data=facts["data"] | {"shorter": [item for item in shorter.items() if item[1] != [item[0]]]},
        sections=Markup(sections),
        links=[(name, Markup(title)) for name, title in _HEADING.findall(sections)],
        scripts=[script for scripts in SECTIONS.values() for script in scripts],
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


def counted(count: int, noun: str, plural: str = "") -> str:
    """A count with its noun.

    >>> counted(1, "sample"), counted(1200, "class", "classes")
    ('1 sample', '1,200 classes')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
