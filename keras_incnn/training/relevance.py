"""How much each group of features matters, by the evidence of a Bayesian ridge (MacKay 1992)."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

_ROUNDS = 3
_PROBES = 32
_DOUBT = 10  # Degrees of freedom that vote for no change, so that a group cannot rise on little evidence.
_PENALTIES = (0.01, 100)


def weigh_features(
    features: np.ndarray,
    targets: np.ndarray,
    prior: np.ndarray,
    groupings: list[np.ndarray],
    random: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Each feature's share of the prior variance, and the ridge penalty that goes with these shares.

    `features` are standardized, `targets` are centred one-hot rows, and `prior` is where the shares
    start. Each round multiplies a group's shares by how far its fitted weights exceed those that noise
    would give it.
    """
    samples, classes = len(targets), targets.shape[1] - 1
    shares, penalty = prior / prior.sum(), 0.3
    for _ in range(_ROUNDS):
        scaled = features * np.sqrt(shares, dtype=np.float32)
        factor = cholesky(scaled @ scaled.T + penalty * np.eye(samples, dtype=np.float32), check_finite=False)
        dual = cho_solve((factor, False), targets, check_finite=False)
        dual /= np.sqrt(np.vdot(dual, targets) / (samples * classes))
        noise = random.standard_normal((samples, _PROBES), dtype=np.float32) * (classes / _PROBES) ** 0.5
        noise = solve_triangular(factor, noise, check_finite=False)
        found, expected = (np.square(rows.T @ scaled).sum(axis=0, dtype=float) for rows in (dual, noise))
        for group in groupings:
            ratio = ((np.bincount(group, found) + _DOUBT) / (np.bincount(group, expected) + _DOUBT))[group]
            # The next grouping answers only for what this one left. Squaring speeds a slow iteration.
            found, shares = found / ratio, shares * ratio**2
        unexplained = (penalty * np.square(dual).sum() + _DOUBT) / (penalty * np.square(noise).sum() + _DOUBT)
        penalty = float(np.clip(penalty * unexplained**2 / shares.sum(), *_PENALTIES))
        shares /= shares.sum()
    return shares, penalty
