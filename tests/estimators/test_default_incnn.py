"""What `InCNNClassifier()` finds in data whose cause is planted."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

import keras_incnn as ki
from keras_incnn.data import make_paper_simulation, make_planted_pair
from keras_incnn.solving import solver


def fit(X, y, **arguments):
    return ki.InCNNClassifier(random_state=0, **arguments).fit(X, y)


def top_term(classifier):
    return next(iter(classifier.importances().scores))


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def test_order_and_units_of_the_variables_do_not_change_what_is_found():
    X, y = make_planted_pair(1000, variables=4, pair=(1, 3), random_state=0)
    order, names = [3, 0, 2, 1], np.array(["a", "b", "c", "d"])
    other = X[:, :, order] * [1e6, -1, 1e-4, 3] + [0, 7, 0, -50]
    results = []
    for data, labels in [(X, names), (other, names[order])]:
        classifier = ki.InCNNClassifier(random_state=0).fit(data[:500], y[:500], variable_names=labels)
        assert classifier.score(data[500:], y[500:]) > 0.85
        results.append({frozenset(term): share for term, share in classifier.importances().scores.items()})
    assert max(results[0], key=results[0].get) == {"b", "d"}
    assert all(abs(results[1].get(term, 0) - share) < 0.1 for term, share in results[0].items())


def test_a_sum_of_two_variables_keeps_no_pair():
    X, y = make_paper_simulation(lambda x: x[:, 0] + x[:, 2], 500, variables=3, random_state=0)
    classifier = fit(X, y)
    assert classifier.model_.terms == [(0,), (1,), (2,)]
    assert len(classifier.importances().left_out) == 3


def test_screening_keeps_a_pair_whose_variables_do_nothing_alone():
    X, y = make_planted_pair(500, 8, variables=25, pair=(4, 19), single=None, random_state=0)
    assert top_term(fit(X, y)) == ("x5", "x20")


def test_screening_keeps_a_tight_pair_whose_relation_breaks_slightly():
    X, y = noise(400, 8, 14), np.arange(400) % 2
    X[:, :, 9] = X[:, :, 2] + X[:, :, 9] * np.where(y, 0.03, 0.01)[:, None]
    assert fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9


def test_named_pairs_keep_their_columns_and_add_nothing_unless_they_help():
    X, y = noise(120, 8, 3), np.arange(120) % 2
    X[:, :, 0] += 3 * y[:, None]
    classifier = fit(X, y, pairs=[("x3", "x2")])
    assert classifier.model_.terms == [(0,), (1,), (2,), (1, 2)]
    assert classifier.importances().scores["x2", "x3"] < 0.01
    with pytest.raises(ValueError, match="'x9', which is none of the variables"):
        fit(X, y, pairs=[("x1", "x9")])


def test_on_pure_noise_it_answers_with_the_classes_shares():
    X, y = noise(900, 8, 3), (np.arange(900) % 5 == 0).astype(int)
    probabilities = fit(X[:300], y[:300]).predict_proba(X[300:])
    assert log_loss(y[300:], probabilities) < log_loss(y[300:], np.full(600, 0.2)) + 0.03


@pytest.mark.parametrize(("steps", "classes"), [(8, 4), (64, 26), (1000, 2)])
def test_five_samples_a_class_suffice_for_distinct_shapes(steps, classes):
    y = np.arange(10 * classes) % classes
    waves = np.cos(np.pi * (y[:, None] + 1) * np.linspace(0, 1, steps))
    X, half = waves + 0.2 * noise(len(y), steps), 5 * classes
    assert fit(X[:half], y[:half]).score(X[half:], y[half:]) >= 0.9


def shifted(samples, steps, variables):
    X, y = noise(samples, steps, variables), np.arange(samples) % 2
    X[:, :, 0] += 3 * y[:, None]
    return X, y


@pytest.mark.parametrize("placeholder", [-9999, 1e20])
def test_a_placeholder_in_all_variables_at_once_does_not_hide_them(placeholder):
    X, y = shifted(120, 8, 2)
    X /= 100
    X[::5, 3] = placeholder
    assert fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.95


def test_weights_may_decay_to_nothing():
    X, y = shifted(300, 4, 1)
    classifier = ki.InCNNClassifier(random_state=0).fit(X, y, sample_weight=0.6 ** np.arange(300))
    assert classifier.score(X, y) > 0.9


def test_a_class_of_one_sample_outlasts_the_draw_of_the_pilot(monkeypatch):
    monkeypatch.setattr(solver, "_PILOT_SAMPLES", 10)
    X, y = noise(100, 4, 1), np.arange(100) == 7
    assert fit(X, y).score(X, y) >= 0.99


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("shape", [(2, 1, 1), (2, 3, 2), (21, 1, 12)])
def test_the_smallest_samples_and_classes_work(shape):
    X, y = shifted(*shape)
    y[20:] = 2
    assert fit(X, y).score(X, y) > 0.8


def test_constant_variables_give_the_classes_shares():
    X = np.ones((20, 4, 2))
    np.testing.assert_allclose(fit(X, np.arange(20) % 2).predict_proba(X[:1]), 0.5, atol=0.01)


def test_past_the_solvers_size_it_streams_and_keeps_skewed_shares(monkeypatch, tmp_path):
    monkeypatch.setattr(solver, "_PILOT_SAMPLES", 200)
    y = (np.arange(3000) % 20 == 0).astype(int)
    np.save(tmp_path / "X.npy", noise(3000, 4, 2) + np.float32(0.8) * y[:, None, None].astype(np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    probabilities = fit(X[:2000], y[:2000]).predict_proba(X[2000:])[:, 1]
    true_odds = np.exp(0.8 * X[2000:].sum(axis=(1, 2)) - 8 * 0.8**2 / 2) / 19
    assert probabilities.mean() == pytest.approx(0.05, abs=0.02)
    assert log_loss(y[2000:], probabilities) < log_loss(y[2000:], true_odds / (1 + true_odds)) + 0.04


def test_the_papers_network_finds_the_papers_pair():
    X, y = make_paper_simulation((0, 2), 1500, variables=3, random_state=0)
    paper = {"filters": (8, 8), "kernel_sizes": (1, 1), "sharing": "distance", "pooling": None}
    classifier = fit(X[:1000], y[:1000], **paper, epochs=(5, 60))
    assert classifier.score(X[1000:], y[1000:]) > 0.85
    scores = classifier.importances().scores
    assert scores["x1", "x3"] > 5 * max(scores["x1", "x2"], scores["x2", "x3"])


def test_one_class_of_unlike_recordings_does_not_blur_the_exact_levels_of_the_others():
    groups = np.repeat(range(12), 30)
    levels = np.array([0, 0, 0, 0, 1, 1, 1, 1, 10, 20, 30, 40])
    X, y = 0.3 * noise(len(groups), 6, 1) + levels[groups, None, None], groups // 4
    classifier = ki.InCNNClassifier(random_state=0).fit(X[::2], y[::2], groups=groups[::2])
    assert log_loss(y[1::2], classifier.predict_proba(X[1::2])) < 0.1


def test_an_iterator_of_pairs_and_a_measurement_as_y_are_refused():
    with pytest.raises(ValueError, match="list of pairs"):
        fit(noise(4, 3, 2), [0, 1, 0, 1], pairs=iter([(0, 1)]))
    with pytest.raises(ValueError, match="limit is 1,000 classes"):
        fit(noise(1001, 3, 2), [f"class {number}" for number in range(1001)])
