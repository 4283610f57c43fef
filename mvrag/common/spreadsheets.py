"""Tables that a spreadsheet reads as they were meant."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import IO

_FORMULA = re.compile(r"(^|[;\t\r\n])(?=\s*[=+\-@＝＋－＠])")


def write_csv(rows: Iterable[Mapping[str, object]], file: IO[str], columns: Sequence[str]) -> None:
    """Titles are strangers' text, so an apostrophe goes before whatever a spreadsheet would run as a formula.

    That includes text after a semicolon, at which spreadsheets split in much of Europe.
    """
    writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(cell: object) -> object:
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell
