"""The kinds of bug: how to see each in the record of a run, how to assert it, and what a smaller program must keep.

A new kind is one file in `kinds/` that defines SYMPTOM, and a row of `Sign` if it has a name of its own.
"""

import importlib
import pkgutil

from reprobisect.symptoms import kinds
from reprobisect.symptoms.bug import Bug
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.references import Reference, References
from reprobisect.symptoms.symptom import Absence, Keeps, Rule, Sighting, Symptom

SYMPTOMS: tuple[Symptom, ...] = tuple(
    importlib.import_module(f"{kinds.__name__}.{module.name}").SYMPTOM
    for module in pkgutil.iter_modules(kinds.__path__)
)
ENDINGS = {symptom.ending.kind: symptom.ending for symptom in SYMPTOMS if symptom.ending}

__all__ = [
    "ENDINGS",
    "SYMPTOMS",
    "Absence",
    "Bug",
    "Keeps",
    "Record",
    "Reference",
    "References",
    "Rule",
    "Sighting",
    "Symptom",
]
