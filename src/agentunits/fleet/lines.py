"""Which line a key is on. tomllib keeps no positions, so it is given the file one statement at a time."""

import tomllib
from collections.abc import Iterator
from typing import Any

KeyPath = tuple[str, ...]


def _paths(table: dict[str, Any], prefix: KeyPath) -> Iterator[KeyPath]:
    for name, value in table.items():
        path = (*prefix, name.strip().lower())
        yield path
        if isinstance(value, dict):
            yield from _paths(value, path)


class Lines:
    def __init__(self, text: str) -> None:
        self._first: dict[KeyPath, int] = {}
        table: KeyPath = ()
        statement: list[str] = []
        for number, line in enumerate(text.split("\n"), 1):
            statement.append(line + "\n")
            if len(statement) > 1 and not any(closer in line for closer in ('"""', "'''", "]", "}")):
                continue
            try:
                parsed = tomllib.loads("".join(statement))
            except tomllib.TOMLDecodeError:
                continue
            is_header = statement[0].lstrip().startswith("[")
            for path in _paths(parsed, () if is_header else table):
                self._first.setdefault(path, number - len(statement) + 1)
                table = path if is_header else table
            statement = []

    def of(self, path: KeyPath) -> int:
        """The line of a key or, if it is missing, of the nearest table round it."""
        path = tuple(part.strip().lower() for part in path)
        while path and path not in self._first:
            path = path[:-1]
        return self._first.get(path, 1)
