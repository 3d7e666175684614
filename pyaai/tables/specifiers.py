"""Kaldi's rspecifiers and wspecifiers, such as `scp:feats.scp` and `ark,t:-`."""

import re
from dataclasses import dataclass

from pyaai.errors import InputError
from pyaai.tables.streams import is_stream

READ_OPTIONS = {"t", "b", "s", "cs", "o", "p", "bg", "ns", "ncs", "no", "np"}
WRITE_OPTIONS = {"t", "b", "f", "nf", "p", "h"}


@dataclass(frozen=True)
class Specifier:
    """The extended file names of an archive, a script file or both, and Kaldi's options."""

    archive: str | None = None
    script: str | None = None
    options: frozenset[str] = frozenset()


def parse_rspecifier(text: str) -> Specifier:
    """Parse `text`, a read specifier such as `scp,p:wav.scp`."""
    forms, name, options = _split_specifier(text, READ_OPTIONS)
    if len(forms) > 1:
        raise InputError(f"{text}: read either the archive (ark:FILE) or its script (scp:FILE)")
    return Specifier(name, None, options) if forms == ["ark"] else Specifier(None, name, options)


def parse_wspecifier(text: str) -> Specifier:
    """Parse `text`, a write specifier such as `ark,scp:a.ark,a.scp`."""
    forms, name, options = _split_specifier(text, WRITE_OPTIONS)
    if "h" in options and len(forms) < 2:
        raise InputError(f"{text}: the option h needs both an archive and a script file")
    if forms == ["ark"] and name.endswith("|"):
        raise InputError(f"{text}: to write to a command, put the | first: ark:| command")
    if forms == ["ark"]:
        return Specifier(name, None, options)
    if forms == ["scp"]:
        return Specifier(None, name, options)
    names = name.split(",")
    if len(names) > 2:
        # Directory names may contain commas.
        names = re.split(r"(?<=\.ark),", name)
    if forms != ["ark", "scp"] or len(names) != 2 or not all(names):
        raise InputError(f"{text}: expected ark,scp:NAME.ark,NAME.scp")
    if is_stream(names[0]):
        raise InputError(f"{text}: a script file can point only into an archive that is a file")
    return Specifier(names[0], names[1], options)


def _split_specifier(text: str, valid_options: set[str]) -> tuple[list[str], str, frozenset[str]]:
    prefix, _, name = text.partition(":")
    words = [word.strip() for word in prefix.split(",")]
    forms = [word for word in words if word in ("ark", "scp")]
    if not forms or not name.strip():
        example = "FILE" if forms or not text else text
        raise InputError(f"{text!r} does not name a table; write ark:{example} or scp:{example}")
    options = frozenset(words) - {"ark", "scp"}
    if unknown := options - valid_options:
        raise InputError(f"{text}: unknown option {min(unknown)!r} before the colon")
    return forms, name.strip(), options
