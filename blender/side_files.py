"""Where the names in a model lead. The caller has resolved them, and no importer's own search counts."""

import operator
import os
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote


class SideFiles:
    def __init__(self, found: list[dict[str, Any]], folder: Path) -> None:
        self.found, self.folder = found, folder
        self.named = {side["name"]: side for side in found}
        self.problems: dict[str, str] = {}
        """By the paths that `place` made up."""

    def place(self, side: dict[str, Any]) -> str:
        """The path to give an importer. For a missing file it is an empty one, and `problems` says why."""
        if side["file"]:
            return self.alias(side["file"])
        (path := self.folder / f"missing-{len(self.problems)}").touch()
        self.problems[str(path)] = side["problem"]
        return str(path)

    def alias(self, file: str) -> str:
        """A link with a name that any importer can read."""
        name = "".join(letter if letter.isprintable() and letter not in '\\"<>' else "_" for letter in Path(file).name)
        link = self.folder / str([side["file"] for side in self.found].index(file)) / name
        if not link.is_symlink():
            link.parent.mkdir()
            link.symlink_to(file)
        return str(link)

    def closest(self, name: str) -> dict[str, Any]:
        """For a name that an importer has rewritten: the one that shares most of its end."""
        wanted = reversed_parts(name)

        def fit(side: dict[str, Any]) -> tuple[int, bool]:
            shared = takewhile(bool, map(operator.eq, wanted, reversed_parts(side["name"])))
            return sum(shared), bool(side["file"])

        best = max(self.found, key=fit, default=None)
        if best and fit(best)[0]:
            return best
        what = repr(wanted[0]) if wanted[0] else "a layered or procedural texture"
        return {"file": None, "problem": f"uses {what}, which Blender cannot read. Save it as one PNG or JPEG."}


def reversed_parts(name: str) -> list[str]:
    # Each importer has its own way with bytes that are not UTF-8.
    text = unquote(os.fsencode(name).decode(errors="ignore").replace("\ufffd", "")).replace("&amp;", "&")
    return text.removeprefix("file://").replace("\\", "/").strip().split("/")[::-1]
