"""Importances and interactions, as lines for people and as values for scripts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from keras_incnn.cli.console import Console, indented
from keras_incnn.data.readers.account import listing
from keras_incnn.data.terms import Term, term_label
from keras_incnn.report.effects import effects_of
from keras_incnn.report.reliance import conditions_of, shares_of
from keras_incnn.results.effects import Effect
from keras_incnn.results.evaluation import figure
from keras_incnn.results.interactions import Interactions
from keras_incnn.targets import Numbers

_SHOWN_TERMS, _SHOWN_SENTENCES, _NAMED_PAIRS = 10, 6, 6
_BAR_WIDTH = 30
_EFFECT_VALUES = ("term", "target", "trait", "direction", "thresholds", "fidelity")


def show_importances(classifier: Any, console: Console, doubtful: bool = False) -> dict[str, Any]:
    """The variables, then the pairs, on one scale, and how the leading ones act.

    A model that relies on nothing gets no ranking. A bar would make a share look like a finding, so an
    unsupported term gets none, nor does any of a `doubtful` model.
    """
    importances = shares_of(classifier)
    scores, longest = importances.scores, max(importances.scores.values()) or 1
    conditions = [(name,) for name in conditions_of(classifier)]
    variables, pairs = ([term for term in scores if len(term) == size] for size in (1, 2))
    width = max(len(term_label(term)) for term in variables[:_SHOWN_TERMS] + pairs[:_SHOWN_TERMS])

    supported = importances.supported
    doubtful = doubtful or supported == []
    effects: Mapping[Term, Effect] = effects_of(classifier) or {}
    told = list(effects)[:_SHOWN_SENTENCES]

    def table(title: str, terms: list[Term]) -> list[str]:
        lines, used = [], [term for term in terms if scores[term]]
        for term in used[:_SHOWN_TERMS]:
            bar = "#" * round(_BAR_WIDTH * scores[term] / longest) * (not doubtful)
            if supported and term not in supported:
                bar = "not supported: may be chance"
            lines.append(f"{term_label(term):{width}}  {scores[term]:.3f}  {bar}")
            if term in told:
                lines.append(f"  {effects[term].with_fidelity()}")
        if rest := used[_SHOWN_TERMS:]:
            lines.append(f"and {len(rest):,} more, with {sum(scores[term] for term in rest):.3f} in all")
        if unused := [term_label(term) for term in terms if not scores[term] and term not in conditions]:
            lines.append(f"With no share ({len(unused):,}): {listing(unused)}")
        return indented([title, *map(str.rstrip, lines)])

    console.say("")
    if doubtful and importances.total:
        console.say("What the model leans on. These are no findings.")
    console.say(replace(importances, pairs=None).title())
    if importances.total and (name := classifier.reading_.get("target")):
        until = ", where no limit stops it" * (classifier.target_.limits != Numbers.limits)
        console.say(
            f"A share of 1 stands for a mean contribution of {figure(importances.total)} to {name}{until}"
        )
    if conditions:
        console.say(
            f"Each sensor is measured against the conditions: {listing([*map(term_label, conditions)])}"
        )
    for title, ranked in (("Variables", variables), ("Pairs", pairs)):
        if ranked and importances.total:
            console.say(*table(title, ranked))
    if left_out := importances.left_out:
        which = ", ".join(map(term_label, left_out[:_NAMED_PAIRS]))
        if len(left_out) > _NAMED_PAIRS:
            which = "--json lists them" if importances.pairs else "all of them"
        why = "Screening and training drop the pairs that seem to add nothing. They may still interact."
        console.say(*indented([f"Pairs left out of the model ({len(left_out):,}): {which}", why]))
    terms = [
        {"term": term, "share": share, "interval": importances.intervals[term]}
        | {"supported": None if supported is None else term in supported}
        for term, share in scores.items()
    ]
    return {
        "importance_method": importances.method,
        "importances": terms,
        "alternatives": importances.alternatives,
        "pairs_left_out": left_out,
        "effects": [
            {name: getattr(effect, name) for name in _EFFECT_VALUES} | {"sentence": effect.title()}
            for effect in effects.values()
        ],
    }


def show_interactions(found: Interactions, console: Console) -> dict[str, Any]:
    """The pairs that the data shows to interact, whichever model was trained."""
    lines = [f"{term_label(term)}  p = {found.p_values[term]:.1g}" for term in found.significant]
    console.say("", *indented([found.title(), *lines]))
    terms = [{"term": t, "effect": found.effects[t], "p_value": found.p_values[t]} for t in found.significant]
    return {"significant_interactions": terms}
