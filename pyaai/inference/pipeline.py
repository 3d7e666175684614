"""The steps from audio to a track that every system shares.

They are resampling, the bandwidth check, level normalization, and chunking of long recordings.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import cast

from pyaai.errors import InputError, error_context
from pyaai.formats.audio import Audio, Recording
from pyaai.formats.track import Track
from pyaai.inference.chunks import invert_in_chunks
from pyaai.inference.recordings import open_resampled, resample_audio
from pyaai.inference.source_features import append_source_features, compute_source_features
from pyaai.models.base import BatchingInverter, InversionOptions, Model, Prediction
from pyaai.signal.bandwidth import is_narrow_band
from pyaai.signal.level import Samples, measure_gain, normalize_level
from pyaai.utils.arrays import Vector

# A transcript cannot be split into chunks, and forced alignment needs memory quadratic in length.
MAX_TRANSCRIBED_SECONDS = 120


def invert_recording(
    model: Model, recording: Recording, options: InversionOptions, channel: int = 0
) -> Track:
    """Invert `channel` of the audio file `recording`, without holding all of it in memory."""
    with (
        open_resampled(model, recording, channel) as samples,
        nullcontext() if isinstance(recording, bytes) else error_context(recording),
    ):
        return invert_samples(model, samples, options)


def invert_audio(model: Model, audio: Audio, options: InversionOptions) -> Track:
    """Invert mono `audio` at any sample rate and level."""
    return invert_samples(model, resample_audio(model, audio), options)


def invert_samples(model: Model, samples: Samples, options: InversionOptions) -> Track:
    """Invert (samples,) mono audio at the model's sample rate, and at any level."""
    _check_bandwidth(model, samples, options)
    return _build_track(model, samples, options, _predict_positions(model, samples, options))


def invert_batch(
    model: Model, batch: Sequence[Vector], options: Sequence[InversionOptions]
) -> list[Track]:
    """Return `invert_samples(model, batch[i], options[i])` for every i.

    The recordings must be shorter than one chunk. A system that supports batches gets them at once.
    """
    inverter, pairs = model.inverter, list(zip(batch, options, strict=True))
    if not isinstance(inverter, BatchingInverter):
        return [invert_samples(model, *pair) for pair in pairs]
    for pair in pairs:
        _check_bandwidth(model, *pair)
    if not model.is_causal:
        batch = [normalize_level(samples, model.inverter.sample_rate) for samples in batch]
    predictions = inverter.invert_batch(batch, options)
    return [_build_track(model, *pair, p) for pair, p in zip(pairs, predictions, strict=True)]


def _predict_positions(model: Model, samples: Samples, options: InversionOptions) -> Prediction:
    inverter, rate = model.inverter, model.inverter.sample_rate
    if model.is_causal:
        # Level normalization and cross-fading look ahead, so the result would differ from a stream.
        return inverter.invert(cast(Vector, samples), options)
    gain = measure_gain(samples, rate)

    def invert_span(start: int, stop: int) -> Prediction:
        return inverter.invert(gain.apply(samples[start:stop], start), options)

    if options.text is None:
        return invert_in_chunks(invert_span, len(samples), rate)
    if len(samples) > MAX_TRANSCRIBED_SECONDS * rate:
        raise InputError(
            f"the audio lasts {len(samples) / rate:.0f} s, and the limit with a transcript is "
            f"{MAX_TRANSCRIBED_SECONDS} s; cut it into segments, or give no text"
        )
    return invert_span(0, len(samples))


def _check_bandwidth(model: Model, samples: Samples, options: InversionOptions) -> None:
    if (
        options.check_bandwidth
        and not model.accepts_telephone_band
        and is_narrow_band(samples, model.inverter.sample_rate)
    ):
        raise InputError(
            "the audio is telephone-band, with no speech above about 5 kHz, and this "
            f"{model.system} model would give a wrong track; use a model trained on such audio, "
            "as `encoder` is, or --check-bandwidth=false if the audio is in fact wide-band"
        )


def _build_track(
    model: Model, samples: Samples, options: InversionOptions, prediction: Prediction
) -> Track:
    channels = model.training.channels
    track = Track(prediction.times, prediction.values, channels, prediction.deviations)
    if not options.source_features:
        return track
    source = compute_source_features(samples, model.inverter.sample_rate, track.times)
    return append_source_features(track, source)
