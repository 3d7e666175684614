"""The commands through which the scripts in utils/ call this package.

Usage: python3 -m pyaai.workflow SCRIPT_NAME COMMAND [ARGUMENT...]

This interface is internal. Recipes use the functions that docs/recipes.md describes.
"""

import argparse
import os
import sys
from pathlib import Path

from pyaai.cli.tool import run_main
from pyaai.utils.hashing import compute_digest
from pyaai.workflow import inputs
from pyaai.workflow.lock import acquire_lock
from pyaai.workflow.stages import Workflow
from pyaai.workflow.state import RunOptions
from pyaai.workflow.systems import SystemGraph, matches_any, parse_declarations


def choose_systems(args: argparse.Namespace) -> None:
    """Print the named systems with their dependencies, and on a second line their extras."""
    graph = SystemGraph(parse_declarations(args.system))
    chosen = graph.resolve_dependencies(args.name or graph.dependencies)
    extras = parse_declarations(args.extra)
    print(*chosen)
    print(*(extra for extra, patterns in extras.items() if matches_any(chosen, patterns)))


def check_overrides(args: argparse.Namespace) -> None:
    """Refuse files in --overrides that the recipe would not read."""
    stems = parse_declarations(args.system + args.config)
    names = [stem + inputs.CONFIG_SUFFIX for stem in stems]
    inputs.check_overrides(args.path, list(map(Path, args.config_dir)), names)


def start_run(args: argparse.Namespace) -> None:
    """Compare the run's inputs with those that the work directory was made from."""
    workflow = Workflow(args.path)
    values: dict[str, list[str]] = {"the recipe": [args.recipe]}
    for variable, _, value in (text.partition("=") for text in args.setting):
        values.setdefault(inputs.format_option(variable), []).append(value)
    paths = {
        name: [Path(word) for word in words if os.path.isabs(word) and os.path.exists(word)]
        for name, words in values.items()
    }

    scripts = list(map(Path, args.script))
    digests = {
        inputs.CODE_INPUT: inputs.compute_recipe_code_digest(scripts, workflow.state.code_cache),
        # Script files hold absolute paths.
        "the work directory's path": str(args.path),
        **inputs.compute_config_digests(list(map(Path, args.config_dir))),
    }
    for variable, _, value in (text.partition("=") for text in args.option):
        digests[inputs.format_option(variable)] = compute_digest([value])
    declarations = map(parse_declarations, (args.system, args.config, args.system_option))
    workflow.start_run(
        RunOptions(args.output, args.stage, [str(p) for group in paths.values() for p in group]),
        inputs.RunInputs(digests, inputs.find_consumers(*declarations)),
        {name: " ".join(words) or "(none)" for name, words in values.items()},
        {name: inputs.compute_path_digest(group) for name, group in paths.items()},
    )
    workflow.save()


def begin_stage(args: argparse.Namespace) -> None:
    """Print `run` and the systems to build, or nothing if the stage is to be skipped."""
    workflow = Workflow(args.path)
    graph = SystemGraph(parse_declarations(args.system))
    systems = workflow.begin_stage(args.stage, args.title, args.variant, args.name or [""], graph)
    if systems:
        workflow.save()
        print("run", *systems)


def update_workflow(args: argparse.Namespace) -> None:
    """Call the `Workflow` method that has the command's name."""
    workflow = Workflow(args.path)
    getattr(workflow, args.command.replace("-", "_"))()
    workflow.save()


def lock_file(args: argparse.Namespace) -> None:
    """Lock the file that the calling script has open as descriptor 9."""
    acquire_lock(args.path, 9, args.owner, args.message)


def print_missing_packages(args: argparse.Namespace) -> None:
    """Print the dependencies that this Python lacks."""
    # importlib.metadata is slow to import, and no other command needs it.
    from pyaai.workflow.requirements import list_missing_packages

    print(*list_missing_packages(args.extra, args.path))


COMMANDS = {
    "choose-systems": choose_systems,
    "check-overrides": check_overrides,
    "start-run": start_run,
    "begin-stage": begin_stage,
    "finish-stage": update_workflow,
    "interrupt-stage": update_workflow,
    "finish-run": update_workflow,
    "lock": lock_file,
    "list-missing-packages": print_missing_packages,
}
REPEATED_OPTIONS = {
    "--system": "NAME DEPENDENCY...: a declared system",
    "--name": "a system to choose, or to build in this stage",
    "--extra": "NAME PATTERN...: an extra, and the systems that need it",
    "--config": "STEM PATTERN...: a declared configuration file, and the systems that read it",
    "--system-option": "VARIABLE PATTERN...: an option, and the systems that it affects",
    "--config-dir": "a directory of configuration files",
    "--setting": "VARIABLE=VALUE: an option whose change sets all outputs aside",
    "--option": "VARIABLE=VALUE: an option whose change makes stages stale",
    "--script": "a script or a directory of scripts that the stages run",
    "--output": "a name that the stages write in the work directory",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("path", type=Path, nargs="?", help="the directory or file to act on")
    parser.add_argument("--stage", type=int, help="the value of --stage, or the stage to begin")
    for name in ("--recipe", "--title", "--variant", "--owner", "--message"):
        parser.add_argument(name, default="")
    for name, help_text in REPEATED_OPTIONS.items():
        parser.add_argument(name, action="append", default=[], help=help_text)
    args = parser.parse_args()
    COMMANDS[args.command](args)


if __name__ == "__main__":
    # Messages then start with the name of the calling script.
    del sys.argv[0]
    run_main(main)
