"""What a base station must not forget: keys, the last packet of each node, and unsent messages."""

import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quietcore.packet import KEY_BYTES, Packet
from quietnode.encoding import Encoding
from quietnode.errors import InputError
from quietnode.home import home_folder
from quietnode.settings import NodeSettings

_VERSION = 1
_NODE_NUMBERS = range(1, 0x10000)
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS nodes (
    number INTEGER PRIMARY KEY,
    key BLOB NOT NULL,
    names BLOB,
    heartbeat_s REAL,
    sequence INTEGER NOT NULL DEFAULT -1,
    boots INTEGER
);
CREATE TABLE IF NOT EXISTS outbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    broker TEXT NOT NULL,
    topic TEXT NOT NULL,
    message TEXT NOT NULL
);
PRAGMA user_version = {_VERSION};
"""


@dataclass(frozen=True)
class KnownNode:
    key: bytes
    names: bytes | None
    heartbeat_s: float | None
    #: Of the last packet accepted.
    sequence: int
    boots: int | None


class Registry:
    """One SQLite file, readable by its owner alone."""

    def __init__(self, path: Path | str | None = None) -> None:
        self.path = Path(path or home_folder() / "nodes.sqlite")
        with self._explaining_errors():
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
            self._database = sqlite3.connect(self.path, timeout=30, isolation_level=None)
            version = self._database.execute("PRAGMA user_version").fetchone()[0]
            if version > _VERSION:
                raise InputError(f"{self.path} has format {version}, which needs a newer quietnode")
            if not version:
                self._database.executescript(_SCHEMA)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Everything inside is on the disk when this ends, or none of it is."""
        with self._explaining_errors(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        self._database.close()

    def forgetful_copy(self) -> "Registry":
        """The same keys, with no packet yet seen, in a copy that is never saved."""
        copy = Registry(self.path)
        copy._database.close()
        copy._database = sqlite3.connect(":memory:", isolation_level=None)
        self._database.backup(copy._database)
        copy._database.executescript(
            "UPDATE nodes SET sequence = -1, boots = NULL; DELETE FROM outbox"
        )
        return copy

    def enrol(self, replacing: int | None = None) -> tuple[int, bytes]:
        """Make a new node's number and key. The key of the node that it replaces stops working."""
        key = secrets.token_bytes(KEY_BYTES)
        with self.transaction():
            taken = {number for (number,) in self._database.execute("SELECT number FROM nodes")}
            if len(taken) == len(_NODE_NUMBERS):
                raise InputError(f"{self.path} is full: set QUIETNODE_HOME for another fleet")
            while (number := secrets.choice(_NODE_NUMBERS)) in taken:
                pass
            self._database.execute("DELETE FROM nodes WHERE number = ?", (replacing,))
            self._database.execute("INSERT INTO nodes (number, key) VALUES (?, ?)", (number, key))
        return number, key

    def describe(self, node: int, encoding: Encoding, settings: NodeSettings) -> bool:
        """Record what a node's results mean; return False if the node is unknown."""
        values = (encoding.to_json(), settings.heartbeat * settings.period, node)
        with self.transaction():
            update = "UPDATE nodes SET names = ?, heartbeat_s = ? WHERE number = ?"
            return self._database.execute(update, values).rowcount > 0

    def find(self, node: int) -> KnownNode | None:
        query = "SELECT key, names, heartbeat_s, sequence, boots FROM nodes WHERE number = ?"
        row = self._database.execute(query, (node,)).fetchone()
        return KnownNode(*row) if row else None

    def heard_before(self) -> dict[int, float]:
        """The heartbeat, in seconds, of each node that has ever been heard."""
        query = "SELECT number, heartbeat_s FROM nodes WHERE sequence >= 0 AND heartbeat_s"
        return dict(self._database.execute(query).fetchall())

    def accept(self, packet: Packet) -> None:
        update = "UPDATE nodes SET sequence = ?, boots = ? WHERE number = ?"
        self._database.execute(update, (packet.sequence, packet.boots, packet.node))

    def post(self, broker: str, topic: str, message: str) -> None:
        insert = "INSERT INTO outbox (broker, topic, message) VALUES (?, ?, ?)"
        self._database.execute(insert, (broker, topic, message))

    def unsent(self, broker: str, after: int, limit: int) -> list[tuple[int, str, str]]:
        query = (
            "SELECT number, topic, message FROM outbox WHERE broker = ? AND number > ? "
            "ORDER BY number LIMIT ?"
        )
        return self._database.execute(query, (broker, after, limit)).fetchall()

    def delivered(self, numbers: list[int]) -> None:
        self._database.executemany("DELETE FROM outbox WHERE number = ?", zip(numbers))

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot use the node registry {self.path}: {error}") from None
