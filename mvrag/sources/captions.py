"""Finds what the user wrote of each file: in a table, or in a small file beside it."""

import logging
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mvrag.common import MVRAGError
from mvrag.sources.caption_tables import CAPTION_COLUMNS, CaptionRow, read_caption_table
from mvrag.sources.files import suffix_of
from mvrag.sources.side_captions import SideCaptions
from mvrag.sources.table_files import FileFinder
from mvrag.sources.tables import SPREADSHEETS
from mvrag.store.records import Credited

# In order of preference. Other tools use the last four names for other things, so those may be passed over.
_TABLE_NAMES = ("caption", "metadata", "meta", "description", "prompt", "label")
_OURS = 2
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".parquet", *SPREADSHEETS}
_TABLE = re.compile(rf"({'|'.join(_TABLE_NAMES)})s?([ _-].*)?", re.IGNORECASE)
_BACKUP = re.compile(r"(?<![a-z])(?:old|copy|backup|bak|orig(?:inal)?|prev(?:ious)?|draft)(?![a-z])|\(\d\)", re.I)
_BESIDE = (".txt", ".caption", ".json")

log = logging.getLogger(__name__)


class _CaptionTable(NamedTuple):
    """Sorts by preference: the nearest, then by its name."""

    height: int
    kind: int
    has_ending: bool
    name: str


def written_facts(
    folder: Path,
    all_names: Sequence[str],
    names: Sequence[str],
    columns: Sequence[str] = CAPTION_COLUMNS,
    read: set[str] | None = None,
    side_captions: SideCaptions | None = None,
) -> dict[str, Credited]:
    """The `caption` and other columns that the user wrote for `names`. `read` gets the files that were used."""
    others = sorted(set(all_names).difference(names))
    beside = _files_beside(others, names)
    tables = _tables(others, {side for sides in beside.values() for side in sides})
    written = _Written(folder, FileFinder(folder, names), columns, set() if read is None else read)
    for table in tables:
        if table.kind < _OURS:
            written.take_table(table)
    written.take_beside(beside, side_captions or SideCaptions(folder))
    for table in tables:
        if table.kind >= _OURS:
            # The warning below names it.
            with suppress(MVRAGError, OSError):
                written.take_table(table)
    lacking = any("caption" not in written.facts.get(name, ()) for name in names)
    if lacking and (unread := [name for name in others if name not in written.read and _looks_like_table(name)]):
        more = f" and {len(unread) - 1:,} other tables were" if len(unread) > 1 else " was"
        remedy = "If it has captions, name it captions, with columns file_name and text."
        log.warning("%s%s not read. %s", folder / unread[0], more, remedy)
    return dict(written.facts)


class _Written:
    """A file keeps the first caption that it is given."""

    def __init__(self, folder: Path, finder: FileFinder, columns: Sequence[str], read: set[str]) -> None:
        self.folder, self.finder, self.columns, self.read = folder, finder, columns, read
        self.facts: dict[str, Any] = defaultdict(dict)
        self.captioned_by: dict[str, _CaptionTable] = {}

    def take_table(self, table: _CaptionTable) -> None:
        captions: dict[str, dict[str, None]] = defaultdict(dict)
        for name, row in self._rows(table):
            own = self.facts[name]
            self.facts[name] = row.facts | own
            # Neither licence may hide the other from the filter.
            if (
                "licence" in own
                and (licence := row.facts.get("licence"))
                and licence not in own["licence"].split(" / ")
            ):
                self.facts[name]["licence"] += f" / {licence}"
            if row.caption:
                captions[name][row.caption] = None
        for name, parts in captions.items():
            caption, first = " ".join(parts), self.captioned_by.setdefault(name, table)
            if self.facts[name].setdefault("caption", caption) != caption and first != table and first[:3] == table[:3]:
                problem = f"{self.folder / first.name} and {table.name} give {name} different captions."
                raise MVRAGError(f"{problem} Move one of them away.")

    def _rows(self, table: _CaptionTable) -> Iterator[tuple[str, CaptionRow]]:
        path = self.folder / table.name
        rows = read_caption_table(path, self.finder.knows, self.columns)
        matches = self.finder.matches(table.name, dict.fromkeys(row.file for row in rows))
        if table.kind >= _OURS and not any(matches[row.file] and (row.caption or row.facts) for row in rows):
            return
        self.read.add(table.name)
        if absent := [cell for cell, names in matches.items() if not names]:
            log.warning("%s names %d files that are not there, such as %r", path, len(absent), absent[0])
        if not any(row.caption or row.facts for row in rows):
            log.warning("%s gives no file a caption, so names are used. If a column has captions, name it text.", path)
        yield from ((name, row) for row in rows for name in matches[row.file])

    def take_beside(self, beside: dict[str, list[str]], captions: SideCaptions) -> None:
        for name, sides in beside.items():
            for side in sides:
                if "caption" not in self.facts.get(name, ()) and (caption := captions.of(side)):
                    self.facts[name]["caption"] = caption
                    self.read.add(side)


def _files_beside(others: Sequence[str], names: Sequence[str]) -> dict[str, list[str]]:
    """mug.jpg.txt before mug.txt."""
    by_stem = defaultdict(list)
    for suffix in _BESIDE:
        for other in others:
            if other[-len(suffix) :].lower() == suffix:
                by_stem[other[: -len(suffix)]].append(other)
    found = {name: by_stem.get(name, []) + by_stem.get(name.rpartition(".")[0], []) for name in names}
    return {name: sides for name, sides in found.items() if sides}


def _tables(others: Sequence[str], beside: set[str]) -> list[_CaptionTable]:
    folders: dict[str, list[tuple[tuple[bool, bool], _CaptionTable]]] = defaultdict(list)
    for name in others:
        if name in beside or (suffix := suffix_of(name)) not in _TABLE_SUFFIXES:
            continue
        within, base = posixpath.split(name[: -len(suffix)])
        if not (match := _TABLE.fullmatch(base)):
            continue
        table = _CaptionTable(-name.count("/"), _TABLE_NAMES.index(match[1].lower()), bool(match[2]), name)
        if table.kind < _OURS or suffix not in (".txt", *SPREADSHEETS):
            stands_back = bool(_BACKUP.search(match[2] or "")), suffix in SPREADSHEETS
            folders[f"{within}/{table.kind < _OURS}"].append((stands_back, table))
    # A backup counts only where it is alone. So does a spreadsheet, which is then refused and not overlooked.
    least = {within: min(found)[0] for within, found in folders.items()}
    return sorted(table for within, found in folders.items() for back, table in found if back == least[within])


def _looks_like_table(name: str) -> bool:
    if (suffix := suffix_of(name)) in (".txt", ".json"):
        return bool(re.search(r"caption|metadata|annotation|description", posixpath.basename(name), re.IGNORECASE))
    return suffix in _TABLE_SUFFIXES
