"""When XLA is worth its time, and how models of one design share what it compiled."""

import copy
import hashlib
from typing import Any

import tensorflow as tf

# XLA takes about a second to compile, and on a CPU wins only the cost of starting each operation.
_FEWEST_STEPS = 1000
_LARGEST_TENSOR = 1 << 17

_loops: dict[bytes, Any] = {}


def pays(step: tf.Graph, planned: int) -> bool:
    """Whether `planned` runs of `step` end sooner under XLA."""
    operations = step.get_operations()
    sizes = (output.shape.num_elements() or 0 for op in operations for output in op.outputs)
    return (
        planned >= _FEWEST_STEPS
        # XLA's convolutions are several times slower on a CPU than TensorFlow's own.
        and not any("Conv2D" in op.type or "PyFunc" in op.type for op in operations)
        and max(sizes) <= _LARGEST_TENSOR
    )


def shared(loop: Any, step: tf.Graph) -> Any:
    """The first concrete function that looped over a graph equal to `step`, bound to the variables of `loop`.

    XLA never frees a compiled function, which takes about 8 MB, and knows one only by its name.
    """
    bound = copy.copy(_loops.setdefault(_fingerprint(step), loop))
    bound.set_external_captures(loop.captured_inputs)
    return bound


def _fingerprint(graph: tf.Graph) -> bytes:
    """A digest of all that `graph` computes, constants included, without the names of its operations."""
    numbers = {op.name: number for number, op in enumerate(graph.get_operations())}

    def places(tensors: Any) -> list[tuple[int, int]]:
        return [(numbers[tensor.op.name], tensor.value_index) for tensor in tensors]

    parts: list[Any] = [places(graph.inputs), places(graph.outputs)]
    for op in graph.get_operations():
        attributes = {name: value for name, value in op.node_def.attr.items() if not name.startswith("_")}
        parts += [
            op.type,
            places(op.inputs),
            sorted(numbers[other.name] for other in op.control_inputs),
            [output.shape for output in op.outputs],
            [(name, attributes[name].SerializeToString(deterministic=True)) for name in sorted(attributes)],
        ]
    return hashlib.sha256(repr(parts).encode()).digest()
