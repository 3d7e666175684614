"""Dataclass fields with help texts, from which command-line options are generated."""

import dataclasses
from collections.abc import Sequence
from typing import TypeVar

from pyaai.errors import InputError

Value = TypeVar("Value")


def option(default: Value, help: str, choices: Sequence[Value] | None = None) -> Value:
    """Declare a field with a `default`, a `help` text and optionally the valid `choices`.

    The type is bool, int, float, str, or a tuple of one of them.
    """
    return dataclasses.field(default=default, metadata={"help": help, "choices": choices})


def check_option_range(options: object, names: str, minimum: float, maximum: float = 1e9) -> None:
    """Validate that the space-separated fields `names` of `options` are in [minimum, maximum]."""
    for name in names.split():
        if not minimum <= (value := getattr(options, name)) <= maximum:
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} must be from {minimum:g} to {maximum:g}, not {value}")
