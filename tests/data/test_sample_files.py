"""Files of ready samples."""

import sys

import numpy as np
import pytest

from keras_incnn.data import DataFileError, read
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.sources import read_with
from tests.logs import said

X = np.random.default_rng(0).normal(size=(4, 5, 2)).astype(np.float32)
TS = "# A comment\n@problemName Test\n@univariate false\n{}\n@classLabel true Up DOWN\n@data\n"


def test_npz_keeps_labels_groups_and_names(tmp_path):
    np.savez(
        tmp_path / "a.npz", X=X, y=[True, False] * 2, groups=list("aabb"), variable_names=["p", "q"], z=1
    )
    recordings = read(tmp_path / "a.npz")
    samples = recordings.whole()
    np.testing.assert_array_equal(samples.X[:], X)
    assert samples.y.dtype == bool and samples.y.tolist() == [True, False] * 2
    assert (samples.groups.tolist(), samples.variable_names) == (list("aabb"), ("p", "q"))
    assert "Array 'z' left out" in said(recordings)
    np.testing.assert_array_equal(read(tmp_path / "a.npz", variables=["Q", "p"]).whole().X[:], X[..., ::-1])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"data": X}, "no array 'X'. Its arrays are 'data'"),
        ({"X": X, "y": [1, 2]}, "X has 4 samples, but y has the shape"),
        ({"X": X[None]}, "must be numbers of shape"),
        ({"X": X, "y": np.array(list("abab"), object)}, "dtype=str"),
        ({"X": X, "variable_names": list("abcde")}, "axes must be"),
        ({"X": np.where(X[2, 3, 1] == X, np.inf, X)}, "sample 2, step 3: 'x2'"),
    ],
)
def test_a_wrong_npz_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(DataFileError, match=message):
        read(tmp_path / "a.npz")


def test_a_model_does_not_pick_from_variables_without_names(tmp_path):
    np.savez(tmp_path / "a.npz", X=X)
    with pytest.raises(DataFileError, match="2 variables without names, but 1 are needed"):
        read_with(tmp_path / "a.npz", Roles(variables=["x1"], for_model=True))
    for roles in (Roles(variables=["x1"]), Roles(variables=["x1"], ignore=["x2"], for_model=True)):
        np.testing.assert_array_equal(read_with(tmp_path / "a.npz", roles).whole().X[:], X[..., :1])


def test_ucr_series_lose_their_padding(tmp_path):
    (tmp_path / "a.tsv").write_text("-1\t0.5\t1\t2.5\n1\t0\t4\tNaN\n")
    samples = read(tmp_path / "a.tsv").whole()
    assert samples.X[:][..., 0].tolist() == [[0.5, 1, 2.5], [0, 2, 4]]
    assert samples.y.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ts", TS.format("@equalLength true") + "1,2,3:-4,-5,-6:Up\n0,0,0:7,8,9:DOWN\n"),
        ("a.ts", TS.format("@missing true") + "1,?,3:-4,-5,-6:Up\n0,0,0:7,8,9:DOWN\n"),
        ("a.ts", TS.format("@equalLength false") + "1,2,3:-4,-5,-6:Up\n0,0:7,9:DOWN\n"),
        (
            "a.ts",
            TS.format("@timeStamps true")
            + "(0,1),(1,2),(2,3):(0,-4),(1,-5),(2,-6):Up\n(0,0),(1,0),(2,0):(0,7),(1,8),(2,9):DOWN\n",
        ),
        (
            "a.arff",
            "@relation t\n@attribute r relational\n@attribute a numeric\n@attribute b numeric\n"
            "@attribute c numeric\n@end r\n@attribute class {Up,DOWN}\n@data\n"
            "'1,2,3\\n-4,-5,-6',Up\n'0,0,0\\n7,8,9',DOWN\n",
        ),
    ],
    ids=["plain", "missing", "unequal", "timestamps", "arff"],
)
def test_archive_files_keep_their_signs_axes_and_letter_case(tmp_path, name, content):
    pytest.importorskip("aeon")
    (tmp_path / name).write_text(content)
    samples = read(tmp_path / name).whole()
    assert samples.X[:].tolist() == [[[1, -4], [2, -5], [3, -6]], [[0, 7], [0, 8], [0, 9]]]
    assert samples.y.tolist() == ["Up", "DOWN"]


def test_a_regression_file_is_refused(tmp_path):
    pytest.importorskip("aeon")
    (tmp_path / "a.ts").write_text("@problemName Test\n@targetLabel true\n@data\n1,2,3:0.5\n")
    with pytest.raises(DataFileError, match="not classes"):
        read(tmp_path / "a.ts")


def test_without_aeon_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "aeon.datasets", None)
    (tmp_path / "a.ts").touch()
    with pytest.raises(DataFileError, match="extra `archive`"):
        read(tmp_path / "a.ts")


@pytest.mark.parametrize("y", [[0, np.nan, 1], ["a", "", "nan"]])
def test_a_missing_label_is_no_class(tmp_path, y):
    np.savez(tmp_path / "a.npz", X=np.zeros((3, 4, 2)), y=y)
    recordings = read(tmp_path / "a.npz")
    assert recordings.whole().y.tolist() == recordings.classes.tolist() == y[::2]
    assert "Samples without a label: 1" in repr(recordings)
