"""3D assets from the benchmark's generated views."""

from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mvrag.common.images import read_rgba
from mvrag.config import Config, ReconstructionSettings
from mvrag.evaluation.methods.names import MAIN, TRIVIAL
from mvrag.evaluation.methods.stage import studied_first
from mvrag.reconstruction.weights import choose_method
from mvrag.store import Facts, Item, Job, Manifest, Store, Task
from mvrag.views import view_path


@dataclass
class _Reconstruct(Task):
    settings: ReconstructionSettings
    stage = "reconstructions"
    inputs_per_process = 4

    def settings_key(self) -> Facts:
        return self.settings.model_dump()

    @cached_property
    def reconstructor(self) -> Any:
        from mvrag.reconstruction.reconstructor import Reconstructor

        return Reconstructor(self.settings)

    def compute(self, source: tuple[Path, str], out: Path) -> Facts:
        return {"reconstruction": self.reconstructor.reconstruct(source[0], out, title=source[1])}


class _ReconstructOnGPU(_Reconstruct):
    """Each further process would take its own share of the GPU's memory."""

    runs_on = "one_process"


def _chosen(config: Config, generations: Manifest, benchmark: Manifest) -> list[Item]:
    ours = {item.facts["case"]: item for item in generations.items if item.facts["method"] == "mvrag"}
    unseen = [case for case in benchmark.items if case.facts["split"] == "unseen"]
    ordered = studied_first(unseen, lambda name: name in ours and bool(ours[name].facts["references"]))
    cases = {case.id for case in ordered[: config.evaluation.reconstructed_cases]}
    methods = {"mvrag"}
    if config.evaluation.runs("rerendered"):
        compared = (name for name, one in generations.facts["methods"].items() if one["group"] in (MAIN, "training"))
        methods = set(compared) - {"wrong_references", *TRIVIAL}
    return [item for item in generations.items if item.facts["case"] in cases and item.facts["method"] in methods]


def reconstruct_cases(store: Store, config: Config, generations: Manifest, benchmark: Manifest) -> Manifest:
    return reconstruct_rows(store, config, _chosen(config, generations, benchmark), benchmark)


def reconstruct_rows(store: Store, config: Config, chosen: list[Item], benchmark: Manifest) -> Manifest:
    if not chosen:
        return Manifest([])
    # One reconstructor for all methods, or their re-rendered scores could not be compared.
    method = choose_method(config.reconstruction, read_rgba(view_path(store.folder(chosen[0]), 0)).width)
    kind = _ReconstructOnGPU if method == "lgm" or find_spec("gsplat") else _Reconstruct
    task = kind(config.reconstruction.model_copy(update={"method": method}))
    titles = {case.id: case.facts["caption"] for case in benchmark.items}
    titled = [(item, titles[item.facts["case"]]) for item in chosen]
    built = store.map(task, (Job(item.id, [item.key, title], (store.folder(item), title)) for item, title in titled))
    rows = [
        row.with_facts(case=item.facts["case"], method=item.facts["method"])
        for row, item in zip(built, chosen, strict=True)
    ]
    return Manifest(rows, {"reconstructor": method})
