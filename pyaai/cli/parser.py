"""Command lines: `--name=value`, `--name value` and `--config FILE`, the same in every tool."""

import argparse
import dataclasses
import inspect
import re
import sys
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pyaai.cli.config import read_config
from pyaai.errors import InputError, error_context

Options = TypeVar("Options")

BOOLEAN_VALUES = {"true": True, "false": False}


def parse_boolean(text: str) -> bool:
    """Convert `text`, which is `true` or `false` in any letter case."""
    if text.lower() not in BOOLEAN_VALUES:
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return BOOLEAN_VALUES[text.lower()]


class ToolParser(argparse.ArgumentParser):
    """An argument parser with table specifiers, option dataclasses and configuration files."""

    def __init__(self, description: str | None) -> None:
        super().__init__(
            description=inspect.cleandoc(description or ""),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self.flags: set[str] = set()
        self.add_argument(
            "--config",
            metavar="FILE",
            action="append",
            help="read options from FILE, one --name=value per line; the command line overrides",
        )

    def add_table_input(self, name: str, help: str = "") -> None:
        """Add the positional argument `name`, an rspecifier of a table to read."""
        self.add_argument(name, help=f"rspecifier{help and ': '}{help}")

    def add_table_output(self, name: str, help: str = "") -> None:
        """Add the positional argument `name`, a wspecifier of a table to write."""
        self.add_argument(name, help=f"wspecifier{help and ': '}{help}")

    def add_flag(self, name: str, help: str, default: bool = False) -> None:
        """Add the option `name`, which takes true or false, and means true without a value."""
        self.flags.add(name)
        help = f"{help} (default: {str(default).lower()})"
        self.add_argument(name, type=parse_boolean, default=default, metavar="BOOL", help=help)

    def add_options(self, cls: type[Any]) -> None:
        """Add one option for each `option` field of the dataclass `cls` and of nested ones."""
        hints = typing.get_type_hints(cls)
        for field in dataclasses.fields(cls):
            name, hint = "--" + field.name.replace("_", "-"), hints[field.name]
            help = field.metadata.get("help", "").replace("%", "%%")
            if isinstance(hint, type) and dataclasses.is_dataclass(hint):
                self.add_options(hint)
            elif hint is bool:
                self.add_flag(name, help, bool(field.default))
            else:
                choices = field.metadata["choices"]
                self.add_argument(
                    name,
                    type=_get_converter(hint),
                    default=field.default,
                    choices=choices,
                    metavar=None if choices else _get_converter(hint).__name__.upper(),
                    help=f"{help} (default: {_format_default(field.default) or 'none'})",
                )

    def parse_args(self, args: Sequence[str] | None = None) -> argparse.Namespace:  # type: ignore[override]
        """Parse the configuration files that `args` (default: sys.argv) names, then `args`."""
        words = self._attach_values(sys.argv[1:] if args is None else args)
        config_words = []
        for path in (word.partition("=")[2] for word in words if word.startswith("--config=")):
            for line_number, setting in read_config(path):
                with error_context(f"{path}:{line_number}"):
                    config_words.append(self._validate_setting(setting))
        if "--" in words:
            return super().parse_args(config_words + words)
        return self.parse_intermixed_args(config_words + words)

    def error(self, message: str) -> NoReturn:
        """Raise `message` as an InputError, where argparse would print the usage and exit."""
        raise InputError(f"{message}; see --help")

    def _validate_setting(self, setting: str) -> str:
        """Validate one line of a configuration file, so that an error can name the line."""
        (setting,) = self._attach_values([setting])
        name, equals, value = setting.partition("=")
        if name in ("--config", "--help"):
            self.error(f"{name} is valid only on the command line")
        if not (action := self._option_string_actions.get(name)):
            self.error(f"unknown option {setting}")
        try:
            if action.nargs is None and not equals:
                self.error(f"{name} needs a value")
            elif action.nargs is None:
                self._get_values(action, [value])
        except argparse.ArgumentError as error:
            self.error(str(error))
        return setting

    def _attach_values(self, words: Sequence[str]) -> list[str]:
        """Join options to their values, so that `--axes -y,x,z` and a bare flag both parse."""
        joined = []
        remaining = list(reversed(words))
        while remaining:
            word = remaining.pop()
            action = self._option_string_actions.get(word)
            if word in self.flags and not (remaining and remaining[-1].lower() in BOOLEAN_VALUES):
                word += "=true"
            elif action and action.nargs is None and remaining:
                word += "=" + remaining.pop()
            joined.append(word)
        return joined


def create_tool_parser(docstring: str | None) -> ToolParser:
    """Create a tool's parser, whose help starts with the tool's `docstring`."""
    return ToolParser(docstring)


def build_options(args: argparse.Namespace, cls: type[Options]) -> Options:
    """Build the dataclass `cls` from the values that `add_options(cls)` put in `args`."""
    hints = typing.get_type_hints(cls)
    values = {}
    for field in dataclasses.fields(cls):  # type: ignore[arg-type]
        hint = hints[field.name]
        is_nested = isinstance(hint, type) and dataclasses.is_dataclass(hint)
        values[field.name] = build_options(args, hint) if is_nested else getattr(args, field.name)
    return cls(**values)


def read_options(path: str | Path, cls: type[Options]) -> Options:
    """Build the option dataclass `cls` from the configuration file `path`."""
    parser = ToolParser(None)
    parser.add_options(cls)
    args = parser.parse_args([f"--config={path}"])
    with error_context(path):
        return build_options(args, cls)


def _get_converter(hint: Any) -> Callable[[str], Any]:
    if typing.get_origin(hint) is not tuple:
        return typing.cast(Callable[[str], Any], hint)

    def parse_values(text: str) -> tuple[Any, ...]:
        return tuple(map(typing.get_args(hint)[0], re.findall(r"[^\s,]+", text)))

    # argparse shows this name in its errors, and the help shows it as the metavar.
    parse_values.__name__ = f"{typing.get_args(hint)[0].__name__},..."
    return parse_values


def _format_default(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
