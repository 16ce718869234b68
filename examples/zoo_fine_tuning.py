"""Try a pretrained model, then teach it new classes from five samples of each.

    python examples/zoo_fine_tuning.py [DATA_FOLDER]

DATA_FOLDER holds `uea/BasicMotions/BasicMotions_TRAIN.ts` and `_TEST.ts`, published in the UEA multivariate
archive (Bagnall et al. 2018) at timeseriesclassification.com. Without it, the data is generated.

Labels never shape the default InCNN's filters, so expect fine-tuning to tie with training from nothing.
"""

import sys
from pathlib import Path

import numpy as np

import keras_incnn as ki

MODEL = "incnn-racket-sports"


def read(data: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """The first three seconds of each series: the model takes 30 steps."""
    series = ki.data.read(data / "uea" / "BasicMotions" / f"BasicMotions_{part}.ts").whole()
    return series.X[:, :30], series.y


def generate(seed: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.array(ki.zoo.generated_input(MODEL, samples=40, random_state=seed))
    X[1::2, :, 0] /= 4
    return X, np.array(["lively", "calm"] * 20)


def main(data: Path | None) -> None:
    print(ki.zoo.describe(MODEL))
    pretrained = ki.zoo.load(MODEL)
    print("\nOn generated noise, which has no true class:", pretrained.predict(ki.zoo.generated_input(MODEL)))

    (X, y), test = (read(data, "TRAIN"), read(data, "TEST")) if data else (generate(0), generate(1))
    few = np.concatenate([np.flatnonzero(y == label)[:5] for label in np.unique(y)])
    print(f"\nAccuracy on unseen {'real' if data else 'generated'} series, after {len(few)} samples:")
    for name, classifier in {
        "fine-tuned": pretrained.fine_tune(X[few], y[few]),
        "from nothing": ki.InCNNClassifier(random_state=0).fit(X[few], y[few]),
    }.items():
        print(f"  {name:14} {classifier.score(*test):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
