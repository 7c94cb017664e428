"""The fleet's shared memory: one SQLite file, opened for one short transaction at a time."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from agentunits import files
from agentunits.errors import Error
from agentunits.fleet.model import Fleet

FORMAT = 1
SCHEMA = """
-- Each cycle, and each other turn of an A role. outcome is NULL while it runs.
CREATE TABLE turns (
    role TEXT NOT NULL, started REAL NOT NULL, kind TEXT NOT NULL, seconds REAL NOT NULL DEFAULT 0,
    outcome TEXT, reason TEXT, action TEXT, target TEXT, summary TEXT, result TEXT,
    tokens INTEGER NOT NULL DEFAULT 0, usd REAL NOT NULL DEFAULT 0, context INTEGER, version TEXT,
    PRIMARY KEY (role, started)) WITHOUT ROWID;
CREATE INDEX turns_by_time ON turns (started);
-- Small facts that a role must remember, as JSON.
CREATE TABLE notes (role TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (role, name))
    WITHOUT ROWID;
"""

Row = sqlite3.Row


class Ledger:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def rows(self, query: str, *values: object) -> list[Row]:
        return self._connection.execute(query, values).fetchall()

    def row(self, query: str, *values: object) -> Row | None:
        return next(iter(self.rows(query, *values)), None)

    def write(self, statement: str, *values: object) -> None:
        self._connection.execute(statement, values)

    def note(self, role: str, name: str, default: Any = None) -> Any:
        row = self.row("SELECT value FROM notes WHERE role = ? AND name = ?", role, name)
        return json.loads(row[0]) if row else default

    def set_note(self, role: str, name: str, value: object) -> None:
        """None forgets it."""
        if value is None:
            self.write("DELETE FROM notes WHERE role = ? AND name = ?", role, name)
        else:
            self.write("REPLACE INTO notes VALUES (?, ?, ?)", role, name, json.dumps(value))

    def cycles(self, role: str | None, limit: int, *, since: float = 0, skipped: bool = True) -> list[Row]:
        """The newest finished cycles of one role or of all, newest first."""
        conditions = "kind = 'cycle' AND started > ? AND outcome " + ("IS NOT NULL" if skipped else "!= 'skipped'")
        whose = () if role is None else (role,)
        query = f"SELECT * FROM turns WHERE {'role = ? AND ' * len(whose)}{conditions} ORDER BY started DESC LIMIT ?"
        return self.rows(query, *whose, since, limit)


@contextmanager
def opened(fleet: Fleet) -> Iterator[Ledger]:
    """One transaction, with the ledger to ourselves."""
    path = Path(fleet.state_dir, "ledger.sqlite")
    try:
        with files.locked(path.with_suffix(".lock")), closing(_connect(path)) as connection:
            yield Ledger(connection)
            connection.commit()
    except sqlite3.Error as error:
        raise Error(f"cannot use the ledger {path}: {error}") from error


def _connect(path: Path) -> sqlite3.Connection:
    files.open_private(path).close()  # SQLite would create it readable by all
    connection = sqlite3.connect(path, timeout=20)
    connection.row_factory = sqlite3.Row
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise Error(f"the ledger {path} was written by a newer agentunits. Upgrade to read it.")
    if version == 0:
        connection.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;")
    return connection
