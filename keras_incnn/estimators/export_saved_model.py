"""Writing an estimator as a SavedModel that needs TensorFlow alone."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import keras
import tensorflow as tf

from keras_incnn.data.terms import name_terms, term_label
from keras_incnn.estimators.export import Outputs, Serving, metadata, screened, traced, with_constant_weights
from keras_incnn.explainers.cam import LayerCAM, whose_maps
from keras_incnn.explainers.contributions import is_additive, reading_of
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.training.inference import batch_size_of


def write_saved_model(path: Path, estimator: Estimator, model: keras.Model, answers: Serving) -> None:
    """Write the signatures `serving_default`, `explain` and `metadata`. `model` gives the outputs."""
    target = _check_target(path)
    explain, names = _explanation(estimator, answers.score)
    facts = names | metadata(estimator, answers)
    names |= answers.names | {"variable_names": estimator.variable_names_}
    spec = tf.TensorSpec((None, *estimator.input_shape_), tf.float32, "series")

    def answer(series: tf.Tensor, explained: bool) -> Outputs:
        outputs = model(series) if explained else with_constant_weights(model, series)
        served = answers.of(series, outputs)
        if explained:
            served |= explain(series, tf.argmax(outputs, axis=1, output_type=tf.int32))
        served = answers.worded(screened(estimator, series, outputs, served))
        if "unfamiliar" in served:
            served["unfamiliar_names"] = _listed(served["unfamiliar"], estimator.variable_names_)
        return served

    def explained(series: tf.Tensor) -> Outputs:
        # TensorFlow Serving's row format wants a batch axis on every output, so the names get one.
        rows = {k: tf.repeat([tf.constant(v)], tf.shape(series)[0], axis=0) for k, v in names.items()}
        return _in_chunks(lambda x: answer(x, True), spec, series) | rows

    signatures = {
        "serving_default": traced(lambda series: _in_chunks(lambda x: answer(x, False), spec, series), spec),
        "explain": traced(explained, spec),
        "metadata": traced(lambda: {key: tf.constant(value) for key, value in facts.items()}),
    }
    module = tf.Module()
    module.weights = list({v.ref(): v for f in signatures.values() for v in f.variables}.values())
    with TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
        tf.saved_model.save(module, str(draft := Path(folder, "new")), signatures)
        _replace_folder(target, draft, Path(folder, "old"))


def _listed(marks: tf.Tensor, names: tuple[str, ...]) -> tf.Tensor:
    """The names of each sample's marked variables, as one text."""
    joined = tf.strings.reduce_join(tf.where(marks, [f", {name}" for name in names], ""), 1)
    return tf.strings.regex_replace(joined, "^, ", "")


def _explanation(
    estimator: Estimator, score: str
) -> tuple[Callable[[tf.Tensor, tf.Tensor], Outputs], dict[str, Any]]:
    """A graph from samples and output positions to their explanation, and the text that goes with it."""
    if not is_additive(estimator):
        return LayerCAM(estimator).in_graph, {"note": whose_maps(estimator)}
    graph = estimator.model_.reading_once(reading_of(estimator, in_graph=True).contributions)

    def contributions(series: tf.Tensor, codes: tf.Tensor) -> Outputs:
        parts = graph(series, codes)
        kept = {"term_map": parts["term_map"], "baseline": parts["baseline"], score: parts["logit"]}
        return kept | {"contributions": tf.reduce_sum(parts["term_map"], axis=1)}

    terms = name_terms(estimator.model_.terms, estimator.variable_names_)
    return contributions, {"terms": [term_label(term) for term in terms]}


def _check_target(path: Path) -> Path:
    """`path`, once it is certain that writing there destroys nothing but an earlier export."""
    path = path.resolve()
    if path == Path.cwd():
        raise ValueError("An export replaces its folder, so it cannot be the current one. Name a new folder.")
    own = {"saved_model.pb", "fingerprint.pb", "variables", "assets"}
    if path.exists():
        found = {entry.name for entry in path.iterdir()} if path.is_dir() else {path.name}
        if found and not ("saved_model.pb" in found and found <= own and path.is_dir()):
            raise FileExistsError(f"{str(path)!r} exists and holds more than an export. Choose a new folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _replace_folder(target: Path, draft: Path, old: Path) -> None:
    try:
        if target.exists():
            target.rename(old)
        draft.rename(target)
    except BaseException:
        if old.exists() and not target.exists():
            old.rename(target)
        raise


def _in_chunks(function: Callable[[tf.Tensor], Outputs], spec: tf.TensorSpec, series: tf.Tensor) -> Outputs:
    """`function(series)`, a part at a time, so that a large request does not exhaust the server."""
    step = traced(function, spec)
    size, count = batch_size_of(step.graph), tf.shape(series)[0]

    def body(i: tf.Tensor, parts: dict[str, tf.TensorArray]) -> tuple[Any, ...]:
        outputs = step(series[i * size : (i + 1) * size])
        return i + 1, {name: parts[name].write(i, outputs[name]) for name in parts}

    chunks = (count + size - 1) // size
    empty = {
        name: tf.TensorArray(t.dtype, chunks, element_shape=(None, *t.shape[1:]), infer_shape=False)
        for name, t in step.structured_outputs.items()
    }
    _, parts = tf.while_loop(lambda i, _: i < chunks, body, (0, empty), parallel_iterations=1)
    return {name: part.concat() for name, part in parts.items()}
