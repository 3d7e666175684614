"""Reader of manually typed transcripts: a name or number, a separator, and the text."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

from pyaai.errors import InputError, format_name_list
from pyaai.formats.pairs import parse_headed_pairs
from pyaai.utils.files import read_lines

log = logging.getLogger(__name__)

SEPARATORS = " \t\u3000\xa0,;|:，；：、"
NAME_COLUMN_NAMES = (
    *("id", "file", "filename", "file name", "utterance", "recording", "sweep", "stem", "key"),
    *("name", "no", "no.", "number", "trial", "sentence", "编号"),
)
TEXT_COLUMN_NAMES = (
    *("text", "transcript", "transcription", "prompt", "stimulus", "sentence", "文本"),
)
EXTENSIONS = "wav|flac|sph|aiff?|mat|pos|tsv|csv|ema|est|txy|htk|npz|txt"
# A name may be written as a file path, in quotes or parentheses, or as a spreadsheet's 7.0.
NAME_PATTERN = re.compile(
    rf"""["'(（]? (?: (?: [\w.~-]*[/\\] )* (?P<stem> .+ ) \.(?:{EXTENSIONS}) | (?P<name> .+? )
    (?: \.0+ )? ) ["')）.．]?""",
    re.VERBOSE | re.IGNORECASE,
)
NAME_BOUNDARY_PATTERN = re.compile(r"(?<![A-Za-z0-9_-])|(?![A-Za-z0-9_-])")
NUMBERED_NAME_PATTERN = re.compile(r"[\w./-]{0,200}\d[\w.-]*", re.ASCII)
SENTENCE_END_PATTERN = re.compile(r"""[.?!。？！]["')]*$""")
MAX_NAME_LENGTH = 200

KeyResolver = Callable[[str], str | None]


def read_transcripts(
    path: str | Path, resolve_key: KeyResolver, skip_unknown_names: bool = False
) -> dict[str, str]:
    """Return the text of each line of the file `path`, keyed by `resolve_key(name)`.

    `resolve_key` returns None for a name that the corpus does not have. Such a line is skipped
    as a header before the first transcript, and is an error after it. With `skip_unknown_names`,
    it is skipped with a warning if its name contains a digit.

    A sentence may be wrapped onto a second line that repeats its name, as in mocha-timit.txt.
    """
    lines = read_lines(path)
    if (rows := parse_headed_pairs(path, lines, NAME_COLUMN_NAMES, TEXT_COLUMN_NAMES)) is None:
        rows = [
            (line_number, *_split_line(line.lstrip(SEPARATORS), resolve_key))
            for line_number, line in lines
            if line.strip(SEPARATORS + '"') and not line.startswith("#")
        ]
    texts: dict[str, str] = {}
    unknown_names = []
    previous_key = None
    for line_number, name, text in rows:
        key, location = _resolve_name(name, resolve_key), f"{path}:{line_number}"
        if key is None and skip_unknown_names and (match := NUMBERED_NAME_PATTERN.match(name)):
            unknown_names.append(match[0])
        elif key is None:
            if texts:
                raise InputError(f"{location}: {name[:40]!r} names no sentence or utterance")
            log.warning("%s: skipping the header line %r", location, name[:40])
        elif "\t" in text:
            raise InputError(
                f"{location}: the row has more than two columns; keep the name and the text"
            )
        elif key == previous_key and _is_continuation(texts[key], text):
            texts[key] += f" {text}"
        elif texts.setdefault(key, text) != text:
            raise InputError(f"{location}: {name} already has another transcript")
        previous_key = key
    if not any(texts.values()):
        raise InputError(f"{path}: no line starts with a sentence number or an utterance name")
    if unknown_names:
        log.warning(
            "%s: skipping the lines of %s, because there is no such recording",
            path,
            format_name_list(unknown_names),
        )
    return texts


def _is_continuation(first_text: str, second_text: str) -> bool:
    """Distinguish the short end of a wrapped sentence from a second version of the sentence."""
    return (
        len(second_text) < len(first_text) / 2
        and not SENTENCE_END_PATTERN.search(first_text)
        and bool(SENTENCE_END_PATTERN.search(second_text))
    )


def _resolve_name(name: str, resolve_key: KeyResolver) -> str | None:
    match = NAME_PATTERN.fullmatch(name[:MAX_NAME_LENGTH])
    return resolve_key(name) or (resolve_key(match["stem"] or match["name"]) if match else None)


def _split_line(line: str, resolve_key: KeyResolver) -> tuple[str, str]:
    """Split after the longest prefix that is a name, since names may contain dots and spaces."""
    boundaries = NAME_BOUNDARY_PATTERN.finditer(line[: MAX_NAME_LENGTH + 1])
    for end in reversed([match.start() for match in boundaries]):
        if _resolve_name(line[:end], resolve_key):
            return line[:end], line[end:].strip(SEPARATORS).strip('"').strip()
    return line, ""
