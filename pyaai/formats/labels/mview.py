"""The word and phone labels inside an MVIEW `.mat` file."""

from pyaai.formats import matlab
from pyaai.formats.ema.mview import parse_mview_struct
from pyaai.formats.labels.base import LabelFile, LabelFormat
from pyaai.formats.tiers import Tier


def parse_mview_labels(file: LabelFile) -> list[Tier]:
    """Return the tiers WORDS and PHONES of `file`, if it has them."""
    return parse_mview_struct(matlab.load_variable(file.data)).tiers


FORMAT = LabelFormat("mat", lambda file: file.data.startswith(matlab.MAGIC), parse_mview_labels)
