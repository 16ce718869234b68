"""Classify four days of weather into six bands of mean solar output, and show where the network looked.

    python examples/solar_power.py --data FOLDER

FOLDER holds `gefcom2014_solar/predictors1.csv` and `train2.csv`, from the solar track of the Global Energy
Forecasting Competition 2014, published with Hong et al. 2016 (International Journal of Forecasting 32).
Without it, the weather is generated.
"""

import argparse
from functools import partial
from pathlib import Path

import keras
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from keras import layers

import keras_incnn as ki

VARIABLES = {
    "VAR78": "cloud water",
    "VAR79": "cloud ice",
    "VAR134": "pressure",
    "VAR157": "humidity",
    "VAR164": "cloud cover",
    "VAR165": "wind U",
    "VAR166": "wind V",
    "VAR167": "temperature",
    "VAR169": "solar radiation",
    "VAR175": "thermal radiation",
    "VAR178": "top solar radiation",
    "VAR228": "precipitation",
}
ACCUMULATED = ["VAR169", "VAR175", "VAR178", "VAR228"]
EDGES = [0.12, 0.15, 0.18, 0.21, 0.24]
BANDS = np.array(["0–12%", "12–15%", "15–18%", "18–21%", "21–24%", "24–100%"])
FIRST_TEST_MONTH = "2013-02"
BASELINES = {
    "MLP": lambda: [layers.Flatten(), layers.Dense(64, "relu"), layers.Dense(64, "relu")],
    "1-D CNN": lambda: [
        layers.Conv1D(32, 7, strides=2, activation="relu"),
        layers.Conv1D(64, 5, activation="relu"),
        layers.GlobalAveragePooling1D(),
    ],
    "LSTM": lambda: [layers.AveragePooling1D(3), layers.LSTM(32)],
}


def read_hours(data: Path) -> pd.DataFrame:
    """A row for each plant and hour, with each hour's own amount of what accumulates over a day."""
    files = [pd.read_csv(data / "gefcom2014_solar" / name) for name in ("predictors1.csv", "train2.csv")]
    hours = pd.merge(*files, on=["ZONEID", "TIMESTAMP"])
    # A forecast day runs from 01:00 to 24:00.
    hours["start"] = pd.to_datetime(hours["TIMESTAMP"]) - pd.Timedelta(hours=1)
    days = hours.groupby(["ZONEID", hours["start"].dt.date])[ACCUMULATED]
    hours[ACCUMULATED] -= days.shift(fill_value=0)
    return hours


def generate_hours() -> pd.DataFrame:
    """Five months of made-up weather at one plant, whose output follows the solar radiation."""
    rng = np.random.default_rng(0)
    start = pd.date_range("2012-10-01", "2013-03-01", freq="h", inclusive="left")
    hours = pd.DataFrame(rng.normal(size=(len(start), len(VARIABLES))), columns=list(VARIABLES))
    clearness = np.repeat(rng.uniform(0.2, 0.95, len(start) // 72 + 1), 72)[: len(start)]
    hours["VAR169"] = hours["POWER"] = clearness * np.maximum(np.cos(start.hour * np.pi / 12), 0)
    return hours.assign(ZONEID=1, start=start)


def four_days(hours: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Windows of 96 hours, one a day, their bands of output, and their months. None crosses a month."""
    months = hours.groupby([hours["start"].dt.strftime("%Y-%m"), "ZONEID"])
    recordings = [month[[*VARIABLES, "POWER"]] for _, month in months]
    names = [name for (name, _), _ in months]
    windows = ki.data.sliding_windows(recordings, None, window=96, step=24, groups=names)
    values = np.asarray(windows.X)
    return values[:, :, :-1], BANDS[np.digitize(values[:, :, -1].mean(axis=1), EDGES)], windows.groups


def baseline(
    name: str, X: np.ndarray, y: np.ndarray, months: np.ndarray, epochs: int, seed: int
) -> keras.Model:
    """One of `BASELINES`, trained like MTEX-CNN: until held-out months stop gaining, then on all."""
    keras.utils.set_random_seed(seed)
    scaling, output = ki.layers.Scaling().adapt(X), layers.Dense(len(BANDS), "softmax")
    model = keras.Sequential([keras.Input(X.shape[1:]), scaling, *BASELINES[name](), output])
    codes = np.searchsorted(BANDS, y)
    kept, held = ki.data.split(X, y, months, random_state=seed)
    train = partial(ki.training.train, model, batch_size=16, seed=seed)
    stopping = keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True)
    validation = X[held], codes[held]
    train(
        X[kept],
        codes[kept],
        epochs=epochs,
        learning_rate=3e-3,
        validation_data=validation,
        callbacks=[stopping],
    )
    more = stopping.best_epoch // 2 + 1
    train(
        X, codes, epochs=more, learning_rate=keras.optimizers.schedules.CosineDecay(3e-3, more * len(X) / 16)
    )
    return model


def compare(
    X: np.ndarray, y: np.ndarray, months: np.ndarray, epochs: int, seed: int
) -> tuple[ki.MTEXClassifier, pd.DataFrame]:
    """Train on the earlier months. Gives MTEX-CNN, and each network's scores on the later months."""
    test = months >= FIRST_TEST_MONTH
    train = X[~test], y[~test], months[~test]
    classifier = ki.MTEXClassifier(max_epochs=epochs, random_state=seed)
    classifier.fit(*train, variable_names=list(VARIABLES.values()))
    predicted = {"MTEX-CNN": np.searchsorted(BANDS, classifier.predict(X[test]))}
    for name in BASELINES:
        predicted[name] = np.argmax(baseline(name, *train, epochs, seed)(X[test]), axis=1)
    bands_off = pd.DataFrame(predicted).sub(np.searchsorted(BANDS, y[test]), axis=0).abs()
    scores = {"accuracy": (bands_off == 0).mean(), "within one band": (bands_off <= 1).mean()}
    return classifier, pd.DataFrame(scores)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder that holds gefcom2014_solar/")
    parser.add_argument("--out", type=Path, default=Path("solar.png"), help="where the picture goes")
    arguments = parser.parse_args(argv)

    X, y, months = four_days(read_hours(arguments.data) if arguments.data else generate_hours())
    classifier, scores = compare(X, y, months, epochs=200 if arguments.data else 10, seed=0)
    print(scores.round(3))

    later = X[months >= FIRST_TEST_MONTH]
    surest = classifier.predict_proba(later)[:, [0, -1]].argmax(axis=0)
    maps = ki.explainers.LayerCAM(classifier).explain(later[surest], target=classifier.classes_[[0, -1]])
    figure, axes = plt.subplots(1, 2, figsize=(20, 9), layout="constrained")
    for sample, ax in enumerate(axes):
        maps.plot(ax, sample)
    figure.savefig(arguments.out)
    print(f"The maps of the lowest and the highest band are in {arguments.out}")


if __name__ == "__main__":
    main()
