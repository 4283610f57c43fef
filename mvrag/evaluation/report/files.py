"""A report's folder: the page, its record and pictures, and the numbers as JSON and CSV."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from mvrag.benchmark.view_folders import require_empty
from mvrag.common import digest
from mvrag.common.text import write_csv
from mvrag.config.uses import shown_value
from mvrag.evaluation.intervals import MIN_CASES
from mvrag.evaluation.methods.names import MAIN, TRIVIAL
from mvrag.evaluation.report.comparison import differing_settings
from mvrag.evaluation.report.pages import write_page
from mvrag.evaluation.report.plots import plots
from mvrag.evaluation.report.record import RECORD, as_earlier, read_record
from mvrag.evaluation.report.tables import Table, Tables
from mvrag.evaluation.report.verdict import verdict
from mvrag.store import Facts

PICTURES, VIEWERS = "pictures.json", "3d"
SHOWN_DROPS, SHOWN_PHOTOS, SHOWN_ABLATIONS = 20, 4, 4
_CELL = ("value", "low", "high", "n")


def shown_results(record: Facts) -> tuple[dict[str, list[Facts]], dict[str, list[Facts]]]:
    """By case: the results in the gallery, and those of the training ablations in Figure 7."""
    gallery: dict[str, list[Facts]] = {name: [] for name in record["cases"]}
    ablated: dict[str, list[Facts]] = {}
    for row in record["results"]:
        group = record["methods"][row["method"]]["group"]
        if group == MAIN and row["method"] not in ("wrong_references", *TRIVIAL):
            gallery[row["case"]].append(row)
        elif group == "training" and (row["case"] in ablated or len(ablated) < SHOWN_ABLATIONS):
            ablated.setdefault(row["case"], gallery[row["case"]][:1]).append(row)
    return gallery, ablated


def _set_name(cases: Sequence[str]) -> str | None:
    """The same for the same cases, in any report."""
    return f"set-{digest(cases)[:8]}" if cases else None


def table_rows(tables: Iterable[Table]) -> Iterator[Facts]:
    """One for each cell."""
    for table in tables:
        for row in table.rows:
            for metric in (metric for metric in table.columns if metric in row.cells or metric in row.published):
                cell = row.cells.get(metric, {})
                difference = cell.get("difference") or {}
                line: Facts = {"table": table.id, "row": row.name, "metric": metric}
                line |= {name: cell.get(name) for name in (*_CELL, "views", "photos")}
                line |= {f"difference_{name}": difference.get(name) for name in _CELL}
                yield line | {"published": row.published.get(metric), "cases": _set_name(cell.get("cases", []))}


def _write_table(path: Path, rows: Sequence[Facts], columns: Sequence[str]) -> None:
    # With the mark, by which spreadsheets know UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        write_csv(rows, file, columns)


def write_files(out: Path, record: Facts, pictures: Mapping[str, str]) -> Facts:
    """Returns the means that scores.json holds."""
    source = Tables(record)
    tables, comparable = source.all(), source.comparable()
    cells = list(table_rows(tables))
    means = {name: {metric: cell["value"] for metric, cell in row.items()} for name, row in comparable.items()}
    rows = [*comparable.values(), *(row.cells for table in tables for row in table.rows)]
    sets = {_set_name(cell["cases"]): cell["cases"] for row in rows for cell in row.values() if cell["cases"]}
    of_means = {metric: _set_name(cell["cases"]) for metric, cell in comparable.get("mvrag", {}).items()}
    stated = {"scores": of_means, "sets": sets}
    for name, content in {RECORD: record, PICTURES: pictures}.items():
        (out / name).write_text(json.dumps(content))
    for name, numbers in {"scores.json": means, "tables.json": cells, "cases.json": stated}.items():
        (out / name).write_text(json.dumps(numbers, indent=2))
    _write_table(out / "tables.csv", cells, list(cells[0]))
    results = [row | row["scores"] | {"prompt": record["cases"][row["case"]]["caption"]} for row in record["results"]]
    scored = [metric for metric in source.columns if any(metric in row for row in results)]
    _write_table(out / "scores.csv", results, ["prompt", "split", "method", *scored, "alpha", "seconds", "case"])
    columns = ("asset", "item", "state", "reason")
    dropped = [(one["asset"], *row) for one in record["funnel"] for row in one["dropped"]]
    for stage in record["funnel"]:
        for one in stage.get("skipped", []):
            dropped.append((stage["asset"], one["example"], "skipped", f"One of {one['files']} of type {one['type']}."))
        dropped += [(stage["asset"], item, "kept", f"It {parts}.") for item, parts in stage.get("notes", [])]
    _write_table(out / "dropped.csv", [dict(zip(columns, row, strict=True)) for row in dropped], columns)
    gallery, ablated = shown_results(record)
    findings = verdict(record)
    write_page(
        out / "index.html",
        "report.html",
        record=record,
        run=record["run"],
        findings=findings,
        contrasts=[finding.contrast for finding in findings if finding.contrast],
        differing=differing_settings(record, record["earlier"]) if record["earlier"] else {},
        shown_value=shown_value,
        sets=sets,
        set_name=_set_name,
        min_cases=MIN_CASES,
        tables=[(table, plots(table, record["methods"]) if table.id != "time" else []) for table in tables],
        metrics=source.columns,
        sortable=[metric for metric in scored if any(metric in row for row in results if row["method"] == "mvrag")],
        gallery=gallery,
        ablated=ablated,
        pictures=pictures,
        shown_drops=SHOWN_DROPS,
        shown_photos=SHOWN_PHOTOS,
    )
    return means


def rebuild(source: Path, out: Path, earlier: Path | None) -> Path:
    """Writes a report again from its own folder, with no model and no work folder, and gives its page."""
    record, folder = read_record(source)
    require_empty(out)
    if earlier:
        record["earlier"] = as_earlier(read_record(earlier)[0])
    pictures = json.loads((folder / PICTURES).read_bytes()) if (folder / PICTURES).exists() else {}
    out.mkdir(parents=True, exist_ok=True)
    if (folder / VIEWERS).is_dir():
        shutil.copytree(folder / VIEWERS, out / VIEWERS)
    write_files(out, record, pictures)
    return out / "index.html"
