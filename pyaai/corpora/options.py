"""The registry of importers, and the choices and defaults of their options."""

from dataclasses import dataclass

from pyaai.articulation.cleaning import CleaningOptions
from pyaai.utils.options import option

# Each name is a module of this package. It defines `read_corpus(CorpusSource)`, which yields
# (split name, Utterance) pairs, and `read_palates(CorpusSource)` if the corpus has palate traces.
IMPORTERS = ("hprc", "mngu0", "mocha", "stem-e2va", "usc-timit", "xrmb")
MANDARIN_CORPORA = ("stem-e2va",)
SHARED_SPLIT_CORPORA = ("mocha", "usc-timit")
SESSION_CONFIG_NAME = "session.conf"
SPLIT_SCHEMES = ("default", "shared")


@dataclass(frozen=True)
class UnfilteredCleaningOptions(CleaningOptions):
    """Cleaning without a default filter, so that scores refer to the published measurements."""

    low_pass: float = option(0.0, "cutoff in Hz of a zero-phase low-pass filter; 0 for none")


UNFILTERED = UnfilteredCleaningOptions()
