"""The options of scoring and of result tables, which `--help` imports without the scorer."""

from dataclasses import dataclass

from pyaai.errors import InputError
from pyaai.text.phone_classes import SILENCE_LABELS
from pyaai.utils.options import check_option_range, option

FRAME_SELECTIONS = ("all", "speech", "labels", "energy")
OFFSET_MODES = ("auto", "keep", "remove")
# Rows can be split by a field of each score, or by a label of the scores of phone groups.
FIELD_BREAKDOWNS = ("speaker", "channel", "utterance")
PHONE_BREAKDOWNS = ("phone", "phone_class")
BREAKDOWNS = FIELD_BREAKDOWNS + PHONE_BREAKDOWNS


@dataclass(frozen=True)
class ScoringOptions:
    """Which frames and channels are scored, and how coordinate frames are reconciled."""

    frames: str = option(
        "all",
        "the frames to score: all, or speech only, found by the labels of phones.ctm or by "
        "energy; speech uses the labels where an utterance has them, and energy otherwise",
        FRAME_SELECTIONS,
    )
    silence_labels: tuple[str, ...] = option(
        tuple(sorted(filter(None, SILENCE_LABELS))), "the labels that are not speech, in any case"
    )
    select_channels: tuple[str, ...] = option(
        (), "the channels to score, instead of all that the tracks and the data share"
    )
    low_pass: float = option(
        0.0, "the cutoff, in Hz, of a low-pass filter on the measured EMA; 0 applies none"
    )
    offset: str = option(
        "auto",
        "whether to subtract each speaker's mean error from the tracks; auto does so for tracks "
        "that aai-invert wrote in another speaker's coordinate frame",
        OFFSET_MODES,
    )

    def __post_init__(self) -> None:
        for name, choices in ("frames", FRAME_SELECTIONS), ("offset", OFFSET_MODES):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"--{name} must be one of {', '.join(choices)}, not {value!r}")
        if self.low_pass:
            check_option_range(self, "low_pass", 1)


@dataclass(frozen=True)
class TableOptions:
    """How labels map to rows. Every label that is not named here distinguishes rows."""

    by: tuple[str, ...] = option(
        (), "give a row for each speaker, channel, utterance, phone or phone_class"
    )
    pool: tuple[str, ...] = option((), "labels whose values share a row, such as noise")
    average: tuple[str, ...] = option(
        ("coefficients", "states", "parameters", "rho"),
        "numeric labels that are averaged over speakers",
    )
    order: tuple[str, ...] = option((), "systems in the order of their rows; others follow")

    def __post_init__(self) -> None:
        if unknown := set(self.by) - set(BREAKDOWNS):
            raise InputError(f"--by takes {', '.join(BREAKDOWNS)}, not {', '.join(unknown)}")
        if set(PHONE_BREAKDOWNS) <= set(self.by):
            raise InputError("--by takes phone or phone_class, but not both at once")

    @property
    def phone_breakdown(self) -> str | None:
        """The one of `PHONE_BREAKDOWNS` that `by` names, if any."""
        return next((name for name in self.by if name in PHONE_BREAKDOWNS), None)
