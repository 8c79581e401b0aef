"""Imports point one way: api, flows, tasks, storage."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FORBIDDEN = {
    "storage": {"tasks", "flows", "api", "dask", "distributed"},
    "tasks": {"flows", "api", "dask", "distributed"},
    "flows": {"api"},
    "api": set(),
}


def imported(path):
    """The layer or the outside package of each import in a file."""
    package = ["halocut", *(name for name in path.relative_to(ROOT).parts[:-1] if name != "api")]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] + (node.module.split(".") if node.module else [])
            for alias in node.names:
                layer = [*base, alias.name][1]
                yield layer if layer in FORBIDDEN else "api"


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_a_layer_imports_nothing_above_it(layer):
    found = {path: set(imported(path)) for path in (ROOT / layer).rglob("*.py")}
    assert any("storage" in names for names in found.values())
    wrong = {str(path): bad for path, names in found.items() if (bad := names & (FORBIDDEN[layer] | {"halocut"}))}
    assert not wrong
