"""Tables as people and programs save them, whatever their columns mean."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from mvrag.common import MVRAGError, one_line, read_text

SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
DELIMITERS = ",;\t|"
HEADER_SEARCH_ROWS = 30


@contextmanager
def reading_table(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, csv.Error, RecursionError) as error:
        raise MVRAGError(f"{path} cannot be read: {error}. Correct it there.") from error


def stored_values(path: Path) -> list[Any] | None:
    """The top-level values of a JSON file, or the one list of a parquet file's records. None for delimited text."""
    suffix = path.suffix.lower()
    if suffix in SPREADSHEETS:
        raise MVRAGError(f"{path} is a spreadsheet. Save it as CSV beside it, under the same name.")
    if suffix == ".parquet":
        import pyarrow.parquet

        return [pyarrow.parquet.read_table(path).to_pylist()]
    return list(_json_values(read_text(path))) if suffix in (".jsonl", ".json", ".ndjson") else None


def _json_values(text: str) -> Iterator[Any]:
    """Values in sequence, however they are spread over lines."""
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s,]*")
    position = 0
    while (position := gap.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        value, position = decoder.raw_decode(text, position)
        yield value


def delimited_rows(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)


def first_rows(text: str) -> dict[str, list[list[str]]]:
    """Those that may be the header, as each delimiter splits them."""
    return {mark: list(islice(delimited_rows(text, mark), HEADER_SEARCH_ROWS)) for mark in DELIMITERS}


def filled(row: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]


def plain_name(column: str) -> str:
    return re.sub(r"[\W_]", "", column).lower()


def cell_text(cell: Any) -> str:
    # pandas writes an empty cell as NaN.
    return "" if isinstance(cell, float) and math.isnan(cell) else one_line(cell)
