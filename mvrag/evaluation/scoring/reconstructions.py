"""3D assets from the benchmark's generated views."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mvrag.common.images import read_rgba
from mvrag.config import Config, ReconstructionSettings
from mvrag.evaluation.freshness import made_from, require_fresh
from mvrag.evaluation.methods.names import MAIN, TRIVIAL
from mvrag.evaluation.methods.stage import studied_first
from mvrag.evaluation.scoring.shapes import with_shape_scores
from mvrag.reconstruction.reconstructors import MESH_VERSION, RECONSTRUCTORS, reconstructor_for
from mvrag.store import Case, Choice, Item, Job, Manifest, Needs, Result, Store, Survey, Task, Work
from mvrag.views import view_path


@dataclass
class _Reconstruct(Task[Result]):
    settings: ReconstructionSettings
    key: Any
    per_process: int = 0
    stage = "reconstructions"
    version = MESH_VERSION

    @cached_property
    def builder(self) -> Any:
        from mvrag.reconstruction.builder import AssetBuilder

        return AssetBuilder(self.settings)

    def compute(self, source: tuple[Path, str], out: Path) -> Result:
        return {"reconstruction": self.builder.build(source[0], out, title=source[1])}


def _chosen(config: Config, generations: Manifest[Result], benchmark: Manifest[Case]) -> list[Item[Result]]:
    ours = {item.facts["case"]: item for item in generations.items if item.facts["method"] == "mvrag"}
    unseen = [case for case in benchmark.items if case.facts["split"] == "unseen"]
    ordered = studied_first(unseen, lambda name: name in ours and bool(ours[name].facts["references"]))
    ordered += [case for case in benchmark.items if case.facts["split"] == "known" and case.facts["object_content"]]
    cases = {case.id for case in ordered[: config.evaluation.reconstructed_cases]}
    methods = {"mvrag"}
    if config.evaluation.runs("rerendered"):
        compared = (name for name, one in generations.facts["methods"].items() if one["group"] in (MAIN, "training"))
        methods = set(compared) - {"wrong_references", *TRIVIAL}
    return [item for item in generations.items if item.facts["case"] in cases and item.facts["method"] in methods]


def reconstruction_needs(config: Config, survey: Survey) -> Needs:
    cases, most = survey.size("benchmark").rows, config.evaluation.reconstructed_cases
    reconstructor = reconstructor_for(config.reconstruction, config.render.size, download=False)
    if most != 0:
        yield Choice(RECONSTRUCTORS.setting, reconstructor.settings.method)
        yield Work(_Reconstruct.stage, min(cases, most or cases), reconstructor.cost, "case")
        yield from reconstructor.credentials()
        # auto gives way to the fit if they cannot be had.
        for model in reconstructor.models():
            yield model._replace(optional=True) if config.reconstruction.method == "auto" else model


def reconstruct_cases(
    store: Store, config: Config, generations: Manifest[Result], benchmark: Manifest[Case]
) -> Manifest[Result]:
    require_fresh(benchmark=benchmark, generations=generations)
    built = reconstruct_rows(store, config, _chosen(config, generations, benchmark), benchmark)
    return Manifest(built.rows, built.facts | (made_from(generations=generations) if built.rows else {}))


def reconstruct_rows(
    store: Store, config: Config, chosen: list[Item[Result]], benchmark: Manifest[Case]
) -> Manifest[Result]:
    if not chosen:
        return Manifest([])
    # One reconstructor for all methods, or their re-rendered scores could not be compared.
    reconstructor = reconstructor_for(config.reconstruction, read_rgba(view_path(store.folder(chosen[0]), 0)).width)
    method = reconstructor.settings.method
    task = _Reconstruct(reconstructor.settings, reconstructor.cache_key(), reconstructor.per_process)
    titles = {case.id: case.facts["caption"] for case in benchmark.items}
    titled = [(item, titles[item.facts["case"]]) for item in chosen]
    built = store.map(task, (Job(item.id, [item.key, title], (store.folder(item), title)) for item, title in titled))
    labels = [Result(case=item.facts["case"], method=item.facts["method"]) for item in chosen]
    rows = [row.with_facts(label) for row, label in zip(built, labels, strict=True)]
    return Manifest(with_shape_scores(store, config, rows, benchmark), {"reconstructor": method})
