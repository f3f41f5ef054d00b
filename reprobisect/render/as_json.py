"""`result.json`. Its keys are a contract: add freely, never remove."""

import json
from typing import Any

from reprobisect.model import Result, codec
from reprobisect.model.conditions import Condition
from reprobisect.model.hardware import Hardware
from reprobisect.model.parts import NewestOutput, Parts

SCHEMA = 1
ANSWERS: dict[str, Any] = {
    "conditions": list[Condition],
    "hardware": Hardware,
    "parts": Parts,
    "newest_output": NewestOutput,
}
"""The keys that are stages' answers, with their types."""
LEFT_OUT = {
    "Result": ("answers",),
    "Environment": ("folders", "home", "overlay", "overlay_covers", "overlay_is_python", "grafted"),
    "Bisection": ("seeks_a_change",),
    "Boundary": ("answer", "details"),
    "Cell": ("source",),
    "Debugging": ("files",),
}
"""The fields that are no keys, by their class."""


def to_json(result: Result) -> dict[str, Any]:
    data: dict[str, Any] = {"schema": SCHEMA, **codec.encode(result)}
    data |= dict.fromkeys(ANSWERS) | data["answers"]
    if environment := data["environment"]:
        environment["torch"] = environment["versions"].get("torch")
        _leave_out("Environment", environment)
    if found := data["bisect"]:
        _leave_out("Bisection", found)
        _leave_out("Boundary", found["introduced"], found["fixed"])
    for cell in data["matrix"] or ():
        cell["file"] = cell_file(cell["mode"], cell["device"]) if cell["source"] else None
        _leave_out("Cell", cell)
    if debugging := data["debugging"]:
        debugging["written"] = list(debugging["files"])
        _leave_out("Debugging", debugging)
    _leave_out("Result", data)
    return data


def _leave_out(kind: str, *objects: dict[str, Any]) -> None:
    for data in objects:
        for name in LEFT_OUT[kind]:
            del data[name]


def dumps(result: Result) -> str:
    return json.dumps(to_json(result), indent=2) + "\n"


def from_json(data: Any) -> Result:
    """Raises ValueError for anything that is not a result."""
    if not isinstance(data, dict) or data.get("schema") != SCHEMA:
        raise ValueError(f"it is not a result of schema {SCHEMA}")
    return codec.decode(Result, data)


def cell_file(mode: str, device: str) -> str:
    return f"cells/{mode}_{device}.py"
