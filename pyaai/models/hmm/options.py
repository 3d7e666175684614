"""The options of the HMM tools. This module imports no model code, so `--help` is fast."""

from dataclasses import dataclass

from pyaai.errors import InputError
from pyaai.utils.options import check_option_range, option

STATES_PER_PHONE = 5
# The transition matrix of discovered states is dense.
MAX_DISCOVERED_STATES = 8000
MAX_STATES_PER_PHONE = 10
MAX_ORDER = 8


@dataclass(frozen=True)
class InitOptions:
    """Options for the source and the number of an HMM's states."""

    use_text: bool = option(False, "initialize monophones from the transcripts in `text`")
    use_labels: bool = option(False, "initialize monophones from the phone times in `phones.ctm`")
    alignments: str = option("", "rspecifier of alignments to states 0 to --states minus 1")
    states: int = option(256, "number of states, without --use-text or --use-labels")
    frames_per_state: float = option(0.0, "minimum average number of frames per discovered state")
    states_per_phone: int = option(STATES_PER_PHONE, "number of left-to-right states per phone")
    seed: int = option(0, "random seed for sampling and clustering")

    def __post_init__(self) -> None:
        if self.use_text + self.use_labels + bool(self.alignments) > 1:
            raise InputError("--use-text, --use-labels and --alignments are mutually exclusive")
        if not (self.use_text or self.use_labels):
            check_option_range(self, "states", 1, MAX_DISCOVERED_STATES)
        check_option_range(self, "states_per_phone", 1, MAX_STATES_PER_PHONE)
        check_option_range(self, "frames_per_state", 0)
        check_option_range(self, "seed", 0, 2**63)


@dataclass(frozen=True)
class HmmOptions:
    """Options for estimating an HMM."""

    prior_frames: float = option(
        3.0, "weight, in frames, of the prior that each state takes from similar states"
    )

    def __post_init__(self) -> None:
        if not self.prior_frames > 0:
            raise InputError(f"--prior-frames must be above 0, not {self.prior_frames}")


@dataclass(frozen=True)
class TreeOptions:
    """Options for building a decision tree."""

    states: int = option(2500, "maximum number of tied states; every monophone state is kept")
    frames_per_state: float = option(0.0, "minimum average number of frames per tied state")
    min_frames: float = option(20.0, "minimum number of frames on each side of a split")


@dataclass(frozen=True)
class GvpOrders:
    """The maximum polynomial orders of a GVP-HMM."""

    order: int = option(2, "order P of the mean polynomials")
    variance_order: int = option(0, "order of the variance polynomials; 0 keeps variances static")

    def __post_init__(self) -> None:
        check_option_range(self, "order variance_order", 0, MAX_ORDER)


@dataclass(frozen=True)
class GvpOptions:
    """Options for estimating a GVP-HMM."""

    shrinkage: float = option(
        30.0, "weight, in frames, of the global regression; 0 gives the paper's closed form"
    )
    bic_penalty: float = option(
        0.0, "penalty ρ of the Bayesian information criterion for orders; 0 keeps every term"
    )

    def __post_init__(self) -> None:
        check_option_range(self, "shrinkage bic_penalty", 0)


@dataclass(frozen=True)
class MrOptions:
    """Options for estimating an MR-HMM."""

    blocks: int = option(
        1, "1 for full transforms; 3 for one block each of statics, deltas and delta-deltas", (1, 3)
    )
    shrinkage: float = option(30.0, "weight, in frames, of the global regression")

    def __post_init__(self) -> None:
        check_option_range(self, "shrinkage", 0)


@dataclass(frozen=True)
class DecodingOptions:
    """Options for finding the states. As in Kaldi, beams apply to scaled log-likelihoods."""

    acoustic_scale: float = option(0.2, "weight of the likelihoods relative to the transitions")
    track_weight: float = option(0.02, "weight of the track's likelihood relative to the audio's")
    beam: float = option(10.0, "beam for discovered states")
    # A path that is pruned inside a phone cannot be recovered, unlike one in an ergodic HMM.
    loop_beam: float = option(50.0, "beam for the phone loop")
    text_beam: float = option(100.0, "beam for forced alignment to a transcript")
    posteriors: bool = option(True, "use forward-backward posteriors; false uses the Viterbi path")

    def __post_init__(self) -> None:
        for name in ("acoustic_scale", "beam", "loop_beam", "text_beam"):
            if not (value := getattr(self, name)) > 0:
                raise InputError(f"--{name.replace('_', '-')} must be above 0, not {value}")
        check_option_range(self, "track_weight", 0)


@dataclass(frozen=True)
class GenerationOptions:
    """Options for generating a track from the states.

    The five-frame delta window has zero gain at 29% and 50% of the frame rate, so MLPG does not
    attenuate frame-to-frame noise near those frequencies. `low_pass` removes it.
    """

    low_pass: float = option(12.0, "cutoff, in Hz, of the smoothing filter; 0 disables it")
    delta_weight: float = option(
        0.5, "weight of the deltas and delta-deltas relative to the positions, in MLPG"
    )

    def __post_init__(self) -> None:
        if not (self.low_pass == 0 or self.low_pass >= 0.1):
            raise InputError(f"--low-pass must be 0 or at least 0.1 Hz, not {self.low_pass}")
        check_option_range(self, "delta_weight", 1e-6, 1e6)
