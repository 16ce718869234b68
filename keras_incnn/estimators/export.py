"""Writing an estimator as a SavedModel that needs TensorFlow alone."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_incnn.data.terms import name_terms, term_label
from keras_incnn.explainers.cam import LayerCAM, whose_maps
from keras_incnn.explainers.contributions import is_additive, reading_of
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.storage import FilePath
from keras_incnn.training.inference import batch_size_of

Outputs = dict[str, tf.Tensor]

# A graph holds 2 GB at most, so the tables of a very large forest stay variables.
_LARGEST_CONSTANT = 1 << 22


class Answers(NamedTuple):
    """How a kind of target is served."""

    of: Callable[[tf.Tensor, tf.Tensor], Outputs]
    """From the samples and the model's outputs to what is served."""

    score: str
    """The name of what the contributions sum to."""

    names: dict[str, Any]
    blanks: dict[str, Any]
    """What a sample without an answer gets, where that is not NaN."""


def class_answers(classes: np.ndarray) -> Answers:
    """`probabilities` and `label`."""
    labels, no_label = _labels(classes)

    def of(series: tf.Tensor, outputs: tf.Tensor) -> Outputs:
        return {"probabilities": outputs, "label": tf.gather(labels, tf.argmax(outputs, axis=1))}

    return Answers(of, "logit", {"classes": labels}, {"label": no_label})


def export(path: FilePath, estimator: Estimator, model: keras.Model, answers: Answers) -> None:
    """Write the signatures `serving_default`, `explain` and `metadata`. `model` gives the outputs."""
    target = _check_target(Path(path))
    explain, names = _explanation(estimator, answers.score)
    names |= answers.names | {"variable_names": estimator.variable_names_}
    windowing = {"window": estimator.input_shape_[0], "step": estimator.step_ or 0}
    spec = tf.TensorSpec((None, *estimator.input_shape_), tf.float32, "series")

    def answer(series: tf.Tensor, explained: bool) -> Outputs:
        outputs = model(series) if explained else _with_constant_weights(model, series)
        served = answers.of(series, outputs)
        if explained:
            served |= explain(series, tf.argmax(outputs, axis=1, output_type=tf.int32))
        # Comparisons and pooling can swallow a NaN, so the input is checked as well as the output.
        valid = _answerable(series, estimator.model_.takes_gaps) & tf.reduce_all(
            tf.math.is_finite(outputs), 1
        )
        served = {
            name: _where(valid, part, answers.blanks.get(name, np.nan)) for name, part in served.items()
        }
        return served | _unfamiliar(estimator, series)

    def explained(series: tf.Tensor) -> Outputs:
        # TensorFlow Serving's row format wants a batch axis on every output, so the names get one.
        rows = {k: tf.repeat([tf.constant(v)], tf.shape(series)[0], axis=0) for k, v in names.items()}
        return _in_chunks(lambda x: answer(x, True), spec, series) | rows

    signatures = {
        "serving_default": _traced(lambda series: _in_chunks(lambda x: answer(x, False), spec, series), spec),
        "explain": _traced(explained, spec),
        "metadata": _traced(lambda: {key: tf.constant(value) for key, value in (names | windowing).items()}),
    }
    module = tf.Module()
    module.weights = list({v.ref(): v for f in signatures.values() for v in f.variables}.values())
    with TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
        tf.saved_model.save(module, str(draft := Path(folder, "new")), signatures)
        _replace_folder(target, draft, Path(folder, "old"))


def _unfamiliar(estimator: Estimator, series: tf.Tensor) -> Outputs:
    """The marks of each sample, and the names of the marked variables as one text."""
    if (doubt := estimator.model_.doubt()) is None:
        return {}
    marks = doubt.marks(series)
    names = tf.strings.reduce_join(
        tf.where(marks, [f", {name}" for name in estimator.variable_names_], ""), 1
    )
    return {"unfamiliar": marks, "unfamiliar_names": tf.strings.regex_replace(names, "^, ", "")}


def _with_constant_weights(model: keras.Model, series: tf.Tensor) -> tf.Tensor:
    """`model(series)` in a form whose work on the weights alone is done once, when a server loads it."""
    small = [weight for weight in model.weights if np.prod(weight.shape) <= _LARGEST_CONSTANT]
    with tf.init_scope():
        values = [weight.numpy() for weight in small]
    with keras.StatelessScope(list(zip(small, map(tf.constant, values), strict=True))):
        return model(series)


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


def _labels(classes: np.ndarray) -> tuple[np.ndarray, Any]:
    """The classes in a type that TensorFlow serves, and a value of that type that is none of them."""
    if classes.dtype.kind == "f":
        return classes.astype(np.float64), np.nan
    if classes.dtype.kind in "biu" and classes.max() <= np.iinfo(np.int64).max:
        return classes.astype(np.int64), min(int(classes.min()), 0) - 1
    text = classes.astype(str).astype(object)
    return text, next(blank for count in range(len(text) + 1) if (blank := "?" * count) not in text)


def _in_chunks(function: Callable[[tf.Tensor], Outputs], spec: tf.TensorSpec, series: tf.Tensor) -> Outputs:
    """`function(series)`, a part at a time, so that a large request does not exhaust the server."""
    step = _traced(function, spec)
    size, count = batch_size_of(step.graph), tf.shape(series)[0]

    def looped() -> Outputs:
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

    return tf.cond((count > 0) & (count <= size), lambda: step(series), looped)


def _traced(function: Callable[..., Outputs], *specs: tf.TensorSpec) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def _answerable(series: tf.Tensor, gaps: bool) -> tf.Tensor:
    """Whether each sample has all its values or, with `gaps`, any. An infinity is no gap."""
    enough = (tf.reduce_any if gaps else tf.reduce_all)(tf.math.is_finite(series), (1, 2))
    return enough & ~tf.reduce_any(tf.math.is_inf(series), (1, 2))


def _where(valid: tf.Tensor, tensor: tf.Tensor, otherwise: Any) -> tf.Tensor:
    rows = tf.reshape(valid, (-1, *[1] * (tensor.shape.rank - 1)))
    return tf.where(rows, tensor, tf.constant(otherwise, tensor.dtype))
