"""Users' text: reading it, comparing names that are spelled in different ways, and writing it for a spreadsheet."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from mvrag.common.errors import MVRAGError

_FORMULA = re.compile(r"(^|[;\t\r\n])(?=\s*[=+\-@＝＋－＠])")


def read_text(path: Path) -> str:
    content = path.read_bytes()
    # The guesser would read a short UTF-8 text such as "°C" as Windows-1252.
    with suppress(UnicodeDecodeError):
        return content.decode(json.detect_encoding(content))
    import charset_normalizer

    best = charset_normalizer.from_bytes(content, threshold=1.0, cp_isolation=["cp1252"]).best()
    if best is None:
        raise MVRAGError(f"{path} is not text. Save it as UTF-8.")
    return str(best)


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
    return re.sub(r"^(an?|the) ", "", " ".join(re.findall(r"[^\W_]+", fold(name))))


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
