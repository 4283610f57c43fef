"""`mvrag run --dry-run`: what a run would compute and need, found without computing or writing anything.

Each asset's own code runs on a read-only work folder, where the store stops it at the first item that it lacks.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mvrag.common.errors import MVRAGError
from mvrag.config import Config
from mvrag.rendering.environment import environment_folder
from mvrag.runs.estimates import LINK_MEGABYTES_PER_SECOND, Estimates, Work, uses_blender
from mvrag.runs.preflight import free_megabytes, needed_credentials, needed_models, remaining
from mvrag.store import Manifest, Workspace
from mvrag.store.cache import NotStored
from mvrag.store.workspace import MARKER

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
BLENDER_MEGABYTES = 500


class Step(NamedTuple):
    upstream: Sequence[str]
    build: Callable[[Config, Workspace], Manifest]


class Line(NamedTuple):
    asset: str
    work: Work
    due: int


class _Rehearsal(Workspace):
    """May not exist yet. It keeps the manifests of the dry run in memory."""

    read_only = True

    def __init__(self, root: Path) -> None:
        self.manifests: dict[str, Manifest] = {}
        if (root.expanduser() / MARKER).exists():
            super().__init__(root)
        else:
            self.root = root.expanduser().resolve()
            self.store, self.touched = self.root / "store", set()

    def read_manifest(self, asset: str) -> Manifest:
        return self.manifests.get(asset) or super().read_manifest(asset)


def forecast(config: Config, steps: Mapping[str, Step], workdir: Path) -> list[Line]:
    """`steps` lists upstream assets first."""
    workspace, estimates = _Rehearsal(workdir), Estimates(config)
    lines: list[Line] = []
    for asset, step in steps.items():
        # A given checkpoint does not depend on the shards.
        upstream = () if asset == "base_model" and config.base_model.checkpoint else step.upstream
        ahead = [line for line in lines if line.due and line.asset in upstream]
        if works := estimates.work(asset):
            own = _own_work(config, workspace, asset, step, works, bool(ahead))
            lines += [
                Line(asset, work, min(work.total, due + _passed_on(ahead, work)))
                for work, due in zip(works, own, strict=True)
            ]
    return lines


def _own_work(
    config: Config, workspace: _Rehearsal, asset: str, step: Step, works: list[Work], waits: bool
) -> list[int]:
    """How many items of each stage are due even if nothing upstream changes."""
    left = [remaining(workspace, work) for work in works]
    first_run = not workspace.manifest_path(asset).exists()
    # Not tried, since it may ask the hub about a model that is not here yet.
    if step.upstream and first_run:
        return left if any(left) else [work.total for work in works]
    try:
        workspace.manifests[asset] = step.build(config, workspace)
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


def _passed_on(ahead: list[Line], work: Work) -> int:
    """A new object costs one item of each stage that works by object. Any other stage may have to start again."""
    same = [line.due for line in ahead if line.work.unit == work.unit != "other"]
    return max(same) if same else work.total if ahead else 0


def describe(config: Config, steps: Mapping[str, Step], workdir: Path) -> Iterator[str]:
    lines, workspace = forecast(config, steps, workdir), _Rehearsal(workdir)
    yield _row("asset", "stage", "at most", "download", "disk", "time")
    for asset in steps:
        due = [line for line in lines if line.asset == asset and line.due]
        yield from (_row(asset, line.work.stage, f"{line.due:,}", *_costs(config, [line])) for line in due)
        if not due:
            yield _row(asset, "nothing to compute" if any(line.asset == asset for line in lines) else "no costly work")
    downloads = {source: _model_megabytes(source) for source in needed_models(config, steps).values()}
    if any(uses_blender(config, asset) for asset in steps):
        downloads["Blender"] = 0 if (environment_folder() / "installed").exists() else BLENDER_MEGABYTES
    once = Line("", Work("", 1, "other", download=sum(downloads.values())), 1)
    yield _row("total", "with the models", "", *_costs(config, [*lines, once]))
    free = free_megabytes(workspace.root)
    short = sum(line.due * line.work.disk for line in lines) > free
    yield f"\n{workspace.root} has {_size(free)} free{', which is too little' if short else ''}."
    yield f"Times are rough. They assume a link of {LINK_MEGABYTES_PER_SECOND} MB/s, and a GPU for full-sized models."
    yield "\nModels and programs:" + ("" if downloads else " none")
    for name, size in downloads.items():
        yield f"  {name}: {f'about {_size(size)} to download' if size else 'on this machine'}"
    credentials = list(needed_credentials(config, steps, workspace))
    yield "\nCredentials:" + ("" if credentials else " none")
    for one in credentials:
        state = "set" if one.present else f"MISSING. {one.remedy}" if one.remedy else "not set, and optional"
        yield f"  {one.name}, for {one.purpose}: {state}"


def _row(asset: str, what: str, *costs: str) -> str:
    return (f"{asset:18}{what:20}" + "".join(f"{cost:>11}" for cost in costs)).rstrip()


def _costs(config: Config, lines: list[Line]) -> tuple[str, str, str]:
    seconds = sum(line.due * line.work.seconds(config) for line in lines)
    return (
        _size(sum(line.due * line.work.download for line in lines)),
        _size(sum(line.due * line.work.disk for line in lines)),
        f"{seconds / 3600:,.1f} h"
        if seconds >= 5400
        else f"{seconds / 60:.0f} min"
        if seconds >= 90
        else f"{seconds:.0f} s",
    )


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
