"""The types of object in tables. An archive does not record its type, so the caller gives it."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyaai.errors import InputError
from pyaai.formats import kaldi
from pyaai.formats.audio import Audio, Recording, encode_wav, read_audio
from pyaai.formats.audio.wav import is_placeholder_size
from pyaai.tables import alignments
from pyaai.tables.alignments import Posterior
from pyaai.tables.streams import is_stream, open_input
from pyaai.utils.files import read_up_to

__all__ = [
    "ALIGNMENT",
    "MATRIX",
    "POSTERIOR",
    "RECORDING",
    "VECTOR",
    "WAVE",
    "ObjectKind",
    "Posterior",
]


@dataclass(frozen=True)
class ObjectKind:
    """The codec of one type of object.

    `read(stream)` decodes the next object of an archive, and `encode(value, text)` encodes one.
    If given, `read_file(name)` replaces `read` for a file or command that holds a single object.
    """

    read: Callable[[io.BufferedReader], Any]
    encode: Callable[[Any, bool], bytes]
    read_file: Callable[[str], Any] | None = None


def _create_array_kind(dimensions: int) -> ObjectKind:
    return ObjectKind(
        partial(kaldi.read_array, dimensions=dimensions),
        partial(kaldi.encode_array, dimensions=dimensions),
    )


def _read_wav_entry(stream: io.BufferedReader) -> bytes:
    header = kaldi.read_exactly(stream, 8)
    if not header.startswith(b"RIFF"):
        raise InputError("the entry is not WAV audio")
    size = int.from_bytes(header[4:], "little")
    if is_placeholder_size(size):
        return header + _read_remainder(stream)
    return header + kaldi.read_exactly(stream, size)


def _read_remainder(stream: io.BufferedReader) -> bytes:
    data = read_up_to(stream, kaldi.MAX_ENTRY_BYTES + 1)
    kaldi.check_entry_size(len(data))
    return data


def _resolve_recording(name: str) -> Recording:
    if not is_stream(name):
        return name
    with open_input(name) as stream:
        return _read_remainder(stream)


def _encode_wave(audio: Audio, text: bool) -> bytes:
    if text:
        raise InputError("audio has no text form; remove the option t from the wspecifier")
    return encode_wav(audio)


MATRIX = _create_array_kind(2)
VECTOR = _create_array_kind(1)
ALIGNMENT = ObjectKind(alignments.read_alignment, alignments.encode_alignment)
POSTERIOR = ObjectKind(alignments.read_posterior, alignments.encode_posterior)
WAVE = ObjectKind(
    lambda stream: read_audio(_read_wav_entry(stream)),
    _encode_wave,
    lambda name: read_audio(_resolve_recording(name)),
)
RECORDING = ObjectKind(_read_wav_entry, _encode_wave, _resolve_recording)
"""Undecoded audio, as a path or bytes, from which a channel or a segment can be read."""
