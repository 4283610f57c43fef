"""Stops a run that would train a full-sized model on the CPU, which takes minutes for each step.

torch is imported only once there is something to train.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.config.loading import flat_values
from mvrag.config.uses import used_by
from mvrag.runs.rehearsal import has_work
from mvrag.runs.steps import Step, upstream_of
from mvrag.store import Workspace
from mvrag.training.stages import RUN, is_toy_sized

TRAINING, SOURCES = (RUN, "ablation_runs"), ("objects", "image_classes")


def check_start(config: Config, steps: Mapping[str, Step], workspace: Workspace) -> None:
    """A first training, or one that other settings cause."""
    if RUN not in steps or not _needs_gpu(config):
        return
    needed = {name: steps[name] for name in (*upstream_of([RUN], steps), RUN) if name in steps}
    header, values = workspace.header(RUN), flat_values(config)
    before = (header.get("settings") or {}).get("values", {})
    same = all(before.get(name) == values[name] for asset in needed for name in used_by(asset, values))
    if header and not before:
        same = not any(row.facts["toy"] for row in workspace.read_manifest(RUN).items)
    if not header or (not same and has_work(config, needed, workspace)):
        _require_gpu()


def check_source(config: Config, asset: str, digest: str, workspace: Workspace) -> None:
    """New data, as soon as the files are listed and before it replaces any."""
    if asset in SOURCES and workspace.header(asset).get("digest", digest) != digest and _needs_gpu(config):
        _require_gpu()


def check_step(config: Config, step: Step, workspace: Workspace) -> None:
    """What only the stages before it could show."""
    if step.name in TRAINING and _needs_gpu(config) and has_work(config, {step.name: step}, workspace):
        _require_gpu()


def _needs_gpu(config: Config) -> bool:
    if config.compute.train_on_cpu or is_toy_sized(config):
        return False
    with suppress(OSError, ValueError):
        return not json.loads(Path(str(config.base_model.checkpoint), "model_index.json").read_bytes()).get("toy")
    return True


def _require_gpu() -> None:
    from mvrag_model.devices import best_device

    if best_device()[0].type == "cpu":
        raise MVRAGError(
            "This run would train the full-sized model, and PyTorch finds no GPU. Use a GPU host; or train the "
            "toy-sized model with --profile demo (the setting `profile: demo`); or set compute.train_on_cpu=true, "
            "at minutes for each step."
        )
