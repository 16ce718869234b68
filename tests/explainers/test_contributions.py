import numpy as np
import pytest

import keras_incnn as ki
from keras_incnn.explainers import Contributions
from tests.hand_set import HandSet, linear_network, noise

NETWORKS = {
    "paper": {"filters": (3, 5, 7), "kernel_sizes": (5, 3, 3), "sharing": "distance", "pooling": None},
    "max": {"filters": (4,), "kernel_sizes": (3,), "pooling": "max", "pairs": [(0, 2)]},
    "default": {},
}
X, Y = noise(90, 10), np.array(["a", "b", "c"] * 30)


@pytest.fixture(scope="module", params=[*NETWORKS, "logistic"])
def explainer(request):
    network = ki.InCNN((10, 3), 3, seed=0, **NETWORKS.get(request.param, NETWORKS["max"]))
    head = "logistic" if request.param == "logistic" else "network"
    return Contributions(HandSet(network, head).fit(X, Y))


@pytest.mark.parametrize("target", [None, "b", Y[:20]])
def test_parts_add_up_to_the_logit_of_the_model_that_predicts(explainer, target):
    clf, new = explainer.classifier, 2 * noise(20, 10, seed=1)
    parts = explainer.explain(new, target)
    assert (parts.target == (clf.predict(new) if target is None else target)).all()
    logs = np.log(clf.predict_proba(new))
    chosen = logs[np.arange(20), clf.target_.encode(parts.target)]
    np.testing.assert_allclose(parts.probability, np.exp(chosen), atol=1e-5)
    np.testing.assert_allclose(parts.logit, chosen - logs.mean(axis=1), atol=1e-4)
    for split in (parts.by_term, parts.time_map, parts.variable_map.sum(axis=1)):
        np.testing.assert_allclose(parts.baseline + split.sum(axis=1), parts.logit, atol=1e-4)


def test_importances_are_the_mean_absolute_contributions(explainer):
    by_class = [explainer.explain(X, target) for target in "abc"]
    assert by_class[0].baseline == pytest.approx(by_class[0].logit.mean(), abs=1e-4)
    sizes = np.abs([parts.by_term for parts in by_class])
    for target, size in [(None, sizes.mean(axis=(0, 1))), ("c", sizes[2, Y == "c"].mean(axis=0))]:
        scores = explainer.classifier.importances(target=target).scores
        assert [scores[term] for term in by_class[0].terms] == pytest.approx(size / size.sum(), abs=1e-4)


def test_a_linear_model_gets_slope_times_distance_from_the_mean():
    shifted = noise(50) + np.arange(6, dtype="float32")[:, None]
    clf = HandSet(linear_network([[-3, 3], [1, -1], [0, 0]])).fit(shifted, np.arange(50) % 2)
    parts = Contributions(clf).explain(shifted, target=1)
    np.testing.assert_allclose(parts.variable_map, (shifted - shifted.mean(axis=0)) * [3, -1, 0], atol=1e-4)


def test_steps_at_which_all_samples_agree_get_no_credit():
    series = np.tile(5 * noise(1, 40), (300, 1, 1))
    series[:, 30:] = noise(300, 10)
    clf = HandSet(ki.InCNN((40, 3), 2, (6,), (3,), seed=0)).fit(series, np.arange(300) % 2)
    cells = np.abs(Contributions(clf).explain(series[:20]).term_map)
    assert cells[:, :28].sum() < 1e-3 * cells.sum()


def test_a_refitted_classifier_is_explained_as_it_now_is():
    clf = HandSet(linear_network([[-1, 1], [0, 0], [0, 0]])).fit(noise(9), np.arange(9) % 2)
    explainer = Contributions(clf)
    clf.set_params(network=linear_network([[0, 0], [0, 0], [-1, 1]])).fit(noise(9), np.arange(9) % 2)
    assert np.abs(explainer.explain(noise(4)).by_term).sum(axis=0).nonzero()[0].tolist() == [2]


def test_mistakes_are_named():
    clf = HandSet(linear_network(4 * np.eye(3), steps=10))
    with pytest.raises(TypeError, match="fitted InCNNClassifier"):
        Contributions(clf)
    with pytest.raises(ValueError, match="each of the 90 samples"):
        Contributions(clf.fit(X, Y)).explain(X, target=["a", "b"])
    with pytest.raises(ValueError, match=r"Sample 1 .* overflows"):
        Contributions(clf).explain([X[0], np.full_like(X[0], 3e38) * [1, 1, -1]])
    with pytest.raises(ValueError, match=r'head="network" or head="logistic".*forest head'):
        Contributions(clf.set_params(head="forest").fit(X, Y))
