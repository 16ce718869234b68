"""A small sensor log, and its right reading."""

import numpy as np
import pandas as pd

VARIABLES = ("temperature", "flow rate", "valve")


def log(rows=60, seed=0):
    """Three stretches of one state each, sampled every 30 s across a midnight."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "timestamp": pd.date_range("2024-03-14 23:50", periods=rows, freq="30s"),
            "temperature": rng.normal(0, 5, rows).round(2),
            "flow rate": rng.normal(1200, 300, rows).round(1),
            "valve": rng.integers(0, 9, rows),
            "state": np.repeat(["idle", "Running", "01A"], rows // 3),
            "comment": rng.choice(["ok", "check, later; now", ""], rows),
        }
    )


def assert_reads_as(recordings, frame, variables=VARIABLES):
    """`recordings` hold the numbers and states of `frame`, in its order and with no gap."""
    assert [name.lower() for name in recordings.variable_names] == list(variables)
    np.testing.assert_array_equal(recordings.rows, frame[list(variables)].to_numpy(np.float32))
    assert recordings.classes[recordings.labels].tolist() == frame["state"].tolist()
    assert recordings.breaks.tolist() == [0]


def said(recordings, windows=None):
    return "\n".join(recordings.describe(windows))
