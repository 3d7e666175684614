"""The inversion system of a feed-forward network: features, network and track generation."""

from dataclasses import asdict, dataclass, field

import numpy as np

from pyaai.errors import InputError
from pyaai.models.base import InversionOptions, Prediction
from pyaai.models.feedforward.network import Network
from pyaai.models.feedforward.options import TargetOptions
from pyaai.signal.frontend import Frontend
from pyaai.signal.mlpg import generate_track
from pyaai.signal.smoothing import apply_low_pass
from pyaai.training.normalization import Normalizer, average_normalizers
from pyaai.utils.arrays import Matrix, Vector


@dataclass(frozen=True)
class NetworkSystem:
    """An acoustic front end and a network.

    If `speaker_normalizers` is empty, the network predicts mm. Otherwise it predicts z-scores,
    which each speaker's normalizer converts to mm in that speaker's coordinate frame.
    """

    frontend: Frontend
    network: Network
    targets: TargetOptions = field(default_factory=TargetOptions)
    speaker_normalizers: dict[str, Normalizer] = field(default_factory=dict)

    @property
    def has_speaker_outputs(self) -> bool:
        return bool(self.speaker_normalizers)

    @property
    def sample_rate(self) -> int:
        """The rate of the samples that `invert` takes, in Hz."""
        return self.frontend.sample_rate

    def invert(self, samples: Vector, request: InversionOptions) -> Prediction:
        """Invert mono, level-normalized `samples` for the speaker that `request` names."""
        return self.invert_features(self.frontend.compute_features(samples), request.speaker)

    def invert_features(self, features: Matrix, speaker: str | None = None) -> Prediction:
        """Invert the front end's (frames, dimensions) `features` to a track in mm.

        The track is in the coordinate frame of `speaker`, or for None in the average frame of the
        training speakers.
        """
        values, variances = self.network.predict_gaussians(features)
        if self.targets.delta_targets:
            values = generate_track(values, variances)
        if self.targets.low_pass:
            values = apply_low_pass(values, self.targets.low_pass, 1000 / self.frontend.frame_shift)
        if self.speaker_normalizers:
            values = self._get_speaker_normalizer(speaker).denormalize(values)
        return Prediction(self.frontend.get_frame_times(len(values)), values)

    def predict_gaussians(
        self, features: Matrix, speaker: str | None = None
    ) -> tuple[Matrix, Matrix]:
        """Return (frames, targets) means in mm and variances in mm², before MLPG or filtering.

        `features` and `speaker` are as in `invert_features`.
        """
        means, variances = self.network.predict_gaussians(features)
        if not self.speaker_normalizers:
            return means, variances
        normalizer = extend_to_targets(self._get_speaker_normalizer(speaker), self.targets)
        return normalizer.denormalize(means), variances * normalizer.scale**2

    def extract_bottleneck(self, samples: Vector, times: Vector) -> Matrix:
        """Return the (len(times), units) bottleneck features of `samples` at `times`, in s."""
        values = self.network.compute_bottleneck(self.frontend.compute_features(samples))
        frame_times = self.frontend.get_frame_times(len(values))
        nearest_frames = np.interp(times, frame_times, np.arange(len(values))).round()
        return values[nearest_frames.astype(int)]

    def describe(self) -> dict[str, object]:
        """Return the network's sizes and settings, for display."""
        architecture = self.network.architecture
        widths = architecture.get_layer_widths(*self.network.frame_widths)
        return {
            "input frames": f"{2 * architecture.context + 1}, {architecture.stride} apart",
            "layers": " ".join(map(str, widths)),
            "activation": architecture.activation,
            "output": architecture.output,
            "parameters": self.network.parameter_count,
        }

    def _get_speaker_normalizer(self, speaker: str | None) -> Normalizer:
        """Return the normalizer of a training speaker, or else the average over the speakers."""
        average = average_normalizers(self.speaker_normalizers.values())
        if speaker is None or speaker not in self.speaker_normalizers:
            return average
        normalizer = self.speaker_normalizers[speaker]
        # A channel that was not recorded for this speaker has the other speakers' statistics.
        is_missing = np.isnan(normalizer.offset)
        return Normalizer(
            np.where(is_missing, average.offset, normalizer.offset),
            np.where(is_missing, average.scale, normalizer.scale),
        )


def extend_to_targets(normalizer: Normalizer, options: TargetOptions) -> Normalizer:
    """Extend a `normalizer` of positions to the target columns that `options` selects.

    Deltas have the scale of their channel, and no offset.
    """
    if not options.delta_targets:
        return normalizer
    offset = np.pad(normalizer.offset, (0, 2 * len(normalizer.offset)))
    return Normalizer(offset, np.tile(normalizer.scale, 3))


def check_same_frontend(
    first: Frontend, first_name: object, second: Frontend, second_name: object
) -> None:
    """Raise an error that names the differing option if the front ends are not equal.

    `first_name` and `second_name` say where `first` and `second` come from.
    """
    for name, value in asdict(first).items():
        if value != (other_value := getattr(second, name)):
            raise InputError(
                f"the feature settings differ: --{name.replace('_', '-')} is {value} in "
                f"{first_name}, but {other_value} in {second_name}"
            )
