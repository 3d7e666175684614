"""Acoustic-to-articulatory inversion.

track = pyaai.load_model("all.aai").invert("speech.wav")
track.times, track["tongue_tip_z"]
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyaai.errors import InputError
    from pyaai.formats.ema import read_track, write_track
    from pyaai.formats.labels import read_labels
    from pyaai.formats.track import Track
    from pyaai.inference.api import LoadedModel, load_model
    from pyaai.tables.datadir import DataDir

__all__ = [
    "DataDir",
    "InputError",
    "LoadedModel",
    "Track",
    "load_model",
    "read_labels",
    "read_track",
    "write_track",
]

# Imported on first access: every tool imports this package, and most need none of these modules.
_EXPORT_MODULES = {
    "DataDir": "pyaai.tables.datadir",
    "InputError": "pyaai.errors",
    "LoadedModel": "pyaai.inference.api",
    "Track": "pyaai.formats.track",
    "load_model": "pyaai.inference.api",
    "read_labels": "pyaai.formats.labels",
    "read_track": "pyaai.formats.ema",
    "write_track": "pyaai.formats.ema",
}


def __getattr__(name: str) -> object:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_EXPORT_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
