"""The plots of a LASTS explanation. Blue is the series and its class; orange is the counterfactual."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_incnn.results.drawing import colour_bar, label_steps, panels, plain
from keras_incnn.results.lasts_rules import Branch, Condition, Leaf, Shape, paths

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OWN, _OTHER, _PRESENT, _ABSENT = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
_PANELS, _MAP_ROWS, _LINES = 4, 12, 25
_LEGEND = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False, "fontsize": "small"}


def counterfactual(why: Any, ax: Axes | None) -> list[Axes]:
    shown, x = _most_changed(why, _PANELS), _table(why.series)
    rows = sorted(_ranked(why)[:_MAP_ROWS])
    heights = [1.0] * len(shown) + [0.15 + 0.12 * len(rows)] * why.found
    axes = panels(ax, heights, (9, 1.2 + 1.6 * sum(heights)), sharex=True)
    for panel, variable in zip(axes, shown, strict=False):
        if why.found:
            changed = _table(why.counterfactual)[:, variable]
            panel.fill_between(np.arange(len(x)), x[:, variable], changed, color=_OTHER, alpha=0.15, lw=0)
            panel.plot(
                changed,
                color=_OTHER,
                ls="--",
                label=f"counterfactual: {_answer(why, why.counterfactual_label, 20)}",
            )
        panel.plot(x[:, variable], color=_OWN, label=f"series: {_answer(why, why.label, 20)}")
        panel.set_ylabel(_name(why, variable))
    if why.found:
        image = axes[-1].imshow(
            (_table(why.saliency) / why.spread).T[rows],
            aspect="auto",
            cmap="Oranges",
            vmin=0,
            interpolation="nearest",
        )
        axes[-1].set_yticks(range(len(rows)), [_name(why, row) for row in rows])
        axes[-1].set_ylabel("saliency")
        bar = colour_bar(axes[-1], image)
        bar.set_label("change, in\nstandard\ndeviations", rotation=0, ha="left", va="center")
    return _finish(axes, "What would have to be different" if why.found else "No counterfactual found")


def neighbours(why: Any, ax: Axes | None) -> list[Axes]:
    shown = _most_changed(why, _PANELS)
    axes = panels(ax, [1.0] * len(shown), (9, 1.2 + 1.8 * len(shown)), sharex=True)
    for panel, variable in zip(axes, shown, strict=True):
        for series, colour, style, name in _sides(why):
            values = series.reshape(len(series), len(why.series), -1)[:, :, variable]
            panel.plot(values[:_LINES].T, color=colour, alpha=0.15, lw=0.8)
            panel.plot(np.median(values, axis=0), color=colour, ls=style, lw=2, label=f"{name}, median")
        panel.set_ylabel(_name(why, variable))
    return _finish(
        axes,
        f"Neighbours with and without the answer: {_answer(why, why.factual_rule.label, 40)}",
    )


def rules(why: Any, ax: Axes | None) -> list[Axes]:
    rows = [
        (name, _table(series), colour, rule, condition)
        for name, series, colour, rule in (
            ("Series", why.series, _OWN, why.factual_rule),
            ("Counterfactual", why.counterfactual, _OTHER, why.counterfactual_rule),
        )
        for condition in rule.conditions
    ]
    axes = panels(ax, [1.0] * len(rows), (9, 0.8 + 1.6 * len(rows)), sharex=True)
    for panel, (name, series, colour, rule, condition) in zip(axes, rows, strict=True):
        panel.plot(series[:, condition.shape.variable], color=colour, lw=1)
        _lay_shape(panel, series, condition)
        verb = "contains" if condition.present else "does not contain"
        panel.set_title(
            f"{name} ({_answer(why, rule.label, 20)}) {verb} shape {condition.name}",
            loc="left",
            size="medium",
        )
        panel.set_ylabel(_name(why, condition.shape.variable))
        panel.legend(**_LEGEND)
    return _finish(axes)


def tree(why: Any, ax: Axes | None) -> Axes:
    leaves = [conditions for conditions, _ in paths(why.tree)]
    depth = max(map(len, leaves))
    [axes] = panels(ax, [1.0], (max(6, 1.8 * len(leaves)), 1.4 + 1.7 * depth))
    routes = {_OWN: why.factual_rule.conditions, _OTHER: why.counterfactual_rule.conditions}
    write = partial(axes.text, ha="center", va="center")

    def place(route: tuple[Condition, ...]) -> tuple[float, float]:
        below = [i for i, leaf in enumerate(leaves) if leaf[: len(route)] == route]
        return sum(below) / len(below), -len(route)

    def colour_of(route: tuple[Condition, ...]) -> str:
        return next((colour for colour, taken in routes.items() if taken[: len(route)] == route), "silver")

    def draw(node: Branch | Leaf, route: tuple[Condition, ...]) -> None:
        x, y = place(route)
        if isinstance(node, Leaf):
            text = "another answer" if node.label is None else f"{_answer(why, node.label, 14)}"
            text += {_OWN: "\n(the series)", _OTHER: "\n(the counterfactual)"}.get(colour_of(route), "")
            write(x, y, text, bbox={"boxstyle": "round", "fc": "white", "ec": colour_of(route), "lw": 2})
            return
        _ask(
            axes.inset_axes((x - 0.4, y - 0.2, 0.8, 0.4), transform=axes.transData, zorder=3),
            node,
            why.variable_names,
        )
        for child, present in ((node.present, True), (node.absent, False)):
            below = (*route, Condition(node.name, node.shape, present))
            end, level = place(below)[0], y - 0.36
            axes.plot([x, x, end, end], [y, level, level, y - 1], color=colour_of(below), lw=2, zorder=1)
            write((x + end) / 2, level, "yes" if present else "no", backgroundcolor="white")
            draw(child, below)

    draw(why.tree, ())
    axes.set(xlim=(-0.6, len(leaves) - 0.4), ylim=(-depth - 0.3, 0.55))
    axes.set_title(f"Shapelet tree, with a fidelity of {why.fidelity:.2f} on fresh neighbours")
    axes.set_axis_off()
    return axes


def latent(why: Any, ax: Axes | None) -> Axes:
    [axes] = panels(ax, [1.0], (7.5, 4.5))
    # The plane through the series and its counterfactual in which the neighbours spread most.
    codes = why.latent - why.latent[0]
    along = codes[1] / max(np.linalg.norm(codes[1]), 1e-30)
    rest = codes - np.outer(codes @ along, along)
    points = np.column_stack([codes @ along, rest @ np.linalg.svd(rest, full_matrices=False)[2][0]])
    for part, (_, colour, _, name), marker in zip(np.split(points[2:], 2), _sides(why), "ox", strict=True):
        axes.scatter(part[:, 0], part[:, 1], s=12, color=colour, marker=marker, alpha=0.5, label=name)
    axes.scatter(points[0, 0], points[0, 1], s=200, marker="*", color=_OWN, ec="black", label="series")
    axes.scatter(
        points[1, 0], points[1, 1], s=90, marker="D", color=_OTHER, ec="black", label="counterfactual"
    )
    axes.set(xlabel="from the series to its counterfactual", ylabel="widest other direction")
    axes.set_title(f"The neighbourhood in the latent space ({codes.shape[1]} dimensions)")
    axes.legend(**_LEGEND)
    return axes


def _ask(picture: Axes, node: Branch, names: tuple[str, ...]) -> None:
    shape = node.shape
    if shape.word:
        _bands(picture, shape, 0, np.array(shape.values), _PRESENT)
    else:
        # Without its tolerance, a shape that only tests a level would look like a slope.
        values = np.array(shape.values)
        picture.fill_between(np.arange(len(values)), *shape.band, color=_PRESENT, alpha=0.15, lw=0)
        picture.plot(values, color=_PRESENT)
    picture.set_xticks([])
    picture.tick_params(labelsize="x-small")
    question = (
        f"Contains shape {node.name} in\n{plain(shape.variable_name, 18, names)} ({shape.length} steps)?"
    )
    picture.set_title(question, size="small", bbox={"fc": "white", "ec": "none", "pad": 1})


def _lay_shape(panel: Axes, series: np.ndarray, condition: Condition) -> None:
    shape, colour = condition.shape, _PRESENT if condition.present else _ABSENT
    start, _ = shape.overlay(series)
    middles = start - 0.5 + shape.width * (np.arange(len(shape.values)) + 0.5)
    means = series[start : start + shape.length, shape.variable].reshape(-1, shape.width).mean(axis=1)
    panel.plot(middles, means, "k.", zorder=3, label="the best match's means")
    if shape.word:
        _bands(panel, shape, start - 0.5, series[:, shape.variable], colour)
        return
    values, misfit = np.array(shape.values), shape.misfit(series[None])[0]
    panel.plot(middles, values, color=colour, lw=2.5, label=f"shape {condition.name}, off by {misfit:.3g}")
    panel.fill_between(
        middles, *shape.band, color=colour, alpha=0.15, lw=0, label=f"allowed: {shape.tolerance:.3g} (RMS)"
    )


def _bands(panel: Axes, shape: Shape, left: float, around: np.ndarray, colour: str) -> None:
    """A SAX word's bands. The outer ones are open: they end in an arrow where the picture does."""
    shown = np.concatenate([around, shape.values, shape.lower, shape.upper])
    shown = shown[np.isfinite(shown)]
    low, high = np.clip([shape.lower, shape.upper], shown.min(), shown.max())
    edges = left + shape.width * np.arange(len(low) + 1)
    panel.stairs(
        high, edges, baseline=low, fill=True, color=colour, alpha=0.3, label=f"SAX word “{shape.word}”"
    )
    for ends, bounds, arrow in ((high, shape.upper, "^"), (low, shape.lower, "v")):
        is_open = np.isinf(bounds)
        panel.plot((edges[:-1] + shape.width / 2)[is_open], ends[is_open], arrow, color=colour, ms=5)
    panel.margins(y=0.15)


def _finish(axes: list[Axes], title: str | None = None) -> list[Axes]:
    label_steps(axes)
    if title:
        axes[0].set_title(title)
        axes[0].legend(**_LEGEND)
    return axes


def _name(why: Any, variable: int) -> str:
    return plain(why.variable_names[variable], 18, why.variable_names)


def _answer(why: Any, label: Any, width: int) -> str:
    if why.of_a_number:
        return why.answer(label)
    return why.answer(plain(label, width, (why.label, why.counterfactual_label)))


def _sides(why: Any) -> list[tuple[np.ndarray, str, str, str]]:
    return [(why.exemplars, _OWN, "-", "exemplars"), (why.counterexemplars, _OTHER, "--", "counterexemplars")]


def _table(series: np.ndarray) -> np.ndarray:
    return series.reshape(len(series), -1)


def _ranked(why: Any) -> list[int]:
    """The variables, the most changed first."""
    sizes = np.linalg.norm(_table(why.saliency), axis=0) / why.spread if why.found else 0 * why.spread
    return np.argsort(-sizes, kind="stable").tolist()


def _most_changed(why: Any, count: int) -> list[int]:
    return sorted(_ranked(why)[: min(count, len(why.summary()) or count)])
