"""Users' text: reading it, comparing names that are spelled in different ways, and writing it for a spreadsheet."""

import csv
import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO

import regex

from mvrag.common.errors import MVRAGError

# What Windows and spreadsheets save in. Every rarer candidate would take some short texts from these.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_ENCODINGS += ["cp1250", "cp1251", "cp1253", "cp1254", "gb18030", "big5", "cp932", "cp949"]
# English with one accent scores alike in several, and is nearly always this one.
_ODDS = {"Windows-1252": 2}
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=\s*[=+\-@＝＋－＠])")
# Once for each encoding, since a folder may hold a text file for each photo.
_announced: set[str] = set()
log = logging.getLogger(__name__)


def read_text(path: Path) -> str:
    import chardet

    content = path.read_bytes()
    found = chardet.detect_all(content, ignore_threshold=True, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    best = max(found, key=lambda guess: guess["confidence"] * _ODDS.get(guess["encoding"] or "", 1))
    encoding = best["encoding"] or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        raise MVRAGError(f"{path} is not text. Save it as UTF-8.") from error
    if not (text.isascii() or encoding.lower().startswith("utf") or encoding in _announced):
        _announced.add(encoding)
        log.warning("%s is read as %s, by a guess. If letters come out wrong, save it as UTF-8.", path, encoding)
    return text


def one_line(value: object) -> str:
    """Without runs of white space, colour codes, control characters, or the halves of an emoji that was cut in two."""
    return "" if value is None else " ".join(_UNPRINTABLE.sub("", str(value)).split())


_UNPRINTABLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\ufeff\ud800-\udfff]")


def fold(text: str) -> str:
    """Without case or accents: Citroën → citroen."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", decomposed)).translate(_UNDECOMPOSED)


_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i", "’": "'"})


def words_of(name: str) -> str:
    """A file or folder name as words: red_bell_pepper → red bell pepper."""
    return one_line(unicodedata.normalize("NFC", name).replace("_", " "))


def concept_key(name: str) -> str:
    """The same for "A Red_Apple." and "red apple", so that an object and its photos are one concept."""
    folded = fold(name)
    words = _WORD.findall(folded) or _PICTOGRAPH.findall(folded)
    return re.sub(r"^(an?|the) ", "", " ".join(words))


# Vowel signs are part of a word in Indic scripts and Thai, and so is the last sign of "S24+" and "C#".
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}--\p{VS}]*(?:[+#]++(?![\p{L}\p{N}]))?", regex.V1)
_PICTOGRAPH = regex.compile(r"\p{Extended_Pictographic}")


def shown_name(source: str) -> str:
    """A model's name for a report, without the folders of the user's machine."""
    return Path(source).name if Path(source).is_absolute() else source


def write_csv(rows: Iterable[Mapping[str, object]], file: IO[str], columns: Sequence[str]) -> None:
    """Titles are strangers' text, so an apostrophe goes before whatever a spreadsheet would run as a formula.

    That includes text after a semicolon, at which spreadsheets split in much of Europe.
    """
    writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(cell: object) -> object:
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table for a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
