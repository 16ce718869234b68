import os
import shutil
from contextlib import ExitStack
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import keras_incnn as ki
from keras_incnn.results import Interactions
from tests.report import browser
from tests.report.reader import Reader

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
def require():
    """Skips a test that needs a program which is not on the PATH. In CI it fails instead."""

    def check(*programs):
        if missing := [name for name in programs if shutil.which(name) is None]:
            reason = f"The browser tests need {' and '.join(missing)} on the PATH: see docs/report.md."
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def reader_of(require):
    """Each browser is started once."""
    with ExitStack() as browsers:

        @cache
        def start(name):
            require(*browser.PROGRAMS[name])
            return Reader(browsers.enter_context(browser.start(name)))

        yield start


@pytest.fixture
def reader(request, reader_of):
    """Whatever a test does, the page logs nothing and asks for nothing but itself."""
    reader = reader_of(getattr(request, "param", "chromium"))
    yield reader
    assert reader.complaints() == []
