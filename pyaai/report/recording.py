"""The page that `aai-invert --view` writes for a recording."""

import logging
from pathlib import Path

from pyaai.articulation.tract_variables import TractReference
from pyaai.formats.audio import Recording, measure_audio, read_audio
from pyaai.formats.track import Track
from pyaai.report.clip import MAX_CLIP_SECONDS, Clip, crop_track, describe_truncation
from pyaai.report.viewer import render_clip_page

logger = logging.getLogger(__name__)


def render_recording_page(
    name: str,
    recording: Recording,
    channel: int,
    span: tuple[float, float] | None,
    track: Track,
    *,
    model_name: str,
    coordinate_frame: str,
    reference: TractReference | None,
    simulated: bool,
) -> bytes:
    """Return the HTML page of an inverted recording.

    Args:
        name: The page's heading.
        recording: The audio file, or its content.
        channel: The index of the audio channel that was inverted.
        span: The start and end in s of the segment that was inverted (an end of -1 is the end of
            the recording), or None for the whole recording.
        track: The inverted track, whose times count from the start of `span`.
        model_name: The model, as the page names it.
        coordinate_frame: The name of the track's `CoordinateFrame`.
        reference: The anatomy of that frame, if the model has it.
        simulated: Whether the model was trained on simulated data.
    """
    sample_count, rate = measure_audio(recording)
    start, end = span or (0, -1)
    duration = (sample_count / rate if end < 0 else end) - start
    notices = []
    if duration > MAX_CLIP_SECONDS:
        notices.append(describe_truncation(0, duration))
        logger.warning("%s: %s", name, notices[0])
        end, track = start + MAX_CLIP_SECONDS, crop_track(track, 0, MAX_CLIP_SECONDS)
    details = describe_model(model_name, coordinate_frame) | {"Duration": f"{duration:.1f} s"}
    audio = read_audio(recording, channel, (start, end))
    clip = Clip(name, track, audio, reference=reference, details=details, notices=notices)
    return render_clip_page(clip, simulated)


def format_model_name(model: str, system: str) -> str:
    """Return the file name of `model`, a path or a bundled name, with its `system` if different."""
    name = Path(model).name
    return name if name == system else f"{name} ({system})"


def describe_model(model_name: str, coordinate_frame: str) -> dict[str, str]:
    """Return the details that name a model and whose millimetres `coordinate_frame` is in."""
    descriptions = {
        "": "an average of the model's training speakers, not the talker",
        "average": "the model's average vocal tract, not the talker's",
    }
    owner = descriptions.get(coordinate_frame, f"the model's training speaker {coordinate_frame}")
    return {"Model": model_name, "Millimetres of": owner}
