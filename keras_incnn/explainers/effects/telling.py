"""An estimator's stored effects, in its user's words."""

from typing import Any

import numpy as np

from keras_incnn.data.windows import Legend
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.results.effects import Effects
from keras_incnn.results.effects_stored import StoredEffects
from keras_incnn.results.effects_words import Wording
from keras_incnn.results.importances import Importances


def stored_effects(estimator: Estimator) -> StoredEffects:
    """Without tables if the estimator was stored without effects."""
    stored = estimator.effects_ or {"tables": {}, "legend": {}}
    classes = getattr(estimator, "classes_", None)
    names, conditions = estimator.variable_names_, estimator.model_.conditions
    wording = Wording(
        names,
        estimator.input_shape_[0],
        None if classes is None else tuple(classes.tolist()),
        Legend(**stored["legend"]),
        tuple(name for position, name in enumerate(names) if conditions and position not in conditions),
        estimator.target_.limits,
    )
    return StoredEffects(stored["tables"], wording)


def tell_effects(estimator: Estimator, target: Any, importances: Importances) -> Effects:
    """The effects on `target`, in the order of `importances`."""
    if estimator.effects_ is None:
        raise ValueError("This model was stored without effects, by an earlier release. Fit it again.")
    stored, outputs = stored_effects(estimator), estimator.target_.outputs
    output = None if outputs > 2 else outputs - 1
    if target is not None:
        output = int(estimator.target_.output_index(target))
    effects = {
        term: stored.effect(term, int(np.argmax(stored.lifts(term))) if output is None else output)
        for term in importances.scores
        if term in stored
    }
    return Effects(effects, None if output is None else stored.wording.target(output), importances.model)
