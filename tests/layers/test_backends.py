import ast
from pathlib import Path

import pytest

import keras_incnn

PACKAGE = Path(keras_incnn.__file__).parent
BACKENDS = ("tensorflow", "jax", "torch", "keras.src", "keras.backend")
MODULES = [f"layers/{path.name}" for path in PACKAGE.glob("layers/*.py")]


def names_used(module):
    """The dotted names that `module` imports or spells out."""
    for node in ast.walk(ast.parse((PACKAGE / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)


def reaches_a_backend(module):
    return [name for name in names_used(module) if name.startswith(BACKENDS) or name.endswith(".numpy")]


@pytest.mark.parametrize("module", sorted(MODULES))
def test_layers_use_keras_ops_alone(module):
    assert reaches_a_backend(module) == []


def test_the_check_sees_tensorflow_where_it_is():
    assert len(MODULES) > 5
    assert "tensorflow" in reaches_a_backend("training/steps.py")
