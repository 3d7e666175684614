"""The registry of EMA formats, and detection of a file's format from its content."""

from pyaai.errors import InputError
from pyaai.formats.ema import ark, carstens, csv, est, htk, mocha, mview, ndi, npz, xrmb
from pyaai.formats.ema.base import EmaFormat

# Detection tries the formats in this order, so those with the weakest signatures come last.
FORMATS = (
    est.FORMAT,
    mview.FORMAT,
    npz.FORMAT,
    carstens.AG501_FORMAT,
    htk.FORMAT,
    ark.FORMAT,
    ndi.FORMAT,
    carstens.TEXT_FORMAT,
    mocha.FORMAT,
    xrmb.FORMAT,
    csv.FORMAT,
    carstens.AG500_FORMAT,
)
INPUT_FORMATS = tuple(sorted(format.name for format in FORMATS))
OUTPUT_FORMATS = tuple(sorted(format.name for format in FORMATS if format.write))
EMA_SUFFIXES = tuple(suffix for format in FORMATS for suffix in format.suffixes)
# MOCHA-TIMIT is distributed in two formats, so its name also leaves the choice to detection.
AUTO_NAMES = ("auto", "mocha")
AUDIO_MAGIC = (b"RIFF", b"RIFX", b"NIST_1A", b"fLaC", b"OggS", b"ID3", b"FORM")


def get_format(name: str) -> EmaFormat:
    """Return the format whose name or alias is `name`."""
    for format in FORMATS:
        if name == format.name or name in format.aliases:
            return format
    raise InputError(f"the format {name!r} is not one of {', '.join(INPUT_FORMATS)}")


def detect_format(data: bytes) -> EmaFormat:
    """Return the format of a file with the content `data`."""
    if not data:
        raise InputError("the file is empty")
    if data.startswith(AUDIO_MAGIC) and b"\0" in data:
        raise InputError("the file is audio, not EMA")
    for format in FORMATS:
        if format.detect(data):
            return format
    raise InputError("the file is in no known EMA format, or is a truncated HTK or AG500 file")
