"""Options of the DNN enhancer. Importing this module does not import torch."""

from dataclasses import dataclass, field

from pyaai.models.feedforward.options import Architecture, RegularizationOptions
from pyaai.signal.mixing import MixingOptions
from pyaai.training.options import (
    LEARNING_RATE_HELP,
    PATIENCE_HELP,
    WARMUP_STEPS_HELP,
    WEIGHT_DECAY_HELP,
    TrainingOptions,
)
from pyaai.utils.options import check_option_range, option

EPOCHS_HELP = "maximum number of passes over the speech, each with new mixtures"


@dataclass(frozen=True)
class EnhancerConfig:
    """The inputs, the layers and the outputs of an enhancer. It is stored in the enhancer file."""

    hidden: tuple[int, ...] = option((320,) * 3, "number of units in each ReLU layer")
    multi_task: bool = option(True, "predict the clean MFCCs in addition to the clean spectrum")
    output: str = option(
        "mask", "predict a gain for each frequency bin, or its log power", ("mask", "direct")
    )
    window: float = option(32.0, "window length of the spectra, in ms")
    context: int = option(0, "number of input spectra on each side of the center frame")
    noise_aware: bool = option(
        True,
        "make the input spectra relative to the estimated noise floor, and append that floor and "
        "290 ms of mel energies",
    )
    sharpness: float = option(2.0, "exponent applied to the mask, for audio and spectra")
    least_gain: float = option(0.03, "lower bound of the mask, for audio and spectra")

    def __post_init__(self) -> None:
        Architecture(hidden=self.hidden)  # Validates the layer widths.
        check_option_range(self, "context", 0, 20)
        check_option_range(self, "window", 10, 128)
        check_option_range(self, "sharpness", 0, 10)
        check_option_range(self, "least_gain", 0, 1)


@dataclass(frozen=True)
class MixtureOptions(MixingOptions):
    """The data augmentation of the training mixtures."""

    max_duration: float = option(6.0, "split longer utterances into equal segments, in s")
    snr_spread: float = option(5.0, "maximum random reduction of each SNR, in dB")
    speed: float = option(0.15, "maximum relative speed change of speech and noise")
    colour: float = option(0.2, "standard deviation of the taps of random FIR filters")
    second_noise: float = option(0.25, "fraction of the mixtures that contain two noises")
    invented_noise: float = option(
        0.4, "fraction of the noises that are synthesized, with a random spectrum and envelope"
    )

    def __post_init__(self) -> None:
        check_option_range(self, "max_duration", 1, 600)
        check_option_range(self, "speed colour second_noise invented_noise", 0, 1)
        check_option_range(self, "snr_spread", 0, 40)
        super().__post_init__()


@dataclass(frozen=True)
class LossOptions:
    """Options of the enhancer's training loss."""

    compression: float = option(
        0.35, "exponent applied to the power spectra in the loss; 0 compares normalized log spectra"
    )
    mfcc_weight: float = option(1.0, "weight of the MFCC error in the multi-task loss")

    def __post_init__(self) -> None:
        check_option_range(self, "compression", 0, 1)
        check_option_range(self, "mfcc_weight", 0, 100)


@dataclass(frozen=True)
class EnhancerTrainingOptions(TrainingOptions):
    """The trainer's options, with defaults for an enhancer."""

    epochs: int = option(120, EPOCHS_HELP)
    batch_size: int = option(512, "number of frames in each update")
    learning_rate: float = option(3e-3, LEARNING_RATE_HELP)
    warmup_steps: int = option(100, WARMUP_STEPS_HELP)
    weight_decay: float = option(0.05, WEIGHT_DECAY_HELP)
    patience: int = option(80, PATIENCE_HELP)


@dataclass(frozen=True)
class EnhancerOptions:
    """Options of `train_enhancer`."""

    config: EnhancerConfig = field(default_factory=EnhancerConfig)
    augmentation: MixtureOptions = field(default_factory=MixtureOptions)
    loss: LossOptions = field(default_factory=LossOptions)
    training: EnhancerTrainingOptions = field(default_factory=EnhancerTrainingOptions)


@dataclass(frozen=True)
class JointTrainingOptions(TrainingOptions):
    """Options for fine-tuning an enhancer and an inversion network together."""

    epochs: int = option(10, EPOCHS_HELP)
    batch_size: int = option(4, "number of utterances in each update")
    learning_rate: float = option(3e-4, LEARNING_RATE_HELP)
    input_noise: float = option(
        0.7, "standard deviation of noise added to the inversion network's normalized inputs"
    )
    dropout: float = option(0.15, "dropout probability of the inversion network's hidden units")

    def __post_init__(self) -> None:
        super().__post_init__()
        RegularizationOptions(self.dropout, self.input_noise)  # Validates both values.
