"""The options of `ema-plot` and `ema-view`. This module is quick to import, for `--help`."""

import math
from dataclasses import dataclass

from pyaai.errors import InputError
from pyaai.utils.options import option

FIGURE_OPTION_RANGES = {"width": (2, 30), "panel_height": (0.3, 6), "dpi": (50, 600)}


@dataclass(frozen=True)
class PlotOptions:
    """What a figure of tracks shows, and its size."""

    select: tuple[str, ...] = option((), "the channels to draw, instead of all shared ones")
    utterance: str = option("", "the key to look up in directories")
    audio: str = option("", "a recording or a data directory, for a spectrogram")
    labels: str = option("", "a label file of any format, or a data directory with phones.ctm")
    tier: str = option("", "the name of the label tier, instead of the first")
    start: float = option(0.0, "the first time shown, in s")
    end: float = option(-1.0, "the last time shown, in s; -1 is the end of the tracks")
    width: float = option(7.0, "the width of the figure, in inches")
    panel_height: float = option(0.8, "the height of each channel's panel, in inches")
    dpi: int = option(300, "the resolution of a PNG, and of the spectrogram in other formats")

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in FIGURE_OPTION_RANGES.items():
            if not minimum <= (value := getattr(self, name)) <= maximum:
                raise InputError(
                    f"--{name.replace('_', '-')} must be from {minimum} to {maximum}, not {value}"
                )


@dataclass(frozen=True)
class ViewOptions:
    """What a page shows besides its track."""

    audio: str = option("", "a recording or a data directory, to play and for a spectrogram")
    audio_channel: int = option(0, "the channel of the recording, counted from 0")
    labels: str = option("", "a label file of any format, or a data directory with phones.ctm")
    tier: tuple[str, ...] = option((), "the label tiers to show, instead of all")
    measured: str = option("", "a second track in the same coordinates, drawn in black")
    select: tuple[str, ...] = option((), "the channels or tract variables to show, instead of all")
    utterance: str = option("", "the key to look up in directories and gesture tables")
    model: str = option("", "the model that inverted the track, for its name and anatomy")
    speaker: str = option("", "the speaker of --model that the track was inverted for")
    start: float = option(0.0, "the first time shown, in s")
    end: float = option(-1.0, "the last time shown, in s; -1 is the end of the recording")

    def __post_init__(self) -> None:
        if not (0 <= self.start < math.inf and (self.end == -1 or self.end > self.start)):
            raise InputError(
                f"--start={self.start:g} must be at least 0 and below --end={self.end:g}"
            )
        if self.speaker and not self.model:
            raise InputError(f"--speaker={self.speaker} names a speaker of --model, which is unset")
