import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import keras_incnn as ki
from benchmarks.train_zoo import pinned_output
from benchmarks.zoo_sources import MODELS
from keras_incnn import zoo
from keras_incnn.storage import ModelFileError

ROOT = Path(__file__).parents[1] / "zoo"


def test_the_zoo_holds_what_its_script_writes_in_15_megabytes():
    assert zoo.names() == sorted(MODELS) == zoo.cards()["name"].tolist()
    assert len(MODELS) >= 9
    assert sum(path.stat().st_size for path in ROOT.glob("*/*")) <= 15e6


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_pinned_output_and_is_what_its_card_says(name):
    card, model = zoo.card(name), zoo.load(name)
    np.testing.assert_allclose(pinned_output(model, name), card["pinned_output"], atol=5e-3)
    assert type(model).__name__ == card["model"]
    assert all(card[field] for field in ("task", "data", "protocol", "limits", "command"))
    assert card["interval"][0] < card.get("rmse", card.get("accuracy")) <= card["interval"][1]
    if name.startswith("incnn"):
        assert set(model.effects()) == set(model.importances().supported)
        assert len(model.effects()) > 0
    if not name.startswith("vae"):
        X = np.asarray(zoo.generated_input(name, samples=1))
        assert model.unfamiliar(1e4 * X + 1e6).all()
    if card["labels"]:
        assert (model.classes_.tolist(), list(model.variable_names_)) == (card["labels"], card["variables"])


def test_the_arem_model_knows_its_window_and_gives_counterfactuals_without_data():
    clf = zoo.load("incnn-arem")
    assert (clf.input_shape_, clf.window_, clf.step_) == ((10, 6), 10, 5)
    x = zoo.generated_input("incnn-arem")[0]
    for lasts in (clf.lasts_, zoo.load("vae-arem", black_box=clf)):
        assert clf.predict(lasts.explain(x).counterfactual[None]) != clf.predict(x[None])


def test_generated_input_is_marked_and_follows_the_card():
    windows, card = zoo.generated_input("mtex-epilepsy", samples=100), zoo.card("mtex-epilepsy")
    assert all(group.startswith("generated") for group in windows.groups)
    assert windows.shape == (100, *card["input_shape"])
    np.testing.assert_allclose(np.asarray(windows).std(axis=(0, 1)), card["statistics"]["spread"], rtol=0.2)


@pytest.mark.parametrize(
    ("typo", "message"),
    [
        ("incnn-aerm", "Did you mean 'incnn-arem'"),
        ("MTEX_Solar", "'mtex-solar'"),
        ("", "The zoo has incnn-arem"),
    ],
)
def test_a_typo_gets_the_nearest_name(typo, message):
    with pytest.raises(ValueError, match=message):
        zoo.load(typo)


def test_a_folder_loads_by_path_unless_its_model_was_replaced(tmp_path):
    folder = shutil.copytree(ROOT / "mtex-solar", tmp_path / "copy")
    assert isinstance(zoo.load(str(folder)), ki.MTEXClassifier)
    shutil.copy(ROOT / "mtex-epilepsy" / "model.keras", folder)
    for path in (folder, folder / "model.keras"):
        with pytest.raises(ModelFileError, match="checksum"):
            zoo.load(path)


def test_cards_need_no_tensorflow():
    code = "import sys; from keras_incnn import zoo; print(zoo.describe('vae-cbf'), 'keras' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "Saito" in printed
    assert printed.endswith("False\n")
