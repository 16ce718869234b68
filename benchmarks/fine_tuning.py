"""Fine-tune zoo models on a few samples of new classes, against training from nothing.

The default InCNN is solved anew, whatever `epochs` is, so its two stages are the same.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.base import clone

import keras_incnn as ki
from benchmarks import datasets
from benchmarks.zoo_sources import uea
from keras_incnn.data.sampling import sample_classes

# Each new task was recorded at the wrist, like the model's own.
TASKS = {
    "incnn-basic-motions": "RacketSports",
    "incnn-racket-sports": "BasicMotions",
    "mtex-epilepsy": "RacketSports",
}
SAMPLES_A_CLASS = (3, 10)


def shaped_for(source: ki.InCNNClassifier, part: datasets.Part) -> datasets.Part:
    """The first variables of `part`, stretched to the source's length."""
    steps, variables = source.input_shape_
    return part._replace(X=ki.data.resample(part.X[:, :, :variables], steps))


def accuracies(source: ki.InCNNClassifier, few: datasets.Part, test: datasets.Part, seed: int) -> list[float]:
    source.set_params(random_state=seed)
    fits = clone(source).fit(*few), source.fine_tune(*few, epochs=0), source.fine_tune(*few)
    return [fit.score(test.X, test.y) for fit in fits]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", metavar="NAME", help=f"default: {', '.join(TASKS)}")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    print("| Zoo model | New task | Samples a class | From nothing | Frozen | Then unfrozen |")
    print("| --- " * 6 + "|")
    for name in options.models or TASKS:
        source = ki.zoo.load(name)
        train, test = (shaped_for(source, part) for part in uea(options.data, TASKS[name]))
        for count in SAMPLES_A_CLASS:
            runs = [
                accuracies(source, train.take(sample_classes(train.y, 0, seed, least=count)), test, seed)
                for seed in range(options.seeds)
            ]
            cells = " | ".join(
                f"{np.mean(column):.3f} ± {np.std(column):.3f}" for column in np.transpose(runs)
            )
            print(f"| {name} | {TASKS[name]} | {count} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
