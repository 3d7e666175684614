"""Reading of what a figure of `ema-plot` shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Audio
from pyaai.formats.tiers import Interval
from pyaai.formats.track import Track
from pyaai.report.clip import crop_track
from pyaai.report.options import PlotOptions
from pyaai.report.sources import (
    is_data_directory,
    read_audio_source,
    read_label_source,
    read_track_source,
    select_tiers,
)
from pyaai.tables.datadir import DataDir

MEASURED_NAME = "measured"
MAX_PANELS = 48
MAX_PIXELS = 2**27
MAX_SPECTROGRAM_SECONDS = 120


@dataclass(frozen=True)
class Plot:
    """Named `tracks`, to be drawn from `span[0]` to `span[1]` s. `audio` starts at `span[0]`."""

    tracks: Mapping[str, Track]
    channels: Sequence[str]
    span: tuple[float, float]
    audio: Audio | None = None
    labels: Sequence[Interval] = ()
    simulated: bool = False


def read_plot(sources: Mapping[str, str], options: PlotOptions) -> Plot:
    """Read `sources`, which map legend names to EMA files or directories, as `options` say."""
    key = options.utterance
    tracks = {name: read_track_source(path, key).track for name, path in sources.items()}
    first, *others = tracks.values()
    shared = [name for name in first.channels if all(name in other.channels for other in others)]
    if not 0 < len(channels := options.select or shared) <= MAX_PANELS:
        raise InputError(
            f"the tracks share {len(channels)} channels; choose 1 to {MAX_PANELS} with --select"
        )
    if options.width * options.panel_height * len(channels) * options.dpi**2 > MAX_PIXELS:
        raise InputError(f"the figure would have over {MAX_PIXELS} pixels; lower --dpi or its size")
    last_time = max(float(track.times.max(initial=0)) for track in tracks.values())
    span = (options.start, last_time if options.end == -1 else min(options.end, last_time))
    for name, track in tracks.items():
        with error_context(sources[name]):
            if len(crop_track(track.select(channels), *span).times) < 2:
                raise InputError(
                    f"the track has fewer than two frames from {span[0]:g} to {span[1]:g} s"
                )
    audio = _read_spectrogram_audio(options, span) if options.audio else None
    labels: Sequence[Interval] = ()
    if options.labels:
        tiers = read_label_source(options.labels, key)
        with error_context(options.labels):
            tiers = select_tiers(tiers, [options.tier] if options.tier else [])
        labels = tiers[0].intervals if tiers else ()
    simulated = any(DataDir(path).simulated for path in filter(is_data_directory, sources.values()))
    return Plot(tracks, channels, span, audio, labels, simulated)


def _read_spectrogram_audio(options: PlotOptions, span: tuple[float, float]) -> Audio:
    if span[0] < 0 or span[1] - span[0] > MAX_SPECTROGRAM_SECONDS:
        raise InputError(
            f"a spectrogram starts at 0 s or later and lasts at most {MAX_SPECTROGRAM_SECONDS} s, "
            f"but the figure spans {span[0]:g} to {span[1]:g} s; set --start and --end"
        )
    return read_audio_source(options.audio, options.utterance, span)
