"""A list of things to generate: a table, or a text file with a name on each line."""

import glob
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from mvrag.common import MVRAGError, Rejected, fold, one_line, read_text
from mvrag.sources import tables

MAX_ROWS, MAX_BYTES = 10_000, 2**26
# In order of preference, and spelled as `plain_name` leaves them.
COLUMNS = {
    "name": ("prompt", "name", "productname", "itemname", "title", "producttitle", "product", "text", "caption"),
    "id": ("sku", "variantsku", "id", "productid", "itemid", "articlenumber", "itemnumber", "partnumber", "code"),
    "photos": ("photos", "photo", "images", "image", "folder", "photofolder", "imagefolder", "filename", "file"),
    "height": ("height", "productheight", "itemheight"),
    "seed": ("seed",),
}
METRES = {
    spelling: metres
    for metres, spellings in {
        1.0: "m metre metres meter meters",
        0.01: "cm centimetre centimetres centimeter centimeters",
        0.001: "mm millimetre millimetres millimeter millimeters",
        0.0254: "in inch inches",
        0.3048: "ft foot feet",
    }.items()
    for spelling in spellings.split()
}
# A bare number above this was more likely measured in centimetres.
TALL_METRES = 10
_HEIGHT_COLUMN = re.compile(rf"(?:product|item)?height(?:in)??({'|'.join(METRES)})")
_HEIGHT = re.compile(r"(\d*[.,]?\d+(?:e[-+]?\d+)?) ?([a-z]*)\.?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,' ]\d{3})+")
_NO_VALUE = {"-", "–", "—", "n/a", "na", "nan", "null", "none"}
_ADDRESS = re.compile(r"https?://", re.IGNORECASE)


@dataclass(frozen=True)
class Product:
    line: int = field(compare=False)
    """Its row, as a spreadsheet numbers them."""
    id: str
    name: str
    photos: tuple[Path, ...] = ()
    """Its own files and folders. They are absolute, and may not exist."""
    height: float | None = None
    """In metres."""
    seed: int | None = None
    doubts: tuple[str, ...] = ()
    problem: str = ""
    """Why nothing can be made of it."""


class ProductList(NamedTuple):
    products: list[Product]
    columns: dict[str, str]
    """The heading under which each of `COLUMNS` was found."""
    ignored: list[str]


class _HeadedRows(NamedTuple):
    header: Sequence[str]
    rows: Iterable[tuple[int, Sequence[str]]]


def read_product_list(path: Path) -> ProductList:
    """A bad row has a `problem`. Only a file that cannot be told into rows raises."""
    if not path.is_file():
        raise MVRAGError(f"The list {path} {'is a folder' if path.is_dir() else 'does not exist'}. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise MVRAGError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB for a list. Split it.")
    with tables.reading_table(path):
        header, rows = _table(path)
        rows = list(islice((row for row in rows if _has_content(row[1]) and row[1] != header), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise MVRAGError(f"{path} is over the limit of {MAX_ROWS:,} rows for a list. Split it.")
    if not rows:
        raise MVRAGError(f"{path} lists nothing. Give it a name on each line.")
    columns = _columns(header)
    if (at := columns.get("height")) is not None and (unit := _unit_below(rows[0][1], at)):
        header, rows = [*header[:at], f"Height ({unit})", *header[at + 1 :]], rows[1:]
    products = [_product(path.absolute().parent, line, cells, header, columns) for line, cells in rows]
    ignored = [one_line(header[at]) for at in tables.filled(header) if at not in columns.values()]
    return ProductList(list(_distinct(products)), {name: one_line(header[at]) for name, at in columns.items()}, ignored)


def _columns(header: Sequence[str]) -> dict[str, int]:
    """Empty unless one of them holds the names."""
    plain = [tables.plain_name(fold(heading)) for heading in header]
    plain = ["height" if _HEIGHT_COLUMN.fullmatch(heading) else heading for heading in plain]
    found = {name: [plain.index(one) for one in known if one in plain] for name, known in COLUMNS.items()}
    return {name: places[0] for name, places in found.items() if places} if found["name"] else {}


def _has_content(row: Sequence[str]) -> bool:
    """A row of dashes is only a rule."""
    return bool(one_line("".join(row)).strip("-–— "))


def _unit_below(first_row: Sequence[str], at: int) -> str:
    """Where a row of units follows the header."""
    unit = tables.plain_name("".join(first_row[at : at + 1]))
    return unit if unit in METRES else ""


def _table(path: Path) -> _HeadedRows:
    if path.suffix.lower() == ".xlsx":
        return _from_sheets(path)
    values = tables.stored_values(path)
    return _from_text(path, read_text(path)) if values is None else _from_records(path, values)


def _no_header(path: Path, found: Iterable[str]) -> MVRAGError:
    problem = f"{path} has no column of names (found: {one_line(', '.join(found))[:200]})."
    return MVRAGError(f"{problem} Head its columns name and, if it has them, id, photos, height and seed.")


def _header_place[Key](starts: Mapping[Key, Sequence[Sequence[str]]]) -> tuple[Key, int] | None:
    """The first row with the most known headings. A lone one counts only at the top, as a name could be the same."""
    counts = {
        (key, index): (count, -index, len(tables.filled(row)))
        for key, rows in starts.items()
        for index, row in enumerate(rows)
        if (count := len(_columns(row))) and (len(tables.filled(row)) > 1 or sum(map(any, rows[:index])) < 3)
    }
    return max(counts, key=counts.__getitem__, default=None)


def _from_text(path: Path, text: str) -> _HeadedRows:
    text = re.sub(r"(?m)^```\w*\s*?$", "", text)  # As copied from a chat.
    starts, is_table = tables.first_rows(text), path.suffix.lower() in (".csv", ".tsv")
    if place := _header_place(starts):
        mark, index = place
        header = starts[mark][index]
        if is_table or mark == "\t" or len(_columns(header)) > 1 or not any(map(any, starts[mark][:index])):
            return _HeadedRows(header, _below(path, text, mark, index, header))
    for mark in tables.DELIMITERS if is_table else "\t":
        rows = [row for row in starts[mark] if tables.filled(row)]
        if 2 * sum(len(tables.filled(row)) > 1 for row in rows) > len(rows):
            raise _no_header(path, rows[0])
    if is_table:
        return _HeadedRows(["name"], _below(path, text, ",", -1, ["name"]))
    return _HeadedRows(["name"], ((line, [name]) for line, name in enumerate(text.splitlines(), 1) if name[:2] != "# "))


def _below(path: Path, text: str, mark: str, index: int, header: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    columns, last = _columns(header), tables.filled(header)[-1]
    checked = range(len(header)) if text.count('"') % 2 else columns.values()
    for line, row in islice(enumerate(tables.delimited_rows(text, mark), 1), index + 1, None):
        for cell in (row[at] for at in checked if at < len(row)):
            if any(0 < last <= rest.count(mark) for rest in cell.split("\n")[1:]) or (cell[-1:] == "\n" and not last):
                raise MVRAGError(f"{path}: a cell of row {line} swallows the next rows. Close its quote.")
        # Typed by hand, the last column often holds an unquoted separator.
        if columns["name"] == last and row != header:
            row[last:] = [f"{mark} ".join(filter(str.strip, row[last:]))]
        yield line, row


def _from_records(path: Path, values: list[Any]) -> _HeadedRows:
    if len(values) == 1 and isinstance(values[0], dict) and not _columns(list(values[0])):
        values = [value for value in values[0].values() if isinstance(value, list)] or values
    listed = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    records = [one if isinstance(one, dict) else {"name": one} for one in listed]
    header = list(dict.fromkeys(name for record in records for name in record))
    if records and not _columns(header):
        raise _no_header(path, header)
    return _HeadedRows(header, enumerate(([_text(record.get(name)) for name in header] for record in records), 1))


def _from_sheets(path: Path) -> _HeadedRows:
    import openpyxl

    try:
        # It warns of each feature that it could not write back.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {}
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some programs store a wrong size, which would cut rows off.
                rows = ((line, list(map(_shown, row))) for line, row in enumerate(sheet.rows, 1))
                used = islice((row for row in rows if any(row[1])), MAX_ROWS + tables.HEADER_SEARCH_ROWS + 1)
                sheets[sheet.title] = list(used)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise MVRAGError(f"{path} is not a workbook, or is damaged or locked. Save it as CSV.") from error
    starts = {title: [cells for _, cells in rows[: tables.HEADER_SEARCH_ROWS]] for title, rows in sheets.items()}
    if len(headed := [title for title, start in starts.items() if _header_place({title: start})]) > 1:
        raise MVRAGError(f"{path} has lists on the sheets {', '.join(headed)}. Hide all but one, or save it as CSV.")
    if place := _header_place(starts):
        title, index = place
        return _HeadedRows(starts[title][index], sheets[title][index + 1 :])
    first = next(filter(None, sheets.values()), [])
    if wide := next((cells for _, cells in first if len(tables.filled(cells)) > 1), None):
        raise _no_header(path, wide)
    return _HeadedRows(["name"], ((line, ["".join(cells)]) for line, cells in first))


def _shown(cell: Any) -> str:
    """A spreadsheet keeps the SKU 00123 as the number 123 with the format 00000."""
    text = _text(cell.value)
    return text.zfill(len(cell.number_format)) if text.isdigit() and re.fullmatch("0+", cell.number_format) else text


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else tables.cell_text(value)


def _product(base: Path, line: int, row: Sequence[str], header: Sequence[str], columns: dict[str, int]) -> Product:
    raw = {name: row[at] for name, at in columns.items() if at < len(row)}
    cells = {name: unicodedata.normalize("NFC", one_line(raw.get(name))) for name in COLUMNS}
    # The two ways in which people keep a spreadsheet from dropping zeros.
    given_id = re.sub(r"""^(?:="(.*)"|'(\d+))$""", r"\1\2", cells["id"])
    product = Product(line, given_id or cells["name"], cells["name"])
    try:
        if tables.filled(row[len(header) :]):
            raise Rejected("The row has more cells than the header. Quote text that holds the separator.")
        if not product.name:
            raise Rejected("The row has no name. Give it one, or remove it.")
        if re.fullmatch(r"\d[.,]\d+E\+\d\d", given_id):
            raise Rejected(f"A spreadsheet has rounded the id to {given_id}. Format its column as text, and retype it.")
        photos, doubts = _photos(base, raw.get("photos", ""))
        height = None
        if written := _number(cells["height"]):
            height, unsure = _metres(written, header[columns["height"]])
            doubts += unsure
        return replace(product, photos=photos, height=height, seed=_seed(_number(cells["seed"])), doubts=doubts)
    except Rejected as error:
        return replace(product, problem=str(error))


def _photos(base: Path, cell: str) -> tuple[tuple[Path, ...], tuple[str, ...]]:
    if _ADDRESS.search(cell):
        return (), ("Its photos are web addresses, which are not fetched. Download them, and give their paths.",)
    whole = [_located(base, part) for part in re.split(r"[\n|]", cell) if one_line(part)]
    if all(map(Path.exists, whole)):
        return tuple(whole), ()
    return tuple(_located(base, part) for part in re.split(r"[\n|;,]", cell) if one_line(part)), ()


def _located(base: Path, written: str) -> Path:
    """Despite backslashes and letter case, as written on Windows."""
    name = written.strip().strip('"').replace("\\", "/").replace("\0", "")
    path = base / (Path.home() / name[2:] if name.startswith("~/") else name)
    if path.exists():
        return path
    start = base if path.is_relative_to(base) else Path(path.anchor)
    found = list(start.glob(glob.escape(str(path.relative_to(start))), case_sensitive=False))
    return found[0] if len(found) == 1 else path


def _number(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).lower()
    return "" if text in _NO_VALUE else text


def _metres(cell: str, heading: str) -> tuple[float, tuple[str, ...]]:
    parts = _HEIGHT.fullmatch(re.sub('(?:["”]|′′)$', "in", cell))
    headed = _HEIGHT_COLUMN.fullmatch(tables.plain_name(fold(heading)))
    unit = (parts and parts[2]) or (headed and headed[1]) or ""
    if not parts or (unit and unit not in METRES):
        raise Rejected(f"The height {cell!r} is not a length. Write it like 0.45 m, 45 cm, 450 mm or 18 in.")
    if METRES.get(unit) in (0.01, 0.001) and _GROUPED.fullmatch(parts[1]):
        raise Rejected(f"The height {cell!r} may have a decimal or a thousands mark. Write it without the latter.")
    metres = round(float(parts[1].replace(",", ".")) * METRES[unit or "m"], 6)
    if not 0.001 <= metres <= 10_000:
        raise Rejected(f"The height {cell!r} is not between 1 mm and 10 km. Correct it, or leave it empty.")
    unsure = not unit and metres > TALL_METRES
    return metres, (f"Its height is taken as {metres:g} metres. If it is not, write its unit.",) if unsure else ()


def _seed(cell: str) -> int | None:
    if not cell:
        return None
    digits = re.sub(r"\D", "", cell) if _GROUPED.fullmatch(cell) else re.sub(r"[.,]0+$", "", cell)
    if not re.fullmatch(r"\d{1,19}", digits) or int(digits) >= 2**63:
        raise Rejected(f"The seed {cell!r} is not a whole number from 0 to 2^63. Correct it, or leave it empty.")
    return int(digits)


def _distinct(products: Iterable[Product]) -> Iterator[Product]:
    """A row that only repeats an earlier one is dropped."""
    first: dict[str, Product] = {}
    for product in products:
        if product.problem or (earlier := first.setdefault(product.id, product)) is product:
            yield product
        elif earlier != product:
            yield replace(product, problem=f"Row {earlier.line} has the same id. Give each row an id of its own.")
