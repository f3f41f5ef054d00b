"""Many triages: sweeping a backlog, here or on Ray, and checking stored repros again."""

from reprobisect.backlog.recheck import Change, recheck
from reprobisect.backlog.sweep import GROUPS, Row, sweep

__all__ = ["GROUPS", "Change", "Row", "recheck", "sweep"]
