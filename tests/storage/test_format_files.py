import subprocess
import sys

import numpy as np
import pytest

from keras_incnn.storage import FORMAT_VERSION
from tests.storage.format_files import ROOT, WRITERS, outputs

FILES = sorted(ROOT.glob("format_*/*.keras"))

IN_A_NEW_PROCESS = """
import sys, keras, numpy as np
import keras_incnn.models
for path in sys.argv[1:]:
    pinned = np.load(path.replace(".keras", ".npz"))
    expected = next(pinned[name] for name in ("probabilities", "numbers", "copies") if name in pinned)
    np.testing.assert_allclose(keras.saving.load_model(path)(pinned["X"]), expected, 1e-4, 1e-4)
"""


def test_the_current_format_has_a_file_of_each_kind():
    assert {path.stem for path in FILES if path.parent.name == f"format_{FORMAT_VERSION}"} == set(WRITERS)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_file_gives_what_it_gave_when_written(path):
    pinned = dict(np.load(path.with_suffix(".npz")))
    found = outputs(path, pinned.pop("X"))
    for name, expected in pinned.items():
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected, 1e-4, 1e-4, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], expected, name)


def test_keras_opens_each_in_a_new_process_without_custom_objects():
    subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS, *FILES], check=True)
