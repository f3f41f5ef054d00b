"""Reading and writing triages."""

import contextlib
import fcntl
import json
import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from msgspec import Struct

from reprobisect.case import Case
from reprobisect.model import Duplicate, Memo, Report, Result, Status, UserError, Verdict, codec
from reprobisect.model.text import one_line
from reprobisect.render.view import result_of
from reprobisect.repro_store import twins
from reprobisect.repro_store.database import Database

_COLUMNS = ("id", "finished", "started", "name", "title", "issue", "status", "mode", "version", "reason")
# A recheck belongs to the report, so it counts for every triage of that report.
_OF_ITS_REPORT = """triage IN (SELECT number UNION SELECT triage FROM fingerprints WHERE kind = 'source' AND value = (
    SELECT content FROM documents WHERE triage = number AND documents.name = 'source'))"""
_ENTRIES = f"""SELECT {", ".join(f"triages.{column}" for column in _COLUMNS)},
    newest.at, newest.version, newest.verdict, newest.detail FROM triages
    LEFT JOIN rechecks AS newest ON newest.rowid = (SELECT max(rowid) FROM rechecks WHERE {_OF_ITS_REPORT})"""
_SEARCHED = """lower(name || ' ' || title || ' ' || reason || ' ' ||
    (SELECT content FROM documents WHERE triage = number AND documents.name = 'report'))"""
_ADDS_TO = """SELECT number, id, finished, start FROM triages
    WHERE start = :start OR (request = :request AND NOT finished
    AND NOT EXISTS (SELECT 1 FROM documents WHERE triage = number AND documents.name = 'source')
    AND (:start IS NOT NULL OR start IS NULL)) ORDER BY number DESC"""
_MOST_WORDS = 50


class Recheck(Struct, frozen=True):
    at: str
    version: str
    verdict: Verdict
    detail: str


class Entry(Struct, frozen=True):
    id: str
    finished: bool
    started: str
    name: str
    title: str
    issue: str | None
    status: str
    mode: str | None
    version: str | None
    reason: str
    last_recheck: Recheck | None = None


class Store:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._database = Database(home / "store.sqlite")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def folder(self, triage: str) -> Path:
        """Where its files are written for people. A project's own files are kept only there."""
        return self.home / "triages" / triage

    @contextlib.contextmanager
    def begin(
        self, request: str, start: str | None, report: Report, issue: str | None = None, is_anew: bool = False
    ) -> Iterator["Record"]:
        """The newest case with that start that nobody is working on, or else a new one.

        `request` also finds a triage that never came to an end, even if it had not yet come to its start.
        """
        with contextlib.ExitStack() as stack:
            with self._database.writing() as connection:
                rows = [] if is_anew else connection.execute(_ADDS_TO, {"request": request, "start": start}).fetchall()
                row = next((row for row in rows if self._claim(row[1], stack)), None)
                number, triage, is_finished, old_start = row or self._insert(connection, request, report, issue, stack)
                if row is None or old_start != start:
                    first = Case(triage, report.name, report.title, report.claim.summary, stopped="it was cut short")
                    _put_documents(connection, number, {"report": report.text, "case": codec.dumps(first)})
                connection.execute(
                    "UPDATE triages SET request = ?, start = ? WHERE number = ?", [request, start, number]
                )
            yield Record(self._database, number, self.case(triage), resumed=row is not None and not is_finished)

    def _insert(
        self,
        connection: sqlite3.Connection,
        request: str,
        report: Report,
        issue: str | None,
        stack: contextlib.ExitStack,
    ) -> tuple[Any, ...]:
        triage = secrets.token_hex(4)
        self._claim(triage, stack)
        values = [triage, request, _now(), report.name, report.title, issue, Status.CANNOT_RUN, "It has not finished."]
        added = connection.execute(
            "INSERT INTO triages VALUES (NULL, ?, ?, 0, ?, ?, ?, ?, ?, NULL, NULL, ?, NULL)", values
        )
        return added.lastrowid, triage, False, None

    def _claim(self, triage: str, stack: contextlib.ExitStack) -> bool:
        self.folder(triage).mkdir(parents=True, exist_ok=True)
        lock = stack.enter_context((self.folder(triage) / ".lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def entries(
        self,
        status: str | None = None,
        mode: str | None = None,
        text: str | None = None,
        limit: int = -1,
        skip: int = 0,
        rechecked: str | None = None,
    ) -> list[Entry]:
        """The newest first. `rechecked` is the verdict of the last recheck, or "never"."""
        filters = [
            ("NOT finished AND ?", status == "unfinished"),
            ("finished AND status = ?", status != "unfinished" and status),
            ("mode = ?", mode),
            ("coalesce(newest.verdict, 'never') = ?", rechecked),
            *((f"instr({_SEARCHED}, lower(?))", word) for word in (text or "").split()[:_MOST_WORDS]),
        ]
        chosen = [(condition, value) for condition, value in filters if value]
        where = " AND ".join(condition for condition, _ in chosen) or "1"
        query = f"{_ENTRIES} WHERE {where} ORDER BY number DESC LIMIT ? OFFSET ?"
        with self._database.reading() as connection:
            return [_entry(row) for row in connection.execute(query, [*(value for _, value in chosen), limit, skip])]

    def entry(self, triage: str) -> Entry:
        with self._database.reading() as connection:
            return _entry(connection.execute(f"{_ENTRIES} WHERE number = ?", [_number(connection, triage)]).fetchone())

    def repros(self) -> list[Entry]:
        """For each report, the last finished triage that reproduced it."""
        query = f"""{_ENTRIES} WHERE number IN (
            SELECT max(number) FROM triages JOIN fingerprints ON kind = 'source' AND triage = number
            WHERE status = 'reproduced' GROUP BY value) ORDER BY number"""
        with self._database.reading() as connection:
            return [_entry(row) for row in connection.execute(query)]

    def finished(self, request: str) -> str | None:
        with self._database.reading() as connection:
            query = "SELECT id FROM triages WHERE request = ? AND finished = 1 ORDER BY number DESC"
            row = connection.execute(query, [request]).fetchone()
        return str(row[0]) if row else None

    def document(self, triage: str, name: str) -> str | None:
        with self._database.reading() as connection:
            query = "SELECT content FROM documents WHERE triage = ? AND name = ?"
            row = connection.execute(query, [_number(connection, triage), name]).fetchone()
        return str(row[0]) if row else None

    def case(self, triage: str) -> Case:
        try:
            return codec.decode(Case, json.loads(self.document(triage, "case") or ""))
        except ValueError as error:
            problem = f"the triage {triage} in {self.home} is damaged ({error}), and was left as it is"
            raise UserError(f"{problem}; run its report with --again") from error

    def result(self, triage: str) -> Result:
        return result_of(self.case(triage))

    def duplicates(self, fingerprints: Mapping[str, str], but: str = "") -> tuple[Duplicate, ...]:
        """One triage of each other report. Those that came before this report stand first, by how much they share."""
        with self._database.reading() as connection:
            return twins.find(connection, fingerprints, but)

    def later_duplicates(self, result: Result) -> tuple[Duplicate, ...]:
        """The twins that were stored after this triage, so that its own result could not name them."""
        with self._database.reading() as connection:
            number = _number(connection, result.id)
            named = [_number(connection, twin.id) for twin in result.duplicates]
            return twins.find(connection, twins.fingerprints_of(connection, number), after=number, known=named)

    def add_recheck(self, triage: str, version: str, verdict: Verdict, detail: str) -> None:
        with self._database.writing() as connection:
            connection.execute(
                "INSERT INTO rechecks VALUES (?, ?, ?, ?, ?)",
                [_number(connection, triage), _now(), version, verdict, detail],
            )

    def rechecks(self, triage: str) -> list[Recheck]:
        """Of any triage of the same report, the oldest first."""
        with self._database.reading() as connection:
            query = f"""SELECT at, rechecks.version, verdict, detail FROM triages CROSS JOIN rechecks
                WHERE number = ? AND {_OF_ITS_REPORT} ORDER BY rechecks.rowid"""
            rows = connection.execute(query, [_number(connection, triage)]).fetchall()
        return [Recheck(at, version, Verdict(verdict), detail) for at, version, verdict, detail in rows]


class Record(Memo):
    """One triage that is under way."""

    def __init__(self, database: Database, number: int, case: Case, resumed: bool) -> None:
        self._database = database
        self._number = number
        self.case = case
        """As it was stored."""
        self.id = case.id
        self.resumed = resumed

    def get(self, key: str) -> str | None:
        if not self.resumed:
            return None
        with self._database.reading() as connection:
            row = connection.execute(
                "SELECT value FROM memos WHERE triage = ? AND key = ?", [self._number, key]
            ).fetchone()
        return str(row[0]) if row else None

    def put(self, key: str, value: str) -> None:
        with self._database.writing() as connection:
            connection.execute("INSERT OR REPLACE INTO memos VALUES (?, ?, ?)", [self._number, key, value])

    def starts_at(self, start: str) -> None:
        with self._database.writing() as connection:
            connection.execute("UPDATE triages SET start = ? WHERE number = ?", [start, self._number])

    def save(
        self, case: Case, documents: Mapping[str, str] | None = None, fingerprints: Mapping[str, str] | None = None
    ) -> None:
        """With fingerprints, the triage is finished."""
        result, version = result_of(case), case.start.version if case.start else None
        with self._database.writing() as connection:
            connection.execute(
                "UPDATE triages SET finished = ?, status = ?, mode = ?, version = ?, reason = ? WHERE number = ?",
                [fingerprints is not None, result.status, result.mode, version, result.reason, self._number],
            )
            _put_documents(connection, self._number, {"case": codec.dumps(case), **(documents or {})})
            if fingerprints is not None:
                rows = [(kind, value, self._number) for kind, value in fingerprints.items()]
                connection.executemany("INSERT OR IGNORE INTO fingerprints VALUES (?, ?, ?)", rows)
                own = {"source": fingerprints.get("source", ""), "fingerprints": json.dumps(dict(fingerprints))}
                _put_documents(connection, self._number, own)
                connection.execute("DELETE FROM memos WHERE triage = ?", [self._number])


def _put_documents(connection: sqlite3.Connection, number: int | None, documents: Mapping[str, str]) -> None:
    connection.executemany(
        "INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", [(number, *item) for item in documents.items()]
    )


def _number(connection: sqlite3.Connection, triage: str) -> int:
    """As with git's hashes, a start that only one id has is enough."""
    start = one_line(triage, 40)
    query = "SELECT number, id FROM triages WHERE id BETWEEN ? AND ? ORDER BY id LIMIT 2"
    rows = connection.execute(query, [start, f"{start}~"]).fetchall() if start else []
    if not rows:
        raise UserError(f"the store has no triage {start}; `reprobisect list` shows those that it has")
    if len(rows) > 1 and rows[0][1] != start:
        raise UserError(f"several triages start with {start}; give more of the id")
    return int(rows[0][0])


def _entry(row: tuple[object, ...]) -> Entry:
    own, recheck = row[: len(_COLUMNS)], row[len(_COLUMNS) :]
    last = dict(zip(("at", "version", "verdict", "detail"), recheck, strict=True)) if recheck[0] else None
    return codec.decode(Entry, dict(zip(_COLUMNS, own, strict=True)) | {"finished": bool(row[1]), "last_recheck": last})


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
