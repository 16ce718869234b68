import os
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import keras_incnn as ki
from keras_incnn.results import Interactions
from tests.report import browser

NAMES = ("</script><b>", "$x_1$", "%{x}&lt;<a>{{7*7}}</a>")
LABELS = np.array(["01", "<!--<script>", "<img src=x>"])


def _recordings(count, seed):
    """Windows in large units whose class is the first variable's level."""
    codes = np.arange(count) % 3
    rows = np.random.default_rng(seed).standard_normal((count, 16, 3), dtype=np.float32)
    rows[:, :, 0] += 2 * codes[:, None]
    groups = [f"<i>{seed}/{i}" for i in range(count)]
    return ki.data.sliding_windows(
        list(100 + 20 * rows), LABELS[codes], 8, 4, groups=groups, variable_names=NAMES
    )


@pytest.fixture(scope="session")
def train():
    return _recordings(18, seed=0)


@pytest.fixture(scope="session")
def held_out():
    return _recordings(6, seed=1)


@pytest.fixture(scope="session")
def fitted(train):
    """Small classifiers by kind and head. Tests must not change them."""

    @cache
    def fit(kind="incnn", head="network"):
        if kind == "mtex":
            return ki.MTEXClassifier(max_epochs=10, head=head, random_state=0).fit(train)
        return ki.InCNNClassifier(pairs=[(0, 1)], head=head, random_state=0).fit(train)

    return fit


@pytest.fixture(scope="session")
def whole(fitted, train, held_out, tmp_path_factory):
    """A report with every part, in which samples 4 and 9 are labelled wrongly."""
    clf, y = fitted(), held_out.y.copy()
    y[[4, 9]] = LABELS[[2, 1]]
    lasts = ki.explainers.LASTS(clf, latent_dim=2, max_queries=400, random_state=0).fit(train)
    pairs = NAMES[:2], NAMES[1:]
    found = Interactions(
        dict(zip(pairs, (0.01, 0.3), strict=True)),
        dict(zip(pairs, (0.6, 0.002), strict=True)),
        0.05,
        NAMES,
        3,
        18,
    )
    path = ki.write_report(
        tmp_path_factory.mktemp("report") / "whole.html",
        clf,
        held_out,
        y,
        train=train,
        interactions=found,
        lasts=lasts,
        counterfactuals=3,
        title="</title><u>plant",
        notes=["<u>a note\x1b[31m"],
    )
    return SimpleNamespace(path=path, clf=clf, X=np.asarray(held_out), y=y, lasts=lasts)


@pytest.fixture(scope="session")
def driver():
    if missing := browser.missing():
        reason = (
            f"The browser tests need {' and '.join(missing)} on the PATH (Debian: chromium, chromium-driver)."
        )
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with browser.start() as started:
        yield started
