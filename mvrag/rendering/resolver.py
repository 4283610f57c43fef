"""Finds the file that a model means by a name, as its author's machine would, and only inside the user's folder."""

import html
import os
import re
import time
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TypedDict
from urllib.parse import unquote

IMAGE_ENDING = r"\.(?:png|jpe?g|jfif|tga|bmp|tiff?|webp|avif|gif|dds|exr|hdr|psd|pcx)"
TEXTURE_FOLDERS = "textures", "texture", "tex", "maps", "images", "materials", "sourceimages"
# Sketchfab's source/name/model.fbx lies two levels below the folder that holds textures/.
LEVELS_UP = 2
# Windows programs write a name in the machine's code page, and the file's own name shows which one that was.
CODE_PAGES = "cp1252", "gbk", "cp932", "cp949", "cp950", "cp1251", "cp1250"
# A folder that changed more recently could change again within the same tick of its clock.
SETTLED_SECONDS = 2


class SideFile(TypedDict):
    name: str
    """As the model writes it."""
    file: str | None
    problem: str | None
    """Why there is no file. It continues a sentence that starts with the model's name."""


class Resolver:
    def __init__(self, model: Path, root: Path) -> None:
        self.model, self.folder, self.root = model, model.parent.resolve(), root.resolve()
        self.watched: set[Path] = set()
        """The files and folders whose change could change an answer."""

    def find(self, name: str, beside: Path | None = None) -> SideFile:
        """`beside` is the folder of the file that names it, if that is not the model."""
        routes = [Path(os.path.normpath(spelling)) for spelling in spellings(name)]
        shown = os.fsencode(routes[0].name).decode(errors="replace")
        problem = f"needs {shown!r}, which is missing. Put it beside the model, or in a textures folder there."
        for matches in self.candidates(routes, list(dict.fromkeys([beside or self.folder, self.folder]))):
            files = [file for file in matches if is_file(file)]
            inside = [file for file in files if self.holds(file)]
            self.watched.update(inside)
            if len(inside) == 1:
                return {"name": name, "file": str(inside[0]), "problem": None}
            if inside:
                problem = f"needs {shown!r}, which fits both {inside[0].name!r} and {inside[1].name!r}. Rename one."
                break
            if files:
                problem = f"refers to {shown!r}, outside its source folder. Move it inside, or embed it."
        return {"name": name, "file": None, "problem": problem}

    def holds(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.root)

    def candidates(self, routes: list[Path], bases: list[Path]) -> Iterator[list[Path]]:
        """Groups of equally good files, the best first. The folder of another object is never among them."""
        for base in bases:
            yield from ([Path(os.path.normpath(base / route))] for route in routes)
        tails = [route.parts[start:] for route in routes for start in range(len(route.parts))]
        tails.sort(key=len, reverse=True)
        for base in bases:
            yield from (self.follow(base, tail) for tail in tails)
        names = [f"{self.model.stem}.fbm", self.model.stem, *TEXTURE_FOLDERS]
        places = [(self.folder, name) for name in names]
        places += [(above, name) for above in self.folder.parents[:LEVELS_UP] for name in TEXTURE_FOLDERS]
        folders = [folder for above, name in places for folder in self.follow(above, [name])]
        for folder in folders:
            yield from (self.follow(folder, tail) for tail in tails)
        # Stores convert a model's textures and leave their names in it. Beside the model, this would find its preview.
        for folder in folders:
            for route in routes:
                if (stem := picture_stem(folded(route.name))) != folded(route.name):
                    names = sorted(self.listing(folder))
                    alike = [name for name in names if name != stem and picture_stem(name) == stem]
                    yield from (self.follow(folder, [name]) for name in alike)

    def follow(self, folder: Path, parts: Sequence[str]) -> list[Path]:
        places = [folder]
        for part in parts:
            places = [found for place in places for found in self.children(place, part)]
        return places

    def children(self, folder: Path, name: str) -> list[Path]:
        if name == "..":
            return [folder.parent]
        alike = self.listing(folder).get(folded(name), [])
        same_spelling = [one for one in alike if one.casefold() == name.casefold()]
        found = [folder / one for one in ([name] if name in alike else same_spelling or alike)]
        self.watched.update(found)
        return found

    def listing(self, folder: Path) -> dict[str, list[str]]:
        with suppress(OSError):
            if self.holds(folder):
                self.watched.add(folder)
                changed = folder.stat().st_ctime
                is_settled = time.time() - changed > SETTLED_SECONDS
                return (names_in if is_settled else names_in.__wrapped__)(folder, changed)
        return {}


@lru_cache(maxsize=32)
def names_in(folder: Path, changed: float) -> dict[str, list[str]]:
    """By their folded form. Cached, since each of a large folder's models may ask."""
    names = defaultdict(list)
    for name in sorted(os.listdir(folder)):  # noqa: PTH208  Only the names are needed.
        names[folded(name)].append(name)
    return dict(names)


def spellings(name: str) -> list[str]:
    texts = [name]
    for page in CODE_PAGES if re.search("[\udc80-\udcff]", name) else ():
        with suppress(UnicodeError):
            texts.append(os.fsencode(name).decode(page))
    texts = [form for text in texts for form in (text, unquote(text), html.unescape(text))]
    paths = (re.sub("^file:(//)?", "", text.strip().strip('"').replace("\\", "/")) for text in texts)
    return list(dict.fromkeys(paths))


def folded(name: str) -> str:
    """Without the differences that Windows and macOS ignore, and those that an upload brings."""
    name = unicodedata.normalize("NFC", name).casefold().replace(" ", "_")
    return re.sub(r"\.tiff$", ".tif", re.sub(r"\.jpeg$", ".jpg", name))


def picture_stem(name: str) -> str:
    return re.sub(f"(?:{IMAGE_ENDING})+$", "", name)


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  Path.is_file raises on a name that is too long.
