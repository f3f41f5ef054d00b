"""Cutting an eager program down to the one call at fault: the one that fails, or the first whose value is wrong."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import libcst as cst
from msgspec import Struct

from reprobisect.model import Outcome
from reprobisect.rewrite import Parsed, observe

PROBE = "calls"
Run = Callable[[str, str], Outcome]


class Calls(Struct, frozen=True):
    program: Parsed
    callees: Sequence[cst.BaseExpression]
    notes: Sequence[Mapping[str, Any]]

    @classmethod
    def record(cls, program: Parsed, run: Run) -> "Calls":
        readable = set(observe.readable_expressions(program))
        callees = [call.func for call in program.find(cst.Call) if call.func in readable]
        return cls(program, callees, run(observe.marked(program, callees), PROBE).notes)

    @property
    def nan_origin(self) -> tuple[str, bool] | None:
        """The call that first makes NaN from inputs that have none, and whether those held infinity."""
        note = self._first_nan
        return (str(note["makes_nan"]), bool(note.get("had_infinity"))) if note else None

    @property
    def _first_nan(self) -> Mapping[str, Any] | None:
        return next((note for note in self.notes if "makes_nan" in note), None)

    def around_nan(self) -> str | None:
        note = self._first_nan
        result = "out[0]" if note and note.get("unpacks") else "out"
        return (note and self._alone(note, "out = ", f'assert not {result}.isnan().any(), "NaN in the result"')) or None

    def last_one(self) -> str | None:
        return self._alone(self.notes[-1], "", "") if self.notes else None

    def _alone(self, note: Mapping[str, Any], target: str, check: str) -> str | None:
        with contextlib.suppress(LookupError, TypeError):
            code = re.sub(
                r"_callee(\d{1,9})_", lambda found: self.program.text(self.callees[int(found[1])]), note["code"]
            )
            imports = [
                self.program.text(node) for node in self.program.walk() if isinstance(node, cst.Import | cst.ImportFrom)
            ]
            needed = [
                line
                for line in imports
                if line != "import torch"
                and any(f"{name}." in code or f"{name}(" in code for name in re.findall(r"\w+", line)[1:])
            ]
            call = f"{target}{code}" if note["grad"] else f"with torch.no_grad():\n    {target}{code}"
            return "\n".join(["import torch", *needed, "torch.manual_seed(0)", call, check, ""])
        return None
