"""The LiteRT file, in LiteRT's own interpreter, in a process that has neither TensorFlow nor the package."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import keras_incnn as ki
from tests.classifiers import LABELS, NAMES, fitted, windows

# The plain kernels treat NaN otherwise than XNNPACK, which is the default.
KERNELS = ("AUTO", "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "BUILTIN_REF")
ON_A_DEVICE = f"""
import sys
sys.modules.update(keras_incnn=None, tensorflow=None, keras=None)
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
for name in sys.argv[1:]:
    for kernels in {KERNELS}:
        interpreter = Interpreter(name + ".tflite", experimental_op_resolver_type=OpResolverType[kernels])
        rows = [interpreter.get_signature_runner()(series=x[None]) for x in np.load("X.npy")]
        np.savez(name + kernels, **{{key: np.concatenate([row[key] for row in rows]) for key in rows[0]}})
"""


def troubled():
    """Windows that are clean (0, 1), unfamiliar (2-5), have gaps (6-9), or cannot be answered (10, 11)."""
    X = np.array(windows(12, seed=1), np.float32)
    X[2, :, 0] *= 14.5
    X[3, 2:4, 0] = -999
    X[4, :, 1] = 100
    X[5, :, 0] += 200
    X[6, 3, 0] = X[7, :, 2] = X[8, :3] = X[9, ::2, :2] = X[10] = np.nan
    X[11, 1, 1] = np.inf
    return X


X = troubled()


@pytest.fixture(scope="module")
def estimators():
    rows = np.array(windows(200))
    y = ((rows[:, :, 0] - 160) * (rows[:, :, 1] - 95)).mean(axis=1) / 1000
    regressor = ki.InCNNRegressor(pairs=[(0, 1)], conditions=[2], random_state=0).fit(rows, y)
    classifiers = {"incnn": fitted("incnn"), "forest": fitted("incnn", "forest"), "mtex": fitted("mtex")}
    return classifiers | {"regressor": regressor}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, estimators):
    folder = tmp_path_factory.mktemp("devices")
    np.save(folder / "X.npy", X)
    for name, estimator in estimators.items():
        estimator.export(folder / f"{name}.tflite")
    subprocess.run([sys.executable, "-c", ON_A_DEVICE, *estimators], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize(("name", "answered"), [("incnn", 10), ("forest", 10), ("mtex", 6)])
def test_a_classifier_answers_as_in_python(folder, estimators, name, answered, kernels):
    served, clf, good = np.load(folder / f"{name}{kernels}.npz"), estimators[name], X[:answered]
    assert set(served) == {"probabilities", "class_index", "unfamiliar"}
    np.testing.assert_allclose(served["probabilities"][:answered], clf.predict_proba(good), atol=1e-4)
    np.testing.assert_array_equal(clf.classes_[served["class_index"][:answered]], clf.predict(good))
    np.testing.assert_array_equal(served["unfamiliar"][:answered], clf.unfamiliar(good))
    assert served["unfamiliar"][:6].any(axis=1).tolist() == [False] * 2 + [True] * 4
    assert np.isnan(served["probabilities"][answered:]).all()
    assert (served["class_index"][answered:] == -1).all()


@pytest.mark.parametrize("kernels", KERNELS)
def test_a_regressor_with_conditions_answers_as_in_python(folder, estimators, kernels):
    served, regressor = np.load(folder / f"regressor{kernels}.npz"), estimators["regressor"]
    assert regressor.importances().scores["x1", "x2"] > 0.01
    np.testing.assert_allclose(served["prediction"][:10], regressor.predict(X[:10]), atol=1e-4)
    np.testing.assert_allclose(served["interval"][:10], regressor.predict_interval(X[:10]), atol=1e-4)
    np.testing.assert_array_equal(served["unfamiliar"][:10], regressor.unfamiliar(X[:10]))
    assert np.isnan(served["prediction"][10:]).all() and np.isnan(served["interval"][10:]).all()


def test_the_names_lie_beside_it(folder):
    names = json.loads((folder / "incnn.tflite.json").read_text(encoding="utf-8"))
    assert names == {"classes": LABELS.tolist(), "variable_names": list(NAMES), "window": 8, "step": 3}
    assert json.loads((folder / "regressor.tflite.json").read_text())["coverage"] == 0.9


def test_a_failed_export_leaves_the_earlier_one(tmp_path, monkeypatch):
    earlier = {tmp_path / "m.tflite": "model", tmp_path / "m.tflite.json": "names"}
    for path, text in earlier.items():
        path.write_text(text)
    monkeypatch.setattr(tf.lite.TFLiteConverter, "convert", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fitted("mtex").export(tmp_path / "m.tflite")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == earlier
