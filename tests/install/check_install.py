"""Install from a wheel and from git into new environments, and use them. See `make test-install`.

The dependencies that the wheel declares, and no others, are linked in from the environment that
runs this check. With PYAAI_DOWNLOAD=1, pip fetches them all, which takes minutes.
"""

import importlib.metadata
import os
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from pyaai.formats.ema import read_track

NOT_SOURCE = shutil.ignore_patterns(".*", "work", "build", "dist", "*.egg-info", "__pycache__")
GIT = ["git", "-c", "user.name=check", "-c", "user.email=check@example.org"]


@pytest.fixture(scope="module")
def source(root, tmp_path_factory, run_tool):
    """The working tree as a repository of its own, since pip installs only what is committed."""
    source = tmp_path_factory.mktemp("source") / "pyaai"
    shutil.copytree(root, source, symlinks=True, ignore=NOT_SOURCE)
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Check"]):
        run_tool(*GIT, *command, cwd=source)
    return source


@pytest.fixture(scope="module")
def wheel(source, run_tool):
    run_tool(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", source.parent, source)
    (wheel,) = source.parent.glob("pyaai-*.whl")
    return wheel


def collect_dependencies(distribution, extras=(), collected=None):
    collected = {} if collected is None else collected
    for requirement in map(Requirement, distribution.requires or ()):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in ["", *extras]):
            dependency = importlib.metadata.distribution(requirement.name)
            if dependency.name not in collected:
                collected[dependency.name] = dependency
                collect_dependencies(dependency, requirement.extras, collected)
    return collected.values()


def link_dependencies(wheel, prefix):
    (packages,) = prefix.glob("lib/python*/site-packages")
    declared = collect_dependencies(*importlib.metadata.distributions(path=[str(wheel)]))
    for name in {file.parts[0] for package in declared for file in package.files}:
        if name not in ("..", "__pycache__"):
            (packages / name).symlink_to(Path(sysconfig.get_path("purelib"), name))


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed_bin(request, source, wheel, tmp_path_factory, run_tool):
    """The bin/ directory of a new environment."""
    venv.create(prefix := tmp_path_factory.mktemp(request.param), symlinks=True)
    if not os.environ.get("PYAAI_DOWNLOAD"):
        link_dependencies(wheel, prefix)
    package = wheel if request.param == "wheel" else f"git+{source.as_uri()}"
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run_tool(*pip, "install", "--constraint", source / "constraints.txt", package, env=env)
    return prefix / "bin"


@pytest.fixture
def run_as_user(tmp_path, run_tool):
    """Run a command outside the checkout, with only the system's programs and `path` on PATH."""

    def run(*command, path=(), check=True):
        search_path = os.pathsep.join([*map(str, path), os.defpath])
        env = {"PATH": search_path, "HOME": str(tmp_path), "LC_ALL": "C"}
        env |= {name: os.environ[name] for name in ["PYAAI_CORES"] if name in os.environ}
        return run_tool(*command, cwd=tmp_path, env=env, check=check)

    return run


def test_every_tool_is_on_path_and_loads(installed_bin, root, run_as_user):
    tools = sorted(os.listdir(root / "bin"))
    for tool in tools:
        assert shutil.which(tool, path=installed_bin)
        assert (installed_bin / tool).read_text().startswith(f"#!{installed_bin}/python")
    load = "import runpy, sys, pyaai; [*map(runpy.run_path, sys.argv[1:])]; print(pyaai.__file__)"
    result = run_as_user(
        "python", "-c", load, *(installed_bin / tool for tool in tools), path=[installed_bin]
    )
    assert result.stdout.decode().startswith(str(installed_bin.parent))


def test_the_package_has_every_file(installed_bin, source):
    (package,) = installed_bin.parent.glob("lib/python*/site-packages/pyaai")
    for directory, _, names in os.walk(source / "pyaai", followlinks=True):
        for path in (Path(directory, name) for name in names):
            copy = package / path.relative_to(source / "pyaai")
            assert copy.read_bytes() == path.read_bytes()
            assert os.access(copy, os.X_OK) == os.access(path, os.X_OK)


def test_torch_is_not_installed(installed_bin):
    assert not list(installed_bin.parent.glob("lib/python*/site-packages/torch"))


@pytest.mark.parametrize("installed_bin", ["wheel"], indirect=True)
def test_a_streaming_model_inverts_without_torch(installed_bin, run_as_user, root, tmp_path):
    sizes = ["--speakers=1", "--train=1", "--dev=1", "--test=1"]
    run_as_user(installed_bin / "corpus-simulate", *sizes, "data")
    (speech,) = tmp_path.glob("data/test/wav/*.wav")
    model = root / "tests/reliability/stored/format-2/streaming.aai"
    run_as_user(installed_bin / "aai-invert", "--view", "--out-dir", "tracks", model, speech)
    track = read_track(tmp_path / "tracks" / f"{speech.stem}.csv")
    assert np.isfinite(track.values).all() and track.values[:, 0].std() > 0
    assert (tmp_path / "tracks" / f"{speech.stem}.html").exists()


def test_a_missing_extra_is_named_and_not_installed(installed_bin, run_as_user, tmp_path):
    run_as_user("recipe-copy", "noisy_aai", "lab", path=[installed_bin])
    result = run_as_user(tmp_path / "lab/egs/noisy_aai/run.sh", check=False)
    assert result.returncode == 1
    packages = result.stderr.partition(f"{installed_bin}/python3 -m pip install ")[2].split()
    assert {"pesq", "pystoi", "torch"} <= set(packages) and "transformers" not in packages


@pytest.mark.parametrize("installed_bin", ["wheel"], indirect=True)
def test_a_copied_hmm_recipe_runs_to_its_report_without_torch(installed_bin, run_as_user, tmp_path):
    """The environment is not activated, and the copy's path has a space."""
    run_as_user(installed_bin / "recipe-copy", "mandarin_ema", "my lab")
    recipe = tmp_path / "my lab/egs/mandarin_ema"
    run_as_user(recipe / "run.sh", "--systems", "hmm", "--sentences", 8, "--work", "work")
    assert "\nhmm\t" in (tmp_path / "work/results.tsv").read_text()
    assert "<audio" in (tmp_path / "work/report.html").read_text()
    assert not (tmp_path / "my lab/.venv").exists()

    sets = "work/data/train", "work/data/dev"
    result = run_as_user(installed_bin / "nnet-train", *sets, "dnn.aai", check=False)
    assert result.returncode == 1 and "pip install 'pyaai[train]'" in result.stderr
