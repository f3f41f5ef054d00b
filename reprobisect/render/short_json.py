"""The answers alone, for `--short-json`. A key with no answer is left out, and the folder has all the rest."""

import json
from pathlib import Path
from typing import Any

from reprobisect.model import Boundary, Result, codec
from reprobisect.render import fixing, location, patches, words
from reprobisect.render.files import files_of


def dumps(result: Result, folder: Path) -> str:
    found, fix, check = result.bisect, result.fix, result.patch
    answers = {
        "id": result.id,
        "action": codec.encode(result.action),
        "status": result.status,
        "reason": result.reason,
        "basis": result.basis,
        "explanation": result.explanation,
        "build": result.environment and result.environment.label,
        "output": result.output,
        "settle": result.settle,
        "patch": check and {"verdict": check.verdict, "detail": " ".join(patches.sentences(check, result.environment))},
        "modes": {f"{cell.mode} {cell.device}": cell.verdict for cell in result.matrix or () if cell.source},
        "layer": result.layer and result.layer.summary,
        "location": result.location and location.sentence(result.location),
        "remarks": [f"{label}: {remark}" for label, remark in result.remarks],
        "introduced": found and _boundary(found.introduced),
        "fixed": found and _boundary(found.fixed),
        "fix": fix and found and {"kind": fix.kind, "detail": words.about_the_fix(fix, found.package)},
        "files_to_read": codec.encode(result.files_to_read),
        "sources": result.debugging and result.debugging.sources,
        "notes": list(result.notes),
        "stopped": result.stopped,
        "folder": str(folder.absolute()),
        "files": sorted({"cells/" if name.startswith("cells/") else name for name in files_of(result)}),
        "commands": fixing.commands(result) if "repro.py" in files_of(result) else None,
    }
    return json.dumps(_answered(answers), indent=1) + "\n"


def _boundary(boundary: Boundary) -> dict[str, Any]:
    data = codec.encode(boundary)
    return {key: data[key] for key in ("outcome", "before", "after", "summary", "commit", "cause", "suspects")}


def _answered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _answered(item) for key, item in value.items() if item not in (None, [], {})}
    return [_answered(item) for item in value] if isinstance(value, list) else value
