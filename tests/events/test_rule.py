import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit, softmax

from keras_incnn.data import sliding_windows
from keras_incnn.events.matching import Spans, match
from keras_incnn.events.rule import AlarmRule, Alarms
from keras_incnn.events.tuning import Rehearsal, untuned


def literal(rule, probabilities):
    evidence, held, states = np.zeros(probabilities.shape[1]), rule.normal, []
    for row in probabilities:
        evidence += (np.maximum(np.log(row / row.max()), -rule.strongest) - evidence) / (1 + rule.memory)
        leader = max((c for c in range(len(row)) if c != rule.normal), key=evidence.__getitem__)
        if rule.normal is None:
            held = leader if held is None or evidence[leader] - evidence[held] >= rule.opening else held
        elif held == rule.normal:
            held = leader if evidence[leader] - evidence[held] >= rule.opening else held
        elif evidence[leader] - evidence[rule.normal] <= rule.closing:
            held = rule.normal
        elif evidence[leader] - evidence[held] >= max(rule.opening, 2):
            held = leader
        states.append(held)
    return states


@pytest.mark.parametrize("seed", range(12))
def test_the_rule_is_the_literal_one_however_the_rows_are_cut(seed):
    random = np.random.default_rng(seed)
    probabilities = softmax(lfilter([1], [1, -0.9], random.normal(size=(500, 2 + seed % 3)), axis=0), axis=1)
    rule = AlarmRule([0, 1, None][seed // 4], random.uniform(0.55, 0.95), random.uniform(0, 4))
    alarms = Alarms(rule)
    parts = np.split(probabilities, np.unique(random.integers(1, 500, 60)))
    expected = literal(rule, probabilities)
    assert len(set(expected)) > 1
    assert np.concatenate([alarms.follow(part) for part in parts]).tolist() == expected


@pytest.mark.parametrize(("normal", "threshold"), [(0, 0), (0, 1), (0, "high"), (0, np.nan), (None, 0.4)])
def test_a_threshold_is_a_probability(normal, threshold):
    with pytest.raises(ValueError, match="threshold must be a probability"):
        AlarmRule(normal, threshold, 1)


def matched(alarm, true, starts=(0,), normal=0):
    spans = [Spans.of(np.array([*map(int, text)]), np.array(starts), normal) for text in (alarm, true)]
    matches = match(*spans, window=2, has_normal=normal is not None)
    counts = matches.found_by >= 0, matches.false, matches.repeated, matches.wrong_class
    return tuple(int(each.sum()) for each in counts)


@pytest.mark.parametrize(
    ("alarm", "expected"),
    [
        ("00000001111000000000", (1, 0, 0, 0)),
        ("00011110000000000000", (1, 0, 0, 0)),  # A window early.
        ("00111111110000000000", (0, 1, 0, 0)),  # On before the event.
        ("00011000000000000000", (0, 1, 0, 0)),  # Over before it.
        ("00000000000110000000", (1, 0, 0, 0)),  # A window late.
        ("00000000000011000000", (0, 1, 0, 0)),
        ("00000110110000000000", (1, 0, 1, 0)),
        ("00000022220000000000", (0, 0, 0, 1)),
        ("00000022110000000220", (1, 1, 0, 1)),
        ("00000011111111111111", (1, 1, 0, 0)),  # It never closes.
        ("11111111111111111111", (0, 1, 0, 0)),
        ("00000000000000000000", (0, 0, 0, 0)),
    ],
)
def test_what_counts_as_a_match(alarm, expected):
    assert matched(alarm, "00000111110000000000") == expected


def test_an_alarm_finds_one_event_and_none_in_another_recording():
    assert matched("111111111111", "110011001100") == (1, 1, 0, 0)
    assert matched("000000110000", "000111000000", starts=(0, 6)) == (0, 1, 0, 0)
    assert matched("000011222200", "000111111000", normal=None) == (3, 1, 0, 0)


def rehearsal(seed, lead, noise, length=(100, 300), lag=0.9):
    """Held-out answers whose log odds are `lead` in an event, minus that outside, and noisy."""
    random = np.random.default_rng(seed)
    y = (np.arange(60) % 2).repeat(random.integers(*length, 60))
    logits = lead * (2 * y - 1) + noise * lfilter(
        [np.sqrt(1 - lag**2)], [1, -lag], random.normal(size=len(y))
    )
    probabilities = np.c_[expit(-logits), expit(logits)]
    windows = sliding_windows([logits], [y], 20, 5)
    held_out = Rehearsal.of(windows, windows.y, probabilities[windows.ends], windows.ends // 500)
    return held_out, probabilities, y


def mistakes(rule, probabilities, y):
    found, false, repeats, _ = matched_rows(Alarms(rule).follow(probabilities), y)
    return 30 - found + false + repeats


def matched_rows(states, y):
    matches = match(*(Spans.of(each, np.array([0]), 0) for each in (states, y)), 20, True)
    return (matches.found_by >= 0).sum(), matches.false.sum(), matches.repeated.sum(), matches


@pytest.mark.parametrize(("lead", "noise"), [(0.9, 0.5), (3, 4)])
def test_tuning_helps_on_a_new_log_where_answers_are_timid_or_noisy(lead, noise):
    rule = rehearsal(0, lead, noise)[0].tune(0)
    _, *new = rehearsal(1, lead, noise)
    assert mistakes(rule, *new) < 0.4 * mistakes(untuned(0, 20), *new)


def test_clear_answers_keep_the_usual_rule_and_the_trade_has_two_ends():
    assert rehearsal(0, 6, 0.5)[0].tune(0) == untuned(0, 20)
    trade = rehearsal(0, 3, 2)[0].trade(untuned(0, 20)).set_index("threshold")
    assert trade["false_alarms"][0.2] > 10 * max(trade["false_alarms"][0.99], 1)
    assert trade["median_delay"][0.2] < trade["median_delay"][0.99]


def test_a_rehearsal_needs_windows_of_a_log_and_finds_their_order_in_an_array():
    random = np.random.default_rng(0)
    y, p = np.arange(99) // 9 % 2, random.dirichlet([1, 1], 99)
    assert Rehearsal.of(random.normal(size=(99, 8, 2)), y, p, np.arange(99)) is None
    X, order = np.asarray(sliding_windows([random.normal(size=(400, 2))], None, 8)), random.permutation(99)
    held_out = Rehearsal.of(X[order], y[order], p[order], np.zeros(99, int))
    assert (held_out.y.tolist(), held_out.step) == (y.tolist(), 4)
    assert Rehearsal.of(X, y, p * np.nan, np.zeros(99, int)) is None
