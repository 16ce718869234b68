"""Which variables and pairs an estimator relies on."""

from typing import Any

import numpy as np

from keras_incnn.data.terms import column_terms, name_terms
from keras_incnn.data.validation import check_one_a_sample
from keras_incnn.data.windows import beside
from keras_incnn.explainers import fitting
from keras_incnn.explainers.contributions import describe, is_additive, require_additive, term_scores
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.explainers.shares import Shares, shares_by_class, shares_of_trees
from keras_incnn.explainers.swapping import permutation_effects
from keras_incnn.models.incnn import InCNN
from keras_incnn.results.importances import Importances

_METHODS = ("purified", "shapley", "permutation", "mdi")
_SEED = 0


def importances(
    clf: Estimator,
    method: str | None = None,
    target: Any = None,
    X: Any = None,
    y: Any = None,
    groups: Any = None,
) -> Importances:
    """Each term's share of what the fitted `clf` relies on.

    Args:
        method: `"purified"`, the default where the score is a sum over terms; `"shapley"`, the default
            for other heads and models; `"permutation"`, which needs held-out `X` and `y`; or `"mdi"`,
            the InCNN paper's measure, which needs `head="forest"`.
        target: A class. The shares then say why the samples of that class get it.
        X, y, groups: Samples to measure on, in place of the training samples. Without `y`, the
            predictions stand in. With `groups`, the intervals count recordings, not windows.

    >>> from keras_incnn import InCNNClassifier
    >>> X = np.random.default_rng(0).normal(size=(120, 6, 3))
    >>> y = X[:, :, 1].mean(axis=1) > 0
    >>> clf = InCNNClassifier(pairs=(), random_state=0).fit(X[:80], y[:80])
    >>> next(iter(clf.importances("permutation", X=X[80:], y=y[80:]).scores))
    ('x2',)
    """
    default = "purified" if is_additive(clf) else "shapley"
    method = default if method is None else method
    if method not in _METHODS:
        raise ValueError(f"`method` must be one of {_METHODS}. Received: method={method!r}")
    if method == "purified":
        require_additive(clf, 'method="purified"')
    if np.ndim(target):
        raise ValueError(f"`target` must be one class. Received: target={target!r}")
    scope = 0 if target is None else 1 + int(clf.target_.output_index(target))
    y, groups = beside(X, y=y, groups=groups)

    if method == "mdi":
        if any(given is not None for given in (target, X, y, groups)):
            raise ValueError('method="mdi" is read from the trees: it takes no `target` and no samples.')
        shares = _impurity_shares(clf)
    elif method == "permutation" and (X is None or y is None):
        raise ValueError('method="permutation" needs `X` and `y`: samples that `fit` has not seen.')
    elif X is not None:
        shares = _measure(clf, method, _samples(clf, X, y, groups))
    elif method != default or y is not None or groups is not None:
        raise ValueError(f"Pass `X` too: the estimator keeps its {default} importances, but no samples.")
    else:
        shares = Shares(*(clf.explanations_[name] for name in Shares._fields))
    if np.isnan(shares.total[scope]):
        raise ValueError(f"No sample of X has the class {target!r}.")
    return _result(clf, method, target, Shares(*(array[scope] for array in shares)))


def _samples(clf: Estimator, X: Any, y: Any, groups: Any) -> fitting.Subsample:
    X = clf.check_input(X)
    check_one_a_sample(len(X), y=y, groups=groups)
    if len(X) < 2:
        raise ValueError("Importances need two samples or more. For one, use Contributions or LASTS.")
    y = clf.target_.encode(clf.predict(X) if y is None else y)
    return fitting.subsample(clf.target_, X, y, groups, fitting.MOST_SAMPLES, _SEED)


def _measure(clf: Estimator, method: str, samples: fitting.Subsample) -> Shares:
    if method == "purified":
        return fitting.purified_shares(term_scores(clf, samples.X), samples, _SEED)
    if method == "shapley":
        return fitting.shapley_shares(clf, samples, fitting.MOST_SAMPLES, _SEED)
    repeats = int(np.clip(fitting.MOST_SAMPLES // len(samples.y), 1, 10))
    effects = permutation_effects(clf, samples.X, samples.y, repeats, _SEED)
    return shares_by_class(effects, effects, samples.strata, clf.target_.outputs, samples.units, _SEED)


def _impurity_shares(clf: Estimator) -> Shares:
    decrease = clf.impurity_decrease() if isinstance(clf.model_, InCNN) else None
    if decrease is None:
        raise ValueError(
            'method="mdi" sums the impurity of trees by term, so it needs InCNNClassifier(head="forest"). '
            f"Received {describe(clf)}."
        )
    starts = np.cumsum([0, *clf.model_.design.widths[:-1]])
    return shares_of_trees(np.add.reduceat(decrease, starts, axis=1))


def _result(clf: Estimator, method: str, target: Any, shares: Shares) -> Importances:
    names = clf.variable_names_
    has_columns = isinstance(clf.model_, InCNN)
    # The variables come first, so the methods that score no pairs use the head of this list.
    terms = name_terms(clf.model_.terms if has_columns else column_terms(len(names), ()), names)
    if not shares.total:
        # Nothing sets one variable above another.
        even = (np.arange(len(shares.share)) < len(names)) / len(names)
        shares = Shares(even, np.zeros_like(even), np.ceil(even), shares.total)
    ranked = np.argsort(-shares.share, kind="stable")
    # They were tested on the network's own scores, which have a share for every term.
    supported = clf.explanations_.get("supported") if len(ranked) == len(terms) else None
    stands_in_for = np.zeros(0) if supported is None else clf.explanations_["stands_in_for"]
    return Importances(
        scores={terms[i]: float(shares.share[i]) for i in ranked},
        intervals={terms[i]: (float(shares.low[i]), float(shares.high[i])) for i in ranked},
        total=float(shares.total),
        method=method,
        model=describe(clf),
        target=target,
        variable_names=names,
        pairs=tuple(terms[len(names) :]) if has_columns else None,
        measure=clf.target_.measures[method],
        supported=None if supported is None else [terms[i] for i in ranked if supported[i]],
        alternatives=tuple(
            tuple(terms[i] for i in ranked if kept in (i, stands_in_for[i]))
            for kept in np.unique(stands_in_for[stands_in_for >= 0])
        ),
    )
