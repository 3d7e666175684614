"""Options of streaming-train. Importing this module does not import torch."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pyaai.models.streaming.config import CausalNetworkConfig
from pyaai.training.augmentation_options import AugmentationOptions, CropOptions
from pyaai.training.options import TrainingOptions
from pyaai.utils.options import check_option_range, option

Value = TypeVar("Value")


def _override(cls: type[Any], name: str, default: Value) -> Value:
    """Redeclare the option `name` of `cls` with another `default`."""
    (inherited,) = (item for item in dataclasses.fields(cls) if item.name == name)
    return field(default=default, metadata=inherited.metadata)


@dataclass(frozen=True)
class StreamingCropOptions(CropOptions):
    crop_seconds: float = _override(CropOptions, "crop_seconds", 4.0)
    splice: float = _override(CropOptions, "splice", 0.5)
    pause: float = _override(CropOptions, "pause", 0.15)


@dataclass(frozen=True)
class StreamingAugmentationOptions(AugmentationOptions):
    """Without a pretrained encoder, all robustness to voices and rooms comes from augmentation."""

    formant_shift: float = _override(AugmentationOptions, "formant_shift", 0.12)
    equalizer: float = _override(AugmentationOptions, "equalizer", 5.0)
    reverb: float = _override(AugmentationOptions, "reverb", 0.25)
    noise_fraction: float = _override(AugmentationOptions, "noise_fraction", 0.3)
    babble: float = _override(AugmentationOptions, "babble", 0.08)
    min_snr: float = _override(AugmentationOptions, "min_snr", 2.0)
    max_snr: float = _override(AugmentationOptions, "max_snr", 30.0)
    hiss: float = _override(AugmentationOptions, "hiss", 0.4)
    telephone: float = _override(AugmentationOptions, "telephone", 0.12)


@dataclass(frozen=True)
class StreamingTrainingOptions(TrainingOptions):
    epochs: int = option(20, "number of rounds of updates, each followed by a validation")
    batch_size: int = _override(TrainingOptions, "batch_size", 16)
    learning_rate: float = _override(TrainingOptions, "learning_rate", 2e-3)
    weight_decay: float = _override(TrainingOptions, "weight_decay", 0.05)
    gradient_limit: float = _override(TrainingOptions, "gradient_limit", 1.0)
    patience: int = _override(TrainingOptions, "patience", 20)
    epoch_steps: int = option(0, "number of updates in an epoch; 0 derives it from the corpus size")
    batch_repeats: int = option(
        1, "number of updates from each batch of crops, each with new augmentation, to feed a GPU"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option_range(self, "epoch_steps", 0)
        check_option_range(self, "batch_repeats", 1, 100)


@dataclass(frozen=True)
class StreamingOptions:
    """All options of `train_streaming_model`."""

    reference_speaker: str = option(
        "",
        "without --teacher, the speaker whose coordinates unnamed speakers get, if not the first",
    )
    unlabeled_fraction: float = option(0.6, "fraction of each batch that comes from --unlabeled")
    network: CausalNetworkConfig = field(default_factory=CausalNetworkConfig)
    crops: StreamingCropOptions = field(default_factory=StreamingCropOptions)
    augmentation: StreamingAugmentationOptions = field(default_factory=StreamingAugmentationOptions)
    training: StreamingTrainingOptions = field(default_factory=StreamingTrainingOptions)

    def __post_init__(self) -> None:
        check_option_range(self, "unlabeled_fraction", 0.05, 0.95)
