"""Inversion by a pretrained encoder, with a linear output for each speaker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pyaai.errors import InputError
from pyaai.models.base import DEVICES, InversionOptions, Model, Prediction, load_model
from pyaai.models.encoder.affine import Affine
from pyaai.models.encoder.extractor import FeatureExtractor
from pyaai.models.encoder.options import SAMPLE_RATE
from pyaai.models.encoder.windows import interpolate_frames, smooth_frames
from pyaai.training.normalization import Normalizer
from pyaai.utils.arrays import Matrix, Vector

if TYPE_CHECKING:
    from pyaai.models.encoder.module import EncoderModule

TRACK_RATE = 100


@dataclass(frozen=True)
class SpeakerHead:
    """Maps from features to z-scored positions and their log deviations, and from those to mm.

    The `normalizer` is NaN in the channels for which the speaker had no EMA.
    """

    normalizer: Normalizer
    mean: Affine
    log_std: Affine | None = None

    def predict_positions(self, features: Matrix, cutoff_hz: float) -> Matrix:
        """Turn (frames, width) `features` into (frames, channels) mm, low-passed at `cutoff_hz`."""
        return self.normalizer.denormalize(smooth_frames(self.mean(features), cutoff_hz))

    def predict_deviations(self, features: Matrix) -> Matrix | None:
        """Turn (frames, width) `features` into (frames, channels) standard deviations in mm."""
        if self.log_std is None:
            return None
        return np.exp(self.log_std(features)) * self.normalizer.scale

    def standardize_errors(self, features: Matrix, targets: Matrix, cutoff_hz: float) -> Matrix:
        """Return the (frames, channels) errors from `targets`, divided by the deviations."""
        deviations = self.predict_deviations(features)
        assert deviations is not None
        return (self.predict_positions(features, cutoff_hz) - targets) / deviations

    def scale_std(self, factors: Vector) -> "SpeakerHead":
        """Return a copy whose deviations are multiplied by (channels,) `factors`."""
        assert self.log_std is not None
        log_std = replace(self.log_std, bias=self.log_std.bias + np.log(factors))
        return replace(self, log_std=log_std)


@dataclass(frozen=True)
class EncoderSystem:
    """A feature extractor, an output for each known speaker, and one for all other speakers."""

    extractor: FeatureExtractor
    speakers: dict[str, SpeakerHead]
    independent: SpeakerHead
    bottleneck: Affine | None = None
    low_pass: float = 0.0

    @property
    def sample_rate(self) -> int:
        return SAMPLE_RATE

    @property
    def supported_devices(self) -> tuple[str, ...]:
        return DEVICES

    def invert(self, samples: Vector, options: InversionOptions) -> Prediction:
        """Invert level-normalized `samples` at 16 kHz."""
        return self.invert_batch([samples], [options])[0]

    def invert_batch(
        self, recordings: Sequence[Vector], options: Sequence[InversionOptions]
    ) -> list[Prediction]:
        """Invert several `recordings` together, on the device of the first of their `options`."""
        features = self.extractor.iter_features(recordings, options[0].device)
        return [
            self.predict_track(matrix, len(samples), item.speaker)
            for matrix, samples, item in zip(features, recordings, options, strict=True)
        ]

    def predict_track(self, features: Matrix, sample_count: int, speaker: str | None) -> Prediction:
        """Turn the (frames, width) `features` of `sample_count` samples into a 100 Hz track."""
        head = self.get_head(speaker)
        times = np.arange(sample_count * TRACK_RATE // SAMPLE_RATE + 1) / TRACK_RATE
        values = interpolate_frames(head.predict_positions(features, self.low_pass), times)
        deviations = head.predict_deviations(features)
        if deviations is None:
            return Prediction(times, values)
        return Prediction(times, values, interpolate_frames(deviations, times))

    def get_head(self, speaker: str | None) -> SpeakerHead:
        """Return the output of `speaker`, or the speaker-independent one for None."""
        return self.independent if speaker is None else self.speakers[speaker]

    def extract_bottleneck(self, samples: Vector, times: Vector) -> Matrix:
        """Return the (len(times), units) bottleneck of `samples` at 16 kHz, at `times` in s."""
        return self.project_bottleneck(self.extractor.extract_features(samples), times)

    def project_bottleneck(self, features: Matrix, times: Vector) -> Matrix:
        """Return the (len(times), units) bottleneck of (frames, width) `features`."""
        if self.bottleneck is None:
            raise InputError("the model is a linear probe, which has no bottleneck")
        return interpolate_frames(self.bottleneck(features), times)

    def create_module(self, speaker: str | None = None) -> "EncoderModule":
        """Return the model as a differentiable `torch.nn.Module`, with the output of `speaker`."""
        from pyaai.models.encoder.module import EncoderModule

        if self.low_pass:
            raise InputError("a model that was trained with --low-pass has no torch module")
        return EncoderModule(self.extractor, self.get_head(speaker))

    def describe(self) -> dict[str, object]:
        extractor = self.extractor
        description: dict[str, object] = {
            "encoder": extractor.pretrained.name,
            "encoder revision": extractor.pretrained.revision,
            "encoder layers": " ".join(map(str, extractor.layers)),
            "head": "temporal" if extractor.head_config else "linear",
        }
        if extractor.head_config:
            description["bottleneck"] = extractor.head_config.bottleneck
            description["parameters"] = sum(array.size for array in extractor.weights.values())
        return description


def load_encoder_model(path: str | Path) -> tuple[Model, EncoderSystem]:
    """Read the model in `path`, which must be an encoder system."""
    model = load_model(path)
    if not isinstance(model.inverter, EncoderSystem):
        raise InputError(
            f"{path}: the model's system is {model.system}; expected a model of encoder-train"
        )
    return model, model.inverter
