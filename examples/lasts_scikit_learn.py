"""Explain a scikit-learn classifier with a counterfactual and two rules.

The data is a problem of the UCR Time Series Archive (Dau et al. 2019), published at
https://www.cs.ucr.edu/~eamonn/time_series_data_2018/, in FOLDER/ucr/NAME. Without `--data`, generated
cylinders, bells and funnels (Saito 1994) stand in.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import keras_incnn as ki


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = np.loadtxt(path)
    return table[:, 1:], table[:, 0].astype(int)


def generate(samples: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=samples)
    progress = (np.arange(128) - rng.uniform(16, 32, (samples, 1))) / rng.uniform(48, 80, (samples, 1))
    outline = np.choose(kind[:, None], [1, progress, 1 - progress]) * ((progress >= 0) & (progress <= 1))
    X = rng.normal(6, 1, (samples, 1)) * outline + rng.normal(size=outline.shape)
    return X, np.array(["cylinder", "bell", "funnel"])[kind]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds ucr/")
    parser.add_argument("--name", default="GunPoint")
    parser.add_argument("--plot", type=Path, help="write a picture of the counterfactual here")
    arguments = parser.parse_args(argv)
    if arguments.data:
        folder = arguments.data / "ucr" / arguments.name
        train, test = (read(folder / f"{arguments.name}_{part}.tsv") for part in ("TRAIN", "TEST"))
    else:
        train, test = generate(240, seed=0), generate(120, seed=1)

    forest = RandomForestClassifier(50, random_state=0).fit(*train)
    lasts = ki.explainers.LASTS(forest, random_state=0).fit(train[0], variable_names=["signal"])
    X = test[0]
    why = lasts.explain(X[0])
    print(why, end="\n\n")
    if why.found:
        labels = forest.predict(X)
        for rule in (why.factual_rule, why.counterfactual_rule):
            met = labels[rule.holds(X)]
            print(f"{rule} True of {np.sum(met == rule.label)} of the {len(met)} test series that meet it.")
    if arguments.plot:
        why.plot()[0].figure.savefig(arguments.plot)


if __name__ == "__main__":
    main()
