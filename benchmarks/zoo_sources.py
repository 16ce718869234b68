"""The zoo's models, the data of each, and what its card says of that data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import keras_incnn as ki
from benchmarks import datasets, solar
from benchmarks.datasets import Part
from keras_incnn.data.windows import Legend

SEED = 0
LICENCE = "For the licence, see the publisher."
UEA = f"the UEA multivariate archive (Bagnall et al. 2018), timeseriesclassification.com. {LICENCE}"
OFFICIAL_SPLIT = "The archive's split: trained on its training file, measured on its test file."
NO_LEGEND, AT_10_HZ = Legend(), Legend(step_seconds=0.1)
TURBOFAN_VARIABLES = (
    *("setting 1", "setting 2", "setting 3", "T2", "T24", "T30", "T50", "P2", "P15", "P30", "Nf", "Nc"),
    *("epr", "Ps30", "phi", "NRf", "NRc", "BPR", "farB", "htBleed", "Nf_dmd", "PCNfR_dmd", "W31", "W32"),
)


@dataclass(frozen=True)
class Source:
    """`read` gives the part to train on and the part to measure on.

    `step` is that of its windows. `legend` gives the effects their words. `bands` are classes in order.
    """

    read: Callable[[Path], tuple[Part, Part]]
    task: str
    credit: str
    protocol: str
    limits: str
    variables: Callable[[Path], Sequence[str] | None] = lambda data: None
    step: int | None = None
    legend: Legend = NO_LEGEND
    bands: Sequence[str] = ()


def uea(data: Path, name: str) -> tuple[Part, Part]:
    """The official split, with the labels as its files spell them: aeon's reader would lower-case them."""
    files = (data / "uea" / name / f"{name}_{part}.ts" for part in ("TRAIN", "TEST"))
    train, test = (ki.data.read(path).whole() for path in files)
    return Part(np.asarray(train.X), train.y), Part(np.asarray(test.X), test.y)


def _arem(data: Path) -> tuple[Part, Part]:
    windows = datasets.arem(data, range(1, 16))
    train, test = ki.data.split(*windows, fraction=0.25, random_state=SEED)
    return windows.take(train), windows.take(test)


AREM = Source(
    _arem,
    task="Which of seven activities a person is doing, from the radio signals between three worn sensors",
    credit=f"AReM, by Palumbo, Gallicchio, Pucci and Micheli (2016), from the UCI repository. {LICENCE}",
    protocol="Windows of 10 rows, one every 5. About a quarter of each class's recordings is held out, "
    "with copies counted as one.",
    limits="Signal strength depends on the room and on where the sensors sit: expect less in another set-up.",
    variables=lambda data: datasets.AREM_VARIABLES,
    step=5,
    legend=Legend(step_seconds=0.25),
)
TENNESSEE_EASTMAN = Source(
    datasets.tennessee_eastman,
    task="Which of 21 faults a simulated chemical plant has, if any",
    credit="Tennessee Eastman process, by Downs and Vogel (1993); runs by Russell, Chiang and Braatz (2000). "
    "Copyright 1998-2002 The Board of Trustees of the University of Illinois, under its open source licence.",
    protocol="Windows of 20 rows, one every 5. Trained on the 22 training runs, and measured on the 22 test "
    "runs from row 161.",
    limits="A simulation, with one training run a fault. Normal running is one class in 22, so a real plant "
    "would see many false alarms.",
    variables=lambda data: pd.read_csv(data / "tennessee_eastman" / "columns.csv")["tag"].tolist(),
    step=5,
    legend=Legend(step_seconds=180),
)
TURBOFAN = Source(
    datasets.turbofans,
    task="How many flights a simulated turbofan has left, up to 125, from its sensors in the last 30",
    credit=f"C-MAPSS FD001, by Saxena, Goebel, Simon and Eklund (2008), from NASA. {LICENCE}",
    protocol="Windows of 30 cycles, one a cycle, and the cycles left, capped at 125. Trained on the 100 "
    "training engines, and measured on the last window of each of the 100 test engines.",
    limits="A simulation of one operating mode and one kind of wear. An answer near 125 means only that "
    "little wear shows yet.",
    variables=lambda data: TURBOFAN_VARIABLES,
    step=1,
    legend=Legend(target_name="cycles left"),
)
BASIC_MOTIONS = Source(
    partial(uea, name="BasicMotions"),
    task="Which of four activities a smart watch's accelerometer and gyroscope show, in 10 s at 10 Hz",
    credit=f"BasicMotions, from {UEA}",
    protocol=OFFICIAL_SPLIT,
    limits="Four people recorded it, and the archive does not say that the test file's are others.",
    legend=AT_10_HZ,
)
RACKET_SPORTS = Source(
    partial(uea, name="RacketSports"),
    task="Which badminton or squash stroke a smart watch's accelerometer and gyroscope show, in 3 s at 10 Hz",
    credit=f"RacketSports, collected by Phillip Perks, from {UEA}",
    protocol=OFFICIAL_SPLIT,
    limits="One watch model. Each series must hold one stroke: there is no class for no stroke.",
    legend=AT_10_HZ,
)
EPILEPSY = Source(
    partial(uea, name="Epilepsy"),
    task="Walking, running, sawing or a mimicked seizure, from a wrist accelerometer at 16 Hz",
    credit=f"Epilepsy, by Villar et al. (2016), from {UEA}",
    protocol="The archive's split: trained on three people, measured on three others.",
    limits="Healthy people mimicked the seizures. It is not fit for any medical use.",
)
SOLAR = Source(
    solar.solar,
    task="Which band of mean output a solar plant has over four days, from their hourly weather forecasts",
    credit=f"The solar track of GEFCom2014, by Hong et al. (2016). {LICENCE}",
    protocol="Windows of 96 hours, one a day. Trained on April 2012 to January 2013, and measured on the "
    "next three months.",
    limits="Use it to try the maps on the task of the MTEX-CNN paper, or to tell dull days from bright ones. "
    "It is no forecast of output: most bands are 3 points wide, and it often misses by one. "
    "Three plants and one year. A window starts at 01:00 on the data's clock. Radiation and "
    "precipitation are each hour's own amount, not the day's running total.",
    variables=lambda data: solar.VARIABLES,
    step=24,
    bands=solar.BANDS,
)
CBF = Source(
    partial(datasets.archive, name="CBF"),
    task="Cylinder, bell or funnel: three shapes in noise",
    credit=f"CBF, by Saito, from the UCR archive (Dau et al. 2019), timeseriesclassification.com. {LICENCE}",
    protocol=OFFICIAL_SPLIT,
    limits="Trained on 30 series, each scaled to mean 0 and spread 1.",
)

MODELS = {
    "incnn-arem": AREM,
    "incnn-tennessee-eastman": TENNESSEE_EASTMAN,
    "incnn-basic-motions": BASIC_MOTIONS,
    "incnn-racket-sports": RACKET_SPORTS,
    "incnn-turbofan": TURBOFAN,
    "mtex-solar": SOLAR,
    "mtex-epilepsy": EPILEPSY,
    "vae-arem": AREM,
    "vae-cbf": CBF,
}
