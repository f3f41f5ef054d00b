"""Finding the stored reports that share fingerprints with a triage."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping

from reprobisect.model import Duplicate
from reprobisect.model.text import one_line
from reprobisect.repro_store.fingerprints import REASONS, SUFFICIENT

_MOST_DUPLICATES = 5


def find(
    connection: sqlite3.Connection,
    fingerprints: Mapping[str, str],
    but: str = "",
    after: int = 0,
    known: Iterable[int] = (),
) -> tuple[Duplicate, ...]:
    """Among the triages whose number is above `after`, and leaving out the reports of the `known` ones."""
    shared: dict[int, list[str]] = defaultdict(list)
    for kind in (kind for kind in SUFFICIENT if kind in fingerprints):
        query = "SELECT triage FROM fingerprints WHERE kind = ? AND value = ? AND triage > ? ORDER BY triage LIMIT 50"
        for (number,) in connection.execute(query, [kind, fingerprints[kind], after]):
            shared[number].append(kind)
    ours = _first_of_report(connection, fingerprints.get("source"))
    left_out = {ours, *(_report_of(connection, number) for number in known)}
    found: dict[int, tuple[int, Duplicate]] = {}
    for number, kinds in sorted(shared.items()):
        if kinds == ["signature"] and _ends_in_other_native_code(connection, number, fingerprints):
            continue
        query = "SELECT id, name, title FROM triages WHERE number = ?"
        triage, name, title = connection.execute(query, [number]).fetchone()
        theirs, reasons = _report_of(connection, number), _reasons(connection, number, kinds, fingerprints)
        if triage != but and theirs not in left_out and len(reasons) > found.get(theirs, (0,))[0]:
            is_earlier = ours is None or theirs < ours
            why, was_run_alike = "; ".join(reasons), kinds != ["message"]
            twin = Duplicate(triage, one_line(title or name, 80), why, is_earlier, name, was_run_alike)
            found[theirs] = len(reasons), twin
    ranked = sorted(found.values(), key=lambda entry: (not entry[1].is_earlier, -entry[0]))
    return tuple(twin for _, twin in ranked[:_MOST_DUPLICATES])


def _ends_in_other_native_code(connection: sqlite3.Connection, number: int, fingerprints: Mapping[str, str]) -> bool:
    """Many operators lie behind one Python function. A triage from before native frames is given the benefit."""
    ours = fingerprints.get("native")
    return ours is not None and fingerprints_of(connection, number).get("native", ours) != ours


def fingerprints_of(connection: sqlite3.Connection, number: int) -> dict[str, str]:
    """The table has no index by triage, so it is read through only for one that was stored without the document."""
    if kept := _document(connection, number, "fingerprints"):
        return dict(json.loads(kept))
    return dict(connection.execute("SELECT kind, value FROM fingerprints WHERE triage = ?", [number]))


def _document(connection: sqlite3.Connection, number: int, name: str) -> str | None:
    row = connection.execute("SELECT content FROM documents WHERE triage = ? AND name = ?", [number, name]).fetchone()
    return str(row[0]) if row else None


def _report_of(connection: sqlite3.Connection, number: int) -> int:
    """A report goes by the number of its first triage."""
    return _first_of_report(connection, _document(connection, number, "source")) or number


def _first_of_report(connection: sqlite3.Connection, source: str | None) -> int | None:
    query = "SELECT min(triage) FROM fingerprints WHERE kind = 'source' AND value = ?"
    first: int | None = connection.execute(query, [source]).fetchone()[0]
    return first


def _reasons(
    connection: sqlite3.Connection, number: int, sufficient: list[str], fingerprints: Mapping[str, str]
) -> list[str]:
    query = "SELECT 1 FROM fingerprints WHERE kind = ? AND value = ? AND triage = ?"
    weighty = [
        kind
        for kind, value in fingerprints.items()
        if kind in REASONS and kind not in SUFFICIENT and connection.execute(query, [kind, value, number]).fetchone()
    ]
    return [REASONS[kind] for kind in (*sufficient, *weighty) if not (kind == "message" and "signature" in sufficient)]
