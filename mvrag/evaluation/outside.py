"""Methods that run elsewhere: the inputs to give them, and the scores of the views that come back."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from mvrag.benchmark.view_folders import folder_name, require_empty
from mvrag.common import MVRAGError, Rejected
from mvrag.common.images import load_image
from mvrag.config import Config
from mvrag.evaluation.freshness import require_fresh
from mvrag.evaluation.methods.names import MAIN, TRIVIAL
from mvrag.evaluation.methods.stage import Comparison
from mvrag.evaluation.report.tables import Table, Tables
from mvrag.evaluation.scoring.reconstructions import reconstruct_rows
from mvrag.evaluation.scoring.stage import score_generations
from mvrag.generation.sampling import reference_image
from mvrag.sources.files import list_files
from mvrag.store import Case, Item, Manifest, Store, Workspace
from mvrag.views import read_cameras

FULL_SIZE = 256


def export_inputs(workspace: Workspace, out: Path) -> None:
    """A folder for each case, with its prompt, its cameras and the references that our method was given."""
    require_empty(out)
    benchmark, generations = map(workspace.read_manifest, ("benchmark", "generations"))
    require_fresh(benchmark=benchmark, generations=generations)
    cases = {case.id: case.facts for case in benchmark.items}
    for row in (row for row in generations.items if row.facts["method"] == "mvrag"):
        folder = out / folder_name(row.facts["case"])
        folder.mkdir(parents=True)
        cameras, front = read_cameras(workspace.folder(row.key))
        views = [asdict(camera) for camera in cameras]
        record = {"prompt": cases[row.facts["case"]]["caption"], "front_azimuth": front, "views": views}
        (folder / "inputs.json").write_text(json.dumps(record, indent=2))
        for index, photo in enumerate(row.facts["references"]):
            reference_image(workspace.root, photo).save(folder / f"reference_{index}.png", compress_level=1)


def suitable_profile(views: Path) -> str:
    """The demo's small metrics for a toy model's views, and the full-sized ones for any others."""
    for name in sorted(list_files(views, "views"), key=lambda name: "view_" not in name):
        with suppress(Rejected):
            return "demo" if min(load_image(views / name).size) < FULL_SIZE else "finetune"
    return "demo"


def score_folder(
    store: Store, config: Config, views: Path, benchmark: Manifest[Case], in_3d: bool
) -> tuple[list[Table], list[Item]]:
    """A table for each split, with the trivial baselines on the same cases, and the rows that were left out."""
    comparison = Comparison(store, config, benchmark)
    comparison.add_folder(views)
    found = Manifest(comparison.rows, {"methods": comparison.methods})
    if not found.items:
        raise MVRAGError(f"{views} holds no usable views. {found.rows[0].reason}")
    given, dropped = found.items, found.dropped
    comparison.add_trivial()
    cases = {row.facts["case"] for row in given}
    trivial = [row for row in comparison.rows if row.facts["method"] in TRIVIAL and row.facts["case"] in cases]
    built = reconstruct_rows(store, config, given if in_3d else [], benchmark)
    scores = score_generations(store, config, benchmark, Manifest(given + trivial, found.facts), built)
    results = [row.facts for row in scores.items]
    board = Tables({**scores.facts, "methods": comparison.methods, "results": results})
    missing: dict[str, list[str]] = {}
    for name, metric in board.columns.items():
        if (reason := scores.facts["not_computed"].get(str(metric.model))) and (in_3d or "rerendered" not in name):
            missing.setdefault(reason, []).append(name)
    models = ", ".join(model["source"] for model in scores.facts["models"].values())
    note = f"Scored with {models}." + (f" Reconstructed by {built.facts['reconstructor']}." if built.rows else "")
    tables = []
    for split, groups in board.compared.items():
        if rows := [board.row(MAIN, split, name) for name in groups[MAIN]]:
            columns = {name: metric for name, metric in board.columns.items() if name in rows[0].cells}
            tables.append(Table(split, f"{split.title()} concepts", columns, rows, note, missing))
    return tables, dropped + built.dropped
