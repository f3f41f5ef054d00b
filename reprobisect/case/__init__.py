"""The one stored value of a triage."""

from reprobisect.case.case import Answer, Case, Done, Explaining, Modes, Reproduction, Script, Smallest, Whereabouts

__all__ = [
    "Answer",
    "Case",
    "Done",
    "Explaining",
    "Modes",
    "Reproduction",
    "Script",
    "Smallest",
    "Whereabouts",
]
