"""The package's shape, as docs/development.md draws it."""

import ast
from pathlib import Path

import pytest

import crowdbp

ROOT = Path(crowdbp.__file__).parent
# Each imports only from those after it.
LAYERS = [
    "__main__", "cli", "api", "result", "cluster", "report", "outputs", "theory", "analysis",
    "models", "engine", "io", "options", "data", "runtime", "errors",
]  # fmt: skip
MODULES = sorted(path for path in ROOT.rglob("*.py") if path != ROOT / "__init__.py")


def layer_of(path):
    return path.relative_to(ROOT).parts[0].removesuffix(".py")


def imported(path):
    """Every module that the file names, also inside functions and for types alone."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_module_is_in_a_layer_and_few_are_loose():
    assert {layer_of(path) for path in MODULES} == set(LAYERS)
    assert len(list(ROOT.glob("*.py"))) <= 6


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    allowed = {*LAYERS[LAYERS.index(layer) :], "__version__"}
    upward = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in MODULES
        if layer_of(path) == layer
        for name in imported(path)
        if name.startswith("crowdbp.") and name.split(".")[1] not in allowed
    ]
    assert not upward


def test_only_the_cluster_imports_dask():
    dask = ("dask", "distributed")
    users = {layer_of(p) for p in MODULES for name in imported(p) if name.startswith(dask)}
    assert users == {"cluster"}
