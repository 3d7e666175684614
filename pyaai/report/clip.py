"""The content of one viewer: a track with its audio, labels and metadata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pyaai.articulation.tract_variables import TractReference
from pyaai.formats.audio import Audio
from pyaai.formats.tiers import Tier
from pyaai.formats.track import Track
from pyaai.report.landmarks import GestureTier

MAX_CLIP_SECONDS = 900


@dataclass(frozen=True)
class Clip:
    """One recording or utterance, as the viewer shows it.

    Attributes:
        name: The heading.
        track: The main track, in mm.
        audio: The audio, whose first sample is at `audio_start` s on the track's clock.
        overlay: A second track in the same coordinate frame, such as measured EMA.
        tiers: Label tiers.
        gesture_tiers: Gesture landmarks, one tier for each channel that they were measured on.
        reference: The speaker's anatomy. Without it, the anatomy is estimated from the tracks.
        text: The transcript.
        details: Names and values that are shown beside the heading.
        notices: Warnings that are shown below the heading.
        track_name: The legend entry of `track`.
        overlay_name: The legend entry of `overlay`.
    """

    name: str
    track: Track
    audio: Audio | None = None
    audio_start: float = 0.0
    overlay: Track | None = None
    tiers: Sequence[Tier] = ()
    gesture_tiers: Sequence[GestureTier] = ()
    reference: TractReference | None = None
    text: str = ""
    details: Mapping[str, str] = field(default_factory=dict)
    notices: Sequence[str] = ()
    track_name: str = "predicted"
    overlay_name: str = "measured"


def slice_track(track: Track, frames: slice) -> Track:
    """Return the `frames` of `track`."""
    deviations = None if track.deviations is None else track.deviations[frames]
    return Track(track.times[frames], track.values[frames], track.channels, deviations)


def crop_track(track: Track, start: float, end: float) -> Track:
    """Return the frames of `track` from `start` to `end` s inclusive."""
    frames = slice(track.times.searchsorted(start), track.times.searchsorted(end, "right"))
    return slice_track(track, frames)


def describe_truncation(start: float, end: float) -> str:
    """Return the notice for a recording that ends at `end` s and is shown from `start` s."""
    return (
        f"The recording lasts {end:.0f} s, and a page holds at most {MAX_CLIP_SECONDS} s. "
        f"To see the rest, use ema-view --start {start + MAX_CLIP_SECONDS:g}."
    )
