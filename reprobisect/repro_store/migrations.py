"""Entry N brings a store from format N to N + 1. Never edit one that was released: add the next.

They work on plain JSON, since the model's classes move on.
"""

import json
import sqlite3
from collections.abc import Callable
from typing import Any

_FIRST_TABLES = (
    """CREATE TABLE triages (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, request TEXT NOT NULL, finished INTEGER NOT NULL,
        started TEXT NOT NULL, name TEXT NOT NULL, title TEXT NOT NULL, issue TEXT,
        status TEXT NOT NULL, mode TEXT, version TEXT, reason TEXT NOT NULL)""",
    "CREATE INDEX triages_by_request ON triages (request, finished)",
    "CREATE INDEX triages_by_status ON triages (status)",
    "CREATE INDEX triages_by_mode ON triages (mode)",
    """CREATE TABLE documents (
        triage INTEGER NOT NULL, name TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (triage, name))""",
    """CREATE TABLE fingerprints (
        kind TEXT NOT NULL, value TEXT NOT NULL, triage INTEGER NOT NULL,
        PRIMARY KEY (kind, value, triage)) WITHOUT ROWID""",
    """CREATE TABLE memos (
        triage INTEGER NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (triage, key))""",
    """CREATE TABLE rechecks (
        triage INTEGER NOT NULL, at TEXT NOT NULL, version TEXT NOT NULL, verdict TEXT NOT NULL,
        detail TEXT NOT NULL)""",
    "CREATE INDEX rechecks_by_triage ON rechecks (triage)",
)
_OF_THE_CASE = (
    "id",
    "report",
    "title",
    "claimed",
    "containment",
    "patch",
    "newest",
    "upstream_test",
    "duplicates",
    "stopped",
)
_OF_THE_REPRODUCTION = (
    "status", "reason", "basis", "failure", "mode", "repairs", "failed_runs", "ask", "explanation", "tried", "output",
    "settle", "project",
)  # fmt: skip


def _create(connection: sqlite3.Connection) -> None:
    for statement in _FIRST_TABLES:
        connection.execute(statement)


def _results_to_cases(connection: sqlite3.Connection) -> None:
    connection.execute("ALTER TABLE triages ADD COLUMN start TEXT")
    connection.execute("CREATE INDEX triages_by_start ON triages (start)")
    for (number,) in connection.execute("SELECT triage FROM documents WHERE name = 'result'").fetchall():
        where = "WHERE triage = ? AND name = 'result'"
        (text,) = connection.execute(f"SELECT content FROM documents {where}", [number]).fetchone()
        try:
            case = _case_of(with_values_for_words(json.loads(text)))
        except (ValueError, LookupError, TypeError, AttributeError):
            continue  # It stays as it is, and only that triage is reported as damaged.
        connection.execute(f"UPDATE documents SET name = 'case', content = ? {where}", [json.dumps(case), number])


def _case_of(result: dict[str, Any]) -> dict[str, Any]:
    def script(name: str) -> dict[str, Any] | None:
        if result.get(name) is None:
            return None
        return {
            "text": result[name],
            "folder": result.get(f"{name}_folder"),
            "borrowed": result.get(f"{name}_borrowed", []),
        }

    case = {key: result[key] for key in _OF_THE_CASE if key in result}
    case |= {
        "start": result.get("environment"),
        "releases": result.get("bisect"),
        "notes": {"": result.get("notes", [])},
    }
    case["reproduction"] = {key: result[key] for key in _OF_THE_REPRODUCTION if key in result}
    case["reproduction"]["script"] = script("original" if result.get("minimized") else "program")
    if result.get("minimized"):
        case["smallest"] = {"figures": result["minimized"], "script": script("program")}
    if result.get("matrix") is not None:
        case["modes"] = {"cells": result["matrix"], "layer": result.get("layer")}
    return case


def with_values_for_words(result: dict[str, Any]) -> dict[str, Any]:
    """Results of format 1 have only in words what has since become a value."""
    if result.get("ask") == "a case that is still wrong in float64":
        result["explanation"] = "rounding"
    if "asserted that the output that the report shows is gone" in result.get("repairs", ()) and result.get("failure"):
        result["failure"]["wrong_output"] = result["failure"].get("wrong_output") or "the output that the report shows"
    for cell in result.get("matrix") or ():
        cell.setdefault("as_reported", cell["detail"].startswith("as reported"))
        cell.setdefault("lacks_gpu", cell["detail"].startswith("needs an NVIDIA GPU"))
    return result


MIGRATIONS: tuple[Callable[[sqlite3.Connection], None], ...] = (_create, _results_to_cases)
