import configparser
import sys

import pytest

from pyaai.cli.tool import EXTRA_BY_MODULE

# The first argument is a module to hide, and the rest are a tool's command line.
PROGRAM = """
import runpy, sys
sys.modules[sys.argv[1]] = None
del sys.argv[:2]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_training_without_torch_names_the_extra(root, run_tool, small_corpus, tmp_path):
    command = root / "bin/nnet-train", small_corpus / "train", small_corpus / "dev", tmp_path / "m"
    result = run_tool(sys.executable, "-c", PROGRAM, "torch", *command, check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and line.startswith("nnet-train: error: the module torch")
    assert line.endswith("-m pip install 'pyaai[train]'")


@pytest.mark.parametrize("extra", ["train", "encoder", "quality"])
def test_every_optional_package_maps_to_an_extra_that_installs_it(root, extra):
    setup = configparser.ConfigParser()
    setup.read(root / "setup.cfg")
    extras = setup["options.extras_require"]
    for requirement in extras[extra].split():
        name = requirement.partition(">")[0]
        assert name in extras[EXTRA_BY_MODULE[name]]
