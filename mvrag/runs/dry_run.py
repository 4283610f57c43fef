"""`mvrag run --dry-run`: what a run would compute and need, found without computing or writing anything."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, cast

from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.runs.experiment import check_settings
from mvrag.runs.preflight import check_world, free_megabytes, settled
from mvrag.runs.rehearsal import Rehearsal
from mvrag.runs.settings import Asked, run_settings
from mvrag.runs.steps import Step, of_kind, survey_needs
from mvrag.store import Choice, Cost, Credential, Model, Survey, Work
from mvrag.store.cache import NotStored
from mvrag.store.experiments import for_run
from mvrag.store.needs import Program
from mvrag.store.workmap import core_count

MODEL_MEGABYTES = {
    "ashawkey/mvdream-sd2.1-diffusers": 2600,
    "ashawkey/imagedream-ipmv-diffusers": 4000,
    "ashawkey/LGM": 830,
    "facebook/dinov2-small": 90,
    "facebook/dinov2-base": 350,
    "Qwen/Qwen3-VL-4B-Instruct": 8900,
    "stable-diffusion-v1-5/stable-diffusion-v1-5": 4300,
    "h94/IP-Adapter": 2600,
    "IDEA-Research/grounding-dino-tiny": 690,
    "facebook/sam-vit-base": 375,
}
OTHER_MODEL_MEGABYTES = 1000
LINK_MEGABYTES_PER_SECOND, REQUEST_SECONDS = 50, 0.3


class Line(NamedTuple):
    asset: str
    work: Work
    due: int


def forecast(config: Config, step: Step, works: list[Work], earlier: list[Line], survey: Survey) -> Iterator[Line]:
    """The items of each stage that the asset itself lacks, and those that changes upstream will bring."""
    # An asset's rows are those of its last stage.
    last = {line.asset: line for line in earlier if line.asset in step.reads}
    ahead = [line for line in last.values() if line.due and works[0].unit != "model"]
    for work, due in zip(works, _lacking(config, step, works, survey, bool(ahead)), strict=True):
        passed_on = (line.due if line.work.unit == work.unit is not None else work.total for line in ahead)
        yield Line(step.name, work, min(work.total, due + max(passed_on, default=0)))


def _lacking(config: Config, step: Step, works: list[Work], survey: Survey, waits: bool) -> list[int]:
    workspace, left = cast(Rehearsal, survey.workspace), list(map(survey.remaining, works))
    first_run = not workspace.header(step.name)
    # Not tried, since it may ask the hub about a model that is not here yet.
    if step.reads and first_run:
        return left if any(left) else [work.total for work in works]
    try:
        workspace.manifests[step.name] = step.build(config, workspace)
    except NotStored as stop:
        stages = [work.stage for work in works]
        if stop.stage not in stages:
            return [max(1, count) for count in left]
        at = stages.index(stop.stage)
        return [*[0] * at, max(stop.count, left[at] * first_run), *left[at + 1 :]]
    except MVRAGError:
        if not waits:
            raise
        return left
    return [0] * len(works)


def describe(asked: Asked, steps: Mapping[str, Step], workdir: Path | None, name: str | None = None) -> Iterator[str]:
    survey = Survey(for_run(Rehearsal(workdir), name))
    config = settled(run_settings(asked, survey.workspace).config, survey.workspace)
    check_settings(survey.workspace, config)
    by_asset, root = survey_needs(config, steps, survey), survey.workspace.root
    check_world(config, steps, survey.workspace)
    lines: list[Line] = []
    yield _row("asset", "stage", "at most", "download", "disk", "time")
    for asset, needs in by_asset.items():
        works = [work for work in of_kind(Work, needs) if work.total]
        own = list(forecast(config, steps[asset], works, lines, survey)) if works else []
        lines += own
        for line in (line for line in own if line.due):
            yield _row(asset, line.work.stage, f"{line.due:,}", *_shown(config, line.work.cost.times(line.due)))
        if not any(line.due for line in own):
            yield _row(asset, "nothing to compute" if own else "no costly work")
    downloads = {}
    for model in of_kind(Model, *by_asset.values()):
        # An optional one may be missing, or be a file at an address.
        with suppress(MVRAGError) if model.optional else nullcontext():
            downloads[model.source] = _model_megabytes(model.source)
    downloads |= dict(of_kind(Program, *by_asset.values()))
    # They go to the home folder, which is most often on the same disk.
    models = sum(downloads.values())
    costs = [line.work.cost.times(line.due) for line in lines] + [Cost(download=models, disk=models)]
    total, free = Cost(*map(sum, zip(*costs, strict=True))), free_megabytes(root)
    yield _row("total", "with the models", "", *_shown(config, total))
    yield f"\n{root} has {_size(free)} free{', which is too little' if total.disk > free else ''}."
    yield f"Times are rough. They assume a link of {LINK_MEGABYTES_PER_SECOND} MB/s, and a GPU for full-sized models."
    yield f"The profile is {config.profile}."
    yield _section("Parts", [f"{choice.setting}: {choice.part}" for choice in of_kind(Choice, *by_asset.values())])
    states = {
        name: f"about {_size(size)} to download" if size else "on this machine" for name, size in downloads.items()
    }
    yield _section("Models and programs", [f"{name}: {state}" for name, state in states.items()])
    yield _section("Credentials", list(map(_credential, of_kind(Credential, *by_asset.values()))))


def _shown(config: Config, cost: Cost) -> tuple[str, str, str]:
    waiting = cost.download / LINK_MEGABYTES_PER_SECOND + cost.requests * REQUEST_SECONDS / config.compute.connections
    seconds = waiting + cost.cpu / (config.compute.workers or core_count()) + cost.serial
    short = f"{seconds / 60:.0f} min" if seconds >= 90 else f"{seconds:.0f} s"
    return _size(cost.download), _size(cost.disk), f"{seconds / 3600:,.1f} h" if seconds >= 5400 else short


def _section(title: str, entries: list[str]) -> str:
    return "\n  ".join([f"\n{title}:{'' if entries else ' none'}", *dict.fromkeys(entries)])


def _credential(one: Credential) -> str:
    return f"{one.name}, for {one.purpose}: {'set' if one.present else f'MISSING. {one.remedy}'}"


def _row(asset: str, what: str, *costs: str) -> str:
    return (f"{asset:18}{what:20}" + "".join(f"{cost:>11}" for cost in costs)).rstrip()


def _size(megabytes: float) -> str:
    return f"{megabytes / 1000:,.1f} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB"


def _model_megabytes(source: str) -> float:
    """What is still to download: nothing for a path, or for a model that has weights in the hub's cache."""
    from huggingface_hub import constants

    from mvrag_model.sources import local_path

    repo = "/".join(source.partition("@")[0].split("/")[:2])
    cached = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "snapshots").rglob("*")
    if local_path(source) or any(file.suffix in (".safetensors", ".pt") for file in cached):
        return 0
    return MODEL_MEGABYTES.get(repo, OTHER_MODEL_MEGABYTES)
