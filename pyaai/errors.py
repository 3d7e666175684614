"""The exception for invalid user input, and helpers that build its messages."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

MAX_LISTED_NAMES = 8


class InputError(ValueError):
    """An invalid file, option or value. The message names it and states the cause."""


@contextmanager
def error_context(location: object) -> Iterator[None]:
    """Prefix the message of any InputError raised in the block with `location`, a path or key."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def format_name_list(names: Collection[str]) -> str:
    """Join the first MAX_LISTED_NAMES of the sorted `names` for a message, and count the rest."""
    omitted_count = len(names) - MAX_LISTED_NAMES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(sorted(names)[:MAX_LISTED_NAMES]) + suffix
