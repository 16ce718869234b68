"""Test which pairs of sensors act together, with recordings as the independent units.

python examples/find_interactions.py [DATA_FOLDER]

DATA_FOLDER/arem holds the AReM recordings, one subfolder an activity: Palumbo, Gallicchio, Pucci
and Micheli (2016), "Activity Recognition system based on Multisensor data fusion", in the UCI Machine
Learning Repository. Without it, the script generates recordings of a pump. Wear raises the temperature
and loosens the link between speed and flow, though each of those two looks the same as before.
"""

import sys
from pathlib import Path

import numpy as np

import keras_incnn as ki

if len(sys.argv) > 1:
    windows = ki.data.read(Path(sys.argv[1], "arem")).windows(10, 5)
else:
    rng = np.random.default_rng(0)
    recordings, labels = [], ["sound", "worn"] * 30
    for label in labels:
        speed, noise, temperature, vibration = rng.normal(size=(4, 200))
        link = (0.4 if label == "worn" else 0.7) + rng.uniform(-0.15, 0.15)
        flow = link * speed + np.sqrt(1 - link**2) * noise
        temperature += rng.normal(0.3 if label == "worn" else 0, 0.3)
        recordings.append(np.stack([speed, flow, temperature, vibration], axis=1))
    names = ["speed", "flow", "temperature", "vibration"]
    windows = ki.data.sliding_windows(recordings, labels, 20, 10, variable_names=names)

found = ki.find_interactions(windows)
print(found)
found.plot().figure.savefig("interactions.png")
