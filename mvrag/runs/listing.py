"""The runs of a work folder side by side: what each has, how it scored, and the settings that set it apart."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from mvrag.common import MVRAGError
from mvrag.common.text import aligned
from mvrag.config.uses import shown_value
from mvrag.evaluation.report.comparison import shared_scores
from mvrag.evaluation.report.record import RECORD, as_earlier, read_record
from mvrag.evaluation.scoring.metrics import columns
from mvrag.runs.experiment import settings_of
from mvrag.store import Facts, Workspace
from mvrag.store.experiments import LATEST, PREVIOUS, existing, experiments, report_folder, trained_by
from mvrag.store.promoted import serving

LISTED_METRICS = ("dinov2", "dinov2_views", "psnr")
SHOWN_SETTINGS = 4


class _Found(NamedTuple):
    name: str
    changed: float
    model: str | None
    """Its revision."""
    settings: Facts
    record: Facts | None


def _last_change(*paths: Path) -> float:
    return max((path.stat().st_mtime for path in paths if path.exists()), default=0)


def _record(workspace: Workspace, name: str) -> Facts | None:
    """One damaged report must not hide the other runs."""
    with suppress(MVRAGError):
        return read_record(report_folder(workspace, name))[0]
    return None


def _of_report(workspace: Workspace, name: str) -> _Found | None:
    if not (record := _record(workspace, name)):
        return None
    # A promotion rewrites the record, and leaves the scores alone.
    changed = _last_change(report_folder(workspace, name) / "scores.json")
    return _Found(name, changed, record["run"]["model"]["revision"], record["run"].get("settings", {}), record)


def _of_manifests(run: Workspace) -> _Found:
    model, changed = trained_by(run), _last_change(run.own / "manifests", run.own / "unfinished")
    return _Found(run.run_name, changed, model.key.rpartition("/")[2] if model else None, settings_of(run), None)


def _found(workspace: Workspace) -> list[_Found]:
    """The work folder's own run, the experiments from the oldest on, and the report before the latest."""
    own = _of_report(workspace, LATEST) or (_of_manifests(workspace) if trained_by(workspace) else None)
    named = [_of_report(run, run.run_name) or _of_manifests(run) for run in experiments(workspace)]
    named.sort(key=lambda run: run.changed)
    return list(filter(None, [own, *named, _of_report(workspace, PREVIOUS)]))


def _means(record: Facts, first: Facts) -> Facts:
    scores = [row["scores"] for row in record["results"] if (row["method"], row["split"]) == ("mvrag", "unseen")]
    theirs, shared = as_earlier(first), shared_scores(record, as_earlier(first))
    unseen = [found for case, found in theirs["scores"].items() if first["cases"][case]["split"] == "unseen"]
    means = {}
    for metric in dict.fromkeys(name for found in scores for name in found):
        values = [found[metric] for found in scores if metric in found]
        paired = len(values) == len(shared.get(metric, ())) == sum(metric in found for found in unseen)
        means[metric] = {"value": fmean(values), "n": len(values), "same_cases": paired}
    return means


def list_runs(workspace: Workspace) -> list[Facts]:
    """`settings` are those that differ from the work folder's own run or, where it has none, among the runs."""
    runs, served = _found(workspace), serving(workspace)
    first = next((run.record for run in runs if run.record), {})
    rivals = runs[:1] if runs and runs[0].name == LATEST else runs

    def differs(name: str, value: object) -> bool:
        return any(other.settings.get(name, value) != value for other in rivals)

    return [
        {
            "name": run.name,
            "time": datetime.fromtimestamp(run.changed).astimezone().isoformat(timespec="seconds"),
            "state": "scored" if run.record else "trained" if run.model else "unfinished",
            "serves": bool(served and served.key.rpartition("/")[2] == run.model),
            "report": str(report_folder(workspace, run.name) / "index.html") if run.record else None,
            "scores": _means(run.record, first) if run.record else {},
            "settings": {name: value for name, value in run.settings.items() if differs(name, value)},
        }
        for run in runs
    ]


def run_lines(runs: Sequence[Facts]) -> Iterator[str]:
    metrics = [name for name in LISTED_METRICS if any(name in run["scores"] for run in runs)]
    digits = {name: column.digits for name, column in columns({}).items()}

    def mean(run: Facts, metric: str) -> str:
        if not (one := run["scores"].get(metric)):
            return ""
        return f"{one['value']:.{digits[metric]}f} ({one['n']}){'' if one['same_cases'] else '*'}"

    rows = [["name", "time", "state", *metrics, "settings"]]
    for run in runs:
        settings = [f"{name}={shown_value(value)}" for name, value in run["settings"].items()]
        more = f" and {len(settings) - SHOWN_SETTINGS} more" if len(settings) > SHOWN_SETTINGS else ""
        cells = [run["name"], run["time"][:16].replace("T", " "), "serves" if run["serves"] else run["state"]]
        rows.append([*cells, *(mean(run, one) for one in metrics), " ".join(settings[:SHOWN_SETTINGS]) + more])
    yield from aligned(rows)
    if metrics:
        yield "\nMeans on the unseen cases, with their number."
    if any(not one["same_cases"] for run in runs for name, one in run["scores"].items() if name in metrics):
        first = next(run["name"] for run in runs if run["scores"])
        yield f"* On other cases than {first}, or scored otherwise. `mvrag compare` pairs those that two runs share."


def scored_run(workspace: Workspace, name: str) -> Facts:
    """The record of an experiment, of `latest` or of `previous`, under that name."""
    name = PREVIOUS if name.casefold() == PREVIOUS else existing(workspace, name).run_name
    if not (report_folder(workspace, name) / RECORD).exists():
        remedies = {LATEST: "`mvrag run` makes it.", PREVIOUS: "It appears when a second run has other scores."}
        remedy = remedies.get(name, f"Finish it with `mvrag run --name {name}` and its settings.")
        raise MVRAGError(f"{name} has no report. {remedy}")
    return read_record(report_folder(workspace, name))[0] | {"name": name}
