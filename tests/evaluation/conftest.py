import pytest

from keras_incnn.evaluation import crossvalidation


@pytest.fixture(autouse=True)
def _a_small_forest(monkeypatch):
    monkeypatch.setattr(crossvalidation, "_TREES", 2)
