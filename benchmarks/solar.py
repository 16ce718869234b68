"""The solar power task of `examples/solar_power.py`, split by time."""

from pathlib import Path

from benchmarks.datasets import Part
from examples import solar_power

VARIABLES = tuple(solar_power.VARIABLES.values())
BANDS = tuple(solar_power.BANDS)


def solar(data: Path) -> tuple[Part, Part]:
    """April 2012 to January 2013 to train, February to April 2013 to test. The groups are months."""
    windows = Part(*solar_power.four_days(solar_power.read_hours(data)))
    later = windows.groups >= solar_power.FIRST_TEST_MONTH
    return windows.take(~later), windows.take(later)
