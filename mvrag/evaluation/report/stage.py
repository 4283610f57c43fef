"""The report as a cached stage, published at reports/latest, or for an experiment under its name."""

import base64
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from mvrag.benchmark.cases import scored_photos
from mvrag.common.images import data_uri, load_image
from mvrag.config import Config
from mvrag.evaluation.freshness import require_fresh
from mvrag.evaluation.report.files import SHOWN_PHOTOS, VIEWERS, shown_results, write_files
from mvrag.evaluation.report.pages import TEMPLATES, photo_uri, strip_uri
from mvrag.evaluation.report.promotion import show_promotions
from mvrag.evaluation.report.ratings import rated_studies
from mvrag.evaluation.report.record import FUNNEL, RECORD, as_earlier, make_record, read_record
from mvrag.store import Facts, Manifest, Photo, Store, Task, Workspace
from mvrag.store.cache import CHECKSUMS, checksums
from mvrag.store.cache import RECORD as STORE_RECORD
from mvrag.store.experiments import LATEST, PREVIOUS, report_folder
from mvrag.store.promoted import KEPT, History
from mvrag_model.files import replacing, temporary_name

REPORTED = (*FUNNEL, "base_model", "training_run", "eval_scores", "retrieval_scores")
THUMBNAIL = 128
# Each takes some 100 kB of the page.
SHOWN_TURNTABLES = 48


def _write(workspace: Workspace, record: Facts, photos: Mapping[str, Photo], _: None, out: Path) -> Facts:
    folder = workspace.folder
    results = [row for by_case in shown_results(record) for rows in by_case.values() for row in rows]
    cases = record["cases"].values()
    views = {row["views"] for row in results} | {case["true_views"] for case in cases if case["true_views"]}
    shown = [photo for row in results if row["method"] == "mvrag" for photo in row["references"]]
    shown += [photo for case in cases for photo in case["photos"][:SHOWN_PHOTOS]]
    pictures = {key: strip_uri(folder(key), THUMBNAIL) for key in sorted(views)}
    pictures |= {one["key"]: photo_uri(workspace.root, photos[one["key"]], THUMBNAIL) for one in shown}
    if training := record["run"]["training"]:
        pictures["curves"] = data_uri(load_image(folder(training["curves"])))
    (out / VIEWERS).mkdir()
    for index, built in enumerate(record["reconstructions"][:SHOWN_TURNTABLES]):
        turntable = base64.b64encode((folder(built["key"]) / "turntable.webp").read_bytes()).decode()
        pictures[f"turntable {index}"] = f"data:image/webp;base64,{turntable}"
        shutil.copyfile(folder(built["key"]) / "viewer.html", out / VIEWERS / f"{index}.html")
    return {"scores": write_files(out, record, pictures)}


def write_report(store: Store, config: Config) -> Manifest:
    workspace = store.workspace
    assets = {name: store.read(name, if_any=True) for name in REPORTED}
    require_fresh(**assets)
    record = make_record(config, assets, rated_studies(workspace))
    own, latest, previous = (report_folder(workspace, name) for name in (workspace.run_name, LATEST, PREVIOUS))
    if workspace.experiment:
        record["name"] = workspace.experiment
    elif (latest / RECORD).exists() and _differs(as_earlier(read_record(latest)[0]), as_earlier(record)):
        keep_with_model(workspace, latest)
        _publish(latest, previous)
    before = latest if workspace.experiment else previous
    if earlier := config.evaluation.compare_with or ((before / RECORD).exists() and before):
        record["earlier"] = as_earlier(read_record(earlier)[0])
    references = [photo for item in assets["generations"].items for photo in item.facts["references"]]
    photos = {photo["key"]: photo for photo in references + scored_photos(assets["benchmark"])}
    task = Task("eval_report", partial(_write, workspace, record, photos), checksums(TEMPLATES))
    item = store.one(task, record, name="report")
    _publish(store.folder(item), own)
    show_promotions(workspace.served)
    main = {name: scores for name, scores in item.facts["scores"].items() if record["methods"][name]["group"] == "main"}
    return Manifest([item], {"scores": main, "report": workspace.location(own / "index.html")})


def keep_with_model(workspace: Workspace, report: Path) -> None:
    """Before a report goes. A promoted model keeps the record of its scores, for its card."""
    if (report / RECORD).exists():
        revision = read_record(report)[0]["run"]["model"]["revision"]
        for key in (model.key for model in History.read(workspace).models if model.key.endswith(f"/{revision}")):
            if (workspace.root / KEPT / key).is_dir():
                with replacing(workspace.root / KEPT / key / RECORD) as draft:
                    shutil.copyfile(report / RECORD, draft)


def _differs(old: Facts, new: Facts) -> bool:
    """Whether the model or one of its scores has changed. A further metric or case is no other run."""
    return old["model"] != new["model"] or any(
        abs(value - new["scores"].get(case, {}).get(metric, value)) > 1e-4
        for case, scores in old["scores"].items()
        for metric, value in scores.items()
    )


def _publish(folder: Path, target: Path) -> None:
    fresh = temporary_name(target)
    shutil.copytree(folder, fresh, ignore=shutil.ignore_patterns(STORE_RECORD, CHECKSUMS))
    shutil.rmtree(target, ignore_errors=True)
    fresh.rename(target)
