"""The settings of one run: what it asks for, on top of what its work folder was made with."""

import logging
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.config.loading import Values, default_profile, flat_values, given_values, load_config, option_values
from mvrag.config.schema import settings_tree
from mvrag.config.uses import used_by, without_places
from mvrag.store import Item, Workspace
from mvrag.store.records import Facts

log = logging.getLogger(__name__)
_TRAINING_INPUTS = ("objects", "image_classes", "base_model")
_PROFILE_OF_BASE = {
    "starter": "demo",
    "trained from scratch": "starter",
    "yosepyossi/mvrag": "finetune",
    "ashawkey/mvdream-sd2.1-diffusers": "paper",
}


class Asked(NamedTuple):
    """The settings file that a run names, and its options or launchpad."""

    file: Path | None
    options: Mapping[str, Any]


class RunSettings(NamedTuple):
    config: Config
    file: Path | None
    options: Values

    def record(self, workspace: Workspace) -> Facts:
        """For the header of each manifest that the run writes."""
        file = self.file and os.path.relpath(self.file.expanduser().resolve(), workspace.root)
        values = flat_values(self.config)
        return {"file": file, "options": {name: values[name] for name in self.options}, "values": values}


def run_settings(
    asked: Asked,
    workspace: Workspace,
    *,
    assets: Collection[str] = (),
    upstream: Sequence[str] = (),
    again: bool = False,
    default_file: Path | None = None,
) -> RunSettings:
    """`upstream` is what the run's `assets` build on without making it, sources first. The run carries on with the
    file and options that made those, and with `again` its own assets."""
    headers = workspace.headers()
    made = {name: header["settings"] for name, header in headers.items() if header.get("settings")}
    if unknown := [name for name in upstream if name in headers and name not in made]:
        log.warning("The settings that made %s were not recorded, so today's stand for them.", ", ".join(unknown))
    earlier = [record for name, record in made.items() if name in upstream or (again and name in assets)]
    explicit = option_values(asked.options)
    file, carried = asked.file or default_file, _carried([record["options"] for record in earlier])
    if shown := [f"{name}={value}" for name, value in carried.items() if name not in explicit]:
        log.info("As in the run before: %s", ", ".join(shown))
    if earlier and not asked.file and earlier[-1]["file"]:
        file = (workspace.root / earlier[-1]["file"]).resolve()
        if not file.is_file():
            log.info("%s is gone, so this run has the values that the run before had.", file)
            file, carried = None, _carried([earlier[-1]["values"]])
    options = given_values(None, carried | explicit)
    given = given_values(file, options)
    profile = given.get("profile") or _profile(given, workspace, headers)
    wanted = flat_values(load_config(file, options, start=profile))
    kept = _kept(wanted, explicit, {name: made[name]["values"] for name in upstream if name in made}, assets)
    return RunSettings(load_config(file, options | kept, start=profile), file, options | kept)


def _carried(earlier: Sequence[Values]) -> Values:
    known = dict(settings_tree().walk())
    return {name: value for values in earlier for name, value in values.items() if name in known}


def _kept(wanted: Values, explicit: Values, upstream: Mapping[str, Values], assets: Iterable[str]) -> Values:
    """The values that have gone into the upstream assets, where the run would have others."""
    own = {name for asset in assets for name in used_by(asset, wanted)}
    makers = {name: asset for asset, values in upstream.items() for name in used_by(asset, wanted) if name in values}
    kept = {}
    for name, asset in makers.items():
        value = upstream[asset][name]
        if without_places(value) == without_places(wanted[name]) or (name in explicit and name in own):
            continue
        fact = f"{asset} was made with {name}={value}"
        remedy = f"To use {wanted[name]}, materialize {asset} and what follows it with that value."
        if name in explicit:
            raise MVRAGError(f"{fact}, and this run does not make it again. {remedy}")
        log.warning("%s, which this run keeps. %s", fact, remedy)
        kept[name] = value
    return kept


def _profile(given: Values, workspace: Workspace, headers: Mapping[str, Facts]) -> str:
    """Where the run names none."""
    usual = default_profile(given)
    if not headers:
        return usual
    # An evaluation with another profile leaves the folder's as it is.
    deciding = [headers[name] for name in headers if name in _TRAINING_INPUTS] or list(headers.values())
    recorded = [header["settings"]["values"]["profile"] for header in deciding if header.get("settings")]
    profile = recorded[-1] if recorded else _unrecorded_profile(given, workspace, headers)
    if profile != usual:
        log.warning("This work folder keeps its %s profile. To change it, set profile=%s.", profile, usual)
    return profile


def _unrecorded_profile(given: Values, workspace: Workspace, headers: Mapping[str, Facts]) -> str:
    """Told from the values that only a profile can have set. Such a folder's default was demo."""

    def first(asset: str) -> Item | None:
        usable = asset in headers and not headers[asset]["problem"]
        return next(iter(workspace.read_manifest(asset).items), None) if usable else None

    base = None if "base_model.checkpoint" in given else first("base_model")
    if base and base.facts["name"] in _PROFILE_OF_BASE:
        return _PROFILE_OF_BASE[base.facts["name"]]
    render = None if "render.size" in given else first("renders")
    if not render or not (view := workspace.folder(render.key) / "view_0.png").exists():
        return "demo"
    with Image.open(view) as picture:
        if picture.width != Config().render.size:
            return "demo"
    return "paper" if workspace.summary("objects").get("source") == "objaverse" else "finetune"
