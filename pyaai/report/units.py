"""The unit of each channel, for axis labels."""

NON_POSITION_UNITS = {"f0_hz": "Hz", "loudness_db": "dB", "periodicity": ""}


def get_unit(channel: str) -> str:
    """Return the unit of `channel`: mm, except for the source features of `aai-invert`."""
    return NON_POSITION_UNITS.get(channel, "mm")
