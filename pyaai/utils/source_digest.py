"""Digests of source code that do not change with comments, docstrings or formatting."""

import ast
from pathlib import Path

from pyaai.utils.hashing import compute_digest

PACKAGE_DIRECTORY = Path(__file__).parents[1]
DOCUMENTED_NODES = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def list_package_sources() -> list[Path]:
    """List the Python files of this package, in a fixed order."""
    return sorted(PACKAGE_DIRECTORY.rglob("*.py"))


def compute_code_digest() -> str:
    """Return a digest of this package's code, which defines every default."""
    return compute_digest(map(compute_source_digest, list_package_sources()))


def compute_source_digest(path: Path) -> str:
    """Return a digest of the code in the file `path`.

    Python is identified by its syntax tree without docstrings, a shell script by its lines
    without blank lines and whole-line comments, and any other file by its bytes.
    """
    source = path.read_bytes()
    if path.suffix == ".sh":
        lines = (line.strip() for line in source.splitlines())
        return compute_digest([[line for line in lines if line and not line.startswith(b"#")]])
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return compute_digest([source])
    for node in ast.walk(tree):
        if isinstance(node, DOCUMENTED_NODES) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
    return compute_digest([ast.dump(tree)])
