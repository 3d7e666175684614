"""The Python interface to trained models: `pyaai.load_model` and the object that it returns."""

import numbers
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from pyaai.articulation.tract_variables import (
    REQUIRED_SENSORS,
    compute_tract_variables,
    fit_reference,
)
from pyaai.errors import InputError
from pyaai.formats.audio import Audio, Recording, select_channel
from pyaai.formats.track import Track
from pyaai.inference.pipeline import invert_audio, invert_recording
from pyaai.inference.source_features import SOURCE_CHANNELS, append_source_features
from pyaai.models import base
from pyaai.models.base import DifferentiableInverter, InversionOptions, Model
from pyaai.signal.framing import check_rate

if TYPE_CHECKING:
    import torch

    from pyaai.inference.streaming import InversionStream

MAX_AUDIO_CHANNELS = 64
SIMULATED_WARNING = "the model was trained on simulated data; its tracks do not show real speech"


@dataclass(frozen=True)
class LoadedModel:
    """A trained `model` that is ready to invert speech on `device`."""

    model: Model
    device: str = "cpu"

    def __post_init__(self) -> None:
        self.model.check_device(self.device)
        # Load lazy resources now, so that a missing encoder is not reported for every recording.
        inverter = self.model.inverter
        silence = np.zeros(inverter.sample_rate // 10, np.float32)
        inverter.invert(silence, InversionOptions(device=self.device))

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the predicted channels, in output order."""
        return self.model.training.channels

    @property
    def speakers(self) -> tuple[str, ...]:
        """The training speakers, which the argument `speaker` may name."""
        return self.model.training.speakers

    def invert(
        self,
        audio: str | Path | BinaryIO | bytes | ArrayLike,
        rate: int | None = None,
        *,
        speaker: str | None = None,
        text: str | None = None,
        channel: int = 0,
        realign: bool = True,
        check_bandwidth: bool = True,
        source_features: bool = False,
    ) -> Track:
        """Predict the articulator positions of one recording.

        Args:
            audio: An audio file, as a path, a binary file object or bytes; or an array or tensor
                of shape (samples,) or (samples, channels), at any level.
            rate: The sample rate of an array or tensor, in Hz. A file has its own.
            speaker: The training speaker whose coordinates to predict; None for an unseen speaker.
            text: The transcript, which phone HMMs use for forced alignment.
            channel: The index of the audio channel, from 0.
            realign: Whether HMM systems run a second alignment pass with their first track.
            check_bandwidth: Whether to reject telephone-band audio that the model cannot invert.
            source_features: Whether to add the channels f0_hz, periodicity and loudness_db.

        Returns:
            A track with (frames,) `times` in s, (frames, channels) `values` in mm and, if the
            model predicts uncertainty, `deviations` of the same shape.
        """
        if self.model.training.simulated:
            warnings.warn(SIMULATED_WARNING, stacklevel=2)
        _check_type("speaker", speaker, str | None, "a string")
        _check_type("text", text, str | None, "a string")
        _check_type("channel", channel, numbers.Integral, "an integer")
        self.model.check_speaker(speaker)
        options = InversionOptions(
            speaker, text, realign, check_bandwidth, self.device, source_features
        )
        if isinstance(audio, numbers.Number):
            raise InputError(
                f"audio is the number {audio}; the order of the arguments is invert(audio, rate)"
            )
        if (recording := _convert_to_recording(audio)) is None:
            return invert_audio(self.model, _convert_to_audio(audio, rate, channel), options)
        if rate is not None:
            raise InputError(f"rate is {rate!r}, but an audio file has its own rate; leave it out")
        return invert_recording(self.model, recording, options, channel)

    def tract_variables(self, track: Track, speaker: str | None = None) -> Track:
        """Convert `track`, which was inverted for `speaker`, to tract variables in mm.

        The palate is that of the track's coordinate frame. If the model has no fixed frame for
        unseen speakers, the palate is estimated from `track` itself. Source features are kept.
        """
        _check_type("track", track, Track, "a Track")
        _check_type("speaker", speaker, str | None, "a string")
        reference = self.model.get_coordinate_frame(speaker).tract_reference
        if set(track.channels) <= {*REQUIRED_SENSORS, *SOURCE_CHANNELS}:
            return track
        variables = compute_tract_variables(track, reference or fit_reference([track]))
        if set(SOURCE_CHANNELS) <= set(track.channels):
            return append_source_features(variables, track.select(SOURCE_CHANNELS))
        return variables

    def create_stream(self, sample_rate: int, speaker: str | None = None) -> "InversionStream":
        """Start inverting live audio at `sample_rate` Hz, in the coordinates of `speaker`.

        Only a causal model can stream.
        """
        from pyaai.inference.streaming import InversionStream

        return InversionStream(self.model, _convert_to_rate(sample_rate), speaker)

    def to_torch(self, speaker: str | None = None) -> "torch.nn.Module":
        """Return the model as a differentiable module that takes padded batches of waveforms.

        Its tracks are in the coordinates of `speaker`.
        """
        self.model.check_speaker(speaker)
        inverter = self.model.inverter
        if not isinstance(inverter, DifferentiableInverter):
            raise InputError(
                f"the system {self.model.system} has no PyTorch module; "
                "use small, large, or another streaming or encoder model"
            )
        return inverter.create_module(speaker).to(self.device)


def load_model(path: str | Path, device: str = "cpu") -> LoadedModel:
    """Load a model of any system.

    Args:
        path: A model file.
        device: "cpu", or "cuda" for a system that can run on a GPU.
    """
    return LoadedModel(base.load_model(path), str(device))


def _check_type(name: str, value: object, expected_type: Any, description: str) -> None:
    if not isinstance(value, expected_type):
        raise InputError(f"{name} must be {description}, not of type {type(value).__name__}")


def _convert_to_recording(audio: Any) -> Recording | None:
    """Return the path or the content of an audio file, or None if `audio` is not a file."""
    if isinstance(audio, str | os.PathLike):
        return Path(audio)
    if isinstance(audio, bytes):
        return audio
    if not hasattr(audio, "read"):
        return None
    try:
        content = audio.read()
    except (OSError, ValueError) as error:
        raise InputError(f"the audio file object is not readable as bytes ({error})") from None
    if not isinstance(content, bytes):
        raise InputError("the audio file object is not readable as bytes; open it with mode 'rb'")
    return content


def _convert_to_rate(rate: object) -> int:
    if not isinstance(rate, numbers.Real) or not float(rate).is_integer():
        actual = rate if isinstance(rate, numbers.Real) else f"of type {type(rate).__name__}"
        raise InputError(f"the sample rate must be a whole number of Hz, not {actual}")
    check_rate(whole_rate := round(float(rate)))
    return whole_rate


def _convert_to_audio(values: Any, rate: object, channel: int) -> Audio:
    if rate is None:
        raise InputError("an array of samples needs its sample rate: invert(samples, rate)")
    rate = _convert_to_rate(rate)
    if hasattr(values, "detach"):  # A torch tensor, which may need gradients or be on a GPU.
        values = values.detach().cpu().float()
    try:
        samples = np.asarray(values).astype(np.float32, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError(
            "audio must be a file or a rectangular array of real numbers, "
            f"but this {type(values).__name__} is neither"
        ) from None
    columns = samples[:, None] if samples.ndim == 1 else samples
    if columns.ndim != 2 or columns.shape[1] > MAX_AUDIO_CHANNELS or not columns.size:
        raise InputError(
            f"audio must have the shape (samples,) or (samples, channels), not {samples.shape}"
        )
    return select_channel(columns, rate, channel)
