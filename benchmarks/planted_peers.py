"""Other measures of interaction. Each gives every pair's share of all importance; none has a test."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import keras_incnn as ki

_SUMMARIES = (np.mean, np.std, np.min, np.max)
Shares = dict[tuple[int, ...], float]


def paper(X: np.ndarray, y: np.ndarray, seed: int) -> Shares:
    """The InCNN paper's network and forest for its simulation, and the forest's impurity decrease."""
    classifier = ki.InCNNClassifier(
        filters=(3,),
        kernel_sizes=(3,),
        sharing="distance",
        pooling=None,
        epochs=(45, 45),
        head=RandomForestClassifier(100, max_depth=10, random_state=seed),
        random_state=seed,
    ).fit(X, y)
    scores = classifier.importances(method="mdi").scores
    return _pair_shares(
        (map(classifier.variable_names_.index, term), share) for term, share in scores.items()
    )


def ebm(X: np.ndarray, y: np.ndarray, seed: int) -> Shares:
    """InterpretML's explainable boosting machine on summary features. Two bags, for time's sake."""
    from interpret.glassbox import ExplainableBoostingClassifier

    model = ExplainableBoostingClassifier(interactions=10, outer_bags=2, n_jobs=1, random_state=seed)
    model.fit(_summarized(X), y)
    terms = [np.array(features) % X.shape[2] for features in model.term_features_]
    return _pair_shares(zip(terms, model.term_importances(), strict=True))


def shap(X: np.ndarray, y: np.ndarray, seed: int) -> Shares:
    """Mean absolute SHAP interaction values of a forest on summary features, at 50 samples."""
    from shap import TreeExplainer

    features, variables = _summarized(X), X.shape[2]
    forest = RandomForestClassifier(50, max_depth=8, max_features=0.5, random_state=seed).fit(features, y)
    rows = np.random.default_rng(seed).choice(features, 50, replace=False)
    values = TreeExplainer(forest).shap_interaction_values(rows)
    by_variable = values.reshape(len(rows), *(len(_SUMMARIES), variables) * 2, -1).sum(axis=(1, 3))
    return _pair_shares(np.ndenumerate(abs(by_variable).mean(axis=(0, 3))))


def _summarized(X: np.ndarray) -> np.ndarray:
    return np.concatenate([summary(X, axis=1) for summary in _SUMMARIES], axis=1)


def _pair_shares(importances: Iterable[tuple[Iterable[int], float]]) -> Shares:
    totals: Counter[tuple[int, ...]] = Counter()
    for variables, importance in importances:
        totals[tuple(sorted({int(variable) for variable in variables}))] += importance
    return {term: total / totals.total() for term, total in totals.items() if len(term) == 2}


PEERS = {"paper": paper, "ebm": ebm, "shap": shap}
