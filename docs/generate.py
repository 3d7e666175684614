"""Write the generated files: docs/tools.md, docs/api.md and the list of scripts in setup.cfg.

Run it with `make docs`. A test fails while one of them is out of date.
"""

import ast
import inspect
import io
import os
import pkgutil
import re
import runpy
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pyaai

ROOT = Path(__file__).resolve().parent.parent
TOOLS = sorted(ROOT.glob("bin/[a-z]*"))
SCRIPTS = [
    path
    for directory in ("egs/*", "steps", "local", "utils")
    for path in sorted(ROOT.glob(f"{directory}/*.sh"))
    if os.access(path, os.X_OK)
]
TOOLS_INTRODUCTION = """# Tools

`make docs` generates this page from each program's `--help`.

An option is given as `--name value` or `--name=value`. A `BOOL` is `true` or `false`, and the
option alone means `true`. Every tool also takes `--config FILE`, a file with one `--name=value` per
line, which the command line overrides. An rspecifier or a wspecifier names a [table](tables.md) to
read or to write.
"""
# The introduction explains these options once.
COMMON_OPTIONS = re.compile(r"^  (-h, --help|--config FILE) .*\n(?: {4,}.*\n)*", re.MULTILINE)

API_INTRODUCTION = """# Python API

`make docs` generates this page from the docstrings. It lists the public interface; other modules
may change between releases. [Inversion](inversion.md), [Tables](tables.md) and
[Scoring](scoring.md) have examples.

Positions are in millimetres and times in seconds. `Matrix` and `Vector` are numpy arrays with two
dimensions and one. Invalid input raises `pyaai.InputError`.
"""
# The names to document in each module. An empty text means all that the module defines publicly.
PUBLIC_API = {
    "pyaai": " ".join(pyaai.__all__),
    "pyaai.inference.streaming": "InversionStream",
    "pyaai.formats.audio": "Audio read_audio",
    "pyaai.signal.mlpg": "generate_track",
    "pyaai.tables.reader": "",
    "pyaai.tables.writer": "",
    "pyaai.tables.kinds": "",
    "pyaai.evaluation.scores": "",
    "pyaai.evaluation.pooling": "",
}
DOCUMENTED_METHODS = re.compile(r"[a-z]\w*|__(init|call|getitem)__")


def capture_tool_help(tool: Path) -> str:
    """Return the --help of `tool`, run in this process because a process each takes a minute."""
    with (
        patch("sys.argv", [tool.name, "--help"]),
        patch.dict(os.environ, COLUMNS="100"),
        redirect_stdout(io.StringIO()) as output,
        suppress(SystemExit),
    ):
        runpy.run_path(str(tool))["main"]()
    return output.getvalue()


def collect_help_texts() -> dict[str, str]:
    """Return the help of each tool by its name, and of each script by its path."""
    return {tool.name: capture_tool_help(tool) for tool in TOOLS} | {
        str(script.relative_to(ROOT)): subprocess.check_output([script, "--help"], text=True)
        for script in SCRIPTS
    }


def build_tools_page(help_texts: dict[str, str]) -> str:
    """Return docs/tools.md, given the result of `collect_help_texts`."""
    index, sections = [], []
    for name, text in help_texts.items():
        description = text
        if "/" not in name:
            description = text.partition("\n\n")[2]
            text = COMMON_OPTIONS.sub("", text).removesuffix("\noptions:\n")
        summary = re.split(r"(?<=[^ .]{2}\.)\s|\n\n", description)[0].replace("\n", " ")
        summary = re.sub(r"([|<*])", r"\\\1", summary)
        index.append(f"| [`{name}`](#{re.sub(r'[./]', '', name)}) | {summary} |\n")
        sections.append(f"\n## {name}\n\n```text\n{text.rstrip()}\n```\n")
    return "".join([TOOLS_INTRODUCTION, "\n| Program | Purpose |\n|---|---|\n", *index, *sections])


def build_api_page() -> str:
    """Return docs/api.md."""
    index, sections = [], []
    for module, names in PUBLIC_API.items():
        definitions = list(iter_definitions(module, names.split()))
        listed_names = ", ".join(f"`{definition.name}`" for definition in definitions)
        index.append(f"| [`{module}`](#{module.replace('.', '')}) | {listed_names} |\n")
        summary = (inspect.getdoc(import_module(module)) or "").partition("\n\n")[0]
        sections.append(f"\n## {module}\n\n{summary}\n")
        for definition in definitions:
            stub = wrap_lines(format_stub(definition))
            sections.append(f"\n### {definition.name}\n\n```python\n{stub}```\n")
    return "".join([API_INTRODUCTION, "\n| Module | Names |\n|---|---|\n", *index, *sections])


def iter_definitions(module: str, names: list[str]) -> Iterator[ast.FunctionDef | ast.ClassDef]:
    """Yield the syntax trees of `names` in `module`, or of all its public definitions."""
    targets = [f"{module}:{name}" for name in names] or [module]
    for target in targets:
        for node in ast.parse(inspect.getsource(pkgutil.resolve_name(target))).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
                yield node


def format_stub(node: ast.FunctionDef | ast.ClassDef) -> str:
    """Return the signature and docstring of `node` and, for a class, of its public members."""
    lines = [f"@{ast.unparse(decorator)}" for decorator in node.decorator_list]
    body = []
    if docstring := ast.get_docstring(node):
        body.append(f'"""{docstring}\n"""' if "\n" in docstring else f'"""{docstring}"""')
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, node.bases))
        lines.append(f"class {node.name}({bases}):" if bases else f"class {node.name}:")
        for member in node.body:
            if isinstance(member, ast.AnnAssign) and not ast.unparse(member).startswith("_"):
                body.append(ast.unparse(member))
            elif isinstance(member, ast.FunctionDef) and DOCUMENTED_METHODS.fullmatch(member.name):
                body.append("\n" + format_stub(member))
    else:
        result_type = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        lines.append(f"def {node.name}({ast.unparse(node.args)}){result_type}:")
    return "\n".join([*lines, textwrap.indent("\n".join(body) or "...", "    ")])


def wrap_lines(code: str) -> str:
    """Format the Python `code` with ruff, which wraps long signatures."""
    command = [sys.executable, "-m", "ruff", "format", "-"]
    return subprocess.check_output(command, input=code, text=True, cwd=ROOT)


def build_generated_files(help_texts: dict[str, str]) -> dict[Path, str]:
    """Return the content of each generated file, given the result of `collect_help_texts`."""
    script_lines = "".join(f"    bin/{tool.name}\n" for tool in TOOLS)
    setup = re.sub(
        r"(?m)^(scripts =\n)(    .*\n)*", rf"\1{script_lines}", (ROOT / "setup.cfg").read_text()
    )
    return {
        ROOT / "docs/tools.md": build_tools_page(help_texts),
        ROOT / "docs/api.md": build_api_page(),
        ROOT / "setup.cfg": setup,
    }


if __name__ == "__main__":
    for path, content in build_generated_files(collect_help_texts()).items():
        path.write_text(content)
