"""Reading of what a page of `ema-view` shows."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pyaai.articulation.speaker_references import fit_references
from pyaai.articulation.tract_variables import (
    TractReference,
    compute_tract_variables,
    fit_reference,
    list_available_variables,
)
from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Audio
from pyaai.formats.ema import EmaFile, EmaReadOptions
from pyaai.formats.sensors import split_channel
from pyaai.formats.tiers import Tier
from pyaai.formats.track import Track
from pyaai.inference.manifest import Provenance, compute_sha256, read_provenance
from pyaai.models.base import load_model, resolve_model_path
from pyaai.report.anatomy import append_channels
from pyaai.report.clip import MAX_CLIP_SECONDS, Clip, crop_track, describe_truncation
from pyaai.report.landmarks import GestureTier, read_gesture_tiers
from pyaai.report.options import ViewOptions
from pyaai.report.recording import describe_model, format_model_name
from pyaai.report.sources import (
    crop_audio,
    is_data_directory,
    read_audio_source,
    read_label_source,
    read_track_source,
    read_utterance_tiers,
    select_tiers,
)
from pyaai.tables.datadir import DataDir

MAX_TIERS = 16
# Audio and a track whose ends differ by more than this probably do not belong together.
MAX_END_MISMATCH_SECONDS = 2.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrackOrigin:
    """Where a track comes from: its legend name, details for the header, and its anatomy."""

    track_name: str
    details: dict[str, str] = field(default_factory=dict)
    reference: TractReference | None = None
    simulated: bool = False


def read_clip(
    path: str,
    options: ViewOptions,
    gesture_paths: Sequence[str] = (),
    read_options: EmaReadOptions | None = None,
) -> tuple[Clip, bool]:
    """Return the clip of a track, and whether its data or its model is simulated.

    Args:
        path: An EMA file, a data directory, or an output directory of steps/decode.sh.
        options: The audio, labels and interval to show.
        gesture_paths: Tables that `ema-gestures` wrote.
        read_options: How to read `path`, if it is a file.
    """
    key = options.utterance
    name = key or Path(path).stem
    file = read_track_source(path, key, read_options)
    origin = _find_origin(path, options)
    gesture_tiers = [tier for p in gesture_paths for tier in read_gesture_tiers(p, name)]
    tiers = _read_tiers(path, file, options)
    text = DataDir(path).text.get(key, "") if is_data_directory(path) else file.text

    first_time, last_time = float(file.track.times[0]), float(file.track.times[-1])
    start = max(options.start, first_time) if options.start else min(0, first_time)
    if not options.start and not (options.audio or file.audio):
        start = first_time
    requested_end = math.inf if options.end == -1 else options.end
    end = min(requested_end, start + MAX_CLIP_SECONDS)
    notices = [describe_truncation(start, last_time)] if end < min(requested_end, last_time) else []

    variable_names = [*options.select, *(tier.channel for tier in gesture_tiers)]
    track = _add_tract_variables(file.track, variable_names, origin.reference)
    with error_context(path):
        if not len((track := crop_track(track, start, end)).times):
            raise InputError(
                f"the track spans {first_time:g} to {last_time:g} s and has no frames from "
                f"{start:g} to {end:g} s"
            )
        track.select(options.select)
    overlay = None
    if options.measured:
        overlay = read_track_source(options.measured, key).track
        overlay = _add_tract_variables(overlay, variable_names, origin.reference)
        if not set(overlay.channels) & set(track.channels):
            raise InputError(f"{options.measured}: the track shares no channel with {path}")
        overlay = crop_track(overlay, start, end)
    audio_start = max(0, start)
    audio = _read_audio(path, file, options, (audio_start, end))
    notices += _list_mismatches(name, track, audio, audio_start, gesture_tiers)
    for notice in notices:
        logger.warning("%s", notice)

    details = origin.details | _describe_content(file.track, gesture_tiers)
    clip = Clip(
        name, track, audio, audio_start, overlay, tiers, gesture_tiers, origin.reference, text or ""
    )
    clip = replace(clip, details=details, notices=notices, track_name=origin.track_name)
    return clip, origin.simulated


def _find_origin(path: str, options: ViewOptions) -> TrackOrigin:
    provenance = read_provenance(path) if Path(path).is_file() else None
    if options.model:
        model = load_model(options.model)
        speaker = options.speaker or None
        if not speaker and provenance and provenance.coordinate_frame in model.selectable_speakers:
            speaker = provenance.coordinate_frame
        with error_context(options.model):
            frame = model.get_coordinate_frame(speaker)
        details = describe_model(format_model_name(options.model, model.system), frame.name)
        return TrackOrigin("predicted", details, frame.tract_reference, model.training.simulated)
    if provenance:
        model_name = format_model_name(provenance.model, provenance.system)
        details = describe_model(model_name, provenance.coordinate_frame)
        return TrackOrigin("predicted", details, _load_reference(provenance), provenance.simulated)
    if is_data_directory(path):
        data = DataDir(path)
        speaker = data.utt2spk.get(options.utterance, "")
        details = {"Source": "measured EMA", "Millimetres of": f"speaker {speaker}"}
        return TrackOrigin(
            "measured", details, fit_references(data, [speaker])[speaker], data.simulated
        )
    name = Path(path).resolve().name
    return TrackOrigin(name, {"Source": name, "Millimetres of": "the file's own coordinate frame"})


def _load_reference(provenance: Provenance) -> TractReference | None:
    """Return the anatomy in the model that made a track, if that model is still available."""
    try:
        if compute_sha256(resolve_model_path(provenance.model)) != provenance.model_sha256:
            raise InputError(f"{provenance.model} has changed since it made the track")
        references = load_model(provenance.model).training.tract_references
        return references.get(provenance.coordinate_frame)
    except (InputError, OSError) as error:
        logger.warning("the anatomy is estimated from the track, not the model: %s", error)
        return None


def _read_tiers(path: str, file: EmaFile, options: ViewOptions) -> list[Tier]:
    tiers = file.tiers
    if options.labels:
        tiers = read_label_source(options.labels, options.utterance)
    elif is_data_directory(path):
        tiers = read_utterance_tiers(DataDir(path), options.utterance)
    with error_context(options.labels or path):
        if len(tiers := select_tiers(tiers, options.tier)) > MAX_TIERS:
            raise InputError(
                f"the labels have {len(tiers)} tiers; choose at most {MAX_TIERS} with --tier"
            )
    return tiers


def _read_audio(
    path: str, file: EmaFile, options: ViewOptions, span: tuple[float, float]
) -> Audio | None:
    if source := options.audio or (path if is_data_directory(path) else ""):
        return read_audio_source(source, options.utterance, span, options.audio_channel)
    with error_context(path):
        return file.audio and crop_audio(file.audio, *span)


def _add_tract_variables(
    track: Track, names: Sequence[str], reference: TractReference | None
) -> Track:
    """Append those of `names` that are tract variables and that the sensors of `track` allow."""
    if not (variables := [n for n in list_available_variables(track.channels) if n in names]):
        return track
    computed = compute_tract_variables(track, reference or fit_reference([track]))
    return append_channels(track, computed.select(variables))


def _list_mismatches(
    name: str,
    track: Track,
    audio: Audio | None,
    audio_start: float,
    gesture_tiers: Sequence[GestureTier],
) -> list[str]:
    """Return a notice for each input that seems to belong to another recording."""
    notices = []
    if audio and abs((end := audio_start + audio.duration) - track.times[-1]) > (
        MAX_END_MISMATCH_SECONDS
    ):
        notices.append(f"The audio ends at {end:.1f} s, but the track at {track.times[-1]:.1f} s.")
    names = {"", *track.channels, *(split_channel(channel)[0] for channel in track.channels)}
    for tier in gesture_tiers:
        if Path(tier.file).name != Path(name).name:
            notices.append(f"The gestures were measured on {tier.file}, not on {name}.")
        if tier.channel not in names:
            notices.append(f"The gestures were measured on {tier.channel}, which the track lacks.")
    return notices


def _describe_content(track: Track, gesture_tiers: Sequence[GestureTier]) -> dict[str, str]:
    details = {}
    if len(track.times) > 1:
        details["Frame rate"] = f"{1 / np.median(np.diff(track.times)):.4g} Hz"
    if gesture_tiers:
        gesture_count = sum(len(tier.gestures) for tier in gesture_tiers)
        token_count = sum(tier.token_count for tier in gesture_tiers)
        details["Gestures"] = f"found for {gesture_count} of {token_count} tokens"
    return details
