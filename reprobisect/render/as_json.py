"""`result.json`. Its keys are a contract: add freely, never remove."""

import json
from typing import Any

from reprobisect.model import Result, codec

SCHEMA = 1


def to_json(result: Result) -> dict[str, Any]:
    data: dict[str, Any] = {"schema": SCHEMA, **codec.encode(result)}
    data |= {"conditions": None, **data.pop("answers")}
    if environment := data["environment"]:
        environment["torch"] = environment["versions"].get("torch")
        for private in ("folders", "home", "overlay", "overlay_covers", "overlay_is_python", "grafted"):
            del environment[private]
    if found := data["bisect"]:
        del found["seeks_a_change"]
        for boundary in (found["introduced"], found["fixed"]):
            del boundary["answer"], boundary["details"]
    for cell in data["matrix"] or ():
        cell["file"] = cell_file(cell["mode"], cell["device"]) if cell.pop("source") else None
    return data


def dumps(result: Result) -> str:
    return json.dumps(to_json(result), indent=2) + "\n"


def from_json(data: Any) -> Result:
    """Raises ValueError for anything that is not a result."""
    if not isinstance(data, dict) or data.get("schema") != SCHEMA:
        raise ValueError(f"it is not a result of schema {SCHEMA}")
    return codec.decode(Result, data)


def cell_file(mode: str, device: str) -> str:
    return f"cells/{mode}_{device}.py"
