"""Finds each file's caption (in a table, in a text file beside it, or in its name), and spells its licence."""

import logging
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from functools import cache, cached_property, partial
from pathlib import Path

from mvrag.common import MVRAGError, one_line, read_text, words_of
from mvrag.sources.caption_tables import CAPTION_COLUMNS, SPREADSHEETS, CaptionRow, read_caption_table
from mvrag.store.records import Credited

_TABLE = re.compile(
    r"(?:^|/)(?:metadata|captions?)(?:[ _-][^/]*)?\.(csv|tsv|txt|jsonl|ndjson|json|parquet|xlsx?|ods|numbers)$", re.I
)
_CAMERA_NAME = re.compile(r"(img|dsc[fn]?|pxl|image|photo|picture|view|scene|model|untitled)?[\W\d_]*", re.I)
_COPY_NUMBER = re.compile(r"[ _-]+(\(\d+\)|0\d+|\d)$")
_TERMS = {"nc": r"\bnc\b|non ?commercial", "nd": r"\bnd\b|no ?deriv", "sa": r"\bsa\b|share ?alike"}

log = logging.getLogger(__name__)


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", one_line(name)).casefold()


class _Finder:
    """Matches a table's cell to a file, despite letter case, backslashes, or a missing folder or suffix."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = set(names)

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for name in sorted(self.names):
            whole = _comparable(name)
            base = posixpath.basename(whole)
            for spelling in {f"/{whole}", f"/{posixpath.splitext(whole)[0]}", base, posixpath.splitext(base)[0]}:
                spellings[spelling].append(name)
        return spellings

    def matches(self, folder: str, cell: str) -> list[str]:
        name = posixpath.normpath(posixpath.join(folder, cell.replace("\\", "/")))
        if name in self.names:
            return [name]
        parts = _comparable(name).split("/")
        # Leading folders are dropped one by one, since tables are often written from a folder further up.
        tails = ["/" + "/".join(parts[start:]) for start in range(len(parts))]
        if not re.search(r"[/\\]", cell):
            tails.append(parts[-1])
        return next((self.spellings[tail] for tail in tails if tail in self.spellings), [])

    def knows(self, folder: str, cell: str) -> bool:
        return bool(self.matches(folder, cell))


def written_facts(
    folder: Path, all_names: Sequence[str], names: Sequence[str], columns: Sequence[str] = CAPTION_COLUMNS
) -> dict[str, Credited]:
    """The `caption`, `licence`, `author` and `url` that the user wrote for `names`. Several captions are joined."""
    finder = _Finder(names)
    texts = {name[:-4]: name for name in all_names if name[-4:].lower() == ".txt"}
    sides = {name: side for name in names if (side := texts.get(name) or texts.get(posixpath.splitext(name)[0]))}
    captions: dict[str, list[str]] = defaultdict(list)
    facts: dict[str, Credited] = defaultdict(Credited)
    for table in _tables(all_names, set(sides.values())):
        for name, entry in _matched(folder, table, finder, columns):
            facts[name] |= entry.credit
            if entry.caption and entry.caption not in captions[name]:
                captions[name].append(entry.caption)
    for name, side in sides.items():
        captions[name] = captions[name] or one_line(read_text(folder / side)).split()
    for name, parts in captions.items():
        if parts:
            facts[name]["caption"] = " ".join(parts)
    return dict(facts)


def _matched(folder: Path, table: str, finder: _Finder, columns: Sequence[str]) -> Iterator[tuple[str, CaptionRow]]:
    path, within = folder / table, posixpath.dirname(table)
    entries = read_caption_table(path, partial(finder.knows, within), columns)
    unmatched = []
    for entry in entries:
        matches = finder.matches(within, entry.file)
        if len({posixpath.dirname(match) for match in matches}) > 1:
            remedy = "Write it with its folder."
            raise MVRAGError(f"{path} names {entry.file!r}, which fits both {matches[0]} and {matches[-1]}. {remedy}")
        yield from ((match, entry) for match in matches)
        if not matches:
            unmatched.append(entry.file)
    if unmatched:
        log.warning("%s names %d files that are not there, such as %r", path, len(unmatched), unmatched[0])
    if not any(entry.caption for entry in entries):
        log.warning("%s gives no file a caption, so names are used in its place", path)


def _tables(all_names: Sequence[str], sides: Set[str]) -> list[str]:
    """A spreadsheet counts only where it has not been exported, so that it is refused and not overlooked."""
    tables = [name for name in all_names if _TABLE.search(name) and name not in sides]
    exported = {posixpath.dirname(name) for name in tables if not name.lower().endswith(SPREADSHEETS)}
    return [n for n in tables if not n.lower().endswith(SPREADSHEETS) or posixpath.dirname(n) not in exported]


def name_caption(folder: Path, name: str, *, with_folder: bool) -> str:
    """Words from a file's name, and from its folder's when asked or when the name is like IMG_0042."""
    parent, base = posixpath.split(name)
    stem = posixpath.splitext(base)[0]
    own = "" if _CAMERA_NAME.fullmatch(stem) else words_of(_COPY_NUMBER.sub("", stem))
    around = words_of(posixpath.basename(parent))
    if not own:
        return around or words_of(folder.name)
    return f"{around} {own}" if with_folder and around.casefold() not in own.casefold() else own


@cache
def licence_name(text: str | None) -> str:
    """cc0, by, by-sa, by-nc-sa and so on for Creative Commons. Any other keeps its words, in lower case."""
    # Every data set has its own spelling.
    words = " ".join(re.findall(r"[a-z0-9.]+", (text or "").lower()))
    if re.search(r"\bcc ?0\b|commons zero|public ?domain", words):
        return "cc0"
    if re.search(r"^by\b|\bcc by\b|licenses by\b|(^|commons )attribution", words):
        return "-".join(["by", *(term for term, pattern in _TERMS.items() if re.search(pattern, words))])
    return re.sub(r" licen[sc]e\b", "", words) or "unknown"
