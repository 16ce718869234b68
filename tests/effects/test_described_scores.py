"""Scores that are written by hand, so that the right description is known. No network is fitted."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.signal import lfilter

from keras_incnn.data.windows import Legend
from keras_incnn.explainers.effects.fitting import fit_effects
from keras_incnn.results import Effects
from keras_incnn.results.effects_stored import StoredEffects
from keras_incnn.results.effects_words import Wording

NAMES, STEPS = ("flow", "heat"), 24
TIME = np.arange(STEPS)
SAW = np.array([0, 1.5, 3, 4.5, -4.5, -3, -1.5, 0])


def series(samples=600, seed=0):
    noise = np.random.default_rng(seed).standard_normal((samples, STEPS + 8, 2))
    return 30 + lfilter([0.7], [1, -0.7], noise, axis=1)[:, 8:]


def unit(values):
    return (values - np.nanmean(values)) / np.nanstd(values)


def stored(X, score, term=(0,), y=None, classes=("normal", "fault"), units=None, legend=None):
    """`score` speaks for the second class, or is each class's, or is a number's if there are no `classes`."""
    if score.ndim == 1:
        score = np.outer(score, [-1, 1] if classes else [1])
    y = (score - np.median(score, axis=0)).argmax(axis=1) if y is None else y
    units = np.arange(len(X)) if units is None else units
    tables = fit_effects(X, {term: score - score.mean(axis=0)}, y, units)
    return StoredEffects(tables, Wording(NAMES, X.shape[1], classes, legend or Legend()))


def effect_of(X, score, term=(0,), output=1, **options):
    return stored(X, score, term, **options).effect(tuple(NAMES[v] for v in term), output)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


LITERAL = {
    "level": lambda x: x.mean(axis=1),
    "spread": lambda x: x.std(axis=1),
    "slope": lambda x: np.polyfit(TIME, x.T, 1)[0],
    "minimum": lambda x: x.min(axis=1),
    "maximum": lambda x: x.max(axis=1),
    "roughness": lambda x: np.abs(np.diff(x)).mean(axis=1),
    "last value": lambda x: x[:, -1],
    "time of peak": lambda x: x.argmax(axis=1),
}


@pytest.mark.parametrize("trait", LITERAL)
@pytest.mark.parametrize(("sign", "direction"), [(1, "higher"), (-1, "lower")])
def test_the_trait_direction_and_threshold_are_named_among_look_alikes(trait, sign, direction):
    X = series()
    values = LITERAL[trait](X[:, :, 0])
    threshold = np.quantile(values, 0.8) + 1e-6
    score = sign * np.tanh(3 * (values - threshold) / values.std())
    noise = 0.15 * np.random.default_rng(1).standard_normal(len(X))
    effect = effect_of(X, score + noise, y=(score > 0).astype(int))
    assert ([curve.trait for curve in effect.curves], effect.direction) == ([trait], direction)
    assert effect.thresholds == pytest.approx([threshold], abs=0.25 * values.std())
    assert trait in str(effect) and "turns" not in str(effect)


def test_fidelity_is_what_the_curve_explains_of_new_samples():
    def draw(seed):
        X = series(1000, seed)
        return X, np.tanh(X[:, :, 0].mean(axis=1) - 30) + 0.2 * (X[:, 3, 1] - 30)

    effect, (X, score) = effect_of(*draw(0)), draw(1)
    left = score - np.interp(X[:, :, 0].mean(axis=1), effect.curve["value"], effect.curve["effect"])
    assert 0.6 < effect.fidelity == pytest.approx(1 - left.var() / score.var(), abs=0.04)


def test_a_trait_that_only_tells_recordings_apart_has_no_fidelity():
    recording = np.repeat(np.arange(6), 100)
    X, score = series() + 20 * recording[:, None, None], np.array([1.0, -1, 2, -2, 1, -1])[recording]
    assert effect_of(X, score).fidelity > 0.95
    assert effect_of(X, score, units=recording).trait == "shape"


def test_the_interval_counts_units_and_covers_the_truth():
    covered = []
    for seed in range(12):
        rng, recording = np.random.default_rng(seed), np.repeat(np.arange(24), 20)
        X = series(480, seed)
        level = X[:, :, 0].mean(axis=1) - 30
        # Each recording has a gain of its own, so its samples err together.
        curve = effect_of(X, level * rng.normal(1, 0.3, 24)[recording], units=recording).curve
        truth = curve["value"] - 30 - level.mean()
        covered.append(((curve["low"] < truth) & (truth < curve["high"])).mean())
    assert 0.85 < np.mean(covered) < 1


@pytest.mark.parametrize(("sign", "direction"), [(1, "middle"), (-1, "extremes")])
def test_a_curve_that_turns_is_said_to_turn(sign, direction):
    X = series()
    effect = effect_of(X, sign * np.tanh(8 * (0.3 - np.abs(X[:, :, 0].mean(axis=1) - 30))))
    assert (effect.trait, effect.direction) == ("level", direction)
    assert effect.thresholds == pytest.approx([29.7, 30.3], abs=0.05)
    assert "the curve turns at" in str(effect) and direction in str(effect)


def test_two_traits_are_both_told_with_the_larger_first():
    X = series()
    effect = effect_of(X, 0.7 * unit(X[:, :, 0].mean(axis=1)) - unit(X[:, :, 0].std(axis=1)))
    assert [(c.trait, c.direction) for c in effect.curves] == [("spread", "lower"), ("level", "higher")]
    assert "its spread is lower" in str(effect) and "its level is higher" in str(effect)


def test_absence_is_told_as_missing_and_not_as_a_level():
    X = series()
    X[::3, :, 0] = np.nan
    score = np.isnan(X[:, 0, 0]) * 2.0
    book = stored(X, score, y=(score > 0).astype(int))
    assert [(c.trait, c.direction) for c in book.effect(("flow",), 1).curves] == [("missing", "higher")]
    assert book.reason(("flow",), 1, X[:1], 1.3).startswith("flow's missing share was 100%, where 0 is usual")


def test_a_pair_has_its_correlation_at_the_right_lag():
    X = series()
    score = np.array([np.corrcoef(x[2:, 0], x[:-2, 1])[0, 1] for x in X])
    effect = effect_of(X, score, (0, 1), legend=Legend(step_seconds=60))
    assert (effect.trait, effect.direction) == ("correlation", "higher")
    assert "with flow 2 minutes later" in str(effect)


def test_a_pair_has_its_gap_or_a_map():
    X = series()
    a, b = X.mean(axis=1).T - 30
    gap, levels = effect_of(X, np.abs(a - b), (0, 1)), effect_of(X, a * b, (0, 1))
    assert (gap.trait, gap.direction, levels.trait) == ("gap", "extremes", "levels")
    assert "both high, or both low" in str(levels)
    grid = levels.curve
    assert np.corrcoef((grid["value"] - 30) * (grid["second value"] - 30), grid["effect"])[0, 1] > 0.95
    assert "levels of flow and heat were" in stored(X, a * b, (0, 1)).reason(
        NAMES, 1, X[[(a * b).argmax()]], 1
    )


@pytest.mark.parametrize(("own", "trait"), [(1, "gap"), (0, "levels"), (-1, "levels")])
def test_a_gap_that_is_split_among_three_terms_is_told_as_their_sum(own, trait):
    # Curves are flat in the tails, so the levels are bounded, as a network's scores are.
    X = series() + np.random.default_rng(1).uniform(-5, 5, (600, 1, 2))
    a, b = X.mean(axis=1).T - 30
    parts = {(0,): own * a**2, (1,): own * b**2, (0, 1): -2 * a * b}
    scores = {term: np.outer(part - part.mean(), [-1, 1]) for term, part in parts.items()}
    tables = fit_effects(X, scores, (np.abs(a - b) > 3).astype(int), np.arange(len(X)))
    effect = StoredEffects(tables, Wording(NAMES, STEPS, ("normal", "fault"))).effect(NAMES, 1)
    assert (effect.trait, "with their own terms" in str(effect)) == (trait, trait == "gap")
    assert effect.fidelity > 0.9


def saw_teeth():
    X, rng = series(), np.random.default_rng(2)
    sign, starts = rng.choice([-1, 1], len(X)), rng.integers(8, 17, (len(X), 1))
    X[np.arange(len(X))[:, None], starts + np.arange(len(SAW)), 0] += sign[:, None] * SAW
    return X, sign + 0.2 * rng.standard_normal(len(X))


def test_a_shape_that_no_trait_captures_is_shown_and_placed():
    X, score = saw_teeth()
    # A tooth's peak comes before its trough, so with few places for it, the two times would describe it.
    X = np.concatenate(
        [np.roll(x, shift, axis=0)[None] for x, shift in zip(X, -(np.arange(len(X)) % 8), strict=True)]
    )
    effect = effect_of(X, score)
    assert (effect.trait, effect.direction, len(effect.curve)) == ("shape", "mixed", 0)
    assert not any(trait in str(effect) for trait in LITERAL)
    for shape, sign in zip(effect.shapes, (1, -1), strict=True):
        stretches = np.lib.stride_tricks.sliding_window_view(shape.mean[0], len(SAW))
        assert shape.aligned and max(np.corrcoef(part, sign * SAW)[0, 1] for part in stretches) > 0.95
        assert sign * shape.effect > 1


def test_a_shape_at_a_fixed_time_is_placed_there():
    X = series()
    effect = effect_of(X, X[:, 10:13, 0] @ [-1, 2, -1] + 0.5 * X[:, 11, 0])
    raising = effect.shapes[0]
    assert not raising.aligned and raising.mean[0].argmax() == 11
    assert 9 <= raising.where[0] <= 11 <= raising.where[1] <= 13


@pytest.mark.parametrize("seed", range(5))
def test_noise_is_never_aligned_into_a_pattern(seed):
    X = series(40 + 100 * seed, seed)
    effect = effect_of(X, np.random.default_rng(seed + 9).standard_normal(len(X)))
    assert effect.fidelity < 0.2 and not any(shape.aligned for shape in effect.shapes)


def test_a_rare_class_gets_a_threshold_between_it_and_the_rest():
    X, y = series(2000), np.r_[np.arange(1940) % 2, np.full(60, 2)]
    X[y == 2, :, 0] += 6
    score = np.outer(X[:, :, 0].mean(axis=1), [-0.5, -0.5, 1])
    effect = effect_of(X, score, output=2, y=y, classes=("a", "b", "leak"))
    assert effect.thresholds == pytest.approx([33], abs=0.2)
    assert "speaks for leak" in str(effect) and "against 30.0 for the other classes" in str(effect)


def test_a_term_that_marks_another_class_is_said_to_rule_this_one_out():
    X, y = series(), np.r_[np.arange(570) % 2, np.full(30, 2)]
    X[y == 2, :, 0] += 6
    score = np.outer(X[:, :, 0].mean(axis=1).clip(min=31), [-0.5, -0.5, 1])
    book = stored(X, score, y=y, classes=("a", "b", "leak"))
    assert ["speak against it" in str(book.effect(("flow",), k)) for k in range(3)] == [True, True, False]


def test_sentences_are_in_the_users_units_and_time():
    X = series()
    X[:, :, 0] = 1000 + np.linspace(-1, 3, len(X))[:, None] * TIME + X[:, :, 0] / 100
    legend = Legend(10, "state", {"flow": "l/min"})
    book = stored(X, np.linspace(-2, 2, len(X)), classes=(0, 1), legend=legend)
    assert str(book.effect(("flow",), 1)) == (
        "flow speaks for state = 1 when its level is higher, above 1,012 l/min "
        "(usually 1,023, against 1,000 for state = 0)."
    )
    X[:, :, 0] += np.random.default_rng(0).normal(0, 50, (len(X), 1))
    book = stored(X, np.linspace(2, -2, len(X)), classes=None, legend=legend)
    assert str(book.effect(("flow",), 0)) == (
        "flow adds up to 2 to state when its slope is lower, below 6 l/min per minute (usually 0 to 12); "
        "otherwise it takes up to 2 off."
    )
    assert book.reason(("flow",), 0, X[-1:], -2.0) == (
        "flow's slope was 18 l/min per minute, where 6 is usual: that takes 2 off state"
    )


def test_a_trait_that_does_not_account_for_a_contribution_is_not_given_as_its_reason():
    X = series()
    level = X[:, :, 0].mean(axis=1) - 30
    book, highest, lowest = stored(X, level), X[[level.argmax()]], X[[level.argmin()]]
    assert book.reason(("flow",), 1, highest, 1.2).startswith(f"flow's level was {30 + level.max():.1f}, ")
    assert book.reason(("flow",), 1, lowest, 1.2) == "flow: +1.2 for fault"
    assert book.reason(("heat",), 0, lowest, -0.5) == "heat: −0.5 for normal"


def test_the_tables_hold_no_sample_and_do_not_grow():
    X, score = saw_teeth()
    scores = {(0,): np.outer(score, [-1, 1]), (1,): np.outer(X[:, :, 1].std(axis=1), [-1, 1])}
    y = (score > 0).astype(int)
    few, many = (
        fit_effects(X[index], {term: s[index] for term, s in scores.items()}, y[index], index)
        for index in (np.arange(300), np.arange(6000) % 600)
    )
    assert {(n, f): a.shape for n, t in few.items() for f, a in t.items()} == {
        (n, f): a.shape for n, t in many.items() for f, a in t.items()
    }
    assert np.isin(few["shapes"]["mean"], X.astype("float32")).mean() < 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_any_data_gives_a_sentence_that_is_true_to_its_curve(seed):
    rng = np.random.default_rng(seed)
    samples, steps, outputs = rng.choice([8, 15, 70, 300]), rng.choice([1, 2, 7, 40, 300]), rng.integers(1, 5)
    X = rng.normal(size=(samples, steps, 2)) + 3 * rng.normal(size=(samples, 1, 2))
    X = [X, X > 0, X.round(), X * 1e-9, X * 1e20, X + 1e6, X * [0, 1], np.exp(3 * X)][seed % 8].astype(
        "float32"
    )
    level = np.argsort(np.argsort(X[:, :, 0].mean(axis=1))) / samples
    score = np.sin(level[:, None] * rng.uniform(0, 9, outputs) + rng.uniform(0, 6, outputs)) * (seed % 7 > 0)
    X[rng.random(X.shape) < rng.choice([0, 0, 0.3, 0.97])] = np.nan
    term, classes = [(0,), (0, 1)][seed % 3 == 0], tuple("abcd"[:outputs]) if outputs > 1 else None
    y, units = np.arange(samples) % outputs, np.arange(samples) % rng.choice([1, 2, 50])
    book, names = stored(X, score, term, y, classes, units), NAMES[: len(term)]
    for output in range(outputs):
        effect = book.effect(names, output)
        assert 0 <= effect.fidelity <= 1
        assert "nan" not in str(effect) + book.reason(names, output, X[:3], 0.5)
        curve = effect.curve
        assert np.isfinite(curve.to_numpy()).all() and (curve["low"] <= curve["high"]).all()
        for threshold in effect.thresholds:
            assert np.interp(threshold, curve["value"], curve["effect"]) == pytest.approx(0, abs=1e-4)
        if effect.direction in ("higher", "lower") and len(effect.thresholds) == 1:
            beyond = curve["effect"][curve["value"] > effect.thresholds[0]]
            assert (beyond.iloc[0] > 0) == (effect.direction == "higher")
    if seed % 5 == 0:
        effect.plot()


def test_effects_print_tabulate_plot_and_pickle():
    X, score = saw_teeth()
    a, b = X.mean(axis=1).T - 30
    names = ("$\\broken{$", "\x1b[2J")
    scores = {(0,): X[:, 5, 1], (1,): unit(b) + unit(X[:, :, 1].std(axis=1)), (0, 1): a * b}
    tables = fit_effects(
        X, {term: np.outer(s, [-1, 1]) for term, s in scores.items()}, (score > 0).astype(int), np.arange(600)
    )
    book = StoredEffects(tables, Wording(names, STEPS, ("<b>", "$fault")))
    how = Effects({term: book.effect(term, 1) for term in (names[:1], names[1:], names)}, "$fault", "a model")
    assert how[names[::-1]] is how[names] and how[names[0]].trait == "shape"
    assert how.to_frame()["trait"].tolist()[::2] == ["shape", "levels"]
    assert "\x1b" not in repr(how) + repr(how[names]) + str(how[names]) and "<b>" not in how._repr_html_()
    assert repr(pickle.loads(pickle.dumps(how))) == repr(how)
    axes = how.plot()
    axes[0].figure.canvas.draw()
    assert len(axes) == 5 and len(how[names].plot(plt.subplots()[1])) == 1
    with pytest.raises(KeyError, match="no supported term"):
        how[("other",)]
    assert len(Effects({}, None, "a model").plot()) == 1
