"""What the reader made of a report, for `extract --json`."""

import json
from typing import Any

from reprobisect.model import Program, Report, codec


def dumps(report: Report) -> str:
    claim = report.claim
    programs = [
        *(_program(program, rank) for rank, program in enumerate(report.programs, start=1)),
        *(_program(program, None) for program in report.passed_over),
    ]
    parts = {
        "error": claim.errors,
        "wanted_error": claim.wanted_errors,
        "warning": claim.warnings,
        "expected": claim.expected,
        "cue": claim.hints,
    }
    claims = [{"kind": kind, **codec.encode(entry)} for kind, entries in parts.items() for entry in entries]
    claims += [{"kind": "silent", "should_raise": entry.should_raise, "words": entry.comment} for entry in claim.silent]
    if claim.signal:
        claims.append({"kind": "signal", "signal": claim.signal, "words": claim.signal_words})
    reading = {
        "title": report.title,
        "versions": dict(claim.versions),
        "python": claim.python,
        "summary": claim.summary,
        "programs": sorted(programs, key=lambda program: program["number"]),
        "claims": claims,
    }
    return json.dumps(reading, indent=2) + "\n"


def _program(program: Program, rank: int | None) -> dict[str, Any]:
    """With no rank, it runs only if `--block` asks for it."""
    return {"number": program.number, "rank": rank, **codec.encode(program)}
