"""Each example, on its generated data, shows what it says that it shows."""

import json
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def out(request, tmp_path, monkeypatch, capsys):
    """What the example that the test is named after prints."""
    script = str(EXAMPLES / f"{request.node.name.removeprefix('test_')}.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script])
    runpy.run_path(script, run_name="__main__")
    plt.close("all")
    return capsys.readouterr().out


def figure(label, out):
    return float(re.search(rf"{label}\D*?(\d\.\d+)", out)[1])


def first_named(names, text):
    return re.search("|".join(names), text)[0]


def drawn(*files):
    return all(plt.imread(file).std() > 0.02 for file in files)


def test_every_example_has_a_test():
    assert [path.name for path in EXAMPLES.glob("*.py") if f"test_{path.stem}" not in globals()] == []


def test_activity_recognition(out):
    _, overall, walking, _ = out.split("\n\n")
    assert figure("Accuracy", out) > 0.9
    assert "chest" in overall and "left ankle × right ankle" in overall
    assert first_named(["left ankle × right ankle", "chest", "ankle"], walking) == "left ankle × right ankle"
    assert drawn("activity_matrix.png", "activity_strongest.png")


def test_export_and_serve(out):
    *answers, broken = out.splitlines()[-4:]
    assert all(re.fullmatch(r"\w+ \([01]\.\d\d\), most of all because of \w.*", line) for line in answers)
    assert broken.startswith("no answer")
    assert len(json.loads(Path("served/request.json").read_text())["instances"]) == 4


def test_find_interactions(out):
    assert re.findall(r"(\w+ × \w+).*True", out) == ["speed × flow"]
    assert drawn("interactions.png")


def test_keras_layers(out):
    """The labels are noisy, and no sum of single variables would beat 0.5."""
    assert figure("Accuracy on held-out data", out) > 0.75


def test_lasts_scikit_learn(out):
    counts = re.findall(r"True of (\d+) of the (\d+) test series", out)
    assert len(counts) == 2 and all(int(right) > 0.7 * int(met) for right, met in counts)


def test_plant_fault(out):
    score, importances, contributions = out.split("\n\n")
    sensors = ["feed", "temperature", "pressure", "cooling water"]
    assert figure("Accuracy", score) > 0.95
    assert first_named(sensors, importances) == first_named(sensors, contributions) == "cooling water"
    assert drawn("fault_importances.png", "fault_contributions.png")


def test_sensor_logs(out):
    assert figure("Accuracy", out) > 0.95
    assert first_named(["flow", "pressure", "vibration"], out.partition("Accuracy")[2]) == "vibration"


def test_solar_power(out):
    """Guessing among the six bands would be within one band less than half of the time."""
    rows = dict(re.findall(r"^(\S.*?) +\d\.\d+ +(\d\.\d+)$", out, re.MULTILINE))
    assert list(rows) == ["MTEX-CNN", "MLP", "1-D CNN", "LSTM"]
    assert float(rows["MTEX-CNN"]) > 0.7
    assert drawn("solar.png")


def test_zoo_fine_tuning(out):
    assert all(figure(name, out.partition("Accuracy")[2]) > 0.85 for name in ("fine-tuned", "nothing"))


def test_pump_events(out):
    _, _, events, every, flow = out.split("$ keras-incnn")
    assert re.search(r"^new.csv,alarm,1,.*Volume Flow RateRMS's", events, re.MULTILINE)
    assert "Found 8 of 8 true events" in every and "Found 8 of 8 true events" in flow
    assert figure(r"windows\):", flow) > figure(r"windows\):", every) - 0.02
