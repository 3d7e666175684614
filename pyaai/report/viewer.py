"""Serialization of a clip for the viewer, whose scripts in page/ do all the drawing."""

import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pyaai.errors import InputError
from pyaai.evaluation.metrics import BAND_DEVIATIONS
from pyaai.formats.audio import Audio, encode_wav
from pyaai.formats.sensors import split_channel
from pyaai.formats.track import Track
from pyaai.report.anatomy import Anatomy, add_posed_sensors, build_anatomy
from pyaai.report.clip import Clip, slice_track
from pyaai.report.landmarks import GestureTier
from pyaai.report.pages import render_page
from pyaai.report.spectrogram import resample_to_speech_band
from pyaai.report.units import get_unit

MAX_LANES = 96
# A track with more values is decimated, which bounds the size of the page.
MAX_TRACK_VALUES = 8_000_000
MIN_CLIP_SECONDS = 0.05
PLAYBACK_PEAK = 0.9


@dataclass(frozen=True)
class ViewerContent:
    """The values that the macro of page/viewer.html takes.

    Attributes:
        channels: The channels that get a lane.
        anatomy: The side view's anatomy, or None for no side view.
        clip_data: The result of `serialize_clip`. It is None on the live page.
        wav: The audio as a WAV file, or None.
    """

    name: str
    channels: Sequence[str]
    anatomy: Anatomy | None
    details: Mapping[str, str]
    track_name: str
    overlay_name: str = ""
    has_band: bool = False
    has_gestures: bool = False
    text: str = ""
    notices: Sequence[str] = field(default_factory=tuple)
    clip_data: Mapping[str, Any] | None = None
    wav: bytes | None = None

    def serialize_settings(self) -> dict[str, Any]:
        """Return the JSON object that the Viewer class of page/viewer.js takes."""
        return {
            "lanes": [{"channel": name, "unit": get_unit(name)} for name in self.channels],
            "anatomy": self.anatomy and self.anatomy.serialize(),
            "bandDeviations": BAND_DEVIATIONS,
        }


def render_clip_page(clip: Clip, simulated: bool = False, channels: Sequence[str] = ()) -> bytes:
    """Return a self-contained HTML page that shows `clip`.

    Args:
        clip: The track and what belongs to it.
        simulated: Whether to label the page as showing simulated data.
        channels: The channels that get a lane; by default, all of the track's.
    """
    content = build_viewer_content(clip, channels)
    return render_page("clip.html", title=clip.name, page=content, simulated=simulated)


def build_viewer_content(clip: Clip, channels: Sequence[str] = ()) -> ViewerContent:
    """Prepare `clip` for the template, with a lane for each of `channels` or for all channels."""
    channels = clip.track.select(channels).channels or clip.track.channels
    if len(channels) > MAX_LANES:
        raise InputError(
            f"the track has {len(channels)} channels, and a page shows at most {MAX_LANES}; "
            "choose some with ema-view --select"
        )
    tracks = [clip.track, clip.overlay] if clip.overlay else [clip.track]
    notices = list(clip.notices)
    if (step := max(map(_get_decimation_step, tracks))) > 1:
        notices.append(
            f"The page holds only 1 frame in {step}, to limit its size. "
            "For every frame, show a shorter interval with ema-view --start and --end."
        )
    return ViewerContent(
        name=clip.name,
        channels=channels,
        anatomy=build_anatomy(tracks, clip.reference, clip.tiers),
        details=clip.details,
        track_name=clip.track_name,
        overlay_name=clip.overlay_name if clip.overlay else "",
        has_band=clip.track.deviations is not None,
        has_gestures=bool(clip.gesture_tiers),
        text=clip.text,
        notices=notices,
        clip_data=serialize_clip(clip),
        wav=encode_playback_audio(clip.audio) if clip.audio else None,
    )


def serialize_clip(clip: Clip) -> dict[str, Any]:
    """Return `clip`, without its audio, as the JSON object that decodeClip in viewer.js takes."""
    times = [*clip.track.times[:1], *clip.track.times[-1:]]
    if clip.audio:
        times += [clip.audio_start, clip.audio_start + clip.audio.duration]
    start = float(min(times))
    end = max(float(max(times)), start + MIN_CLIP_SECONDS)
    tiers = [
        {
            "name": tier.name or "labels",
            "intervals": [
                {"start": interval.start, "end": interval.end, "label": interval.label}
                for interval in tier.intervals
                if interval.end >= start and interval.start <= end
            ],
        }
        for tier in clip.tiers
    ]
    return {
        "start": start,
        "end": end,
        "audioStart": clip.audio_start,
        "track": serialize_track(clip.track),
        "overlay": clip.overlay and serialize_track(replace(clip.overlay, deviations=None)),
        "tiers": tiers,
        "gestureTiers": [
            _serialize_gestures(tier, clip.track.channels, start, end)
            for tier in clip.gesture_tiers
        ],
    }


def serialize_track(track: Track) -> dict[str, Any]:
    """Return `track` as the JSON object that Track.append in signals.js takes.

    Arrays are little-endian and in base64: (frames,) float64 times, and (channels, frames) float32
    values and deviations. Tract variables are followed by sensor positions for the side view.
    """

    def encode_array(array: Any, dtype: str) -> str | None:
        return None if array is None else b64encode(array.T.astype(dtype).tobytes()).decode()

    track = add_posed_sensors(slice_track(track, slice(None, None, _get_decimation_step(track))))
    return {
        "channels": track.channels,
        "times": encode_array(track.times, "<f8"),
        "values": encode_array(track.values, "<f4"),
        "deviations": encode_array(track.deviations, "<f4"),
    }


def encode_playback_audio(audio: Audio) -> bytes:
    """Return `audio` as a WAV file of at most 16 kHz, with a peak of PLAYBACK_PEAK."""
    audio = resample_to_speech_band(audio)
    peak = np.abs(audio.samples).max(initial=0) or 1
    return encode_wav(replace(audio, samples=audio.samples * (PLAYBACK_PEAK / peak)))


def _get_decimation_step(track: Track) -> int:
    value_count = track.values.size * (1 if track.deviations is None else 2)
    return max(1, math.ceil(value_count / MAX_TRACK_VALUES))


def _serialize_gestures(
    tier: GestureTier, channels: Sequence[str], start: float, end: float
) -> dict[str, Any]:
    """Landmarks go on the lane of their channel, or on all lanes of their sensor."""
    intervals = [
        {"start": g.start, "end": g.end, "label": g.label, "landmarks": g.landmarks}
        for g in tier.gestures
        if g.end >= start and g.start <= end
    ]
    lanes = [name for name in channels if tier.channel in ("", name, split_channel(name)[0])]
    return {"name": f"{tier.channel} gestures".strip(), "channels": lanes, "intervals": intervals}
