import numpy as np
import pytest
from sklearn.utils import compute_sample_weight

from tests.classifiers import Linear, levels

X = levels()[0]
Y = np.where(np.arange(60) % 5, "common", "rare")


@pytest.mark.parametrize("class_weight", ["balanced", {"rare": 7}, {"rare": 7, "common": 2, "absent": 1}])
def test_class_weights_are_scikit_learns_sample_weights(class_weight):
    expected = compute_sample_weight(class_weight, Y)
    found = Linear(class_weight=class_weight).fit(X, Y).data_.sample_weight
    np.testing.assert_allclose(found, expected / expected.mean(), rtol=1e-6)


def test_balancing_counts_the_sample_weights():
    data = Linear(class_weight="balanced").fit(X, Y, sample_weight=1 + np.arange(60)).data_
    np.testing.assert_allclose(np.bincount(data.y, data.sample_weight), 30, rtol=1e-6)


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [("even", '"balanced", or a weight'), ({"Rare": 2}, "names 'Rare'"), ({"rare": -1}, "not negative")],
)
def test_a_bad_class_weight_is_named(class_weight, message):
    with pytest.raises(ValueError, match=message):
        Linear(class_weight=class_weight).fit(X, Y)
