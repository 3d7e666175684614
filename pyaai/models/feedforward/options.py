"""Options of feed-forward networks. Importing this module does not import torch."""

from dataclasses import dataclass, field

from pyaai.errors import InputError
from pyaai.training.options import TrainingOptions
from pyaai.utils.options import check_option_range, option

MAX_UNITS = 16384
MAX_CONTEXT = 500
MAX_COMPONENTS = 256
MIN_LOW_PASS_HZ = 0.1


@dataclass(frozen=True)
class Architecture:
    """The input window, the layers and the output type of a feed-forward network."""

    context: int = option(5, "number of input frames on each side of the center frame")
    stride: int = option(2, "distance between input frames; 2 selects every second frame")
    summary_columns: int = option(
        0, "append the long-term means of this many leading feature columns to the input"
    )
    summary_window: int = option(600, "length of the window of the long-term means, in frames")
    hidden: tuple[int, ...] = option((512,) * 5, "number of units in each hidden layer")
    activation: str = option(
        "relu", "activation function of the hidden layers", choices=("relu", "sigmoid", "tanh")
    )
    bottleneck: int = option(0, "width of a linear layer before the output; 0 omits the layer")
    output: str = option(
        "linear",
        "output layer: unbounded, bounded near the training range, or a Gaussian mixture",
        choices=("linear", "sigmoid", "mixture"),
    )
    components: int = option(1, "number of Gaussians of --output=mixture")
    shared_variance: bool = option(True, "give each Gaussian one variance for all dimensions")

    def __post_init__(self) -> None:
        check_option_range(self, "context", 0, MAX_CONTEXT)
        check_option_range(self, "stride", 1, MAX_CONTEXT)
        check_option_range(self, "summary_window", 1)
        check_option_range(self, "bottleneck summary_columns", 0, MAX_UNITS)
        check_option_range(self, "components", 1, MAX_COMPONENTS)
        for width in self.hidden:
            if not 1 <= width <= MAX_UNITS:
                raise InputError(f"--hidden widths must be from 1 to {MAX_UNITS}, not {width}")
        if self.components > 1 and self.output != "mixture":
            raise InputError(f"--components={self.components} needs --output=mixture")

    def get_layer_widths(self, feature_count: int, target_count: int) -> list[int]:
        """Return the widths of the spliced input and of every layer.

        `feature_count` and `target_count` are the numbers of columns of one frame.
        """
        output_width = target_count
        if self.output == "mixture":
            variance_count = 1 if self.shared_variance else target_count
            output_width = self.components * (1 + target_count + variance_count)
        bottleneck = [self.bottleneck] if self.bottleneck else []
        return [(2 * self.context + 1) * feature_count, *self.hidden, *bottleneck, output_width]


@dataclass(frozen=True)
class RegularizationOptions:
    """Dropout, and the random perturbations of the input during training."""

    dropout: float = option(0.0, "dropout probability of the hidden units")
    input_noise: float = option(0.0, "standard deviation of noise added to the normalized inputs")
    summary_noise: float = option(
        0.0, "standard deviation of noise added to the normalized long-term means"
    )
    stretch: float = option(0.0, "maximum relative time stretch of an input window")

    def __post_init__(self) -> None:
        check_option_range(self, "dropout stretch", 0, 0.9)
        check_option_range(self, "input_noise summary_noise", 0, 10)


@dataclass(frozen=True)
class NetworkOptions:
    """Options of `fit_network`."""

    architecture: Architecture = field(default_factory=Architecture)
    regularization: RegularizationOptions = field(default_factory=RegularizationOptions)
    training: TrainingOptions = field(default_factory=TrainingOptions)


@dataclass(frozen=True)
class TargetOptions:
    """The targets that a network predicts, and their conversion to a track."""

    delta_targets: bool = option(
        False,
        "also predict the first and second time derivatives (deltas), and compute the track by "
        "maximum-likelihood parameter generation (MLPG)",
    )
    z_score_targets: bool = option(
        False, "z-score the targets in each utterance, and restore mm from per-speaker statistics"
    )
    low_pass: float = option(0.0, "cutoff of a low-pass filter on the track, in Hz; 0 disables it")

    def __post_init__(self) -> None:
        if not (self.low_pass == 0 or self.low_pass >= MIN_LOW_PASS_HZ):
            raise InputError(
                f"--low-pass must be 0, or at least {MIN_LOW_PASS_HZ} Hz, not {self.low_pass}"
            )
        if self.delta_targets and self.z_score_targets:
            raise InputError("--delta-targets conflicts with --z-score-targets; choose one")
