"""What a list has come to: index.csv, the review page, and a summary."""

import io
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from mvrag.common.text import write_csv
from mvrag.generation.lists.folders import INDEX_PAGE, INDEX_TABLE, MESH, AssetFolder
from mvrag.generation.lists.rows import ListRow
from mvrag.retrieval.library import described
from mvrag.store import Facts

# In the order of the page.
VERDICTS = {"failed": "Failed", "doubtful": "To check", "ready": "Ready", "waiting": "Not made yet"}
COLUMNS = ("id", "name", "state", "notes", "result", "mesh", "seed", "height_m", "references", "credits", "made", "row")
LISTED_FAILURES = 10


def verdict(row: ListRow) -> str:
    if row.problem:
        return "failed"
    return "waiting" if row.state is None else "doubtful" if row.doubts else "ready"


def _credit(photo: Facts) -> str:
    return ", ".join(filter(None, map(photo.get, ("title", "author", "licence", "url"))))


def _entry(row: ListRow, out: AssetFolder) -> Facts:
    product, edition = row.product, row.edition
    references = [described(photo, "path") for photo in row.references]
    result = row.folder.name if edition else ""
    return {
        "id": product.id,
        "name": product.name,
        "state": verdict(row),
        "notes": [*filter(None, [row.problem]), *row.doubts],
        "result": result,
        "mesh": f"{result}/{MESH}" if edition and edition.mesh and not edition.no_shape else "",
        "seed": row.seed,
        "height_m": product.height,
        "references": [photo["path"] for photo in references],
        "credits": list(filter(None, map(_credit, references))),
        "made": edition.made if edition else "",
        "row": product.line,
        "photos": references,
        "earlier": [path.relative_to(out.root).as_posix() for path in out.earlier(row.folder)] if edition else [],
    }


def index_files(source: Path, rows: Sequence[ListRow], out: AssetFolder) -> dict[str, bytes]:
    entries, table = [_entry(row, out) for row in rows], io.StringIO()
    cells = (
        {name: "\n".join(cell) if isinstance(cell := one[name], list) else cell for name in COLUMNS} for one in entries
    )
    write_csv(cells, table, COLUMNS)
    # Within a group, those without photos come first, then those with most doubts.
    entries.sort(key=lambda entry: (bool(entry["photos"]), -len(entry["notes"])))
    groups = {state: found for state in VERDICTS if (found := [one for one in entries if one["state"] == state])}
    pages = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = pages.from_string(files(__package__).joinpath(INDEX_PAGE).read_text(encoding="utf-8"))
    page = template.render(source=source.name, groups=groups, titles=VERDICTS, total=len(rows))
    return {
        INDEX_TABLE: table.getvalue().encode("utf-8-sig", "replace"),
        INDEX_PAGE: page.encode("utf-8", "replace"),
    }


def summary_lines(rows: Sequence[ListRow], out: AssetFolder) -> list[str]:
    """The first failures, then the counts."""
    failed = [row for row in rows if row.problem]
    lines = [f"Row {row.product.line}, {row.product.id[:60]!r}: {row.problem}" for row in failed[:LISTED_FAILURES]]
    states, doubtful = Counter(row.state for row in rows), sum(verdict(row) == "doubtful" for row in rows)
    counts = f"{states['computed']} computed, {states['reused']} reused, {len(failed)} failed"
    return [*lines, f"{len(rows)} rows: {counts}. {doubtful} to check in {out.root / INDEX_PAGE}"]
