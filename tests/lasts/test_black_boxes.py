import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import keras_incnn as ki
from keras_incnn.explainers.black_box import BlackBox

X = np.random.default_rng(0).normal(size=(40, 4, 2))
X[:, 0, 0] += np.sign(X[:, 0, 0]) * 2
FLAT, HIGH = X.reshape(40, 8), X[:, 0, 0] > 0


def labels_of(model, series=X, flat=False, class_names=None):
    return BlackBox(model, series.shape[1:], flat, class_names)(series)


@pytest.mark.parametrize("classes", [["01A", "Walking"], [10, 20], [False, True], [1.0, 2.0]])
def test_scikit_learn_labels_come_back_as_given(classes):
    y = np.array(classes)[HIGH.astype(int)]
    model = LogisticRegression().fit(FLAT, y)
    for black_box in (model, model.predict, model.predict_proba):
        labels = labels_of(black_box)
        assert labels.dtype == y.dtype and (labels == y).all()


def test_probabilities_are_the_models_own_in_whatever_form_it_gives_them():
    model = LogisticRegression().fit(FLAT, HIGH)
    logit = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1, "sigmoid")])
    logit.set_weights([model.coef_.T, model.intercept_])
    for form in (model, model.predict_proba, lambda X: model.predict_proba(X)[:, 1], logit):
        box = BlackBox(form, (4, 2))
        assert box.has_probabilities
        np.testing.assert_allclose(box.probabilities(X), model.predict_proba(FLAT), atol=1e-5)
    labels_only = BlackBox(model.predict, (4, 2))
    assert not labels_only.has_probabilities
    np.testing.assert_array_equal(labels_only.probabilities(X)[:, 1], HIGH)


def test_a_pipeline_may_take_three_axes_or_named_columns():
    pipeline = make_pipeline(FunctionTransformer(lambda X: X[:, 0, :]), LogisticRegression()).fit(X, HIGH)
    named = LogisticRegression().fit(pd.DataFrame(FLAT, columns=list("abcdefgh")), HIGH)
    assert (labels_of(pipeline) == HIGH).all() and (labels_of(named) == HIGH).all()


@pytest.mark.parametrize(("units", "activation"), [(2, "softmax"), (2, None), (1, "sigmoid")])
@pytest.mark.parametrize("shape", [(4, 2), (8,), (4, 2, 1)])
def test_keras_models_get_their_own_input_shape(shape, units, activation):
    model = keras.Sequential(
        [keras.Input(shape), keras.layers.Flatten(), keras.layers.Dense(units, activation)]
    )
    kernel = np.zeros((8, units))
    kernel[0, -1] = 1
    model.set_weights([kernel, np.zeros(units)])
    assert (labels_of(model, class_names=["low", "high"]) == np.where(HIGH, "high", "low")).all()


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    "function", [lambda X: X[:, 0] > 0, lambda X: X[:, 0, 0] > 0, lambda X: 1 / (1 + np.exp(-X[:, 0]))]
)
def test_functions_of_one_variable_may_take_two_axes_or_three(function, flat):
    assert (labels_of(function, X[:, :, :1], flat) == HIGH).all()


def test_a_black_box_cannot_change_the_series():
    series = X.copy()
    labels_of(lambda X: X.__imul__(2)[:, 0, 0] > 0, series)
    np.testing.assert_array_equal(series, X)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X: X[:, 0, 0], "neither labels nor probabilities"),
        (lambda X: X, "for each series"),
        (lambda X: 1, "for each series"),
        (lambda X: X[:, 0] * np.nan, "NaN"),
        (lambda X: X[:, :3, 0], "2 names"),
        (LogisticRegression(), "not fitted"),
        (LogisticRegression().fit(FLAT, HIGH).decision_function, "scores, not its classes"),
        (lambda X: np.tile([0.8, 0.1, 0.1], (len(X), 1)), "2 names"),
    ],
)
def test_bad_answers_are_refused(function, message):
    with pytest.raises(ValueError, match=message):
        labels_of(function, class_names=["low", "high"])


def test_what_cannot_be_called_is_refused():
    with pytest.raises(TypeError, match="black_box"):
        labels_of("model.keras")


def test_our_classifier_lends_its_names_and_classes(lasts, refit, plant):
    names = ("a", "b", "c")
    classifier = ki.InCNNClassifier(random_state=0).fit(
        plant[:60], lasts.black_box(plant[:60]), variable_names=names
    )
    explainer = refit(classifier, names=None, max_queries=400)
    why = explainer.explain(plant[200])
    assert classifier.predict(why.counterfactual[None]) == [why.counterfactual_label] != [why.label]
    assert why.summary().variable.iloc[0] == "b"
    with pytest.raises(ValueError, match="'high', 'low'"):
        explainer.explain(plant[200], target="medium")
    with pytest.raises(ValueError, match="order"):
        refit(classifier, names=names[::-1])
    with pytest.raises(ValueError, match="order"):
        refit(classifier, names=("b", "c", "d"))
    unnamed = ki.data.sliding_windows(list(plant[:20]), None, window=60)
    assert ki.explainers.LASTS(classifier, vae=lasts.vae_).fit(unnamed).variable_names_ == names
