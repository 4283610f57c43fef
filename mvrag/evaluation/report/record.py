"""A report's record: every number and fact that it shows, from which it can be built again."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from mvrag.benchmark.cases import scored_photos
from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.config.loading import flat_values
from mvrag.config.uses import USES, used_by, without_places
from mvrag.evaluation.report.pages import credit_of
from mvrag.store import Facts, Manifest, Result

RECORD = "report.json"
FORMAT = 1
FUNNEL = (
    *("objects", "renders", "aesthetic_subset", "image_classes", "class_subset", "corpus"),
    *("benchmark", "generations", "reconstructions"),
)
LIBRARIES = ("mvrag", "torch", "diffusers", "transformers", "torchmetrics", "open-clip-torch")
LOWEST_AESTHETIC = 10
_EVALUATING = ("corpus", "bm25_index", "benchmark", "generations", "reconstructions", "eval_scores")
_OF_A_GENERATION = ("alpha", "seed", "steps", "probe_steps", "guidance", "seconds", "device", "attempts")


def read_record(path: Path) -> tuple[Facts, Path]:
    """From a work folder, a report's folder or the file itself. Also gives the report's folder."""
    candidates = path / "reports/latest" / RECORD, path / RECORD, path.with_name(RECORD) if path.is_file() else path
    if not (file := next((one for one in candidates if one.is_file()), None)):
        raise MVRAGError(f"{path} has no {RECORD}. Give the folder of a report, or a work folder that has one.")
    try:
        record = json.loads(file.read_bytes())
        stored = record["format"]
    except (ValueError, LookupError, TypeError) as error:
        raise MVRAGError(f"{file} is damaged. Copy the report again.") from error
    if stored != FORMAT:
        raise MVRAGError(f"{file} has format {stored}, and this release reads {FORMAT}. Upgrade mvrag.")
    return record, file.parent


def as_earlier(record: Facts) -> Facts:
    """The part of a record that a later report compares itself with."""
    return {
        "name": record.get("name"),
        "model": record["run"]["model"],
        "settings": record["run"].get("settings", {}),
        "models": record["run"]["scoring_models"],
        "segmented": record["run"]["segmented"],
        "cases": {name: case["key"] for name, case in record["cases"].items()},
        "scores": {row["case"]: row["scores"] for row in record["results"] if row["method"] == "mvrag"},
    }


def make_record(config: Config, assets: Mapping[str, Manifest], ratings: list[Facts]) -> Facts:
    """Nothing in it depends on what was reused, on the time, or on where the work folder lies."""
    generations: Manifest[Result] = assets["generations"]
    scores, retrieval = assets["eval_scores"], assets["retrieval_scores"]
    made = {(row.facts["method"], row.facts["case"]): row for row in generations.items}
    results = []
    for row in scores.items:
        item = made[row.facts["method"], row.facts["case"]]
        references = [{name: one[name] for name in ("id", "key", "caption")} for one in item.facts["references"]]
        used = {name: item.facts.get(name) for name in _OF_A_GENERATION}
        results.append(row.facts | used | {"views": item.key, "references": references})
    photos_used = [photo for (method, _), row in made.items() if method == "mvrag" for photo in row.facts["references"]]
    photos_used += scored_photos(assets["benchmark"])
    subset = [row for row in assets["aesthetic_subset"].rows if "score" in row.facts]
    subset.sort(key=lambda row: row.facts["score"])
    cases, funnel = {}, list[Facts]()
    for case in assets["benchmark"].items:
        photos = [{"id": photo["id"], "key": photo["key"]} for photo in case.facts["photos"]]
        cases[case.id] = {name: case.facts[name] for name in ("caption", "split", "true_views")}
        cases[case.id] |= {"key": case.key, "photos": photos}
    for name in (name for name in FUNNEL if any(assets[name].counts.values())):
        dropped = [[row.id, row.state, row.reason] for row in assets[name].dropped]
        funnel.append({"asset": name, "kept": assets[name].usable_count, "dropped": dropped})
        funnel[-1] |= {key: value for key, value in assets[name].facts.items() if key in ("side_files", "skipped")}
        if name == "renders" and (noted := [row for row in assets[name].items if "notes" in row.facts]):
            funnel[-1]["notes"] = [[row.id, "; ".join(row.facts["notes"])] for row in noted]
    return {
        "format": FORMAT,
        "run": _run(config, assets),
        "cases": cases,
        "methods": generations.facts["methods"],
        "results": results,
        "sets": scores.facts["sets"],
        "not_computed": scores.facts["not_computed"],
        "reconstructions": [row.facts | {"key": row.key} for row in assets["reconstructions"].items],
        "retrieval": {**retrieval.facts, "rows": [row.facts for row in retrieval.items]},
        "ratings": ratings,
        "credits": {photo["key"]: credit for photo in photos_used if (credit := credit_of(photo))},
        "funnel": funnel,
        "lowest_aesthetic": [row.facts | {"id": row.id, "kept": row.usable} for row in subset[:LOWEST_AESTHETIC]],
        "earlier": None,
        **({"own_metrics": own} if (own := scores.facts.get("own_metrics")) else {}),
    }


def _settings(config: Config) -> Facts:
    """Those that went into the results. A run keeps the values of its upstream assets."""
    values = flat_values(config)
    assets = _EVALUATING if config.evaluation.checkpoint else USES.keys() - {"promoted_model", "generated_assets"}
    used = {name for asset in assets for name in used_by(asset, values)}
    return {name: without_places(value) for name, value in values.items() if name in used}


def _run(config: Config, assets: Mapping[str, Manifest]) -> Facts:
    generations, scores = assets["generations"], assets["eval_scores"]
    trained = None
    if not config.evaluation.checkpoint:
        [base], [run] = assets["base_model"].items, assets["training_run"].items
        trained = {
            "base": base.facts["name"],
            "base_revision": base.facts.get("revision") or base.key.rpartition("/")[2],
            "steps": run.facts["steps"],
            "seed": config.training.seed,
            "curves": f"{run.key}/{run.facts['curves']}",
            **{name: assets["class_subset"].facts.get(name) for name in ("judge", "judge_model")},
        }
    return {
        "model": generations.facts["model"],
        "toy": any(row.facts.get("toy") for row in generations.items if row.facts["method"] == "mvrag"),
        "training": trained,
        "seed": config.seed,
        "benchmark": assets["benchmark"].facts,
        "corpus": assets["corpus"].facts.get("source"),
        "retrieval": config.retrieval.model_dump(include={"method", "references", "min_coverage", "min_score"}),
        "text_only_fallbacks": generations.facts["text_only_fallbacks"],
        "from_views": generations.facts.get("from_views", []),
        "metric": config.promotion.metric,
        "withheld_photos": generations.facts["withheld_photos"],
        "elevation": config.generation.elevation,
        "reconstructor": assets["reconstructions"].facts.get("reconstructor"),
        "scoring_models": scores.facts["models"],
        "segmented": config.evaluation.segment_photos,
        "whole_photos": scores.facts["whole_photos"],
        "profile": config.profile,
        "settings": _settings(config),
        "libraries": {name: version(name) for name in LIBRARIES},
    }
