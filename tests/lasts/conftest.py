import numpy as np
import pytest

import keras_incnn as ki

NAMES = ("flow", "pressure", "heat")


def pressure_rule(X):
    """High or low by the pressure in steps 40 to 49 alone."""
    return np.where(X[:, 40:50, 1].mean(axis=1) > 101, "high", "low")


@pytest.fixture(scope="session")
def plant():
    """Noise in three variables. The pressure has a bump that decides, and the flow one that does not."""
    rng = np.random.default_rng(0)
    X = rng.normal(0, 0.3, (240, 60, 3))
    X[:, 40:50, 1] += 2 * rng.integers(2, size=(240, 1))
    X[:, 10:20, 0] += 2 * rng.integers(2, size=(240, 1))
    return X + np.array([0, 100, -5])


@pytest.fixture(scope="session")
def lasts(plant):
    return ki.explainers.LASTS(pressure_rule, random_state=0).fit(plant[:160], variable_names=NAMES)


@pytest.fixture(scope="session")
def refit(plant, lasts):
    """An explainer for another black box, on the VAE that is trained already."""

    def fit(black_box, names=NAMES, **options):
        options = {"random_state": 0, "max_queries": 800} | options
        return ki.explainers.LASTS(black_box, vae=lasts.vae_, **options).fit(plant[:160], names)

    return fit
