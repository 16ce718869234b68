"""A whole log at once."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from keras_incnn.events.event import ALARM, SEGMENT, Event, in_order, to_frame
from keras_incnn.events.logs import Log
from keras_incnn.events.rule import UNDECIDED
from keras_incnn.events.scoring import EventScoring
from keras_incnn.events.watcher import Model, Watcher
from keras_incnn.results.timeline import Timeline

_VALUES_AT_ONCE = 1 << 19


def scan(model: Model, log: Log, relied_on: Sequence[str] = ()) -> Timeline:
    """`relied_on` are the model's most important variables, for a plot of a log without events."""
    count, classes, rule = len(log.rows), model.classes, model.rule
    outputs = np.full((count, 1 if classes is None else len(classes)), np.nan, np.float32)
    unfamiliar, held = np.zeros(log.rows.shape, bool), np.full(count, UNDECIDED, np.int32)
    size = max(_VALUES_AT_ONCE // log.rows.shape[1], 8 * model.window)
    events: list[Event] = []
    offsets: list[int] = []
    for name, offset, first, stop in log.pieces():
        watcher, found = Watcher(model, name, first - offset), []
        for start in range(first, stop, size):
            part = slice(start, min(start + size, stop))
            times, ticks = (None if each is None else each[part] for each in (log.times, log.ticks))
            answers = watcher.feed(log.rows[part], times, ticks)
            outputs[part], unfamiliar[part], held[part] = answers.outputs, answers.unfamiliar, answers.held
            found += answers.closed
        events += in_order(found + watcher.ongoing())
        offsets += [offset] * (len(events) - len(offsets))
    events = model.explained(events)
    table, true_events, scores = to_frame(events), None, None
    if log.labels is not None and classes is not None and rule is not None:
        scoring = EventScoring(log, classes, rule.normal, model.window, held)
        true_events, verdicts = scoring.true_events, scoring.verdicts()
        scores = scoring.scores(~np.isnan(outputs[:, 0]))
        table["verdict"] = [
            verdicts.get(offset + event.start) if event.kind in (ALARM, SEGMENT) else None
            for offset, event in zip(offsets, events, strict=True)
        ]
    leading = Counter(
        name for event in events if event.window is not None for t in event.terms[:1] for name in t
    )
    return Timeline(
        events=table,
        true_events=true_events,
        scores=scores,
        recordings=log.names,
        offsets=log.offsets,
        times=log.times,
        readings=log.rows,
        given=log.labels,
        outputs=outputs,
        held=held,
        unfamiliar=unfamiliar,
        variable_names=model.variable_names,
        deciding=tuple(dict.fromkeys([*dict(leading.most_common()), *relied_on])) or model.variable_names,
        classes=classes,
        normal=None if rule is None else rule.normal,
        threshold=None if rule is None else rule.threshold,
        window=model.window,
    )
