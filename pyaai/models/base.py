"""The contents of a model file, and the interfaces that every inversion system implements."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from pyaai.articulation.speaker_references import fit_references
from pyaai.articulation.tract_variables import TractReference
from pyaai.errors import InputError
from pyaai.models.serialization import load_dataclass, save_dataclass
from pyaai.signal.bandwidth import TELEPHONE_RATE, has_narrow_band
from pyaai.tables.datadir import DataDir
from pyaai.utils.arrays import Matrix, Vector

if TYPE_CHECKING:
    import torch

# A module is imported only when a file names its class, so loading an HMM does not import torch.
INVERTER_MODULES = {
    "HmmSystem": "pyaai.models.hmm.system",
    "NetworkSystem": "pyaai.models.feedforward.system",
    "EnhancedSystem": "pyaai.models.enhancement.system",
    "EncoderSystem": "pyaai.models.encoder.system",
    "StreamingSystem": "pyaai.models.streaming.system",
}
BUNDLED_MODELS = ("small", "large")
BUNDLED_DIRECTORY = Path(__file__).with_name("bundled")
DEVICES = ("cpu", "cuda")


@dataclass(frozen=True)
class InversionOptions:
    """The options for inverting one recording.

    Attributes:
        speaker: The training speaker whose coordinates to predict; None for an unseen speaker.
        text: The transcript, which phone HMMs use for forced alignment.
        realign: Whether HMM systems run a second alignment pass with their first track.
        check_bandwidth: Whether to reject telephone-band audio that the model cannot invert.
        device: One of `DEVICES`.
        source_features: Whether to add F0, periodicity and loudness; inverters ignore it.
    """

    speaker: str | None = None
    text: str | None = None
    realign: bool = True
    check_bandwidth: bool = True
    device: str = "cpu"
    source_features: bool = False


@dataclass(frozen=True)
class Prediction:
    """(frames,) times in s, and (frames, channels) positions and standard deviations in mm."""

    times: Vector
    values: Matrix
    deviations: Matrix | None = None


class Inverter(Protocol):
    """A trained system: a frozen dataclass of arrays and settings.

    A system that can run on a GPU also has a property `supported_devices`, a subset of `DEVICES`.
    One that ignores `InversionOptions.speaker` has a property `has_speaker_outputs` that is false.
    A system with a fixed look-ahead has a property `is_causal`, which is true; its `invert` gets a
    whole recording at its original level, as any object that supports `len` and slicing. The
    protocols below are optional too.
    """

    @property
    def sample_rate(self) -> int:
        """The rate, in Hz, of the samples that `invert` takes."""

    def invert(self, samples: Vector, options: InversionOptions, /) -> Prediction:
        """Invert (samples,) mono audio, which is level-normalized unless the system is causal."""

    def describe(self) -> dict[str, object]:
        """Return the system's sizes and settings, for display only."""


@runtime_checkable
class BatchingInverter(Protocol):
    """A system that is faster on several recordings at once."""

    def invert_batch(
        self, samples: Sequence[Vector], options: Sequence[InversionOptions], /
    ) -> list[Prediction]:
        """Return `invert(samples[i], options[i])` for every i. All options name the same device."""


@runtime_checkable
class DifferentiableInverter(Protocol):
    """A system that is available as a PyTorch module."""

    def create_module(self, speaker: str | None = None) -> "torch.nn.Module":
        """Return a module that maps padded waveforms and their lengths to `speaker`'s tracks."""


@dataclass(frozen=True)
class TrainingMetadata:
    """The properties of the training data that inference needs.

    Attributes:
        channels: The names of the predicted channels, in output order.
        speakers: The speakers that `InversionOptions.speaker` may name.
        simulated: Whether any of the training data was simulated.
        narrow_band: Whether the training data included telephone-band audio.
        tract_references: The palate and sensor medians of each coordinate frame, by name.
        reference_speaker: The coordinate frame of tracks for which no speaker is named. It may be
            a key of `tract_references` only, such as "average". It is empty if the model has one
            speaker, or no fixed frame for unseen speakers.
    """

    channels: tuple[str, ...]
    speakers: tuple[str, ...]
    simulated: bool
    narrow_band: bool = False
    tract_references: dict[str, TractReference] = field(default_factory=dict)
    reference_speaker: str = ""

    @classmethod
    def from_data_dir(cls, data: DataDir) -> "TrainingMetadata":
        """Measure the metadata of the training directory `data`."""
        return cls(
            channels=tuple(data.channels),
            speakers=tuple(data.speakers),
            simulated=data.simulated,
            narrow_band=has_narrow_band(audio for _, audio in data.waves()),
            tract_references=fit_references(data, data.speakers),
        )


@dataclass(frozen=True)
class CoordinateFrame:
    """The speaker whose millimetres a track is in, and that speaker's palate and sensor medians.

    `name` is empty, and `tract_reference` is None, if the track is in no one speaker's frame.
    """

    name: str
    tract_reference: TractReference | None


@dataclass(frozen=True)
class Model:
    """The name of a system, the metadata of its training data, and its trained inverter."""

    system: str
    training: TrainingMetadata
    inverter: Inverter

    @property
    def accepts_telephone_band(self) -> bool:
        return self.training.narrow_band or self.inverter.sample_rate <= TELEPHONE_RATE

    @property
    def is_causal(self) -> bool:
        return bool(getattr(self.inverter, "is_causal", False))

    @property
    def supported_devices(self) -> tuple[str, ...]:
        return tuple(getattr(self.inverter, "supported_devices", ("cpu",)))

    @property
    def selectable_speakers(self) -> tuple[str, ...]:
        """The training speakers, or none if the model pools several into one output."""
        speakers = self.training.speakers
        is_pooled = len(speakers) > 1 and not getattr(self.inverter, "has_speaker_outputs", True)
        return () if is_pooled else speakers

    def check_speaker(self, speaker: str | None) -> None:
        """Raise InputError unless `speaker` is None or one of `selectable_speakers`."""
        if speaker is not None and not self.selectable_speakers:
            raise InputError(
                f"the model has one output for all of its speakers, so it cannot predict the "
                f"coordinates of {speaker!r}; name no speaker, or train a model for each speaker"
            )
        if speaker is not None and speaker not in self.training.speakers:
            raise InputError(
                f"the model has no speaker {speaker!r}, only {', '.join(self.training.speakers)}; "
                "name one of them, or none"
            )

    def check_device(self, device: str) -> None:
        """Raise InputError unless the system can run on `device`."""
        if device not in DEVICES:
            raise InputError(f"the device must be {' or '.join(DEVICES)}, not {device!r}")
        if device not in self.supported_devices:
            raise InputError(
                f"the system {self.system} cannot run on the device {device!r}; "
                f"use {' or '.join(self.supported_devices)}"
            )

    def get_coordinate_frame(self, speaker: str | None = None) -> CoordinateFrame:
        """Return the frame of the tracks inverted for `speaker`, or for an unseen one if None."""
        self.check_speaker(speaker)
        training = self.training
        only_speaker = training.speakers[0] if len(training.speakers) == 1 else ""
        name = speaker or training.reference_speaker or only_speaker
        return CoordinateFrame(name, training.tract_references.get(name))

    def describe(self) -> dict[str, object]:
        """Return the model's properties, for display only."""
        description: dict[str, object] = {
            "system": self.system,
            "data": "simulated" if self.training.simulated else "real",
            "speakers": " ".join(self.training.speakers),
            "channels": " ".join(self.training.channels),
            "sample rate": self.inverter.sample_rate,
            "telephone-band audio": "accepted" if self.accepts_telephone_band else "refused",
        }
        if self.training.reference_speaker:
            description["reference speaker"] = self.training.reference_speaker
        return description | self.inverter.describe()


def resolve_model_path(model: str | Path) -> Path:
    """Return the file that `model`, a path or the name of an installed bundled model, refers to."""
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"the model must be a path, not an object of type {type(model).__name__}")
    if (name := os.fspath(model)) not in BUNDLED_MODELS:
        return Path(name)
    if not (bundled_path := BUNDLED_DIRECTORY / f"{name}.aai").is_file():
        return Path(name)
    if os.path.isfile(name):
        raise InputError(
            f"{name!r} is both a bundled model and a file in the current directory; give "
            f"{os.path.abspath(name)} for the file, or {bundled_path} for the bundled model"
        )
    return bundled_path


def save_model(path: str | Path, model: Model) -> None:
    """Write `model` to the file `path`."""
    save_dataclass(path, model)


def load_model(path: str | Path) -> Model:
    """Read the model file `path`, or the bundled model of that name."""
    return load_dataclass(resolve_model_path(path), Model, INVERTER_MODULES)
