"""Options of ema-measure and ema-gestures."""

from dataclasses import dataclass

from pyaai.articulation.cleaning import MIN_CUTOFF_HZ
from pyaai.errors import InputError
from pyaai.utils.options import check_option_range, option

DIRECTION_SIGNS = {"max": (1,), "min": (-1,), "either": (1, -1)}


@dataclass(frozen=True)
class TokenSelection:
    """The arguments of `select_tokens`."""

    tier: str = option("", "tier whose intervals are the tokens, if not the phone tier")
    labels: tuple[str, ...] = option((), "keep only the tokens with these labels, such as p,b,m")
    label_regex: str = option("", "keep only the tokens whose whole label matches, such as 'AA.'")


@dataclass(frozen=True)
class MeasurementOptions:
    channels: tuple[str, ...] = option(
        (), "channels and tract variables to measure, if not all of the track's channels"
    )
    tract_variables: bool = option(False, "also measure all tract variables that the sensors give")
    points: int = option(0, "write this many time-normalized points of each token, a row for each")
    z_score: bool = option(
        False, "standardize each channel by its mean and deviation in all of the speaker's frames"
    )


@dataclass(frozen=True)
class GestureOptions:
    direction: str = option(
        "auto",
        "whether the constriction is a maximum or a minimum of the channel; auto knows the "
        "vertical channels and the tract variables, and accepts either for the others",
        choices=("auto", *DIRECTION_SIGNS),
    )
    threshold: float = option(0.2, "fraction of the peak velocity that defines the landmarks")
    min_amplitude: float = option(0.5, "smallest closing or release movement that counts, in mm")
    margin: float = option(0.03, "how far outside its token a maximum constriction may be, in s")
    low_pass: float = option(20.0, "cutoff in Hz of a zero-phase filter on the track; 0 for none")

    def __post_init__(self) -> None:
        if self.direction not in ("auto", *DIRECTION_SIGNS):
            raise InputError(f"--direction must be auto, max, min or either, not {self.direction}")
        check_option_range(self, "threshold", 0.01, 0.99)
        check_option_range(self, "min_amplitude", 1e-6)
        check_option_range(self, "margin", 0, 10)
        if self.low_pass:
            check_option_range(self, "low_pass", MIN_CUTOFF_HZ)
