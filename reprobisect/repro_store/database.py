"""Opening the store's database: its format, and its errors in plain words."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

from reprobisect.model import UserError
from reprobisect.repro_store.migrations import MIGRATIONS

APPLICATION_ID = 0x72627374  # "rbst"
_WAIT_FOR_OTHERS_S = 120


class Database:
    """With a rollback journal rather than a write-ahead log: that reads on a full disk and on network folders."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, _WAIT_FOR_OTHERS_S, isolation_level=None, check_same_thread=False)
        with self.reading() as connection:
            is_current = self._format(connection) == len(MIGRATIONS)
        if not is_current:
            with self.writing() as connection:
                for migrate in MIGRATIONS[self._format(connection) :]:
                    migrate(connection)
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _format(self, connection: sqlite3.Connection) -> int:
        found, owner = (
            connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("user_version", "application_id")
        )
        if owner != APPLICATION_ID and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise UserError(f"{self._path} is not a store of reprobisect; point REPROBISECT_HOME at another folder")
        if found > len(MIGRATIONS):
            raise UserError(
                f"the store {self._path} has format {found}, and this version reads up to {len(MIGRATIONS)}; "
                "upgrade reprobisect, or point REPROBISECT_HOME at another folder"
            )
        return int(found)

    def reading(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN")

    def writing(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """All of it, or none."""
        return self._transaction("BEGIN IMMEDIATE")

    def close(self) -> None:
        self._connection.close()

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained(), self._connection:
            self._connection.execute(begin)
            yield self._connection

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            is_no_folder = isinstance(error, FileExistsError | NotADirectoryError)
            mending = "" if is_no_folder else "free some space or mend its permissions, or "
            raise UserError(
                f"the store {self._path} cannot be used ({getattr(error, 'strerror', None) or error}); "
                f"{mending}point REPROBISECT_HOME at another folder"
            ) from error
        except sqlite3.DatabaseError as error:
            raise damaged(self._path, error) from error


def damaged(path: Path, error: Exception) -> UserError:
    return UserError(
        f"the store {path} is damaged ({error}) and was left as it is; "
        "restore it from a backup, or point REPROBISECT_HOME at another folder"
    )
