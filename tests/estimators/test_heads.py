import joblib
import numpy as np
import pytest
from sklearn import config_context
from sklearn.ensemble import ExtraTreesClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from keras_incnn.estimators import heads
from keras_incnn.training.task import training_data
from tests.classifiers import Linear, fitted, levels, unfitted, windows

X, CODES = levels()
UNSEEN = levels(seed=1)[0] / 2


@pytest.mark.parametrize("head", ["forest", "logistic"])
def test_the_keras_form_of_a_head_gives_scikit_learns_probabilities(head):
    clf, unseen = fitted("incnn", head), windows(seed=1)
    features = clf.transform(unseen)
    expected = clf.head_.predict_proba(features)
    np.testing.assert_allclose(clf.predict_proba(unseen), expected, atol=1e-4)
    assert clf.score(unseen, unseen.y) > 0.9
    assert clf.network_predicts_ == np.allclose(clf.model_(np.asarray(unseen)), expected, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("head", "name"),
    [
        (LogisticRegression(fit_intercept=False), "logistic"),
        (make_pipeline(StandardScaler(with_mean=False), LogisticRegression(alpha=10)), "logistic"),
        (make_pipeline(MinMaxScaler(), LogisticRegression()), "Pipeline"),
        (OneVsRestClassifier(LogisticRegression()), "OneVsRestClassifier"),
        (ExtraTreesClassifier(5), "forest"),
        (KNeighborsClassifier(), "KNeighborsClassifier"),
    ],
)
def test_a_users_head_predicts_and_is_left_unfitted(head, name, classes):
    clf = Linear(head).fit(X, CODES % classes)
    assert clf.head_name_ == name
    assert not hasattr(head, "classes_")
    np.testing.assert_allclose(
        clf.predict_proba(UNSEEN), clf.head_.predict_proba(clf.transform(UNSEEN)), atol=1e-5
    )


@pytest.mark.filterwarnings("error::FutureWarning")
def test_the_default_networks_logistic_head_has_a_light_penalty():
    weights = 1 + CODES
    clf = unfitted("incnn", head="logistic").fit(X, CODES, sample_weight=weights)
    peer = LogisticRegression(alpha=1 / 30).fit(clf.transform(X), CODES, weights / weights.mean())
    np.testing.assert_allclose(clf.head_.coef_, peer.coef_, atol=0.01)


def test_a_head_without_probabilities_still_predicts():
    clf = Linear(RidgeClassifier()).fit(X, CODES == 0)
    assert not hasattr(clf, "predict_proba")
    assert clf.score(X, CODES == 0) > 0.9


def test_an_unseeded_head_follows_random_state_on_any_number_of_workers():
    first, second = (Linear(ExtraTreesClassifier(8), n_jobs=jobs).fit(X, CODES) for jobs in (None, 2))
    np.testing.assert_array_equal(first.predict_proba(UNSEEN), second.predict_proba(UNSEEN))


@pytest.mark.parametrize(
    ("head", "n_jobs", "workers"),
    [
        ("forest", 2, 2),
        ("forest", None, 3),
        (ExtraTreesClassifier(4), 2, 2),
        (ExtraTreesClassifier(4, n_jobs=4), 2, 4),
    ],
)
def test_workers_come_from_the_head_or_n_jobs_or_else_joblib(head, n_jobs, workers, capsys):
    head = heads.make_head(head, training_data(X, CODES, None, None), n_jobs).set_params(
        n_estimators=4, verbose=1
    )
    with joblib.parallel_config("threading", n_jobs=3):
        head.fit(X[:, 0], CODES)
    assert f"with {workers} concurrent workers" in capsys.readouterr().err


@pytest.mark.parametrize("head", ["Forest", None, LogisticRegression, RandomForestRegressor()])
def test_an_unknown_head_is_refused(head):
    with pytest.raises(ValueError, match='`head` must be "network", "forest", "logistic" or'):
        Linear(head).fit(X, CODES)


def test_weights_reach_the_head_with_metadata_routing_on():
    expected = Linear("logistic").fit(X, CODES, sample_weight=1 + CODES).predict_proba(UNSEEN)
    with config_context(enable_metadata_routing=True):
        routed = Linear("logistic").fit(X, CODES, sample_weight=1 + CODES)
    np.testing.assert_array_equal(routed.predict_proba(UNSEEN), expected)


def test_a_logistic_head_that_is_no_softmax_is_refused():
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        Linear(LogisticRegression(solver="liblinear")).fit(X, CODES)


def test_weights_are_never_dropped_in_silence():
    with pytest.raises(ValueError, match="KNeighborsClassifier takes no `sample_weight`"):
        Linear(KNeighborsClassifier()).fit(X, CODES, sample_weight=1 + CODES)


def test_a_head_takes_what_fits_in_memory_keeps_every_class_and_says_so(monkeypatch):
    monkeypatch.setattr(heads, "_MAX_FEATURE_VALUES", 10 * 24)
    with pytest.warns(UserWarning, match="a random 10 of the 60 samples"):
        clf = Linear(KNeighborsClassifier()).fit(X, np.where(np.arange(60) == 0, 9, CODES))
    assert clf.head_.n_samples_fit_ == 10
    assert clf.predict_proba(X).shape == (60, 4)
