"""The registry of label formats, and detection of a file's format."""

from pyaai.errors import InputError
from pyaai.formats.labels import htk, mview, seconds, textgrid, timit, xlabel
from pyaai.formats.labels.base import LabelFile, LabelFormat

# Detection tries the formats in this order, so those with the weakest signatures come last.
FORMATS = (
    mview.FORMAT,
    textgrid.FORMAT,
    htk.MLF_FORMAT,
    xlabel.FORMAT,
    timit.FORMAT,
    htk.FORMAT,
    seconds.FORMAT,
)
INPUT_FORMATS = tuple(sorted(format.name for format in FORMATS))
OUTPUT_FORMATS = tuple(sorted(format.name for format in FORMATS if format.serialize))
LABEL_SUFFIXES = tuple(suffix for format in FORMATS for suffix in format.suffixes)
# The files that hold one recording's phones, in order of precedence: beside a TextGrid, a .lab file
# is the aligner's input transcript.
PHONE_LABEL_SUFFIXES = (".textgrid", ".phn", ".lab")


def get_format(name: str) -> LabelFormat:
    """Return the format called `name`."""
    for format in FORMATS:
        if format.name == name:
            return format
    raise InputError(f"the format {name!r} is not one of {', '.join(INPUT_FORMATS)}")


def detect_format(file: LabelFile) -> LabelFormat:
    """Return the format of `file`."""
    for format in FORMATS:
        if format.detect(file):
            return format
    raise InputError(
        f"the times are integers of an unknown unit (the median label lasts "
        f"{file.median_integer_duration}); convert the file with label-convert and --from timit "
        "(samples at --sample-rate, or 1000 for ms), --from htk (100 ns) or --from seconds"
    )
