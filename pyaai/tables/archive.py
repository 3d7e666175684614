"""Kaldi archives: a sequence of keys, each followed by a space and an object."""

import re
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

from pyaai.errors import InputError, error_context
from pyaai.tables.keyed import MAX_KEY_BYTES, check_key
from pyaai.tables.kinds import ObjectKind

TOKEN = re.compile(rb"(\s*)(\S*)")


def read_archive(stream: BufferedReader, kind: ObjectKind) -> Iterator[tuple[str, Any, int | None]]:
    """Yield each key of `stream`, its object of `kind` and, if seekable, the object's offset."""
    seen_keys: set[str] = set()
    seekable = stream.seekable()
    position = "at its start"
    while key := _read_key(stream, position):
        if key in seen_keys:
            raise InputError(f"the key {key} occurs twice")
        seen_keys.add(key)
        offset = stream.tell() if seekable else None
        with error_context(key):
            value = kind.read(stream)
        yield key, value, offset
        position = f"after {key}"


def _read_key(stream: BufferedReader, position: str) -> str:
    """Read a key and the space after it; return "" at the end of the archive."""
    token = b""
    while len(token) <= MAX_KEY_BYTES and (buffered := stream.peek(1)):
        match = TOKEN.match(buffered)
        assert match
        if token and match[1]:
            # The newline after a bare key is the key's object: an empty alignment.
            if buffered[:1] in b" \t":
                stream.read(1)
            break
        stream.read(match.end())
        token += match[2]
    if not token:
        return ""
    try:
        key = token.decode().removeprefix("\ufeff")
        check_key(key)
    except ValueError:
        raise InputError(
            f"the file has no key {position}: it is damaged, holds another type of object, "
            "or is not a Kaldi archive"
        ) from None
    return key
