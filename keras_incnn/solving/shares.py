"""Each term's share of the model, and how far it would move on other recordings of the same process."""

import numpy as np
from scipy.stats import t as student

from keras_incnn.solving.problem import Problem, sums_by

# Whether weak terms enter is decided once for all folds, so their spread falls short by about this much.
_WIDENING = 1.1


def shares(scores: dict[int, np.ndarray], terms: int, problem: Problem) -> dict[str, np.ndarray]:
    """`share`, `low` and `high` as `(1 + outputs, terms)`, and their `total`: for all samples, then by class.

    `scores` holds `(fits, outputs, samples)` for each term that has any, in the units of explanations.
    The intervals are the jackknife's over the folds, each of which has chosen and fitted everything anew.
    """
    strata, outputs, samples = problem.target.strata(problem.y), problem.target.outputs, len(problem.y)
    trained = np.asarray(problem.training_weight > 0, np.float32)
    counts = np.hstack([trained.sum(axis=1, keepdims=True), sums_by(strata, trained.T).T])
    sizes = np.zeros((len(trained), 1 + outputs, terms))
    for term, own in scores.items():
        size = np.abs(own - own @ trained[:, :, None] / counts[:, :1, None]) * trained[:, None]
        sizes[:, 0, term] = size.sum(axis=(1, 2)) / outputs
        sizes[:, 1:, term] = sums_by(strata, size[:, strata, np.arange(samples)].T).T
    sizes /= np.maximum(counts, 1)[:, :, None]
    totals = sizes.sum(axis=2, keepdims=True)
    (share, *refitted), folds = sizes / np.where(totals > 0, totals, 1), len(problem.folds)
    reach = np.ones_like(share)
    if folds > 2:
        reach = _WIDENING * student.ppf(0.975, folds - 1) * np.sqrt(folds - 1) * np.std(refitted, axis=0)
    return {
        "share": share,
        "low": (share - reach).clip(0),
        "high": (share + reach).clip(max=1),
        "total": totals[0, :, 0],
    }
