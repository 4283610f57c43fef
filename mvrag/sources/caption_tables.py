"""One caption file, as people and programs save it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from mvrag.common import MVRAGError, read_text
from mvrag.sources.caption_texts import caption_of, reads_as_description
from mvrag.sources.tables import (
    HEADER_SEARCH_ROWS,
    cell_text,
    delimited_rows,
    filled,
    first_rows,
    plain_name,
    reading_table,
    stored_values,
)

# In order of preference, and spelled as `plain_name` leaves them.
FILE_COLUMNS = ["filename", "file", "filepath", "path", "imagepath", "image", "photo", "model"]
FILE_COLUMNS += ["object", "uid", "id", "name"]
CAPTION_COLUMNS = ("text", "caption", "captions", "prompt", "description", "title", "label", "name")
FACT_COLUMNS = {"licence": "licence", "license": "licence", "url": "url", "up": "up", "upaxis": "up", "front": "front"}
FACT_COLUMNS |= dict.fromkeys(["author", "photographer", "artist", "creator"], "author")
# Of a table's only other column. With a name of neither kind, its texts decide.
_DESCRIBES = re.compile(
    r"caption|descri|^(?:class(?:name)?|category|concept|species|breed|subject|product|alt(?:text)?)$"
)
_DESCRIBES_NOT = re.compile(
    r"date|datum|time|[fh]otogra|author|autor|owner|user|credit|copyright|camera|lens|location|place|city|country|source"
    r"|split|status|rating|quality|score|hash|md5|sha\d|format|size|mask|path|mail|(?:shot|taken|made|ed)by$"
)


class CaptionRow(NamedTuple):
    file: str
    caption: str
    facts: dict[str, str]
    """Its credits, and an object's axes."""


class _Entry(NamedTuple):
    """A row before the table's caption column is chosen."""

    file: str
    texts: dict[str, Any]
    facts: dict[str, str]


class _Columns(NamedTuple):
    file: int
    texts: dict[str, int]
    """Those that may hold the captions, the likeliest first."""
    facts: dict[str, int]

    def entries(self, row: Sequence[Any]) -> Iterator[_Entry]:
        """In JSON and parquet, a cell may list several files or captions."""
        facts = {name: text for name, at in self.facts.items() if at < len(row) and (text := cell_text(row[at]))}
        texts = {name: row[at] for name, at in self.texts.items()}
        for file in _listed(row[self.file]):
            if file is not None and (name := str(file).strip()):
                yield _Entry(name, texts, facts)


def _captions(cell: Any) -> list[str]:
    return list(filter(None, map(caption_of, _listed(cell))))


def _listed(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else [cell]


def read_caption_table(
    path: Path, is_file: Callable[[str], bool], caption_columns: Sequence[str] = CAPTION_COLUMNS
) -> list[CaptionRow]:
    """`is_file` says whether a cell names one of the folder's files, which identifies a table without a header."""
    table = _Reader(path, is_file, caption_columns)
    with reading_table(path):
        values = stored_values(path)
        return table.rows(table.from_delimited(read_text(path)) if values is None else table.from_json(values))


@dataclass
class _Reader:
    path: Path
    is_file: Callable[[str], bool]
    caption_columns: Sequence[str]

    def columns(self, names: Sequence[str]) -> _Columns | None:
        plain = [plain_name(name) for name in names]
        # The imagefolder format also allows file_names, and a prefix as in image_file_name.
        prefixed = [name for name in plain if name.endswith(("filename", "filenames"))]
        file = next((name for name in (*FILE_COLUMNS[:2], *prefixed, *FILE_COLUMNS[2:]) if name in plain), None)
        known = [name for name in self.caption_columns if name in plain and name != file]
        others = [name for name in plain if name and name != file and name not in FACT_COLUMNS]
        facts = {FACT_COLUMNS[name]: at for at, name in reversed(list(enumerate(plain))) if name in FACT_COLUMNS}
        if file is None or not (known or facts or len(others) == 1):
            return None
        texts = known or (others if len(others) == 1 else [])
        return _Columns(plain.index(file), {name: plain.index(name) for name in texts}, facts)

    def rows(self, entries: Iterable[_Entry]) -> list[CaptionRow]:
        """Captions come from the likeliest column that has any, so that a numeric `label` gives way to `name`."""
        entries = list(entries)
        present = dict.fromkeys(name for entry in entries for name in entry.texts)
        columns = {name: [_captions(entry.texts.get(name)) for entry in entries] for name in present}
        columns = {name: captions for name, captions in columns.items() if self._describes(name, captions)}
        order = [name for name in dict.fromkeys([*self.caption_columns, *columns]) if name in columns]
        rows = []
        for index, entry in enumerate(entries):
            # In JSON, each record may have other fields.
            captions = next((columns[name][index] for name in order if name in entry.texts), [])
            rows += [CaptionRow(entry.file, one, entry.facts) for one in captions or [""]]
        return rows

    def _describes(self, column: str, captions: list[list[str]]) -> bool:
        texts = [text for some in captions for text in some]
        if not column or column in self.caption_columns or _DESCRIBES.search(column):
            return bool(texts)
        return not _DESCRIBES_NOT.search(column) and 2 * sum(map(reads_as_description, texts)) >= max(1, len(texts))

    def no_columns(self, found: Iterable[str]) -> MVRAGError:
        problem = f"{self.path} has no file and caption columns (found: {', '.join(found)[:200]})."
        return MVRAGError(f"{problem} Name them file_name and text.")

    def from_delimited(self, text: str) -> Iterable[_Entry]:
        starts = first_rows(text)
        for index in range(HEADER_SEARCH_ROWS):
            for mark, start in starts.items():
                row = start[index] if index < len(start) else []
                if len(used := filled(row)) < 2:
                    continue
                columns, files = self.columns(row), [at for at in used if self.is_file(row[at].strip())]
                # A photo may be called image.jpg, and a row may read "model,a red chair".
                if columns and (not files or columns.facts or columns.texts.keys() & self.caption_columns):
                    return self._cells(delimited_rows(text, mark), index + 1, columns, used[-1] + 1)
                if files:
                    columns = self._without_header(start[index:], files, start[index - 1] if index else [])
                    return self._cells(
                        delimited_rows(text, mark), index, columns, max(columns.file, *columns.texts.values()) + 1
                    )
        if not text.strip():
            return []
        raise self.no_columns(text.strip().splitlines()[:1])

    def _without_header(self, rows: list[list[str]], files: list[int], above: list[str]) -> _Columns:
        if all(len(filled(row)) > 2 for row in rows if filled(row)):
            remedy = "Add a first line that names them, with file_name and text among the names."
            raise MVRAGError(f"{self.path} has more than two columns and no header. {remedy}")
        # A caption such as "mug" also fits mug.jpg.
        file = min(files, key=lambda at: "." not in rows[0][at])
        text = next(at for at in filled(rows[0]) if at != file)
        # The row above may be a header in another language.
        name = plain_name(above[text]) if len(filled(above)) > 1 and text < len(above) else ""
        return _Columns(file, {name if _DESCRIBES_NOT.search(name) else "": text}, {})

    def _cells(self, reader: Any, skip: int, columns: _Columns, width: int) -> Iterator[_Entry]:
        file, mark = columns.file, reader.dialect.delimiter
        caption = next(iter(columns.texts.values()), file)
        for row in islice(reader, skip, None):
            row += [""] * (width - len(row))
            if any(self.is_file(line.partition(mark)[0]) for line in row[caption].split("\n")[1:] if mark in line):
                raise MVRAGError(f"{self.path}: the caption of {row[file]} swallows the next rows. Close its quote.")
            overflow = [cell for cell in row[width:] if cell.strip()]
            if overflow and (caption != width - 1 or caption == file):
                remedy = f"Quote text that holds {mark!r}."
                raise MVRAGError(f"{self.path}, line {reader.line_num}, has too many cells. {remedy}")
            # Typed by hand, the last column often holds an unquoted separator.
            row[caption] = f"{mark} ".join([row[caption], *overflow])
            yield from columns.entries(row)

    def from_json(self, values: list[Any]) -> Iterator[_Entry]:
        whole = values[0] if len(values) == 1 else None
        if isinstance(whole, list):
            return self.from_records(whole)
        if isinstance(whole, dict) and {"images", "annotations"} <= whole.keys():
            photos = coco_photos(self.path, whole)
            return self.from_records({"file": file} | photo for file, photo in photos.items())
        if isinstance(whole, dict) and not self.columns(list(whole)):
            records = {file: value if isinstance(value, dict) else {"text": value} for file, value in whole.items()}
            return self.from_records({"file": file} | record for file, record in records.items())
        return self.from_records(values)

    def from_records(self, records: Iterable[Any]) -> Iterator[_Entry]:
        layouts: dict[tuple[str, ...], _Columns | None] = {}
        for record in records:
            if not isinstance(record, dict):
                raise MVRAGError(
                    f'{self.path} holds {record!r:.60}. Each entry must be like {{"file_name": …, "text": …}}.'
                )
            if (names := tuple(record)) not in layouts:
                layouts[names] = self.columns(names)
            if columns := layouts[names]:
                yield from columns.entries(list(record.values()))
        if layouts and not any(layouts.values()):
            raise self.no_columns(next(iter(layouts)))


def coco_photos(path: Path, whole: Any) -> dict[str, dict[str, Any]]:
    """The `captions`, `licence` and `url` of each file that a COCO caption file names."""
    try:
        licences = {licence["id"]: licence["name"] for licence in whole.get("licenses") or []}
        photos: dict[Any, dict[str, Any]] = {}
        for image in whole["images"]:
            url = image.get("flickr_url") or image.get("coco_url") or ""
            photos[image["id"]] = {"captions": [], "licence": licences.get(image.get("license"), ""), "url": url}
        for note in whole["annotations"]:
            if note["image_id"] in photos:
                photos[note["image_id"]]["captions"].append(note.get("caption"))
        return {str(image["file_name"]): photos[image["id"]] for image in whole["images"]}
    except (LookupError, TypeError, AttributeError) as error:
        raise MVRAGError(f"{path} is not a COCO caption file ({error!r}). Correct it, or download it again.") from error
