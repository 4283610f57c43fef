"""Which files the rows of a caption table name."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from mvrag.common import MVRAGError, one_line
from mvrag.sources.file_names import is_camera_name

# A table in such a folder speaks of the folders beside it.
_TABLE_FOLDERS = re.compile(
    r"(?:(?:^|/)_?(?:annotations?|captions?|labels?|meta(?:data)?|csvs?|tables?|texts?|splits?|docs?|info))+$"
)


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", one_line(name.replace("\\", "/"))).casefold()


def _by_spelling(spellings: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """With and without the suffix."""
    found = defaultdict(list)
    for spelling, name in spellings:
        for one in {spelling, posixpath.splitext(spelling)[0]}:
            found[one].append(name)
    return dict(found)


class FileFinder:
    """Despite letter case, backslashes, or a missing folder or suffix. A row whose file is gone gets no other."""

    def __init__(self, root: Path, names: Collection[str]) -> None:
        self.root, self.names = root, set(names)

    @cached_property
    def _paths(self) -> dict[str, list[str]]:
        return _by_spelling((_comparable(name), name) for name in sorted(self.names))

    @cached_property
    def _last_names(self) -> dict[str, list[str]]:
        return _by_spelling((_comparable(posixpath.basename(name)), name) for name in sorted(self.names))

    def knows(self, cell: str) -> bool:
        """Whether the cell looks like one of the files, wherever that lies."""
        return cell in self.names or posixpath.basename(_comparable(cell)) in self._last_names

    def matches(self, table: str, cells: Collection[str]) -> dict[str, list[str]]:
        within = posixpath.dirname(table)
        found = {cell: self._exact(within, cell) for cell in cells}
        if left := [cell for cell, names in found.items() if not names]:
            home = _TABLE_FOLDERS.sub("", _comparable(within))
            found |= {cell: self._named(within, home, _comparable(cell)) for cell in left}
            taken = {name for names in found.values() for name in names}
            # Among rows that give their folders, IMG_2.jpg is not any IMG_2.jpg further down.
            left = [cell for cell in left if not found[cell] and not (taken and is_camera_name(cell))]
            found |= {cell: [n for n in self._below(home, _comparable(cell)) if n not in taken] for cell in left}
            if not any(found.values()):
                found |= self._moved(home, left)
        for cell, names in found.items():
            if len(set(map(posixpath.dirname, names))) > 1:
                problem = f"{self.root / table} names {cell!r}, which fits both {names[0]} and {names[-1]}."
                raise MVRAGError(f"{problem} Write it with its folder.")
        return found

    def _exact(self, within: str, cell: str) -> list[str]:
        name = posixpath.normpath(posixpath.join(within, cell.replace("\\", "/")))
        return [name] if name in self.names else []

    def _at(self, folder: str, cell: str) -> list[str]:
        return self._paths.get(posixpath.normpath(posixpath.join(folder, cell)), [])

    def _named(self, within: str, home: str, cell: str) -> list[str]:
        """From the table's folder, or by a path from further up that leads through it."""
        if names := self._at(_comparable(within), cell) or self._at(home, cell):
            return names
        parts = cell.split("/")
        for folder in (home, ""):
            own = posixpath.basename(folder) or _comparable(self.root.name)
            for start in range(1, len(parts)):
                if parts[start - 1] == own and (names := self._at(folder, "/".join(parts[start:]))):
                    return names
        return []

    def _below(self, home: str, cell: str) -> list[str]:
        """In a subfolder that the row leaves out."""
        folders, last = posixpath.split(posixpath.normpath(cell))
        inside, ending = f"{home}/".lstrip("/"), f"/{folders}/" if folders else "/"
        places = {name: f"{_comparable(posixpath.dirname(name))}/" for name in self._last_names.get(last, [])}
        return [name for name, place in places.items() if place.startswith(inside) and f"/{place}".endswith(ending)]

    def _moved(self, home: str, cells: list[str]) -> dict[str, list[str]]:
        """The table was written where the folders had other names, if without those most of its rows fit."""
        found = {}
        for cell in cells:
            parts = _comparable(cell).split("/")
            tails = (self._at(home, "/".join(parts[start:])) for start in range(1, len(parts)))
            if names := next(filter(None, tails), None):
                found[cell] = names
        distinct = len({names[0] for names in found.values()}) == len(found)
        return found if distinct and 2 * len(found) > len(cells) else {}
