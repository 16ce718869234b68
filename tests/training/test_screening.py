import numpy as np
import pytest

from keras_incnn.solving.screening import rank_pairs, rank_triples

SHAPES = {
    "product": lambda a, b: (a * b).sum(1),
    "lagged product": lambda a, b: (a[:, 3:] * b[:, :-3]).sum(1),
    "lagged the other way": lambda a, b: (a[:, :-2] * b[:, 2:]).sum(1),
    "even in both": lambda a, b: ((a**2 - 1) * (b**2 - 1)).sum(1),
    "level and spread": lambda a, b: a.mean(1) * (b.std(1) - b.std(1).mean()),
    "trends": lambda a, b: (a[:, -4:] - a[:, :4]).sum(1) * (b[:, -4:] - b[:, :4]).sum(1),
}


def residuals_of(score, classes=2):
    codes = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)
    return np.eye(classes)[codes] - 1 / classes


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(600, 10, 12)).astype("float32")


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_pair_without_main_effects_ranks_first(X, shape, classes):
    pairs, scores = rank_pairs(X, residuals_of(SHAPES[shape](X[:, :, 2], X[:, :, 9]), classes))
    assert pairs[0].tolist() == [2, 9]
    assert len({tuple(pair) for pair in pairs}) == 66
    assert (np.diff(scores) <= 0).all()


def test_a_pair_without_main_effects_ranks_first_among_200_variables():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 20, 200), dtype="float32")
    score = SHAPES["lagged product"](X[:, :, 17], X[:, :, 160])
    noisy = score + 2 * score.std() * rng.normal(size=len(X))
    assert rank_pairs(X, residuals_of(noisy))[0][0].tolist() == [17, 160]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tight_relation_that_one_class_loosens_ranks_first(X, sign):
    loose = np.arange(len(X)) % 2
    X[:, :, 7] = sign * X[:, :, 4] + np.where(loose, 0.1, 0.05)[:, None] * X[:, :, 7]
    assert rank_pairs(X, np.eye(2)[loose] - 0.5)[0][0].tolist() == [4, 7]


def test_order_and_units_of_the_variables_change_nothing(X):
    residuals = residuals_of(SHAPES["product"](X[:, :, 0], X[:, :, 1]))
    pairs, scores = rank_pairs(X, residuals)
    mirrored, same = rank_pairs(1024 * X[:, :, ::-1], residuals)
    np.testing.assert_allclose(same, scores, rtol=1e-3)
    assert (11 - mirrored[:5, ::-1] == pairs[:5]).all()


def test_constant_variables_one_step_and_perfect_fits_give_finite_scores(X):
    X[:, :, 3] = 1
    assert np.isfinite(rank_pairs(X[:, :1], residuals_of(X[:, 0, 0]))[1]).all()
    assert (rank_pairs(X, np.zeros((len(X), 3)))[1] == 0).all()
    assert rank_pairs(X[:, :, :1], residuals_of(X[:, 0, 0]))[0].shape == (0, 2)


def test_a_triple_product_ranks_first(X):
    triples, _ = rank_triples(X, residuals_of(X[:, :, [1, 5, 11]].prod(axis=2).sum(axis=1)))
    assert triples[0].tolist() == [1, 5, 11]
    assert len({tuple(triple) for triple in triples}) == 220


def test_gaps_and_a_number_as_the_target(X):
    score = SHAPES["lagged product"](X[:, :, 2], X[:, :, 9])
    X[np.random.default_rng(1).random(X.shape) < 0.3] = np.nan
    X[:, :, 4] = X[:50] = np.nan
    pairs, scores = rank_pairs(X, score[:, None])
    assert pairs[0].tolist() == [2, 9] and np.isfinite(scores).all()


def test_with_units_the_chance_traits_of_recordings_do_not_come_first(X):
    units, rng = np.arange(len(X)) // 25, np.random.default_rng(1)
    score = SHAPES["product"](X[:, :, 0], X[:, :, 1]) + 10 * rng.normal(size=24)[units]
    X[:, :, 2:] += 3 * rng.normal(size=(24, 1, 10))[units]
    assert [0, 1] not in rank_pairs(X, score[:, None])[0][:5].tolist()
    assert [0, 1] in rank_pairs(X, score[:, None], units=units)[0][:5].tolist()
