import runpy
import sys
from pathlib import Path
from unittest import mock

import pytest


@pytest.fixture(scope="session")
def stored_models():
    """The directory of the tiny stored models in the newest format."""
    return max((Path(__file__).parent / "stored").iterdir())


@pytest.fixture(scope="session")
def call_tool(root):
    """Return a function that runs a tool in this process, where its errors are exceptions."""
    main_functions = {}

    def call(name, *args):
        if name not in main_functions:
            main_functions[name] = runpy.run_path(str(root / "bin" / name))["main"]
        with mock.patch.object(sys, "argv", [name, *map(str, args)]):
            main_functions[name]()

    return call
