"""Options of the encoder system. Importing them does not load torch."""

from dataclasses import dataclass, field

from pyaai.errors import InputError
from pyaai.training.augmentation_options import AugmentationOptions, CropOptions
from pyaai.training.options import TrainingOptions
from pyaai.utils.options import check_option_range, option

# All supported encoders share these. Frame n is centred on sample n * HOP.
SAMPLE_RATE = 16000
FRAME_RATE = 50
HOP = SAMPLE_RATE // FRAME_RATE

AVERAGE_SPEAKER = "average"
MIN_EPOCH_STEPS = 300


@dataclass(frozen=True)
class PretrainedOptions:
    encoder: str = option("facebook/w2v-bert-2.0", "hub name or directory of a pretrained encoder")
    revision: str = option("main", "branch, tag or commit on the hub")
    layers: tuple[int, ...] = option((3, 5, 6), "transformer layers to read, counted from 1")

    def __post_init__(self) -> None:
        if not self.layers or min(self.layers) < 1:
            raise InputError("--layers needs one or more layer numbers, counted from 1")


@dataclass(frozen=True)
class HeadConfig:
    """The architecture of the adapters and the temporal network."""

    width: int = option(192, "units of the temporal network")
    dilations: tuple[int, ...] = option((1, 2, 4), "dilation of each convolution block")
    bottleneck: int = option(32, "units of the linear layer before the speakers' outputs")
    dropout: float = option(0.15, "fraction of units dropped in training")
    lora_rank: int = option(16, "rank of the adapters of the encoder's matrices; 0 has none")
    lora_from: int = option(4, "lowest encoder layer that has adapters")
    lora_scale: float = option(0.1, "factor on the adapters' output, and so on their learning rate")

    def __post_init__(self) -> None:
        check_option_range(self, "width bottleneck lora_from", 1, 4096)
        check_option_range(self, "lora_rank lora_scale", 0, 1024)
        check_option_range(self, "dropout", 0, 0.9)
        if not all(1 <= dilation <= FRAME_RATE for dilation in self.dilations):
            raise InputError(f"--dilations must be from 1 to {FRAME_RATE}, not {self.dilations}")


@dataclass(frozen=True)
class LossOptions:
    correlation_weight: float = option(1.0, "weight of one minus each example's correlation")
    delta_weight: float = option(5.0, "weight of the squared error of frame differences")
    independent_weight: float = option(0.3, "weight of the speaker-independent output's loss")
    consistency_weight: float = option(0.5, "weight of the consistency loss on --unlabeled speech")

    def __post_init__(self) -> None:
        names = "correlation_weight delta_weight independent_weight consistency_weight"
        check_option_range(self, names, 0, 1000)


@dataclass(frozen=True)
class EncoderTrainingOptions(TrainingOptions):
    """The trainer's options, with defaults for examples that are seconds long."""

    epochs: int = option(4, "maximum number of epochs, each followed by a validation")
    batch_size: int = option(4, "examples in each update")
    learning_rate: float = option(2e-3, "AdamW's peak rate, which falls linearly to the last epoch")
    weight_decay: float = option(0.05, "AdamW's decay of weight matrices")
    gradient_limit: float = option(1.0, "clip gradients to this norm; 0 does not clip")
    epoch_steps: int = option(
        0, f"updates in an epoch; 0 means one pass over the corpus, but at least {MIN_EPOCH_STEPS}"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option_range(self, "epoch_steps", 0)

    def get_epoch_steps(self, crops_per_pass: float) -> int:
        """Return the updates in an epoch, for a corpus as long as `crops_per_pass` examples."""
        return self.epoch_steps or max(MIN_EPOCH_STEPS, round(crops_per_pass / self.batch_size))


@dataclass(frozen=True)
class EncoderOptions:
    """All options of `encoder-train`."""

    head: str = option(
        "temporal",
        "a temporal network, or a linear probe fitted by ridge regression",
        choices=("temporal", "linear"),
    )
    reference_speaker: str = option(
        "",
        "speaker whose millimetres the speaker-independent output is in, if not the first; "
        f"`{AVERAGE_SPEAKER}` takes the mean of all speakers' registered vocal tracts",
    )
    parallel: str = option(
        "",
        "file of `<utterance> <group>` lines, in whose groups all speakers read the same text; "
        "the speaker-independent output then learns their time-aligned average",
    )
    low_pass: float = option(0.0, "cutoff, in Hz, of the filter on the track; 0 has none")
    pretrained: PretrainedOptions = field(default_factory=PretrainedOptions)
    head_config: HeadConfig = field(default_factory=HeadConfig)
    crops: CropOptions = field(default_factory=CropOptions)
    augmentation: AugmentationOptions = field(default_factory=AugmentationOptions)
    loss: LossOptions = field(default_factory=LossOptions)
    training: EncoderTrainingOptions = field(default_factory=EncoderTrainingOptions)

    def __post_init__(self) -> None:
        if self.low_pass:
            check_option_range(self, "low_pass", 0.1, FRAME_RATE / 2)
        has_adapters = self.head == "temporal" and self.head_config.lora_rank
        if has_adapters and self.head_config.lora_from > (last := max(self.pretrained.layers)):
            raise InputError(f"--lora-from must be at most {last}, the last of --layers")

    @property
    def accepts_telephone_band(self) -> bool:
        return self.head == "temporal" and self.augmentation.telephone > 0
