"""The one stored value of a triage, and the result that people and scripts see of it."""

from reprobisect.case.case import Answer, Case, Done, Explaining, Modes, Reproduction, Script, Smallest
from reprobisect.case.view import result_of

__all__ = ["Answer", "Case", "Done", "Explaining", "Modes", "Reproduction", "Script", "Smallest", "result_of"]
