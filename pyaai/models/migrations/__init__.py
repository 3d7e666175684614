"""Upgrades of stored files, one for each earlier format version."""

from pyaai.formats.dataclass_file import Migration, StoredObject
from pyaai.models.migrations import encoder, format_1, hmm


def _upgrade_format_1(stored: StoredObject) -> None:
    format_1.rename_class_and_fields(stored)
    hmm.upgrade_hmm_objects(stored)
    encoder.move_reference_speaker(stored)


# MIGRATIONS[n - 1] upgrades format version n to n + 1.
MIGRATIONS: tuple[Migration, ...] = (_upgrade_format_1,)
