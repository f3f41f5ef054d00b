"""The values that the stages hand to each other. Nothing here does I/O."""

from reprobisect.model.control import Budget, Memo, Progress, Stopped, UserError
from reprobisect.model.environment import Environment
from reprobisect.model.report import Claim, ClaimedError, Expectation, Program, Report
from reprobisect.model.result import (
    Bisection,
    Boundary,
    Cell,
    Commit,
    Duplicate,
    Layer,
    Minimized,
    Probe,
    Result,
    Status,
)
from reprobisect.model.run import CELL_SET_UP, CHECK_MARK, Failure, Frame, Judgement, Kind, Mode, Outcome, Verdict

__all__ = [
    "CELL_SET_UP",
    "CHECK_MARK",
    "Bisection",
    "Boundary",
    "Budget",
    "Cell",
    "Claim",
    "ClaimedError",
    "Commit",
    "Duplicate",
    "Environment",
    "Expectation",
    "Failure",
    "Frame",
    "Judgement",
    "Kind",
    "Layer",
    "Memo",
    "Minimized",
    "Mode",
    "Outcome",
    "Probe",
    "Program",
    "Progress",
    "Report",
    "Result",
    "Status",
    "Stopped",
    "UserError",
    "Verdict",
]
