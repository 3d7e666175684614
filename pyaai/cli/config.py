"""Configuration files: one option per line, with comments after `#`."""

import re
from pathlib import Path

from pyaai.errors import InputError
from pyaai.utils.files import read_lines

SETTING_PREFIX = r"(?:--)?(?P<name>\w[\w-]*)"
SEPARATOR = r"(?:\s*[=:]\s*|\s+)"
# A `#` inside quotes does not start a comment.
QUOTED_SETTING = re.compile(
    rf"""{SETTING_PREFIX}{SEPARATOR}(?P<quote>["'])(?P<value>.*?)(?P=quote)(?:\s+#.*)?"""
)
PLAIN_SETTING = re.compile(rf"{SETTING_PREFIX}(?:{SEPARATOR}(?P<value>.*))?")


def read_config(path: str | Path) -> list[tuple[int, str]]:
    """Return the line number and the `--name=value` or `--name` of each setting in `path`."""
    settings = []
    for line_number, line in read_lines(path):
        line = line.replace("\N{NO-BREAK SPACE}", " ")
        if not (text := re.split(r"(?:^|\s)#", line)[0].strip()):
            continue
        if not (match := QUOTED_SETTING.fullmatch(line) or PLAIN_SETTING.fullmatch(text)):
            raise InputError(f"{path}:{line_number}: the line must be --name=value, not {text!r}")
        name, value = "--" + match["name"].lower().replace("_", "-"), match["value"]
        settings.append((line_number, name if value is None else f"{name}={value}"))
    return settings
