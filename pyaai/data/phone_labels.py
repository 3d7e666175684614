"""Phone labels that are distributed with a corpus, and their conversion to `phones.ctm`."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.formats.labels import Interval, Tier, read_labels
from pyaai.tables.datadir import Utterance

log = logging.getLogger(__name__)

# The single tier of a .lab file has no name.
PHONE_TIER_NAMES = ("phone", "phones", "")


@dataclass(frozen=True)
class LabeledUtterance(Utterance):
    """An utterance with `phones`, whose times are in s from the start of its audio."""

    phones: Sequence[Interval] = ()

    def format_ctm_lines(self) -> list[str]:
        """Return the lines of `phones.ctm` without their key. Labels end with trimmed audio."""
        duration = self.audio.duration if isinstance(self.audio, Audio) else math.inf
        lines = []
        for phone in self.phones:
            start, end = max(phone.start, 0), min(phone.end, duration)
            if (label := "_".join(phone.label.split())) and end > 0 and start < duration:
                lines.append(f"1 {start:.4f} {end - start:.4f} {label}")
        return lines


def find_phone_tier(tiers: Sequence[Tier]) -> Sequence[Interval]:
    """Return the intervals of the first of `tiers` that contains phones, or none."""
    return next((tier.intervals for tier in tiers if tier.name.lower() in PHONE_TIER_NAMES), ())


def read_phones(path: Path | None) -> Sequence[Interval]:
    """Return the phones of the label file `path`; if it is invalid, log a warning and none."""
    try:
        return find_phone_tier(read_labels(path)) if path else ()
    except InputError as error:
        log.warning("%s; the recording is imported without labels", error)
        return ()
