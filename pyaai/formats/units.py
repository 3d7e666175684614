"""The units of time and length that tables name, and their factors to s and mm."""

from collections.abc import Iterable, Mapping

from pyaai.errors import InputError

TIME_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "msecs", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "microseconds"), 1e-6),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    "hr": 3600.0,
}
LENGTH_UNITS = {
    **dict.fromkeys(("mm", "millimetres", "millimeters"), 1.0),
    **dict.fromkeys(("cm", "centimetres", "centimeters"), 10.0),
    **dict.fromkeys(("m", "metres", "meters"), 1e3),
    **dict.fromkeys(("um", "µm", "μm"), 1e-3),
}


def get_scale(column_name: str, units: Iterable[str | None], scales: Mapping[str, float]) -> float:
    """Return the factor in `scales` for the `units` stated for a column, or 1 if none is stated.

    Raises InputError, naming `column_name`, if a unit is unknown or the units conflict.
    """
    stated = [unit.lower() for unit in units if unit]
    if unknown := [unit for unit in stated if unit not in scales]:
        raise InputError(
            f"the column {column_name} has the unit {unknown[0]!r}; "
            f"convert it to {next(iter(scales))}"
        )
    if len(factors := {scales[unit] for unit in stated}) > 1:
        raise InputError(f"the column {column_name} has conflicting units: {', '.join(stated)}")
    return factors.pop() if factors else 1
