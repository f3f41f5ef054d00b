"""Report text -> ranked programs and the reporter's claim. By rules, and without running anything."""

from reprobisect.intake.reader import read_proposal, read_report
from reprobisect.intake.reading.files import MOST_BYTES, read_bytes

__all__ = ["MOST_BYTES", "read_bytes", "read_proposal", "read_report"]
