import numpy as np
import pandas as pd
import pytest

from keras_incnn.data.traits import OF_A_PAIR, OF_A_VARIABLE, Signal, lags, measure
from keras_incnn.data.validation import pad

LITERAL = {
    "level": lambda s: s.mean(),
    "spread": lambda s: s.std(ddof=0),
    "slope": lambda s: np.polyfit(s.dropna().index, s.dropna(), 1)[0],
    "minimum": lambda s: s.min(),
    "maximum": lambda s: s.max(),
    "roughness": lambda s: s.dropna().diff().abs().mean(),
    "last value": lambda s: s.dropna().iloc[-1],
    "first value": lambda s: s.dropna().iloc[0],
    "time of peak": lambda s: s.idxmax(),
    "time of trough": lambda s: s.idxmin(),
    "largest jump": lambda s: s.dropna().diff().abs().max(),
    "missing": lambda s: 100 * s.isna().mean(),
    "time of gaps": lambda s: s.index.to_series()[s.isna()].mean(),
}


def samples(holes):
    rng = np.random.default_rng(0)
    X = 50 + rng.normal(size=(6, 24, 2)).cumsum(axis=1)
    X[:, 1:][rng.random((6, 23, 2)) < holes] = np.nan
    X[::2, 0, 0] = np.nan if holes else 50
    return X.astype("float32")


@pytest.mark.parametrize("holes", [0, 0.3])
def test_traits_match_pandas(holes):
    X = samples(holes)
    expected = [[[f(pd.Series(x, dtype=float)) for f in LITERAL.values()] for x in sample.T] for sample in X]
    np.testing.assert_allclose(measure(X, list(LITERAL)), expected, atol=1e-4)
    assert set(OF_A_VARIABLE) - set(LITERAL) == {"frequency"}


@pytest.mark.parametrize("holes", [0, 0.3])
def test_correlation_matches_pandas_at_every_lag(holes):
    X = samples(holes)
    for lag in lags(24):
        expected = [pd.Series(x[:, 0]).corr(pd.Series(x[:, 1]).shift(-lag)) for x in X]
        found = OF_A_PAIR["correlation"].measure(Signal.of(X, 0), Signal.of(X, 1), lag)
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_frequency_finds_a_tone_on_a_trend_through_gaps():
    tones, steps = np.linspace(0.06, 0.44, 9), np.arange(50)
    X = (np.sin(2 * np.pi * tones[:, None] * steps + 1) + 0.3 * steps)[..., None]
    X[:, [7, 8, 20, 33]] = np.nan
    np.testing.assert_allclose(measure(X, ["frequency"])[:, 0, 0], tones, atol=0.006)


def test_padding_changes_only_the_times():
    X = samples(0.3)
    names = [name for name in LITERAL if not name.startswith("time")]
    np.testing.assert_allclose(measure(pad(list(X), 40), names), measure(X, names), atol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("steps", [1, 5])
def test_a_series_with_too_few_values_has_no_trait(steps):
    X = np.full((1, steps, 3), np.nan)
    X[0, :, 0], X[0, -1, 1] = 1e30, 7
    found = pd.DataFrame(measure(X)[0], columns=list(OF_A_VARIABLE))
    assert found.loc[2].dropna().to_dict() == {"missing": 100}
    assert set(found.loc[1].dropna().index) == {
        *("level", "minimum", "maximum", "last value", "first value", "missing")
    }
    assert found.loc[0, ["frequency", "time of peak"]].isna().all()
    assert np.isnan(OF_A_PAIR["correlation"].measure(Signal.of(X, 0), Signal.of(X, 1))).all()
