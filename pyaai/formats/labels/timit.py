"""TIMIT's `.PHN` and `.WRD` files: lines of `start end label`, with times in samples."""

from pyaai.formats.labels.base import LabelFile, LabelFormat, parse_intervals
from pyaai.formats.tiers import Tier

SUFFIXES = (".wrd", ".phn")
BOUNDARY_SILENCE = "h#"
# The median duration of a label, in samples, that is plausible: 10 ms to 3 s at 16 kHz. As HTK's
# 100 ns units, these would be under 5 ms. Copies of TIMIT converted to HTK keep the same labels.
PLAUSIBLE_DURATIONS = range(160, 48_000)


def is_timit(file: LabelFile) -> bool:
    """Return whether `file` has integer times that are samples, by its suffix or its labels."""
    if file.median_integer_duration not in PLAUSIBLE_DURATIONS:
        return False
    return file.suffix in SUFFIXES or file.lines[0][1].split()[-1] == BOUNDARY_SILENCE


def parse_timit(file: LabelFile) -> list[Tier]:
    """Return the one tier of `file`, converting samples at `file.sample_rate` to s."""
    return [Tier("", parse_intervals(file.lines, file.sample_rate))]


FORMAT = LabelFormat("timit", is_timit, parse_timit, suffixes=SUFFIXES)
