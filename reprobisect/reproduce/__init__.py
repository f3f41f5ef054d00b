"""Programs and a claim -> a bug, or an honest reason why not."""

from reprobisect.reproduce.finding import NO_CODE, Finding
from reprobisect.reproduce.reproducer import Reproducer
from reprobisect.reproduce.shortening import shortened

__all__ = ["NO_CODE", "Finding", "Reproducer", "shortened"]
