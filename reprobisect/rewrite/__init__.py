"""Reading and rewriting programs: what the stages share."""

from reprobisect.rewrite.meter import Meter
from reprobisect.rewrite.parsed import Edit, Parsed, apply, parses
from reprobisect.rewrite.repro import Calls, InMode, OutputCheck, Repro

__all__ = ["Calls", "Edit", "InMode", "Meter", "OutputCheck", "Parsed", "Repro", "apply", "parses"]
