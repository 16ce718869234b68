import pickle
import subprocess
import sys

import numpy as np
import pytest

from benchmarks import drifting_pairs
from benchmarks.drifting import DRIFTS
from benchmarks.planted_tasks import PAIR, TASKS, TRIPLE, Planted, Recorded, level, smooth_noise
from keras_incnn import find_interactions
from keras_incnn.data import make_paper_simulation, sliding_windows


def declared(result):
    return [tuple(map(result.variable_names.index, term)) for term in result.significant]


def check(task, samples=2000, variables=4, **options):
    X, y, groups, truth = task(77, samples, variables)
    result = find_interactions(X, y, groups, **options)
    assert declared(result) == ([truth] if truth else [])
    return result


@pytest.fixture(scope="module")
def product():
    return TASKS["product"](77, 400, 3)


@pytest.mark.parametrize(
    "name",
    [
        "lagged product",
        "product beside stronger main effects",
        "a + b + a × b of the levels",
        "product with correlated bystanders",
        "product, 5 classes",
        "larger of the two",
        "correlation, 60 recordings",
    ],
)
def test_the_planted_pair_is_declared_and_no_other(name):
    check(TASKS[name])


def test_a_shape_with_no_product_in_it_is_found():
    check(Planted(lambda a, b, *_: level(np.cos(2 * a) * np.cos(2 * b)), PAIR), 800, 3)


def test_learned_filters_find_what_no_fixed_feature_holds():
    early, late = np.r_[1, -1, np.zeros(10)], np.r_[np.zeros(10), 1, -1]
    result = check(Planted(lambda a, b, *_: (a @ early) * (b @ late), PAIR), 1500, 2)
    assert result.effects["x1", "x2"] > 0.1


def test_shapes_that_occur_at_unrelated_times_are_found():
    rng = np.random.default_rng(0)
    X, signs = smooth_noise(rng, (600, 12, 2)), rng.choice([-1, 1], (600, 2))
    for sample, variable in np.ndindex(signs.shape):
        X[sample, rng.integers(9) + np.arange(3), variable] += (
            signs[sample, variable] * np.r_[-1, 1, -1] * 1.5
        )
    assert find_interactions(X, signs.prod(axis=1)).significant == [("x1", "x2")]


def test_coupling_of_either_sign_is_found():
    def coupling(a, b):
        return abs(np.array([np.corrcoef(u, v)[0, 1] for u, v in zip(a, b, strict=True)]))

    check(Planted(coupling, PAIR), 500, 2)


def test_a_tight_relation_that_loosens_is_found():
    check(Planted(lambda a, b, *_: level(abs(a - b)), PAIR, links=((0, 1, 0.99),)), 600, 3)


@pytest.mark.parametrize(
    "name",
    [
        "pure noise",
        "linear sum",
        "linear sum, 10% wrong labels",
        "non-linear sum, correlated, 4 classes",
        "25 recordings",
    ],
)
def test_nothing_is_declared_without_an_interaction(name):
    assert check(TASKS[name]).note == ""


def test_misfit_of_correlated_variables_is_no_interaction():
    draws = [TASKS["knotty sum, correlation 0.95"](seed, 2000, 2) for seed in range(100, 108)]
    assert min(find_interactions(*draw[:2]).p_values["x1", "x2"] for draw in draws) > 0.01


@pytest.mark.parametrize("event", [lambda a: a, np.diff, lambda a: a > 0.5], ids=["peak", "jump", "onset"])
def test_which_of_two_events_comes_first_is_no_interaction(event):
    a, b = smooth_noise(np.random.default_rng(5), (2000, 12, 2)).transpose(2, 0, 1)
    first = event(a).argmax(axis=1) < event(b).argmax(axis=1)
    assert find_interactions(np.dstack([a, b]), first).significant == []


@pytest.mark.parametrize("never", [0, 12], ids=["never is first", "never is last"])
@pytest.mark.parametrize("seed", [0, 1])
def test_which_of_two_walks_first_crosses_a_level_is_no_interaction(seed, never):
    X = np.random.default_rng(seed).normal(size=(2000, 12, 2)).cumsum(axis=1)
    times = np.where((X > 2).any(axis=1), (X > 2).argmax(axis=1), never)
    assert find_interactions(X, times[:, 0] < times[:, 1]).significant == []


@pytest.mark.parametrize(
    ("task", "kind"),
    [
        ("label couples two sensors that drift", DRIFTS[0]),
        ("label follows a sum", DRIFTS[1]),
        ("number is a product and a sum", DRIFTS[2]),
        ("number is noise", DRIFTS[3]),
    ],
)
def test_a_drifting_log_is_cut_into_blocks_and_shows_its_pair_and_no_other(task, kind):
    run = drifting_pairs.run(task, kind, 77)
    assert run["found"] is not False and not run["false"] and not run["declined"]


@pytest.mark.parametrize("target", ["halves", "walk"])
def test_a_log_that_never_forgets_is_not_tested(target):
    *sensors, walk = np.random.default_rng(0).normal(size=(5, 6000)).cumsum(axis=1)
    y = walk if target == "walk" else np.arange(6000) // 3000
    result = find_interactions(sliding_windows([np.transpose(sensors)], [y], 10, 5))
    assert "Too few independent" in result.note and "groups" not in result.note


def test_one_stretch_a_class_is_tested_where_the_sensors_forget():
    rows = smooth_noise(np.random.default_rng(0), (1, 4000, 3))[0]
    rows[2000:, 2] = 0.6 * rows[2000:, 0] + 0.8 * rows[2000:, 2]
    windows = sliding_windows([rows], [np.arange(4000) // 2000], 10, 5)
    assert find_interactions(windows).significant == [("x1", "x3")]


def test_a_number_in_any_units_tells_a_product_from_a_sum_without_noise():
    X = smooth_noise(np.random.default_rng(0), (800, 8, 3))
    X[:, :, 1] = 0.8 * X[:, :, 0] + 0.6 * X[:, :, 1]
    a, b, c = X.transpose(2, 0, 1)
    curved = level(np.sin(2 * a)) + b.max(axis=1)
    assert find_interactions(X, 1e-6 * curved).significant == []
    assert find_interactions(X, np.round(500 + 100 * (curved + level(a * c)))).significant == [("x1", "x3")]


@pytest.mark.parametrize("task", ["product", "linear sum, correlated"])
def test_gaps_neither_hide_a_pair_nor_make_one(task):
    """Where one of two correlated causes is missing, the other counts for more."""
    X, y, _, truth = TASKS[task](77, 2000, 3)
    rng = np.random.default_rng(0)
    X[(rng.random(X.shape) < 0.2) | (rng.random((2000, 1, 3)) < 0.3)] = np.nan
    X = np.dstack([X, np.full(X.shape[:2], np.nan)])
    samples = [x[rng.integers(3) :] for x in X]
    assert declared(find_interactions(samples, y)) == ([truth] if truth else [])


def test_an_event_time_given_as_a_variable_explains_its_pair_away():
    X = smooth_noise(np.random.default_rng(5), (1000, 12, 2))
    times = np.diff(X, 3, axis=1).argmax(axis=1)
    X = np.dstack([X, np.broadcast_to(times[:, None], X.shape)])
    assert find_interactions(X, times[:, 0] < times[:, 1]).significant == []


def test_labels_that_are_wrong_in_one_direction_are_no_interaction():
    X, y, _, _ = Planted(lambda a, b: level(a) + level(b), noise=0.3)(77, 2000, 2)
    y[::5] = 1
    assert find_interactions(X, y).significant == []


@pytest.mark.parametrize("task", [TASKS["linear sum"], Recorded(30)], ids=["samples", "recordings"])
def test_p_values_are_not_too_small_under_the_null(task):
    p_values = []
    for seed in range(100, 130):
        X, y, groups, _ = task(seed, 240, 2)
        p_values.append(find_interactions(X, y, groups).p_values["x1", "x2"])
    assert np.mean(np.less_equal(p_values, 0.2)) <= 0.2


def test_the_papers_simulation_tells_a_product_from_a_sum():
    def found(cause):
        return find_interactions(*make_paper_simulation(cause, 800, variables=3, random_state=0)).significant

    assert found((0, 2)) == [("x1", "x3")]
    assert found(lambda x: x[:, 0] + x[:, 2]) == []


def test_two_pairs_come_strongest_first_with_effects_to_match():
    rng = np.random.default_rng(0)
    X = smooth_noise(rng, (1500, 12, 4))
    score = 0.5 * level(X[:, :, 0] * X[:, :, 1]) + level(X[:, :, 1] * X[:, :, 3])
    result = find_interactions(X, score + 0.5 * rng.normal(size=1500) > 0)
    assert result.significant == [("x2", "x4"), ("x1", "x2")]
    strong, weak, *rest = result.effects.values()
    assert 1 > strong > 1.5 * weak > 0.1 > 5 * max(rest) >= 0


@pytest.mark.parametrize("classes", [2, 3])
def test_a_triple_is_found_without_its_pairs(classes):
    task = Planted(lambda a, b, c, _: level(a * b * c), TRIPLE, classes=classes)
    assert check(task, 1000, max_order=3).candidates == 10


def test_a_pair_beside_a_main_effect_is_no_triple():
    check(TASKS["product with correlated bystanders"], 1000, max_order=3)


def test_screened_pairs_are_adjusted_for_all_pairs():
    result = check(TASKS["lagged product"], 400, 16)
    assert len(result.p_values) < result.candidates == 120
    assert "screening" in result.title()


def test_of_very_many_variables_the_pair_keeps_its_names_beside_a_main_effect():
    X = smooth_noise(np.random.default_rng(0), (300, 3, 70))
    result = find_interactions(X, level(X[:, :, 41] * X[:, :, 69]) + level(X[:, :, 66]) > 0)
    assert (result.significant, result.candidates) == ([("x42", "x70")], 2415)


def test_windows_cut_without_overlap_from_few_recordings_are_too_few():
    X, y, _, _ = Recorded(8, step=12)(0, 800, 3)
    result = find_interactions(X, y)
    assert (result.significant, result.units) == ([], 8)
    assert "Too few independent recordings" in result.note
    assert find_interactions(X[:200], y[:200], np.arange(200)).units == 200
    assert find_interactions(sliding_windows(list(X), y, 12)).units == 8


def test_a_rare_alarm_does_not_make_neighbours_alike():
    X, y = smooth_noise(np.random.default_rng(0), (120, 4, 2)), np.tile([0, 0, 0, 1, 0, 1], 20)
    X[:, :, 1] = 0
    X[4, 2, 1] = 1
    assert find_interactions(X, y).units == 120


def test_units_with_which_no_term_could_pass_are_too_few():
    X = np.random.default_rng(0).normal(size=(24, 3, 200))
    assert "there are 24, and the test needs 27" in find_interactions(X, np.arange(24) % 2).note


def test_small_groups_whose_label_changes_are_tested(product):
    result = find_interactions(product.X, product.y, np.arange(400) // 4)
    assert (declared(result), result.units) == ([product.truth], 100)


def test_thinning_keeps_short_recordings_beside_long_ones():
    groups = np.r_[np.arange(30_000) // 1000, np.arange(30, 48)]
    X = np.random.default_rng(0).normal(size=(len(groups), 1, 2))
    assert find_interactions(X, groups % 2, groups).units == 48


def test_independent_samples_sorted_by_class_stay_independent(product):
    order = np.argsort(product.y, kind="stable")
    result = find_interactions(product.X[order], product.y[order])
    assert (declared(result), result.units) == ([product.truth], 400)


def test_a_slow_log_whose_label_changes_often_is_tested():
    X = smooth_noise(np.random.default_rng(0), (1, 4000, 2), 0.9).reshape(500, 8, 2)
    result = find_interactions(X, (X[:, :, 0] * X[:, :, 1]).mean(axis=1) > 0)
    assert result.significant == [("x1", "x2")]
    assert 100 < result.units < 500


@pytest.mark.parametrize("grouped", [True, False])
def test_few_recordings_declare_nothing_however_strong_the_pair(grouped):
    X, y, groups, _ = Recorded(8, grouped, PAIR)(0)
    result = find_interactions(X, y, groups)
    assert (result.significant, result.units) == ([], 8)
    assert "Too few independent recordings" in repr(result)


def test_one_recording_a_class_and_copies_of_recordings_are_too_few():
    rows = list(smooth_noise(np.random.default_rng(0), (24, 60, 3)))
    assert "two classes" in find_interactions(sliding_windows(rows, range(24), 10)).note
    assert find_interactions(sliding_windows(rows[:12] * 2, [0, 1] * 12, 10)).units == 12


def test_windows_bring_their_labels_groups_and_names():
    rows = smooth_noise(np.random.default_rng(0), (40, 100, 2))
    rows[:, :, 1] += np.tile([1, -1], 20)[:, None] * rows[:, :, 0]
    result = find_interactions(sliding_windows(list(rows), ["a", "b"] * 20, 10, variable_names=["u", "i"]))
    assert (result.significant, result.units) == ([("u", "i")], 40)


def test_seed_units_and_label_names_change_nothing(product):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first = find_interactions(product.X, product.y)
    assert pickle.loads(pickle.dumps(find_interactions(product.X, product.y))).p_values == first.p_values
    other = find_interactions(product.X * [1e6, 1e-3, 1] + [0, 0, 1e7], np.array(["a", "b"])[product.y])
    assert dict(other.effects) == pytest.approx(dict(first.effects), abs=0.01)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_constant_copied_and_binary_variables_make_no_pair(product):
    X = product.X.copy()
    X[:, :, 1], X[:, :, 2] = 5.0, X[:, :, 0]
    X = np.dstack([X, X[:, :, 0] > 0])
    result = find_interactions(X, X[:, :, 0].max(axis=1) > 1)
    assert result.significant == []
    assert np.isfinite(result.to_frame()[["effect", "p_value"]].to_numpy()).all()


@pytest.mark.parametrize("steps", [1, 2, 150])
def test_any_length_and_a_class_of_one_sample(steps):
    X = np.random.default_rng(0).normal(size=(300, steps, 3))
    y = ((X[:, :, 0] * X[:, :, 2]).sum(axis=1) > 0).astype(int)
    y[0] = 2
    assert find_interactions(X, y, max_order=3).significant == [("x1", "x3")]


def test_very_many_samples_are_thinned_but_a_rare_class_is_kept():
    X = np.random.default_rng(0).normal(size=(30_000, 1, 2))
    y = X[:, 0, 0] * X[:, 0, 1] > 3.5
    result = find_interactions(X, y)
    assert (result.units, result.significant) == (20_000, [("x1", "x2")])


def test_one_variable_has_no_pairs(product):
    assert "no pairs. A 2-D array is one variable" in find_interactions(product.X[:, :, 0], product.y).note


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpha": 5}, "alpha"),
        ({"max_order": 4}, "max_order"),
        ({"y": np.zeros(400)}, "one class"),
        ({"y": np.r_[np.linspace(0, 1, 399), np.nan]}, "missing .* at sample 399"),
        ({"groups": [1, 2]}, "groups"),
        ({"X": np.full((400, 3, 2), np.inf)}, "inf at sample 0"),
        ({"X": np.zeros((400, 1, 201)), "max_order": 3}, "up to 200 variables"),
    ],
)
def test_bad_input_is_refused_with_its_cause(product, change, message):
    with pytest.raises(ValueError, match=message):
        find_interactions(**{"X": product.X, "y": product.y, **change})


def test_tensorflow_is_not_imported():
    code = "import sys, keras_incnn; keras_incnn.find_interactions; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_sensor_does_not_interact_with_its_conditions():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    load = rng.normal(0, 10, (400, 8))
    X = np.stack([load, load + rng.normal(0, 1 + y[:, None], load.shape)], axis=2)
    assert find_interactions(X, y).significant == [("x1", "x2")]
    assert find_interactions(X, y, conditions=["x1"]).significant == []


@pytest.mark.parametrize(("conditions", "message"), [("x1", "must be a list"), (["x9"], "none of the")])
def test_conditions_are_checked_also_where_nothing_can_be_tested(conditions, message):
    X, y = np.random.default_rng(0).normal(size=(8, 4, 2)), np.arange(8) % 2
    assert find_interactions(X, y, conditions=None).note
    with pytest.raises(ValueError, match=message):
        find_interactions(X, y, conditions=conditions)
