"""A mapping that moves its contents to a temporary file as it grows, so that memory stays level."""

import pickle
import sqlite3
from typing import Generic, TypeVar

V = TypeVar("V")

IN_MEMORY = 4096


class SpillingDict(Generic[V]):
    """A dict that overflows to disk. A value from `get` can be changed until the next call."""

    def __init__(self) -> None:
        self._near: dict[str, V] = {}
        self._far: sqlite3.Connection | None = None

    def get(self, key: str) -> V | None:
        if key not in self._near and (value := self.pop(key)) is not None:
            self[key] = value
        return self._near.get(key)

    def pop(self, key: str) -> V | None:
        if key in self._near or self._far is None:
            return self._near.pop(key, None)
        if row := self._far.execute("select value from spilled where key = ?", [key]).fetchone():
            self._far.execute("delete from spilled where key = ?", [key])
            value: V = pickle.loads(row[0])
            return value
        return None

    def __setitem__(self, key: str, value: V) -> None:
        """Only for a key that `get` has just been asked for."""
        if len(self._near) >= IN_MEMORY and key not in self._near:
            if self._far is None:
                self._far = sqlite3.connect("", check_same_thread=False)  # private, and unlinked
                self._far.execute("pragma journal_mode = off")
                self._far.execute("create table spilled (key text primary key, value blob)")
            rows = ((name, pickle.dumps(each)) for name, each in self._near.items())
            self._far.executemany("insert into spilled values (?, ?)", rows)
            self._near.clear()
        self._near[key] = value

    def __del__(self) -> None:
        if self._far:
            self._far.close()
