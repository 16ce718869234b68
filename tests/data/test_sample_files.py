"""Files of ready samples."""

import numpy as np
import pytest

from keras_incnn.data import DataFileError, read
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.sources import read_with
from tests.logs import said

X = np.random.default_rng(0).normal(size=(4, 5, 2)).astype(np.float32)
TS = "# A comment\n@problemName Test\n@univariate false\n{}\n@classLabel true Up DOWN\n@data\n"
RELATIONAL = (
    "@relation t\n@attribute r relational\n@attribute a numeric\n@attribute b numeric\n"
    "@attribute c numeric\n@end r\n@attribute class {Up,DOWN}\n@data\n"
)
FLAT = "@relation t\n@attribute a numeric\n@attribute b numeric\n@ATTRIBUTE y {}\n\n@DATA\n"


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
        ({"X": X, "y": [1, 2]}, "X has the shape \\(4, 5, 2\\), but y \\(2,\\)"),
        ({"X": X[None]}, r"must be numbers, but is float32 of shape \(1, 4"),
        ({"X": X, "y": np.array(list("abab"), object)}, "dtype=str"),
        ({"X": X, "variable_names": list("abcde")}, "axes must be"),
        ({"X": np.where(X[2, 3, 1] == X, np.inf, X)}, "sample 2, step 3: 'inf' in column 'x2'"),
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
    samples = read(tmp_path / "a.tsv").whole(stretch=True)
    assert samples.X[:][..., 0].tolist() == [[0.5, 1, 2.5], [0, 2, 4]]
    assert samples.y.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ts", TS.format("@equalLength true") + "1,2,3:-4,-5,-6:Up\n0,0,0:7,8,9:DOWN\n"),
        ("a.ts", TS.format("@equalLength false") + "1,2,3:-4,-5,-6:Up\n0,0:7,9:DOWN\n"),
        (
            "a.ts",
            TS.format("@timeStamps true")
            + "(0,1),(1,2),(2,3):(0,-4),(1,-5),(2,-6):Up\n(0,0),(1,0),(2,0):(0,7),(1,8),(2,9):DOWN\n",
        ),
        ("a.arff", RELATIONAL + "'1,2,3\\n-4,-5,-6',Up\n'0,0,0\\n7,8,9',DOWN\n"),
        ("a.arff", RELATIONAL + '"1,2,3\\n-4,-5,-6",\'Up\',{5}\n"0,0,0\\n7,8,9" , "DOWN"\n'),
    ],
    ids=["plain", "unequal", "timestamps", "arff", "arff in double quotes"],
)
def test_archive_files_keep_their_signs_axes_and_letter_case(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    samples = read(tmp_path / name).whole(stretch=True)
    assert samples.X[:].tolist() == [[[1, -4], [2, -5], [3, -6]], [[0, 7], [0, 8], [0, 9]]]
    assert samples.y.tolist() == ["Up", "DOWN"]


def test_numbered_classes_of_an_archive_stay_text(tmp_path):
    (tmp_path / "a.ts").write_text("@classLabel true 1 2\n@data\n1,2:1\n3,4:2\n")
    assert read(tmp_path / "a.ts").classes.tolist() == ["1", "2"]


def test_a_missing_value_in_an_archive_stays_missing(tmp_path):
    (tmp_path / "a.ts").write_text(TS.format("@missing true") + "1,?,?:-4,-5,?:Up\n")
    expected = [[1, -4], [np.nan, -5], [np.nan, np.nan]]
    np.testing.assert_array_equal(read(tmp_path / "a.ts").whole().X[0], expected)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ts", "@problemName Test\n@targetLabel true\n@data\n1,2:0.5\n3,4:?\n5,6:7\n"),
        ("a.arff", FLAT.format("REAL") + "1,2,0.5\n3,4,?\n5,6,7,{2}\n"),
    ],
)
def test_a_numeric_class_is_a_target(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    recordings = read(tmp_path / name)
    assert recordings.classes is None and recordings.whole().y.tolist() == [0.5, 7]


def test_the_y_of_an_npz_may_be_a_target(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.ones((30, 2, 1)), y=np.arange(30) / 7)
    np.testing.assert_array_equal(read(tmp_path / "a.npz", target="y").whole().y, np.arange(30) / 7)
    with pytest.raises(DataFileError, match="InCNNRegressor, pass target='y'"):
        read(tmp_path / "a.npz")


def test_in_arff_neither_a_question_mark_nor_a_weight_is_a_class(tmp_path):
    (tmp_path / "a.arff").write_text(FLAT.format("{a,'b, c'}") + "1,2,a,{5}\n3,4,?\n5,6,'b, c', {0.5}\n")
    recordings = read(tmp_path / "a.arff")
    assert recordings.classes.tolist() == ["a", "b, c"] and "Instance weights, left out: 2" in said(
        recordings
    )
    assert recordings.whole(labelled=False).X[:][..., 0].tolist() == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize("case", ["1,2:3:Up", "1,2:Up", "1,x:3,4:Up", "1,2:3,4:5,6:Up"])
def test_a_wrong_case_in_an_archive_is_named(tmp_path, case):
    (tmp_path / "a.ts").write_text(TS.format("") + f"1,2:3,4:Up\n{case}\n")
    with pytest.raises(DataFileError, match="sample 2 must hold"):
        read(tmp_path / "a.ts")


@pytest.mark.parametrize("y", [[0, np.nan, 1], ["a", "", "nan"]])
def test_a_missing_label_is_no_class(tmp_path, y):
    np.savez(tmp_path / "a.npz", X=np.zeros((3, 4, 2)), y=y)
    recordings = read(tmp_path / "a.npz")
    assert recordings.whole().y.tolist() == recordings.classes.tolist() == y[::2]
    assert "has no label, left out: 1" in said(recordings, recordings.whole())
