"""Pairing of a corpus's audio files with its EMA files."""

import logging
from collections.abc import Mapping
from pathlib import Path

from pyaai.errors import format_name_list

log = logging.getLogger(__name__)


def find_paired_keys(ema_paths: Mapping[str, Path], audio_paths: Mapping[str, Path]) -> list[str]:
    """Return the sorted keys in both `ema_paths` and `audio_paths`, and log the unpaired files."""
    for paths, others, kind in ((ema_paths, audio_paths, "audio"), (audio_paths, ema_paths, "EMA")):
        if unpaired := [path.name for key, path in paths.items() if key not in others]:
            log.warning("excluding files that have no %s: %s", kind, format_name_list(unpaired))
    return sorted(ema_paths.keys() & audio_paths.keys())
