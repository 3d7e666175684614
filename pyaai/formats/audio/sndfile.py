"""Decoding with libsndfile, for formats that store an exact length and can seek."""

import io
import re
from contextlib import suppress
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from pyaai.errors import InputError
from pyaai.formats.audio.base import SeekableDecoder
from pyaai.formats.audio.wav import is_placeholder_size

HEADER_BYTES = 1024
# libsndfile opens Ogg and MPEG audio, but stops at an estimated length or a missing end flag.
UNRELIABLE_MAGIC = re.compile(rb"OggS|ID3|\xff[\xe0-\xff]")
UNKNOWN_LENGTH = 2**63 - 1
# libsndfile reads the part of a truncated file that exists, and reports the rest only in its log.
LOGGED_SIZES = re.compile(r"(?:SSND|Data Size|Riff size|riff|data) *: (\d+) \(should be (\d+)\)")


class MemoryFile(io.BytesIO):
    """An in-memory file that ignores invalid seeks, since libsndfile's callbacks cannot raise."""

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        with suppress(ValueError, OverflowError):
            super().seek(offset, whence)
        return self.tell()


class UnsupportedAudioError(InputError):
    """libsndfile cannot decode the file reliably, but PyAV may."""


class SndfileDecoder(SeekableDecoder):
    """Decodes the seekable `file`, which the caller keeps open until `close`."""

    def __init__(self, file: BinaryIO) -> None:
        import soundfile

        file.seek(0)
        header = file.read(HEADER_BYTES)
        if UNRELIABLE_MAGIC.match(header):
            raise UnsupportedAudioError("the file is Ogg or MPEG audio")
        declared_count = _parse_sphere_sample_count(header)
        file.seek(0)
        # Given a descriptor, libsndfile neither calls back into Python nor uses the file's suffix.
        source = file if isinstance(file, MemoryFile) else file.fileno()
        try:
            self._sound = soundfile.SoundFile(source, closefd=False)
        except soundfile.LibsndfileError as error:
            raise UnsupportedAudioError(error.error_string) from None
        self._position = 0
        self.rate = self._sound.samplerate
        self.channel_count = self._sound.channels
        self.sample_count = self._sound.frames
        self.is_floating_point = self._sound.subtype in ("FLOAT", "DOUBLE")
        # A length of 0 in a header other than WAV's means that the file was written to a pipe.
        has_length = 0 < self.sample_count < UNKNOWN_LENGTH or header.startswith(b"RIFF")
        is_compressed = self._sound.subtype.startswith(("MPEG", "ALAC"))
        if is_compressed or not has_length or not self._sound.seekable():
            raise UnsupportedAudioError("the file has no exact length or cannot seek")
        if declared_count > self.sample_count or (
            not header.startswith(b"RIFF") and self._is_truncation_logged()
        ):
            raise InputError(f"the audio is truncated after {self.sample_count} samples")

    def close(self) -> None:
        """Release libsndfile's handle."""
        self._sound.close()

    def _decode(self, start: int, stop: int) -> NDArray[np.int16 | np.float32]:
        import soundfile

        # For 16-bit PCM, scaling in NumPy is several times faster than libsndfile's conversion.
        dtype = "int16" if self._sound.subtype == "PCM_16" else "float32"
        try:
            if start != self._position:
                self._sound.seek(start)
            self._position = stop
            return self._sound.read(stop - start, dtype, always_2d=True)
        except soundfile.LibsndfileError as error:
            raise InputError(f"the audio is damaged or truncated ({error.error_string})") from None

    def _is_truncation_logged(self) -> bool:
        return any(
            int(declared) > int(actual) + 1 and not is_placeholder_size(int(declared))
            for declared, actual in LOGGED_SIZES.findall(self._sound.extra_info)
        )


def _parse_sphere_sample_count(header: bytes) -> int:
    """Return the sample count of a SPHERE `header`, which libsndfile ignores; 0 for others."""
    if not header.startswith(b"NIST_1A"):
        return 0
    if b"shorten" in header:
        raise InputError(
            "the file is shorten-compressed SPHERE; read it through `sph2pipe -f wav FILE |`"
        )
    match = re.search(rb"sample_count -i (\d{1,18})", header)
    return int(match[1]) if match else 0
